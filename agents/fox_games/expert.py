"""The expert at the fox games. Where a variant is too large for the oracle, a search proves short wins."""

import numpy as np

from marblegym.agents.core.duel_expert import DuelExpert
from marblegym.agents.core.exact import Exact, Verdicts
from marblegym.agents.core.expert import MAX_DEPTH
from marblegym.agents.fox_games.heuristic import WIN
from marblegym.agents.fox_games.search import search
from marblegym.agents.fox_games.traditional17 import CleanWinOracle, may_be_in_table
from marblegym.envs.core.arrays import Actions, Array, Games
from marblegym.envs.core.rules import Rules

SEARCH_DEPTH = 6


class SearchOracle(Exact):
    """Its distances count turns."""

    is_complete, method = False, "search"

    def __init__(self, rules: Rules, depth: int) -> None:
        super().__init__(rules)
        self.depth = depth

    def _judge(self, games: Games) -> Verdicts:
        values, turns = np.full((2, len(games)), np.nan)
        for depth in range(1, self.depth + 1):
            rows = np.flatnonzero(np.isnan(values))
            scores = search(self.rules, games.take(rows), np.zeros(len(rows), np.int64), depth)[:, 1]
            proved = np.abs(scores) > WIN // 2
            values[rows[proved]], turns[rows[proved]] = np.sign(scores[proved]), depth
        return Verdicts(values, turns)

    def _lengths(self, before: Games, after: Games) -> Array:
        lengths: Array = after["turns"] - before["turns"]
        return lengths

    def best_actions(self, games: Games) -> Actions:
        return search(self.rules, games, np.zeros(len(games), np.int64), self.depth)[:, 0].copy()


class FoxGameExpert(DuelExpert):
    def _partial_oracle(self) -> Exact:
        return SearchOracle(self.rules, SEARCH_DEPTH)

    def _deepest_oracle(self, game: Games, budget: int) -> Exact:
        depth = 1
        while not game["ending"][0] and depth < MAX_DEPTH:
            action, score, nodes = search(self.rules, game, np.zeros(1, np.int64), depth + 1, budget)[0]
            if action < 0:
                break
            depth, budget = depth + 1, budget - nodes
            if abs(score) > WIN // 2:
                return SearchOracle(self.rules, depth)
        if not game["ending"][0] and may_be_in_table(self.rules, game):
            return CleanWinOracle(self.rules)
        return SearchOracle(self.rules, depth)
