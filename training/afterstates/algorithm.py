"""What the SB3 algorithms share that fit an `AfterstatePolicy` to targets, with no policy gradient."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor

from marblegym.agents.core.afterstates import Successors
from marblegym.agents.core.ties import best_children
from marblegym.envs.core.arrays import Actions, Array, Flags, Games, Rewards, Rows
from marblegym.training.afterstates.policy import AfterstatePolicy
from marblegym.training.algorithms.base import MaskedAlgorithm
from marblegym.training.sb3.shaping import require_own_rewards
from marblegym.training.sb3.vec_env import NativeVecEnv, native_env

_AVOIDED = 1e4  # outweighs any score


class Step(NamedTuple):
    """One step of every game."""

    games: Games
    successors: Successors
    scores: Array  # of the successors, for the mover
    chosen: Rows  # among the successors
    rewards: Rewards
    dones: Flags
    infos: list[dict[str, Any]]


class AfterstateAlgorithm(MaskedAlgorithm, ABC):
    """Plays `n_steps` in each game, hands each step to `_remember`, and then makes `n_epochs` passes."""

    policy: AfterstatePolicy  # type: ignore[assignment]

    def __init__(
        self,
        *args: Any,
        batch_size: int,
        n_epochs: int,
        exploration: float,
        policy_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.batch_size, self.n_epochs = batch_size, n_epochs
        self.exploration = exploration  # the share of uniform actions
        super().__init__(*args, policy_kwargs={**(policy_kwargs or {}), "own_critic": False}, **kwargs)

    @property
    def games(self) -> NativeVecEnv:
        return native_env(self.env, type(self).__name__)

    @abstractmethod
    def _remember(self, step: Step) -> Any:
        """What `_losses` needs of one step."""

    @abstractmethod
    def _losses(self, steps: list[Any]) -> Iterable[Tensor]:
        """The loss of each batch of each epoch. The weights are updated between them."""

    def _step(self, env: VecEnv, actions: Actions, scores: Array) -> VecEnvStepReturn:
        """`scores` are those of the actions."""
        return env.step(actions)

    def _look(self, observations: Any) -> tuple[Games, Successors, Array]:
        games = self.policy.afterstates.decode(observations)
        successors = self.policy.afterstates.successors(games)
        return games, successors, successors.scores(self.policy.scorer.logits(successors.features))

    def _play(self, env: VecEnv, callback: BaseCallback) -> Step | None:
        """None if a callback ends the learning."""
        games, successors, scores = self._look(self._last_obs)
        # The best score after Gumbel noise is a sample from the softmax.
        purposeful = (np.random.random(len(games)) >= self.exploration)[successors.rows]
        noisy = scores * purposeful / self.policy.temperature + np.random.gumbel(size=len(scores))
        noisy -= _AVOIDED * self.games.suites.reserved(successors.after)
        chosen = best_children(successors.rows, noisy, np.zeros(len(games), np.int64))
        actions = successors.actions[chosen]
        observations, rewards, dones, infos = self._step(env, actions, scores[chosen])
        require_own_rewards(env, rewards, type(self).__name__)
        if not self._tell(callback, actions, observations, rewards, dones, infos):
            return None
        return Step(games, successors, scores, chosen, rewards, dones, infos)

    def _trainable(self, games: Games) -> Flags:
        return self.policy.afterstates.trainable(games) & ~self.games.suites.reserved(games)

    def _fit(self, games: Games, targets: Array) -> Iterable[Tensor]:
        """Cross-entropy losses that move the sigmoid of each game's logit to its target."""
        rows = np.flatnonzero(self._trainable(games))
        features = self._tensor(self.policy.afterstates.features(games.take(rows)))
        wanted = self._tensor(targets[rows].astype(np.float32))
        for batch in self._batches(len(rows), self.batch_size, self.n_epochs):
            logits = self.policy.scorer(features.index_select(0, batch))
            yield torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted[batch])

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        rollout_buffer.clear()
        callback.on_rollout_start()
        for _ in range(n_rollout_steps):
            step = self._play(env, callback)
            if step is None:
                return False
            rollout_buffer.append(self._remember(step))
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        self._descend({"loss": loss} for loss in self._losses(self.rollout_buffer))
