"""Counting the entries of a table of clean wins, mirror images included."""

import numba
import numpy as np

from marblegym.agents.fox_and_geese.clean_wins import find_wins, has_slot, list_flocks
from marblegym.envs.core.bits import lowest_bit, popcount
from marblegym.envs.fox_and_geese.kernels import BOARD, MIRROR, SQUARE_OF_HOLE, mirrored

compiled = numba.njit(_nrt=False, nogil=True)


@compiled
def _load(table, flock, rounds):
    """The squares on which the fox, to move, loses; `rounds` gets the figure for each."""
    (holes, at, flipped), squares = find_wins(table, flock), 0
    while holes:
        square = SQUARE_OF_HOLE[MIRROR[lowest_bit(holes)] if flipped else lowest_bit(holes)]
        rounds[square], squares = table.rounds[at], squares | 1 << square
        holes, at = holes & (holes - 1), at + 1
    return squares


@compiled
def _count(table, flocks, rounds):
    total = fox_to_move = geese_to_move = 0
    for group in table.flocks.groups:
        list_flocks(group, flocks)
        for flock in flocks[: group.size]:
            copies, won = 1 if has_slot(group, mirrored(flock)) else 2, 0
            for up, down in ((8, 0), (1, 0), (0, 1)):
                targets = flock << up >> down & BOARD & ~flock
                while targets:
                    target = targets & -targets
                    won |= _load(table, flock ^ target ^ target >> up << down, rounds)
                    targets ^= target
            total += copies
            fox_to_move += copies * popcount(_load(table, flock, rounds))
            geese_to_move += copies * popcount(won & ~flock)
    return total, fox_to_move, geese_to_move


def count_wins(table):
    """Flocks, clean wins with the fox and with the geese to move, and the longest."""
    flocks = np.empty(table.flocks.groups["size"].max(), np.int64)
    return (*_count(table, flocks, np.zeros(64, np.int64)), table.rounds.max())
