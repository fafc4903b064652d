"""A task is what surrounds the learner: its games, starts, shaping and tests."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from marblegym.agents.learned.policies import Policy
from marblegym.agents.names import load_actor
from marblegym.envs.rules.arrays import Flags, Games, Rewards
from marblegym.envs.simulators.base import Simulator
from marblegym.training.evaluation.arena import seeds_for
from marblegym.training.runs.recipes import Recipe
from marblegym.training.sb3.changes import change
from marblegym.training.tasks.own_starts import own_starts
from marblegym.training.tasks.suite_watch import SuiteWatch

_MONITORING = 7  # keeps the games that watch a run apart from those of `marblegym eval`


def simulator_options(recipe: Recipe) -> dict[str, Any]:
    """The env's options, with the opponent loaded as far as the recipe is trusted."""
    options = recipe.base().options
    if "opponent" in options:
        options["opponent"] = load_actor(options["opponent"], trust=recipe.trusted)
    return options


class Task(ABC):
    sides: tuple[str, ...] = ()

    def __init__(self, recipe: Recipe, simulator: Simulator) -> None:
        self.recipe, self.simulator, self.watch = recipe, simulator, SuiteWatch(simulator.rules)
        self.own_starts = own_starts(simulator.rules, recipe.starts) if recipe.starts else None
        simulator.starts = self.own_starts or simulator.starts
        self.changes: dict[str, Any] = {}  # those of a callback, in their order
        self.dropped = np.zeros(recipe.n_envs, bool)  # the games that the learner leaves after this step
        self.test_seeds = seeds_for(recipe.seed, recipe.evaluation.games, _MONITORING)

    def meet(self, policy: Any) -> None:  # noqa: B027  (few tasks need it)
        """Called once, with the SB3 policy that will learn."""

    def drop(self, games: Flags) -> None:
        self.dropped = games

    def change(self, name: str, value: Any) -> None:
        change(self.simulator, name, value)
        self.changes.pop(name, None)
        self.changes[name] = value

    def learner_settings(self) -> dict[str, Any]:
        """What the recipe's algorithm needs from the task, such as a teacher."""
        return {}

    def shaped(self, before: Games, rewards: Rewards) -> Rewards:
        """The rewards to learn from, given the games before the step; none has restarted yet."""
        return rewards

    def review(self, steps: int, endings: list[dict[str, Any]]) -> dict[str, float]:
        """Take note of the last infos of one rollout, and return figures to log."""
        return {}

    @abstractmethod
    def test(self, policy: Policy) -> dict[str, float]:
        """Figures for the greedy policy."""

    def state(self) -> dict[str, Any]:
        """All that changes during a run, as arrays and plain values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027  (most tasks have no state)
        pass
