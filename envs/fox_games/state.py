"""The state of a fox game, and the tables that describe its variant to the kernels.

A bitboard has one bit for each point, in reading order. A set of actions has one bit for each action:
the steps, then the jumps, then the pass.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from marblegym.envs.core.arrays import NOBODY, Array
from marblegym.envs.core.bits import bitboard, signed
from marblegym.envs.core.boards import MAX_HOLES, NEIGHBOURS, Move
from marblegym.envs.fox_games.variant import STEPS, Variant

GEESE, FOX = 0, 1
NO_CHAIN = -1
PLAYING, GEESE_CAPTURED, FOX_AT_GOAL, FORTRESS_FILLED, FOX_TRAPPED, GEESE_BLOCKED, TURN_LIMIT, FORFEITED = (
    range(8)
)
REASONS = (
    *(None, "geese_captured", "fox_at_goal", "fortress_filled"),
    *("fox_trapped", "geese_blocked", "turn_limit", "illegal_action"),
)
WINNER = np.array([NOBODY, FOX, FOX, GEESE, GEESE, FOX, NOBODY], np.int8)  # by ending, except for a forfeit
# Of 64 actions each. The kernels are compiled for each size, so that their loops over words unroll.
# The last holds any variant: a point has at most 8 steps and 8 jumps, and the edges leave room for the pass.
_WORD_COUNTS = 4, 12, 2 * len(NEIGHBOURS) * MAX_HOLES // 64


# Numba finds a kernel at once for a dtype that it has seen, but compares an equal one field by field.
@functools.cache
def game_dtype(words: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("geese", np.int64),
            ("foxes", np.int64),
            ("legal", np.int64, words),
            ("turns", np.int32),
            ("choices", np.int16),  # the number of legal actions
            ("last_action", np.int16),
            ("side", np.int8),
            ("chain", np.int8),  # the point of the fox that has just captured and can again, or NO_CHAIN
            ("ending", np.int8),
        ],
        align=True,
    )


@functools.cache
def _table_dtype(words: int) -> np.dtype[Any]:
    numbers = (
        "points",
        "actions",
        "all_points",
        "fortress",
        "fox_goal",
        "too_few_geese",
        "max_turns",
        "compulsory",
    )
    return np.dtype(
        [
            *((name, np.int64) for name in (*numbers, "fox_placements", "phases", "keys_are_hashed")),
            *((name, np.int64, (2, words)) for name in ("steps", "jumps")),  # by side, as sets of actions
            ("passes", np.int64, words),
            # By byte of a bitboard and its value: the actions that begin on, cross or end on its points.
            *((name, np.int64, (8, 256, words)) for name in ("leaving", "crossing", "entering")),
            ("moved", np.int64, 64 * words),  # the two points that an action changes for its side
            ("captured", np.int64, 64 * words),
            ("origin", np.int8, 64 * words),
            ("target", np.int8, 64 * words),
            ("binomials", np.int64, (65, 65)),
            ("first_rank", np.int64, 65),  # by the number of geese
        ],
        align=True,
    )


def _goes(variant: Variant, move: Move, side: int) -> bool:
    """Whether the move runs in one of the side's directions."""
    assert move.origin is not None and move.target is not None
    rows = variant.board.cells[move.target][0] - variant.board.cells[move.origin][0]
    return any(STEPS[step] == np.sign(rows) for step in (variant.geese_steps, variant.fox_steps)[side])


@functools.lru_cache(maxsize=16)
def moves_by_side(variant: Variant) -> tuple[tuple[Move, ...], tuple[Move, ...]]:
    steps = [Move(origin, None, target) for origin, target in variant.board.lines(2)]
    jumps = [] if variant.captures == "none" else [Move(*line) for line in variant.board.lines(3)]
    geese = tuple(move for move in steps if _goes(variant, move, GEESE))
    fox = tuple(move for move in steps + jumps if _goes(variant, move, FOX))
    return geese, fox


def list_moves(variant: Variant) -> tuple[Move, ...]:
    geese, fox = moves_by_side(variant)
    ordered = sorted({*geese, *fox}, key=lambda move: (move.over is not None, move.origin, move.target))
    return (*ordered, *[Move()] * (variant.captures == "optional"))


@functools.lru_cache(maxsize=16)
def build_tables(variant: Variant, max_cycles: int) -> Array:
    moves, points = list_moves(variant), len(variant.board)
    words = min(count for count in _WORD_COUNTS if len(moves) <= 64 * count)
    tables = np.zeros(1, _table_dtype(words))
    table = tables[0]

    def action_set(chosen: Iterable[Move]) -> list[int]:
        bits = sum(1 << moves.index(move) for move in chosen)
        return [signed(bits >> 64 * word) for word in range(words)]

    table["points"], table["actions"], table["all_points"] = points, len(moves), bitboard(range(points))
    table["fortress"], table["fox_goal"] = bitboard(variant.fortress), bitboard(variant.fox_goal)
    table["too_few_geese"], table["max_turns"] = variant.too_few_geese, 2 * max_cycles
    table["compulsory"], table["passes"] = variant.captures == "compulsory", action_set({Move()} & set(moves))
    for side, own in enumerate(moves_by_side(variant)):
        table["steps"][side] = action_set(move for move in own if move.over is None)
        table["jumps"][side] = action_set(move for move in own if move.over is not None)
    for role, name in enumerate(("leaving", "crossing", "entering")):
        for point in range(points):
            touching = action_set(move for move in moves if move[role] == point)
            table[name][point // 8, np.arange(256) >> point % 8 & 1 == 1] |= np.array(touching, np.int64)
    for action, (origin, over, target) in enumerate(moves):
        if origin is not None and target is not None:
            table["moved"][action], table["captured"][action] = (
                bitboard([origin, target]),
                0 if over is None else bitboard([over]),
            )
            table["origin"][action], table["target"][action] = origin, target
    _add_key_tables(table, variant)
    return tables


def _add_key_tables(table: Any, variant: Variant) -> None:
    """A key is a mixed-radix number of the geese's rank, the foxes' rank, and who acts."""
    points, geese, foxes = len(variant.board), variant.pieces.count("G"), variant.pieces.count("F")
    table["binomials"] = [[math.comb(n, k) for k in range(65)] for n in range(65)]
    firsts = [sum(math.comb(points, fewer) for fewer in range(count)) for count in range(geese + 2)]
    table["first_rank"][: geese + 1] = [signed(first) for first in firsts[:-1]]
    table["fox_placements"], table["phases"] = math.comb(points, foxes), 2 + foxes
    table["keys_are_hashed"] = firsts[-1] * math.comb(points, foxes) * (2 + foxes) > 1 << 64
