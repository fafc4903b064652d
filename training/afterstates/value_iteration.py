"""Fitted value iteration with traces. It learns from the env's rewards alone."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor

from marblegym.agents.core.afterstates import Successors, uncertainty
from marblegym.envs.core.arrays import Actions, Array, Flags, Games, Rewards, join_games
from marblegym.envs.core.rules import outcomes
from marblegym.training.afterstates.algorithm import AfterstateAlgorithm, Step
from marblegym.training.sb3.arguments import BatchSize, Count, LearningRate, Share
from marblegym.training.sb3.shaping import shaping_of


class Transition(NamedTuple):
    """Values are the mover's."""

    games: Games
    after: Games  # the chosen action
    best: Array  # the value of the best action
    expected: Array  # that of the chosen one
    rewards: Rewards  # with the discounted value of a game that was cut off
    dones: Flags


def td_errors(steps: list[Transition], last_values: Array, gamma: float, trace: float) -> Array:
    """(steps, games): how much better than expected each action turned out.

    The trace passes on only this TD error, so an exploring action does not drag down those before it.
    """
    found, ahead = np.empty((len(steps), len(last_values))), last_values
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
        """Of each option, and of each game's best."""
        values = self.policy.afterstates.value(scores)
        rules, shaping = self.games.rules, shaping_of(self.env) if self.env else None
        if len(rules.players) == 1:  # the exact logit of a lost game has a near miss in it, paid or not
            rows = np.flatnonzero(successors.finished)
            finished = successors.after.take(rows)
            values[rows] = outcomes(rules, finished)[:, 0] + (shaping.final_bonus(finished) if shaping else 0)
        return values, np.maximum.reduceat(values, np.flatnonzero(np.diff(successors.rows, prepend=-1)))

    def _best_values(self, observations: Any) -> Array:
        return self._values(*self._look(observations)[1:])[1]

    def _remember(self, step: Step) -> Transition:
        (values, best), rewards = self._values(step.successors, step.scores), step.rewards.copy()
        ended = np.flatnonzero(step.dones).tolist()
        dropped = [row for row in ended if step.infos[row].get("dropped")]
        rewards[dropped] = values[step.chosen[dropped]]  # taken at the network's word
        cut_off = [
            row
            for row in ended
            if step.infos[row]["TimeLimit.truncated"] and not step.infos[row].get("dropped")
        ]
        if cut_off:
            last_seen = np.array([step.infos[row]["terminal_observation"] for row in cut_off])
            signs = self.games.last_step.signs[
                cut_off
            ]  # the turn limit may fall when the other side is to act
            rewards[cut_off] += self.gamma * signs * self._best_values(last_seen)
        after = step.successors.after.take(step.chosen)
        return Transition(step.games, after, best, values[step.chosen], rewards, step.dones)

    def _losses(self, steps: list[Transition]) -> Iterable[Tensor]:
        afterstates = self.policy.afterstates
        td_error = td_errors(steps, self._best_values(self._last_obs), self.gamma, self.gae_lambda).ravel()
        games = join_games([step.games for step in steps])
        signs, best = afterstates.signs(games), np.concatenate([step.best for step in steps])
        targets = afterstates.value_targets(best + self.gae_lambda * td_error, signs)
        if len(afterstates.rules.players) > 1:  # alone, the position after an action is the next one visited
            expected = np.concatenate([step.expected for step in steps])
            games = join_games([games, *(step.after for step in steps)])
            targets = np.concatenate([targets, afterstates.value_targets(expected + td_error, signs)])
        return self._fit(games, targets)
