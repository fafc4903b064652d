"""A small linear program that is solved again and again with other bounds, inside kernels.

A general solver's call costs more than the few pivots that each new set of bounds needs.
"""

from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Array
from marblegym.envs.core.jit import kernel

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
