"""One solitaire position to solve: where it could end, and the symmetries that keep both ends."""

import functools
from collections.abc import Sequence

import numpy as np

from marblegym.envs.core.arrays import Array, Bitboards
from marblegym.envs.solitaire.kernels import canonical_all, goal_symmetries
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import PositionClass


class Problem:
    """The tables that the searches and the proofs share. `start` is a bitboard."""

    def __init__(self, rules: Solitaire, start: int) -> None:
        self.rules = rules
        self.start = start
        self.all_holes = int(rules.tables[0]["all_holes"])
        unsigned_start = start % (1 << 64)
        self.length = unsigned_start.bit_count() - 1  # the jumps of any solution
        self.endings = [hole for hole in PositionClass(rules).endings(start) if rules.goal in (None, hole)]
        # Where a search starts: forwards, and backwards on complements.
        last_marbles = np.int64(1) << np.array(self.endings, np.int64)
        self.sources = np.array([start]), self.all_holes ^ last_marbles

    @functools.cached_property
    def jumps(self) -> Array:
        """(actions, 3): the origin, the hole jumped over, and the target."""
        return np.array(self.rules.board.lines(3))

    @functools.cached_property
    def losses(self) -> Array:
        """(holes, actions): the marbles that each jump takes from each hole."""
        losses = np.zeros((len(self.rules.board), len(self.jumps)), np.int64)
        actions = np.arange(len(self.jumps))
        origins, overs, targets = self.jumps.T
        losses[origins, actions] = 1
        losses[overs, actions] = 1
        losses[targets, actions] = -1
        return losses

    def filled(self, marbles: Bitboards) -> Array:
        """(N, holes): 1 for a marble."""
        return (marbles[:, None] >> np.arange(len(self.rules.board))) & 1

    @functools.cached_property
    def _keeps_start(self) -> Array:
        """Which of the symmetries that keep the goal keep the start too."""
        start = self.filled(np.array([self.start]))[0]
        images = start[goal_symmetries(self.rules.board, self.rules.goal)]
        return np.flatnonzero((images == start).all(axis=1))

    @functools.cached_property
    def symmetries(self) -> Array:
        """(symmetries, holes): where each hole goes."""
        holes: Array = np.array(goal_symmetries(self.rules.board, self.rules.goal))[self._keeps_start]
        return holes

    @functools.cached_property
    def tables(self) -> Array:
        """The rules' tables, with only these symmetries."""
        tables = self.rules.tables.copy()
        count = len(self._keeps_start)
        tables["images"][0, :count] = tables["images"][0, self._keeps_start]
        tables["symmetries"] = count
        return tables

    def images(self, marbles: Bitboards) -> Array:
        """(N, symmetries): each position under each symmetry."""
        by_byte = self.tables["images"][0, : len(self.symmetries)]
        images = np.zeros((len(marbles), len(by_byte)), np.int64)
        for byte in range(8):
            values = (marbles >> 8 * byte) & 0xFF
            images |= by_byte[:, byte].T[values]
        return images

    def canonical(self, marbles: Bitboards) -> Bitboards:
        smallest = np.empty_like(marbles)
        canonical_all(self.tables, marbles, smallest)
        return smallest

    def positions(self, actions: Sequence[int]) -> Bitboards:
        """After each of these jumps."""
        return self.start ^ np.bitwise_xor.accumulate(self.rules.tables[0]["flips"][list(actions)])

    def count_moves(self, actions: Sequence[int]) -> int:
        """A jump that goes on from where the last one landed is part of the same move."""
        origins, _, targets = self.jumps[list(actions)].T
        return len(actions) - int((origins[1:] == targets[:-1]).sum())
