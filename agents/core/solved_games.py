"""The oracle of any game that is small enough, from the cache or solved on first use."""

import hashlib
import threading

import numpy as np

from marblegym.agents.core.exact import Exact, Verdicts
from marblegym.agents.core.game_size import estimate_widths
from marblegym.agents.core.key_index import KeyIndex
from marblegym.agents.core.retrograde import (
    DEPTH_SHARE,
    WIN,
    ScoreTable,
    TooLargeError,
    look_up,
    solve_reachable,
)
from marblegym.agents.core.table_cache import announce, cache_folder, in_bytes, open_or_build, open_table
from marblegym.envs.core.arrays import Array, Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.progress import progress_bar

FORMAT_VERSION = 1
MAX_POSITIONS = 100_000_000
QUICK_POSITIONS = 3_000_000  # where nobody asked for a table, and it may take a second or two
_WORTH_KEEPING, _REMEMBERED = 100_000, 16
_found: dict[str, ScoreTable | int] = {}  # a number is the limit that the game is known to pass
_solving = threading.Lock()


class SolvedGame(Exact):
    def __init__(self, rules: Rules, table: ScoreTable, limit: int) -> None:
        super().__init__(rules)
        self.tables, self.limit = [table], limit  # the start's, and then one for all that was asked later

    def _judge(self, games: Games) -> Verdicts:
        keys, tables = self.rules.keys(games, True), self.tables
        scores, known = look_up(tables, keys)
        if not known.all():
            later = solve_reachable(self.rules, games.take(np.flatnonzero(~known)), self.limit, tables)
            scores = look_up([*tables, later], keys)[0]
            self.tables = [tables[0], _merged(*tables[1:], later)]
        return Verdicts(np.sign(scores), np.where(scores, WIN - np.abs(scores), np.nan))


def _merged(*tables: ScoreTable) -> ScoreTable:
    """Or the last alone, once they grow large."""
    if len(tables) == 1 or (size := sum(len(table.keys) for table in tables)) > QUICK_POSITIONS:
        return tables[-1]
    new_rows = (index := KeyIndex(size)).add(np.concatenate([table.keys for table in tables]))[1]
    return ScoreTable(index.keys, index.slots, np.concatenate([table.scores for table in tables])[new_rows])


def _from_bytes(data: Array) -> ScoreTable:
    positions, slots = data[:16].view(np.int64).tolist()
    parts = np.split(data[16:], np.cumsum([8 * positions, 4 * slots]))
    return ScoreTable(parts[0].view(np.int64), parts[1].view(np.uint32), parts[2].view(np.int16))


def table_size(positions: float) -> str:
    """A position has a key of 8 bytes and a score of 2, and a slot of 4 in an index that is never full."""
    return in_bytes(15 * positions)


def _fewest_positions(rules: Rules, limit: int) -> float | None:
    """An estimate from below, or None for a game that is sure to be too large."""
    widths = estimate_widths(rules, limit // DEPTH_SHARE)
    return None if max(widths) > limit // DEPTH_SHARE else sum(widths)


def may_be_solved(rules: Rules) -> bool:
    """Whether the largest table is worth trying. It takes about a second to tell."""
    return _fewest_positions(rules, MAX_POSITIONS) is not None


def _start_table(rules: Rules, name: str, limit: int) -> ScoreTable:
    path, title = cache_folder() / f"{name}.bin", f"marblegym solved game {FORMAT_VERSION}"
    if (data := open_table(path, title)) is not None:
        return _from_bytes(data)
    if (fewest := _fewest_positions(rules, limit)) is None:
        raise TooLargeError(rules, limit)
    if fewest < _WORTH_KEEPING:
        return solve_reachable(rules, rules.start, limit)

    def build() -> list[Array]:
        game, is_announced = rules.notation.summary(), False

        def report(done: int) -> None:
            """The estimate is from below, so only the walk may show that the table is large."""
            nonlocal is_announced
            if not is_announced and max(done, fewest) > QUICK_POSITIONS:
                announce(game, f"{table_size(max(done, fewest))} to {table_size(limit)}")
                is_announced = True
            show(done / (done + fewest), "")

        with progress_bar(f"Solving {game}, once", 1, fewest > QUICK_POSITIONS) as show:
            table = solve_reachable(rules, rules.start, limit, (), report)
        return [np.array([len(table.keys), len(table.slots)], np.int64), *table]

    return _from_bytes(open_or_build(path, title, build))


def solved(rules: Rules, limit: int) -> SolvedGame:
    """A table that is in the cache is used whatever its size."""
    options = options_of(rules.settings_type)
    settings = {name: value for name, value in rules.identity.items() if options[name].role != "limit"}
    name = f"{rules.name}-{hashlib.sha256(repr(settings).encode()).hexdigest()[:16]}-v{FORMAT_VERSION}"
    with _solving:
        found = _found.pop(name, 0)
        if isinstance(found, int) and found < limit:
            try:
                found = _start_table(rules, name, limit)
            except TooLargeError:
                found = limit
        _found[name] = found
        if len(_found) > _REMEMBERED:
            del _found[next(iter(_found))]
    if isinstance(found, int):
        raise TooLargeError(rules, limit)
    return SolvedGame(rules, found, limit)
