"""The positions of the centre game that are kept out of training: one in sixteen."""

import numpy as np

from marblegym.envs.core.arrays import Array, Bitboards
from marblegym.envs.core.bits import GOLDEN
from marblegym.envs.core.instructions import shift_down
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.solitaire.kernels import canonical
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.state import JumpTable, jump_table

ONE_HELD_OUT_IN = 16  # those with four zeros at the top of their hash


@inline
def is_held_out(board: JumpTable, marbles: int) -> bool:
    return bool(shift_down(canonical(board, marbles) * GOLDEN, 60) == 0)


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
