"""The state of a solitaire game, and the tables that describe its board to the kernels."""

import functools
from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Array, Bitboards
from marblegym.envs.core.bits import bitboard
from marblegym.envs.core.boards import Board
from marblegym.envs.core.jit import inline

WORDS = 5  # no board of 64 holes has more than 5 * 64 jumps
_STANDARD_HOLES, _STANDARD_JUMPS = 33, 76
PLAYING, STUCK, PERFECT, FORFEITED = range(4)
REASONS = (None, "stuck", "perfect", "illegal_action")

GAME = np.dtype(
    [
        ("marbles", np.int64),
        ("legal", np.int64, WORDS),  # one bit for each action
        ("choices", np.int16),  # the number of legal actions
        ("last_action", np.int16),
        ("moves", np.int16),
        ("landed", np.int8),  # where the last jump ended, or -1
        ("ending", np.int8),
    ],
    align=True,
)
TABLE = np.dtype(
    [
        ("holes", np.int64),
        ("jumps", np.int64),
        ("all_holes", np.int64),
        ("goals", np.int64),  # the holes on which a last marble wins
        ("symmetries", np.int64),
        ("origin", np.int8, WORDS * 64),
        ("target", np.int8, WORDS * 64),
        ("flips", np.int64, WORDS * 64),  # the three holes that a jump changes
        ("cell", np.int16, 64),  # where a hole is in a flattened plane
        ("fits", np.int64, (WORDS, 8, 256)),  # the jumps that one byte of the board does not rule out
        ("images", np.int64, (12, 8, 256)),  # one byte of the board under each symmetry
    ],
    align=True,
)


class JumpTable(NamedTuple):
    """A table with its sizes in registers. Where they are constants, every loop over them unrolls."""

    tables: Array  # one element
    holes: int
    jumps: int


@inline
def jump_table(tables: Array) -> JumpTable:
    return JumpTable(tables, tables[0].holes, tables[0].jumps)


@inline
def is_standard(tables: Array) -> bool:
    return bool(tables[0].holes == _STANDARD_HOLES and tables[0].jumps == _STANDARD_JUMPS)


@inline
def standard_table(tables: Array) -> JumpTable:
    """For a board with the sizes of `cross33`, which are constants here."""
    return JumpTable(tables, _STANDARD_HOLES, _STANDARD_JUMPS)


def count_marbles(marbles: Bitboards) -> Array:
    counts: Array = np.bitwise_count(marbles.view(np.uint64)).astype(np.int64)
    return counts


def goal_symmetries(board: Board, goal: int | None) -> list[tuple[int, ...]]:
    return [holes for holes in board.symmetries if goal is None or holes[goal] == goal]


@functools.lru_cache(maxsize=32)
def build_tables(board: Board, goal: int | None) -> Array:
    tables = np.zeros(1, TABLE)
    table, jumps, symmetries = tables[0], board.lines(3), goal_symmetries(board, goal)
    table["holes"], table["jumps"], table["symmetries"] = len(board), len(jumps), len(symmetries)
    table["all_holes"] = bitboard(range(len(board)))
    table["goals"] = table["all_holes"] if goal is None else bitboard([goal])
    table["cell"][: len(board)] = [row * board.shape[1] + column for row, column in board.cells]
    filled = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)  # (bit, byte value)
    fits = np.zeros((8, 256, WORDS * 64), bool)
    for action, (origin, over, target) in enumerate(jumps):
        table["origin"][action], table["target"][action] = origin, target
        table["flips"][action] = bitboard([origin, over, target])
        fits[:, :, action] = True
        for hole, needed in ((origin, True), (over, True), (target, False)):
            fits[hole // 8, :, action] &= filled[hole % 8] == needed
    table["fits"] = np.packbits(fits, axis=2, bitorder="little").view("<i8").transpose(2, 0, 1)
    for number, holes in enumerate(symmetries):
        for hole, moved in enumerate(holes):
            table["images"][number, hole // 8] |= filled[hole % 8] * np.int64(bitboard([moved]))
    return tables
