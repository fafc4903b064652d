"""The pieces that a drawing puts on a board that is already known."""

from collections import Counter

from marblegym.envs.core.boards import Board
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.drawings import Drawing, read_drawing
from marblegym.envs.text.positions import WrongBoardError
from marblegym.envs.text.symbols import EMPTY, NO_HOLE, Alphabet


def read_pieces(board: "Board", text: str, alphabet: Alphabet) -> str:
    """One of the alphabet's symbols for each hole."""
    drawing = read_drawing(text, "the position", alphabet)
    rows = _holes(board, drawing, alphabet)
    counts = Counter("".join(rows.values()))
    stated = {mark: own for mark, own in drawing.legend.items() if own != NO_HOLE}
    roles = alphabet.own_roles(counts)
    if stated or len(roles) < len(counts):
        roles = alphabet.guess(counts, stated)
    if unread := [mark for mark, _ in counts.most_common() if mark not in roles]:
        strays = [mark for mark in unread if mark not in alphabet.symbols.lower()] or unread
        row = next(row for row, marks in rows.items() if strays[-1] in marks)
        advice = f", or {alphabet.advice(counts)}" if alphabet.words else ""
        if alphabet.words and len(counts) <= len(alphabet.symbols) and len(unread) > 1:
            raise UsageError(f"the position does not settle what {' and '.join(unread)} mean; {advice[5:]}")
        raise UsageError(
            f"{drawing.row_name(row)} holds {strays[-1]!r}; use only {' '.join(alphabet.symbols)}{advice}"
        )
    alphabet.report(drawing.what, roles, stated)
    return "".join(roles[mark] for mark in "".join(rows.values()))


def _holes(board: "Board", drawing: Drawing, alphabet: Alphabet) -> dict[int, str]:
    """The marks that stand on holes, by row of the drawing. Others only pad the rows."""
    drawn = {row: "".join(mark for _, mark in marks) for row, marks in enumerate(drawing.rows) if marks}
    lengths = [len(holes) for holes in board.rows]

    def without(pad: str) -> dict[int, str]:
        return {row: kept for row, marks in drawn.items() if (kept := marks.replace(pad, ""))}

    stated = "".join(mark for mark, own in drawing.legend.items() if own == NO_HOLE)[:1]
    pads = [stated] if stated else ["", *dict.fromkeys("".join(drawn.values()))]
    for pad in pads:
        if (stated or not pad or pad not in alphabet.symbols.lower()) and (
            [len(marks) for marks in without(pad).values()] == lengths
        ):
            return without(pad)
    if (gridded := _on_grid(board, drawn)) is not None:
        return gridded
    rows = without(stated or NO_HOLE)
    if len(rows) != len(lengths):
        raise WrongBoardError(f"the position has {len(rows)} rows, but {board.label} has {len(lengths)}")
    row, length = next((row, n) for row, n in zip(rows, lengths, strict=True) if len(rows[row]) != n)
    raise WrongBoardError(
        f"{drawing.row_name(row)} has {len(rows[row])} holes, but on {board.label} it has {length}"
    )


def _on_grid(board: "Board", drawn: dict[int, str]) -> dict[int, str] | None:
    """The holes of a full rectangle, whose other places may hold the same symbol as an empty hole."""
    height, width = board.shape
    if [len(marks) for marks in drawn.values()] != [width] * height:
        return None
    grid = list(drawn.values())
    outside = {grid[y][x] for y in range(height) for x in range(width) if (y, x) not in board.index}
    holes = {
        row: "".join(mark for x, mark in enumerate(marks) if (y, x) in board.index)
        for y, (row, marks) in enumerate(drawn.items())
    }
    inside = Counter("".join(holes.values()))
    harmless = len(outside) == 1 and (not outside & inside.keys() or outside <= {EMPTY, *"-0_"})
    return holes if harmless else None
