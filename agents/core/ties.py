"""Choosing the best of each game's children."""

import numpy as np

from marblegym.envs.core.arrays import Array, Rows, Seeds
from marblegym.envs.core.bits import below, scramble
from marblegym.envs.core.jit import kernel


@kernel
def _best_of_each(rows: Rows, scores: Array, seeds: Seeds, best: Array) -> None:
    ties = 0
    for index in range(len(rows)):
        row = rows[index]
        if index == 0 or row != rows[index - 1] or scores[index] > scores[best[row]]:
            best[row], ties = index, 1
        elif scores[index] == scores[best[row]]:
            ties += 1
            if below(scramble(seeds[row] + ties), ties) == 0:
                best[row] = index


def best_children(rows: Rows, scores: Array, seeds: Seeds) -> Array:
    """For `Rules.children`: the index of each game's best child, with ties broken by its seed."""
    best = np.zeros(len(seeds), np.int64)
    _best_of_each(rows, scores.astype(np.float64), seeds, best)
    return best
