"""Board geometry: holes, their names, the lines through them, and symmetries."""

import functools
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, quote, tidy, unknown

Cell = tuple[int, int]  # row, column

MAX_HOLES = 64
MAX_SIDE = 26
MIN_HOLES = 3
DIRECTIONS = {
    "square": ((-1, 0), (0, -1), (0, 1), (1, 0)),
    "hex": ((-1, -1), (-1, 0), (0, -1), (0, 1), (1, 0), (1, 1)),
}
NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))


def to_corner(cells: Collection[Cell]) -> list[Cell]:
    """The same shape, moved so that it touches row 0 and column 0."""
    top = min(row for row, _ in cells)
    left = min(column for _, column in cells)
    return [(row - top, column - left) for row, column in cells]


@dataclass(frozen=True)
class Board:
    """Holes are numbered in reading order."""

    name: str
    lattice: str
    cells: tuple[Cell, ...]
    empty: tuple[int, ...]  # the holes that start without a marble
    goal: int | None
    # The pairs of holes that a line joins, the lower hole first. With None, the lattice decides.
    joins: frozenset[tuple[int, ...]] | None = None

    def __len__(self) -> int:
        return len(self.cells)

    @functools.cached_property
    def index(self) -> dict[Cell, int]:
        return {cell: hole for hole, cell in enumerate(self.cells)}

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{chr(ord('a') + column)}{row + 1}" for row, column in self.cells)

    @functools.cached_property
    def shape(self) -> tuple[int, int]:
        return self.cells[-1][0] + 1, max(column for _, column in self.cells) + 1

    @functools.cached_property
    def points(self) -> tuple[tuple[float, float], ...]:
        """(x, y) of each hole on the real board, where neighbours are one unit apart."""
        if self.lattice == "square":
            return tuple((column, row) for row, column in self.cells)
        return tuple((column - row / 2, row * 3**0.5 / 2) for row, column in self.cells)

    @functools.cached_property
    def rows(self) -> tuple[tuple[int, ...], ...]:
        groups = itertools.groupby(range(len(self)), key=lambda hole: self.cells[hole][0])
        return tuple(tuple(holes) for _, holes in groups)

    def hole(self, name: object) -> int:
        """The number of the hole called `name`."""
        plain = tidy(name, "a hole").strip().lower()
        if plain not in self.names:
            raise UsageError(f"there is no hole {quote(plain)} on {self.label}")
        return self.names.index(plain)

    @property
    def label(self) -> str:
        """What messages call it. A drawn board's name is its rows."""
        has_own_name = self.name[0].isalpha() and self.name.strip("o.#/")
        return self.name if has_own_name else "the drawn board"

    def lines(self, length: int, directions: tuple[Cell, ...] | None = None) -> list[tuple[int, ...]]:
        """Every directed run of `length` holes, ordered by its first hole, then by direction."""
        if not directions:
            directions = DIRECTIONS[self.lattice] if self.joins is None else NEIGHBOURS
        lines = []
        for row, column in self.cells:
            for down, right in directions:
                cells = [(row + down * distance, column + right * distance) for distance in range(length)]
                if not set(cells) <= self.index.keys():
                    continue
                line = tuple(self.index[cell] for cell in cells)
                if self.joins is None or self.joins.issuperset(itertools.pairwise(sorted(line))):
                    lines.append(line)
        return lines

    @functools.cached_property
    def symmetries(self) -> tuple[tuple[int, ...], ...]:
        """For each rotation and reflection of the board, where each hole goes. The identity is first."""
        found = []
        cells = list(self.cells)
        for _ in DIRECTIONS[self.lattice]:  # a lattice has as many rotations as directions
            reflected = [(column, row) for row, column in cells]
            for image in (to_corner(cells), to_corner(reflected)):
                if set(image) == self.index.keys():
                    found.append(tuple(self.index[cell] for cell in image))
            cells = [self._rotated(cell) for cell in cells]
        return tuple(dict.fromkeys(found))

    def _rotated(self, cell: Cell) -> Cell:
        """By a sixth of a turn on a hex lattice, and a quarter on a square one."""
        row, column = cell
        return (column, column - row) if self.lattice == "hex" else (column, -row)

    @functools.cached_property
    def _row_slices(self) -> list[slice]:
        return [slice(holes[0], holes[-1] + 1) for holes in self.rows]

    def format_rows(self, pieces: str) -> str:
        return "/".join([pieces[row] for row in self._row_slices])

    @functools.cached_property
    def _row_lengths(self) -> list[int]:
        return [len(holes) for holes in self.rows]

    def parse_rows(self, text: str, symbols: str) -> str | None:
        """One of `symbols` for each hole, if the text is as `format_rows` writes it."""
        rows = text.split("/")
        pieces = "".join(rows)
        if list(map(len, rows)) != self._row_lengths or pieces.strip(symbols):
            return None
        return pieces


class Move(NamedTuple):
    """The holes that an action touches."""

    origin: int | None = None
    over: int | None = None
    target: int | None = None

    def written(self, board: Board, jump: str = "x") -> str:
        """`c3-c4` for a step, `d4xd2` for a jump, `+c1` for a new piece, or `pass`."""
        if self.target is None:
            return "pass"
        if self.origin is None:
            return f"+{board.names[self.target]}"
        sign = "-" if self.over is None else jump
        return f"{board.names[self.origin]}{sign}{board.names[self.target]}"

    def moved(self, holes: Sequence[int]) -> "Move":
        """Its image under a symmetry, which says where each hole goes."""
        return Move(*(None if hole is None else holes[hole] for hole in self))


def board_of(marks: dict[Cell, str], lattice: str) -> Board:
    """From `o` or `.` on each cell. If one hole is empty, it is the goal too."""
    if not MIN_HOLES <= len(marks) <= MAX_HOLES:
        raise UsageError(f"a board needs {MIN_HOLES} to {MAX_HOLES} holes, and this drawing has {len(marks)}")
    grid = dict(zip(to_corner(list(marks)), marks.values(), strict=True))
    height = max(row for row, _ in grid) + 1
    width = max(column for _, column in grid) + 1
    if max(height, width) > MAX_SIDE:
        raise UsageError(f"a board has at most {MAX_SIDE} rows and columns, not {height} by {width}")
    rows = ["".join(grid.get((row, column), "#") for column in range(width)) for row in range(height)]
    empty = tuple(hole for hole, mark in enumerate(grid.values()) if mark == ".")
    goal = empty[0] if len(empty) == 1 else None
    board = Board("/".join(rows), lattice, tuple(grid), empty, goal)
    if not board.lines(3):
        raise UsageError("the board has no three holes in a line, so no jump is possible")
    return board


def _built_in(name: str, lattice: str, spans: str, *, empty: str, goal: str) -> Board:
    """`spans` gives the letters of the first and last column of each row."""
    cells = []
    for row, span in enumerate(spans.split()):
        first, last = (ord(letter) - ord("a") for letter in span)
        cells += [(row, column) for column in range(first, last + 1)]
    names = Board(name, lattice, tuple(cells), (), None).names
    return Board(name, lattice, tuple(cells), (names.index(empty),), names.index(goal))


BOARDS = {
    board.name: board
    for board in (
        _built_in("cross33", "square", "ce ce ag ag ag ce ce", empty="d4", goal="d4"),
        _built_in("cross45", "square", "df df df ai ai ai df df df", empty="e5", goal="e5"),
        _built_in("hexagon61", "hex", "ae af ag ah ai bi ci di ei", empty="e5", goal="e5"),
        _built_in("european37", "square", "ce bf ag ag ag bf ce", empty="c1", goal="e7"),
        _built_in("triangle15", "hex", "aa ab ac ad ae", empty="a1", goal="a1"),
    )
}
CROSS33 = BOARDS["cross33"]


def find_board(name: str, lattice: object = None) -> Board:
    """A built-in board, or the one whose rows these are, with `#` for no hole."""
    if name not in BOARDS:
        if name.strip("o.#/"):
            raise UsageError(unknown("board", name, BOARDS))
        marks: dict[Cell, str] = {}
        for row, line in enumerate(name.split("/")):
            marks |= {(row, column): mark for column, mark in enumerate(line) if mark != "#"}
        return board_of(marks, one_of("lattice", lattice or "square", DIRECTIONS))
    if lattice not in (None, BOARDS[name].lattice):
        raise UsageError(f"{name} has the lattice {BOARDS[name].lattice!r}, not {quote(lattice)}")
    return BOARDS[name]
