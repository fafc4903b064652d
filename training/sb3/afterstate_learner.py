"""What the SB3 algorithms share that fit an `AfterstatePolicy` to targets, with no policy gradient."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import MaybeCallback, Schedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from marblegym.agents.learned.afterstates import Options
from marblegym.agents.search.ties import best_children
from marblegym.envs.rules.arrays import Array, Flags, Games, Rewards, Rows
from marblegym.training.sb3.afterstate_policy import AfterstatePolicy

_AVOIDED = 1e4  # outweighs any score


class Step(NamedTuple):
    """One step of every game."""

    games: Games
    options: Options
    scores: Array  # of the options, for the mover
    chosen: Rows  # among the options
    rewards: Rewards
    dones: Flags
    infos: list[dict[str, Any]]


def nothing(games: Games) -> Flags:
    return np.zeros(len(games), bool)


class AfterstateLearner(BaseAlgorithm, ABC):
    """Plays `n_steps` in each game, hands each step to `_remember`, and then makes `n_epochs` passes."""

    policy: AfterstatePolicy
    env: VecEnv

    def __init__(
        self,
        policy: type[AfterstatePolicy],
        env: VecEnv,
        learning_rate: float | Schedule,
        *,
        n_steps: int,
        batch_size: int,
        n_epochs: int,
        exploration: float,
        reserved: Callable[[Games], Flags] = nothing,
        **kwargs: Any,
    ) -> None:
        super().__init__(policy, env, learning_rate, support_multi_env=True, **kwargs)
        self.n_steps, self.batch_size, self.n_epochs = n_steps, batch_size, n_epochs
        self.exploration = exploration  # the share of uniform actions
        self.reserved = reserved  # positions to keep away from, and never to fit
        self._setup_model()

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces = self.observation_space, self.action_space
        policy: Any = self.policy_class(*spaces, self.lr_schedule, **self.policy_kwargs)
        self.policy = policy.to(self.device)

    dump_logs = OnPolicyAlgorithm.dump_logs  # it reads only what every algorithm has

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "reserved"]

    @abstractmethod
    def _remember(self, step: Step) -> Any:
        """What `_losses` needs of one step."""

    @abstractmethod
    def _losses(self, steps: list[Any]) -> Iterable[Tensor]:
        """The loss of each batch of each epoch. The weights are updated between them."""

    def _before_step(self, chosen_scores: Array) -> None:
        """Called when the actions are chosen, and not yet played."""

    def _look(self, observations: Any) -> tuple[Games, Options, Array]:
        games = self.policy.afterstates.decode(observations)
        options = self.policy.afterstates.options(games)
        return games, options, self.policy.scorer.judge(options)

    def _play(self) -> Step:
        games, options, scores = self._look(self._last_obs)
        # The best score after Gumbel noise is a sample from the softmax.
        purposeful = (np.random.random(len(games)) >= self.exploration)[options.rows]
        noisy = scores * purposeful / self.policy.temperature + np.random.gumbel(size=len(scores))
        noisy -= _AVOIDED * self.reserved(options.after)
        chosen = best_children(options.rows, noisy, np.zeros(len(games), np.int64))
        self._before_step(scores[chosen])
        self._last_obs, rewards, dones, infos = self.env.step(options.actions[chosen])  # type: ignore[assignment]
        self._last_episode_starts = dones
        self.num_timesteps += len(games)
        ended = [infos[row] for row in np.flatnonzero(dones).tolist() if not infos[row].get("droppable")]
        self._update_info_buffer(ended, np.ones(len(ended), bool))
        return Step(games, options, scores, chosen, rewards, dones, infos)

    def _trainable(self, games: Games) -> Flags:
        return self.policy.afterstates.trainable(games) & ~self.reserved(games)

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _fit_chances(self, games: Games, chances: Array) -> Iterable[Tensor]:
        """Cross-entropy losses that move the sigmoid of each game's logit to its chance."""
        rows = np.flatnonzero(self._trainable(games))
        features = self._tensor(self.policy.afterstates.features(games.take(rows)))
        targets, size = self._tensor(chances[rows].astype(np.float32)), min(self.batch_size, len(rows))
        for _ in range(self.n_epochs if size else 0):
            order = np.random.permutation(len(rows))[: len(rows) // size * size]
            for batch in self._tensor(order.reshape(-1, size)):
                logits = self.policy.scorer(features.index_select(0, batch))
                yield torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[batch])

    def _update(self, steps: list[Any]) -> None:
        optimizer, losses = self.policy.optimizer, []
        self._update_learning_rate(optimizer)
        for loss in self._losses(steps):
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

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = None,
        tb_log_name: str = "run",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        last_step, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        callback.on_training_start(locals(), globals())
        while self.num_timesteps < last_step:
            callback.on_rollout_start()
            steps = []
            for _ in range(self.n_steps):
                step = self._play()
                seen = {"actions": step.options.actions[step.chosen], "new_obs": self._last_obs}
                callback.update_locals(
                    seen | {"rewards": step.rewards, "dones": step.dones, "infos": step.infos}
                )
                if not callback.on_step():
                    callback.on_training_end()
                    return self
                steps.append(self._remember(step))
            callback.on_rollout_end()
            self._update_current_progress_remaining(self.num_timesteps, last_step)
            self._update(steps)
        callback.on_training_end()
        return self
