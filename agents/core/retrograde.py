"""The oracle of any game that is small enough, by retrograde analysis. It knows only the game's `Rules`.

A breadth-first walk numbers the positions in a hash table, and lists each one's children. Sweeps over that
list, last position first, then carry the results of finished games back until nothing changes. What is left
over is a draw. A large table is kept in the user's cache.
"""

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

FORMAT_VERSION = 1  # of a table in the cache
MAX_POSITIONS = 100_000_000
QUICK_POSITIONS = 3_000_000  # where nobody asked for a table, and it may take a second or two
DEPTH_SHARE = 10  # of the limit on positions, a tenth may lie at one depth
WIN = 32_000  # a score is this less the actions to the end, for the side that acts; negative for a loss
ABSENT = -1  # in place of a key's number

# A slot holds 0, or a key's number plus one. Five bits of its hash above that spare most comparisons of keys.
_NUMBER_BITS = 27
_NUMBER_MASK = (1 << _NUMBER_BITS) - 1
_FIRST_SLOTS = 1 << 9
_FULLEST = 0.8  # the share of the slots that may be in use
_READ_AHEAD = 32  # keys
_KEYS_AT_ONCE = 1 << 20

_GAMES_AT_ONCE = 8192
_MOST_WAITING_BYTES = 1 << 30
_CHILDREN_IN_MEMORY_BYTES = 1 << 28  # a longer list goes to a temporary file
_ESTIMATED_ACTIONS = 64
_WORTH_KEEPING = 100_000  # positions; a smaller table is solved again, and not cached
_REMEMBERED_GAMES = 16


# Numbering keys


@inline
def _home(slots: Array, key: int) -> int:
    """The first slot to try: the top bits of the key's hash. The number of slots is a power of two."""
    return int(shift_down(key * GOLDEN, 64 - lowest_bit(len(slots))))


@inline
def _tag(key: int) -> int:
    return (key * GOLDEN >> 32 & 31) << _NUMBER_BITS


@inline
def _number_in(slots: Array, slot: int) -> int:
    """ABSENT for an empty slot."""
    return int((slots[slot] & _NUMBER_MASK) - 1)


@inline
def _slot_for(slots: Array, keys: Keys, key: int) -> int:
    """The one that holds the key, or the empty one where it belongs."""
    slot = _home(slots, key)
    while slots[slot]:
        if slots[slot] & ~_NUMBER_MASK == _tag(key) and keys[_number_in(slots, slot)] == key:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _add(
    slots: Array, keys: Keys, count: int, wanted: Keys, numbers: Array, new_rows: Rows
) -> tuple[int, int]:
    """Returns how many were new. The second result only keeps the compiler from dropping the early reads."""
    added = 0
    touched = 0
    for first in range(0, len(wanted), _READ_AHEAD):
        last = min(first + _READ_AHEAD, len(wanted))
        for row in range(first, last):  # these reads wait for memory together, and not one after another
            touched |= slots[_home(slots, wanted[row])]
        for row in range(first, last):
            slot = _slot_for(slots, keys, wanted[row])
            if not slots[slot]:
                keys[count + added] = wanted[row]
                new_rows[added] = row
                added += 1
                slots[slot] = _tag(wanted[row]) | (count + added)
            numbers[row] = _number_in(slots, slot)
    return added, touched


@kernel
def _find(slots: Array, keys: Keys, wanted: Keys, numbers: Array) -> None:
    for row in range(len(wanted)):
        numbers[row] = _number_in(slots, _slot_for(slots, keys, wanted[row]))


def find_keys(slots: Array, keys: Keys, wanted: Keys) -> Array:
    """The number of each, or ABSENT."""
    numbers = np.empty(len(wanted), np.int32)
    _find(slots, keys, wanted, numbers)
    return numbers


class KeyIndex:
    """A hash table that numbers keys in the order in which they first come."""

    def __init__(self, capacity: int) -> None:
        self._keys = np.empty(capacity, np.int64)  # pages that are never written take no memory
        self.slots = np.zeros(_FIRST_SLOTS, np.uint32)
        self.count = 0

    @property
    def keys(self) -> Keys:
        return self._keys[: self.count]

    def add(self, wanted: Keys) -> tuple[Array, Rows]:
        """The number of each key, and the rows in which new keys first stand."""
        self._make_room(self.count + len(wanted))
        numbers = np.empty(len(wanted), np.int32)
        new_rows = np.empty(len(wanted), np.int64)
        added, _ = _add(self.slots, self._keys, self.count, wanted, numbers, new_rows)
        self.count += added
        return numbers, new_rows[:added]

    def _make_room(self, most_keys: int) -> None:
        if most_keys > len(self._keys):
            self._keys = np.concatenate([self.keys, np.empty(most_keys, np.int64)])
        size = len(self.slots)
        while most_keys > _FULLEST * size:
            size *= 4
        if size == len(self.slots):
            return
        earlier_keys = self.keys
        self.slots = np.zeros(size, np.uint32)
        self.count = 0
        for first in range(0, len(earlier_keys), _KEYS_AT_ONCE):
            self.add(earlier_keys[first : first + _KEYS_AT_ONCE])


# Solving every position that some games reach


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


class _Part(NamedTuple):
    """Where some parents stand in the listing: first each one's count of children, then the children.

    A child is listed by its number, or by the complement of that if the other side acts in it.
    """

    first_parent: int
    parents: int
    children: int
    offset: int  # in bytes


def look_up(tables: Sequence[ScoreTable], keys: Keys) -> tuple[Array, Array]:
    """The scores, and which keys have one."""
    scores = np.zeros(len(keys), np.int16)
    is_known = np.zeros(len(keys), bool)
    for table in tables:
        numbers = find_keys(table.slots, table.keys, keys)
        is_here = numbers != ABSENT
        scores[is_here] = table.scores[numbers[is_here]]
        is_known |= is_here
    return scores, is_known


@kernel
def _sweep(first_parent: int, counts: Array, children: Array, scores: Array) -> tuple[bool, bool]:
    """Score one part's parents by their children, the last first.

    Returns whether a score changed, and whether a child comes before its parent, which may take more sweeps.
    """
    changed = False
    leads_back = False
    end = len(children)
    for parent in range(first_parent + len(counts) - 1, first_parent - 1, -1):
        begin = end - counts[parent - first_parent]
        best = -WIN
        for index in range(begin, end):
            listed = children[index]
            child = max(listed, ~listed)
            best = max(best, scores[child] if listed >= 0 else -scores[child])
            leads_back |= child <= parent
        if begin < end:
            best -= np.sign(best)  # the end is one action further away
            changed |= scores[parent] != best
            scores[parent] = best
        end = begin
    return changed, leads_back


def _propagate(listing: IO[bytes], parts: list[_Part], scores: Array) -> None:
    changed = leads_back = True
    while changed and leads_back:
        changed = leads_back = False
        for part in reversed(parts):
            listing.seek(part.offset)
            numbers = np.frombuffer(listing.read(4 * (part.parents + part.children)), np.int32)
            counts, children = numbers[: part.parents], numbers[part.parents :]
            part_changed, part_leads_back = _sweep(part.first_parent, counts, children, scores)
            changed |= part_changed
            leads_back |= part_leads_back


def solve_reachable(
    rules: Rules,
    roots: GameArray,
    limit: int,
    known: Sequence[ScoreTable] = (),
    report: Callable[[int], None] | None = None,
) -> ScoreTable:
    """The walk stops at positions that a `known` table has. `report` gets the count of positions done."""
    index = KeyIndex(limit + _KEYS_AT_ONCE)
    waiting = deque[GameArray]()  # the positions that have a number, and whose children have none yet
    first_scores: list[Array] = []
    parts: list[_Part] = []
    done = 0

    def number_and_queue(games: GameArray) -> Array:
        numbers, new_rows = index.add(rules.keys(games, True))
        waiting_bytes = (index.count - done) * games.itemsize
        if index.count > limit or waiting_bytes > _MOST_WAITING_BYTES:
            raise TooLargeError(rules, limit)
        for first in range(0, len(new_rows), _GAMES_AT_ONCE):
            waiting.append(games.take(new_rows[first : first + _GAMES_AT_ONCE]))
        return numbers

    number_and_queue(roots)
    with tempfile.SpooledTemporaryFile(_CHILDREN_IN_MEMORY_BYTES) as listing:
        while waiting:
            games = waiting.popleft()
            while waiting and len(games) < _GAMES_AT_ONCE:
                games = join_games([games, waiting.popleft()])
            sides = rules.to_act(games)

            scores, is_known = look_up(known, index.keys[done : done + len(games)])
            finished = np.flatnonzero(games["ending"])
            results = outcomes(rules, games.take(finished))
            scores[finished] = WIN * results[np.arange(len(finished)), sides[finished]]
            first_scores.append(scores)

            open_rows = np.flatnonzero(~is_known)
            open_games = games.take(open_rows) if known else games
            parents, _, after = rules.children(rules.without_turn_limit(open_games))
            rows = open_rows[parents]
            children = number_and_queue(after)
            other_side_acts = rules.to_act(after) != sides[rows]
            children ^= -other_side_acts.astype(np.int32)  # the complement there; quicker than `np.where`

            counts = np.bincount(rows, minlength=len(games)).astype(np.int32)
            parts.append(_Part(done, len(games), len(children), listing.tell()))
            listing.write(counts.tobytes() + children.tobytes())
            done += len(games)
            if report:
                report(done)

        table = ScoreTable(index.keys, index.slots, np.concatenate(first_scores))
        first_scores.clear()
        _propagate(listing, parts, table.scores)
    return table


# Telling from random games, in about a second, that a game has too many positions


def estimate_widths(rules: Rules, most: int) -> list[float]:
    """From below, the number of positions after each number of actions. It stops at one that passes `most`.

    The fewer random games meet in one position, the more positions there are. This is Chao's estimator.
    """
    generator = np.random.default_rng(0)
    sample_size = int(15 * math.sqrt(most))  # of which about a hundred pairs meet, among `most` positions
    games = rules.start.repeat(sample_size)
    widths = [1.0]
    while len(widths) <= _ESTIMATED_ACTIONS and widths[-1] <= most and not games["ending"].all():
        games = rules.without_turn_limit(games.take(np.flatnonzero(games["ending"] == 0)))
        rules.play(games, random_actions(rules, games, random_words(generator, len(games))))
        _, counts = np.unique(rules.keys(games, True), return_counts=True)
        seen_once = int((counts == 1).sum())
        seen_twice = int((counts == 2).sum())
        unseen = seen_once * (seen_once - 1) / (2 * (seen_twice + 3))
        widths.append(len(counts) + unseen)
    return widths


def _fewest_positions(rules: Rules, limit: int) -> float | None:
    """An estimate from below, or None for a game that is sure to be too large."""
    most_at_one_depth = limit // DEPTH_SHARE
    widths = estimate_widths(rules, most_at_one_depth)
    return None if max(widths) > most_at_one_depth else sum(widths)


def may_be_solved(rules: Rules) -> bool:
    """Whether the largest table is worth trying. It takes about a second to tell."""
    return _fewest_positions(rules, MAX_POSITIONS) is not None


def table_size(positions: float) -> str:
    """A position has a key of 8 bytes and a score of 2, and a slot of 4 in an index that is never full."""
    return in_bytes(15 * positions)


# The oracle, from the cache or solved on first use


class SolvedGame(GameOracle):
    """It solves a position that the start never reaches when it is asked about one."""

    def __init__(self, rules: Rules, table: ScoreTable, limit: int) -> None:
        super().__init__(rules)
        self.tables = [table]  # the start's, and then one for all that was asked later
        self.limit = limit

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        tables = self.tables  # another thread may replace the list
        keys = self.rules.keys(games, True)
        scores, is_known = look_up(tables, keys)
        if not is_known.all():
            unknown_games = games.take(np.flatnonzero(~is_known))
            new_table = solve_reachable(self.rules, unknown_games, self.limit, tables)
            scores, _ = look_up([*tables, new_table], keys)
            self.tables = [tables[0], _merged([*tables[1:], new_table])]
        distances = np.where(scores, WIN - np.abs(scores), np.nan)
        return Verdicts(np.sign(scores), distances)


def _merged(tables: list[ScoreTable]) -> ScoreTable:
    """All of them as one table, or the last alone once they grow large."""
    size = sum(len(table.keys) for table in tables)
    if len(tables) == 1 or size > QUICK_POSITIONS:
        return tables[-1]
    index = KeyIndex(size)
    _, new_rows = index.add(np.concatenate([table.keys for table in tables]))
    scores = np.concatenate([table.scores for table in tables])
    return ScoreTable(index.keys, index.slots, scores[new_rows])


def _to_parts(table: ScoreTable) -> list[Array]:
    sizes = np.array([len(table.keys), len(table.slots)], np.int64)
    return [sizes, table.keys, table.slots, table.scores]


def _from_bytes(data: Array) -> ScoreTable:
    """The inverse of `_to_parts`."""
    positions, slot_count = data[:16].view(np.int64).tolist()
    keys, slots, scores = np.split(data[16:], np.cumsum([8 * positions, 4 * slot_count]))
    return ScoreTable(keys.view(np.int64), slots.view(np.uint32), scores.view(np.int16))


def _solve_with_progress(rules: Rules, limit: int, fewest: float) -> ScoreTable:
    game = rules.notation.summary()
    is_announced = False

    with progress_bar(f"Solving {game}, once", 1, fewest > QUICK_POSITIONS) as show:

        def report(done: int) -> None:
            """The estimate is from below, so only the walk may show that the table is large."""
            nonlocal is_announced
            at_least = max(done, fewest)
            if not is_announced and at_least > QUICK_POSITIONS:
                announce(game, f"{table_size(at_least)} to {table_size(limit)}")
                is_announced = True
            show(done / (done + fewest), "")

        return solve_reachable(rules, rules.start, limit, (), report)


def _start_table(rules: Rules, name: str, limit: int) -> ScoreTable:
    """The table of all that the start reaches."""
    path = cache_folder() / f"{name}.bin"
    title = f"marblegym solved game {FORMAT_VERSION}"
    data = open_table(path, title)
    if data is not None:
        return _from_bytes(data)

    fewest = _fewest_positions(rules, limit)
    if fewest is None:
        raise TooLargeError(rules, limit)
    if fewest < _WORTH_KEEPING:
        return solve_reachable(rules, rules.start, limit)
    data = open_or_build(path, title, lambda: _to_parts(_solve_with_progress(rules, limit, fewest)))
    return _from_bytes(data)


def _table_name(rules: Rules) -> str:
    """Users' caches hold tables under these names. A table ignores the turn limit, and so does its name."""
    options = options_of(rules.settings_type)
    settings = {name: value for name, value in rules.identity.items() if options[name].role != "limit"}
    digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
    return f"{rules.name}-{digest}-v{FORMAT_VERSION}"


# By name, the last used last: a table, or else the limit that the game is known to pass.
_found: dict[str, ScoreTable | int] = {}
_solving = threading.Lock()


def solved(rules: Rules, limit: int) -> SolvedGame:
    """Raises `TooLargeError` past `limit` positions. A table in the cache is used whatever its size."""
    name = _table_name(rules)
    with _solving:
        found = _found.pop(name, 0)
        if isinstance(found, int) and found < limit:
            try:
                found = _start_table(rules, name, limit)
            except TooLargeError:
                found = limit
        _found[name] = found
        if len(_found) > _REMEMBERED_GAMES:
            oldest = next(iter(_found))
            del _found[oldest]
    if isinstance(found, int):
        raise TooLargeError(rules, limit)
    return SolvedGame(rules, found, limit)
