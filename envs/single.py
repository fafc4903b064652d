"""The Gymnasium adapter for one game."""

from typing import Any

import gymnasium as gym

from marblegym.envs.batch import LearnerBatch
from marblegym.envs.face import SingleFace, observation_box
from marblegym.envs.options import position_option
from marblegym.envs.render.viewer import Viewer, render_metadata
from marblegym.envs.rules.jit import Array

Step = tuple[Array, float, bool, bool, dict[str, Any]]


class SingleEnv(SingleFace, gym.Env[Array, Any]):
    metadata = render_metadata()
    _batch: LearnerBatch

    def __init__(self, batch: LearnerBatch, render_mode: str | None) -> None:
        self._batch, self._viewer = batch, Viewer(render_mode)
        self.render_mode = render_mode
        self.observation_space = observation_box(batch)
        self.action_space = gym.spaces.Discrete(batch.rules.num_actions)
        self._playing = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        self._batch.reset(seed, position_option(options))
        super().reset(seed=None if seed is None else int(seed))
        self._playing = True
        return self._show()

    def step(self, action: Any) -> Step:
        actions = self._batch.check([self._check(action)])
        rewards, terminated, truncated = self._batch.advance(actions)
        self._playing = not (terminated[0] or truncated[0])
        observation, info = self._show()
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def _check(self, action: object) -> int:
        if not self._playing:
            raise gym.error.ResetNeeded("the game is over or has not begun; call reset()")
        return self._batch.rules.check_action(action)

    def _show(self) -> tuple[Array, dict[str, Any]]:
        observations, masks = self._batch.observe()
        info = {} if self._playing else self._batch.rules.result(self._batch.games[0])
        if self.render_mode == "human":
            self.render()
        return observations[0], {"action_mask": masks[0], **info}
