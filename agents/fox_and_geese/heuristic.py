"""How good a Fox and Geese position looks without search, and how `greedy` plays."""

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, lowest_bit, popcount, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.kernels import side_to_act

WIN = 1_000_000
_EVEN_FLOCK = 12  # pieces, with which neither side is ahead
# The points of `flock_score`. The yardsticks play by them, so they never change.
_GOOSE = 100
_CAPTURED = 20
_ADVANCE = 6  # for each row that a piece has come
_ROOM = 8  # for each square that the fox can walk to
_FOX_MOVE = 10
_PASSED_FOX = 12  # for each piece that has passed the fox, and is not yet in the last two rows
_EGG_IN_REACH = 60
_NESTED = 15  # for each piece in the last two rows, in the game with the egg
# Those of `greedy`
_SAFETY_PIECE = 1000
_SAFETY_THREAT = 10
_SAFETY_EGG_THREAT = 500


@inline
def sign_of(side: int) -> int:
    """1 for the geese and -1 for the fox. It turns a score for the geese into one for that side, and back."""
    return 1 - 2 * side


@inline
def fox_region(game: GameRow) -> int:
    """The squares that the fox can walk to."""
    region = 0
    grown = game.fox
    while grown != region:
        region = grown
        grown |= kernels.neighbours(region) & ~game.flock
    return region


@inline
def rows_advanced(squares: int) -> int:
    """The sum of the pieces' row numbers: each mask selects the rows that have one bit of that number."""
    ones = squares & 0xFF00FF00FF00
    twos = squares & 0xFF0000FFFF0000
    fours = squares & 0xFFFFFF00000000
    return int(popcount(ones) + 2 * popcount(twos) + 4 * popcount(fours))


@kernel
def flock_score(game: GameRow) -> int:
    """Positive favours the geese. They gain by advancing and by closing in, so they play to win."""
    if game.ending != kernels.PLAYING:
        winner = kernels.winner(game)
        if winner == kernels.NOBODY:
            return 0
        sooner_is_better = WIN - min(game.turns, WIN // 4)
        return int(sooner_is_better * sign_of(winner))
    region = fox_region(game)
    pieces = popcount(game.flock) + (game.phase == kernels.HUFF)  # a huff may add one
    row_below_fox = (lowest_bit(game.fox) | 7) + 1  # its first square
    passed_fox = (game.flock & ~kernels.LAST_TWO_ROWS) >> row_below_fox
    egg_in_reach = kernels.neighbours(game.egg) & region != 0

    score = _GOOSE * (pieces - _EVEN_FLOCK) - _CAPTURED * game.captured
    score += _ADVANCE * (rows_advanced(game.flock) - 2 * pieces)
    score -= _ROOM * popcount(region) + _FOX_MOVE * popcount(kernels.fox_targets(game))
    score -= _PASSED_FOX * popcount(passed_fox)
    score -= _EGG_IN_REACH * egg_in_reach
    score += _NESTED * popcount(game.flock & kernels.LAST_TWO_ROWS) * (game.egg != 0)
    return int(score)


@kernel
def _score_all(games: GameArray, scores: Array) -> None:
    for row in range(len(games)):
        scores[row] = flock_score(games[row])


def flock_scores(rules: Rules, games: GameArray) -> Array:
    scores = np.empty(len(games), np.int64)
    _score_all(games, scores)
    return scores


# How `greedy` plays Fox and Geese: for material, then safety.


@inline
def _flock_safety(game: GameRow) -> int:
    """Pieces count most, then how few captures the fox has next."""
    if game.ending != kernels.PLAYING:
        winner = kernels.winner(game)
        return 0 if winner == kernels.NOBODY else WIN * sign_of(winner)
    captures = kernels.landings(game.fox, game.flock) if side_to_act(game) == kernels.FOX else 0
    egg_attacked = captures & kernels.landings(game.fox, game.egg) != 0
    threats = _SAFETY_THREAT * popcount(captures) + _SAFETY_EGG_THREAT * egg_attacked
    return int(_SAFETY_PIECE * popcount(game.flock) - threats)


@kernel
def greedy_action(game: GameRow, seed: int, actions: Array, scratch: Array) -> int:
    """The seed breaks ties. `actions` is room for the legal ones, and `scratch` for two games."""
    scratch[0] = game
    best, best_score = 0, -(1 << 30)
    ties = 0
    for index in range(kernels.list_actions(game, actions)):
        scratch[1] = scratch[0]
        kernels.apply(scratch[1], actions[index])
        score = _flock_safety(scratch[1]) * sign_of(side_to_act(game))
        if score > best_score:
            best_score = score
            ties = 0
        if score == best_score:
            ties += 1
            best = actions[index] if below(scramble(seed + ties), ties) == 0 else best
    return best


@kernel
def _greedy_all(games: GameArray, seeds: Seeds, actions: Array, scratch: Array, chosen: Array) -> None:
    for row in range(len(games)):
        chosen[row] = greedy_action(games[row], seeds[row], actions, scratch)


def greedy(rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
    chosen = np.empty(len(games), np.int64)
    actions = np.empty(kernels.MAX_CHOICES, np.int16)
    scratch = np.zeros(2, kernels.GAME)
    _greedy_all(games, seeds, actions, scratch, chosen)
    return chosen
