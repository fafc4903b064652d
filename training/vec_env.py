"""A native Stable-Baselines3 `VecEnv`: one kernel call steps every game."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from marblegym.envs.batch import LearnerBatch
from marblegym.envs.face import observation_box
from marblegym.envs.options import position_option
from marblegym.envs.render.viewer import FRAMES_PER_SECOND, Viewer
from marblegym.envs.rules.base import per_game
from marblegym.envs.rules.jit import Array
from marblegym.training.env_ids import full_id, make_batch


class _MaskRows(list[Array]):
    """Each game's mask, as `env_method` must return them, with the array that they are rows of."""

    def __init__(self, whole: Array) -> None:
        super().__init__(whole)
        self.whole: Array | None = whole

    def __setitem__(self, index: Any, row: Any) -> None:
        super().__setitem__(index, row)
        self.whole = None

    def marked(self) -> "_MaskRows":
        super().__setitem__(0, self[0].view(_FirstRow))
        return self


class _FirstRow(np.ndarray[Any, Any]):
    """MaskablePPO stacks the rows at every step, which takes longer than the step. This skips the work."""

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        rows = args[0] if func is np.stack and len(args) == 1 and not kwargs else None
        whole = rows.whole if isinstance(rows, _MaskRows) and rows[0] is self else None
        if whole is not None and rows is not None and len(rows) == len(whole):
            return whole.copy()
        return super().__array_function__(func, types, args, kwargs)


class NativeVecEnv(VecEnv):
    def __init__(self, batch: LearnerBatch, render_mode: str | None = None) -> None:
        self._batch, self._viewer = batch, Viewer(render_mode)
        self.render_mode = render_mode
        super().__init__(batch.size, observation_box(batch), gym.spaces.Discrete(batch.rules.num_actions))
        self.metadata["render_fps"] = FRAMES_PER_SECOND  # type: ignore[assignment]
        self.returns, self.lengths = np.zeros(batch.size), np.zeros(batch.size, np.int64)
        self._mask_rows: _MaskRows | None = None  # made for the infos, and handed out once more
        self._began = time.time()

    def reset(self) -> Array:
        batch = self._batch
        positions = [position_option(options) for options in self._options]
        with batch.undone_on_error(True):
            for position in dict.fromkeys(positions):
                batch.reset(self._seeds, position, np.flatnonzero([own == position for own in positions]))
        self._reset_seeds()
        self._reset_options()
        self.returns[:], self.lengths[:] = 0, 0
        observations, self.reset_infos = self._observe()
        return observations

    def _observe(self) -> tuple[Array, list[dict[str, Any]]]:
        observations, masks = self._batch.observe()
        self._mask_rows = _MaskRows(masks)
        return observations, [{"action_mask": row} for row in self._mask_rows]

    def step_async(self, actions: Array) -> None:
        self._actions = self._batch.check(actions)

    def step_wait(self) -> VecEnvStepReturn:
        rewards, terminated, truncated = self._advance(self._actions)
        self.returns += rewards
        self.lengths += 1
        dones = terminated | truncated
        rows = dones.nonzero()[0]
        endings = self._finish(rows, truncated) if len(rows) else []
        observations, infos = self._observe()
        for row, ending in zip(rows.tolist(), endings, strict=True):
            infos[row].update(ending)
        return observations, rewards, dones, infos

    def _advance(self, actions: Array) -> tuple[Array, Array, Array]:
        return self._batch.advance(actions)

    def _finish(self, rows: Array, truncated: Array) -> list[dict[str, Any]]:
        """Restart the games that ended, and return their last infos."""
        batch = self._batch
        episodes = {
            "r": self.returns[rows],
            "l": self.lengths[rows],
            "t": np.full(len(rows), round(time.time() - self._began, 6)),
        }
        endings = per_game(
            {**batch.results(rows), "episode": episodes, "TimeLimit.truncated": truncated[rows]}
        )
        last_seen = batch.rules.observe(batch.games.take(rows), batch.observation)[0]
        for ending, observation in zip(endings, last_seen, strict=True):
            ending["terminal_observation"] = observation
        self.returns[rows], self.lengths[rows] = 0, 0
        batch.restart(rows)
        return endings

    def action_masks(self) -> Array:
        """int8 (n_envs, actions)."""
        return self._batch.action_masks()

    def sample_actions(self) -> Array:
        """A uniform legal action for each game."""
        return self._batch.sample_actions()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        rules, games = self._batch.rules, self._batch.games
        if method_name == "action_masks":
            if indices is not None:
                return list(self.action_masks()[list(self._get_indices(indices))])
            rows, self._mask_rows = self._mask_rows or _MaskRows(self.action_masks()), None
            return rows.marked()
        if method_name == "render":
            shown = [0] if self.render_mode == "human" else self._get_indices(indices)
            return [self._viewer.render(rules, games[row]) for row in shown]
        if method_name in ("parse_move", "format_move"):
            return [getattr(rules, method_name)(*args, **kwargs) for _ in self._get_indices(indices)]
        raise AttributeError(f"the games of a native VecEnv have no method {method_name!r}")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        rows = self._get_indices(indices)
        if attr_name == "position":
            return [self._batch.rules.format_position(self._batch.games[row]) for row in rows]
        return [getattr(self, attr_name)] * len(list(rows))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: give options to make_vec_env or to set_options")

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        """It reports episodes as `Monitor` does, which is what SB3 asks this for."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Array | None]:
        return self.env_method("render") if self.render_mode == "rgb_array" else [None] * self.num_envs

    def close(self) -> None:
        self._viewer.close()


def make_vec_env(
    env_id: str, n_envs: int = 1, seed: int | None = None, *, render_mode: str | None = None, **options: Any
) -> VecEnv:
    """An SB3 `VecEnv` that `MaskablePPO` takes as it is. Other packages' ids get SB3's own."""
    if env_id in gym.registry and not env_id.startswith("marblegym/"):
        chosen = options if render_mode is None else {**options, "render_mode": render_mode}
        return env_util.make_vec_env(env_id, n_envs, seed, env_kwargs=chosen)
    batch = make_batch(env_id, n_envs, options)
    if not isinstance(batch, LearnerBatch):
        raise ValueError(f"{full_id(env_id)} has two agents; use marblegym/Fox-v0 or marblegym/Geese-v0")
    env = NativeVecEnv(batch, render_mode)
    if seed is not None:
        env.seed(seed)
    return env
