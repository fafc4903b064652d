"""Fitted value iteration with traces. It learns from the env's rewards alone."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from marblegym.agents.core.afterstates import Successors, uncertainty
from marblegym.envs.core.arrays import Array, Flags, Games, Rewards, join_games
from marblegym.training.learners.afterstate_algorithm import AfterstateAlgorithm, Step
from marblegym.training.learners.sb3_learner import Sb3Learner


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
    def __init__(self, *args: Any, easy_share: float, **kwargs: Any) -> None:
        self.easy_share = easy_share  # the chance that a game whose result looks certain goes on after a step
        super().__init__(*args, **kwargs)

    def _before_step(self, chosen_scores: Array) -> None:
        if self.easy_share < 1:
            self.task.drop(
                np.random.random(len(chosen_scores)) > self.easy_share + uncertainty(chosen_scores)
            )

    def _values(self, successors: Successors, scores: Array) -> tuple[Array, Array]:
        """Of each option, and of each game's best."""
        values = self.policy.afterstates.value(scores)
        finished = np.flatnonzero(successors.finished)
        if (rewards := self.task.last_rewards(successors.after.take(finished))) is not None:
            values[finished] = rewards
        return values, np.maximum.reduceat(values, np.flatnonzero(np.diff(successors.rows, prepend=-1)))

    def _best_values(self, observations: Any) -> Array:
        return self._values(*self._look(observations)[1:])[1]

    def _remember(self, step: Step) -> Transition:
        (values, best), rewards = self._values(step.successors, step.scores), step.rewards.copy()
        ended = np.flatnonzero(step.dones).tolist()
        dropped = [row for row in ended if step.infos[row].get("dropped")]
        rewards[dropped] = values[step.chosen[dropped]]  # taken at the network's word
        if cut_off := sorted(
            {row for row in ended if step.infos[row].get("TimeLimit.truncated")} - {*dropped}
        ):
            last_seen = np.array([step.infos[row]["terminal_observation"] for row in cut_off])
            # The turn limit may fall when the other side is to act.
            signs, last_games = self.policy.afterstates.signs, self.policy.afterstates.decode(last_seen)
            same_side = signs(last_games) * signs(step.games.take(np.array(cut_off)))
            rewards[cut_off] += self.gamma * same_side * self._best_values(last_seen)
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


class ValueIterationLearner(Sb3Learner):
    algorithm = ValueIteration
