"""Proofs that a solitaire position cannot be won, by linear programs. The file has three parts:

1. A small dual simplex method, which starts each program from the last one's basis.
2. Pagoda functions: weights for the holes such that no jump raises the total weight of the marbles. A
   position that weighs less than every position that it would have to reach is lost.
3. Jump counts: proofs that no whole numbers of jumps, in any order, take one position to another.

The programs are solved in floats, but a proof is used only after a check in whole numbers.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from marblegym.agents.solitaire.problem import Problem
from marblegym.envs.core.arrays import Array, Bitboards, Flags
from marblegym.envs.core.boards import MAX_HOLES, Board
from marblegym.envs.core.jit import kernel
from marblegym.envs.solitaire.kernels import count_marbles

# 1. Linear programs


OPTIMAL, STALLED = -1, -2  # the outcomes of `optimise` that are not a row
_TOLERANCE = 1e-7
_MAX_PIVOTS = 2000
_WEIGHT_UNIT = 1 << 24  # a row's weight of 1, in whole numbers
_MOST_WEIGHT = 1e5  # so that no sum overflows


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
        rows=rows,
        lower=np.zeros(len(rows), np.int64),
        tight=np.arange(len(costs)),
        tableau=tableau,
        values=np.zeros(len(rows) + 1),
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
        # The row that is furthest below its bound becomes tight.
        broken, gap = -1, 10 * _TOLERANCE
        for row in range(len(lower)):
            if lower[row] - values[row] > gap:
                broken, gap = row, lower[row] - values[row]
        if broken < 0:
            return OPTIMAL

        # It takes the place of the tight row that raises it most cheaply.
        freed, price = -1, np.inf
        for column in range(len(tight)):
            slope = tableau[column, broken]
            cost = tableau[column, -1] + _TOLERANCE
            if slope > _TOLERANCE and cost < price * slope:
                freed, price = column, cost / slope
        if freed < 0:
            return broken

        pivot = tableau[freed]
        scale = 1 / pivot[broken]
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
    needed = _WEIGHT_UNIT * lower[broken]
    for variable in range(len(total)):
        total[variable] = _WEIGHT_UNIT * rows[broken, variable]
    for column in range(len(tight)):
        dual = min(max(-tableau[column, broken], 0.0), _MOST_WEIGHT)
        weight = int(dual * _WEIGHT_UNIT + 0.5)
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
        weights[program.tight] = -program.tableau[:, outcome]
        weights[outcome] = 1
    return weights


# 2. Pagoda functions


_HEAVIEST = 255  # of a hole, so that any total fits 16 bits
_LIGHTEST = -64 * _HEAVIEST  # of a position
_PAGODAS_IN_A_VECTOR = 64  # the compiler's vector loop does not take fewer
_SAMPLE = 4000  # positions of a front, from which new pagodas are learned
_MAX_PAGODAS = 256
_MAX_TARGETS = 64  # a front of so few positions is the target of the other side's pagodas
_PATIENCE = 30  # positions in a layer that may teach nothing, before it is left as it is
_NEARLY_ZERO = 1e-6
_NEARLY_WHOLE = 1e-3


@kernel
def _weigh(weights: Array, floors: Array, marbles: Bitboards, sums: Array, alive: Flags, tops: Array) -> None:
    """Mark the positions that reach every floor, and raise `tops` to the heaviest of those.

    `sums[256 * byte + value]` becomes the weight of one byte of the board, and `sums[-1]` of the position.
    """
    for hole in range(len(weights)):
        first = 256 * (hole >> 3)
        bit = 1 << (hole & 7)
        for value in range(first, first + bit):
            for pagoda in range(len(floors)):
                sums[value + bit, pagoda] = sums[value, pagoda] + weights[hole, pagoda]
    totals = sums[-1]
    for row in range(len(marbles)):
        board = marbles[row]
        light = False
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
        # The variables are a count for each jump, a share for each target, and that one.
        self._problem = problem
        losses = problem.losses
        taking_back = -losses.sum(axis=1, keepdims=True)
        holes = np.hstack([losses, problem.filled(targets).T, taking_back])
        shares = np.repeat([0, 1, 0], [losses.shape[1], len(targets), 1])
        costs = np.zeros(len(shares))
        costs[-1] = 1
        # Each equation is two rows: the shares add up to 1, and each hole to what the position has there.
        self._program = new_program(np.vstack([shares, -shares, holes, -holes]), costs)

    def find(self, marbles: int) -> Array | None:
        """Whole weights by hole, or None if there is no such pagoda with small ones."""
        program = self._program
        filled = self._problem.filled(np.array([marbles]))[0]
        bounds = np.concatenate([[1, -1], filled, -filled])
        program.lower[-len(bounds) :] = bounds
        outcome = optimise(program)
        if outcome == OPTIMAL and program.values[-1] < _NEARLY_ZERO:  # in fractions, a target can be reached
            return None

        at_least, at_most = row_weights(program, outcome)[-2 * len(filled) :].reshape(2, -1)
        prices = at_most - at_least
        highest_price = np.abs(prices).max()
        if highest_price < _NEARLY_ZERO:
            return None

        # The smallest multiple of the prices that is whole.
        multiples = np.arange(1, _HEAVIEST + 1)[:, None] * prices / highest_price
        is_whole = np.abs(multiples - multiples.round()).max(axis=1) < _NEARLY_WHOLE
        if not is_whole.any():
            return None
        pagoda: Array = multiples[is_whole.argmax()].round().astype(np.int16)
        no_jump_gains = (pagoda @ self._problem.losses >= 0).all()
        return pagoda if no_jump_gains else None


class Sieve:
    """Drops the positions at one front of a two-ended search that are too light for the other front.

    Side 0 holds positions and side 1 complements, so a pair can be joined only if together they weigh as
    much as the full board.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._fronts = list(problem.sources)
        # Each side aims at the other's front.
        self._finders = [PagodaFinder(problem, problem.all_holes ^ front) for front in self._fronts[::-1]]
        self.weights = np.zeros((len(problem.rules.board), 0), np.int16)  # each pagoda with all its images
        self._tops = np.zeros((2, 0), np.int16)  # the heaviest position at each front

    def _weigh(self, weights: Array, floors: Array, marbles: Bitboards) -> tuple[Flags, Array]:
        """Which positions reach every floor, and by pagoda, the weight of the heaviest of those."""
        padding = (0, -len(floors) % _PAGODAS_IN_A_VECTOR)
        padded_weights = np.pad(weights, ((0, 0), padding))
        padded_floors = np.pad(floors.astype(np.int16), padding)
        sums = np.zeros((8 * 256 + 1, len(padded_floors)), np.int16)
        alive = np.empty(len(marbles), bool)
        tops = np.full_like(padded_floors, _LIGHTEST)
        _weigh(padded_weights, padded_floors, marbles, sums, alive, tops)

        # A position at a front stands for all its images, so a pagoda's images share one top.
        images = len(self._problem.symmetries)
        tops_by_image = tops[: len(floors)].reshape(-1, images)
        return alive, tops_by_image.max(axis=1).repeat(images)

    def _floors(self, side: int) -> Array:
        """What a position of this side must weigh at least, by each pagoda."""
        floors: Array = self.weights.sum(axis=0) - self._tops[1 - side]
        return floors

    def passes(self, side: int, marbles: Bitboards) -> Flags:
        alive, _ = self._weigh(self.weights, self._floors(side), marbles)
        return alive

    def move_front(self, side: int, marbles: Bitboards) -> Array:
        """The rows that pass, which become this side's front. A sample of them is tried for new pagodas."""
        rows = self._sift(side, marbles)
        size_before = self.weights.size
        stride = 1 + len(rows) // _SAMPLE
        self._learn(side, marbles[rows[::stride]])
        if self.weights.size > size_before:
            rows = rows[self._sift(side, marbles[rows])]
        self._fronts[side] = marbles[rows]
        if 0 < len(rows) <= _MAX_TARGETS:
            targets = np.unique(self._problem.images(self._fronts[side])) ^ self._problem.all_holes
            self._finders[1 - side] = PagodaFinder(self._problem, targets)
        return rows

    def _sift(self, side: int, marbles: Bitboards) -> Array:
        alive, self._tops[side] = self._weigh(self.weights, self._floors(side), marbles)
        return np.flatnonzero(alive)

    def _learn(self, side: int, sample: Bitboards) -> None:
        """Add pagodas that drop some of the sample. Their tops on this side are left for `_sift`."""
        misses = 0
        while misses < min(_PATIENCE, len(sample)) and self.weights.shape[1] < _MAX_PAGODAS:
            pagoda = self._finders[side].find(int(sample[misses]))
            if pagoda is None:
                misses += 1
                continue
            weights = np.ascontiguousarray(pagoda[self._problem.symmetries].T)
            no_floors = np.full(weights.shape[1], _LIGHTEST)
            _, tops = self._weigh(weights, no_floors, self._fronts[1 - side])
            alive, _ = self._weigh(weights, pagoda.sum() - tops, sample)
            if alive.all():
                misses += 1
                continue
            sample = sample[alive]
            self.weights = np.hstack([self.weights, weights])
            self._tops = np.hstack([self._tops, [tops, tops]])


# 3. Jump counts
#
# The counts must balance at every hole, and every small region that begins full and ends empty needs *exits*:
# jumps that take a marble from it and land outside it. The first and the last jump to touch it are exits,
# and with three holes or more those are two jumps.


_REFUTED, _BALANCED, _UNDECIDED = range(3)
_LARGEST_REGION = 4  # holes
_NEW_REGIONS = 30  # whose exits are demanded in each round
_DEEPEST = 500  # branches
_FRACTIONAL = 1e-5  # a count that is further than this from a whole number


@kernel
def _branch_and_bound(
    program: Program, nodes: int, stack: Array, failures: Array, scratch: Array
) -> tuple[int, int]:
    """Look for whole counts. Returns the outcome and the nodes left.

    Row `j` of the program bounds count j below, and row `jumps + j` above. Each level of the `stack` holds
    the row whose bound a branch has changed, and the bound that it had before.
    """
    jumps = len(failures)
    lower = program.lower
    depth = 0
    while nodes > 0:
        nodes -= 1
        broken = optimise(program)
        if broken == OPTIMAL:  # branch on a fractional count, and round it up first
            chosen, best = -1, 0.0
            for jump in range(jumps):
                error = abs(program.values[jump] - np.rint(program.values[jump]))
                if error > _FRACTIONAL and error * failures[jump] > best:  # prefer what has paid before
                    chosen, best = jump, error * failures[jump]
            if chosen < 0:
                return _BALANCED, nodes
            if depth == len(stack):
                break
            stack[depth, 0] = chosen
            stack[depth, 1] = lower[chosen]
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

        # The second branch rounds that count down.
        top = depth - 1
        jump = stack[top, 0]
        at_least = lower[jump]
        lower[jump] = stack[top, 1]
        stack[top, 0] = jumps + jump
        stack[top, 1] = lower[jumps + jump]
        lower[jumps + jump] = 1 - at_least
    return _UNDECIDED, nodes


@functools.lru_cache(maxsize=8)
def _regions(board: Board) -> Bitboards:
    """Every small connected set of two holes or more."""
    steps = [(1 << first, 1 << second) for first, second in board.lines(2)]
    grown = {1 << hole for hole in range(len(board))}
    regions = []
    for _ in range(_LARGEST_REGION - 1):
        grown = {region | new for region in grown for old, new in steps if region & old and not region & new}
        regions += sorted(grown)
    return np.array(regions, np.uint64).view(np.int64)


def _refute(problem: Problem, start: int, end: int, nodes: int) -> tuple[int, int]:
    """The exits of a region are demanded only once some counts have lacked them."""
    regions = _regions(problem.rules.board)
    emptied = start & ~end
    regions = regions[regions & emptied == regions]
    inside = problem.filled(regions)[:, problem.jumps]  # by region, jump, and each of its three holes
    takes_a_marble = inside[..., 0] | inside[..., 1]
    exits = takes_a_marble & ~inside[..., 2]
    exits_needed = np.where(count_marbles(regions) > 2, 2, 1)

    before, after = problem.filled(np.array([start, end]))
    jumps = len(problem.jumps)
    costs = 1 + np.arange(jumps) * 0.618 % 1  # unequal, so that the simplex method meets no ties
    demanded = np.zeros(0, np.int64)  # regions
    while True:
        constraints = [  # rows, and their lower bounds
            (-np.eye(jumps, dtype=np.int64), np.full(jumps, -MAX_HOLES)),
            (problem.losses, before - after),
            (-problem.losses, after - before),
            (exits[demanded], exits_needed[demanded]),
        ]
        program = new_program(np.vstack([rows for rows, _ in constraints]), costs)
        program.lower[jumps:] = np.concatenate([bounds for _, bounds in constraints])
        stack = np.empty((_DEEPEST, 2), np.int64)
        failures = np.ones(jumps)
        outcome, nodes = _branch_and_bound(program, nodes, stack, failures, np.empty(jumps, np.int64))

        counts = program.values[:jumps].round().astype(np.int64)
        lacking = np.flatnonzero(exits @ counts < exits_needed)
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
