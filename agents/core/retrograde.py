"""The oracle of any game that is small enough, by solving every position. It knows nothing of the game."""

import hashlib
import math
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import IO, NamedTuple

import numpy as np

from marblegym.agents.core.oracle import GameOracle, Verdicts
from marblegym.agents.core.table_cache import announce, cache_folder, in_bytes, open_or_build, open_table
from marblegym.envs.core.arrays import Array, GameArray, Keys, Rows, join_games
from marblegym.envs.core.bits import GOLDEN, lowest_bit, random_words, shift_down
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules, outcomes, random_actions
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import progress_bar

ABSENT = -1
# A slot holds 0, or a key's number plus one. Five bits of its hash above that spare most comparisons of keys.
_NUMBER_BITS = 27
_NUMBER = (1 << _NUMBER_BITS) - 1
_FULLEST, _AHEAD = 0.8, 32


@inline
def _home(slots: Array, key: int) -> int:
    return int(shift_down(key * GOLDEN, 64 - lowest_bit(len(slots))))


@inline
def _tag(key: int) -> int:
    return (key * GOLDEN >> 32 & 31) << _NUMBER_BITS


@inline
def _slot_for(slots: Array, keys: Keys, key: int) -> int:
    """The one that holds the key, or the empty one where it belongs."""
    slot = _home(slots, key)
    while slots[slot] and not (
        slots[slot] & ~_NUMBER == _tag(key) and keys[(slots[slot] & _NUMBER) - 1] == key
    ):
        slot = slot + 1 & len(slots) - 1
    return slot


@kernel
def _add(
    slots: Array, keys: Keys, count: int, wanted: Keys, numbers: Array, new_rows: Rows
) -> tuple[int, int]:
    """Returns how many were new. The second result only keeps the compiler from dropping the early reads."""
    added, touched = 0, 0
    for first in range(0, len(wanted), _AHEAD):
        last = min(first + _AHEAD, len(wanted))
        for row in range(first, last):  # these reads wait for memory together, and not one after another
            touched |= slots[_home(slots, wanted[row])]
        for row in range(first, last):
            slot = _slot_for(slots, keys, wanted[row])
            if not slots[slot]:
                keys[count + added], new_rows[added] = wanted[row], row
                added += 1
                slots[slot] = _tag(wanted[row]) | count + added
            numbers[row] = (slots[slot] & _NUMBER) - 1
    return added, touched


@kernel
def _find(slots: Array, keys: Keys, wanted: Keys, numbers: Array) -> None:
    for row in range(len(wanted)):
        numbers[row] = (slots[_slot_for(slots, keys, wanted[row])] & _NUMBER) - 1


def find_keys(slots: Array, keys: Keys, wanted: Keys) -> Array:
    """The number of each, or ABSENT."""
    numbers = np.empty(len(wanted), np.int32)
    _find(slots, keys, wanted, numbers)
    return numbers


class KeyIndex:
    def __init__(self, capacity: int) -> None:
        # Pages that are never written take no memory.
        self._keys, self.slots, self.count = np.empty(capacity, np.int64), np.zeros(1 << 9, np.uint32), 0

    @property
    def keys(self) -> Keys:
        return self._keys[: self.count]

    def add(self, wanted: Keys) -> tuple[Array, Rows]:
        """The number of each key, and the rows in which new keys first stand."""
        if self.count + len(wanted) > len(self._keys):
            self._keys = np.concatenate([self.keys, np.empty(self.count + len(wanted), np.int64)])
        if self.count + len(wanted) > _FULLEST * (size := len(self.slots)):
            while self.count + len(wanted) > _FULLEST * size:
                size *= 4
            earlier, self.slots, self.count = self.keys, np.zeros(size, np.uint32), 0
            for first in range(0, len(earlier), 1 << 20):
                self.add(earlier[first : first + (1 << 20)])
        numbers, new_rows = np.empty(len(wanted), np.int32), np.empty(len(wanted), np.int64)
        added = _add(self.slots, self._keys, self.count, wanted, numbers, new_rows)[0]
        self.count += added
        return numbers, new_rows[:added]


# Telling from random games, in about a second, that a game has too many positions to solve.


_ACTIONS = 64


def estimate_widths(rules: Rules, most: int) -> list[float]:
    """From below, the number of positions after each number of actions. It stops at one that passes `most`.

    The fewer random games meet in one position, the more positions there are. This is Chao's estimator.
    """
    generator, games = np.random.default_rng(0), rules.start.repeat(int(15 * math.sqrt(most)))
    widths = [1.0]
    while len(widths) <= _ACTIONS and widths[-1] <= most and not games["ending"].all():
        games = rules.without_turn_limit(games.take(np.flatnonzero(games["ending"] == 0)))
        rules.play(games, random_actions(rules, games, random_words(generator, len(games))))
        counts = np.unique(rules.keys(games, True), return_counts=True)[1]
        once, twice = int((counts == 1).sum()), int((counts == 2).sum())
        widths.append(len(counts) + once * (once - 1) / (2 * (twice + 3)))
    return widths


# Solving every position that some games reach, knowing nothing of the game but its `Rules`.
#
# A breadth-first walk numbers the positions and lists each one's children. Sweeps over that list, last position
# first, then carry the results of finished games back until nothing changes. What is left over is a draw.


WIN = 32_000  # a score is this less the actions to the end, for the side that acts; negative for a loss
DEPTH_SHARE = 10  # of the limit on positions, a tenth may lie at one depth
_AT_ONCE = 8192
_MOST_WAITING_BYTES, _CHILDREN_IN_MEMORY_BYTES = 1 << 30, 1 << 28


class TooLargeError(UsageError):
    def __init__(self, rules: Rules, limit: int) -> None:
        super().__init__(
            f"{rules.notation.summary()} is too large to solve: the limit is {limit:,} positions, "
            f"and {limit // DEPTH_SHARE:,} after any one number of actions"
        )

    def __reduce__(self) -> tuple[type[UsageError], tuple[str]]:
        return UsageError, (str(self),)


class ScoreTable(NamedTuple):
    keys: Keys  # symmetric ones
    slots: Array  # as `KeyIndex` has them
    scores: Array  # int16


def look_up(tables: Sequence[ScoreTable], keys: Keys) -> tuple[Array, Array]:
    """The scores, and which keys have one."""
    scores, known = np.zeros(len(keys), np.int16), np.zeros(len(keys), bool)
    for table in tables:
        numbers = find_keys(table.slots, table.keys, keys)
        scores[numbers != ABSENT] = table.scores[numbers[numbers != ABSENT]]
        known |= numbers != ABSENT
    return scores, known


@kernel
def _sweep(first: int, counts: Array, children: Array, scores: Array) -> tuple[bool, bool]:
    """Whether a score changed, and whether a child comes before its parent, so that one sweep may not do.

    A child in which the other side acts is listed by the complement of its number.
    """
    end, changed, leads_back = len(children), False, False
    for parent in range(first + len(counts) - 1, first - 1, -1):
        begin, best = end - counts[parent - first], -WIN
        for index in range(begin, end):
            child = max(children[index], ~children[index])
            best = max(best, scores[child] if children[index] >= 0 else -scores[child])
            leads_back |= child <= parent
        if begin < end:
            best -= np.sign(best)
            changed |= scores[parent] != best
            scores[parent] = best
        end = begin
    return changed, leads_back


def _propagate(listing: IO[bytes], parts: list[tuple[int, int, int, int]], scores: Array) -> None:
    while True:
        outcome = np.zeros(2, bool)
        for first, parents, children, offset in reversed(parts):
            listing.seek(offset)
            numbers = np.frombuffer(listing.read(4 * (parents + children)), np.int32)
            outcome |= _sweep(first, numbers[:parents], numbers[parents:], scores)
        if not outcome.all():
            return


def solve_reachable(
    rules: Rules,
    roots: GameArray,
    limit: int,
    known: Sequence[ScoreTable] = (),
    report: Callable[[int], None] | None = None,
) -> ScoreTable:
    """The walk stops at positions that a `known` table has."""
    index, waiting, scores, parts = KeyIndex(limit + (1 << 20)), deque[GameArray](), list[Array](), []
    done = 0

    def number(games: GameArray) -> Array:
        numbers, new_rows = index.add(rules.keys(games, True))
        if index.count > limit or (index.count - done) * games.itemsize > _MOST_WAITING_BYTES:
            raise TooLargeError(rules, limit)
        waiting.extend(games.take(new_rows[at : at + _AT_ONCE]) for at in range(0, len(new_rows), _AT_ONCE))
        return numbers

    number(roots)
    with tempfile.SpooledTemporaryFile(_CHILDREN_IN_MEMORY_BYTES) as listing:
        while waiting:
            games = waiting.popleft()
            while waiting and len(games) < _AT_ONCE:
                games = join_games([games, waiting.popleft()])
            own, is_known = look_up(known, index.keys[done : done + len(games)])
            sides, finished = rules.to_act(games), np.flatnonzero(games["ending"])
            own[finished] = (
                WIN * outcomes(rules, games.take(finished))[np.arange(len(finished)), sides[finished]]
            )
            open_rows = np.flatnonzero(~is_known)
            rows, _, after = rules.children(
                rules.without_turn_limit(games.take(open_rows) if known else games)
            )
            rows, children = open_rows[rows], number(after)
            children ^= -(rules.to_act(after) != sides[rows]).astype(np.int32)
            parts.append((done, len(games), len(children), listing.tell()))
            listing.write(
                np.bincount(rows, minlength=len(games)).astype(np.int32).tobytes() + children.tobytes()
            )
            scores.append(own)
            done += len(games)
            if report:
                report(done)
        table = ScoreTable(index.keys, index.slots, np.concatenate(scores))
        scores.clear()
        _propagate(listing, parts, table.scores)
    return table


# The oracle of any game that is small enough, from the cache or solved on first use.


FORMAT_VERSION = 1
MAX_POSITIONS = 100_000_000
QUICK_POSITIONS = 3_000_000  # where nobody asked for a table, and it may take a second or two
_WORTH_KEEPING, _REMEMBERED = 100_000, 16
_found: dict[str, ScoreTable | int] = {}  # a number is the limit that the game is known to pass
_solving = threading.Lock()


class SolvedGame(GameOracle):
    def __init__(self, rules: Rules, table: ScoreTable, limit: int) -> None:
        super().__init__(rules)
        self.tables, self.limit = [table], limit  # the start's, and then one for all that was asked later

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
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
