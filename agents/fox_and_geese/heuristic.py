"""How good a Fox and Geese position looks without search. Changing it changes the yardstick's version."""

import numpy as np

from marblegym.envs.core.arrays import Array, Games, State
from marblegym.envs.core.instructions import lowest_bit, popcount
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import kernels as rules
from marblegym.envs.fox_and_geese import state as t

WIN = 1_000_000
_GOOSE, _CAPTURED, _EVEN_FLOCK = 100, 20, 12
_ADVANCE, _ROOM, _FOX_MOVE, _PASSED_FOX, _EGG_IN_REACH, _NESTED = 6, 8, 10, 12, 60, 15


@inline
def fox_region(game: State) -> int:
    """The squares that the fox can walk to."""
    region, grown = 0, game.fox
    while grown != region:
        region = grown
        grown |= rules.neighbours(region) & ~game.flock
    return region


@inline
def rows_advanced(squares: int) -> int:
    """The sum of the pieces' row numbers: each mask selects the rows that have one bit of that number."""
    odd, twos, fours = squares & 0xFF00FF00FF00, squares & 0xFF0000FFFF0000, squares & 0xFFFFFF00000000
    return int(popcount(odd) + 2 * popcount(twos) + 4 * popcount(fours))


@kernel
def flock_score(game: State) -> int:
    """Positive favours the geese. They gain by advancing and by closing in, so they play to win."""
    if game.ending != t.PLAYING:
        winner = rules.winner(game)
        return 0 if winner == t.NOBODY else (WIN - min(game.turns, WIN // 4)) * (1 - 2 * winner)
    region = fox_region(game)
    pieces = popcount(game.flock) + (game.phase == t.HUFF)
    below_fox = game.flock >> ((lowest_bit(game.fox) | 7) + 1)
    score = _GOOSE * (pieces - _EVEN_FLOCK) - _CAPTURED * game.captured
    score += _ADVANCE * (rows_advanced(game.flock) - 2 * pieces)
    score -= _ROOM * popcount(region) + _FOX_MOVE * popcount(rules.fox_targets(game))
    score -= _PASSED_FOX * popcount(below_fox & ~(t.LAST_TWO_ROWS >> ((lowest_bit(game.fox) | 7) + 1)))
    score -= _EGG_IN_REACH * (rules.neighbours(game.egg) & region != 0)
    score += _NESTED * popcount(game.flock & t.LAST_TWO_ROWS) * (game.egg != 0)
    return int(score)


@kernel
def _score_all(games: Games, scores: Array) -> None:
    for row in range(len(games)):
        scores[row] = flock_score(games[row])


def flock_scores(_: object, games: Games) -> Array:
    scores = np.empty(len(games), np.int64)
    _score_all(games, scores)
    return scores
