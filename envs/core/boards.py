"""Board geometry: holes, their names, the lines through them, and symmetries."""

import functools
import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, quote, tidy, unknown

MAX_HOLES = 64
MAX_SIDE = 26
Cell = tuple[int, int]  # row, column
DIRECTIONS = {
    "square": ((-1, 0), (0, -1), (0, 1), (1, 0)),
    "hex": ((-1, -1), (-1, 0), (0, -1), (0, 1), (1, 0), (1, 1)),
}


NEIGHBOURS = tuple(step for step in itertools.product((-1, 0, 1), repeat=2) if any(step))


def to_corner(cells: Collection[Cell]) -> list[Cell]:
    top, left = min(row for row, _ in cells), min(column for _, column in cells)
    return [(row - top, column - left) for row, column in cells]


@dataclass(frozen=True)
class Board:
    """Holes are numbered in reading order."""

    name: str
    lattice: str
    cells: tuple[Cell, ...]
    empty: tuple[int, ...]  # the holes that start without a marble
    goal: int | None
    joins: frozenset[tuple[int, ...]] | None = (
        None  # neighbours on a line, the lower first, if not the lattice's
    )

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
        return self.name if self.name[0].isalpha() and self.name.strip("o.#/") else "the drawn board"

    def lines(self, length: int, directions: tuple[Cell, ...] | None = None) -> list[tuple[int, ...]]:
        """Every directed run of `length` holes, ordered by its first hole, then by direction."""
        runs = (
            [(row + down * distance, column + right * distance) for distance in range(length)]
            for row, column in self.cells
            for down, right in directions or (DIRECTIONS[self.lattice] if self.joins is None else NEIGHBOURS)
        )
        lines = [tuple(self.index[cell] for cell in run) for run in runs if set(run) <= self.index.keys()]
        return [
            line
            for line in lines
            if self.joins is None or self.joins.issuperset(itertools.pairwise(sorted(line)))
        ]

    @functools.cached_property
    def symmetries(self) -> tuple[tuple[int, ...], ...]:
        """For each rotation and reflection of the board, where each hole goes. The identity is first."""
        found: dict[tuple[int, ...], None] = {}
        cells = list(self.cells)
        for _ in DIRECTIONS[self.lattice]:
            for image in (cells, [(column, row) for row, column in cells]):
                moved = to_corner(image)
                if set(moved) == self.index.keys():
                    found[tuple(self.index[cell] for cell in moved)] = None
            cells = [(column, column - row if self.lattice == "hex" else -row) for row, column in cells]
        return tuple(found)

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
        return pieces if list(map(len, rows)) == self._row_lengths and not pieces.strip(symbols) else None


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
        return f"{board.names[self.origin]}{'-' if self.over is None else jump}{board.names[self.target]}"


def board_of(marks: dict[Cell, str], lattice: str) -> Board:
    """From `o` or `.` on each cell. If one hole is empty, it is the goal too."""
    if not 3 <= len(marks) <= MAX_HOLES:
        raise UsageError(f"a board needs 3 to {MAX_HOLES} holes, and this drawing has {len(marks)}")
    grid = dict(zip(to_corner(list(marks)), marks.values(), strict=True))
    height, width = (max(cell[axis] for cell in grid) + 1 for axis in (0, 1))
    if max(height, width) > MAX_SIDE:
        raise UsageError(f"a board has at most {MAX_SIDE} rows and columns, not {height} by {width}")
    name = "/".join("".join(grid.get((row, x), "#") for x in range(width)) for row in range(height))
    empty = tuple(hole for hole, mark in enumerate(grid.values()) if mark == ".")
    board = Board(name, lattice, tuple(grid), empty, empty[0] if len(empty) == 1 else None)
    if not board.lines(3):
        raise UsageError("the board has no three holes in a line, so no jump is possible")
    return board


def _named(name: str, lattice: str, spans: str, empty: str, goal: str) -> Board:
    """`spans` gives the first and last column of each row."""
    cells = tuple(
        (row, column)
        for row, (first, last) in enumerate(span.encode() for span in spans.split())
        for column in range(first - ord("a"), last - ord("a") + 1)
    )
    names = Board(name, lattice, cells, (), None).names
    return Board(name, lattice, cells, (names.index(empty),), names.index(goal))


BOARDS = {
    board.name: board
    for board in (
        _named("cross33", "square", "ce ce ag ag ag ce ce", "d4", "d4"),
        _named("cross45", "square", "df df df ai ai ai df df df", "e5", "e5"),
        _named("hexagon61", "hex", "ae af ag ah ai bi ci di ei", "e5", "e5"),
        _named("european37", "square", "ce bf ag ag ag bf ce", "c1", "e7"),
        _named("triangle15", "hex", "aa ab ac ad ae", "a1", "a1"),
    )
}
CROSS33 = BOARDS["cross33"]


def find_board(name: str, lattice: object = None) -> Board:
    """A built-in board, or the one whose rows these are, with `#` for no hole."""
    if name not in BOARDS:
        if name.strip("o.#/"):
            raise UsageError(unknown("board", name, BOARDS))
        rows = enumerate(name.split("/"))
        marks = {(y, x): mark for y, row in rows for x, mark in enumerate(row) if mark != "#"}
        return board_of(marks, one_of("lattice", lattice or "square", DIRECTIONS))
    if lattice not in (None, BOARDS[name].lattice):
        raise UsageError(f"{name} has the lattice {BOARDS[name].lattice!r}, not {quote(lattice)}")
    return BOARDS[name]
