"""`random`, which plays any game, `greedy` and `alphabeta`."""

import time
from collections.abc import Callable

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.envs.core.arrays import Actions, Array, GameArray, Seeds
from marblegym.envs.core.registry import first_game_for_two
from marblegym.envs.core.rules import Rules, random_actions
from marblegym.envs.support.errors import UsageError


class Random(Agent):
    name = "random"

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        return random_actions(rules, games, seeds)


class Greedy(Agent):
    """Looks one action ahead, by the game's own measure."""

    name = "greedy"

    def _choice(self, rules: Rules) -> Callable[[Rules, GameArray, Seeds], Actions]:
        from marblegym.agents.by_game import knowledge_of  # it loads every solver, which `random` can spare

        return knowledge_of(type(rules), "greedy").greedy

    def check(self, rules: Rules, side: str | None = None) -> None:
        self._choice(rules)

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        return self._choice(rules)(rules, games, seeds)


class AlphaBeta(Agent):
    """With `noise` it varies among moves of about equal score, so that no line learnt by heart beats it."""

    def __init__(self, name: str, depth: int, seconds: float | None = None, noise: int = 0) -> None:
        self.name, self.depth, self.seconds, self.noise = name, depth, seconds, noise
        self.game = first_game_for_two()

    def _search(
        self, rules: Rules, games: GameArray, seeds: Seeds, depth: int, limit: int = 1 << 62
    ) -> Array:
        from marblegym.agents.by_game import knowledge_of

        if (search := knowledge_of(type(rules), "alphabeta").alphabeta) is None:
            raise UsageError(f"{self.name} plays games for two, not {rules.title}")
        return search(rules, games, seeds, depth, limit, self.noise)

    def check(self, rules: Rules, side: str | None = None) -> None:
        self._search(rules, rules.start[:0].copy(), np.zeros(0, np.int64), 1)

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        if self.seconds is None:
            return self._search(rules, games, seeds, self.depth)[:, 0].copy()
        rows = (slice(row, row + 1) for row in range(len(games)))
        return np.array([self._deepen(rules, games[row], seeds[row], self.seconds) for row in rows], np.int64)

    def _deepen(self, rules: Rules, game: GameArray, seed: Seeds, seconds: float) -> int:
        """The choice of the deepest search that fits the time. Kernels have no clock, so nodes stand in."""
        action, began, nodes = self._search(rules, game, seed, 1)[0, 0], time.perf_counter(), 0
        for depth in range(2, self.depth + 1):
            spent = time.perf_counter() - began
            limit = [int((seconds - spent) * nodes / spent)] if nodes else []
            deeper, _, searched = self._search(rules, game, seed, depth, *limit)[0]
            if deeper < 0:
                break
            action, nodes = deeper, nodes + searched
        return int(action)
