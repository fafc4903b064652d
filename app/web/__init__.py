"""The page of `marblegym serve`. The browser keeps the game, and the server answers for the rules."""
