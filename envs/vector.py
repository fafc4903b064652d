"""The Gymnasium adapter for many games, in all three autoreset modes."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from marblegym.envs.batch import LearnerBatch, Seed
from marblegym.envs.face import Face, observation_box
from marblegym.envs.options import position_option
from marblegym.envs.render.viewer import Viewer, render_metadata
from marblegym.envs.rules.jit import Array
from marblegym.envs.rules.notation import one_of

MAX_RENDERED_GAMES = 256
_MODES = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name, mode.name.lower())}


def _with_masks(info: dict[str, Any], ended: Array) -> dict[str, Any]:
    """Add the `_key` mask that Gymnasium wants beside each key."""
    for key, value in list(info.items()):
        info["_" + key] = ended.copy()
        if type(value) is dict:
            _with_masks(value, ended)
    return info


def _repeat_box(box: gym.spaces.Box, count: int) -> gym.spaces.Box:
    """`batch_space`, but with bounds that are views: its copies would outweigh the games many times over."""
    batched = gym.spaces.Box(box.low, box.high, dtype=np.int8)
    batched._shape = (count, *box.shape)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(batched, name, np.broadcast_to(getattr(box, name), batched.shape))
    return batched


class VectorEnv(Face, gym.vector.VectorEnv[Any, Any, Any]):
    metadata = {**render_metadata(), "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012
    _batch: LearnerBatch

    def __init__(self, batch: LearnerBatch, render_mode: str | None, mode: AutoresetMode | str) -> None:
        self._batch, self._viewer = batch, Viewer(render_mode)
        self._mode = (
            mode if isinstance(mode, AutoresetMode) else _MODES[one_of("autoreset_mode", mode, _MODES)]
        )
        if render_mode in ("rgb_array", "ansi") and batch.size > MAX_RENDERED_GAMES:
            raise ValueError(f"{render_mode} renders at most {MAX_RENDERED_GAMES} games, not {batch.size:,}")
        self.metadata = {**render_metadata(), "autoreset_mode": self._mode}
        self.render_mode = render_mode
        self.num_envs = batch.size
        self.single_observation_space = box = observation_box(batch)
        self.single_action_space = gym.spaces.Discrete(batch.rules.num_actions)
        self.observation_space = _repeat_box(box, batch.size)
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, batch.size)
        self._everywhere = np.ones(batch.size, bool)
        self._finished: Array | None = None  # the rows that wait for a restart; None before the first reset

    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        position, rows = position_option(options), None
        if options is not None and "reset_mask" in options:
            mask = np.asarray(options["reset_mask"])
            if mask.dtype != bool or mask.shape != (self.num_envs,):
                raise ValueError(
                    f"reset_mask must be bool of shape ({self.num_envs},), not {mask.dtype} {mask.shape}"
                )
            if self._finished is None and not mask.all():
                raise gym.error.ResetNeeded("the first reset must cover every game")
            rows = np.flatnonzero(mask)
        self._batch.reset(seed, position, rows)
        super().reset(seed=seed if isinstance(seed, int) else None)
        self._finished = np.flatnonzero(self._batch.games["ending"])
        return self._show({})

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        batch, waiting = self._batch, self._finished
        if waiting is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self._mode is AutoresetMode.DISABLED and len(waiting):
            raise gym.error.ResetNeeded(f"game {waiting[0]} is over; call reset() with options['reset_mask']")
        rewards, terminated, truncated = batch.advance(batch.check(actions))
        if len(waiting):
            batch.restart(waiting)
        ended = terminated | truncated
        self._finished = rows = ended.nonzero()[0]
        info = (
            _with_masks(batch.rules.report(batch.games, rows, rows, batch.size), ended) if len(rows) else {}
        )
        if self._mode is AutoresetMode.SAME_STEP and len(rows):
            info = self._final_info(info, rows, ended)
            batch.restart(rows)
            self._finished = rows[:0]
        observations, info = self._show(info)
        return observations, rewards, terminated, truncated, info

    def _final_info(self, info: dict[str, Any], rows: Array, ended: Array) -> dict[str, Any]:
        observations, masks = self._batch.rules.observe(self._batch.games.take(rows), self._batch.observation)
        final = np.empty(self.num_envs, object)
        final[rows] = np.fromiter(observations, object, len(rows))
        info |= {
            "action_mask": np.zeros((self.num_envs, masks.shape[1]), np.int8),
            "_action_mask": ended.copy(),
        }
        return {
            "final_obs": final,
            "_final_obs": ended.copy(),
            "final_info": info,
            "_final_info": ended.copy(),
        }

    def _show(self, info: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        observations, info["action_mask"] = self._batch.observe()
        info["_action_mask"] = self._everywhere.copy()
        if self.render_mode == "human":
            self.render()
        return observations, info

    def action_masks(self) -> Array:
        """int8 (num_envs, actions): 1 for each legal action, all zero for a finished game."""
        return self._batch.action_masks()

    def sample_actions(self) -> Array:
        """int64 (num_envs,): a uniform legal action for each game, and 0 for a finished one."""
        return self._batch.sample_actions()

    @property
    def positions(self) -> list[str]:
        return self._batch.positions

    def render(self) -> Any:
        """One frame for each game; `human` shows the first game."""
        if self.render_mode in (None, "human"):
            return self._viewer.render(self._batch.rules, self._batch.games[0])
        return tuple(self._viewer.render(self._batch.rules, game) for game in self._batch.games)

    def close(self, **kwargs: Any) -> None:
        self._viewer.close()
        self.closed = True
