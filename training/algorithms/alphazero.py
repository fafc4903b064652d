"""Gumbel AlphaZero, after Danihelka and others (2022). It knows no game.

Each action of a rollout is chosen by a small tree search. Then the policy is fitted to the search's improved
policy, and the value to a λ-return over the search's values.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from marblegym.agents.core.retrograde import KeyIndex
from marblegym.agents.networks.torch_module import ModuleEvaluator
from marblegym.agents.search.search_agent import check_guide
from marblegym.agents.search.simulations import SearchResult, TreeSearch
from marblegym.envs.core.arrays import Array, Flags, GameArray, Rewards, join_games
from marblegym.envs.core.rules import Rules, outcomes
from marblegym.envs.support.errors import UsageError
from marblegym.training.algorithms.base import Outcome, SelfPlayAlgorithm
from marblegym.training.algorithms.legal_actions import NO_ACTION, legal_actions, spread_logits
from marblegym.training.algorithms.policy import LegalLogits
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

_MOST_CACHED = 1 << 18  # positions, in each thread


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
        if number == len(steps) - 1:
            returns = step.rewards
            has_return = ~step.truncated & (step.discounts == 0)
        else:
            returns = step.rewards + step.discounts * targets[number + 1]
            has_return = ~step.truncated
        targets[number] += trace * has_return * (returns - step.values)
    return targets


def _widened(table: Array, used_rows: int, slots: int) -> Array:
    wider = np.empty((len(table), slots), table.dtype)
    wider[:used_rows] = NO_ACTION
    wider[:used_rows, : table.shape[1]] = table[:used_rows]
    return wider


class EvaluationCache:
    """Asks the network about each position once, for as long as its weights stay the same.

    A search meets much of the tree of the search before it, and in a small game the trees of other games.
    """

    def __init__(self, rules: Rules, evaluate: Callable[[GameArray], LegalLogits], capacity: int) -> None:
        self.rules = rules
        self.evaluate = evaluate
        self.capacity = capacity
        self.index = KeyIndex(capacity)
        # Only the legal actions are kept: copying a logit for every action costs what the cache saves.
        self.legal = np.empty((capacity, 0), np.int16)
        self.logits = np.empty((capacity, 0), np.float32)
        self.values = np.empty(capacity, np.float32)

    def __call__(self, games: GameArray) -> tuple[Array, Array]:
        """As `SharedPolicy.evaluate_games`."""
        if len(games) > self.capacity:
            legal, logits, values = self.evaluate(games)
            return spread_logits(legal, logits, self.rules.num_actions), values
        if self.index.count + len(games) > self.capacity:
            self.index = KeyIndex(self.capacity)
        known = self.index.count
        numbers, new_rows = self.index.add(self.rules.keys(games, symmetric=False))
        if len(new_rows):
            self._store(known, self.evaluate(games.take(new_rows)))
        legal = self.legal.take(numbers, axis=0)
        logits = self.logits.take(numbers, axis=0)
        return spread_logits(legal, logits, self.rules.num_actions), self.values.take(numbers)

    def _store(self, known: int, new: LegalLogits) -> None:
        """After the `known` rows."""
        count, slots = new.legal.shape
        if slots > self.legal.shape[1]:
            self.legal = _widened(self.legal, known, slots)
            self.logits = _widened(self.logits, known, slots)
        rows = slice(known, known + count)
        self.legal[rows, :slots] = new.legal
        self.legal[rows, slots:] = NO_ACTION
        self.logits[rows, :slots] = new.logits
        self.values[rows] = new.values


@contextlib.contextmanager
def _search_threads() -> Iterator[ThreadPoolExecutor]:
    """PyTorch's threads each search their own games, which scales better than sharing each product."""
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(count) as pool:
            yield pool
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
        env = self._set_up_self_play(env, n_envs, env_kwargs, max_actions, final_learning_rate)
        self.stall_cost = stall_cost
        self.simulations = simulations
        self.value_weight = value_weight
        self.batch_size = batch_size
        self.n_epochs = n_epochs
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
        """Refuse a user's module that gives probabilities in place of logits, or values beyond -1 and 1."""
        assert self.policy.module is not None
        rules = games.rules
        evaluator = ModuleEvaluator(self.policy.module)
        evaluator = evaluator.with_observation(games.simulator.observation, fixed=True)
        evaluator.check(rules)
        first_side = int(rules.to_act(rules.start)[0])
        check_guide(evaluator, rules, first_side)

    def _learns_results(self, games: NativeVecEnv) -> bool:
        return True

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        games = native_env(env, "AlphaZero")
        self.policy.set_training_mode(False)
        rollout_buffer.clear()
        callback.on_rollout_start()
        searches = [self._new_search(games.rules) for _ in range(torch.get_num_threads())]
        for _ in range(n_rollout_steps):
            if not np.array_equal(self._last_obs, games.simulator.observe()[0]):  # type: ignore[arg-type]
                raise UsageError(CHANGED_OBSERVATIONS)
            found = self._search(searches, games)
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
        by_side = outcomes(self.games.rules, finished)
        values: Rewards = by_side[np.arange(len(finished)), sides]
        shaping = shaping_of(self.env)
        if shaping:
            values = values + shaping.final_bonus(finished)
        return values

    def _new_search(self, rules: Rules) -> TreeSearch:
        """For one thread and one rollout, as it remembers what the network says."""
        leaves = self.n_envs * self.n_steps * (self.simulations + 1)
        capacity = min(leaves, _MOST_CACHED)
        evaluate = functools.partial(self.policy.legal_logits, rules)
        return TreeSearch(
            rules,
            EvaluationCache(rules, evaluate, capacity),
            self.simulations,
            explore=True,
            discount=self.gamma,
            stall_cost=self.stall_cost,
            last_rewards=lambda finished: self._final_values(finished, rules.to_act(finished)),
        )

    def _search(self, searches: list[TreeSearch], games: NativeVecEnv) -> SearchResult:
        """Of every game. Each of the `searches` takes its share, in a thread of its own."""
        simulator = games.simulator
        roots = np.array_split(simulator.games, len(searches))
        seeds = np.array_split(simulator.draw(simulator.every_row), len(searches))
        with _search_threads() as pool:
            parts = list(pool.map(TreeSearch.__call__, searches, roots, seeds))
        columns = zip(*parts, strict=True)
        return SearchResult(*map(np.concatenate, columns))

    def _step(self, games: NativeVecEnv, found: SearchResult, outcome: Outcome) -> Step:
        """Its rewards are those that the search counts, whichever the env pays."""
        played = games.last_step
        rewards = self._stall_rewards(played.movers)
        ended = np.flatnonzero(outcome.dones & ~outcome.truncated)
        rewards[ended] += self.gamma * self._final_values(played.after.take(ended), played.movers[ended])
        discounts = outcome.discounts * ~outcome.dones
        return Step(played.before, found.action_weights, found.values, rewards, discounts, outcome.truncated)

    def _examples(self, steps: list[Step]) -> Examples:
        """Each position under a random symmetry. Those of our suites are left out."""
        env = native_env(self.env, "AlphaZero")
        rules = env.rules
        symmetries = env.game_symmetries
        games = join_games([step.games for step in steps])
        kept = np.random.permutation(np.flatnonzero(~env.suites.reserved(games)))

        groups = np.array_split(kept, len(symmetries))
        images = [
            rules.transform(games.take(rows), symmetry)
            for rows, symmetry in zip(groups, symmetries, strict=True)
        ]
        observations, masks = rules.observe(join_games(images), env.simulator.observation)
        legal = legal_actions(masks).numpy()

        # The search weighed the actions of the original, so each image's actions are mapped back.
        inverses = np.array([np.argsort(symmetry.actions) for symmetry in symmetries])
        symmetry_of_row = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
        original_actions = inverses[symmetry_of_row[:, None], legal]
        weights = np.concatenate([step.action_weights for step in steps])
        legal_weights = weights[kept[:, None], original_actions]
        legal_weights[legal == NO_ACTION] = 0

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
