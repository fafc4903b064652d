"""The outermost wrapper of a run's env: it adds the shaping, checks the rewards and sums up the episodes."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.envs.core.arrays import Array, Rewards
from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.vec_env import CHANGED_OBSERVATIONS, TaskVecEnv


class TrainingRewards(VecEnvWrapper):
    """`venv` is `games` inside the user's wrappers, which therefore never see or scale the shaping."""

    def __init__(self, venv: VecEnv, games: TaskVecEnv) -> None:
        super().__init__(venv)
        self.games, self.task = games, games.task
        self.returns = np.zeros((2, self.num_envs))  # of the games in progress: without shaping, and with
        self.endings: list[dict[str, Any]] = []  # the last infos of the games that count in a rate

    def reset(self) -> Any:
        self.returns[:] = 0
        return self.venv.reset()

    def step_async(self, actions: Array) -> None:
        self._actions = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, earned, dones, infos = self.venv.step_wait()
        self._check(earned)
        if self.task.settings.wrappers and not self.games.is_unchanged(observations, self._actions):
            raise UsageError(CHANGED_OBSERVATIONS)
        rewards = (earned + self.games.shaping).astype(np.float32)
        self.returns += earned, rewards
        for row, ending in self.games.ended.items():
            ending["episode"]["r"], ending["training_return"] = self.returns[:, row].tolist()
            if not ending.get("droppable"):
                self.endings.append(ending)
        self.returns[:, list(self.games.ended)] = 0
        return observations, rewards, dones, infos

    def _check(self, earned: Rewards) -> None:
        if not np.isfinite(earned).all():
            raise UsageError(
                f"the recipe's env or one of its wrappers paid the reward {earned[~np.isfinite(earned)][0]}"
            )
        algorithm, learns_from, *_ = self.task.learning
        if learns_from != "rewards" and np.abs(earned - self.games.own_rewards).max() > 1e-6:
            raise UsageError(
                f"the recipe's env or one of its wrappers changes the rewards, and {algorithm} learns only "
                "who wins; for a reward of your own, set learner.algorithm = 'ppo'"
            )
