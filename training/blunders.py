"""What the oracle says about solitaire games that were played."""

from typing import Any

import numpy as np

from marblegym.agents.oracle import Oracle
from marblegym.envs.game import Game
from marblegym.envs.rules.jit import Array
from marblegym.envs.rules.solitaire import Solitaire
from marblegym.training.arena import Played
from marblegym.training.statistics import rate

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


def blunder_report(losing: Array, lengths: Array) -> dict[str, Any]:
    """A blunder is a jump from a winnable position to a lost one; the rate is among jumps that could be."""
    blunders = losing[losing > LOST_AT_START]
    chances = int(blunders.sum() + lengths[losing == NEVER].sum())
    numbers, counts = np.unique(blunders, return_counts=True)
    return {
        "lost_at_start": int((losing == LOST_AT_START).sum()),
        "blunders": rate(len(blunders), chances) if chances else None,
        "mean_first_losing_jump": round(float(blunders.mean()), 2) if len(blunders) else None,
        "first_losing_jump": {str(number): int(count) for number, count in zip(numbers, counts, strict=True)},
    }


def verdicts(game: Game) -> list[str] | None:
    """For each jump "safe", "losing" or "already lost"; None where the oracle does not apply."""
    if not (isinstance(game.rules, Solitaire) and game.rules.is_centre_game):
        return None
    alive = Oracle().winnable(np.concatenate(game.states)["marbles"])
    return [("already lost", "losing", "safe")[count] for count in alive[:-1].astype(int) + alive[1:]]
