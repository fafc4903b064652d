"""The agents that need no training: `random`, and `greedy`, `alphabeta` and `solver`, which ask `by_game`."""

import time

import numpy as np

from marblegym.agents.by_game import knowledge_of, solver_for
from marblegym.agents.core.agent import Agent
from marblegym.agents.core.solver import UNLIMITED, Solver
from marblegym.envs.core.arrays import Actions, Array, GameArray, Seeds
from marblegym.envs.core.registry import first_game_for_two
from marblegym.envs.core.rules import Rules, random_actions
from marblegym.envs.support.errors import UsageError

_REMEMBERED_SOLVERS = 8


class Random(Agent):
    name = "random"

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        return random_actions(rules, games, seeds)


class Greedy(Agent):
    """Looks one action ahead, by the game's own measure."""

    name = "greedy"

    def check(self, rules: Rules, side: str | None = None) -> None:
        knowledge_of(type(rules), "greedy")

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        return knowledge_of(type(rules), "greedy").greedy(rules, games, seeds)


class AlphaBeta(Agent):
    """With `noise` it varies among moves of about equal score, so that no line learnt by heart beats it."""

    def __init__(self, name: str, depth: int, seconds: float | None = None, noise: int = 0) -> None:
        self.name = name
        self.depth = depth
        self.seconds = seconds
        self.noise = noise
        self.game = first_game_for_two()

    def _search(
        self, rules: Rules, games: GameArray, seeds: Seeds, depth: int, node_limit: int = UNLIMITED
    ) -> Array:
        """For each game: the best action or -1 past the limit, its score, and the nodes searched."""
        search = knowledge_of(type(rules), "alphabeta").alphabeta
        if search is None:
            raise UsageError(f"{self.name} plays games for two, not {rules.title}")
        return search(rules, games, seeds, depth, node_limit, self.noise)

    def check(self, rules: Rules, side: str | None = None) -> None:
        """A search of no games also compiles the kernel, before any move is timed."""
        no_games = rules.start[:0].copy()
        self._search(rules, no_games, np.zeros(0, np.int64), depth=1)

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        if self.seconds is None:
            return self._search(rules, games, seeds, self.depth)[:, 0].copy()
        actions = np.empty(len(games), np.int64)
        for row in range(len(games)):
            alone = slice(row, row + 1)
            actions[row] = self._deepen(rules, games[alone], seeds[alone], self.seconds)
        return actions

    def _deepen(self, rules: Rules, game: GameArray, seed: Seeds, seconds: float) -> int:
        """The choice of the deepest search that fits the time. Kernels have no clock, so nodes stand in."""
        action, _, _ = self._search(rules, game, seed, depth=1)[0]
        began = time.perf_counter()
        total_nodes = 0
        for depth in range(2, self.depth + 1):
            node_limit = UNLIMITED
            if total_nodes:
                spent = time.perf_counter() - began
                node_limit = int((seconds - spent) * total_nodes / spent)
            deeper_action, _, nodes = self._search(rules, game, seed, depth, node_limit)[0]
            if deeper_action < 0:
                break
            action = deeper_action
            total_nodes += nodes
        return int(action)


class SolverAgent(Agent):
    """Plays by each game's `Solver`, and keeps those of the last few rules with what they have found."""

    name = "solver"

    def __init__(self) -> None:
        self._solvers: dict[object, Solver] = {}  # the last used is last

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return solver_for(rules).breaks_ties_by_seed

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        key = rules.name, *rules.settings.values()
        solver = self._solvers.pop(key, None) or solver_for(rules, build=True)
        # A new dict, since the page's threads share this agent.
        recent = [*self._solvers.items(), (key, solver)]
        self._solvers = dict(recent[-_REMEMBERED_SOLVERS:])
        return solver.choose(games, seeds)
