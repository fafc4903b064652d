"""The holes and the marbles of a board that only its drawing describes."""

import itertools
import re
from collections import Counter
from collections.abc import Collection

from marblegym.envs.core.boards import BOARDS, DIRECTIONS, Board, Cell, board_of, find_board
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, unknown
from marblegym.envs.text.drawings import Drawing, read_drawing, sole_name
from marblegym.envs.text.lines import is_row
from marblegym.envs.text.notices import notices_if_read, notify
from marblegym.envs.text.spacing import Marks, cells_of, is_connected, slanted_columns, straight_columns
from marblegym.envs.text.symbols import EMPTY, MARBLE, MARBLE_LIKE, NO_HOLE, Alphabet, UnsettledError

Grid = dict[Cell, str]
_OTHERWISE = "for another board, fill out the rows with #"


@notices_if_read()
def read_board(text: str, alphabet: Alphabet, lattice: object, harmless: Collection[object] = ()) -> Board:
    """The board that a text names or draws. Its title may name the `harmless` holes, or else its goal."""
    shown = None if lattice is None else one_of("lattice", str(lattice).lower(), DIRECTIONS)
    if name := sole_name(text, "the board", BOARDS):
        return find_board(name, shown)
    if not text.strip() or not (is_row(text) or re.search(r"[\n/=.]", text.strip())):
        raise UsageError(unknown("board", text, BOARDS))
    drawing = read_drawing(text, "the board", alphabet)
    rows, shown = _columns(drawing, shown)
    marks = cells_of(rows)
    grid, shown = _built_in(drawing, marks, shown) or (_holes(drawing, marks, shown), shown)
    if not shown and rows[3:] and list(grid) == [(y, x) for y in range(len(rows)) for x in range(y + 1)]:
        raise UsageError("this triangle may have six directions or four; stagger its rows, or give a lattice")
    board = board_of(grid, shown or "square")
    drawing.skip_titles(board, harmless or [board.names[hole] for hole in board.empty if hole == board.goal])
    return board


def _columns(drawing: Drawing, lattice: str | None) -> tuple[list[Marks], str | None]:
    """Each mark's column, and the lattice if anything says it."""
    slanted = None if drawing.lattice else slanted_columns(drawing.rows)
    if slanted or drawing.lattice == "hex":
        if lattice == "square":
            raise UsageError("the board's rows are staggered, which needs the lattice 'hex'")
        if lattice is None and slanted:
            notify("the board's rows are staggered, so its lattice is taken to be hex")
        return slanted or drawing.rows, "hex"
    if drawing.lattice:
        return drawing.rows, lattice or drawing.lattice
    rows = straight_columns(drawing.rows, lattice or "square", drawing.row_name)
    is_padded = _padding(drawing, marks := cells_of(rows), lattice) or {NO_HOLE, MARBLE} <= {*marks.values()}
    return (rows, lattice) if is_padded or not all(rows) else _unpadded(drawing, rows, lattice)


def _unpadded(drawing: Drawing, rows: list[Marks], lattice: str | None) -> tuple[list[Marks], str | None]:
    """Rows at the margin do not say where they begin, and one that spoils a built-in board is a slip."""
    lengths = list(map(len, rows))
    flush_left = all(row[0][0] == rows[0][0][0] == row[-1][0] + 1 - len(row) for row in rows)
    for board in [own for own in BOARDS.values() if lattice in (None, own.lattice)]:
        own = [[board.cells[hole][1] for hole in holes] for holes in board.rows]
        if lengths == list(map(len, own)):
            pairs = [list(zip(*pair, strict=True)) for pair in zip(own, rows, strict=True)]
            if flush_left:
                return [[(column, mark) for column, (_, mark) in row] for row in pairs], board.lattice
            shifts = [{x - column for column, (x, _) in row} for row in pairs]
            for row in (n for n, shift in enumerate(shifts) if shifts.count(shift) == 1):
                raise UsageError(f"{drawing.row_name(row)} is not spaced as on {board.name}; {_OTHERWISE}")
        wrong = [
            n for n, pair in enumerate(itertools.zip_longest(lengths, map(len, own))) if len({*pair}) > 1
        ]
        if flush_left and len(wrong) == 1 and len(own) == len(rows) and any(row[0] for row in own):
            sizes = f"{lengths[wrong[0]]} holes, but on {board.name} it has {len(own[wrong[0]])}"
            raise UsageError(f"{drawing.row_name(wrong[0])} has {sizes}; {_OTHERWISE}")
    centred = (lattice == "hex" and lengths == lengths[::-1]) or len({length % 2 for length in lengths}) == 1
    if flush_left and centred and lengths[0] < max(lengths):
        raise UsageError("the board's short rows may begin on the left or be centred; fill them out with #")
    return rows, lattice


def _extent(marks: Grid) -> list[range]:
    return [range(min(places), max(places) + 1) for places in zip(*marks or [(0, 0)], strict=True)]


def _built_in(drawing: Drawing, marks: Grid, lattice: str | None) -> tuple[Grid, str] | None:
    """A built-in board that is full but for one hole at most shows plainly, whatever the symbols."""
    ys, xs = _extent(marks)
    for board, top, left in itertools.product(BOARDS.values(), ys[:3], xs[:3]):
        inside = {(y, x): marks.get((top + y, left + x), "") for y, x in board.cells}
        (marble, most), *empty = (counts := Counter(inside.values())).most_common()
        around = Counter(marks.values()) - counts
        roles = {marble: MARBLE} | {mark: EMPTY for mark, _ in empty}
        is_start = "" not in counts and most >= len(board) - 1 and lattice in (None, board.lattice)
        is_ours = (marble, empty) in ((MARBLE, [(NO_HOLE, 1)]), (EMPTY, []))  # a missing hole, or no marbles
        # The symbol of the empty hole may fill out a rectangle too, unless a legend says what it means.
        reused = around.keys() & counts.keys()
        may_reuse = len(marks) == len(ys) * len(xs) and not reused & {marble, *drawing.legend}
        as_stated = drawing.legend.items() <= (dict.fromkeys(around, NO_HOLE) | roles).items()
        if is_start and not is_ours and len(around) < 2 and (may_reuse or not reused) and as_stated:
            drawing.alphabet.report(drawing.what, roles, drawing.legend)
            if reused or (
                board.lattice == "hex" and not drawing.lattice and not slanted_columns(drawing.rows)
            ):
                notify(f"the board has the rows of {board.name}, so it is read as that")
            return {cell: roles[mark] for cell, mark in inside.items()}, board.lattice
    return None


def _holes(drawing: Drawing, marks: Grid, lattice: str | None) -> Grid:
    counts, (ys, xs), stated = Counter(marks.values()), _extent(marks), drawing.legend
    roles = {mark: mark for mark in counts}
    if stated or counts.keys() - {MARBLE, EMPTY, NO_HOLE}:
        roles = drawing.alphabet.roles(
            counts, {_padding(drawing, marks, lattice): NO_HOLE} | stated, starting=True
        )
    if counts.keys() - roles.keys():
        raise drawing.unsettled(counts, roles, MARBLE + EMPTY + NO_HOLE * (NO_HOLE in counts))
    grid = {cell: roles[mark] for cell, mark in marks.items() if roles[mark] != NO_HOLE}
    empty = {cell for cell, own in grid.items() if own == EMPTY and marks[cell] not in stated}
    if len(marks) == len(ys) * len(xs) and ys[2:] and xs[2:]:
        corners = list(itertools.product((ys[:2], ys[:-3:-1]), (xs[:2], xs[:-3:-1])))
        one_filled = any({(y[0], x[0]), (y[1], x[0]), (y[0], x[1])} <= empty for y, x in corners)
        if all((y[0], x[0]) in empty for y, x in corners) or (one_filled and len(grid) == len(marks)):
            raise UnsettledError("the symbol in the board's corners may be an empty hole or no hole", counts)
    drawing.alphabet.report(drawing.what, {mark: roles[mark] for mark in counts}, stated)
    return grid


def _padding(drawing: Drawing, marks: Grid, lattice: str | None) -> str:
    """The symbol for no hole, if any: as stated, or `#`, or one too many that only fills out the rows."""
    stated, rows = drawing.legend, ["".join(mark for _, mark in row) for row in drawing.rows if row]
    unknown = set(marks.values()) - stated.keys()
    needed = len(unknown) > len({MARBLE, EMPTY} - set(stated.values()))
    possible = [m for m in unknown if is_connected([c for c in marks if marks[c] != m], lattice or "square")]
    at_ends = [m for m in possible if "".join(rows).count(m) > 1 and all(m not in r.strip(m) for r in rows)]
    fitting = [mark for mark in stated if stated[mark] == NO_HOLE]
    fitting = fitting or [mark for mark in (possible if needed else at_ends) if mark == NO_HOLE]
    if not fitting and needed and len({row[0][0] for row in drawing.rows if row}) == 1:
        fitting = [mark for mark in at_ends if mark not in MARBLE_LIKE + MARBLE]
    return fitting[0] if len(fitting) == 1 else ""
