"""The holes and the marbles of a board that only its drawing describes."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection

from marblegym.envs.core.boards import BOARDS, DIRECTIONS, Board, Cell, board_of, find_board, to_corner
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, unknown
from marblegym.envs.text.drawings import Drawing, read_drawing, sole_name
from marblegym.envs.text.lines import is_prose
from marblegym.envs.text.notices import notices_if_read, notify
from marblegym.envs.text.spacing import (
    Marks,
    UnevenRowError,
    cells_of,
    is_connected,
    slanted_columns,
    straight_columns,
)
from marblegym.envs.text.symbols import (
    EMPTY,
    MARBLE,
    MARBLE_LIKE,
    NO_HOLE,
    SOLITAIRE,
    Alphabet,
    Roles,
    marble_or_empty,
)

Grid = dict[Cell, str]
_ALPHABET = Alphabet(MARBLE + EMPTY + NO_HOLE, SOLITAIRE.words)


@notices_if_read()
def read_board(text: str, lattice: object) -> Board:
    """The board that a text names or draws."""
    name = sole_name(text, "the board", BOARDS) or text.strip().lower()
    lattice = lattice.lower() if isinstance(lattice, str) else lattice
    if name in BOARDS:
        return find_board(name, lattice)
    if (re.fullmatch(r"[\w-]*", name) and set(name) != {"o"}) or (
        is_prose(name) and not re.search(r"[\n/=.]", name)
    ):
        raise UsageError(unknown("board", text, BOARDS))
    given = None if lattice is None else one_of("lattice", lattice, DIRECTIONS)
    return board_of(*_read_grid(text, given, BOARDS.values()))


def _read_grid(text: str, lattice: str | None, known: Collection["Board"]) -> tuple[Grid, str]:
    """A marble or an empty hole on each cell, and the lattice. `known` boards help to settle doubts."""
    drawing = read_drawing(text, "the board", _ALPHABET)
    if not any(drawing.rows):
        return {}, lattice or "square"
    rows, lattice = _columns(drawing, lattice, known)
    marks = cells_of(rows)
    roles = _roles(drawing, marks, lattice, known)
    grid = {cell: roles[mark] for cell, mark in marks.items() if roles[mark] != NO_HOLE}
    _ALPHABET.report(drawing.what, roles, drawing.legend)
    return grid, lattice


def _lengths(board: "Board") -> list[int]:
    return [len(holes) for holes in board.rows]


def _starts(board: "Board") -> list[int]:
    return [board.cells[holes[0]][1] for holes in board.rows]


def _columns(drawing: Drawing, lattice: str | None, known: Collection["Board"]) -> tuple[list[Marks], str]:
    slanted = None if drawing.lattice else slanted_columns(drawing.rows)
    if slanted or drawing.lattice == "hex":
        if lattice == "square":
            raise UsageError("the board's rows are staggered, which needs the lattice 'hex'")
        if lattice is None and slanted:
            notify("the board's rows are staggered, so its lattice is taken to be hex")
        return slanted or drawing.rows, "hex"
    if drawing.lattice:
        return drawing.rows, lattice or drawing.lattice
    try:
        rows = straight_columns(drawing.rows, lattice or "square")
    except UnevenRowError as error:
        raise UsageError(
            f"{drawing.row_name(error.row)} is not spaced like the others, so its holes fall between columns"
        ) from None
    alike = [board for board in known if lattice in (None, board.lattice) and len(board.rows) == len(rows)]
    gapless = all(row and row[-1][0] - row[0][0] == len(row) - 1 for row in rows)
    if gapless and len({row[0][0] for row in rows}) == 1:
        return _flush_left(drawing, rows, lattice, alike)
    if all(mark != NO_HOLE for row in rows for _, mark in row):
        _refuse_slipped_row(drawing, rows, alike)
    return rows, lattice or "square"


def _flush_left(
    drawing: Drawing, rows: list[Marks], lattice: str | None, alike: list["Board"]
) -> tuple[list[Marks], str]:
    """Rows that all begin at the margin may be a position, which does not say where each row begins."""
    lengths = [len(row) for row in rows]
    firsts = {row[0][1] for row in rows}
    padded = NO_HOLE in firsts or (len(firsts) > 1 and firsts != {MARBLE, EMPTY})
    if len(set(lengths)) == 1 or (padded and lengths not in map(_lengths, alike)):
        return rows, lattice or "square"
    if padded and _begins_with_padding(drawing, rows, lattice or "square", alike):
        return rows, lattice or "square"
    for board in alike:
        wrong = [row for row, length in enumerate(_lengths(board)) if length != lengths[row]]
        if not wrong:
            if lattice is None and board.lattice != "square":
                notify(
                    f"the board has the rows of {board.name}, so its lattice is taken to be {board.lattice}"
                )
            placed = zip(_starts(board), rows, strict=True)
            return [[(x + n, mark) for n, (_, mark) in enumerate(row)] for x, row in placed], board.lattice
        if len(wrong) == 1 and any(_starts(board)):
            raise UsageError(
                f"{drawing.row_name(wrong[0])} has {lengths[wrong[0]]} holes, but on {board.name} it has "
                f"{_lengths(board)[wrong[0]]}; for another board, fill out the rows with #"
            )
    centred = (lattice == "hex" and lengths == lengths[::-1]) or len({length % 2 for length in lengths}) == 1
    if centred and lengths[0] < max(lengths) > lengths[-1]:
        raise UsageError(
            "the board's short rows may begin on the left or be centred; indent them, or fill them out with #"
        )
    return rows, lattice or "square"


def _begins_with_padding(drawing: Drawing, rows: list[Marks], lattice: str, alike: list["Board"]) -> bool:
    """Padding says where each row begins, even if it makes the rows as long as those of a known board."""
    try:
        roles = _roles(drawing, cells_of(rows), lattice, alike)
    except UsageError:
        return False
    return any(roles[row[0][1]] == NO_HOLE for row in rows)


def _refuse_slipped_row(drawing: Drawing, rows: list[Marks], alike: list["Board"]) -> None:
    """A known board with one row out of place is a slip of the keyboard, or of copying."""
    for board in (board for board in alike if _lengths(board) == [len(row) for row in rows]):
        shifts = [
            tuple({x - board.cells[hole][1] for (x, _), hole in zip(row, holes, strict=True)})
            for row, holes in zip(rows, board.rows, strict=True)
        ]
        for row, shift in enumerate(shifts):
            if shifts.count(shift) == 1 and len(set(shifts)) == 2:
                raise UsageError(
                    f"{drawing.row_name(row)} is not {'spaced' if shift[1:] else 'indented'} as on "
                    f"{board.name}; if that is meant, fill out the rows with #"
                )


def _roles(drawing: Drawing, marks: Grid, lattice: str, known: Collection["Board"]) -> Roles:
    counts = Counter(marks.values())
    own = _ALPHABET.own_roles(counts)
    if drawing.legend or len(own) < len(counts):
        return _guess_roles(drawing, marks, lattice, known)
    holes = [cell for cell, mark in marks.items() if mark != NO_HOLE]
    if counts[NO_HOLE] > 1 and counts[MARBLE] < 2 and not (len(holes) > 2 and is_connected(holes, lattice)):
        # Read as ours, this is no game: some people draw the marbles with #.
        with contextlib.suppress(UsageError):
            guessed = _guess_roles(drawing, marks, lattice, known)
            if guessed[NO_HOLE] == MARBLE and list(map(guessed.get, marks.values())).count(EMPTY) == 1:
                return guessed
    if NO_HOLE not in counts and _fills_corners(EMPTY, marks):
        notify(
            f"the board has {len(marks)} holes, since the dots in its corners are empty holes; "
            "draw # or a space where there is no hole"
        )
    return own


def _fills_corners(mark: str, marks: Grid) -> bool:
    rows, columns = ({cell[axis] for cell in marks} for axis in (0, 1))
    corners = {marks.get((y, x)) for y in (min(rows), max(rows)) for x in (min(columns), max(columns))}
    return corners == {mark} and min(len(rows), len(columns)) >= 5


def _guess_roles(drawing: Drawing, marks: Grid, lattice: str, known: Collection["Board"]) -> Roles:
    counts, roles = Counter(marks.values()), dict(drawing.legend)
    unknown = [mark for mark in counts if mark not in roles]
    if NO_HOLE not in roles.values():
        needed = len(unknown) > len({MARBLE, EMPTY} - set(roles.values()))
        roles |= dict.fromkeys(_padding(unknown, needed, marks, lattice, known), NO_HOLE)
    roles = marble_or_empty(counts, roles, starting=True)
    unread = [mark for mark, _ in counts.most_common() if mark not in roles]
    empty = [mark for mark in unknown if roles.get(mark) == EMPTY and mark != EMPTY]
    if not unread and not (NO_HOLE not in roles.values() and empty and _fills_corners(empty[0], marks)):
        return roles
    strays = [mark for mark in unread if mark not in _ALPHABET.symbols]
    if strays and (len(counts) > 3 or {MARBLE, EMPTY} <= counts.keys()):
        row = next(row for (row, _), mark in marks.items() if mark == strays[-1])
        raise UsageError(
            f"{drawing.row_name(row)} holds {strays[-1]!r}; draw with o (marble), . (empty hole) and # or a "
            f"space (no hole), or with other symbols, and {_ALPHABET.advice(counts)}"
        )
    raise UsageError(
        f"the board does not settle the meaning of {' and '.join(unread or empty)}; "
        f"{_ALPHABET.advice(counts)}"
    )


def _padding(
    unknown: list[str], needed: bool, marks: Grid, lattice: str, known: Collection["Board"]
) -> list[str]:
    """The one symbol that can stand for no hole, if there is one."""
    shapes = [set(board.cells) for board in known]
    left = {mark: [cell for cell in marks if marks[cell] != mark] for mark in unknown}
    possible = [mark for mark, cells in left.items() if len(cells) > 2 and is_connected(cells, lattice)]
    around = [mark for mark in possible if _surrounds(mark, marks)]
    for fitting in (
        [mark for mark in around if set(to_corner(left[mark])) in shapes],
        [mark for mark in (possible if needed else around) if mark == NO_HOLE],
        [mark for mark in around if needed and mark not in MARBLE_LIKE + MARBLE],
    ):
        if fitting:
            return fitting if len(fitting) == 1 else []
    return []


def _surrounds(mark: str, marks: Grid) -> bool:
    """Whether a symbol stands only at the ends of rows, and no place before them is left blank."""
    rows: dict[int, str] = {}
    starts: dict[int, int] = {}
    for (row, column), other in marks.items():
        rows[row] = rows.get(row, "") + other
        starts.setdefault(row, column)
    texts = list(rows.values())
    in_corner = any(mark in (text[0], text[-1]) for text in (texts[0], texts[-1]))
    at_ends = all(mark not in text.strip(mark) for text in texts)
    return in_corner and at_ends and "".join(texts).count(mark) > 1 and len(set(starts.values())) == 1
