"""Proofs that a solitaire position cannot be won, by linear programs."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from marblegym.agents.solitaire.problem import Problem
from marblegym.envs.core.arrays import Array, Bitboards, Flags
from marblegym.envs.core.boards import MAX_HOLES, Board
from marblegym.envs.core.jit import kernel
from marblegym.envs.solitaire.kernels import count_marbles

OPTIMAL, STALLED = -1, -2
_TOLERANCE, _MAX_PIVOTS = 1e-7, 2000


class Program(NamedTuple):
    """Minimise a cost subject to `rows @ x >= lower`, where the first rows are those of `x >= 0`."""

    rows: Array  # int64 (rows, variables)
    lower: Array  # int64 (rows,), which may change between calls of `optimise`
    tight: Array  # (variables,): the rows that are held at their bounds
    tableau: Array  # (variables, rows + 1): how each row, and then the cost, grows with each tight row
    values: Array  # (rows + 1,): each row, and then the cost


def new_program(constraints: Array, costs: Array) -> Program:
    """The costs must not be negative."""
    rows = np.vstack([np.eye(len(costs), dtype=np.int64), constraints])
    tableau = np.ascontiguousarray(np.vstack([rows, costs]).T, float)
    return Program(
        rows, np.zeros(len(rows), np.int64), np.arange(len(costs)), tableau, np.zeros(len(rows) + 1)
    )


@kernel
def _add_multiple(target: Array, factor: float, source: Array) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@kernel
def optimise(program: Program) -> int:
    """The dual simplex method, from its last basis. Returns OPTIMAL, STALLED, or a row that cannot hold."""
    _, lower, tight, tableau, values = program
    for row in range(len(values)):
        values[row] = 0.0
    for column in range(len(tight)):
        if lower[tight[column]]:
            _add_multiple(values, float(lower[tight[column]]), tableau[column])
    for _ in range(_MAX_PIVOTS):
        broken, gap = -1, 10 * _TOLERANCE
        for row in range(len(lower)):
            if lower[row] - values[row] > gap:
                broken, gap = row, lower[row] - values[row]
        if broken < 0:
            return OPTIMAL
        freed, price = -1, np.inf
        for column in range(len(tight)):
            slope = tableau[column, broken]
            if slope > _TOLERANCE and tableau[column, -1] + _TOLERANCE < price * slope:
                freed, price = column, (tableau[column, -1] + _TOLERANCE) / slope
        if freed < 0:
            return broken
        pivot, scale = tableau[freed], 1 / tableau[freed, broken]
        for row in range(len(pivot)):
            pivot[row] *= scale
        for column in range(len(tight)):
            if column != freed and abs(tableau[column, broken]) > _TOLERANCE**2:
                _add_multiple(tableau[column], -tableau[column, broken], pivot)
        _add_multiple(values, gap, pivot)
        tight[freed] = broken
    return STALLED


@kernel
def refutes(program: Program, broken: int, largest: int, total: Array) -> bool:
    """Whether the row that `optimise` gave up on rules out every x in 0..largest, in exact arithmetic.

    It adds up rows with whole weights that are not negative, so rounding can lose a proof but not forge one.
    """
    rows, lower, tight, tableau, _ = program
    unit = 1 << 24
    needed = unit * lower[broken]
    for variable in range(len(total)):
        total[variable] = unit * rows[broken, variable]
    for column in range(len(tight)):
        weight = int(min(max(-tableau[column, broken], 0.0), 1e5) * unit + 0.5)
        if weight > 0:
            needed += weight * lower[tight[column]]
            for variable in range(len(total)):
                total[variable] += weight * rows[tight[column], variable]
    for variable in range(len(total)):
        needed -= largest * max(total[variable], 0)
    return bool(needed > 0)


def row_weights(program: Program, outcome: int) -> Array:
    """The weight of each row in the proof of what `optimise` found: the dual solution."""
    weights = np.zeros(len(program.lower))
    if outcome == OPTIMAL:
        weights[program.tight] = program.tableau[:, -1]
    elif outcome != STALLED:
        weights[program.tight], weights[outcome] = -program.tableau[:, outcome], 1
    return weights


# Pagoda functions: weights for the holes such that no jump raises the total weight of the marbles.
#
# A position that weighs less than every position that it would have to reach is lost. Linear programming
# finds the weights, and they are used only after a check in whole numbers.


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


# Proofs that no whole numbers of jumps, in any order, take one solitaire position to another.
#
# The counts must balance at every hole, and every small region that begins full and ends empty needs *exits*:
# jumps that take a marble from it and land outside it. The first and the last jump to touch it are exits,
# and with three holes or more those are two jumps.


_REFUTED, _BALANCED, _UNDECIDED = range(3)
_LARGEST_REGION, _NEW_REGIONS, _DEEPEST = 4, 30, 500


@kernel
def _branch_and_bound(
    program: Program, nodes: int, stack: Array, failures: Array, scratch: Array
) -> tuple[int, int]:
    """Look for whole counts. Returns the outcome and the nodes left. Row `jumps + j` bounds count j above."""
    jumps, lower, depth = len(failures), program.lower, 0
    while nodes > 0:
        nodes -= 1
        broken = optimise(program)
        if broken == OPTIMAL:
            chosen, best = -1, 0.0
            for jump in range(jumps):
                error = abs(program.values[jump] - np.rint(program.values[jump]))
                if error > 1e-5 and error * failures[jump] > best:  # branch where it has paid before
                    chosen, best = jump, error * failures[jump]
            if chosen < 0:
                return _BALANCED, nodes
            if depth == len(stack):
                break
            stack[depth, 0], stack[depth, 1] = chosen, lower[chosen]
            lower[chosen] = int(program.values[chosen]) + 1
            depth += 1
            continue
        if broken == STALLED or not refutes(program, broken, MAX_HOLES, scratch):
            break
        if depth:
            failures[stack[depth - 1, 0] % jumps] += 1
        while depth and stack[depth - 1, 0] >= jumps:  # both branches are done
            depth -= 1
            lower[stack[depth, 0]] = stack[depth, 1]
        if not depth:
            return _REFUTED, nodes
        jump, at_least = stack[depth - 1, 0], lower[stack[depth - 1, 0]]
        lower[jump] = stack[depth - 1, 1]
        stack[depth - 1, 0], stack[depth - 1, 1] = jumps + jump, lower[jumps + jump]
        lower[jumps + jump] = 1 - at_least
    return _UNDECIDED, nodes


@functools.lru_cache(maxsize=8)
def _regions(board: Board) -> Bitboards:
    """Every small connected set of two holes or more."""
    steps = [(1 << first, 1 << second) for first, second in board.lines(2)]
    grown, regions = {1 << hole for hole in range(len(board))}, []
    for _ in range(_LARGEST_REGION - 1):
        grown = {region | new for region in grown for old, new in steps if region & old and not region & new}
        regions += sorted(grown)
    return np.array(regions, np.uint64).view(np.int64)


def _refute(problem: Problem, start: int, end: int, nodes: int) -> tuple[int, int]:
    """The exits of a region are demanded only once some counts have lacked them."""
    regions = _regions(problem.rules.board)
    regions = regions[regions & start & ~end == regions]
    inside = problem.filled(regions)[:, problem.jumps]
    exits, needed = (inside[..., 0] | inside[..., 1]) & ~inside[..., 2], 1 + (count_marbles(regions) > 2)
    before, after = problem.filled(np.array([start, end]))
    jumps, demanded = len(problem.jumps), np.zeros(0, np.int64)
    costs = 1 + np.arange(jumps) * 0.618 % 1  # unequal, so that the simplex method meets no ties
    while True:
        rows = np.vstack([-np.eye(jumps, dtype=np.int64), problem.losses, -problem.losses, exits[demanded]])
        program = new_program(rows, costs)
        program.lower[jumps:] = *[-MAX_HOLES] * jumps, *before - after, *after - before, *needed[demanded]
        scratch = np.empty((_DEEPEST, 2), np.int64), np.ones(jumps), np.empty(jumps, np.int64)
        outcome, nodes = _branch_and_bound(program, nodes, *scratch)
        lacking = np.flatnonzero(exits @ program.values[:jumps].round().astype(np.int64) < needed)
        if outcome != _BALANCED or not len(lacking):
            return outcome, nodes
        hardest = np.argsort(exits[lacking].sum(axis=1), kind="stable")[:_NEW_REGIONS]
        demanded = np.append(demanded, lacking[hardest])


def counts_refute(problem: Problem, starts: Bitboards, ends: Bitboards, nodes: int) -> tuple[bool, int]:
    """Whether no start leads to any end, by the counts, and how many of `nodes` linear programs are left."""
    for start, end in itertools.product(starts.tolist(), ends.tolist()):
        outcome, nodes = _refute(problem, start, end, nodes)
        if outcome != _REFUTED:
            return False, nodes
    return True, nodes
