"""Afterstates: scoring the position after each legal action, so that one small network values every move.

The network gives a position one logit: its worth to the solitaire player, or to the geese. The policy that
PyTorch trains and the one that plays from a file both use what is here. Stored policies name their set of
features, so a set never changes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, Flags, GameArray, Observations, Rows, Seeds
from marblegym.envs.core.bits import below, scramble
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import Rules

CERTAIN = 30.0  # the logit of a game that is won
_UNSURE = 2.0  # logits this near to zero are wholly uncertain


def uncertainty(logits: Array) -> Array:
    """From 1 where the network cannot tell who wins, towards 0 where it is sure."""
    uncertainties: Array = np.exp(np.minimum(0, _UNSURE - np.abs(logits)))
    return uncertainties


class Successors(NamedTuple):
    """Every legal action of a batch of games."""

    rows: Rows
    actions: Actions
    after: GameArray
    features: Array  # int8 (actions, size): of `after`
    finished: Array  # bool: the action ends the game, so the rules give its logit
    exact: Array  # float32: that logit, and 0 for the other actions
    signs: Array  # float32: -1 where the fox acts

    def scores(self, logits: Any, convert: Callable[[Array], Any] = np.asarray) -> Any:
        """The mover's logit for each action, from the network's logits for `after`.

        Those may be a tensor, if `convert` makes an array into one.
        """
        learnt = logits.clip(1 - CERTAIN, CERTAIN - 1) * convert(~self.finished)
        return (learnt + convert(self.exact)) * convert(self.signs)


class Afterstates(ABC):
    """One game's hand-made features, and the scale of the logits that a network gives for them."""

    lowest: float  # the value of a lost game; a won one has 1

    def __init__(self, rules: Rules, features: str = "basic", folds: bool | None = None) -> None:
        self.rules = rules
        self.feature_set = features
        self.size = self._size(features)
        # Whether mirror images get the same features. Networks of format 1 learnt so under any layout.
        self.folds = len(rules.symmetries()) > 1 if folds is None else folds

    @abstractmethod
    def _size(self, features: str) -> int:
        """Of that set of features; raises if the game has none of that name."""

    def successors(self, games: GameArray) -> Successors:
        rows, actions, after = self.rules.children(games)
        finished = after["ending"] != 0
        exact = np.zeros(len(after), np.float32)
        exact[finished] = self.final_logits(after.take(finished.nonzero()[0]))
        signs = self.signs(games)[rows]
        return Successors(rows, actions, after, self.features(after), finished, exact, signs)

    def value(self, logits: Array) -> Array:
        """From the mover's logit to the mover's value."""
        values: Array = self.lowest + (1 - self.lowest) * (1 + np.tanh(logits / 2)) / 2
        return values

    def value_targets(self, values: Array, signs: Array) -> Array:
        """From the mover's value to what the sigmoid of the network's logit should be."""
        targets: Array = ((values * signs - self.lowest) / (1 - self.lowest)).clip(0, 1)
        return targets

    def signs(self, games: GameArray) -> Array:
        """-1 where the side that acts wants a low logit, and 1 elsewhere."""
        return np.ones(len(games), np.float32)

    def trainable(self, games: GameArray) -> Flags:
        """The games that a learner may fit."""
        unfinished: Flags = games["ending"] == 0
        return unfinished

    def without_turn_limit(self, games: GameArray) -> Array:
        """The games as their observations show them, which is without a turn limit."""
        return games

    @abstractmethod
    def decode(self, observations: Observations) -> Array:
        """The games that flat observations show."""

    @abstractmethod
    def features(self, games: GameArray) -> Array:
        """int8 (games, size), the same for symmetric positions."""

    @abstractmethod
    def final_logits(self, games: GameArray) -> Array:
        """The logits of finished games, which no network is asked about."""


# Choosing among scored actions


@kernel
def _best_of_each(rows: Rows, scores: Array, seeds: Seeds, best: Array) -> None:
    ties = 0
    for index in range(len(rows)):
        row = rows[index]
        is_first_child = index == 0 or row != rows[index - 1]
        if is_first_child or scores[index] > scores[best[row]]:
            best[row] = index
            ties = 1
        elif scores[index] == scores[best[row]]:
            ties += 1
            if below(scramble(seeds[row] + ties), ties) == 0:  # each of the tied is as likely to stay
                best[row] = index


def best_children(rows: Rows, scores: Array, seeds: Seeds) -> Array:
    """For `Rules.children`: the index of each game's best child, with ties broken by its seed."""
    best = np.zeros(len(seeds), np.int64)
    _best_of_each(rows, scores.astype(np.float64), seeds, best)
    return best
