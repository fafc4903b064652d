"""The lenient reader, which turns what people write into the games' own notation, and game records."""
