"""Gumbel AlphaZero: play by search, then fit the network to what the search found. It knows no game."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from marblegym.agents.networks.torch_module import ModuleEvaluator
from marblegym.agents.search.guides import check_guide
from marblegym.agents.search.simulations import SearchResult, TreeSearch
from marblegym.envs.core.arrays import Array, Flags, GameArray, Rewards, join_games
from marblegym.envs.core.rules import outcomes
from marblegym.envs.support.errors import UsageError
from marblegym.training.algorithms.base import Outcome, SelfPlayAlgorithm
from marblegym.training.algorithms.legal_actions import NO_ACTION, legal_actions
from marblegym.training.sb3.arguments import (
    BatchSize,
    Count,
    LearningRate,
    Share,
    StallCost,
    Weight,
    checked,
)
from marblegym.training.sb3.make_env import CHANGED_OBSERVATIONS
from marblegym.training.sb3.shaping import require_own_rewards, shaping_of
from marblegym.training.sb3.vec_env import NativeVecEnv, native_env


class Step(NamedTuple):
    """One action in every game. Values are for the side that acted."""

    games: GameArray
    action_weights: Array
    values: Array  # the search's
    rewards: Rewards
    discounts: Array  # from the next position's value to this one's; 0 at the end of a game
    truncated: Flags


class Examples(NamedTuple):
    observations: Tensor
    legal: Tensor  # (N, slots)
    action_weights: Tensor  # (N, slots)
    values: Tensor


def value_targets(steps: list[Step], trace: float) -> Array:
    """(steps, games): TD(λ) over the search's values. Where nothing follows, the search's value stands."""
    targets = np.array([step.values for step in steps])
    for number, step in reversed(list(enumerate(steps))):
        is_last = number == len(steps) - 1
        ahead = step.rewards + step.discounts * (0 if is_last else targets[number + 1])
        unknown = step.truncated | ((step.discounts != 0) & is_last)
        targets[number] += trace * ~unknown * (ahead - step.values)
    return targets


@contextlib.contextmanager
def _search_threads() -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """PyTorch's threads each search their own games, which scales better than sharing each product."""
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(count) as pool:
            yield pool, count
    finally:
        torch.set_num_threads(count)


class AlphaZero(SelfPlayAlgorithm):
    """Self-play by tree search, from the rules alone: `AlphaZero("MlpPolicy", env_id).learn(steps)`."""

    @checked
    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate = 3e-3,
        *,
        final_learning_rate: Weight | None = 0.0,
        simulations: Annotated[int, Field(ge=2, le=10_000)] = 8,
        n_steps: Count = 8,
        batch_size: BatchSize = 1024,
        n_epochs: Count = 1,
        gamma: Share = 0.99,
        gae_lambda: Share = 0.9,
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
            policy: "MlpPolicy", "CnnPolicy" or a subclass of `SharedPolicy`.
            env: an id, whose starts are then varied, or `make_vec_env(id, n, side="both")`.
            learning_rate: a number, or an SB3 schedule.
            final_learning_rate: a number falls to this over the second half of `learn`; None keeps it.
            simulations: those of the search for each action.
            n_steps: the actions in each game between two updates.
            batch_size: the positions in each gradient step.
            n_epochs: the passes over each rollout.
            gamma: the discount for each action.
            gae_lambda: the trace of the value's target, which is TD(λ) over the search's values.
            value_weight: the weight of the value's loss beside the policy's.
            stall_cost: what the first player pays the second for each action, so that shuffling is not safe.
            max_actions: a game for two is cut off after so many, and keeps its value.
            n_envs: with an id, the number of games; 2,048 by default.
            env_kwargs: with an id, its options.
            policy_kwargs: for `SharedPolicy`, such as `net_arch` or `module`.
            **kwargs: as for any SB3 algorithm, such as `tensorboard_log`, `seed` and `device`.
        """
        env = self._set_up_self_play(env, n_envs, env_kwargs, stall_cost, max_actions, final_learning_rate)
        self.simulations, self.value_weight = simulations, value_weight
        self.batch_size, self.n_epochs = batch_size, n_epochs
        policy_kwargs = {"bounded_values": True, **(policy_kwargs or {})}
        super().__init__(
            policy, env, learning_rate, n_steps, gamma, gae_lambda, policy_kwargs=policy_kwargs, **kwargs
        )

    def _setup_model(self) -> None:
        if self.env is not None:
            games = native_env(self.env, "AlphaZero")
            if len(games.rules.players) > 1 and not games.plays_both_sides:
                raise UsageError('AlphaZero plays both sides; give side="both", and no opponent')
        super()._setup_model()
        if self.games and self.policy.module is not None:
            self._check_module(self.games)

    def _check_module(self, games: NativeVecEnv) -> None:
        """The search would take its probabilities for logits, or cut off its values."""
        assert self.policy.module is not None
        evaluator = ModuleEvaluator(self.policy.module).with_observation(
            games.simulator.observation, fixed=True
        )
        evaluator.check(games.rules)
        check_guide(evaluator, games.rules, int(games.rules.to_act(games.rules.start)[0]))

    def _learns_results(self, games: NativeVecEnv) -> bool:
        return True

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        games = native_env(env, "AlphaZero")
        self.policy.set_training_mode(False)
        rollout_buffer.clear()
        callback.on_rollout_start()
        for _ in range(n_rollout_steps):
            if not np.array_equal(self._last_obs, games.simulator.observe()[0]):  # type: ignore[arg-type]
                raise UsageError(CHANGED_OBSERVATIONS)
            found = self._search(games)
            outcome = self._play(env, found.actions, callback)
            if outcome is None:
                return False
            require_own_rewards(env, outcome.paid, "AlphaZero")
            rollout_buffer.append(self._step(games, found, outcome))
        self._end_rollout(callback)
        return True

    def _final_values(self, finished: GameArray, sides: Array) -> Rewards:
        """What finished games are worth to these sides."""
        assert self.games and self.env
        results = outcomes(self.games.rules, finished)[np.arange(len(finished)), sides]
        shaping = shaping_of(self.env)
        values: Rewards = results + shaping.final_bonus(finished) if shaping else results
        return values

    def _search(self, games: NativeVecEnv) -> SearchResult:
        rules, simulator = games.rules, games.simulator
        search = TreeSearch(
            rules,
            functools.partial(self.policy.evaluate_games, rules),
            self.simulations,
            explore=True,
            discount=self.gamma,
            stall_cost=self.stall_cost,
            last_rewards=lambda finished: self._final_values(finished, rules.to_act(finished)),
        )
        seeds = simulator.draw(simulator.every_row)
        with _search_threads() as (pool, count):
            parts = list(
                pool.map(
                    search.__call__, np.array_split(simulator.games, count), np.array_split(seeds, count)
                )
            )
        return SearchResult(*map(np.concatenate, zip(*parts, strict=True)))

    def _step(self, games: NativeVecEnv, found: SearchResult, outcome: Outcome) -> Step:
        """Its rewards are those that the search counts, whichever the env pays."""
        played = games.last_step
        rewards = (self.stall_cost * (2 * played.movers - 1)).astype(np.float32)
        ended = np.flatnonzero(outcome.dones & ~outcome.truncated)
        rewards[ended] += self.gamma * self._final_values(played.after.take(ended), played.movers[ended])
        discounts = outcome.discounts * ~outcome.dones
        return Step(played.before, found.action_weights, found.values, rewards, discounts, outcome.truncated)

    def _examples(self, steps: list[Step]) -> Examples:
        """Each position under a random symmetry. Those of our suites are left out."""
        env = native_env(self.env, "AlphaZero")
        rules, symmetries = env.rules, env.rules.symmetries()
        games = join_games([step.games for step in steps])
        weights = np.concatenate([step.action_weights for step in steps])
        kept = np.random.permutation(np.flatnonzero(~env.suites.reserved(games)))
        groups = np.array_split(kept, len(symmetries))
        images = [
            rules.transform(games.take(rows), turn) for rows, turn in zip(groups, symmetries, strict=True)
        ]
        observations, masks = rules.observe(join_games(images), env.simulator.observation)
        legal = legal_actions(masks).numpy()
        # For each legal action of an image, the action that it is the image of.
        originals = np.array([np.argsort(symmetry.actions) for symmetry in symmetries])
        symmetry_of_row = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
        legal_weights = weights[kept[:, None], originals[symmetry_of_row[:, None], legal]] * (
            legal != NO_ACTION
        )
        values = value_targets(steps, self.gae_lambda).ravel()[kept]
        return Examples(*map(self._tensor, (observations, legal, legal_weights, values)))

    def _losses(self, examples: Examples) -> Iterator[dict[str, Tensor]]:
        for rows in self._batches(len(examples.values), self.batch_size, self.n_epochs):
            batch = Examples(*(column.index_select(0, rows) for column in examples))
            logits, values = self.policy.legal_outputs(batch.observations, batch.legal)
            policy_loss = torch.nn.functional.cross_entropy(logits, batch.action_weights)
            value_loss = torch.nn.functional.mse_loss(values, batch.values)
            loss = policy_loss + self.value_weight * value_loss
            yield {"loss": loss, "policy_loss": policy_loss, "value_loss": value_loss}

    def train(self) -> None:
        self._descend(self._losses(self._examples(self.rollout_buffer)))
