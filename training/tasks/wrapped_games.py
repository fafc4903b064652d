"""A task whose every game is played through a Gymnasium env of the user's, with their wrappers."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.agents.fox_and_geese_envs import SeatedEnv, SeatedSimulator
from marblegym.envs.adapters.methods import simulator_of
from marblegym.envs.rules.arrays import Array, Games, Seeds, copy_games
from marblegym.envs.simulators.base import Simulator
from marblegym.envs.support.errors import UsageError
from marblegym.training.runs.user_envs import is_users, make_users
from marblegym.training.tasks.base import Task, simulator_options
from marblegym.training.tasks.vec_env import TaskVecEnv

Env = gym.Env[Any, Any]
CHANGED_OBSERVATIONS = (
    "a wrapper changes the observations or the actions, and the run's policy could not play without it; "
    "a recipe's wrappers may change rewards, starts and endings"
)


def single_env(task: Task) -> Env:
    recipe = task.recipe
    if is_users(recipe.env):
        return make_users(recipe.env, recipe.env_options)
    options: dict[str, Any] = simulator_options(recipe) | (
        {"opponent": "random"} if isinstance(task.simulator, SeatedSimulator) else {}
    )
    return SeatedEnv(**options) if recipe.selfplay else gym.make(recipe.env, **options)


def _bind(own: Simulator, whole: Simulator, row: int) -> None:
    """Make one env's game a row of the task's, so that curricula, opponents and checkpoints work as ever."""

    def starts(seeds: Seeds) -> Games:
        return whole.starts(seeds) if whole.starts else whole.rules.start

    own.games, own.streams, own.starts = whole.games[row : row + 1], whole.streams[:, row : row + 1], starts
    if isinstance(own, SeatedSimulator) and isinstance(whole, SeatedSimulator):
        own.sides, own.onlooker = whole.sides[row : row + 1], whole.onlooker
        own.opponent_actions = lambda rows, games: whole.opponent_actions(rows + row, games)  # type: ignore[method-assign]


class WrappedGames(TaskVecEnv):
    def __init__(self, task: Task, wrappers: Sequence[Callable[[Env], Env]]) -> None:
        super().__init__(task)
        self.envs: list[Env] = []
        for row in range(self.num_envs):
            env = single_env(task)
            _bind(simulator_of(env), task.simulator, row)
            for wrap in wrappers:
                env = wrap(env)
            if (env.observation_space, env.action_space) != (self.observation_space, self.action_space):
                raise UsageError(CHANGED_OBSERVATIONS)
            self.envs.append(env)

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

    def resume(self) -> None:
        self.reset()

    def step_wait(self) -> VecEnvStepReturn:
        task, simulator, before = self.task, self._simulator, copy_games(self._simulator.games)
        steps = [env.step(action) for env, action in zip(self.envs, self._actions.tolist(), strict=True)]
        seen, earned, terminated, truncated, infos = (list(column) for column in zip(*steps, strict=True))
        for games in (before, simulator.games):
            task.watch.note(games)
        rewards, ended = (
            task.shaped(before, np.array(earned, np.float32)),
            np.logical_or(terminated, truncated),
        )
        dones = ended | task.dropped
        self.returns += rewards
        self.lengths += 1
        for row in np.flatnonzero(dones):
            ending = infos[row] = simulator.rules.result(simulator.games[row]) | infos[row]
            ending["episode"] = {"r": float(self.returns[row]), "l": int(self.lengths[row]), "t": 0.0}
            ending["TimeLimit.truncated"], ending["terminal_observation"] = not terminated[row], seen[row]
            if not ended[row]:
                ending["dropped"] = True
            self.endings.append(ending)
            self.returns[row], self.lengths[row] = 0, 0
            seen[row], self.reset_infos[row] = self.envs[row].reset()
        return self._checked(seen), rewards, dones, infos
