"""The agent that plays any evaluator."""

import copy
from collections.abc import Callable

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.envs.core.arrays import Actions, GameArray, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError


class NetworkAgent(Agent):
    """Plays the action with the highest logit."""

    def __init__(self, network: Evaluator) -> None:
        self.network, self.name, self.trusted = network, network.name, network.is_ours

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        network = self.network
        logits = network(rules, games).logits
        actions = network.best_actions(rules, games, logits)
        if len(games) > 1 and network.is_deterministic and not network.is_ours:
            # Rounding varies with the batch, so a close call is settled with that game alone.
            second, best = np.partition(logits, -2, axis=1)[:, -2:].T
            for row in np.flatnonzero(best - second < network.close_call * (1 + np.abs(best))):
                actions[row] = self.choose(rules, games[row : row + 1], seeds[row : row + 1])[0]
        return actions

    def check(self, rules: Rules, side: str | None = None) -> None:
        self.network.check(rules)
        if len(sides := self.network.sides) == 1 and side not in sides:
            raise UsageError(f"{self.name} plays only the {sides[0]}; pair it with another as FOX+GEESE")

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return not self.network.is_deterministic

    def task(self) -> TrainingTask | None:
        return self.network.task or self.network.task_that_fits()

    def evaluator(self, side: int) -> Evaluator:
        return self.network

    def with_evaluators(self, change: Callable[[Evaluator], Evaluator]) -> Agent:
        twin = copy.copy(self)
        twin.network = change(self.network)
        return twin

    def met(self, suite: str) -> set[int] | None:
        met = self.network.met or {}
        return set(met[suite]) if suite in met else None

    def user_modules(self) -> set[str]:
        return self.network.user_modules()
