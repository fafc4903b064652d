"""A variant, and the TOML that declares it. docs/fox-games.md describes the keys."""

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

from marblegym.envs.core.boards import MAX_HOLES, MAX_SIDE, Board, Cell
from marblegym.envs.core.rules import listed
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import STROKE, one_of, quote, tidy, unknown, whole_number

FORMAT_VERSION = 2  # version 1 had no title and no names
SIDES = ("geese", "fox")
VARIANTS = (
    *("traditional13", "traditional15", "traditional17", "halatafl", "asalto"),
    *("hounds4", "hounds6", "hounds8", "hounds10", "hare"),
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
        marks, (height, width) = dict(zip(board.cells, self.pieces, strict=True)), board.shape
        table = {
            "start": "/".join("".join(marks.get((y, x), "-") for x in range(width)) for y in range(height)),
            "lines": list(_longest_lines(board, itertools.chain(*_FAMILIES.values()))),
            **{key: getattr(self, key) for key in ("captures", *_DEFAULTS)},
            **{key: [board.names[point] for point in getattr(self, key)] for key in ("fortress", "fox_goal")},
            **{key: name for key, name in self.names._asdict().items() if name != getattr(Names(), key)},
        }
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
    for direction in directions:
        following = {line[0]: line[1] for line in board.lines(2, (direction,))}
        for first in sorted(following.keys() - following.values()):
            last = first
            while last in following:
                last = following[last]
            yield f"{board.names[first]}-{board.names[last]}"


def _drawn_points(start: object) -> dict[Cell, str]:
    rows = ["".join(row.split()).upper() for row in re.split("[\n/]", tidy(start, "it")) if row.strip()]
    for number, row in enumerate(rows, 1):
        if stray := re.search("[^GF.#-]", row):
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
    if not 3 <= len(points) <= MAX_HOLES or max(len(rows), len(rows[0])) > MAX_SIDE:
        raise UsageError(
            f"a board has 3 to {MAX_HOLES} points in up to {MAX_SIDE} rows and columns, "
            f"and this has {len(points)} points"
        )
    if all(column for _, column in points):
        raise UsageError("its first column has no point")
    if not {"G", "F"} <= set(points.values()):
        raise UsageError("it needs a goose (G) and a fox (F)")
    return points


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


def _joins(board: Board, line: str) -> list[tuple[int, ...]]:
    """The neighbours that a family of lines joins, or a straight line that is given by its ends."""
    if len(ends := re.split(f"{STROKE}|to", line)) != 2:
        return board.lines(2, tuple(_FAMILIES[one_of("line", line, [*_FAMILIES, "a1-c3"])]))
    (top, left), (bottom, right) = sorted(board.cells[board.hole(end)] for end in ends)
    length = max(bottom - top, abs(right - left))
    if not length or {bottom - top, abs(right - left)} - {0, length}:
        raise UsageError(f"{line} does not run along a row, a column or a diagonal")
    cells = [
        (top + (bottom - top) // length * n, left + (right - left) // length * n) for n in range(length + 1)
    ]
    if not set(cells) <= board.index.keys():
        raise UsageError(f"{line} crosses a place that has no point")
    return list(itertools.pairwise(board.index[cell] for cell in cells))


def _from_table(given: Mapping[Any, Any], source: str = "") -> Variant:
    """`source` is the TOML, in which an error's line is looked up."""

    @contextlib.contextmanager
    def reading(key: str) -> Iterator[Any]:
        try:
            yield table.get(key)
        except (UsageError, WrongTypeError) as error:
            found = re.search(rf"(?im)^[ \t\"']*{re.escape(key)}[ \t\"']*[=.]", source)
            line = f"line {source.count(chr(10), 0, found.start()) + 1}, " if found else ""
            raise UsageError(f"{line}{key}: {error}") from None

    def chosen(key: str, options: tuple[str, ...]) -> str:
        with reading(key) as word:
            return one_of("value", tidy(word, "it").strip().lower(), options)

    def steps(key: str) -> tuple[str, ...]:
        with reading(key) as words:
            if not (named := {one_of("direction", word, STEPS) for word in _words(words)}):
                raise UsageError("it needs a direction")
            return tuple(step for step in STEPS if step in named)

    def points(key: str) -> tuple[int, ...]:
        with reading(key) as names:
            return tuple(sorted({board.hole(name) for name in _words(names)}))

    def names() -> Names:
        found: dict[str, Any] = {}
        for key, read in (("title", _name), ("geese_name", _piece_name), ("fox_name", _piece_name)):
            if key in table:
                with reading(key) as value:
                    found[key] = read(value)
        return Names(**found)

    table: dict[str, Any] = {str(key).lower(): value for key, value in given.items()}
    if len(table) < len(given):
        raise UsageError("two keys differ only in letter case")
    with reading("version") as version:
        if version not in (None, *range(1, FORMAT_VERSION + 1)):
            raise UsageError(
                f"this marblegym reads up to format version {FORMAT_VERSION}, not {quote(version)}"
            )
    for key in (key for key in table if key not in _KEYS):
        with reading(key):
            raise UsageError(unknown("key", key, _KEYS))
    for key in (key for key in _REQUIRED if key not in table):
        raise UsageError(f"the key {key!r} is missing")
    table = _DEFAULTS | table
    with reading("start") as start:
        marks = _drawn_points(start)
    board, pieces = Board("your variant", "square", tuple(marks), (), None), "".join(marks.values())
    with reading("lines") as lines:
        joins = frozenset(pair for line in _words(lines) for pair in _joins(board, line))
        for point in sorted(set(range(len(board))).difference(*joins)):
            raise UsageError(f"no line reaches {board.names[point]}")
    captures, fortress = chosen("captures", ("optional", "compulsory", "none")), points("fortress")
    with reading("too_few_geese") as count:
        too_few = whole_number("it", count, 0, pieces.count("G") - 1)
        if too_few and captures == "none":
            raise UsageError("it has no effect without captures")
    with reading("fortress"):
        if len(fortress) > pieces.count("G"):
            raise UsageError(f"{pieces.count('G')} geese cannot fill {len(fortress)} points")
    sides = chosen("first", SIDES), steps("geese_steps"), steps("fox_steps")
    return Variant(
        replace(board, joins=joins), pieces, *sides, captures, too_few, fortress, points("fox_goal"), names()
    )


def _from_toml(text: str) -> Variant:
    on_one_line = text.lstrip().startswith("{")
    try:
        table = tomllib.loads(f"variant = {text.strip()}")["variant"] if on_one_line else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"not valid TOML: {error}") from None
    return _from_table(table, text)


def _named(variant: Variant, name: str) -> Variant:
    return replace(variant, board=replace(variant.board, name=name))


@functools.cache
def _built_in(name: str) -> Variant:
    return _named(_from_toml((Path(__file__).parent / "variants" / f"{name}.toml").read_text()), name)


@functools.lru_cache(maxsize=32)
def _from_text(text: str) -> Variant:
    return (
        _ours_if_equal(_from_toml(text))
        if "=" in text
        else _built_in(one_of("variant", text.strip().lower(), VARIANTS))
    )


def declared_in(text: str) -> str:
    """From a variant's file to the setting."""
    return _ours_if_equal(_from_toml(text)).text


def _ours_if_equal(variant: Variant) -> Variant:
    return next((_built_in(name) for name in VARIANTS if _built_in(name) == _named(variant, name)), variant)


def find_variant(variant: object) -> Variant:
    """From a name, from TOML, or from a dict with the same keys."""
    if isinstance(variant, Mapping):
        return _ours_if_equal(_from_table(variant))
    return _from_text(tidy(variant, "variant"))
