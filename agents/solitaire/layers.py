"""Solitaire positions, one jump at a time, each with the fewest moves that reach it."""

import copy
from typing import NamedTuple

import numpy as np

from marblegym.agents.solitaire.problem import Problem
from marblegym.envs.core.arrays import Array, Bitboards
from marblegym.envs.core.bits import signed
from marblegym.envs.core.instructions import lowest_bit, shift_down
from marblegym.envs.core.jit import kernel
from marblegym.envs.solitaire.kernels import image, legal_word, word_count
from marblegym.envs.solitaire.state import count_marbles, jump_table

_MULTIPLIER = 0x5851F42D4C957F2D
WIDEST_LAYER = 30_000_000  # its hash table takes 0.7 GB


class Layer(NamedTuple):
    """Positions with the same number of marbles, one of each symmetric set."""

    marbles: Bitboards
    moves: Array  # int8: the fewest that lead here
    chains: Bitboards  # the holes from which a jump goes on with the last of those moves

    def only(self, rows: Array) -> "Layer":
        return Layer(self.marbles[rows], self.moves[rows], self.chains[rows])


class Jumps(NamedTuple):
    """Each action under each symmetry, as (actions, symmetries) bitboards."""

    flips: Array
    starts: Array  # the hole at which it joins the jump before
    ends: Array  # the hole at which the next one joins it


@kernel
def _advance(tables: Array, jumps: Jumps, images: Array, layer: Layer, found: Layer, room: int) -> bool:
    """Put the layer's children in the hash table `found`. False if there are more than `room`.

    A way that takes one move more than the fewest is forgotten, since going on with a chain saves only one.
    """
    board, size = jump_table(tables), len(found.marbles)
    for row in range(len(layer.marbles)):
        for symmetry in range(len(images)):
            images[symmetry] = image(board, layer.marbles[row], symmetry)
        for word in range(word_count(board)):
            legal = legal_word(board, layer.marbles[row], word)
            while legal:
                action = 64 * word + lowest_bit(legal)
                legal &= legal - 1
                child, chains = images[0] ^ jumps.flips[action, 0], jumps.ends[action, 0]
                for symmetry in range(1, len(images)):
                    other = images[symmetry] ^ jumps.flips[action, symmetry]
                    if other <= child:
                        child, chains = other, jumps.ends[action, symmetry] | chains * (other == child)
                moves = layer.moves[row] + (layer.chains[row] & jumps.starts[action, 0] == 0)
                slot = shift_down(shift_down((child ^ child >> 29) * _MULTIPLIER, 32) * size, 32)
                while found.marbles[slot] != child and found.marbles[slot]:
                    slot = slot + 1 if slot + 1 < size else 0
                if not found.marbles[slot] or moves < found.moves[slot]:
                    room -= not found.marbles[slot]
                    if room < 0:
                        return False
                    found.marbles[slot], found.moves[slot], found.chains[slot] = child, moves, chains
                elif moves == found.moves[slot]:
                    found.chains[slot] |= chains
    return True


class Sweep:
    """The layers from the start onwards, or from the goal backwards.

    A game played backwards is a game on the complements, with the same jumps in the opposite order. So a
    backward sweep holds complements, and differs only in the end at which a chain grows.
    """

    def __init__(self, problem: Problem, backward: bool = False) -> None:
        self.problem = problem
        first, last = problem.sources[backward], problem.sources[not backward]
        origins, overs, targets = (np.int64(1) << holes for holes in problem.jumps.T)
        starts, ends = (targets, origins) if backward else (origins, targets)
        self._jumps = Jumps(*map(problem.images, (origins | overs | targets, starts, ends)))
        self._targets, self._growth = targets, 8.0
        # Nothing jumps over a corner, so each of these marbles has to begin a move.
        self._corners = np.bitwise_and.reduce(last) & ~np.bitwise_or.reduce(overs)
        roots = np.unique(problem.canonical(first))
        self.layers = [Layer(roots, np.zeros(len(roots), np.int8), np.zeros_like(roots))]

    @property
    def front(self) -> Layer:
        return self.layers[-1]

    def __len__(self) -> int:
        return len(self.front.marbles)

    @property
    def depth(self) -> int:
        return len(self.layers) - 1

    def bottleneck(self) -> Bitboards:
        """The deepest of the narrowest layers. Like any layer, it is one that every solution crosses."""
        return min((layer.marbles for layer in reversed(self.layers)), key=len)

    def branch(self) -> "Sweep":
        """A sweep that goes on from here, and leaves this one as it is."""
        other = copy.copy(self)
        other.layers = list(self.layers)
        return other

    def advance(self, limit: int = WIDEST_LAYER) -> bool:
        """Make one more jump, unless that gives more than `limit` positions."""
        images, room = np.empty(self._jumps.flips.shape[1], np.int64), 0
        while room < min(limit, WIDEST_LAYER):
            room = min(max(2 * room, int(1.2 * self._growth * len(self)) + 1000), limit, WIDEST_LAYER)
            found = Layer(*(np.zeros(room * 4 // 3 + 2, part.dtype) for part in self.front))
            if _advance(self.problem.tables, self._jumps, images, self.front, found, room):
                rows = np.flatnonzero(found.marbles)
                self._growth = len(rows) / max(len(self), 1)
                self.layers.append(found.only(rows))
                return True
        return False

    def keep(self, rows: Array) -> None:
        self.layers[-1] = self.front.only(rows)

    def least_moves(self) -> Array:
        """For each position at the front, a lower bound on the moves of a whole game through it."""
        waiting = count_marbles(self.front.marbles & self._corners)
        bound: Array = self.front.moves + np.maximum(waiting - 1, 0)  # one may be in the move under way
        return bound

    def trace(self, marbles: int, link: int) -> list[int]:
        """The actions from a position at the front back to the first layer, in the fewest moves.

        A chain that can go on from the hole `link`, a bitboard, counts one move less.
        """
        (flips, starts, ends), line = self._jumps, []
        for layer in reversed(self.layers[:-1]):
            actions = np.flatnonzero(marbles & flips[:, 0] == self._targets)
            images = self.problem.images(marbles ^ flips[actions, 0])
            near = layer.only(np.isin(layer.marbles, images.min(axis=1)))
            ways, rows = np.nonzero(images.min(axis=1)[:, None] == near.marbles)
            actions, symmetries = actions[ways], images.argmin(axis=1)[ways]
            moves = near.moves[rows] + (near.chains[rows] & starts[actions, symmetries] == 0)
            action = int(actions[np.argmin(moves - (ends[actions, 0] & link != 0))])
            marbles, link = marbles ^ int(flips[action, 0]), int(starts[action, 0])
            line.append(action)
        return line


def join(forward: Sweep, backward: Sweep) -> list[int] | None:
    """The game of fewest moves through two fronts that have met, if they share a position."""
    problem = forward.problem
    mirrored = problem.canonical(forward.front.marbles ^ problem.all_holes)
    _, ahead, behind = np.intersect1d(
        mirrored, backward.front.marbles, assume_unique=True, return_indices=True
    )
    if not len(ahead):
        return None
    first, second = forward.front.only(ahead), backward.front.only(behind)
    # The same position in the frame of the backward sweep, with the chains that run through it.
    symmetries = problem.images(first.marbles ^ problem.all_holes).argmin(axis=1)
    links = problem.images(first.chains)[np.arange(len(ahead)), symmetries] & second.chains
    best = np.argmin(first.moves + second.moves - (links != 0))
    marbles, link = int(second.marbles[best]), int(links[best])
    link = signed(link & -link)  # both halves must choose the same hole
    return forward.trace(marbles ^ problem.all_holes, link)[::-1] + backward.trace(marbles, link)
