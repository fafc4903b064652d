"""What an afterstate network sees of solitaire: the marbles, with symmetric positions folded."""

import numpy as np

from marblegym.agents.core.afterstates import CERTAIN, Afterstates
from marblegym.envs.core.arrays import Array, Flags, GameArray, Observations
from marblegym.envs.core.bits import spread
from marblegym.envs.core.jit import kernel
from marblegym.envs.solitaire import kernels
from marblegym.envs.solitaire.kernels import PERFECT, count_marbles, jump_table
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import held_out
from marblegym.envs.support.text import one_of


@kernel
def _features(tables: Array, games: GameArray, features: Array) -> None:
    """The marbles, and if there is room, the legal jumps."""
    board = jump_table(tables)
    has_room = features.shape[1] > board.holes
    for row in range(len(games)):
        marbles = kernels.canonical(board, games[row].marbles)
        spread(marbles, board.holes, features[row], 0)
        if has_room:
            for word in range(kernels.word_count(board)):
                first = 64 * word
                legal = kernels.legal_word(board, marbles, word)
                spread(legal, min(64, board.jumps - first), features[row], board.holes + first)


class SolitaireAfterstates(Afterstates):
    rules: Solitaire
    lowest = 0.0

    def _size(self, features: str) -> int:
        if one_of("set of features", features, ("basic", "extended")) == "extended":
            return len(self.rules.board) + self.rules.num_actions
        return len(self.rules.board)

    def decode(self, observations: Observations) -> Array:
        bit_of_hole = 1 << np.arange(len(self.rules.board))
        return self.rules.load((observations != 0) @ bit_of_hole)

    def trainable(self, games: GameArray) -> Flags:
        return super().trainable(games) & ~held_out(self.rules, games["marbles"])

    def features(self, games: GameArray) -> Array:
        features = np.empty((len(games), self.size), np.int8)
        _features(self.rules.tables, games, features)
        return features

    def final_logits(self, games: GameArray) -> Array:
        """A near miss is worth a little, which guides learning until the first perfect games."""
        lost_logits = -1.0 - 0.5 * count_marbles(games["marbles"])
        return np.where(games["ending"] == PERFECT, CERTAIN, lost_logits)
