"""The state of a Fox and Geese game, and the numbering of its actions.

Bit 8 * row + column of a bitboard is one *square*. The spare eighth column keeps a shift by one
square from wrapping into the next row.
"""

import numpy as np

from marblegym.envs.core.arrays import NOBODY as NOBODY
from marblegym.envs.core.arrays import Array
from marblegym.envs.core.boards import CROSS33, DIRECTIONS, Move

GEESE, FOX = 0, 1
SIDES = ("geese", "fox")
# A phase's lowest bit is the side that acts; `kernels.side_to_act` reads it.
FLOCK_MOVES, FOX_MOVES, HUFF, CHAIN = range(4)
SIDE_OF_PHASE = (GEESE, FOX, GEESE, FOX)
PLAYING, NEST_ROBBED, FOX_TRAPPED, GEESE_CAPTURED, ESCAPED, GEESE_BLOCKED, TURN_LIMIT, FORFEITED = range(8)
REASONS = (
    None,
    "nest_robbed",
    "fox_trapped",
    "geese_captured",
    "escaped",
    "geese_blocked",
    "turn_limit",
    "illegal_action",
)
WINNER_OF_ENDING = np.array([NOBODY, FOX, GEESE, FOX, GEESE, FOX, NOBODY, NOBODY], np.int8)
CAPTURES_TO_WIN = 12
EGG_POINTS = 7
SHUTTLE_LIMIT = 3

GAME = np.dtype(
    [
        ("flock", np.int64),  # the geese and the egg
        ("egg", np.int64),  # 0 in the plain game
        ("fox", np.int64),
        ("home", np.int64),  # where a goose may be added; 0 without huffing
        # The legal actions as sets of target squares. The flock has one each for down, left and right;
        # the fox, and geese who huff, need only the first.
        ("lanes", np.int64, 3),
        ("turns", np.int32),
        ("max_turns", np.int32),
        ("last_step", np.int16, 2),  # by side: the action of its last step
        ("shuttles", np.int8, 2),  # by side: steps in a row between those two holes, at most 3
        ("last_action", np.int16),
        ("captured", np.int8),
        ("phase", np.int8),
        ("ending", np.int8),
    ],
    align=True,
)

SQUARE_OF_HOLE = np.array([8 * row + column for row, column in CROSS33.cells], np.int64)
BOARD = sum(1 << int(square) for square in SQUARE_OF_HOLE)
HOLE_OF_SQUARE = np.zeros(64, np.int8)
HOLE_OF_SQUARE[SQUARE_OF_HOLE] = np.arange(len(CROSS33))
MIRROR = np.array([CROSS33.index[row, 6 - column] for row, column in CROSS33.cells])  # by hole
LAST_ROW = BOARD >> 48 << 48
LAST_TWO_ROWS = BOARD >> 40 << 40

_EIGHT_WAYS = tuple(sorted((*DIRECTIONS["square"], (-1, -1), (-1, 1), (1, -1), (1, 1))))
# Steps are ordered by direction (up, left, right, down), so a set of targets packs straight into a mask.
STEPS = [
    Move(origin, None, target) for way in DIRECTIONS["square"] for origin, target in CROSS33.lines(2, (way,))
]
STEPS_EACH_WAY = len(STEPS) // 4
_CAPTURES = [Move(*line) for line in CROSS33.lines(3, _EIGHT_WAYS)]
# Adding a goose comes after these, so that they have the same numbers under every variation.
FIXED_MOVES = (*STEPS, *_CAPTURES, Move())
FIRST_CAPTURE = len(STEPS)
PASS = len(FIXED_MOVES) - 1
FIRST_ADDITION = PASS + 1
PASS_SQUARE = 63  # off the board; stands for `pass` among the squares that a side may choose


def _squares(holes: list[int | None]) -> Array:
    return np.array([PASS_SQUARE if hole is None else SQUARE_OF_HOLE[hole] for hole in holes], np.int8)


ORIGIN = _squares([move.origin for move in FIXED_MOVES])
OVER = _squares([move.over for move in FIXED_MOVES])
TARGET = _squares([move.target for move in FIXED_MOVES])
ACTION_BETWEEN = np.full((64, 64), PASS, np.int16)  # indexed by origin and target square
ACTION_BETWEEN[ORIGIN, TARGET] = np.arange(len(FIXED_MOVES))
