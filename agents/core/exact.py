"""The interface of an oracle: what positions are worth with best play."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from marblegym.agents.core.ties import best_children
from marblegym.envs.core.arrays import NOBODY, Actions, Array, Games, Players, Rows
from marblegym.envs.core.rules import Rules, ended_by, outcomes

_LONGEST = 1 << 16


class Verdicts(NamedTuple):
    values: Array  # 1 a win, 0 a draw or a lost solitaire, -1 a loss, NaN unknown
    distances: Array  # to the end; NaN in an unfinished game that nobody is known to win


class Exact(ABC):
    is_complete = True  # False if it may answer NaN
    heeds_turn_limit = False
    method = "oracle"  # what `solve` says that its proof rests on

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    @abstractmethod
    def _judge(self, games: Games) -> Verdicts:
        """Of unfinished games."""

    def _lengths(self, before: Games, after: Games) -> Array | int:
        """What each action adds to a distance."""
        return 1

    def _as_solved(self, games: Games) -> Games:
        return games if self.heeds_turn_limit else self.rules.without_turn_limit(games)

    def judge(self, games: Games) -> Verdicts:
        """float32, for the side that acts. A truncation is no result, so it is ignored or else unknown."""
        games = self._as_solved(games)
        values = outcomes(self.rules, games)[np.arange(len(games)), self.rules.to_act(games)]
        distances, rows = np.zeros(len(games), np.float32), np.flatnonzero(games["ending"] == 0)
        if len(rows):
            values[rows], distances[rows] = self._judge(games.take(rows))
        truncated = ended_by(self.rules, games, "turn_limit")
        values[truncated] = distances[truncated] = np.nan
        return Verdicts(values, distances)

    def judge_actions(self, games: Games) -> tuple[Rows, Actions, Verdicts]:
        """For the side that plays each legal action, in the order of `Rules.children`."""
        games = self._as_solved(games)
        rows, actions, after = self.rules.children(games)
        values, distances = self.judge(after)
        values[self.rules.to_act(after) != self.rules.to_act(games)[rows]] *= -1
        return rows, actions, Verdicts(values + 0.0, distances + self._lengths(games.take(rows), after))

    def winners(self, games: Games) -> Players:
        """With best play; NOBODY for a draw, and where it is unknown."""
        values, sides = self.judge(games).values, self.rules.to_act(games)
        return np.select([values > 0, values < 0], [sides, 1 - sides], NOBODY).astype(np.int8)

    def best_actions(self, games: Games) -> Actions:
        """The quickest win or the longest resistance. It depends on nothing but the position."""
        rows, actions, (values, distances) = self.judge_actions(games)
        scores = np.nan_to_num(values * (_LONGEST - distances))
        return actions[best_children(rows, scores, np.zeros(len(games), np.int64))]
