"""A task is what surrounds the learner: its games, starts, shaping and tests."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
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

_ONE_PLAYED_OUT_IN = 16
_MONITORING = 7  # keeps the games that watch a run apart from those of `marblegym eval`


def simulator_options(recipe: Recipe) -> dict[str, Any]:
    """The env's options, with the opponent loaded as far as the recipe is trusted."""
    options = recipe.base().options
    if "opponent" in options:
        options["opponent"] = load_actor(options["opponent"], trust=recipe.trusted, imports=recipe.trusted)
    return options


class Task(ABC):
    sides: tuple[str, ...] = ()

    def __init__(self, recipe: Recipe, simulator: Simulator) -> None:
        self.recipe, self.simulator, self.watch = recipe, simulator, SuiteWatch(simulator.rules)
        self.own_starts = own_starts(simulator.rules, recipe.starts) if recipe.starts else None
        simulator.starts = self.own_starts or simulator.starts
        self.changes: dict[str, Any] = {}  # those of a callback, in their order
        self.dropped = np.zeros(recipe.n_envs, bool)  # the games that the learner leaves after this step
        # Which games are dropped depends on how they go, so only those of the other rows count in a rate.
        drops = recipe.learner.algorithm == "value_iteration" and recipe.learner.easy_share < 1
        self.droppable = (np.arange(recipe.n_envs) % _ONE_PLAYED_OUT_IN != 0) & drops
        self.test_seeds = seeds_for(recipe.seed, recipe.evaluation.games, _MONITORING)

    def meet(self, policy: Any) -> None:  # noqa: B027  (few tasks need it)
        """Called once, with the SB3 policy that will learn."""

    def drop(self, games: Flags) -> None:
        self.dropped = games & self.droppable

    def change(self, name: str, value: Any) -> None:
        change(self.simulator, name, value)
        self.changes.pop(name, None)
        self.changes[name] = value

    def learner_settings(self) -> dict[str, Any]:
        """What the recipe's algorithm needs from the task, such as a teacher."""
        return {}

    @abstractmethod
    def shaping(self, before: Games) -> Rewards:
        """What the learner gets beside the env's rewards, given the games before the step."""

    def review(self, steps: int, endings: list[dict[str, Any]]) -> Mapping[str, float | list[bool]]:
        """Take note of the last infos of one rollout. Returns figures to log, with a list for a rate."""
        return {}

    @abstractmethod
    def test(self, policy: Policy) -> dict[str, float]:
        """Figures for the greedy policy."""

    def state(self) -> dict[str, Any]:
        """All that changes during a run, as arrays and plain values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027  (most tasks have no state)
        pass
