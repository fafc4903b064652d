"""Tree search, for any game and any network."""
