"""The positions of the centre game that are kept out of training: one in sixteen."""

import numpy as np

from marblegym.envs.rules.bits import GOLDEN
from marblegym.envs.rules.instructions import shift_down
from marblegym.envs.rules.jit import Array, inline, kernel
from marblegym.envs.rules.solitaire import Solitaire
from marblegym.envs.rules.solitaire_kernels import Board, board_of, canonical


@inline
def is_held_out(board: Board, marbles: int) -> bool:
    return bool(shift_down(canonical(board, marbles) * GOLDEN, 60) == 0)


@kernel
def _mark(tables: Array, marbles: Array, flags: Array) -> None:
    for row in range(len(marbles)):
        flags[row] = is_held_out(board_of(tables), marbles[row])


def held_out(rules: Solitaire, marbles: Array) -> Array:
    """Which of these bitboards are held out. Other boards and goals hold nothing out."""
    flags = np.zeros(len(marbles), bool)
    if rules.is_centre_game:
        _mark(rules.tables, np.ascontiguousarray(marbles), flags)
    return flags
