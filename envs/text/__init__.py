"""The lenient reader, which turns what people type or paste into the games' exact notation.

Only code that takes text from a user calls it. What marblegym stored is read by the games themselves.
A text is accepted if one reading fits it and accounts for all of it; docs/reading.md has the forms.

Each module uses only those above it:

    lines       a text's lines, from plain text, a table or JSON, and which of them are rows of holes
    leftovers   the check that a reading has left nothing out
    symbols     what the symbols of a drawing stand for
    drawings    from a drawing to a new board, or to the pieces on a known one
    positions   a user's settings, positions, and files of positions
    moves       one move, and lists of moves
    problems    the parts of a pasted text, and the game, rules and start that it is meant for
    records     a whole game
"""
