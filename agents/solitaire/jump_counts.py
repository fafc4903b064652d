"""Proofs that no whole numbers of jumps, in any order, take one solitaire position to another.

The counts must balance at every hole, and every small region that begins full and ends empty needs *exits*:
jumps that take a marble from it and land outside it. The first and the last jump to touch it are exits,
and with three holes or more those are two jumps.
"""

import functools
import itertools

import numpy as np

from marblegym.agents.solitaire.problem import Problem
from marblegym.agents.solitaire.simplex import OPTIMAL, STALLED, Program, new_program, optimise, refutes
from marblegym.envs.core.arrays import Array, Bitboards
from marblegym.envs.core.boards import MAX_HOLES, Board
from marblegym.envs.core.jit import kernel
from marblegym.envs.solitaire.state import count_marbles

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
