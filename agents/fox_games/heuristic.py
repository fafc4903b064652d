"""How good a position of a fox game looks for the geese."""

import functools

import numpy as np

from marblegym.envs.core.arrays import Array, Entry, State
from marblegym.envs.core.bits import bitboard
from marblegym.envs.core.instructions import lowest_bit, popcount
from marblegym.envs.core.jit import inline
from marblegym.envs.fox_games import state as t
from marblegym.envs.fox_games.kernels import winner
from marblegym.envs.fox_games.variant import Variant

WIN = 1_000_000
_GOOSE, _THREAT, _ROOM, _OPEN_GOAL, _NEARER, _IN_FORTRESS = 100, 80, 3, 200, 2, 6
_NEIGHBOURS, _GOOSE_ON, _FOX_ON = range(3)


@functools.lru_cache(maxsize=16)
def point_tables(variant: Variant) -> Array:
    """By point: where a fox can step from it, and what a goose and a fox on it are worth to the geese."""
    cells, fox_moves = np.array(variant.board.cells), t.moves_by_side(variant)[t.FOX]
    tables = np.zeros((3, len(cells)), np.int64)

    def distances(goals: tuple[int, ...]) -> Array:
        nearest: Array = (
            np.abs(cells[:, None] - cells[list(goals)]).sum(axis=2).min(axis=1) if goals else 0 * cells[:, 0]
        )
        return nearest

    for point in range(len(cells)):
        steps = (move.target or 0 for move in fox_moves if move.origin == point and move.over is None)
        tables[_NEIGHBOURS, point] = bitboard(steps)
    tables[_GOOSE_ON], tables[_FOX_ON] = (
        _GOOSE - _NEARER * distances(variant.fortress),
        _NEARER * distances(variant.fox_goal),
    )
    tables[_GOOSE_ON, list(variant.fortress)] += _IN_FORTRESS + _NEARER * cells[list(variant.fortress), 0]
    return tables


@inline
def _total(values: Array, bits: int) -> int:
    total = 0
    while bits:
        total += values[lowest_bit(bits)]
        bits &= bits - 1
    return total


@inline
def _room(neighbours: Array, game: State) -> int:
    """The points that the foxes could walk to if the geese stood still."""
    reached = waiting = game.foxes
    while waiting:
        fresh = neighbours[lowest_bit(waiting)] & ~game.geese & ~reached
        reached, waiting = reached | fresh, waiting & (waiting - 1) | fresh
    return int(reached)


@inline
def geese_score(table: Entry, points: Array, game: State) -> int:
    if game.ending != t.PLAYING:
        return 0 if game.ending == t.TURN_LIMIT else WIN * (1 - 2 * winner(game))
    room, threats = _room(points[_NEIGHBOURS], game), 0
    for word in range(len(game.legal)):
        threats |= game.legal[word] & table.jumps[t.FOX, word]
    score = _total(points[_GOOSE_ON], game.geese) + _total(points[_FOX_ON], game.foxes)
    return int(
        score - _ROOM * popcount(room) - _THREAT * (threats != 0) - _OPEN_GOAL * (room & table.fox_goal != 0)
    )
