"""A recipe's `wrappers`, each of which may be for one Gymnasium env, a vector env, or an SB3 `VecEnv`."""

import contextlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.agents.user_code import import_callable
from marblegym.envs.core.arrays import Array
from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.task import Task
from marblegym.training.tasks.training_rewards import TrainingRewards
from marblegym.training.tasks.vec_env import CHANGED_OBSERVATIONS, TaskVecEnv
from marblegym.training.tasks.wrapped_games import WrappedGames, single_env

_SB3S_OWN = "episode", "TimeLimit.truncated", "terminal_observation", "dropped", "droppable"


class _AsVectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """A `VecEnv` for a Gymnasium vector wrapper.

    A result is in `final_info`, as `SAME_STEP` demands. It is at the top too, where the default mode has it,
    so that a wrapper written for either mode sees the endings.
    """

    def __init__(self, venv: VecEnv) -> None:
        self.venv, self.num_envs = venv, venv.num_envs
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        self.single_observation_space, self.single_action_space = venv.observation_space, venv.action_space
        self.observation_space = batch_space(venv.observation_space, venv.num_envs)
        self.action_space = batch_space(venv.action_space, venv.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self.venv.reset(), self._mask_info()

    def _mask_info(self) -> dict[str, Any]:
        masks = np.stack(self.venv.env_method("action_masks"))
        return {"action_mask": masks, "_action_mask": np.ones(self.num_envs, bool)}

    def step(self, actions: Array) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, self.dones, self.infos = self.venv.step(actions)
        truncated, info = np.zeros(self.num_envs, bool), dict[str, Any]()
        for row in np.flatnonzero(self.dones).tolist():
            truncated[row] = self.infos[row]["TimeLimit.truncated"]
            result = {key: value for key, value in self.infos[row].items() if key not in _SB3S_OWN}
            final = {"final_obs": self.infos[row]["terminal_observation"], "final_info": result}
            info = self._add_info(info, result | final, row)
        return observations, rewards, self.dones & ~truncated, truncated, info | self._mask_info()


class _ThroughVectorWrapper(VecEnvWrapper):
    def __init__(self, venv: VecEnv, wrap: Callable[[Any], Any]) -> None:
        super().__init__(venv)
        self._inner = _AsVectorEnv(venv)
        self._outer = wrap(self._inner)

    def reset(self) -> Any:
        return self._outer.reset()[0]

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, _ = self._outer.step(self._actions)
        if not np.array_equal(terminated | truncated, self._inner.dones):
            raise UsageError(
                "a vector wrapper cannot end a recipe's games; use a wrapper of one env for that"
            )
        return observations, np.array(rewards, np.float32), self._inner.dones, self._inner.infos


def _kind(name: str, wrapper: Any, task: Task) -> type:
    """A class says what it wraps, and a function is tried."""
    for base, kind in (
        (gym.Wrapper, gym.Env),
        (VecEnvWrapper, VecEnv),
        (gym.vector.VectorWrapper, gym.vector.VectorEnv),
    ):
        if isinstance(wrapper, type) and issubclass(wrapper, base):
            return kind
    try:
        if isinstance(wrapper(single_env(task)), gym.Env):
            return gym.Env
        cause = "it returns no env"
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
    for kind, sample in ((VecEnv, TaskVecEnv(task)), (gym.vector.VectorEnv, _AsVectorEnv(TaskVecEnv(task)))):
        with contextlib.suppress(Exception):
            if isinstance(wrapper(sample), kind):
                return kind
    raise UsageError(f"the wrapper {name} must take an env and return one: {cause}")


def make_env(task: Task) -> TrainingRewards:
    """The task's games inside the recipe's wrappers."""
    wrappers = [import_callable(name, "wrapper") for name in task.settings.wrappers]
    kinds = [
        _kind(name, wrapper, task) for name, wrapper in zip(task.settings.wrappers, wrappers, strict=True)
    ]
    singles = kinds.count(gym.Env)
    if gym.Env in kinds[singles:]:
        raise UsageError(
            "wrappers of one env must come before those of a batch, since the first is innermost"
        )
    try:
        inner = (
            WrappedGames(task, wrappers[:singles])
            if singles or not task.settings.base().native
            else TaskVecEnv(task)
        )
        outer: VecEnv = inner
        for wrapper, kind in zip(wrappers[singles:], kinds[singles:], strict=True):
            outer = wrapper(outer) if kind is VecEnv else _ThroughVectorWrapper(outer, wrapper)
    except TypeError as error:
        raise UsageError(
            f"a recipe's wrapper gets only the env, so give others in a function of your own: {error}"
        ) from error
    # This reset, before the run is seeded, also readies the wrappers for a checkpoint's games.
    if not np.array_equal(np.asarray(outer.reset()), task.simulator.observe()[0]):
        raise UsageError(CHANGED_OBSERVATIONS)
    return TrainingRewards(outer, inner)
