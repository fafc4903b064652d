"""Solving every position that some games reach, knowing nothing of the game but its `Rules`.

A breadth-first walk numbers the positions and lists each one's children. Sweeps over that list, last position
first, then carry the results of finished games back until nothing changes. What is left over is a draw.
"""

import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from typing import IO, NamedTuple

import numpy as np

from marblegym.agents.core.key_index import ABSENT, KeyIndex, find_keys
from marblegym.envs.core.arrays import Array, Games, Keys, join_games
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import Rules, outcomes
from marblegym.envs.support.errors import UsageError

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
    roots: Games,
    limit: int,
    known: Sequence[ScoreTable] = (),
    report: Callable[[int], None] | None = None,
) -> ScoreTable:
    """The walk stops at positions that a `known` table has."""
    index, waiting, scores, parts = KeyIndex(limit + (1 << 20)), deque[Games](), list[Array](), []
    done = 0

    def number(games: Games) -> Array:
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
