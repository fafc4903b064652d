"""Fitted value iteration with traces. It learns from the env's rewards alone."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from marblegym.agents.learned.afterstates import Options
from marblegym.envs.rules.arrays import Array, Flags, Games, Rewards, join_games
from marblegym.training.sb3.afterstate_learner import AfterstateLearner, Step

_UNSURE = 2.0  # logits this near to zero are wholly in doubt


def doubt(logits: Array) -> Array:
    """From 1 where the network cannot tell who wins, towards 0 where it is sure."""
    doubts: Array = np.exp(np.minimum(0, _UNSURE - np.abs(logits)))
    return doubts


class Transition(NamedTuple):
    """Values are the mover's."""

    games: Games
    after: Games  # the chosen action
    best: Array  # the value of the best action
    expected: Array  # that of the chosen one
    rewards: Rewards  # with the discounted value of a game that was cut off
    dones: Flags


def surprises(steps: list[Transition], last_values: Array, gamma: float, trace: float) -> Array:
    """(steps, games): how much better than expected each action turned out.

    The trace passes on only this surprise, so an exploring action does not drag down those before it.
    """
    found, ahead = np.empty((len(steps), len(last_values))), last_values
    for number, step in reversed(list(enumerate(steps))):
        found[number] = step.rewards + gamma * ~step.dones * ahead - step.expected
        ahead = step.best + trace * found[number]
    return found


class ValueIteration(AfterstateLearner):
    def __init__(
        self,
        *args: Any,
        gamma: float,
        gae_lambda: float,
        last_reward: Callable[[Games], Rewards] | None = None,
        easy_share: float = 1.0,
        drop: Callable[[Flags], None] | None = None,
        **kwargs: Any,
    ) -> None:
        self.gamma, self.gae_lambda = gamma, gae_lambda
        self.last_reward = last_reward  # for reaching finished games, if it is not just a win or a loss
        self.easy_share = easy_share  # of the games whose result looks certain, to play on after a step
        self.drop = drop  # has the env cut the others off, with its next step
        super().__init__(*args, **kwargs)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "last_reward", "drop"]

    def _before_step(self, chosen_scores: Array) -> None:
        if self.drop is not None and self.easy_share < 1:
            self.drop(np.random.random(len(chosen_scores)) > self.easy_share + doubt(chosen_scores))

    def _values(self, options: Options, scores: Array) -> tuple[Array, Array]:
        """Of each option, and of each game's best."""
        values = self.policy.afterstates.value(scores)
        if self.last_reward is not None:
            finished = np.flatnonzero(options.finished)
            values[finished] = self.last_reward(options.after.take(finished))
        return values, np.maximum.reduceat(values, np.flatnonzero(np.diff(options.rows, prepend=-1)))

    def _best_values(self, observations: Any) -> Array:
        return self._values(*self._look(observations)[1:])[1]

    def _remember(self, step: Step) -> Transition:
        (values, best), rewards = self._values(step.options, step.scores), step.rewards.copy()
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
        after = step.options.after.take(step.chosen)
        return Transition(step.games, after, best, values[step.chosen], rewards, step.dones)

    def _losses(self, steps: list[Transition]) -> Iterable[Tensor]:
        afterstates = self.policy.afterstates
        surprise = surprises(steps, self._best_values(self._last_obs), self.gamma, self.gae_lambda).ravel()
        games = join_games([step.games for step in steps])
        signs, best = afterstates.signs(games), np.concatenate([step.best for step in steps])
        chances = afterstates.chance(best + self.gae_lambda * surprise, signs)
        if len(afterstates.rules.players) > 1:  # alone, the position after an action is the next one visited
            expected = np.concatenate([step.expected for step in steps])
            games = join_games([games, *(step.after for step in steps)])
            chances = np.concatenate([chances, afterstates.chance(expected + surprise, signs)])
        return self._fit_chances(games, chances)
