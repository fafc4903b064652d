"""The traditional fox games, whose variants are declared in files."""
