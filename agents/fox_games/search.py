"""`greedy` and alpha-beta for the fox games, and the heuristic that they share."""

import functools

import numpy as np

from marblegym.agents.core.solver import MAX_DEPTH, UNLIMITED
from marblegym.envs.core.arrays import Actions, Array, Entry, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, bitboard, lowest_bit, popcount, scramble
from marblegym.envs.core.boards import MAX_HOLES
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_games import kernels
from marblegym.envs.fox_games import kernels as t
from marblegym.envs.fox_games.kernels import winner
from marblegym.envs.fox_games.rules import FoxGame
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
def _room(neighbours: Array, game: GameRow) -> int:
    """The points that the foxes could walk to if the geese stood still."""
    reached = waiting = game.foxes
    while waiting:
        fresh = neighbours[lowest_bit(waiting)] & ~game.geese & ~reached
        reached, waiting = reached | fresh, waiting & (waiting - 1) | fresh
    return int(reached)


@inline
def geese_score(table: Entry, points: Array, game: GameRow) -> int:
    if game.ending != t.PLAYING:
        return 0 if game.ending == t.TURN_LIMIT else WIN * (1 - 2 * winner(game))
    room, threats = _room(points[_NEIGHBOURS], game), 0
    for word in range(len(game.legal)):
        threats |= game.legal[word] & table.jumps[t.FOX, word]
    score = _total(points[_GOOSE_ON], game.geese) + _total(points[_FOX_ON], game.foxes)
    return int(
        score - _ROOM * popcount(room) - _THREAT * (threats != 0) - _OPEN_GOAL * (room & table.fox_goal != 0)
    )


# `greedy` and alpha-beta for the fox games. Depth counts turns. The search keeps its own stack.


_MAX_PLIES, _INFINITY = MAX_DEPTH + MAX_HOLES + 2, 2 * WIN
# Scores are for the side that acts in the frame. The killer is the action that last caused a cut at its ply.
_FRAME = np.dtype(
    [(name, np.int64) for name in ("depth", "alpha", "beta", "best", "best_action", "action", "killer")]
)


@inline
def _take_next(game: GameRow, frame: Entry, ply: int, seed: int) -> int:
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
    table: Entry, points: Array, games: GameArray, frames: Array, seed: int, limit: int, noise: int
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
    roots: GameArray,
    seeds: Seeds,
    bounds: tuple[int, int, int],
    games: GameArray,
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
    rules: Rules, games: GameArray, seeds: Seeds, depth: int, limit: int = UNLIMITED, noise: int = 0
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
def _score_all(tables: Array, points: Array, games: GameArray, scores: Array) -> None:
    for row in range(len(games)):
        scores[row] = geese_score(tables[0], points, games[row])


def geese_scores(rules: Rules, games: GameArray) -> Array:
    assert isinstance(rules, FoxGame)
    _score_all(rules.tables, point_tables(rules.variant), games, scores := np.empty(len(games), np.int64))
    return scores


def greedy(rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
    """The best-looking turn."""
    return search(rules, games, seeds, 1)[:, 0].copy()
