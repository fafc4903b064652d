"""`random` and `greedy`, for both games."""

import numpy as np

from marblegym.agents.base import Agent
from marblegym.envs.rules import fox_kernels as fox
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.bits import below, scramble
from marblegym.envs.rules.instructions import popcount
from marblegym.envs.rules.jit import Array, Record, inline, kernel
from marblegym.envs.rules.solitaire import Solitaire
from marblegym.envs.rules.solitaire_kernels import PERFECT


@kernel
def _best_of_each(rows: Array, scores: Array, seeds: Array, best: Array) -> None:
    ties = 0
    for index in range(len(rows)):
        row = rows[index]
        if index == 0 or row != rows[index - 1] or scores[index] > scores[best[row]]:
            best[row], ties = index, 1
        elif scores[index] == scores[best[row]]:
            ties += 1
            if below(scramble(seeds[row] + ties), ties) == 0:
                best[row] = index


def best_children(rows: Array, scores: Array, seeds: Array) -> Array:
    """For `Rules.children`: the index of each game's best child, with ties broken by its seed."""
    best = np.zeros(len(seeds), np.int64)
    _best_of_each(rows, scores.astype(np.float64), seeds, best)
    return best


@inline
def _flock_safety(game: Record) -> int:
    """Pieces count most, then how few captures the fox has next."""
    if game.ending != t.PLAYING:
        won = fox.winner(game)
        return 0 if won == t.NOBODY else (1_000_000 if won == t.GEESE else -1_000_000)
    captures = fox.landings(game.fox, game.flock) if game.phase & 1 == t.FOX else 0
    egg_attacked = captures & fox.landings(game.fox, game.egg) != 0
    return int(1000 * popcount(game.flock) - 10 * popcount(captures) - 500 * egg_attacked)


@kernel
def greedy_action(game: Record, seed: int, actions: Array, scratch: Array) -> int:
    """`scratch` holds two games."""
    scratch[0] = game
    best, best_score, ties = 0, -(1 << 30), 0
    for index in range(fox.list_actions(game, actions)):
        scratch[1] = scratch[0]
        fox.apply(scratch[1], actions[index])
        score = _flock_safety(scratch[1]) * (1 - 2 * (game.phase & 1))
        if score > best_score:
            best_score, ties = score, 0
        if score == best_score:
            ties += 1
            best = actions[index] if below(scramble(seed + ties), ties) == 0 else best
    return best


@kernel
def _greedy_all(games: Array, seeds: Array, actions: Array, scratch: Array, chosen: Array) -> None:
    for row in range(len(games)):
        chosen[row] = greedy_action(games[row], seeds[row], actions, scratch)


class Random(Agent):
    name = "random"

    def choose(self, rules: Rules, games: Array, seeds: Array) -> Array:
        return rules.sample(games, seeds)


class Greedy(Agent):
    """Looks one action ahead. In solitaire it keeps the most jumps open."""

    name = "greedy"

    def choose(self, rules: Rules, games: Array, seeds: Array) -> Array:
        if isinstance(rules, Solitaire):
            rows, actions, after = rules.children(games)
            chosen: Array = actions[
                best_children(rows, after["choices"] + (after["ending"] == PERFECT), seeds)
            ]
            return chosen
        chosen = np.empty(len(games), np.int64)
        _greedy_all(games, seeds, np.empty(fox.MAX_CHOICES, np.int16), np.zeros(2, t.GAME), chosen)
        return chosen
