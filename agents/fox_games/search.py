"""`greedy` and alpha-beta for the fox games. Depth counts turns. The search keeps its own stack."""

import numpy as np

from marblegym.agents.core.expert import MAX_DEPTH, UNLIMITED
from marblegym.agents.fox_games.heuristic import WIN, geese_score, point_tables
from marblegym.envs.core.arrays import Actions, Array, Entry, Games, Seeds, State
from marblegym.envs.core.bits import below, scramble
from marblegym.envs.core.boards import MAX_HOLES
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_games import kernels
from marblegym.envs.fox_games import state as t
from marblegym.envs.fox_games.rules import FoxGame

_MAX_PLIES, _INFINITY = MAX_DEPTH + MAX_HOLES + 2, 2 * WIN
# Scores are for the side that acts in the frame. The killer is the action that last caused a cut at its ply.
_FRAME = np.dtype(
    [(name, np.int64) for name in ("depth", "alpha", "beta", "best", "best_action", "action", "killer")]
)


@inline
def _take_next(game: State, frame: Entry, ply: int, seed: int) -> int:
    """It is crossed off the game's legal actions. Captures have the highest numbers, so they come early."""
    if ply == 0:  # the first of equal actions is kept, so a random order breaks ties by the seed
        action = kernels.random_action(game, scramble(seed + game.choices))
    else:
        action = (
            frame.killer
            if kernels.is_legal(game, frame.killer)
            else kernels.nth_action(game, game.choices - 1)
        )
    game.legal[action >> 6] ^= 1 << (action & 63)
    game.choices -= 1
    return int(action)


@inline
def _search(
    table: Entry, points: Array, games: Games, frames: Array, seed: int, limit: int, noise: int
) -> int:
    """Search `games[0]`, and leave the answer in `frames[0]`. Returns the nodes, or -1 past `limit`."""
    ply, nodes = 0, 1
    while nodes <= limit:
        game, frame = games[ply], frames[ply]
        if game.choices and frame.best < frame.beta and frame.depth:
            frame.action = _take_next(game, frame, ply, seed)
            games[ply + 1] = game
            after, child = games[ply + 1], frames[ply + 1]
            kernels.apply(table, after, frame.action)
            alpha = max(frame.alpha, frame.best) - (0 if ply else noise)
            if after.side == game.side:
                child.depth, child.alpha, child.beta = frame.depth, alpha, frame.beta
            else:
                child.depth, child.alpha, child.beta = frame.depth - 1, -frame.beta, -alpha
            ply, nodes, child.best = ply + 1, nodes + 1, -_INFINITY
            if after.ending != t.PLAYING or not child.depth:
                score = geese_score(table, points, after) * (1 - 2 * after.side)
                child.best = score - ply * np.sign(score) * (after.ending != t.PLAYING)
        elif ply == 0:
            return nodes
        else:
            ply -= 1
            parent = frames[ply]
            score = frame.best if games[ply].side == game.side else -frame.best
            score += 0 if ply else below(scramble(~seed + parent.action), noise + 1)
            if score > parent.best:
                parent.best, parent.best_action = score, parent.action
            if score >= parent.beta:
                parent.killer = parent.action
    return -1


@kernel
def _search_all(
    tables: Array,
    points: Array,
    roots: Games,
    seeds: Seeds,
    bounds: tuple[int, int, int],
    games: Games,
    frames: Array,
    results: Array,
) -> None:
    depth, limit, noise = bounds
    for row in range(len(roots)):
        games[0], root = roots[row], frames[0]
        root.depth, root.alpha, root.beta, root.best = depth, -_INFINITY, _INFINITY, -_INFINITY
        for ply in range(len(frames)):
            frames[ply].killer = 0
        nodes = _search(tables[0], points, games, frames, seeds[row], limit, noise)
        results[row, 0], results[row, 1], results[row, 2] = (
            root.best_action if nodes > 0 else -1,
            root.best,
            nodes,
        )


def search(
    rules: Rules, games: Games, seeds: Seeds, depth: int, limit: int = UNLIMITED, noise: int = 0
) -> Array:
    """int64 (games, 3): the best action, its score for the side that acts, and the nodes searched."""
    assert isinstance(rules, FoxGame)
    stack, results = (
        (np.empty(_MAX_PLIES, rules.dtype), np.zeros(_MAX_PLIES, _FRAME)),
        np.empty((len(games), 3), np.int64),
    )
    _search_all(
        rules.tables, point_tables(rules.variant), games, seeds, (depth, limit, noise), *stack, results
    )
    return results


@kernel
def _score_all(tables: Array, points: Array, games: Games, scores: Array) -> None:
    for row in range(len(games)):
        scores[row] = geese_score(tables[0], points, games[row])


def geese_scores(rules: Rules, games: Games) -> Array:
    assert isinstance(rules, FoxGame)
    _score_all(rules.tables, point_tables(rules.variant), games, scores := np.empty(len(games), np.int64))
    return scores


def greedy(rules: Rules, games: Games, seeds: Seeds) -> Actions:
    """The best-looking turn."""
    return search(rules, games, seeds, 1)[:, 0].copy()
