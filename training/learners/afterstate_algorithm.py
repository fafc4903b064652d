"""What the SB3 algorithms share that fit an `AfterstatePolicy` to targets, with no policy gradient."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from marblegym.agents.core.afterstates import Successors
from marblegym.agents.core.ties import best_children
from marblegym.envs.core.arrays import Array, Flags, Games, Rewards, Rows
from marblegym.training.sb3.afterstate_policy import AfterstatePolicy
from marblegym.training.tasks.training_rewards import TrainingRewards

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


class AfterstateAlgorithm(OnPolicyAlgorithm, ABC):
    """Plays `n_steps` in each game, hands each step to `_remember`, and then makes `n_epochs` passes."""

    policy: AfterstatePolicy  # type: ignore[assignment]

    def __init__(
        self,
        policy: Any,
        env: TrainingRewards,
        *,
        batch_size: int,
        n_epochs: int,
        exploration: float,
        **kwargs: Any,
    ) -> None:
        self.task, self.batch_size, self.n_epochs = env.task, batch_size, n_epochs
        self.exploration = exploration  # the share of uniform actions
        self._steps: list[Any] = []
        unused = {"ent_coef": 0, "vf_coef": 0, "max_grad_norm": 0, "use_sde": False, "sde_sample_freq": -1}
        super().__init__(policy, env, **{"gamma": 1.0, "gae_lambda": 1.0, **unused, **kwargs})

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces = self.observation_space, self.action_space
        policy: Any = self.policy_class(*spaces, self.lr_schedule, **self.policy_kwargs)
        self.policy, self.rollout_buffer = policy.to(self.device), None  # type: ignore[assignment]

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "task", "_steps"]

    @abstractmethod
    def _remember(self, step: Step) -> Any:
        """What `_losses` needs of one step."""

    @abstractmethod
    def _losses(self, steps: list[Any]) -> Iterable[Tensor]:
        """The loss of each batch of each epoch. The weights are updated between them."""

    def _before_step(self, chosen_scores: Array) -> None:
        """Called when the actions are chosen, and not yet played."""

    def _look(self, observations: Any) -> tuple[Games, Successors, Array]:
        games = self.policy.afterstates.decode(observations)
        successors = self.policy.afterstates.successors(games)
        return games, successors, successors.scores(self.policy.scorer.logits(successors.features))

    def _play(self, env: VecEnv) -> Step:
        games, successors, scores = self._look(self._last_obs)
        # The best score after Gumbel noise is a sample from the softmax.
        purposeful = (np.random.random(len(games)) >= self.exploration)[successors.rows]
        noisy = scores * purposeful / self.policy.temperature + np.random.gumbel(size=len(scores))
        noisy -= _AVOIDED * self.task.watch.reserved(successors.after)
        chosen = best_children(successors.rows, noisy, np.zeros(len(games), np.int64))
        self._before_step(scores[chosen])
        self._last_obs, rewards, dones, infos = env.step(successors.actions[chosen])  # type: ignore[assignment]
        self._last_episode_starts = dones
        self.num_timesteps += len(games)
        ended = [infos[row] for row in np.flatnonzero(dones).tolist() if not infos[row].get("droppable")]
        self._update_info_buffer(ended, np.ones(len(ended), bool))
        return Step(games, successors, scores, chosen, rewards, dones, infos)

    def _trainable(self, games: Games) -> Flags:
        return self.policy.afterstates.trainable(games) & ~self.task.watch.reserved(games)

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _fit(self, games: Games, targets: Array) -> Iterable[Tensor]:
        """Cross-entropy losses that move the sigmoid of each game's logit to its target."""
        rows = np.flatnonzero(self._trainable(games))
        features = self._tensor(self.policy.afterstates.features(games.take(rows)))
        wanted, size = self._tensor(targets[rows].astype(np.float32)), min(self.batch_size, len(rows))
        for _ in range(self.n_epochs if size else 0):
            order = np.random.permutation(len(rows))[: len(rows) // size * size]
            for batch in self._tensor(order.reshape(-1, size)):
                logits = self.policy.scorer(features.index_select(0, batch))
                yield torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted[batch])

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        callback.on_rollout_start()
        self._steps = []
        for _ in range(n_rollout_steps):
            step = self._play(env)
            seen = {"actions": step.successors.actions[step.chosen], "new_obs": self._last_obs}
            callback.update_locals(seen | {"rewards": step.rewards, "dones": step.dones, "infos": step.infos})
            if not callback.on_step():
                return False
            self._steps.append(self._remember(step))
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        optimizer, losses = self.policy.optimizer, []
        self._update_learning_rate(optimizer)
        for loss in self._losses(self._steps):
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        self._n_updates += self.n_epochs
        if losses:
            self.logger.record("train/loss", torch.stack(losses).mean().item())

    def predict(  # type: ignore[override]
        self,
        observation: Array,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        """As `MaskablePPO.predict`, so that its callbacks work."""
        return self.policy.predict(observation, state, episode_start, deterministic, action_masks)
