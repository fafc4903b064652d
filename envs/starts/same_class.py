"""Random solitaire positions that parity does not rule out. On `cross33` about a third can be won."""

import numpy as np

from marblegym.envs.rules.arrays import Bitboards
from marblegym.envs.rules.solitaire.rules import Solitaire

_DENSITIES = 0.2, 0.7


def _reduced(flips: list[int]) -> dict[int, int]:
    """A basis of the sums of `flips` modulo 2, by the one hole that each has and the others lack."""
    basis: dict[int, int] = {}
    for flip in flips:
        for hole, holes in basis.items():
            flip ^= holes * (flip >> hole & 1)
        if flip:
            own = flip.bit_length() - 1
            basis = {hole: holes ^ flip * (holes >> own & 1) for hole, holes in basis.items()} | {own: flip}
    return basis


class SameClass:
    """A jump flips three holes, so a winnable position differs from a won one by some such flips."""

    def __init__(self, rules: Solitaire) -> None:
        table = rules.tables[0]
        basis = _reduced(table["flips"][: table["jumps"]].view(np.uint64).tolist())
        self._free_holes = np.array(list(basis), np.int64)
        self._flips = np.array(list(basis.values()), np.uint64).view(np.int64)
        self._goals = np.flatnonzero(table["goals"] >> np.arange(len(rules.board)) & 1)

    def draw(self, count: int, random: np.random.Generator) -> Bitboards:
        """The free holes are filled at random, more or less densely, and they decide the others."""
        goals = random.choice(self._goals, count)
        filled = random.random((count, len(self._flips))) < random.uniform(*_DENSITIES, (count, 1))
        flipped = filled ^ (self._free_holes == goals[:, None])
        marbles: Bitboards = np.bitwise_xor.reduce(flipped * self._flips, axis=1) ^ 1 << goals
        return marbles
