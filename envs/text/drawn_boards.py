"""From a drawing's marks to a new board with its marbles, or to the pieces on a board that is known."""

import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator

from marblegym.envs.core.boards import BOARDS, DIRECTIONS, Board, Cell, board_of, find_board
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, unknown
from marblegym.envs.text.drawings import Drawing, Marks, gaps, read_drawing, slanted_columns
from marblegym.envs.text.lines import as_name, is_row
from marblegym.envs.text.notices import notices_if_read, notify
from marblegym.envs.text.positions import WrongBoardError
from marblegym.envs.text.symbols import EMPTY, LOOKS, MARBLE, NO_HOLE, Alphabet, UnsettledError

Grid = dict[Cell, str]
_OTHERWISE = "for another board, fill out the rows with #"


@notices_if_read()
def read_board(text: str, alphabet: Alphabet, lattice: object, harmless: Collection[object] = ()) -> Board:
    """The board that a text names or draws. Its title may name the `harmless` holes, or else its goal."""
    shown = None if lattice is None else one_of("lattice", str(lattice).lower(), DIRECTIONS)
    if as_name(text) in BOARDS:
        return find_board(as_name(text), shown)
    if not text.strip() or not (is_row(text) or re.search(r"[\n/=.]", text.strip())):
        raise UsageError(unknown("board", text, BOARDS))
    drawing = read_drawing(text, "the board", alphabet)
    rows, shown = _columns(drawing, shown)
    marks = _cells(rows)
    grid, shown, pad = _built_in(drawing, marks, shown) or (_holes(drawing, marks), shown, "")
    if not shown and rows[3:] and list(grid) == [(y, x) for y in range(len(rows)) for x in range(y + 1)]:
        raise UsageError("this triangle may have six directions or four; stagger its rows, or give a lattice")
    board = board_of(grid, shown or "square")
    goal = [board.names[hole] for hole in board.empty if hole == board.goal]
    drawing.account(set(board.names).difference(harmless or goal), pad)
    return board


def _columns(drawing: Drawing, lattice: str | None) -> tuple[list[Marks], str | None]:
    """Each mark's column, and the lattice if anything says it."""
    widest_strip = max(gaps([sorted(itertools.chain(*drawing.rows))]), default=0)  # blank in all rows
    if not drawing.lattice and widest_strip > statistics.mode(gaps(drawing.rows) or [widest_strip]):
        raise UsageError("two drawings stand side by side; give only the start, or fill the gap with #")
    slanted = None if drawing.lattice else slanted_columns(drawing.rows)
    if slanted or drawing.lattice == "hex":
        if lattice == "square":
            raise UsageError("the board's rows are staggered, which needs the lattice 'hex'")
        if lattice is None and slanted:
            notify("the board's rows are staggered, so its lattice is taken to be hex")
        return slanted or drawing.rows, "hex"
    if drawing.lattice:
        return drawing.rows, lattice or drawing.lattice
    rows = _straight_columns(drawing)
    is_padded = _padding(drawing) or {NO_HOLE, MARBLE} <= set(_cells(rows).values())
    return (rows, lattice) if is_padded or not all(rows) else _unpadded(drawing, rows, lattice)


def _straight_columns(drawing: Drawing) -> list[Marks]:
    """The columns of rows whose marks stand above one another."""
    places = [x for row in drawing.rows for x, _ in row]
    pitch = statistics.mode(gaps(drawing.rows) or [math.gcd(*(x - min(places) for x in places)) or 1])
    usual = statistics.mode(x % pitch for x in places)
    for number, row in enumerate(drawing.rows):
        if any(x % pitch != usual for x, _ in row):
            raise UsageError(f"{drawing.row_name(number)} is not spaced like the others; {_OTHERWISE}")
    return [[(x // pitch, mark) for x, mark in row] for row in drawing.rows]


def _cells(rows: list[Marks]) -> Grid:
    return {(number, column): mark for number, row in enumerate(rows) for column, mark in row}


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
        wrong = [n for n, (row, holes) in enumerate(zip(rows, own, strict=False)) if len(row) != len(holes)]
        if flush_left and len(wrong) == 1 and len(own) == len(rows) and any(row[0] for row in own):
            sizes = f"{lengths[wrong[0]]} holes, but on {board.name} it has {len(own[wrong[0]])}"
            raise UsageError(f"{drawing.row_name(wrong[0])} has {sizes}; {_OTHERWISE}")
    centred = (lattice == "hex" and lengths == lengths[::-1]) or len({length % 2 for length in lengths}) == 1
    if flush_left and centred and lengths[0] < max(lengths):
        raise UsageError("the board's short rows may begin on the left or be centred; fill them out with #")
    return rows, lattice


def _extent(marks: Grid) -> list[range]:
    return [range(min(places), max(places) + 1) for places in zip(*marks or [(0, 0)], strict=True)]


def _overlays(board: Board, marks: Grid) -> Iterator[tuple[Grid, str]]:
    """The marks on the board's holes, and the one symbol around them, wherever the board can be laid."""
    ys, xs = _extent(marks)
    for top, left in itertools.product(ys[:3], xs[:3]):
        inside = {(y, x): marks.get((top + y, left + x), "") for y, x in board.cells}
        pad = "".join(Counter(marks.values()) - Counter(inside.values()))
        # The symbol of the empty hole may fill out a rectangle too.
        may_pad = pad not in inside.values() or len(marks) == len(ys) * len(xs)
        if all(inside.values()) and len(pad) < 2 and may_pad:
            yield inside, pad


def _built_in(drawing: Drawing, marks: Grid, lattice: str | None) -> tuple[Grid, str, str] | None:
    """A built-in board that is full but for one hole at most shows plainly, whatever the symbols."""
    for board in [own for own in BOARDS.values() if lattice in (None, own.lattice)]:
        for inside, pad in _overlays(board, marks):
            (marble, most), *empty = Counter(inside.values()).most_common()
            roles = {marble: MARBLE} | {mark: EMPTY for mark, _ in empty}
            is_ours = (marble, empty) in ((MARBLE, [(NO_HOLE, 1)]), (EMPTY, []))  # a hole less, or no marbles
            has_two_roles = pad in roles and pad in (marble, *drawing.legend)
            as_stated = drawing.legend.items() <= ({pad: NO_HOLE} | roles).items()
            if most >= len(board) - 1 and as_stated and not is_ours and not has_two_roles:
                drawing.alphabet.report(drawing.what, roles, drawing.legend)
                is_shown = board.lattice == "square" or drawing.lattice or slanted_columns(drawing.rows)
                if pad in roles or not is_shown:
                    notify(f"the board has the rows of {board.name}, so it is read as that")
                return {cell: roles[mark] for cell, mark in inside.items()}, board.lattice, pad
    return None


def _holes(drawing: Drawing, marks: Grid) -> Grid:
    spans = [below - above for above, below in itertools.pairwise(drawing.lines)]
    if not drawing.lattice and len(set(spans)) > 1:
        raise UsageError(f"{drawing.row_name(spans.index(max(spans)) + 1)} begins a second drawing")
    counts, (ys, xs), stated = Counter(marks.values()), _extent(marks), drawing.legend
    roles = {mark: mark for mark in counts}
    if stated or counts.keys() - {MARBLE, EMPTY, NO_HOLE}:
        known = {_padding(drawing): NO_HOLE} | stated
        roles = drawing.alphabet.roles(counts, known, starting=True)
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


def _padding(drawing: Drawing) -> str:
    """The symbol for no hole, if any: as stated, or `#`, or one too many that only fills out the rows."""
    stated, rows = drawing.legend, ["".join(mark for _, mark in row) for row in drawing.rows if row]
    counts = Counter("".join(rows))
    inner = [row for n, row in enumerate(rows) if len(set(row)) > 1 or 0 < n < len(rows) - 1]  # less a border
    unknown = counts.keys() - stated.keys()
    needed = len(unknown) > len({MARBLE, EMPTY} - set(stated.values()))
    at_ends = [mark for mark in unknown if all(mark not in (row.strip(mark) or mark) for row in inner)]
    at_ends = [mark for mark in at_ends if 1 < counts[mark] < counts.total() - 2]
    fitting = [mark for mark in stated if stated[mark] == NO_HOLE]
    fitting = fitting or [mark for mark in (unknown if needed else at_ends) if mark == NO_HOLE]
    if not fitting and needed and len({row[0][0] for row in drawing.rows if row}) == 1:
        fitting = [mark for mark in at_ends if mark not in LOOKS[MARBLE]]
    return fitting[0] if len(fitting) == 1 else ""


def read_pieces(board: Board, drawing: Drawing, is_start: bool, goals: Collection[object]) -> str:
    """One of the alphabet's symbols for each hole of a known board. A title may name the `goals`."""
    marks, pad = _on_holes(board, drawing)
    drawing.account(set(board.names).difference(goals), pad)
    alphabet, counts = drawing.alphabet, Counter(marks)
    stated = {mark: own for mark, own in drawing.legend.items() if own != NO_HOLE}
    roles = alphabet.roles(counts, stated)
    if counts.keys() - roles.keys() or counts.keys() & (drawing.legend.keys() - stated.keys()):
        raise drawing.unsettled(counts, roles, alphabet.symbols)
    if is_start and not stated and [counts[mark] for mark in counts if roles[mark] == MARBLE] == [1]:
        raise UnsettledError("the position may have one marble left, or one empty hole", counts)
    alphabet.report(drawing.what, roles, stated)
    return "".join(roles[mark] for mark in marks)


def _on_holes(board: Board, drawing: Drawing) -> tuple[str, str]:
    """The marks that stand on holes, and the one that pads the rows. Padding must keep holes in place."""
    rows = {row: "".join(mark for _, mark in marks) for row, marks in enumerate(drawing.rows) if marks}
    for inside, pad in _overlays(board, _cells([list(enumerate(row)) for row in rows.values()])):
        is_piece = pad in inside.values() or pad in set(drawing.alphabet.symbols.lower())
        if drawing.legend.get(pad, NO_HOLE) == NO_HOLE and (pad in LOOKS[EMPTY] or not is_piece):
            return "".join(inside.values()), pad
    if board.lattice == "hex" and len(set(map(len, rows.values()))) == 1:  # its rows may be centred
        rows = {row: marks.replace(NO_HOLE, "") for row, marks in rows.items()}
    if len(rows) != len(board.rows):
        raise WrongBoardError(f"the position has {len(rows)} rows, but {board.label} has {len(board.rows)}")
    for (row, marks), holes in zip(rows.items(), board.rows, strict=True):
        if len(marks) != len(holes):
            sizes = f"{len(marks)} holes, but on {board.label} it has {len(holes)}"
            raise WrongBoardError(f"{drawing.row_name(row)} has {sizes}")
    return "".join(rows.values()), ""
