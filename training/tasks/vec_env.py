"""A task as an SB3 `VecEnv`."""

from typing import Any

import numpy as np

from marblegym.envs.rules.arrays import Actions, Array, Rows, copy_games
from marblegym.training.sb3.vec_env import NativeVecEnv
from marblegym.training.tasks.base import Task


class TaskVecEnv(NativeVecEnv):
    """Applies the task's shaping, and keeps the last infos of one rollout."""

    def __init__(self, task: Task) -> None:
        super().__init__(task.simulator)
        self.task, self._dropped = task, task.dropped
        self.endings: list[dict[str, Any]] = []

    def _advance(self, actions: Actions) -> tuple[Array, Array, Array]:
        before = copy_games(self._simulator.games)
        self.task.watch.note(before)
        rewards, terminated, truncated = super()._advance(actions)
        self.task.watch.note(self._simulator.games)
        self._dropped = self.task.dropped & ~(terminated | truncated)
        return self.task.shaped(before, rewards), terminated, truncated | self._dropped

    def _change(self, name: str, value: Any) -> None:
        self.task.change(name, value)

    def resume(self) -> None:
        """Called before a checkpoint's games are put in place."""

    def _finish(self, rows: Rows, truncated: Array) -> list[dict[str, Any]]:
        endings = super()._finish(rows, truncated)
        for index in np.flatnonzero(self._dropped[rows]).tolist():
            endings[index]["dropped"] = True
        self.endings += endings
        return endings
