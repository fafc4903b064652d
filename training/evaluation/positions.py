"""Fixed positions to evaluate an agent on: a `Suite` of ours, or the user's own list or data set.

The stored suites lie in `suites/`, and each game's module reads its own. exact.py draws the suite `exact`.
"""

import functools
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel

from marblegym.envs.adapters.states import States, read_games, snapshot
from marblegym.envs.core.arrays import Flags, GameArray, Keys, Rows, join_games
from marblegym.envs.core.bits import GOLDEN
from marblegym.envs.core.registry import known_games
from marblegym.envs.core.rules import Rules, refuse_finished
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_json, readable_version
from marblegym.envs.text.positions import read_positions
from marblegym.training.evaluation.arena import MAX_PLAYED

SUITE_FOLDER = Path(__file__).with_name("suites")
_FILTER_BITS = 19

# Of data sets
NPZ_VERSION = 1
LINES_VERSION = 3
_MOST_COLUMN_BYTES = 1 << 30
_MOST_LINE_BYTES = 1 << 20

_Entries = Iterator[tuple[str, str]]  # where a position stands in its file, and its text


# Suites


class KeySet:
    """A set of keys. Learners look up every position that they see, so a filter spares most a search."""

    def __init__(self, keys: Keys) -> None:
        self._keys = np.unique(keys)
        self._filter = np.zeros(1 << _FILTER_BITS, bool)
        self._filter[_filter_slots(keys)] = True

    def holds(self, keys: Keys) -> Flags:
        found = self._filter[_filter_slots(keys)]
        rows = np.flatnonzero(found)
        candidates = keys[rows]
        nearest = self._keys.take(self._keys.searchsorted(candidates), mode="clip")
        found[rows] = nearest == candidates
        return found


def _filter_slots(keys: Keys) -> Rows:
    """Fibonacci hashing. A negative slot counts from the filter's end."""
    return (keys * GOLDEN) >> (64 - _FILTER_BITS)


class Suite:
    """A fixed set of positions on which agents are evaluated.

    Attributes:
        name: as for `evaluate`.
        version: its positions never change within a version.
        states: the positions.
    """

    def __init__(
        self,
        name: str,
        version: int,
        rules: Rules,
        games: GameArray,
        canonical_key: Callable[[GameArray], Keys],
    ) -> None:
        self.name = name
        self.version = version
        self.states = snapshot(rules, games)
        self.rules = rules
        self.games = games
        self.canonical_key = canonical_key  # equal for positions that count as the same
        self.keys = canonical_key(games)
        self.members = KeySet(self.keys)

    @property
    def protocol(self) -> str:
        return f"{self.name}-v{self.version}"

    @functools.cached_property
    def keys_with_children(self) -> Keys:
        """A network may choose its action by the next positions, so to fit those is to meet the suite too."""
        _, _, children = self.rules.children(self.games)
        return self.canonical_key(join_games([self.games, children]))

    def rows_of(self, side: str) -> Rows:
        """The positions in which that side acts."""
        return np.flatnonzero(self.rules.to_act(self.games) == self.rules.players.index(side))

    def contains(self, positions: States | str | Sequence[str]) -> Flags:
        """Test for membership, so that your own learner can avoid these positions or count them.

        Symmetric images count. In Fox and Geese only the pieces and the side to act matter, with the egg
        as one more goose.

        Args:
            positions: `States`, or texts.

        Returns:
            bool (N,).
        """
        games = read_games(self.rules, positions)
        return self.members.holds(self.canonical_key(games))


# The user's positions


def is_data_set(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".jsonl", ".npz")


def given_positions(source: PathLike, rules: Rules) -> GameArray:
    """Those of a list as people write it, or every row of a data set of any version."""
    path = Path(source)
    if not is_data_set(path):
        return read_positions(source, rules)
    games: list[GameArray] = []
    for place, position in _entries(path):
        if len(games) == MAX_PLAYED:
            raise UsageError(f"{path} holds more than the limit of {MAX_PLAYED:,} positions")
        try:
            game = rules.notation.parse_position(position)
            refuse_finished(rules, game)
        except UsageError as error:
            raise UsageError(f"{place}: {error}; if it is from another game, name that env") from None
        games.append(game)
    if not games:
        raise UsageError(f"{path} holds no positions")
    return join_games(games)


def stored_rules(source: PathLike) -> Rules | None:
    """Those of an NPZ data set. The settings tell the game, as its env may be its maker's own id."""
    path = Path(source)
    if not _is_npz(path):
        return None
    _check_npz_version(path)
    text = _npz_column(path, "rules")
    try:
        settings = dict(json.loads(text))
        for game in known_games().values():
            if settings and settings.keys() <= options_of(game.settings_type).keys():
                return game(**settings)
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"the rules in {source} are damaged: {error}") from None
    return None


def _entries(path: Path) -> _Entries:
    if path.is_dir():
        for file in sorted(path.glob("*.jsonl")):
            yield from _json_lines_entries(file)
    elif _is_npz(path):
        _check_npz_version(path)
        for number, position in enumerate(np.ravel(_npz_column(path, "position")), 1):
            yield f"{path}, row {number}", str(position)
    else:
        yield from _json_lines_entries(path)


class _JsonLine(BaseModel):
    version: Annotated[int, readable_version(LINES_VERSION)]
    position: str


def _json_lines_entries(path: Path) -> _Entries:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = iter(functools.partial(file.readline, _MOST_LINE_BYTES), "")
        for number, line in enumerate(lines, 1):
            if line.strip():
                place = f"{path}, line {number}"
                yield place, read_json(_JsonLine, line, place).position


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _check_npz_version(path: Path) -> None:
    version = _npz_column(path, "version")
    if version != NPZ_VERSION:
        raise UsageError(f"{path} has format version {version}, and this marblegym reads {NPZ_VERSION}")


def _npz_column(path: Path, name: str) -> Any:
    """As Python values."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(f"{name}.npy").file_size > _MOST_COLUMN_BYTES:
                raise ValueError(f"its column {name} is too large")
            with archive.open(f"{name}.npy") as column:
                return np.lib.format.read_array(column, allow_pickle=False).tolist()
    except (KeyError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is not one of our data sets: {error}") from None
