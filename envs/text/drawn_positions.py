"""The pieces that a drawing puts on a board that is already known."""

from collections import Counter

from marblegym.envs.core.boards import Board
from marblegym.envs.text.drawings import Drawing
from marblegym.envs.text.positions import WrongBoardError
from marblegym.envs.text.symbols import EMPTY_LIKE, MARBLE, NO_HOLE, UnsettledError


def read_pieces(board: Board, drawing: Drawing, is_start: bool) -> str:
    """One of the alphabet's symbols for each hole."""
    rows, alphabet = _holes(board, drawing), drawing.alphabet
    counts = Counter(marks := "".join(rows.values()))
    stated = {mark: own for mark, own in drawing.legend.items() if own != NO_HOLE}
    if counts.keys() - (roles := alphabet.roles(counts, stated)).keys():
        raise drawing.unsettled(counts, roles, alphabet.symbols)
    if is_start and not stated and [counts[mark] for mark in counts if roles[mark] == MARBLE] == [1]:
        raise UnsettledError("the position may have one marble left, or one empty hole", counts)
    alphabet.report(drawing.what, roles, stated)
    return "".join(roles[mark] for mark in marks)


def _holes(board: Board, drawing: Drawing) -> dict[int, str]:
    """The marks that stand on holes, by row of the drawing. Others only pad the rows."""
    drawn = {row: "".join(mark for _, mark in marks) for row, marks in enumerate(drawing.rows) if marks}
    lengths, (height, width) = [len(holes) for holes in board.rows], board.shape

    def without(pad: str) -> dict[int, str]:
        return {row: kept for row, marks in drawn.items() if (kept := marks.replace(pad, ""))}

    stated = [mark for mark, own in drawing.legend.items() if own == NO_HOLE][:1]
    for pad in stated or [
        "",
        *(mark for mark in "".join(drawn.values()) if mark not in drawing.alphabet.symbols.lower()),
    ]:
        if list(map(len, without(pad).values())) == lengths:
            return without(pad)
    if list(map(len, grid := list(drawn.values()))) == [width] * height:  # the rest may look like empty holes
        outside = {grid[y][x] for y in range(height) for x in range(width) if (y, x) not in board.index}
        holes = ["".join(grid[y][board.cells[hole][1]] for hole in row) for y, row in enumerate(board.rows)]
        if len(outside) == 1 and outside <= set(EMPTY_LIKE):
            return dict(zip(drawn, holes, strict=True))
    if len(rows := without((*stated, NO_HOLE)[0])) != len(lengths):
        raise WrongBoardError(f"the position has {len(rows)} rows, but {board.label} has {len(lengths)}")
    row, length = next((row, n) for row, n in zip(rows, lengths, strict=True) if len(rows[row]) != n)
    raise WrongBoardError(
        f"{drawing.row_name(row)} has {len(rows[row])} holes, but on {board.label} it has {length}"
    )
