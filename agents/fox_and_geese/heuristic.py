"""How good a Fox and Geese position looks without search, and how `greedy` plays."""

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, lowest_bit, popcount, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels as fox
from marblegym.envs.fox_and_geese import kernels as rules
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.kernels import side_to_act

WIN = 1_000_000
_GOOSE, _CAPTURED, _EVEN_FLOCK = 100, 20, 12
_ADVANCE, _ROOM, _FOX_MOVE, _PASSED_FOX, _EGG_IN_REACH, _NESTED = 6, 8, 10, 12, 60, 15


@inline
def fox_region(game: GameRow) -> int:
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
def flock_score(game: GameRow) -> int:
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
def _score_all(games: GameArray, scores: Array) -> None:
    for row in range(len(games)):
        scores[row] = flock_score(games[row])


def flock_scores(_: object, games: GameArray) -> Array:
    scores = np.empty(len(games), np.int64)
    _score_all(games, scores)
    return scores


# How `greedy` plays Fox and Geese: for material, then safety.


@inline
def _flock_safety(game: GameRow) -> int:
    """Pieces count most, then how few captures the fox has next."""
    if game.ending != t.PLAYING:
        won = fox.winner(game)
        return 0 if won == t.NOBODY else (1_000_000 if won == t.GEESE else -1_000_000)
    captures = fox.landings(game.fox, game.flock) if side_to_act(game) == t.FOX else 0
    egg_attacked = captures & fox.landings(game.fox, game.egg) != 0
    return int(1000 * popcount(game.flock) - 10 * popcount(captures) - 500 * egg_attacked)


@kernel
def greedy_action(game: GameRow, seed: int, actions: Array, scratch: Array) -> int:
    """`scratch` holds two games."""
    scratch[0] = game
    best, best_score, ties = 0, -(1 << 30), 0
    for index in range(fox.list_actions(game, actions)):
        scratch[1] = scratch[0]
        fox.apply(scratch[1], actions[index])
        score = _flock_safety(scratch[1]) * (1 - 2 * side_to_act(game))
        if score > best_score:
            best_score, ties = score, 0
        if score == best_score:
            ties += 1
            best = actions[index] if below(scramble(seed + ties), ties) == 0 else best
    return best


@kernel
def _greedy_all(games: GameArray, seeds: Seeds, actions: Array, scratch: Array, chosen: Array) -> None:
    for row in range(len(games)):
        chosen[row] = greedy_action(games[row], seeds[row], actions, scratch)


def choose(rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
    chosen = np.empty(len(games), np.int64)
    _greedy_all(games, seeds, np.empty(fox.MAX_CHOICES, np.int16), np.zeros(2, t.GAME), chosen)
    return chosen
