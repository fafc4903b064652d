"""A task whose every game is played through a Gymnasium env of the user's, with their wrappers."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.agents.seated.base import Seated
from marblegym.envs.adapters.methods import simulator_of
from marblegym.envs.core.arrays import Actions, Array, Games, Rows, Seeds
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import id_for
from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.task import Task
from marblegym.training.tasks.user_envs import is_users, make_users
from marblegym.training.tasks.vec_env import CHANGED_OBSERVATIONS, TaskVecEnv

Env = gym.Env[Any, Any]


def single_env(task: Task) -> Env:
    """Its opponent never plays, because the task's own is bound in its place."""
    settings, (env_id, options, _) = task.settings, task.settings.base()
    seat: dict[str, Any] = {"opponent": "random"} if isinstance(task.simulator, Seated) else {}
    if is_users(settings.env):
        return make_users(settings.env, settings.env_options | seat)
    if seat:  # self-play's id is one for both sides
        env_id = id_for(task.rules.name, {**task.rules.settings, "side": task.simulator.controlled[0]})
    return gym.make(env_id, **options | seat)


def _bind(own: Simulator, whole: Simulator, row: int) -> None:
    """Make one env's game a row of the task's, so that curricula, opponents and checkpoints work as ever."""

    def starts(seeds: Seeds) -> Games:
        return whole.starts(seeds) if whole.starts else whole.rules.start

    own.games, own.streams, own.starts = whole.games[row : row + 1], whole.streams[:, row : row + 1], starts
    if isinstance(own, Seated) and isinstance(whole, Seated):
        own.sides, own.onlooker = whole.sides[row : row + 1], whole.onlooker
        own.opponent_actions = lambda rows, games: whole.opponent_actions(rows + row, games)  # type: ignore[method-assign]


class WrappedGames(TaskVecEnv):
    def __init__(self, task: Task, wrappers: Sequence[Callable[[Env], Env]]) -> None:
        super().__init__(task)
        self.envs: list[Env] = []
        for row in range(self.num_envs):
            env = single_env(task)
            _bind(simulator_of(env), task.simulator, row)
            self._watch_rewards(env.unwrapped, row)
            for wrap in wrappers:
                env = wrap(env)
            if (env.observation_space, env.action_space) != (self.observation_space, self.action_space):
                raise UsageError(CHANGED_OBSERVATIONS)
            self.envs.append(env)

    def _watch_rewards(self, env: Env, row: int) -> None:
        """A user's id may come with wrappers, so this cannot be one."""
        step = env.step

        def watched(action: Any) -> Any:
            outputs = step(action)
            self.own_rewards[row] += float(outputs[1])
            self._actions[row] = action
            return outputs

        env.step = watched  # type: ignore[method-assign]

    def _checked(self, seen: Sequence[Array]) -> Array:
        observations = self._simulator.observe()[0]
        if not np.array_equal(observations, seen):
            raise UsageError(CHANGED_OBSERVATIONS)
        return observations

    def reset(self) -> Array:
        seen, infos = zip(
            *(env.reset(seed=seed) for env, seed in zip(self.envs, self._seeds, strict=True)), strict=True
        )
        self._reset_seeds()
        self.returns[:], self.lengths[:], self.reset_infos = 0, 0, list(infos)
        return self._checked(seen)

    def _play(self, actions: Actions) -> tuple[Array, Array, Array]:
        self.own_rewards, self._actions = np.zeros(self.num_envs, np.float32), actions.copy()
        steps = [env.step(action) for env, action in zip(self.envs, actions.tolist(), strict=True)]
        self._seen, rewards, terminated, truncated, self._infos = map(list, zip(*steps, strict=True))
        return (
            np.array(rewards, np.float32),
            np.array(terminated),
            np.array(truncated) & ~np.array(terminated),
        )

    def _restart(self, rows: Rows) -> None:
        for row in rows.tolist():
            self._seen[row] = self.envs[row].reset()[0]

    def step_wait(self) -> VecEnvStepReturn:
        _, rewards, dones, infos = super().step_wait()
        for info, own in zip(infos, self._infos, strict=True):
            info |= own | info
        return self._checked(self._seen), rewards, dones, infos
