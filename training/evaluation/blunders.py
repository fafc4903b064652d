"""What the oracle says about games that were played."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.by_game import solver_for
from marblegym.agents.core.oracle import annotate, lost_value
from marblegym.agents.core.retrograde import TooLargeError
from marblegym.envs.core.arrays import Array, copy_games
from marblegym.envs.core.rules import ended_by
from marblegym.training.evaluation.arena import Played
from marblegym.training.evaluation.reports import Rate
from marblegym.training.evaluation.statistics import rate


class Blunders(NamedTuple):
    """A blunder is an action after which its player's best result is worse than before.

    So is reaching the turn limit in a won position, unless the player made straight for that win.
    """

    start_values: Array  # (games,)
    blunders: Array  # (players, games)
    chances: Array  # (players, games): the actions in positions that were not already lost

    def rate(self, player: int, games: int, sampled: bool) -> Rate | None:
        blunders, chances = self.blunders[player, :games], self.chances[player, :games]
        return rate(blunders, chances, sampled=sampled) if chances.any() else None


def find_blunders(played: Played) -> Blunders | None:
    """None unless an oracle that knows every position is at hand, or quick to make."""
    rules, games = played.rules, copy_games(played.starts)
    if (oracle := solver_for(rules).complete_oracle()) is None:
        return None
    try:
        values = oracle.evaluate(games).values
    except TooLargeError:
        return None
    found = Blunders(values, *np.zeros((2, len(rules.players), len(games)), np.int64))
    put_off_win = np.zeros((len(rules.players), len(games)), bool)  # the one that each player now holds
    lengths = np.array([len(line) for line in played.actions])
    for number in range(lengths.max()):
        rows = np.flatnonzero(lengths > number)
        now = rules.without_turn_limit(games.take(rows))
        movers = rules.to_act(now)
        actions = np.array([played.actions[row][number] for row in rows.tolist()])
        annotations = annotate(oracle, now, actions)
        found.chances[movers, rows] += annotations.before > lost_value(rules)
        found.blunders[movers, rows] += annotations.blunders
        distances = oracle.evaluate(now).distances
        rules.play(now, actions)
        put_off_win[movers, rows] |= oracle.evaluate(now).distances >= distances
        put_off_win[movers, rows] &= annotations.after > 0
        games[rows] = now
    found.blunders[put_off_win & ended_by(rules, played.finals, "turn_limit")] += 1
    return found
