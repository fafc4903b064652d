"""Random solitaire starts that can be won, and which of them are held out of training.

`RandomSolvable` walks back from the goal with un-jumps. Such walks seldom fill a board, so a beam search
keeps large positions in reserve. `PositionClass` draws positions that may or may not be solvable.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, Bitboards, GameArray, Rows, Seeds
from marblegym.envs.core.bits import (
    GOLDEN,
    below,
    bitboard,
    lowest_bit,
    nth_bit,
    popcount,
    scramble,
    shift_down,
)
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.simulator import pick
from marblegym.envs.solitaire.kernels import (
    GAME,
    JumpTable,
    canonical,
    count_marbles,
    jump_table,
    random_action,
    set_marbles,
)
from marblegym.envs.solitaire.rules import Solitaire, SolitaireProblem
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import quote, whole_number

ONE_HELD_OUT_IN = 16  # those with four zeros at the top of their hash
_WALKS = 50  # tried for each start
_RESERVE_WIDTH = 2000  # of the beam
_ANY, _FOR_TRAINING, _HELD_OUT = range(3)  # which positions a walk may give
_DENSITIES = 0.2, 0.7  # the least and the greatest share of filled holes in `PositionClass.draw`


class RandomSolvable:
    """Positions from which the goal can be reached, with a uniform number of marbles in a range."""

    def __init__(self, rules: Solitaire, marbles: object, only_held_out: bool = False) -> None:
        bounds = marbles if isinstance(marbles, tuple | list) else (marbles, marbles)
        if len(bounds) != 2 or isinstance(marbles, str):
            raise UsageError(f"marbles must be a number or a range such as [8, 12], not {quote(marbles)}")
        if only_held_out and not rules.is_centre_game:
            raise UsageError("only the centre game on cross33 has held_out starts; the others hold none out")
        self.rules = rules
        self.only_held_out = only_held_out
        self.low = whole_number("the fewest marbles", bounds[0], 2, len(rules.board) - 1)
        self.high = whole_number("the most marbles", bounds[1], self.low, len(rules.board) - 1)
        self._reserve = _find_reserve(tuple(rules.settings.items()), self.high, only_held_out)
        for count in range(self.low, self.high + 1):
            if not len(self._reserve.get(count, ())):
                kind = "held-out solvable" if only_held_out else "solvable"
                raise UsageError(f"found no {kind} position with {count} marbles for this board and goal")

    def __call__(self, seeds: Seeds) -> GameArray:
        counts = pick(seeds, self.low, self.high)
        marbles = unjump(self.rules, counts, seeds, self.only_held_out)
        for row in np.flatnonzero(count_marbles(marbles) < counts):
            reserve = self._reserve[counts[row]]
            choice = (seeds[row] >> 16) % len(reserve)  # the shift parts it from the choice of the count
            marbles[row] = reserve[choice]
        return self.rules.load(marbles)


def unjump(rules: Solitaire, counts: Array, seeds: Seeds, only_held_out: bool = False) -> Array:
    """Solvable bitboards with `counts` marbles, or fewer where random walks get stuck.

    None is held out, unless all are to be.
    """
    if only_held_out:
        wanted = _HELD_OUT
    elif rules.is_centre_game:
        wanted = _FOR_TRAINING
    else:
        wanted = _ANY
    found = np.empty(len(seeds), np.int64)
    _unjump_all(rules.tables, wanted, counts, seeds, np.zeros(1, GAME), found)
    return found


@functools.lru_cache(maxsize=16)  # it is nearly all the work of making an env
def _find_reserve(settings: tuple[tuple[str, Any], ...], most: int, only_held_out: bool) -> dict[int, Array]:
    """Solvable positions by their number of marbles. The beam plays with marbles and empty holes swapped."""
    rules = SolitaireProblem(**dict(settings))
    all_holes = rules.tables[0]["all_holes"]
    goals = np.arange(len(rules.board)) if rules.goal is None else np.array([rules.goal])
    width = _RESERVE_WIDTH * ONE_HELD_OUT_IN if only_held_out else _RESERVE_WIDTH
    layers = beam_layers(rules, all_holes ^ (1 << goals), width)
    reserve = {}
    for count, layer in zip(range(2, most + 1), layers, strict=False):
        positions = layer.marbles ^ all_holes
        reserve[count] = positions[held_out(rules, positions) == only_held_out]
    return reserve


# Held-out positions


@inline
def is_held_out(board: JumpTable, marbles: int) -> bool:
    """Symmetric positions have one hash, so none is met in training in a mirror."""
    position_hash = canonical(board, marbles) * GOLDEN
    return bool(shift_down(position_hash, 60) == 0)


@kernel
def _mark(tables: Array, marbles: Bitboards, flags: Array) -> None:
    for row in range(len(marbles)):
        flags[row] = is_held_out(jump_table(tables), marbles[row])


def held_out(rules: Solitaire, marbles: Bitboards) -> Array:
    """Which of these bitboards are held out. Other boards and goals hold nothing out."""
    flags = np.zeros(len(marbles), bool)
    if rules.is_centre_game:
        _mark(rules.tables, np.ascontiguousarray(marbles), flags)
    return flags


# Walks back from the goal


@kernel
def _unjump_all(
    tables: Array, wanted: int, counts: Array, seeds: Seeds, scratch: Array, found: Array
) -> None:
    """Walk back from the goal. An un-jump is a jump on the board with marbles and empty holes swapped."""
    board = jump_table(tables)
    table = tables[0]
    swapped = scratch[0]
    walks = _WALKS * ONE_HELD_OUT_IN if wanted == _HELD_OUT else _WALKS
    for row in range(len(counts)):
        seed = seeds[row]
        best = 0
        for _ in range(walks):
            seed = scramble(seed)
            goal = nth_bit(table.goals, below(seed, popcount(table.goals)))
            set_marbles(board, swapped, table.all_holes ^ (1 << goal))
            for marbles in range(2, counts[row] + 1):
                if swapped.choices == 0:
                    break
                seed = scramble(seed)
                jump = random_action(board, swapped, seed)
                set_marbles(board, swapped, swapped.marbles ^ table.flips[jump])
                position = table.all_holes ^ swapped.marbles
                if marbles <= popcount(best):
                    continue
                if wanted == _ANY or is_held_out(board, position) == (wanted == _HELD_OUT):
                    best = position
            if popcount(best) == counts[row]:
                break
        found[row] = best


# Beam search, one jump at a time


class Layer(NamedTuple):
    marbles: Bitboards
    parents: Rows  # indices into the layer before
    actions: Actions
    complete: bool  # whether no position has been dropped so far


def beam_layers(rules: Solitaire, start: Array, width: int, pull: float = 0.5) -> Iterator[Layer]:
    """The `width` most compact positions after each jump."""
    sprawl = sprawl_measure(rules, pull)
    marbles = start
    complete = True
    while True:
        parents, actions, children = expand(rules, marbles)
        if not len(children):
            return
        _, keep = np.unique(rules.canonical(children), return_index=True)
        if len(keep) > width:
            most_compact_first = np.argsort(sprawl(children[keep]), kind="stable")
            keep = keep[most_compact_first[:width]]
            complete = False
        marbles = children[keep]
        yield Layer(marbles, parents[keep], actions[keep], complete)


def expand(rules: Solitaire, marbles: Bitboards) -> tuple[Array, Array, Array]:
    """Every jump from each bitboard: the index of that bitboard, the action, and the result."""
    parents, actions, children = rules.children(rules.load(marbles))
    return parents, actions, children["marbles"].copy()


def sprawl_measure(rules: Solitaire, pull: float) -> Callable[[Bitboards], Array]:
    """Gives compact positions low costs; `pull` weighs their distance from the middle."""
    board = rules.board
    neighbours = np.zeros(len(board), np.int64)
    for hole, neighbour in board.lines(2):
        neighbours[hole] |= bitboard([neighbour])
    points = np.array(board.points)
    middle = points.mean(axis=0)
    if rules.goal is not None:
        middle = (2 * middle + points[rules.goal]) / 3  # a third of the way to the goal
    distances = pull * ((points - middle) ** 2).sum(axis=1)

    def measure(marbles: Bitboards) -> Array:
        costs = np.empty(len(marbles))
        _sprawl(marbles, neighbours, distances, costs)
        return costs

    return measure


@kernel
def _sprawl(marbles: Bitboards, neighbours: Array, distances: Array, costs: Array) -> None:
    """Each marble costs its distance from the middle, less the marbles that touch it."""
    for row in range(len(marbles)):
        rest = marbles[row]
        costs[row] = 0.0
        while rest:
            hole = lowest_bit(rest)
            costs[row] += distances[hole] - popcount(neighbours[hole] & marbles[row])
            rest &= rest - 1


# Position classes


class PositionClass:
    """A jump flips three holes, so a position that can be won differs from a won one by some such flips.

    Positions that differ so are of one class. This is linear algebra modulo 2, on bitboards.
    """

    def __init__(self, rules: Solitaire) -> None:
        table = rules.tables[0]
        flips = table["flips"][: table["jumps"]]
        basis = _reduced_basis(flips.view(np.uint64).tolist())
        self._holes = np.arange(len(rules.board))
        self._free_holes = np.array(list(basis), np.int64)
        self._basis = np.array(list(basis.values()), np.uint64).view(np.int64)
        self._goals = np.flatnonzero(table["goals"] >> self._holes & 1)

    def _combined(self, chosen: Array) -> Bitboards:
        """For each row of flags, the holes that those members of the basis flip together."""
        holes: Bitboards = np.bitwise_xor.reduce(chosen * self._basis, axis=1)
        return holes

    def endings(self, marbles: int) -> list[int]:
        """The holes in which a last marble has this position's class, whatever the goal."""
        differences = marbles ^ (1 << self._holes)
        on_free_holes = differences[:, None] >> self._free_holes & 1
        is_of_class = self._combined(on_free_holes) == differences
        return [int(hole) for hole in self._holes[is_of_class]]

    def draw(self, count: int, random: np.random.Generator) -> Bitboards:
        """Random positions of the goal's class. On `cross33` about a third of them can be won.

        The free holes are filled at random, more or less densely, and they decide the others.
        """
        goals = random.choice(self._goals, count)
        chances = random.random((count, len(self._basis)))
        filled = chances < random.uniform(*_DENSITIES, (count, 1))
        filled_when_won = self._free_holes == goals[:, None]
        marbles: Bitboards = self._combined(filled ^ filled_when_won) ^ (1 << goals)
        return marbles


def _reduced_basis(flips: list[int]) -> dict[int, int]:
    """By Gaussian elimination. Each member's key is its free hole, which no other member flips."""
    basis: dict[int, int] = {}
    for flip in flips:
        for free_hole, member in basis.items():
            if flip >> free_hole & 1:
                flip ^= member
        if not flip:
            continue
        new_free_hole = flip.bit_length() - 1
        for free_hole, member in basis.items():
            if member >> new_free_hole & 1:
                basis[free_hole] = member ^ flip
        basis[new_free_hole] = flip
    return basis
