"""A task is what surrounds the learner: its games, starts, shaping, teacher and tests."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.names import load_actor
from marblegym.agents.search.simulations import Evaluate
from marblegym.envs.core.arrays import Array, Flags, Games, Rewards, Rows, Seeds
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import make_simulator
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.arena import seeds_for
from marblegym.training.sb3.changes import change
from marblegym.training.tasks.own_starts import own_starts
from marblegym.training.tasks.settings import Learning, TaskSettings
from marblegym.training.tasks.suite_watch import SuiteWatch

RIGHT, WRONG, NO_ACTION = 1, 0, -1
Figures = Mapping[str, float | list[bool] | list[float]]  # a list holds one sample for each episode
_ONE_PLAYED_OUT_IN = 16
_MONITORING = 7  # keeps the games that watch a run apart from those of `marblegym eval`


class Lesson(NamedTuple):
    """A teacher's examples, grouped by the game that they are about."""

    rows: Rows  # that game, in rising order
    games: Games  # after each of its actions, and perhaps the game itself
    targets: Array  # what the sigmoid of the network's logit should be
    marks: Array  # RIGHT, WRONG or NO_ACTION


class Task(ABC):
    def __init__(
        self, settings: TaskSettings, learning: Learning, simulator: Simulator | None = None
    ) -> None:
        self.settings, self.learning, (env_id, options, _) = settings, learning, settings.base()
        self.simulator = simulator = simulator or make_simulator(
            env_id, settings.n_envs, options | self.seats()
        )
        self.rules, self.watch = simulator.rules, SuiteWatch()
        self.own_starts = own_starts(self.rules, settings.starts) if settings.starts else None
        simulator.starts = self.own_starts or simulator.starts
        self.changes: dict[str, Any] = {}  # those of a callback, in their order
        self.dropped = np.zeros(settings.n_envs, bool)  # the games that the learner leaves after this step
        # Which games are dropped depends on how they go, so only those of the other rows count in a rate.
        self.droppable = (np.arange(settings.n_envs) % _ONE_PLAYED_OUT_IN != 0) & learning.drops_games

    def seats(self) -> dict[str, Actor]:
        """The env's opponent as an option. Loading the recipe has checked that the user trusts it."""
        name = self.settings.base().options.get("opponent")
        return {} if name is None else {"opponent": load_actor(name, trust=True)}

    def test_seeds(self, count: int) -> Seeds:
        return seeds_for(self.settings.seed, count, _MONITORING)

    def meet(self, policy: Any) -> None:  # noqa: B027  (few tasks need it)
        """Called once, with the SB3 policy that will learn."""

    def prepare(self, evaluate: Evaluate, steps: int, random: np.random.Generator) -> None:  # noqa: B027
        """A learner that searches calls this before each rollout, so that starts can suit its network."""

    def drop(self, games: Flags) -> None:
        self.dropped = games & self.droppable

    def change(self, name: str, value: Any) -> None:
        change(self.simulator, name, value)
        self.changes.pop(name, None)
        self.changes[name] = value

    def teach(self, visited: Games) -> Lesson:
        raise UsageError(f"marblegym has no teacher for {self.rules.title}")

    def last_rewards(self, finished: Games) -> Rewards | None:
        """For reaching these games, if that is more than a win or a loss."""
        return None

    def shaping(self, before: Games) -> Rewards:
        """What the learner gets beside the env's rewards, given the games before the step."""
        return np.zeros(len(before), np.float32)

    def review(self, steps: int, endings: list[dict[str, Any]]) -> Figures:
        """Take note of the last infos of one rollout, and return figures to log."""
        return {}

    @abstractmethod
    def test(self, agent: Actor) -> dict[str, float]:
        """Figures for the greedy policy."""

    def is_done(self, tested: Mapping[str, float]) -> bool:
        """Whether the run ends early after this test."""
        return False

    def state(self) -> dict[str, Any]:
        """All that changes during a run, as arrays and plain values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027  (most tasks have no state)
        pass
