"""A native Stable-Baselines3 `VecEnv`: one kernel call steps every game."""

import time
import traceback
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from marblegym.envs.adapters.illegal_actions import explained
from marblegym.envs.adapters.methods import BatchMethods
from marblegym.envs.adapters.reset_options import position_option
from marblegym.envs.adapters.spaces import RESCALED, observation_box
from marblegym.envs.core.arrays import Actions, Array, Rows, per_game
from marblegym.envs.core.registry import full_id, simulator_for
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import make_simulator
from marblegym.envs.render.viewer import FRAMES_PER_SECOND, Viewer
from marblegym.envs.support.errors import UsageError
from marblegym.training.sb3.changes import change, changeable


class NativeVecEnv(BatchMethods, VecEnv):
    metadata: dict[str, Any]

    def __init__(self, simulator: Simulator, render_mode: str | None = None) -> None:
        self._use(simulator)
        self._viewer = Viewer(render_mode)
        self.render_mode = render_mode
        super().__init__(
            simulator.size,
            observation_box(simulator, floats=True),
            gym.spaces.Discrete(simulator.rules.num_actions),
        )
        self.metadata["render_fps"] = FRAMES_PER_SECOND
        self.returns, self.lengths = np.zeros(simulator.size), np.zeros(simulator.size, np.int64)
        self._began = time.time()

    def reset(self) -> Array:
        simulator = self._simulator
        positions = [position_option(options) for options in self._options]
        with simulator.undone_on_error(True):
            for position in {id(position): position for position in positions}.values():
                rows = np.flatnonzero([own is position for own in positions])
                simulator.reset(self._seeds, self._read(position), rows)
        self._note_rescaling()
        self._reset_seeds()
        self._reset_options()
        self.returns[:], self.lengths[:] = 0, 0
        observations, self.reset_infos = self._observe()
        return observations

    def _note_rescaling(self) -> None:
        """A bare policy keeps nothing of its training but the space, so only that can warn against it.

        `VecNormalize` tells the env that it wraps nothing, but it is among the callers of `reset`.
        """
        callers = (
            frame.f_locals.get("self")
            for frame, _ in traceback.walk_stack(None)
            if frame.f_code is VecNormalize.reset.__code__
        )
        rescaled = any(wrapper and wrapper.norm_obs for wrapper in callers)
        setattr(
            self.observation_space, RESCALED, rescaled or getattr(self.observation_space, RESCALED, False)
        )

    def _observe(self) -> tuple[Array, list[dict[str, Any]]]:
        observations, masks = self._simulator.observe()
        return observations, [{"action_mask": row} for row in masks]

    def step_async(self, actions: Actions) -> None:
        self._actions = self._simulator.check(actions)

    def step_wait(self) -> VecEnvStepReturn:
        rewards, terminated, truncated = self._advance(self._actions)
        self.returns += rewards
        self.lengths += 1
        dones = terminated | truncated
        rows = dones.nonzero()[0]
        endings = self._finish(rows, truncated) if len(rows) else []
        observations, infos = self._observe()
        for row, ending in zip(rows.tolist(), endings, strict=True):
            self.reset_infos[row], infos[row] = infos[row], ending
        return observations, rewards, dones, infos

    def _advance(self, actions: Actions) -> tuple[Array, Array, Array]:
        return self._simulator.advance(actions)

    def _finish(self, rows: Rows, truncated: Array) -> list[dict[str, Any]]:
        """Restart the games that ended, and return their last infos."""
        results, last_seen, last_masks = self._simulator.finish(rows, self._restart)
        endings, seconds = per_game(explained(results)), round(time.time() - self._began, 6)
        columns = self.returns[rows].tolist(), self.lengths[rows].tolist(), truncated[rows].tolist()
        for index, (ending, earned, length, cut_off) in enumerate(zip(endings, *columns, strict=True)):
            ending["episode"] = {"r": earned, "l": length, "t": seconds}
            ending["TimeLimit.truncated"], ending["terminal_observation"] = cut_off, last_seen[index]
            ending["action_mask"] = last_masks[index]
        self.returns[rows], self.lengths[rows] = 0, 0
        return endings

    def _restart(self, rows: Rows) -> None:
        self._simulator.restart(rows)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        rules, games = self._simulator.rules, self._simulator.games
        if method_name == "action_masks":
            masks = self.action_masks()
            return list(masks if indices is None else masks[list(self._get_indices(indices))])
        if method_name == "render":
            shown = [0] if self.render_mode == "human" else self._get_indices(indices)
            return [self._viewer.render(rules, games[row], self.metadata.get("render_fps")) for row in shown]
        if method_name in ("parse_move", "format_move"):
            return [getattr(self, method_name)(*args, **kwargs) for _ in self._get_indices(indices)]
        raise AttributeError(f"the games of a native VecEnv have no method {method_name!r}")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        rows = self._get_indices(indices)
        if attr_name == "position":
            return [
                self._simulator.rules.notation.format_position(self._simulator.games[row]) for row in rows
            ]
        if attr_name in changeable(self._simulator):
            return [self._simulator.options.get(attr_name)] * len(list(rows))
        return [getattr(self, attr_name)] * len(list(rows))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Change `marbles`, `start`, `opening_turns` or `opponent`, for a curriculum of your own."""
        if indices is not None:
            raise UsageError(f"{attr_name} holds for every game, so give no indices")
        self._change(attr_name, value)

    def _change(self, name: str, value: Any) -> None:
        change(self._simulator, name, value)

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
    """An SB3 `VecEnv` that `MaskablePPO` takes as it is.

    Args:
        env_id: a Gymnasium id. Those of other packages get SB3's own `VecEnv`.
        n_envs: the number of games.
        seed: for the first reset; game i gets `seed + i`.
        render_mode: "ansi", "rgb_array" or "human".
        **options: the env's options.

    Returns:
        The env, which also has `action_masks()`, `sample_actions()` and `states`.
    """
    if env_id in gym.registry and not env_id.startswith("marblegym/"):
        chosen = options if render_mode is None else {**options, "render_mode": render_mode}
        return env_util.make_vec_env(env_id, n_envs, seed, env_kwargs=chosen)
    one_sided, preset = simulator_for(env_id, ["side"])
    if side := one_sided.accepted_options().get("side"):  # the id may stand for both sides too
        options = {"side": preset.get("side", side.default), **options}
    simulator = make_simulator(env_id, n_envs, options)
    if len(simulator.controlled) > 1:
        raise UsageError(f"{full_id(env_id)} has two agents; use marblegym/Fox-v0 or marblegym/Geese-v0")
    env = NativeVecEnv(simulator, render_mode)
    if seed is not None:
        env.seed(seed)
    return env
