"""The positions of `eval --positions`: a list as people write it, or a data set of any version."""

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

NPZ_VERSION, LINES_VERSION = 1, 3  # of data sets
_MOST_COLUMN_BYTES, _MOST_LINE_BYTES = 1 << 30, 1 << 20
Entries = Iterator[tuple[str, str]]  # each position, after its place


class _Row(BaseModel):
    version: Annotated[int, readable_version(LINES_VERSION)]
    position: str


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


def _is_npz(path: Path) -> bool:
    """It raises for one of a later version."""
    if path.suffix.lower() != ".npz":
        return False
    version = _npz_column(path, "version")
    if version != NPZ_VERSION:
        raise UsageError(f"{path} has format version {version}, and this marblegym reads {NPZ_VERSION}")
    return True


def stored_rules(source: PathLike) -> Rules | None:
    """Those of an NPZ data set. The settings tell the game, as its env may be its maker's own id."""
    if not _is_npz(Path(source)):
        return None
    text = _npz_column(Path(source), "rules")
    try:
        settings = dict(json.loads(text))
        for game in known_games().values():
            if settings and settings.keys() <= options_of(game.settings_type).keys():
                return game(**settings)
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"the rules in {source} are damaged: {error}") from None
    return None


def _in_npz(path: Path) -> Entries:
    for number, position in enumerate(np.ravel(_npz_column(path, "position")), 1):
        yield f"{path}, row {number}", str(position)


def _in_json_lines(paths: list[Path]) -> Entries:
    for path in paths:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(_MOST_LINE_BYTES), ""), 1):
                if line.strip():
                    place = f"{path}, line {number}"
                    yield place, read_json(_Row, line, place).position


def is_data_set(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".jsonl", ".npz")


def given_positions(source: PathLike, rules: Rules) -> GameArray:
    """Of a data set, every row."""
    path = Path(source)
    if not is_data_set(path):
        return read_positions(source, rules)
    if path.is_dir():
        entries = _in_json_lines(sorted(path.glob("*.jsonl")))
    else:
        entries = _in_npz(path) if _is_npz(path) else _in_json_lines([path])
    games = list[GameArray]()
    for place, position in entries:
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


_FILTER_BITS = 19


def _hashed(keys: Keys) -> Rows:
    return keys * GOLDEN >> 64 - _FILTER_BITS


SUITES = Path(__file__).with_name("suites")


class KeySet:
    """Learners ask about every position that they see, so a filter settles nearly all without a search."""

    def __init__(self, keys: Keys) -> None:
        self._keys, self._filter = np.unique(keys), np.zeros(1 << _FILTER_BITS, bool)
        self._filter[_hashed(keys)] = True

    def holds(self, keys: Keys) -> Flags:
        found = self._filter[_hashed(keys)]
        rows = np.flatnonzero(found)
        found[rows] = self._keys.take(self._keys.searchsorted(keys[rows]), mode="clip") == keys[rows]
        return found


class Suite:
    """A fixed set of positions on which agents are judged.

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
        self.name, self.version, self.states = name, version, snapshot(rules, games)
        self.rules, self.games, self.canonical_key = rules, games, canonical_key
        self.keys = canonical_key(games)
        self.members = KeySet(self.keys)

    @functools.cached_property
    def keys_with_children(self) -> Keys:
        """A network may choose its action by the next positions, so to fit those is to meet the suite too."""
        return self.canonical_key(join_games([self.games, self.rules.children(self.games)[2]]))

    def contains(self, positions: States | str | Sequence[str]) -> Flags:
        """Test for membership, so that your own learner can avoid these positions or count them.

        Symmetric images count. In Fox and Geese only the pieces and the side to act matter, with the egg
        as one more goose.

        Args:
            positions: `States`, or texts.

        Returns:
            bool (N,).
        """
        return self.members.holds(self.canonical_key(read_games(self.rules, positions)))
