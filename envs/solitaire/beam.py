"""Beam search over solitaire positions, one jump at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, Bitboards, Rows
from marblegym.envs.core.bits import bitboard
from marblegym.envs.core.instructions import lowest_bit, popcount
from marblegym.envs.core.jit import kernel
from marblegym.envs.solitaire.rules import Solitaire


class Layer(NamedTuple):
    marbles: Bitboards
    parents: Rows  # indices into the layer before
    actions: Actions
    complete: bool  # whether no position has been dropped so far


def expand(rules: Solitaire, marbles: Bitboards) -> tuple[Array, Array, Array]:
    """Every jump from each bitboard: the index of that bitboard, the action, and the result."""
    parents, actions, children = rules.children(rules.load(marbles))
    return parents, actions, children["marbles"].copy()


@kernel
def _sprawl(marbles: Bitboards, neighbours: Array, distances: Array, costs: Array) -> None:
    """Each marble costs its distance from the goal, less the marbles that touch it."""
    for row in range(len(marbles)):
        rest, costs[row] = marbles[row], 0.0
        while rest:
            hole = lowest_bit(rest)
            costs[row] += distances[hole] - popcount(neighbours[hole] & marbles[row])
            rest &= rest - 1


def sprawl_measure(rules: Solitaire, pull: float) -> Callable[[Bitboards], Array]:
    """Gives compact positions low costs; `pull` weighs their distance from the middle."""
    board = rules.board
    steps = board.lines(2)
    neighbours = np.array([bitboard(b for a, b in steps if a == hole) for hole in range(len(board))])
    points = np.array(board.points)
    middle = points.mean(axis=0) if rules.goal is None else (2 * points.mean(axis=0) + points[rules.goal]) / 3
    distances = pull * ((points - middle) ** 2).sum(axis=1)

    def measure(marbles: Bitboards) -> Array:
        costs = np.empty(len(marbles))
        _sprawl(marbles, neighbours, distances, costs)
        return costs

    return measure


def beam_layers(rules: Solitaire, start: Array, width: int, pull: float = 0.5) -> Iterator[Layer]:
    """The `width` most compact positions after each jump."""
    sprawl = sprawl_measure(rules, pull)
    marbles, complete = start, True
    while True:
        parents, actions, children = expand(rules, marbles)
        if not len(children):
            return
        keep = np.unique(rules.canonical(children), return_index=True)[1]
        if len(keep) > width:
            keep, complete = keep[np.argsort(sprawl(children[keep]), kind="stable")[:width]], False
        marbles = children[keep]
        yield Layer(marbles, parents[keep], actions[keep], complete)
