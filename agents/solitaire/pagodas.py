"""Pagoda functions: weights for the holes such that no jump raises the total weight of the marbles.

A position that weighs less than every position that it would have to reach is lost. Linear programming
finds the weights, and they are used only after a check in whole numbers.
"""

import numpy as np

from marblegym.agents.solitaire.problem import Problem
from marblegym.agents.solitaire.simplex import OPTIMAL, new_program, optimise, row_weights
from marblegym.envs.core.arrays import Array, Bitboards, Flags
from marblegym.envs.core.jit import kernel

_HEAVIEST = 255  # so that any total fits 16 bits
_LIGHTEST = -64 * _HEAVIEST
_LANES = 64  # the compiler's vector loop does not take fewer pagodas
_SAMPLE = 4000  # of a front, from which new pagodas are learned
_MAX_PAGODAS, _MAX_TARGETS = 256, 64
_PATIENCE = 30  # positions in a layer that may teach nothing, before it is left as it is


@kernel
def _weigh(weights: Array, floors: Array, marbles: Bitboards, sums: Array, alive: Flags, tops: Array) -> None:
    """Mark the positions that reach every floor, and raise `tops` to the heaviest of those.

    `sums[256 * byte + value]` becomes the weight of one byte of the board, and `sums[-1]` of the position.
    """
    for hole in range(len(weights)):
        first, bit = 256 * (hole >> 3), 1 << (hole & 7)
        for value in range(first, first + bit):
            for pagoda in range(len(floors)):
                sums[value + bit, pagoda] = sums[value, pagoda] + weights[hole, pagoda]
    totals = sums[-1]
    for row in range(len(marbles)):
        board, light = marbles[row], False
        for pagoda in range(len(floors)):
            total = 0
            for byte in range(8):
                total += sums[256 * byte + (board >> 8 * byte & 0xFF), pagoda]
            totals[pagoda] = total
            light |= np.int16(total) < floors[pagoda]
        alive[row] = not light
        if not light:
            for pagoda in range(len(floors)):
                tops[pagoda] = max(tops[pagoda], totals[pagoda])


class PagodaFinder:
    """Looks for a pagoda function that puts a position below all of `targets`."""

    def __init__(self, problem: Problem, targets: Bitboards) -> None:
        # The position must be a mix of targets plus jumps, in fractions. The one cost is for taking back a
        # share of every jump, and the prices of the holes are then a pagoda function.
        self._problem, losses = problem, problem.losses
        holes = np.hstack([losses, problem.filled(targets).T, -losses.sum(axis=1, keepdims=True)])
        shares = np.repeat([0, 1, 0], [losses.shape[1], len(targets), 1])
        self._program = new_program(np.vstack([shares, -shares, holes, -holes]), np.eye(len(shares))[-1])

    def find(self, marbles: int) -> Array | None:
        filled = self._problem.filled(np.array([marbles]))[0]
        self._program.lower[-2 * len(filled) - 2 :] = 1, -1, *filled, *-filled
        outcome = optimise(self._program)
        duals = row_weights(self._program, outcome)[-2 * len(filled) :].reshape(2, -1)
        prices = duals[1] - duals[0]
        if (outcome == OPTIMAL and self._program.values[-1] < 1e-6) or np.abs(prices).max() < 1e-6:
            return None
        scaled = np.arange(1, _HEAVIEST + 1)[:, None] * prices / np.abs(prices).max()
        whole = scaled.round()[np.abs(scaled - scaled.round()).max(axis=1) < 1e-3].astype(np.int16)
        return whole[0] if len(whole) and (whole[0] @ self._problem.losses >= 0).all() else None


class Sieve:
    """Drops the positions at one front of a two-ended search that are too light for the other front.

    Side 0 holds positions and side 1 complements, so a pair can be joined only if together they weigh as
    much as the full board.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._fronts = problem, list(problem.sources)
        self._finders = [PagodaFinder(problem, problem.all_holes ^ front) for front in self._fronts[::-1]]
        self.weights = np.zeros((len(problem.rules.board), 0), np.int16)  # each pagoda with all its images
        self._tops = np.zeros((2, 0), np.int16)  # the heaviest position at each front

    def _weigh(self, weights: Array, floors: Array, marbles: Bitboards) -> tuple[Flags, Array]:
        padding = 0, -len(floors) % _LANES
        weights, limits = np.pad(weights, ((0, 0), padding)), np.pad(floors.astype(np.int16), padding)
        alive, tops = np.empty(len(marbles), bool), np.full_like(limits, _LIGHTEST)
        _weigh(weights, limits, marbles, np.zeros((8 * 256 + 1, len(tops)), np.int16), alive, tops)
        count = len(self._problem.symmetries)  # a position at a front stands for all its images
        return alive, tops[: len(floors)].reshape(-1, count).max(axis=1).repeat(count)

    def passes(self, side: int, marbles: Bitboards) -> Flags:
        return self._weigh(self.weights, self.weights.sum(axis=0) - self._tops[1 - side], marbles)[0]

    def move_front(self, side: int, marbles: Bitboards) -> Array:
        """The rows that pass, which become this side's front. A sample of them is tried for new pagodas."""
        rows, known = self._sift(side, marbles), self.weights.size
        self._learn(side, marbles[rows[:: 1 + len(rows) // _SAMPLE]])
        if self.weights.size > known:
            rows = rows[self._sift(side, marbles[rows])]
        self._fronts[side] = marbles[rows]
        if 0 < len(rows) <= _MAX_TARGETS:
            targets = np.unique(self._problem.images(self._fronts[side])) ^ self._problem.all_holes
            self._finders[1 - side] = PagodaFinder(self._problem, targets)
        return rows

    def _sift(self, side: int, marbles: Bitboards) -> Array:
        floors = self.weights.sum(axis=0) - self._tops[1 - side]
        alive, self._tops[side] = self._weigh(self.weights, floors, marbles)
        return np.flatnonzero(alive)

    def _learn(self, side: int, sample: Bitboards) -> None:
        """Add pagodas that drop some of the sample. Their tops on this side are left for `_sift`."""
        misses = 0
        while misses < min(_PATIENCE, len(sample)) and self.weights.shape[1] < _MAX_PAGODAS:
            pagoda, before = self._finders[side].find(int(sample[misses])), len(sample)
            if pagoda is not None:
                weights = np.ascontiguousarray(pagoda[self._problem.symmetries].T)
                tops = self._weigh(weights, np.full(weights.shape[1], _LIGHTEST), self._fronts[1 - side])[1]
                sample = sample[self._weigh(weights, pagoda.sum() - tops, sample)[0]]
                if len(sample) < before:
                    self.weights = np.hstack([self.weights, weights])
                    self._tops = np.hstack([self._tops, [tops, tops]])
            misses += len(sample) == before
