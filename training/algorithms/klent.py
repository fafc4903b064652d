"""KLENT, after Ota, Osa, Omura and Harada (2026): self-play without search, by a regularised policy step.

The network gives a logit and an action value Q for each action. It plays by the improved policy
π' ∝ exp((Q + beta log π) / (alpha + beta)). Then π is fitted to π', and the played action's Q to its
λ-return.
"""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from marblegym.envs.core.arrays import Array, Flags, Rewards
from marblegym.envs.support.errors import UsageError
from marblegym.training.algorithms.base import SelfPlayAlgorithm
from marblegym.training.algorithms.legal_actions import (
    NO_ACTION,
    chosen_outputs,
    legal_actions,
    sample,
)
from marblegym.training.algorithms.policy import Outputs, SharedCnnPolicy, SharedPolicy
from marblegym.training.sb3.arguments import (
    BatchSize,
    Count,
    LearningRate,
    Positive,
    Share,
    StallCost,
    Weight,
    checked,
)
from marblegym.training.sb3.vec_env import action_masks

X = {k[2:]: float(v) for k, v in os.environ.items() if k.startswith("X_")}


class ActionValues(NamedTuple):
    """For a table of legal actions (N, slots)."""

    prior_logits: Tensor  # of π
    action_values: Tensor
    values: Tensor  # (N,)


class KlentPolicy(SharedPolicy):
    """After the logits and the value, its last layer has each action's advantage. It plays by π'."""

    def __init__(self, *args: Any, alpha: float, beta: float, **kwargs: Any) -> None:
        if kwargs.get("module"):
            raise UsageError("KLENT needs action values, so give a features_extractor_class and not a module")
        if kwargs.get("bounded_values"):
            raise UsageError("KLENT learns any rewards, so its values are not bounded")
        self.alpha, self.beta = alpha, beta
        super().__init__(*args, **kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"alpha": self.alpha, "beta": self.beta}

    def stored_settings(self) -> dict[str, Any]:
        return super().stored_settings() | {"improvement": {"alpha": self.alpha, "beta": self.beta}}

    def _output_size(self) -> int:
        return 2 * self.num_actions + 1

    def action_values(self, observations: Tensor, legal: Tensor, valued: Tensor) -> ActionValues:
        """Logits for the actions in `legal`, and values for those in `valued`."""
        value_unit = legal.new_full((len(legal), 1), self.num_actions)
        advantage_units = torch.where(valued == NO_ACTION, NO_ACTION, valued + self.num_actions + 1)
        units = torch.cat([legal, value_unit, advantage_units], dim=1)
        outputs = chosen_outputs(self.joint[-1], self._hidden(observations, self.bfloat16_setting), units)
        logits, value, advantages = outputs.split([legal.shape[1], 1, valued.shape[1]], dim=1)
        return ActionValues(logits, value + advantages, value[:, 0])

    def improved(self, prior_logits: Tensor, action_values: Tensor) -> Tensor:
        """The logits of π'."""
        return (action_values + self.beta * prior_logits) / (self.alpha + self.beta)

    def legal_outputs(self, observations: Tensor, legal: Tensor) -> Outputs:
        prior_logits, action_values, values = self.action_values(observations, legal, legal)
        return Outputs(self.improved(prior_logits, action_values), values)

    def logits_and_values(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.joint[-1](self._hidden(observations, bfloat16=False))
        prior_logits, value, advantages = outputs.split([self.num_actions, 1, self.num_actions], dim=1)
        return self.improved(prior_logits, value + advantages), value[:, 0]


class KlentCnnPolicy(SharedCnnPolicy, KlentPolicy):
    pass


class Step(NamedTuple):
    """One action in every game. Values are for the side that acted."""

    observations: Tensor
    legal: Tensor  # (N, slots)
    improved: Tensor  # π', (N, slots)
    actions: Tensor  # (N, 1)
    values: Array  # the mean of Q under π'
    expected: Array  # Q of the action
    uniform: Flags
    rewards: Rewards  # with the discounted value of a game that was cut off
    discounts: Array  # from the next position's value to this one's; 0 at the end of a game
    fitted: Flags  # False for a position of one of our suites


def lambda_returns(steps: list[Step], last_values: Array, trace: float) -> tuple[Array, Array]:
    """(steps, games): the targets of the actions' values, and those of the positions'.

    The trace passes on only an action's surprise, so an exploring one does not drag down those before it.
    """
    returns, value_targets = np.empty((2, len(steps), len(last_values)), np.float32)
    ahead = last_values
    for number, step in reversed(list(enumerate(steps))):
        returns[number] = step.rewards + step.discounts * ahead
        base = step.expected if X.get("CV", 1) else step.values
        ahead = step.values + trace * (~step.uniform if X.get("CUT", 1) else 1) * (returns[number] - base)
        value_targets[number] = ahead
    return returns, value_targets


def _joined(tables: list[Tensor], blank: float) -> Tensor:
    width = max(table.shape[1] for table in tables)
    return torch.cat([nn.functional.pad(table, (0, width - table.shape[1]), value=blank) for table in tables])


class KLENT(SelfPlayAlgorithm):
    """Self-play that needs no search, only an env: `KLENT("MlpPolicy", env_id).learn(steps)`."""

    policy_aliases = {"MlpPolicy": KlentPolicy, "CnnPolicy": KlentCnnPolicy}  # noqa: RUF012
    policy: KlentPolicy

    @checked
    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate = 2e-3,
        *,
        final_learning_rate: Weight | None = 0.0,
        alpha: Weight = 0.01,
        beta: Positive = 0.1,
        exploration: Share = 0.05,
        n_steps: Count = 16,
        batch_size: BatchSize = 2048,
        n_epochs: Count = 1,
        gamma: Share = 0.99,
        gae_lambda: Share = 0.85,
        value_weight: Weight = 4.0,
        stall_cost: StallCost = 0.005,
        max_actions: Count = 50,
        n_envs: Count | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        policy_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """Make a model.

        Args:
            policy: "MlpPolicy" or "CnnPolicy".
            env: an id, whose starts are then varied, or a `VecEnv`, as of `make_vec_env(id, n, side="both")`.
            learning_rate: a number, or an SB3 schedule.
            final_learning_rate: a number falls to this over the second half of `learn`; None keeps it.
            alpha: the weight of the entropy in the improved policy.
            beta: the weight of its divergence from the present policy, which makes each step small.
            exploration: the share of actions that are uniform among the legal ones.
            n_steps: the actions in each game between two updates.
            batch_size: the positions in each gradient step.
            n_epochs: the passes over each rollout.
            gamma: the discount for each action.
            gae_lambda: the trace of the λ-returns.
            value_weight: the weight of the values' loss beside the policy's.
            stall_cost: what the first player pays the second for each action, so that shuffling is not safe.
            max_actions: a game for two is cut off after so many, and keeps its value.
            n_envs: with an id, the number of games; 2,048 by default.
            env_kwargs: with an id, its options.
            policy_kwargs: as for `SharedPolicy`, such as `net_arch`.
            **kwargs: as for any SB3 algorithm, such as `tensorboard_log`, `seed` and `device`.
        """
        env = self._set_up_self_play(env, n_envs, env_kwargs, stall_cost, max_actions, final_learning_rate)
        self.exploration, self.value_weight = exploration, value_weight
        self.batch_size, self.n_epochs = batch_size, n_epochs
        policy_kwargs = {**(policy_kwargs or {}), "alpha": alpha, "beta": beta}
        super().__init__(
            policy, env, learning_rate, n_steps, gamma, gae_lambda, policy_kwargs=policy_kwargs, **kwargs
        )

    def _improve(self, observations: Tensor, legal: Tensor) -> tuple[Tensor, Tensor, Array]:
        """π' and Q for the legal actions, and each position's value under them."""
        prior_logits, action_values, _ = self.policy.action_values(observations, legal, legal)
        improved = self.policy.improved(prior_logits, action_values).softmax(dim=1)
        return improved, action_values, (improved * action_values).sum(dim=1).cpu().numpy()

    def _values(self, observations: Any, masks: Any) -> Array:
        legal = legal_actions(np.asarray(masks)).to(self.device)
        return self._improve(self._tensor(np.asarray(observations)), legal)[2]

    @torch.no_grad()
    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        self.policy.set_training_mode(False)
        rollout_buffer.clear()
        callback.on_rollout_start()
        for _ in range(n_rollout_steps):
            observations, legal = (
                self._tensor(self._last_obs),
                legal_actions(action_masks(env)).to(self.device),
            )
            improved, action_values, values = self._improve(observations, legal)
            uniform = torch.rand(self.n_envs, 1, device=self.device) < self.exploration
            slots = sample(torch.where(uniform, legal != NO_ACTION, improved))
            actions, expected = legal.gather(1, slots), action_values.gather(1, slots)[:, 0].cpu().numpy()
            outcome = self._play(env, actions[:, 0].cpu().numpy(), callback)
            if outcome is None:
                return False
            rewards, truncated = outcome.rewards.copy(), outcome.truncated
            if truncated.any():
                last_values = self._values(outcome.last_observations, outcome.last_masks)
                rewards[truncated] += outcome.discounts[truncated] * last_values
            discounts, games = outcome.discounts * ~outcome.dones, self.games
            fitted = ~games.suites.reserved(games.last_step.before) if games else np.ones(self.n_envs, bool)
            rollout_buffer.append(
                Step(
                    observations,
                    legal,
                    improved,
                    actions,
                    values,
                    expected,
                    uniform[:, 0].numpy(),
                    rewards,
                    discounts,
                    fitted,
                )
            )
        self._end_rollout(callback)
        return True

    def _losses(self, steps: list[Step]) -> Iterator[dict[str, Tensor]]:
        assert self.env is not None
        with torch.no_grad():
            last_values = self._values(self._last_obs, action_masks(self.env))
        returns, value_targets = lambda_returns(steps, last_values, self.gae_lambda)
        columns = (
            torch.cat([step.observations for step in steps]),
            _joined([step.legal for step in steps], NO_ACTION),
            _joined([step.improved for step in steps], 0),
            torch.cat([step.actions for step in steps]),
            self._tensor(returns.ravel()),
            self._tensor(value_targets.ravel()),
        )
        fitted = self._tensor(np.flatnonzero(np.concatenate([step.fitted for step in steps])))
        for rows in self._batches(len(fitted), self.batch_size, self.n_epochs):
            observations, legal, improved, actions, wanted, wanted_values = (
                column.index_select(0, fitted[rows]) for column in columns
            )
            prior_logits, action_values, values = self.policy.action_values(observations, legal, actions)
            policy_losses = -(improved * prior_logits.log_softmax(dim=1)).sum(dim=1)
            value_losses = (action_values[:, 0] - wanted).square() + X.get("VW", 0.5) * (
                values - wanted_values
            ).square()
            policy_loss, value_loss = policy_losses.mean(), value_losses.mean()
            loss = policy_loss + self.value_weight * value_loss
            yield {"loss": loss, "policy_loss": policy_loss, "value_loss": value_loss}

    def train(self) -> None:
        self._descend(self._losses(self.rollout_buffer))
