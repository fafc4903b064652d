"""Scoring the position after each legal action, which lets one small network judge every move.

The network gives a position one logit: its worth to the solitaire player, or to the geese. PyTorch's policy
and NumPy's both use what is here. A change to the features needs a new version of the policy format.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from marblegym.agents.heuristic import fox_region
from marblegym.envs.rules import fox_kernels, solitaire_kernels
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.bits import spread
from marblegym.envs.rules.fox_and_geese import side_to_act
from marblegym.envs.rules.fox_encoding import HOLES, decode_flat, to_holes
from marblegym.envs.rules.instructions import popcount
from marblegym.envs.rules.jit import Array, inline, kernel
from marblegym.envs.rules.solitaire import Solitaire, count_marbles

CERTAIN = 30.0  # the logit of a game that is won
_STATUS_FLAGS = 27
_NO_TURN_LIMIT = np.iinfo(np.int32).max


class Options(NamedTuple):
    """Every legal action of a batch of games."""

    rows: Array
    actions: Array
    features: Array  # int8 (options, size): the position after the action
    finished: Array  # bool: the action ends the game, so the rules give its logit
    exact: Array  # float32: that logit
    signs: Array  # float32: -1 where the fox acts


class Afterstates(ABC):
    size: int
    lowest: float  # the value of a lost game; a won one has 1

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def options(self, games: Array) -> Options:
        rows, actions, after = self.rules.children(games)
        finished = after["ending"] != 0
        exact = np.zeros(len(after), np.float32)
        exact[finished] = self.final_logits(after.take(finished.nonzero()[0]))
        return Options(rows, actions, self.features(after), finished, exact, self.signs(games)[rows])

    def value(self, logits: Array) -> Array:
        """From the mover's logit to the mover's value."""
        values: Array = self.lowest + (1 - self.lowest) * (1 + np.tanh(logits / 2)) / 2
        return values

    def chance(self, values: Array, signs: Array) -> Array:
        """From the mover's value to what the sigmoid of the network's logit should be."""
        chances: Array = ((values * signs - self.lowest) / (1 - self.lowest)).clip(0, 1)
        return chances

    def signs(self, games: Array) -> Array:
        return np.ones(len(games), np.float32)

    def timeless(self, games: Array) -> Array:
        """The games as their observations show them, which is without a turn limit."""
        return games

    @abstractmethod
    def decode(self, observations: Array) -> Array:
        """The games that flat observations show."""

    @abstractmethod
    def features(self, games: Array) -> Array:
        """int8 (games, size), the same for symmetric positions."""

    @abstractmethod
    def final_logits(self, games: Array) -> Array: ...


@kernel
def _solitaire_features(tables: Array, games: Array, features: Array) -> None:
    board = solitaire_kernels.board_of(tables)
    for row in range(len(games)):
        spread(solitaire_kernels.canonical(board, games[row].marbles), board.holes, features[row], 0)


class SolitaireAfterstates(Afterstates):
    rules: Solitaire
    lowest = 0.0

    def __init__(self, rules: Solitaire) -> None:
        super().__init__(rules)
        self.size = len(rules.board)

    def decode(self, observations: Array) -> Array:
        return self.rules.load((observations != 0) @ (1 << np.arange(self.size)))

    def features(self, games: Array) -> Array:
        features = np.empty((len(games), self.size), np.int8)
        _solitaire_features(self.rules.tables, games, features)
        return features

    def final_logits(self, games: Array) -> Array:
        """A near miss is worth a little, which guides learning until the first perfect games."""
        return np.where(
            games["ending"] == solitaire_kernels.PERFECT,
            CERTAIN,
            -1.0 - 0.5 * count_marbles(games["marbles"]),
        )


@inline
def _mirrored(squares: int) -> int:
    """Reverse each byte by swapping halves, pairs and bits; the shift drops the spare column."""
    squares = squares >> 4 & 0x0F0F0F0F0F0F0F | (squares & 0x0F0F0F0F0F0F0F) << 4
    squares = squares >> 2 & 0x33333333333333 | (squares & 0x33333333333333) << 2
    return (squares >> 1 & 0x55555555555555 | (squares & 0x55555555555555) << 1) >> 1


@kernel
def _fox_features(games: Array, features: Array) -> None:
    """Five sets of holes (geese, egg, fox, its next targets, where it can walk), then counts as flags."""
    for row in range(len(games)):
        game = games[row]
        geese = game.flock & ~game.egg
        targets = game.lanes[0] & t.BOARD if game.phase & 1 else fox_kernels.fox_targets(game)
        flip = (_mirrored(game.fox), _mirrored(geese), _mirrored(game.egg)) < (game.fox, geese, game.egg)
        for plane, squares in enumerate((geese, game.egg, game.fox, targets, fox_region(game))):
            spread(to_holes(_mirrored(squares) if flip else squares), HOLES, features[row], plane * HOLES)
        status = 1 << game.phase | ((1 << min(game.captured, 12)) - 1) << 4
        status |= ((1 << game.shuttles[t.GEESE]) - 1) >> 1 << 16 | (
            (1 << game.shuttles[t.FOX]) - 1
        ) >> 1 << 18
        status |= ((1 << max(0, popcount(geese) // 2 - 1)) - 1) << 20
        spread(status, _STATUS_FLAGS, features[row], 5 * HOLES)


class FoxAfterstates(Afterstates):
    size = 5 * HOLES + _STATUS_FLAGS
    lowest = -1.0

    def signs(self, games: Array) -> Array:
        return np.where(side_to_act(games), np.float32(-1), np.float32(1))

    def timeless(self, games: Array) -> Array:
        copies = games.take(np.arange(len(games)))
        copies["max_turns"] = _NO_TURN_LIMIT
        return copies

    def decode(self, observations: Array) -> Array:
        games = self.timeless(self.rules.start).repeat(len(observations))
        decode_flat(np.ascontiguousarray(observations, np.int8), games)
        return games

    def features(self, games: Array) -> Array:
        features = np.empty((len(games), self.size), np.int8)
        _fox_features(games, features)
        return features

    def final_logits(self, games: Array) -> Array:
        return np.where(t.WINNER_OF_ENDING[games["ending"]] == t.GEESE, CERTAIN, -CERTAIN)


def afterstates_for(rules: Rules) -> Afterstates:
    return SolitaireAfterstates(rules) if isinstance(rules, Solitaire) else FoxAfterstates(rules)
