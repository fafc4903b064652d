"""The expert at the fox games. Where a variant is too large for the oracle, a search proves short wins."""

import numpy as np

from marblegym.agents.core.duel_expert import DuelExpert
from marblegym.agents.core.exact import Exact, Verdicts
from marblegym.agents.core.expert import MAX_DEPTH
from marblegym.agents.fox_games.heuristic import WIN
from marblegym.agents.fox_games.search import search
from marblegym.envs.core.arrays import Actions, Games
from marblegym.envs.core.rules import Rules

_DEPTH = 6


class SearchOracle(Exact):
    is_complete = False

    def __init__(self, rules: Rules, depth: int) -> None:
        super().__init__(rules)
        self.depth = depth

    def _judge(self, games: Games) -> Verdicts:
        scores = search(self.rules, games, np.zeros(len(games), np.int64), self.depth)[:, 1]
        unknown = np.where(np.abs(scores) > WIN // 2, 1, np.nan)
        return Verdicts(np.sign(scores) * unknown, (WIN - np.abs(scores)) * unknown)

    def best_actions(self, games: Games) -> Actions:
        return search(self.rules, games, np.zeros(len(games), np.int64), self.depth)[:, 0].copy()


class FoxGameExpert(DuelExpert):
    def _partial_oracle(self, game: Games | None = None, budget: int = 0) -> Exact:
        depth = _DEPTH if game is None or game["ending"][0] else 1
        while game is not None and not game["ending"][0] and depth < MAX_DEPTH:
            action, score, nodes = search(self.rules, game, np.zeros(1, np.int64), depth + 1, budget)[0]
            if action < 0:
                break
            depth, budget = depth + 1, budget - nodes
            if abs(score) > WIN // 2:
                break
        return SearchOracle(self.rules, depth)
