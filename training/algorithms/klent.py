"""KLENT, after Ota, Osa, Omura and Harada (2026): self-play without search, by a regularised policy step.

The network gives a logit and an action value Q for each action. It plays by the improved policy
π' ∝ exp((Q + beta log π) / (alpha + beta)). Then π is fitted to π', and the played action's Q to its
λ-return.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from marblegym.agents.single_agent import SingleAgentSimulator
from marblegym.envs.core.arrays import Array, Flags, Masks, Rewards, join_games
from marblegym.envs.core.rules import Rules, Symmetry
from marblegym.envs.support.errors import UsageError
from marblegym.training.algorithms.base import Outcome, SelfPlayAlgorithm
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
from marblegym.training.sb3.shaping import Shaping
from marblegym.training.sb3.starts import Surprises
from marblegym.training.sb3.vec_env import NativeVecEnv, action_masks, native_env

_POSITION_VALUE_WEIGHT = 0.5  # beside that of the action's value
_SETTLED = 0.1  # of the range of values: a game whose value lies this near to a win or a loss
_LONGEST_CYCLE = 8  # actions
_NO_KEY = -1

# A large game is learnt from long games, in which the geese must be pushed on. A small one can be learnt
# almost position by position, so it gets many short games that begin where the network is wrong. It needs no
# cost for stalling, which would leave a fox that is winning with little reason to finish.
_MOST_PLACEMENTS_OF_A_SMALL_GAME = 20_000_000
_ARGUMENTS = {"learning_rate": 4e-3, "gamma": 0.99, "stall_cost": 0.005}
_SMALL_GAME_ARGUMENTS = {"learning_rate": 8e-3, "gamma": 0.97, "stall_cost": 0.0}
_SMALL_GAME_STARTS = {
    "branch_share": 0.9,
    "scattered_share": 0.15,
    "ending_share": 0.1,
    "surprising_share": 0.35,
    "length": 10,
}


def is_small_game(rules: Rules) -> bool:
    """Whether it is a game for two whose pieces can be placed on the board in few ways."""
    pieces = rules.notation.pieces(rules.start[0])
    placements = math.factorial(len(pieces))
    for alike in Counter(pieces).values():
        placements //= math.factorial(alike)
    return len(rules.players) == 2 and placements <= _MOST_PLACEMENTS_OF_A_SMALL_GAME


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


class Choice(NamedTuple):
    """What the network makes of one position in every game, and the action that is played there."""

    observations: Tensor
    legal: Tensor  # (N, slots)
    improved: Tensor  # π', (N, slots)
    actions: Tensor  # (N, 1)


class Step(NamedTuple):
    """One action in every game. Values are for the side that acted."""

    choice: Choice
    values: Array  # the mean of Q under π'
    expected: Array  # Q of the action
    is_uniform: Flags
    rewards: Rewards  # with the discounted value of a game that was cut off
    discounts: Array  # from the next position's value to this one's; 0 at the end of a game
    is_fitted: Flags  # False for a position of one of our suites


class Targets(NamedTuple):
    """(steps, games)."""

    returns: Array  # for the values of the actions that were played
    values: Array  # for those of the positions


def lambda_returns(steps: list[Step], last_values: Array, trace: float) -> Targets:
    """The trace passes on only how much better than expected an action turned out.

    That takes the luck of the sampling out of the return. The trace ends at a uniform action.
    """
    returns, value_targets = np.empty((2, len(steps), len(last_values)), np.float32)
    ahead = last_values
    for number, step in reversed(list(enumerate(steps))):
        returns[number] = step.rewards + step.discounts * ahead
        surprise = returns[number] - step.expected
        ahead = step.values + trace * ~step.is_uniform * surprise
        value_targets[number] = ahead
    return Targets(returns, value_targets)


def _joined(tables: list[Tensor], blank: float) -> Tensor:
    """One table below the other, each filled up with `blank` to the width of the widest."""
    width = max(table.shape[1] for table in tables)
    return torch.cat([nn.functional.pad(table, (0, width - table.shape[1]), value=blank) for table in tables])


class KLENT(SelfPlayAlgorithm):
    """Self-play that needs no search, only an env: `KLENT("MlpPolicy", env_id).learn(steps)`."""

    policy_aliases = {"MlpPolicy": KlentPolicy, "CnnPolicy": KlentCnnPolicy}  # noqa: RUF012
    policy: KlentPolicy
    surprises: Surprises | None = None  # of the last rollout, for `ExploringStarts`

    @checked
    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate | None = None,
        *,
        final_learning_rate: Weight | None = 0.0,
        alpha: Weight = 0.01,
        beta: Positive = 0.1,
        exploration: Share = 0.3,
        drop_share: Share = 0.0,
        n_steps: Count = 4,
        batch_size: BatchSize = 2048,
        n_epochs: Count = 1,
        gamma: Share | None = None,
        gae_lambda: Share = 0.85,
        value_weight: Weight = 8.0,
        stall_cost: StallCost | None = None,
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
            learning_rate: a number, or an SB3 schedule; by default 0.004, or 0.008 in a small game for two.
            final_learning_rate: a number falls to this over the second half of `learn`; None keeps it.
            alpha: the weight of the entropy in the improved policy.
            beta: the weight of its divergence from the present policy, which makes each step small.
            exploration: in every other game, the share of actions that are uniform among the legal ones.
            drop_share: the chance at each step that a game whose result looks settled is cut off.
            n_steps: the actions in each game between two updates.
            batch_size: the positions in each gradient step.
            n_epochs: the passes over each rollout.
            gamma: the discount for each action; by default 0.99, or 0.97 in a small game for two.
            gae_lambda: the trace of the λ-returns.
            value_weight: the weight of the values' loss beside the policy's.
            stall_cost: what the first player pays the second for each action, so that shuffling is not safe;
                by default 0.005, or 0 in a small game.
            max_actions: a game for two is cut off after so many, and keeps its value.
            n_envs: with an id, the number of games; 2,048 by default.
            env_kwargs: with an id, its options.
            policy_kwargs: as for `SharedPolicy`, such as `net_arch`.
            **kwargs: as for any SB3 algorithm, such as `tensorboard_log`, `seed` and `device`.
        """
        env = self._set_up_self_play(env, n_envs, env_kwargs, max_actions, final_learning_rate)
        defaults = _ARGUMENTS
        games = getattr(env, "unwrapped", None)
        if isinstance(games, NativeVecEnv) and games.plays_both_sides:
            defaults = self.default_arguments(games.rules)
        learning_rate = defaults["learning_rate"] if learning_rate is None else learning_rate
        gamma = defaults["gamma"] if gamma is None else gamma
        self.stall_cost = defaults["stall_cost"] if stall_cost is None else stall_cost
        self.exploration = exploration
        self.drop_share = drop_share
        self.value_weight = value_weight
        self.batch_size = batch_size
        self.n_epochs = n_epochs
        policy_kwargs = {**(policy_kwargs or {}), "alpha": alpha, "beta": beta}
        super().__init__(
            policy, env, learning_rate, n_steps, gamma, gae_lambda, policy_kwargs=policy_kwargs, **kwargs
        )

    @classmethod
    def default_arguments(cls, rules: Rules) -> dict[str, Any]:
        return dict(_SMALL_GAME_ARGUMENTS if is_small_game(rules) else _ARGUMENTS)

    @classmethod
    def default_starts(cls, rules: Rules) -> dict[str, Any]:
        return dict(_SMALL_GAME_STARTS) if is_small_game(rules) else super().default_starts(rules)

    def _setup_model(self) -> None:
        super()._setup_model()
        # The keys of each game's last positions, the newest first
        self._line = np.full((_LONGEST_CYCLE, self.n_envs), _NO_KEY)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "surprises", "_line", "_targets"]

    def _improve(self, observations: Tensor, legal: Tensor) -> tuple[Tensor, Tensor, Array]:
        """π' and Q for the legal actions, and each position's value under them."""
        prior_logits, action_values, _ = self.policy.action_values(observations, legal, legal)
        improved = self.policy.improved(prior_logits, action_values).softmax(dim=1)
        values = (improved * action_values).sum(dim=1)
        return improved, action_values, values.cpu().numpy()

    def _values(self, observations: Any, masks: Masks) -> Array:
        legal = legal_actions(masks).to(self.device)
        _, _, values = self._improve(self._tensor(observations), legal)
        return values

    def _symmetries(self, env: VecEnv) -> list[Symmetry]:
        """Empty unless the env is all ours: a user's wrapper or an opponent may tell left from right."""
        inner = env.venv if isinstance(env, Shaping) else env
        if type(inner) is not NativeVecEnv or isinstance(inner.simulator, SingleAgentSimulator):
            return []
        return inner.game_symmetries

    def _image(self, choice: Choice, symmetry: Symmetry) -> Choice:
        """The choice that was just played, as it looks under the symmetry."""
        games = native_env(self.env, "KLENT")
        images = games.rules.transform(games.last_step.before, symmetry)
        observations = self._tensor(games.rules.observe(images, games.simulator.observation)[0])
        image_of = self._tensor(np.append(symmetry.actions, NO_ACTION))  # NO_ACTION indexes the last entry
        return Choice(observations, image_of[choice.legal], choice.improved, image_of[choice.actions])

    def _unwanted(self, expected: Array) -> Flags | None:
        """Some of the games that look settled, as little is left to learn in them."""
        if not self.drop_share:
            return None
        games = native_env(self.env, "drop_share")
        if not self._learns_results(games):
            raise UsageError("drop_share needs an env that pays only for wins and losses")
        chances = expected if len(games.rules.players) == 1 else (expected + 1) / 2
        is_settled = np.minimum(chances, 1 - chances) < _SETTLED
        unwanted: Flags = is_settled & (np.random.random(len(chances)) < self.drop_share)
        return unwanted

    def _closes_cycle(self, is_first: Flags, is_best: Flags, outcome: Outcome) -> Flags:
        """The games that have come back to a position by best actions only, with no reward on the way.

        The policy would go round there for ever, so that is worth 0. Bootstrapping would show it only by the
        discount, which is far less than the network's error.
        """
        games = self.games
        if games is None or not games.plays_both_sides or self.stall_cost:
            return np.zeros(self.n_envs, bool)
        line = self._line
        line[1:] = np.where(is_first, _NO_KEY, line[:-1])
        line[0] = games.rules.keys(games.last_step.before, symmetric=False)
        line[:, ~is_best | (outcome.rewards != 0)] = _NO_KEY
        closes: Flags = (line == games.rules.keys(games.last_step.after, symmetric=False)).any(axis=0)
        line[:, closes] = _NO_KEY
        return closes

    def _step(self, env: VecEnv, callback: BaseCallback) -> Step | None:
        """None if a callback ends the learning."""
        observations = self._tensor(self._last_obs)
        legal = legal_actions(action_masks(env)).to(self.device)
        improved, action_values, values = self._improve(observations, legal)

        # Narrow wins are found only by many uniform actions, and long ones are reached only without any.
        explores = np.arange(self.n_envs) % 2 == 0
        is_uniform = explores & (np.random.random(self.n_envs) < self.exploration)
        weights = torch.where(self._tensor(is_uniform[:, None]), legal != NO_ACTION, improved)
        slots = sample(weights)
        actions = legal.gather(1, slots)
        expected = action_values.gather(1, slots)[:, 0].cpu().numpy()
        is_best = (slots == improved.argmax(dim=1, keepdim=True))[:, 0].cpu().numpy()
        is_first = np.asarray(self._last_episode_starts)

        outcome = self._play(env, actions[:, 0].cpu().numpy(), callback, self._unwanted(expected))
        if outcome is None:
            return None
        goes_round = self._closes_cycle(is_first, is_best, outcome)
        rewards = outcome.bootstrapped(self._values) * ~goes_round
        discounts = outcome.discounts * ~(outcome.dones | goes_round)
        is_fitted = np.ones(self.n_envs, bool)
        if self.games:
            is_fitted = ~self.games.suites.reserved(self.games.last_step.before)
        choice = Choice(observations, legal, improved, actions)
        return Step(choice, values, expected, is_uniform, rewards, discounts, is_fitted)

    @torch.no_grad()
    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        self.policy.set_training_mode(False)
        rollout_buffer.clear()
        callback.on_rollout_start()
        symmetries = self._symmetries(env)
        played = []
        for _ in range(n_rollout_steps):
            step = self._step(env, callback)
            if step is None:
                return False
            if self.games:
                played.append(self.games.last_step.before)
            number = np.random.randint(len(symmetries)) if symmetries else 0
            if number:  # the first is the identity
                step = step._replace(choice=self._image(step.choice, symmetries[number]))
            rollout_buffer.append(step)

        last_values = self._values(self._last_obs, action_masks(env))
        self._targets = lambda_returns(rollout_buffer, last_values, self.gae_lambda)
        if played:
            errors = np.abs(self._targets.returns - [step.expected for step in rollout_buffer])
            self.surprises = Surprises(join_games(played), errors.ravel())
        self._end_rollout(callback)
        return True

    def _losses(self, steps: list[Step]) -> Iterator[dict[str, Tensor]]:
        returns, value_targets = map(self._tensor, self._targets)
        choices = Choice(
            torch.cat([step.choice.observations for step in steps]),
            _joined([step.choice.legal for step in steps], NO_ACTION),
            _joined([step.choice.improved for step in steps], 0),
            torch.cat([step.choice.actions for step in steps]),
        )
        is_fitted = np.concatenate([step.is_fitted for step in steps])
        fitted = self._tensor(np.flatnonzero(is_fitted))
        for places in self._batches(len(fitted), self.batch_size, self.n_epochs):
            rows = fitted[places]
            batch = Choice(*(column.index_select(0, rows) for column in choices))
            prior_logits, action_values, values = self.policy.action_values(
                batch.observations, batch.legal, batch.actions
            )
            policy_loss = cross_entropy(prior_logits, batch.improved)
            action_value_loss = mse_loss(action_values[:, 0], returns.take(rows))
            position_value_loss = mse_loss(values, value_targets.take(rows))
            value_loss = action_value_loss + _POSITION_VALUE_WEIGHT * position_value_loss
            loss = policy_loss + self.value_weight * value_loss
            yield {"loss": loss, "policy_loss": policy_loss, "value_loss": value_loss}

    def train(self) -> None:
        self._descend(self._losses(self.rollout_buffer))
