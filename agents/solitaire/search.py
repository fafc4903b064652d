"""Solving solitaire on any board: the methods in order of cost, within one budget of positions.

A `Search` first tries narrow beams, and in the centre game the oracle. Then it sweeps every position from
both ends, with pagoda functions to thin the two fronts, and sends ever wider beams across the gap between
them. A `Sweep` keeps the fewest moves to each position, so the same work also finds the shortest solution.

A beam prefers positions of little *sprawl*, and its *pull* says how much it also wants them near the middle.
"""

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
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.solitaire.kernels import PERFECT, count_marbles, image, jump_table, legal_word, word_count
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import beam_layers, sprawl_measure

WIDEST_LAYER = 30_000_000  # its hash table takes 0.7 GB
_HASH_MULTIPLIER = 0x5851F42D4C957F2D
_FIRST_GROWTH = 8.0  # a guess at how many times as wide as a layer the next one is

_QUICK_WIDTHS = (50, 150, 450, 1350)
_PULLS = (0.5, 0.0, 2.0)  # which the beams take in turn
_POSITIONS_PER_PROGRAM = 100  # what a linear program is charged
# The positions and the beam's width in the first round of the two-ended search. Both triple with each round.
_FIRST_ROUND = 100_000
_FIRST_WIDTH = 1500
_CHAIN_WIDTH = 600
_MOVE_COSTS = (4.0, 16.0, 8.0)  # of one move, against the sprawl of a position


# Sweeping every position, a layer at a time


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


@inline
def _slot_for(table: Bitboards, marbles: int) -> int:
    """In a hash table of positions: the slot that holds this one, or the empty one where it belongs."""
    size = len(table)
    high_half = shift_down((marbles ^ marbles >> 29) * _HASH_MULTIPLIER, 32)
    slot = shift_down(high_half * size, 32)
    while table[slot] != marbles and table[slot]:
        slot = slot + 1 if slot + 1 < size else 0
    return int(slot)


@kernel
def _advance(tables: Array, jumps: Jumps, images: Array, layer: Layer, found: Layer, room: int) -> bool:
    """Put the layer's children in the hash table `found`. False if there are more than `room`.

    A way that takes one move more than the fewest is forgotten, since going on with a chain saves only one.
    """
    board = jump_table(tables)
    for row in range(len(layer.marbles)):
        for symmetry in range(len(images)):
            images[symmetry] = image(board, layer.marbles[row], symmetry)
        for word in range(word_count(board)):
            legal = legal_word(board, layer.marbles[row], word)
            while legal:
                action = 64 * word + lowest_bit(legal)
                legal &= legal - 1

                # The child is its smallest image. Its chains are those of every symmetry that gives that.
                child = images[0] ^ jumps.flips[action, 0]
                chains = jumps.ends[action, 0]
                for symmetry in range(1, len(images)):
                    other = images[symmetry] ^ jumps.flips[action, symmetry]
                    if other <= child:
                        kept_chains = chains if other == child else 0
                        chains = kept_chains | jumps.ends[action, symmetry]
                        child = other
                begins_a_move = layer.chains[row] & jumps.starts[action, 0] == 0
                moves = layer.moves[row] + begins_a_move

                slot = _slot_for(found.marbles, child)
                is_new = not found.marbles[slot]
                if is_new or moves < found.moves[slot]:
                    room -= is_new
                    if room < 0:
                        return False
                    found.marbles[slot] = child
                    found.moves[slot] = moves
                    found.chains[slot] = chains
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
        origins, overs, targets = np.int64(1) << problem.jumps.T
        if backward:
            last, first = problem.sources
            starts, ends = targets, origins
        else:
            first, last = problem.sources
            starts, ends = origins, targets
        flips = origins | overs | targets
        self._jumps = Jumps(problem.images(flips), problem.images(starts), problem.images(ends))
        self._targets = targets
        self._growth = _FIRST_GROWTH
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
        images = np.empty(len(self.problem.symmetries), np.int64)
        most_room = min(limit, WIDEST_LAYER)
        likely_room = int(1.2 * self._growth * len(self)) + 1000
        room = 0
        while room < most_room:  # a hash table that proves too small is thrown away for one twice as large
            room = min(max(2 * room, likely_room), most_room)
            slots = room * 4 // 3 + 2
            found = Layer(np.zeros(slots, np.int64), np.zeros(slots, np.int8), np.zeros(slots, np.int64))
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
        flips, starts, ends = self._jumps
        line = []
        for layer in reversed(self.layers[:-1]):
            # The jumps that can be taken back, and the positions that those give.
            actions = np.flatnonzero(marbles & flips[:, 0] == self._targets)
            images = self.problem.images(marbles ^ flips[actions, 0])
            parents = images.min(axis=1)

            # Of those, the ones that this layer holds.
            held = layer.only(np.isin(layer.marbles, parents))
            ways, rows = np.nonzero(parents[:, None] == held.marbles)
            actions = actions[ways]
            symmetries = images.argmin(axis=1)[ways]

            begins_a_move = held.chains[rows] & starts[actions, symmetries] == 0
            joins_the_next = ends[actions, 0] & link != 0
            action = int(actions[np.argmin(held.moves[rows] + begins_a_move - joins_the_next)])
            line.append(action)
            marbles ^= int(flips[action, 0])
            link = int(starts[action, 0])
        return line


def join(forward: Sweep, backward: Sweep) -> list[int] | None:
    """The game of fewest moves through two fronts that have met, if they share a position."""
    problem = forward.problem
    complements = problem.canonical(forward.front.marbles ^ problem.all_holes)
    _, ahead, behind = np.intersect1d(
        complements, backward.front.marbles, assume_unique=True, return_indices=True
    )
    if not len(ahead):
        return None
    first, second = forward.front.only(ahead), backward.front.only(behind)
    # The same position in the frame of the backward sweep, with the chains that run through it.
    symmetries = problem.images(first.marbles ^ problem.all_holes).argmin(axis=1)
    links = problem.images(first.chains)[np.arange(len(ahead)), symmetries] & second.chains
    best = np.argmin(first.moves + second.moves - (links != 0))
    marbles = int(second.marbles[best])
    link = int(links[best])
    link = signed(link & -link)  # both halves must choose the same hole, so take the lowest
    first_half = forward.trace(marbles ^ problem.all_holes, link)[::-1]
    second_half = backward.trace(marbles, link)
    return first_half + second_half


# The methods, in order of cost


class Finding(NamedTuple):
    solvable: bool | None  # None if unknown
    method: str
    actions: tuple[int, ...] = ()
    shortest: bool = False  # whether no solution has fewer moves, by a proof


_UNKNOWN = Finding(None, "budget spent")


def _quick_beam(rules: Solitaire, game: GameArray, width: int, pull: float) -> Finding:
    layers = list(beam_layers(rules, game["marbles"].copy(), width, pull))
    won = np.flatnonzero(rules.load(layers[-1].marbles)["ending"] == PERFECT)
    if not len(won):
        return Finding(False, "exhaustion") if layers[-1].complete else _UNKNOWN
    actions = []
    index = won[0]
    for layer in reversed(layers):
        actions.append(int(layer.actions[index]))
        index = layer.parents[index]
    return Finding(True, "beam search", tuple(reversed(actions)))


def _follow_oracle(rules: Solitaire, game: GameArray) -> Finding:
    oracle = CentreOracle()
    line = History(rules, game)
    while True:
        is_safe = oracle.safe_jumps(line.now["marbles"])[0]
        if not is_safe.any():
            return Finding(bool(line.actions), "oracle", tuple(line.actions))
        line.play(int(is_safe.argmax()))


def _cheapest(costs: Array, width: int) -> Array:
    """Ties go to the earlier row, which a partial sort alone would leave to the processor."""
    highest_kept = np.partition(costs, width - 1)[width - 1]
    rows = np.flatnonzero(costs <= highest_kept)
    return rows[np.argsort(costs[rows], kind="stable")[:width]]


class Search:
    """The work on one position. Nothing outlives it, so its answers depend on no earlier search."""

    def __init__(self, rules: Solitaire, game: GameArray, budget: int) -> None:
        self.rules = rules
        self.game = game
        self.left = budget  # positions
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
            width = min(widest, self.left // self.problem.length)
            if not width:
                break
            self.left -= width * self.problem.length
            found = _quick_beam(self.rules, self.game, width, pull)
            if found.solvable is not None:
                return found
        return _follow_oracle(self.rules, self.game) if self.rules.is_centre_game else _UNKNOWN

    def _count_jumps(self, forward: Sweep, backward: Sweep) -> Finding:
        """Counts ignore the order of the jumps, so they prove most once the forced ones are played."""
        ends = np.unique(self.problem.images(backward.bottleneck())) ^ self.problem.all_holes
        programs = self.left // 10 // _POSITIONS_PER_PROGRAM  # a tenth of the budget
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
        sweep = Sweep(self.problem)
        sprawl = sprawl_measure(self.rules, _PULLS[0])
        exhaustive = True
        for known in self.problem.canonical(self.problem.positions(self._best.actions)):
            sweep.advance()
            sweep.keep(self._could_improve(sweep) | (sweep.front.marbles == known))
            if len(sweep) > _CHAIN_WIDTH:
                costs = sprawl(sweep.front.marbles) + move_cost * sweep.least_moves()
                costs = np.where(sweep.front.marbles == known, -np.inf, costs)
                sweep.keep(_cheapest(costs, _CHAIN_WIDTH))
                exhaustive = False
        self._offer(join(sweep, Sweep(self.problem, backward=True)), "beam search", exhaustive)

    def _sweep_winnable(self) -> None:
        """The oracle leaves so few positions that the centre game needs no budget."""
        sweep = Sweep(self.problem)
        oracle = CentreOracle()
        for _ in range(self.problem.length):
            whole = sweep.advance()
            assert whole, "no layer of winnable positions is that wide"
            sweep.keep(self._could_improve(sweep))
            sweep.keep(oracle.winnable(sweep.front.marbles))
        self._offer(join(sweep, Sweep(self.problem, backward=True)), "oracle", exhaustive=True)

    def _from_both_ends(self, enough: Callable[[], bool]) -> None:
        """In rounds: move the two exhaustive fronts closer, then send a beam across the gap between them."""
        forward = Sweep(self.problem)
        backward = Sweep(self.problem, backward=True)
        sieve = Sieve(self.problem)
        can_widen = True
        for number, pull in enumerate(itertools.cycle(_PULLS)):
            left_after_round = self.left - _FIRST_ROUND * 3**number
            while can_widen and self.left > left_after_round and self._gap(forward, backward):
                can_widen = self._widen(forward, backward, sieve)
            gap = self._gap(forward, backward)
            if not gap:
                method = "exhaustion with pagoda functions" if sieve.weights.size else "exhaustion"
                self._offer(join(forward, backward), method, exhaustive=True)
                return

            width = min(_FIRST_WIDTH * 3**number, self.left // gap)
            if not width:
                return
            self.left -= width * gap
            actions = self._cross_gap(forward, backward, sieve, width, pull)
            self._offer(actions, "beam search", exhaustive=False)
            if number == 0 and self._best.solvable is None:
                self._best = self._count_jumps(forward, backward)
            if enough():
                return

    def _gap(self, forward: Sweep, backward: Sweep) -> int:
        """The jumps between two fronts; none once either has died out."""
        if not len(forward) or not len(backward):
            return 0
        return self.problem.length - forward.depth - backward.depth

    def _widen(self, forward: Sweep, backward: Sweep, sieve: Sieve) -> bool:
        """Advance the smaller front, if the budget allows."""
        sweep = backward if len(backward) < len(forward) else forward
        side = int(sweep is backward)
        cost = len(sweep)
        if cost > self.left or not sweep.advance(self._widest):
            return False
        self.left -= cost
        sweep.keep(self._could_improve(sweep))
        sweep.keep(sieve.move_front(side, sweep.front.marbles))
        return True

    def _cross_gap(
        self, forward: Sweep, backward: Sweep, sieve: Sieve, width: int, pull: float
    ) -> list[int] | None:
        """A beam from the forward front, and the game that it finds to the backward one, if any."""
        beam = forward.branch()
        sprawl = sprawl_measure(self.rules, pull)
        move_cost = _MOVE_COSTS[-1] if self._best.solvable else 0.0
        while self._gap(beam, backward):
            if len(beam) > width:
                costs = sprawl(beam.front.marbles) + move_cost * beam.least_moves()
                beam.keep(_cheapest(costs, width))
            if not beam.advance():
                return None
            beam.keep(self._could_improve(beam) & sieve.passes(0, beam.front.marbles))
        return join(beam, backward)
