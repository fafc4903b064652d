"""A task as an SB3 `VecEnv`."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.envs.core.arrays import Actions, Array, Rewards, Rows, copy_games
from marblegym.training.sb3.vec_env import NativeVecEnv
from marblegym.training.tasks.task import Task

CHANGED_OBSERVATIONS = (
    "a wrapper changes the observations or the actions, and the run's policy could not play without it; "
    "a recipe's wrappers may change rewards, starts and endings"
)


class TaskVecEnv(NativeVecEnv):
    # Of the last step:
    own_rewards: Rewards  # before any wrapper
    shaping: Rewards
    ended: dict[int, dict[str, Any]]  # the last infos, by row

    def __init__(self, task: Task) -> None:
        super().__init__(task.simulator)
        self.task, self._dropped = task, task.dropped

    def step_wait(self) -> VecEnvStepReturn:
        self.ended = {}
        return super().step_wait()

    def _advance(self, actions: Actions) -> tuple[Array, Array, Array]:
        before = copy_games(self._simulator.games)
        self.task.watch.note(before)
        rewards, terminated, truncated = self._play(actions)
        self.task.watch.note(self._simulator.games)
        self.shaping, self._dropped = self.task.shaping(before), self.task.dropped & ~(terminated | truncated)
        return rewards, terminated, truncated | self._dropped

    def _play(self, actions: Actions) -> tuple[Array, Array, Array]:
        rewards, terminated, truncated = super()._advance(actions)
        self.own_rewards = rewards.copy()
        return rewards, terminated, truncated

    def is_unchanged(self, observations: object, actions: Array) -> bool:
        """Whether the learner's side of the last step is what the games had."""
        return np.array_equal(self._actions, actions) and np.array_equal(
            self._simulator.observe()[0], np.asarray(observations)
        )

    def _change(self, name: str, value: Any) -> None:
        self.task.change(name, value)

    def _finish(self, rows: Rows, truncated: Array) -> list[dict[str, Any]]:
        endings = super()._finish(rows, truncated)
        self.ended = dict(zip(rows.tolist(), endings, strict=True))
        for name, flags in (("droppable", self.task.droppable), ("dropped", self._dropped)):
            for index in np.flatnonzero(flags[rows]).tolist():
                endings[index][name] = True
        return endings
