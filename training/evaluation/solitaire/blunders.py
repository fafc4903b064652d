"""What the oracle says about solitaire games that were played."""

import numpy as np

from marblegym.agents.solitaire.oracle import Oracle
from marblegym.envs.core.arrays import Array
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.training.evaluation.common.arena import Played
from marblegym.training.evaluation.common.reports import SolitaireFigures
from marblegym.training.evaluation.common.statistics import rate

NEVER, LOST_AT_START = -1, 0


def first_losing_jumps(rules: Solitaire, played: Played) -> Array:
    """For each game, the number of the jump that lost it, counted from 1, or one of the two constants."""
    oracle, flips = Oracle(), np.append(rules.tables[0]["flips"], 0)
    longest = max(map(len, played.actions))
    jumps = np.array([line + [-1] * (longest - len(line)) for line in played.actions], np.int16)
    marbles, losing = played.starts["marbles"].copy(), np.full(len(jumps), NEVER)
    for number in range(longest + 1):
        losing[(losing == NEVER) & ~oracle.winnable(marbles)] = number
        if number < longest:
            marbles ^= flips[jumps[:, number]]
    return losing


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
