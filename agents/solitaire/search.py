"""Solving solitaire on any board: the methods in order of cost, within one budget of positions."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marblegym.agents.solitaire.jump_counts import counts_refute
from marblegym.agents.solitaire.layers import Sweep, join
from marblegym.agents.solitaire.oracle import CentreOracle
from marblegym.agents.solitaire.pagodas import Sieve
from marblegym.agents.solitaire.problem import Problem
from marblegym.envs.core.arrays import Array, Games
from marblegym.envs.solitaire.beam import beam_layers, sprawl_measure
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.state import PERFECT
from marblegym.envs.text.history import History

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


def _quick_beam(rules: Solitaire, game: Games, width: int, pull: float) -> Finding:
    layers = list(beam_layers(rules, game["marbles"].copy(), width, pull))
    for index in np.flatnonzero(rules.load(layers[-1].marbles)["ending"] == PERFECT)[:1]:
        actions = []
        for layer in reversed(layers):
            actions.append(int(layer.actions[index]))
            index = layer.parents[index]
        return Finding(True, "beam search", tuple(actions[::-1]))
    return Finding(False, "exhaustion") if layers[-1].complete else _UNKNOWN


def _follow_oracle(rules: Solitaire, game: Games) -> Finding:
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

    def __init__(self, rules: Solitaire, game: Games, budget: int) -> None:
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
