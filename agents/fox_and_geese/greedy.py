"""How `greedy` plays Fox and Geese: for material, then safety."""

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, Games, Seeds, State
from marblegym.envs.core.bits import below, scramble
from marblegym.envs.core.instructions import popcount
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels as fox
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.kernels import side_to_act


@inline
def _flock_safety(game: State) -> int:
    """Pieces count most, then how few captures the fox has next."""
    if game.ending != t.PLAYING:
        won = fox.winner(game)
        return 0 if won == t.NOBODY else (1_000_000 if won == t.GEESE else -1_000_000)
    captures = fox.landings(game.fox, game.flock) if side_to_act(game) == t.FOX else 0
    egg_attacked = captures & fox.landings(game.fox, game.egg) != 0
    return int(1000 * popcount(game.flock) - 10 * popcount(captures) - 500 * egg_attacked)


@kernel
def greedy_action(game: State, seed: int, actions: Array, scratch: Array) -> int:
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
def _greedy_all(games: Games, seeds: Seeds, actions: Array, scratch: Array, chosen: Array) -> None:
    for row in range(len(games)):
        chosen[row] = greedy_action(games[row], seeds[row], actions, scratch)


def choose(rules: Rules, games: Games, seeds: Seeds) -> Actions:
    chosen = np.empty(len(games), np.int64)
    _greedy_all(games, seeds, np.empty(fox.MAX_CHOICES, np.int16), np.zeros(2, t.GAME), chosen)
    return chosen
