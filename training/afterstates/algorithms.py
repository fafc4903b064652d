"""The SB3 algorithms that fit an `AfterstatePolicy` to targets.

Both play by the policy's own scores. `ValueIteration` takes its targets from the rewards, with traces, and
`Imitation` takes them from a teacher, who labels the positions that the policy reaches.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from marblegym.agents.core.afterstates import Successors, best_children, uncertainty
from marblegym.envs.core.arrays import Actions, Array, Flags, GameArray, Rewards, Rows, join_games
from marblegym.envs.core.rules import outcomes
from marblegym.envs.support.errors import UsageError
from marblegym.training.afterstates.policy import AfterstatePolicy
from marblegym.training.afterstates.teaching import NO_ACTION, RIGHT, Labels, teacher_for
from marblegym.training.algorithms.base import MaskedAlgorithm
from marblegym.training.sb3.arguments import BatchSize, Count, LearningRate, Share, Weight
from marblegym.training.sb3.shaping import require_own_rewards, shaping_of
from marblegym.training.sb3.vec_env import NativeVecEnv, native_env

_AVOIDED = 1e4  # outweighs any score
_LEFT_OUT = -1e6  # the logit of an action that takes no part in a softmax
_HARD = 0.5  # an example whose chance is this far off is always fitted


class Step(NamedTuple):
    """One step of every game."""

    games: GameArray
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
        self.batch_size = batch_size
        self.n_epochs = n_epochs
        self.exploration = exploration  # the share of uniform actions
        policy_kwargs = {**(policy_kwargs or {}), "own_critic": False}
        super().__init__(*args, policy_kwargs=policy_kwargs, **kwargs)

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

    def _look(self, observations: Any) -> tuple[GameArray, Successors, Array]:
        games = self.policy.afterstates.decode(observations)
        successors = self.policy.afterstates.successors(games)
        logits = self.policy.scorer.logits(successors.features)
        return games, successors, successors.scores(logits)

    def _play(self, env: VecEnv, callback: BaseCallback) -> Step | None:
        """None if a callback ends the learning."""
        games, successors, scores = self._look(self._last_obs)
        explores = np.random.random(len(games)) < self.exploration
        logits = np.where(explores[successors.rows], 0, scores / self.policy.temperature)
        # The best logit after Gumbel noise is a sample from the softmax.
        noisy = logits + np.random.gumbel(size=len(scores))
        noisy -= _AVOIDED * self.games.suites.reserved(successors.after)
        chosen = best_children(successors.rows, noisy, np.zeros(len(games), np.int64))
        actions = successors.actions[chosen]
        observations, rewards, dones, infos = self._step(env, actions, scores[chosen])
        require_own_rewards(env, rewards, type(self).__name__)
        if not self._tell(callback, actions, observations, rewards, dones, infos):
            return None
        return Step(games, successors, scores, chosen, rewards, dones, infos)

    def _trainable(self, games: GameArray) -> Flags:
        return self.policy.afterstates.trainable(games) & ~self.games.suites.reserved(games)

    def _fit(self, games: GameArray, targets: Array) -> Iterable[Tensor]:
        """Cross-entropy losses that move the sigmoid of each game's logit to its target."""
        rows = np.flatnonzero(self._trainable(games))
        features = self._tensor(self.policy.afterstates.features(games.take(rows)))
        wanted = self._tensor(targets[rows].astype(np.float32))
        for batch in self._batches(len(rows), self.batch_size, self.n_epochs):
            logits = self.policy.scorer(features.index_select(0, batch))
            yield binary_cross_entropy_with_logits(logits, wanted[batch])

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


# Value iteration


class Transition(NamedTuple):
    """Values are the mover's."""

    games: GameArray
    after: GameArray  # the chosen action
    best: Array  # the value of the best action
    expected: Array  # that of the chosen one
    rewards: Rewards  # with the discounted value of a game that was cut off
    dones: Flags


def td_errors(steps: list[Transition], last_values: Array, gamma: float, trace: float) -> Array:
    """(steps, games): how much better than expected each action turned out.

    The trace passes on only this TD error, so an exploring action does not drag down those before it.
    """
    found = np.empty((len(steps), len(last_values)))
    ahead = last_values
    for number, step in reversed(list(enumerate(steps))):
        found[number] = step.rewards + gamma * ~step.dones * ahead - step.expected
        ahead = step.best + trace * found[number]
    return found


class ValueIteration(AfterstateAlgorithm):
    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate = 1e-3,
        *,
        n_steps: Count = 16,
        batch_size: BatchSize = 512,
        n_epochs: Count = 4,
        gamma: Share = 0.99,
        gae_lambda: Share = 0.95,
        exploration: Share = 0.0,
        easy_share: Share = 1.0,
        **kwargs: Any,
    ) -> None:
        self.easy_share = easy_share  # the chance that a game whose result looks certain goes on after a step
        sizes: dict[str, Any] = {"batch_size": batch_size, "n_epochs": n_epochs, "exploration": exploration}
        super().__init__(policy, env, learning_rate, n_steps, gamma, gae_lambda, **sizes, **kwargs)

    def _step(self, env: VecEnv, actions: Actions, scores: Array) -> VecEnvStepReturn:
        """Games whose result looks certain are mostly dropped."""
        if self.easy_share == 1:
            return env.step(actions)
        unwanted = np.random.random(self.n_envs) > self.easy_share + uncertainty(scores)
        return self._step_dropping(env, actions, unwanted)

    def _values(self, successors: Successors, scores: Array) -> tuple[Array, Array]:
        """Of each action, and of each game's best."""
        rules = self.games.rules
        values = self.policy.afterstates.value(scores)
        if len(rules.players) == 1:  # the exact logit of a lost game has a near miss in it, paid or not
            rows = np.flatnonzero(successors.finished)
            finished = successors.after.take(rows)
            values[rows] = outcomes(rules, finished)[:, 0]
            shaping = shaping_of(self.env) if self.env else None
            if shaping:
                values[rows] += shaping.final_bonus(finished)
        first_of_each_game = np.flatnonzero(np.diff(successors.rows, prepend=-1))
        return values, np.maximum.reduceat(values, first_of_each_game)

    def _best_values(self, observations: Any) -> Array:
        _, successors, scores = self._look(observations)
        _, best = self._values(successors, scores)
        return best

    def _remember(self, step: Step) -> Transition:
        values, best = self._values(step.successors, step.scores)
        expected = values[step.chosen]
        dropped = []
        cut_off = []
        for row in np.flatnonzero(step.dones).tolist():
            if step.infos[row].get("dropped"):
                dropped.append(row)
            elif step.infos[row]["TimeLimit.truncated"]:
                cut_off.append(row)

        rewards = step.rewards.copy()
        rewards[dropped] = expected[dropped]  # taken at the network's word
        if cut_off:
            last_seen = np.array([step.infos[row]["terminal_observation"] for row in cut_off])
            # The turn limit may fall when the other side is to act.
            signs = self.games.last_step.signs[cut_off]
            rewards[cut_off] += self.gamma * signs * self._best_values(last_seen)
        after = step.successors.after.take(step.chosen)
        return Transition(step.games, after, best, expected, rewards, step.dones)

    def _losses(self, steps: list[Transition]) -> Iterable[Tensor]:
        afterstates = self.policy.afterstates
        last_values = self._best_values(self._last_obs)
        td_error = td_errors(steps, last_values, self.gamma, self.gae_lambda).ravel()
        games = join_games([step.games for step in steps])
        signs = afterstates.signs(games)
        best = np.concatenate([step.best for step in steps])
        targets = afterstates.value_targets(best + self.gae_lambda * td_error, signs)
        if len(afterstates.rules.players) > 1:  # alone, the position after an action is the next one visited
            expected = np.concatenate([step.expected for step in steps])
            games = join_games([games, *(step.after for step in steps)])
            targets = np.concatenate([targets, afterstates.value_targets(expected + td_error, signs)])
        return self._fit(games, targets)


# Imitation


class Imitation(AfterstateAlgorithm):
    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate = 1e-3,
        *,
        n_steps: Count = 16,
        batch_size: BatchSize = 512,
        n_epochs: Count = 4,
        exploration: Share = 0.0,
        ranking: Weight = 0.0,
        easy_share: Share = 1.0,
        **kwargs: Any,
    ) -> None:
        if easy_share < 1 and ranking:
            raise UsageError("learner.easy_share does not go with learner.ranking")
        self.ranking = ranking  # the weight of choosing a right action, beside that of fitting the targets
        self.easy_share = easy_share  # of the examples that the network gets right already, to fit anyway
        sizes: dict[str, Any] = {"batch_size": batch_size, "n_epochs": n_epochs, "exploration": exploration}
        super().__init__(policy, env, learning_rate, n_steps, gamma=1.0, gae_lambda=1.0, **sizes, **kwargs)
        self.teach = teacher_for(self.games)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "teach"]

    def _remember(self, step: Step) -> GameArray | Labels:
        return step.games if self.easy_share == 1 else self._hard_part(step)

    def _hard_part(self, step: Step) -> Labels:
        """Playing has scored every action, which shows at no cost where there is something to learn."""
        rows = np.flatnonzero(self._trainable(step.games))
        labels = self.teach(step.games.take(rows))
        is_labelled = np.isin(step.successors.rows, rows[labels.rows], kind="table")
        chances = self.policy.afterstates.value(step.scores[is_labelled])
        errors = np.abs(chances - labels.targets)
        is_kept = np.random.random(len(errors)) < self.easy_share + errors / _HARD
        return labels.take(np.flatnonzero(is_kept))

    def _losses(self, steps: list[Any]) -> Iterable[Tensor]:
        if self.easy_share < 1:
            targets = np.concatenate([labels.targets for labels in steps])
            return self._fit(join_games([labels.games for labels in steps]), targets)
        visited = join_games(steps)
        shuffled = np.random.permutation(np.flatnonzero(self._trainable(visited)))
        labels = self.teach(visited.take(shuffled))
        if not self.ranking:
            return self._fit(labels.games, labels.targets)
        kept = np.flatnonzero(self._trainable(labels.games))
        return self._fit_and_rank(labels.take(kept)) if len(kept) else ()

    def _ranking_loss(self, logits: Tensor, marks: Tensor, cells: Tensor, shape: tuple[int, int]) -> Tensor:
        """The mean of -log(chance of a right action). `cells` place the examples in a table of that shape."""
        temperature = self.policy.temperature
        counted = torch.stack([marks != NO_ACTION, marks == RIGHT])
        scores = torch.where(counted, logits, _LEFT_OUT)
        tables = scores.new_full((2, math.prod(shape)), _LEFT_OUT).index_copy(1, cells, scores)
        of_all, of_right = (tables / temperature).view(2, *shape).logsumexp(dim=2)
        has_right_action = of_right * temperature > _LEFT_OUT / 2
        losses: Tensor = (of_all - of_right) * has_right_action
        return losses.mean()

    def _fit_and_rank(self, labels: Labels) -> Iterable[Tensor]:
        """A batch holds whole groups, each the examples of one position."""
        _, group_starts, group_of = np.unique(labels.rows, return_index=True, return_inverse=True)
        count = len(group_of)
        place_in_group = np.arange(count) - group_starts[group_of]
        width = int(place_in_group.max()) + 1
        batches = max(1, count // self.batch_size)
        batch_edges = np.unique(np.linspace(0, len(group_starts), batches + 1).astype(int)).tolist()
        group_edges = np.append(group_starts, count)

        features = self._tensor(self.policy.afterstates.features(labels.games))
        targets = self._tensor(labels.targets.astype(np.float32))
        marks = self._tensor(labels.marks)
        cells = self._tensor(group_of * width + place_in_group)
        for _ in range(self.n_epochs):
            for first, last in itertools.pairwise(batch_edges):
                batch = slice(group_edges[first], group_edges[last])
                logits = self.policy.scorer(features[batch])
                value_loss = binary_cross_entropy_with_logits(logits, targets[batch])
                own_cells = cells[batch] - first * width
                ranking_loss = self._ranking_loss(logits, marks[batch], own_cells, (last - first, width))
                yield value_loss + self.ranking * ranking_loss
