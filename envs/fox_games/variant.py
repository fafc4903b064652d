"""A variant, and the TOML that declares it. docs/fox-games.md describes the keys.

`find_variant` reads one, and `Variant.text` writes it back. Ours are the files in `variants/`.
"""

import contextlib
import functools
import itertools
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from marblegym.envs.core.boards import MAX_HOLES, MAX_SIDE, MIN_HOLES, Board, Cell
from marblegym.envs.core.rules import listed
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import STROKE, one_of, quote, tidy, unknown, whole_number

FORMAT_VERSION = 2  # version 1 had no title and no names
SIDES = ("geese", "fox")
VARIANTS = (
    "traditional13",
    "traditional15",
    "traditional17",
    "halatafl",
    "asalto",
    "hounds4",
    "hounds6",
    "hounds8",
    "hounds10",
    "hare",
)
STEPS = {"up": -1, "sideways": 0, "down": 1}  # the change of row
_FAMILIES = {"rows": [(0, 1)], "columns": [(1, 0)], "diagonals": [(1, 1), (1, -1)]}
_REQUIRED = "start", "lines", "captures"
_DEFAULTS = {
    "first": "geese",
    "geese_steps": list(STEPS),
    "fox_steps": list(STEPS),
    "too_few_geese": 0,
    "fortress": [],
    "fox_goal": [],
}
_KEYS = ("version", "title", "description", "geese_name", "fox_name", *_REQUIRED, *_DEFAULTS)
_LONGEST_NAME = 60


class PieceName(NamedTuple):
    one: str
    many: str


class Names(NamedTuple):
    """What people call a variant and its pieces. Positions, options and records still say geese and fox."""

    title: str = "Your variant"
    geese_name: PieceName = PieceName("goose", "geese")
    fox_name: PieceName = PieceName("fox", "foxes")


@dataclass(frozen=True)
class Variant:
    board: Board
    pieces: str  # at the start, one symbol for each point
    first: str
    geese_steps: tuple[str, ...]
    fox_steps: tuple[str, ...]
    captures: str
    too_few_geese: int
    fortress: tuple[int, ...]
    fox_goal: tuple[int, ...]
    names: Names = field(default=Names(), compare=False)  # under other names it is the same game

    @property
    def text(self) -> str:
        """Its name if it is one of ours, or else all of it on one line, for stored files to hold."""
        board = self.board
        if board.name in VARIANTS:
            return board.name
        marks = dict(zip(board.cells, self.pieces, strict=True))
        height, width = board.shape
        rows = ["".join(marks.get((row, column), "-") for column in range(width)) for row in range(height)]
        table = {
            "start": "/".join(rows),
            "lines": list(_longest_lines(board, itertools.chain(*_FAMILIES.values()))),
            "captures": self.captures,
            "first": self.first,
            "geese_steps": self.geese_steps,
            "fox_steps": self.fox_steps,
            "too_few_geese": self.too_few_geese,
            "fortress": [board.names[point] for point in self.fortress],
            "fox_goal": [board.names[point] for point in self.fox_goal],
        }
        for key, name in self.names._asdict().items():
            if name != getattr(Names(), key):
                table[key] = name
        entries = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
        return "{" + ", ".join(entries) + "}"

    @property
    def text_without_names(self) -> str:
        return replace(self, names=Names()).text


def lines_in_words(board: Board) -> str:
    """As in "along all rows and columns, and along the straight lines c1-g5 and e1-a5"."""
    whole: list[str] = []
    partial: list[str] = []
    for family, directions in _FAMILIES.items():
        drawn = board.lines(2, tuple(directions))
        possible = replace(board, joins=None).lines(2, tuple(directions))
        if drawn and drawn == possible:
            whole.append(family)
        elif drawn:
            partial += _longest_lines(board, directions)
    parts = [f"along all {listed(whole)}"] if whole else []
    if partial:
        parts.append(f"along the straight lines {listed(partial)}")
    return ", and ".join(parts)


def _longest_lines(board: Board, directions: Iterable[Cell]) -> Iterator[str]:
    """Each straight line in these directions, by its ends, such as c1-g5."""
    for direction in directions:
        following = {line[0]: line[1] for line in board.lines(2, (direction,))}
        for first in sorted(following.keys() - following.values()):
            last = first
            while last in following:
                last = following[last]
            yield f"{board.names[first]}-{board.names[last]}"


# Finding a variant


def find_variant(variant: object) -> Variant:
    """From a name, from TOML, or from a dict with the same keys."""
    if isinstance(variant, Mapping):
        return _ours_if_equal(_Declaration(variant).variant())
    return _from_text(tidy(variant, "variant"))


def declared_in(text: str) -> str:
    """From a variant's file to the setting."""
    return _ours_if_equal(_from_toml(text)).text


@functools.lru_cache(maxsize=32)
def _from_text(text: str) -> Variant:
    if "=" in text:
        return _ours_if_equal(_from_toml(text))
    return _built_in(one_of("variant", text.strip().lower(), VARIANTS))


@functools.cache
def _built_in(name: str) -> Variant:
    path = Path(__file__).parent / "variants" / f"{name}.toml"
    return _named(_from_toml(path.read_text()), name)


def _named(variant: Variant, name: str) -> Variant:
    return replace(variant, board=replace(variant.board, name=name))


def _ours_if_equal(variant: Variant) -> Variant:
    for name in VARIANTS:
        if _built_in(name) == _named(variant, name):
            return _built_in(name)
    return variant


# Reading a declaration


def _from_toml(text: str) -> Variant:
    is_inline_table = text.lstrip().startswith("{")  # as `Variant.text` writes it
    try:
        table = (
            tomllib.loads(f"variant = {text.strip()}")["variant"] if is_inline_table else tomllib.loads(text)
        )
    except (ValueError, RecursionError) as error:
        raise UsageError(f"not valid TOML: {error}") from None
    return _Declaration(table, text).variant()


class _Declaration:
    """A variant's keys and values. An error names its key, and that key's line in the TOML `source`."""

    def __init__(self, given: Mapping[Any, Any], source: str = "") -> None:
        self.source = source
        self.table: dict[str, Any] = {str(key).lower(): value for key, value in given.items()}
        if len(self.table) < len(given):
            raise UsageError("two keys differ only in letter case")
        self._check_keys()
        self.table = _DEFAULTS | self.table

    def variant(self) -> Variant:
        with self._reading("start") as start:
            marks = _drawn_points(start)
        pieces = "".join(marks.values())
        geese = pieces.count("G")
        board = self._board(tuple(marks))
        captures = self._choice("captures", ("optional", "compulsory", "none"))
        fortress = self._points("fortress", board)
        with self._reading("too_few_geese") as count:
            too_few_geese = whole_number("it", count, 0, geese - 1)
            if too_few_geese and captures == "none":
                raise UsageError("it has no effect without captures")
        with self._reading("fortress"):
            if len(fortress) > geese:
                raise UsageError(f"{geese} geese cannot fill {len(fortress)} points")
        return Variant(
            board=board,
            pieces=pieces,
            first=self._choice("first", SIDES),
            geese_steps=self._steps("geese_steps"),
            fox_steps=self._steps("fox_steps"),
            captures=captures,
            too_few_geese=too_few_geese,
            fortress=fortress,
            fox_goal=self._points("fox_goal", board),
            names=self._names(),
        )

    @contextlib.contextmanager
    def _reading(self, key: str) -> Iterator[Any]:
        """Gives the key's value, and adds the key and its line to an error in the block."""
        try:
            yield self.table.get(key)
        except (UsageError, WrongTypeError) as error:
            found = re.search(rf"(?im)^[ \t\"']*{re.escape(key)}[ \t\"']*[=.]", self.source)
            if found is None:
                raise UsageError(f"{key}: {error}") from None
            line = self.source.count("\n", 0, found.start()) + 1
            raise UsageError(f"line {line}, {key}: {error}") from None

    def _check_keys(self) -> None:
        with self._reading("version") as version:
            if version not in (None, *range(1, FORMAT_VERSION + 1)):
                raise UsageError(
                    f"this marblegym reads up to format version {FORMAT_VERSION}, not {quote(version)}"
                )
        for key in self.table:
            if key not in _KEYS:
                with self._reading(key):
                    raise UsageError(unknown("key", key, _KEYS))
        for key in _REQUIRED:
            if key not in self.table:
                raise UsageError(f"the key {key!r} is missing")

    def _board(self, cells: tuple[Cell, ...]) -> Board:
        board = Board("your variant", "square", cells, (), None)
        with self._reading("lines") as lines:
            joins = frozenset(pair for line in _words(lines) for pair in _joins(board, line))
            unreached = set(range(len(board))).difference(*joins)
            if unreached:
                raise UsageError(f"no line reaches {board.names[min(unreached)]}")
        return replace(board, joins=joins)

    def _choice(self, key: str, choices: tuple[str, ...]) -> str:
        with self._reading(key) as word:
            return one_of("value", tidy(word, "it").strip().lower(), choices)

    def _steps(self, key: str) -> tuple[str, ...]:
        with self._reading(key) as words:
            named = {one_of("direction", word, STEPS) for word in _words(words)}
            if not named:
                raise UsageError("it needs a direction")
            return tuple(step for step in STEPS if step in named)

    def _points(self, key: str, board: Board) -> tuple[int, ...]:
        with self._reading(key) as names:
            return tuple(sorted({board.hole(name) for name in _words(names)}))

    def _names(self) -> Names:
        found: dict[str, Any] = {}
        for key, read in (("title", _name), ("geese_name", _piece_name), ("fox_name", _piece_name)):
            if key in self.table:
                with self._reading(key) as value:
                    found[key] = read(value)
        return Names(**found)


def _drawn_points(start: object) -> dict[Cell, str]:
    rows = ["".join(row.split()).upper() for row in re.split("[\n/]", tidy(start, "it")) if row.strip()]
    for number, row in enumerate(rows, 1):
        stray = re.search("[^GF.#-]", row)
        if stray:
            raise UsageError(
                f"row {number} holds {stray[0]!r}; use G, F, . for an empty point and # for no point"
            )
        if len(row) != len(rows[0]):
            raise UsageError(
                f"row {number} has {len(row)} places and row 1 has {len(rows[0])}; fill the gaps with #"
            )
        if not row.strip("#-"):
            raise UsageError(f"row {number} has no point")
    points = {(y, x): mark for y, row in enumerate(rows) for x, mark in enumerate(row) if mark not in "#-"}
    if not MIN_HOLES <= len(points) <= MAX_HOLES or max(len(rows), len(rows[0])) > MAX_SIDE:
        raise UsageError(
            f"a board has {MIN_HOLES} to {MAX_HOLES} points in up to {MAX_SIDE} rows and columns, "
            f"and this has {len(points)} points"
        )
    if min(column for _, column in points) > 0:
        raise UsageError("its first column has no point")
    if not {"G", "F"} <= set(points.values()):
        raise UsageError("it needs a goose (G) and a fox (F)")
    return points


def _joins(board: Board, line: str) -> list[tuple[int, ...]]:
    """The neighbours that a family of lines joins, or a straight line that is given by its ends."""
    ends = re.split(f"{STROKE}|to", line)
    if len(ends) != 2:
        family = one_of("line", line, [*_FAMILIES, "a1-c3"])
        return board.lines(2, tuple(_FAMILIES[family]))
    first, last = sorted(board.cells[board.hole(end)] for end in ends)
    row, column = first
    down = last[0] - row
    across = last[1] - column
    length = max(down, abs(across))
    is_straight = down == 0 or across == 0 or down == abs(across)
    if not length or not is_straight:
        raise UsageError(f"{line} does not run along a row, a column or a diagonal")
    cells = [(row + down // length * step, column + across // length * step) for step in range(length + 1)]
    if not set(cells) <= board.index.keys():
        raise UsageError(f"{line} crosses a place that has no point")
    return list(itertools.pairwise(board.index[cell] for cell in cells))


def _words(value: object) -> list[str]:
    if not isinstance(value, list | tuple):
        raise UsageError(f'it must be a list, such as ["a", "b"], not {quote(value)}')
    return ["".join(tidy(word, "each entry").lower().split()) for word in value]


def _name(value: object) -> str:
    """It travels on one line of a record, so it holds nothing that could be taken for more than words."""
    name = " ".join(tidy(value, "it").split())
    if not re.fullmatch(r"\w[\w ,.'-]*", name) or len(name) > _LONGEST_NAME:
        raise UsageError(
            f"{quote(name)} is not a name: write up to {_LONGEST_NAME} characters of plain words"
        )
    return name


def _piece_name(value: object) -> PieceName:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise UsageError(f'it names one piece and several, such as ["hound", "hounds"], not {quote(value)}')
    return PieceName(*map(_name, value))
