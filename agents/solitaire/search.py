"""Solving solitaire on any board, by search."""

import copy
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marblegym.agents.solitaire.oracle import CentreOracle
from marblegym.agents.solitaire.problem import Problem
from marblegym.agents.solitaire.refutations import Sieve, counts_refute
from marblegym.envs.core.arrays import Array, Bitboards, GameArray
from marblegym.envs.core.bits import lowest_bit, shift_down, signed
from marblegym.envs.core.history import History
from marblegym.envs.core.jit import kernel
from marblegym.envs.solitaire.kernels import PERFECT, count_marbles, image, jump_table, legal_word, word_count
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import beam_layers, sprawl_measure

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


# Solving solitaire on any board: the methods in order of cost, within one budget of positions.


_QUICK_WIDTHS, _PULLS = (50, 150, 450, 1350), (0.5, 0.0, 2.0)
_POSITIONS_PER_PROGRAM = 100  # what a linear program is charged
_FIRST_ROUND, _FIRST_WIDTH = 100_000, 1500  # of the two-ended search; both triple with each round
_CHAIN_WIDTH = 600
_MOVE_COSTS = 4.0, 16.0, 8.0  # of one move, against the sprawl of a position


class Finding(NamedTuple):
    solvable: bool | None  # None if unknown
    method: str
    actions: tuple[int, ...] = ()
    shortest: bool = False  # whether no solution has fewer moves, by a proof


_UNKNOWN = Finding(None, "budget spent")


def _quick_beam(rules: Solitaire, game: GameArray, width: int, pull: float) -> Finding:
    layers = list(beam_layers(rules, game["marbles"].copy(), width, pull))
    for index in np.flatnonzero(rules.load(layers[-1].marbles)["ending"] == PERFECT)[:1]:
        actions = []
        for layer in reversed(layers):
            actions.append(int(layer.actions[index]))
            index = layer.parents[index]
        return Finding(True, "beam search", tuple(actions[::-1]))
    return Finding(False, "exhaustion") if layers[-1].complete else _UNKNOWN


def _follow_oracle(rules: Solitaire, game: GameArray) -> Finding:
    oracle, line = CentreOracle(), History(rules, game)
    while (safe := oracle.safe_jumps(line.now["marbles"])[0]).any():
        line.play(int(safe.argmax()))
    return Finding(bool(line.actions), "oracle", tuple(line.actions))


def _cheapest(costs: Array, width: int) -> Array:
    """Ties go to the earlier row, which a partial sort alone would leave to the processor."""
    rows = np.flatnonzero(costs <= np.partition(costs, width - 1)[width - 1])
    return rows[np.argsort(costs[rows], kind="stable")[:width]]


class Search:
    """The work on one position. Nothing outlives it, so its answers depend on no earlier search."""

    def __init__(self, rules: Solitaire, game: GameArray, budget: int) -> None:
        self.rules, self.game, self.left = rules, game, budget
        self.problem = Problem(rules, int(game["marbles"][0]))
        self._widest = 2 * budget  # which bounds the memory
        self._best = _UNKNOWN

    def any_solution(self) -> Finding:
        """The first solution found, or a proof that there is none."""
        self._best = self._try_quickly()
        if self._best.solvable is None:
            self._from_both_ends(enough=lambda: self._best.solvable is not None)
        return self._best

    def readable_solution(self) -> Finding:
        """A solution whose jumps are joined into long chains, as far as a narrow beam manages."""
        self.any_solution()
        for move_cost in _MOVE_COSTS:
            if self._best.solvable and not self._best.shortest:
                self._lengthen_chains(move_cost)
        return self._best

    def shortest_solution(self) -> Finding:
        """The solution of fewest moves that the budget finds."""
        if self.readable_solution().solvable and not self._best.shortest:
            if self.rules.is_centre_game:
                self._sweep_winnable()
            else:
                self._from_both_ends(enough=lambda: self._best.shortest)
        return self._best

    def _try_quickly(self) -> Finding:
        if self.game["ending"][0]:
            won = bool(self.game["ending"][0] == PERFECT)
            return Finding(won, "exhaustion", shortest=won)
        if not self.problem.endings:
            return Finding(False, "position class")
        widths = _QUICK_WIDTHS[:-1] if self.rules.is_centre_game else _QUICK_WIDTHS
        for widest, pull in zip(widths, itertools.cycle(_PULLS)):
            if width := min(widest, self.left // self.problem.length):
                self.left -= width * self.problem.length
                if (found := _quick_beam(self.rules, self.game, width, pull)).solvable is not None:
                    return found
        return _follow_oracle(self.rules, self.game) if self.rules.is_centre_game else _UNKNOWN

    def _count_jumps(self, forward: Sweep, backward: Sweep) -> Finding:
        """Counts ignore the order of the jumps, so they prove most once the forced ones are played."""
        ends = np.unique(self.problem.images(backward.bottleneck())) ^ self.problem.all_holes
        programs = self.left // 10 // _POSITIONS_PER_PROGRAM
        refuted, unused = counts_refute(self.problem, forward.bottleneck(), ends, programs)
        self.left -= (programs - unused) * _POSITIONS_PER_PROGRAM
        return Finding(False, "jump counts") if refuted else _UNKNOWN

    def _could_improve(self, sweep: Sweep) -> Array:
        """Which positions at the front might lie on a game of fewer moves than the best so far."""
        if not self._best.solvable:
            return np.ones(len(sweep), bool)
        return sweep.least_moves() < self.problem.count_moves(self._best.actions)

    def _offer(self, actions: list[int] | None, method: str, exhaustive: bool) -> None:
        """Take in what a search found. An exhaustive one saw every game that could improve on the best."""
        count = self.problem.count_moves
        if actions is not None and not self._best.solvable:
            self._best = Finding(True, method, tuple(actions))
        elif actions is not None and count(actions) < count(self._best.actions):
            self._best = self._best._replace(actions=tuple(actions))
        if exhaustive:
            self._best = self._best._replace(shortest=True) if self._best.solvable else Finding(False, method)

    def _lengthen_chains(self, move_cost: float) -> None:
        """A beam that always keeps the best solution's positions, so that any detour may rejoin it."""
        sweep, sprawl, exhaustive = Sweep(self.problem), sprawl_measure(self.rules, _PULLS[0]), True
        for known in self.problem.canonical(self.problem.positions(self._best.actions)):
            sweep.advance()
            sweep.keep(self._could_improve(sweep) | (sweep.front.marbles == known))
            if len(sweep) > _CHAIN_WIDTH:
                costs = sprawl(sweep.front.marbles) + move_cost * sweep.least_moves()
                sweep.keep(_cheapest(np.where(sweep.front.marbles == known, -np.inf, costs), _CHAIN_WIDTH))
                exhaustive = False
        self._offer(join(sweep, Sweep(self.problem, backward=True)), "beam search", exhaustive)

    def _sweep_winnable(self) -> None:
        """The oracle leaves so few positions that the centre game needs no budget."""
        sweep, oracle = Sweep(self.problem), CentreOracle()
        for _ in range(self.problem.length):
            whole = sweep.advance()
            assert whole, "no layer of winnable positions is that wide"
            sweep.keep(self._could_improve(sweep))
            sweep.keep(oracle.winnable(sweep.front.marbles))
        self._offer(join(sweep, Sweep(self.problem, backward=True)), "oracle", exhaustive=True)

    def _from_both_ends(self, enough: Callable[[], bool]) -> None:
        """In rounds: move the two exhaustive fronts closer, then send a beam across the gap between them."""
        fronts, sieve = (Sweep(self.problem), Sweep(self.problem, backward=True)), Sieve(self.problem)
        can_widen = True
        for number, pull in enumerate(itertools.cycle(_PULLS)):
            until = self.left - _FIRST_ROUND * 3**number
            while can_widen and self.left > until and self._gap(*fronts):
                can_widen = self._widen(fronts, sieve)
            if not self._gap(*fronts):
                method = "exhaustion with pagoda functions" if sieve.weights.size else "exhaustion"
                self._offer(join(*fronts), method, exhaustive=True)
                return
            width = min(_FIRST_WIDTH * 3**number, self.left // self._gap(*fronts))
            if not width:
                return
            self.left -= width * self._gap(*fronts)
            self._offer(self._cross_gap(*fronts, sieve, width, pull), "beam search", exhaustive=False)
            if number == 0 and self._best.solvable is None:
                self._best = self._count_jumps(*fronts)
            if enough():
                return

    def _gap(self, forward: Sweep, backward: Sweep) -> int:
        """The jumps between two fronts; none once either has died out."""
        return self.problem.length - forward.depth - backward.depth if len(forward) and len(backward) else 0

    def _widen(self, fronts: tuple[Sweep, Sweep], sieve: Sieve) -> bool:
        """Advance the smaller front, if the budget allows."""
        side = int(len(fronts[1]) < len(fronts[0]))
        sweep, cost = fronts[side], len(fronts[side])
        if cost > self.left or not sweep.advance(self._widest):
            return False
        self.left -= cost
        sweep.keep(self._could_improve(sweep))
        sweep.keep(sieve.move_front(side, sweep.front.marbles))
        return True

    def _cross_gap(
        self, forward: Sweep, backward: Sweep, sieve: Sieve, width: int, pull: float
    ) -> list[int] | None:
        beam, sprawl = forward.branch(), sprawl_measure(self.rules, pull)
        move_cost = _MOVE_COSTS[-1] if self._best.solvable else 0.0
        while self._gap(beam, backward):
            if len(beam) > width:
                beam.keep(_cheapest(sprawl(beam.front.marbles) + move_cost * beam.least_moves(), width))
            if not beam.advance():
                return None
            beam.keep(self._could_improve(beam) & sieve.passes(0, beam.front.marbles))
        return join(beam, backward)
