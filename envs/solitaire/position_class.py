"""A jump flips three holes, so a position that can be won differs from a won one by some such flips."""

import numpy as np

from marblegym.envs.core.arrays import Array, Bitboards
from marblegym.envs.solitaire.rules import Solitaire

_DENSITIES = 0.2, 0.7


class PositionClass:
    def __init__(self, rules: Solitaire) -> None:
        table, self._holes = rules.tables[0], np.arange(len(rules.board))
        basis: dict[int, int] = {}  # of the flips modulo 2, by the one hole that each has and the others lack
        for flip in table["flips"][: table["jumps"]].view(np.uint64).tolist():
            for hole, holes in basis.items():
                flip ^= holes * (flip >> hole & 1)
            if flip:
                own = flip.bit_length() - 1
                basis = {hole: holes ^ flip * (holes >> own & 1) for hole, holes in basis.items()} | {
                    own: flip
                }
        self._free_holes = np.array(list(basis), np.int64)
        self._flips = np.array(list(basis.values()), np.uint64).view(np.int64)
        self._goals = np.flatnonzero(table["goals"] >> self._holes & 1)

    def _flipped(self, flips: Array) -> Bitboards:
        holes: Bitboards = np.bitwise_xor.reduce(flips * self._flips, axis=1)
        return holes

    def endings(self, marbles: int) -> list[int]:
        """The holes in which a last marble has this position's class, whatever the goal."""
        differences = marbles ^ 1 << self._holes
        return [
            int(hole)
            for hole in self._holes[
                self._flipped(differences[:, None] >> self._free_holes & 1) == differences
            ]
        ]

    def draw(self, count: int, random: np.random.Generator) -> Bitboards:
        """Random positions of the goal's class. On `cross33` about a third of them can be won.

        The free holes are filled at random, more or less densely, and they decide the others.
        """
        goals = random.choice(self._goals, count)
        filled = random.random((count, len(self._flips))) < random.uniform(*_DENSITIES, (count, 1))
        marbles: Bitboards = self._flipped(filled ^ (self._free_holes == goals[:, None])) ^ 1 << goals
        return marbles
