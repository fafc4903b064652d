"""What the oracle says about solitaire games that were played."""

import numpy as np

from marblegym.envs.core.arrays import Array
from marblegym.training.evaluation.common.arena import Played
from marblegym.training.evaluation.common.blunders import find_blunders
from marblegym.training.evaluation.common.reports import SolitaireFigures
from marblegym.training.evaluation.common.statistics import rate

NEVER, LOST_AT_START = -1, 0


def first_losing_jumps(played: Played) -> Array | None:
    """For each game, the number of the jump that lost it, counted from 1, or one of the two constants."""
    if (found := find_blunders(played)) is None:
        return None
    # Every jump up to the one that lost the game was a chance to lose it.
    return np.where(
        found.start_values <= 0, LOST_AT_START, np.where(found.blunders[0], found.chances[0], NEVER)
    )


def blunder_report(losing: Array, lengths: Array, sampled: bool) -> SolitaireFigures:
    """A blunder is a jump from a winnable position to a lost one; the rate is among jumps that could be."""
    blunders = losing[losing > LOST_AT_START]
    chances = np.where(losing == NEVER, lengths, losing)
    numbers, counts = np.unique(blunders, return_counts=True)
    return {
        "lost_at_start": int((losing == LOST_AT_START).sum()),
        "blunders": rate(losing > LOST_AT_START, chances, sampled=sampled) if chances.any() else None,
        "mean_first_losing_jump": round(float(blunders.mean()), 2) if len(blunders) else None,
        "first_losing_jump": {str(number): int(count) for number, count in zip(numbers, counts, strict=True)},
    }
