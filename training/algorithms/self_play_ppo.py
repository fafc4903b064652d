"""MaskablePPO on both sides of a game. Every action of either side is a sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from marblegym.envs.core.arrays import Array, Masks
from marblegym.training.algorithms.base import POLICIES, SelfPlayAlgorithm, frozen_heap
from marblegym.training.sb3.arguments import (
    BatchSize,
    Count,
    LearningRate,
    Share,
    StallCost,
    Weight,
    checked,
)
from marblegym.training.sb3.vec_env import action_masks


class SelfPlayBuffer(MaskableRolloutBuffer):
    """Each step has its own discount: negative where the side changes, and 0 at the end of a game."""

    def reset(self) -> None:
        RolloutBuffer.reset(self)
        self.mask_dims = int(self.action_space.n)  # type: ignore[attr-defined]
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), np.int8)
        self.discounts = np.zeros((self.buffer_size, self.n_envs), np.float32)

    def compute_returns_and_advantage(self, last_values: Tensor, dones: Array) -> None:
        next_values = last_values.cpu().numpy().flatten()
        next_advantages = np.zeros_like(next_values)
        for step in reversed(range(self.buffer_size)):
            ahead = next_values + self.gae_lambda * next_advantages
            self.advantages[step] = self.rewards[step] + self.discounts[step] * ahead - self.values[step]
            next_values, next_advantages = self.values[step], self.advantages[step]
        self.returns = self.advantages + self.values


class SelfPlayPPO(MaskablePPO, SelfPlayAlgorithm):  # type: ignore[misc]
    """PPO with action masks that plays against itself: `SelfPlayPPO("MlpPolicy", env_id).learn(steps)`."""

    policy_aliases = POLICIES
    learn = frozen_heap()(MaskablePPO.learn)  # type: ignore[assignment]

    @checked
    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate = 3e-3,
        *,
        final_learning_rate: Weight | None = 0.0,
        n_steps: Count = 16,
        batch_size: BatchSize = 2048,
        n_epochs: Count = 1,
        gamma: Share = 0.99,
        gae_lambda: Share = 0.85,
        ent_coef: Weight = 0.02,
        normalize_advantage: bool = False,
        stall_cost: StallCost = 0.005,
        max_actions: Count = 50,
        n_envs: Count | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """Make a model.

        Args:
            policy: "MlpPolicy", "CnnPolicy" or a policy class of sb3-contrib's.
            env: an id, whose starts are then varied, or a `VecEnv`, as of `make_vec_env(id, n, side="both")`.
            learning_rate: a number, or an SB3 schedule.
            final_learning_rate: a number falls to this over the second half of `learn`; None keeps it.
            n_steps: the actions in each game between two updates.
            batch_size: the positions in each gradient step.
            n_epochs: the passes over each rollout.
            gamma: the discount for each action.
            gae_lambda: the trace of the advantages.
            ent_coef: the weight of the entropy.
            normalize_advantage: as in `MaskablePPO`; it makes noise loud where nothing has been won yet.
            stall_cost: what the first player pays the second for each action, so that shuffling is not safe.
            max_actions: a game for two is cut off after so many, and keeps its value.
            n_envs: with an id, the number of games; 2,048 by default.
            env_kwargs: with an id, its options.
            **kwargs: as for `MaskablePPO`, such as `policy_kwargs`, `tensorboard_log`, `seed` and `device`.
        """
        env = self._set_up_self_play(env, n_envs, env_kwargs, max_actions, final_learning_rate)
        self.stall_cost = stall_cost
        super().__init__(
            policy,
            env,
            learning_rate,
            n_steps=n_steps,
            batch_size=batch_size,
            n_epochs=n_epochs,
            gamma=gamma,
            gae_lambda=gae_lambda,
            ent_coef=ent_coef,
            normalize_advantage=normalize_advantage,
            rollout_buffer_class=SelfPlayBuffer,
            **kwargs,
        )

    def _setup_model(self) -> None:
        self._note_value_scale()
        super()._setup_model()

    def _values(self, observations: Array, masks: Masks) -> Array:
        return self.policy.predict_values(self._tensor(observations)).cpu().numpy().flatten()

    @torch.no_grad()
    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        for step in range(n_rollout_steps):
            observations = self._last_obs
            episode_starts = self._last_episode_starts
            masks = action_masks(env)
            chosen, values, log_probs = self.policy(self._tensor(observations), action_masks=masks)
            actions = chosen.cpu().numpy()
            outcome = self._play(env, actions, callback)
            if outcome is None:
                return False
            rewards = outcome.bootstrapped(self._values)
            rollout_buffer.discounts[step] = outcome.discounts * ~outcome.dones
            rollout_buffer.add(
                observations, actions, rewards, episode_starts, values, log_probs, action_masks=masks
            )
        last_values = self.policy.predict_values(self._tensor(self._last_obs))
        rollout_buffer.compute_returns_and_advantage(last_values, self._last_episode_starts)
        self._end_rollout(callback)
        return True
