"""`greedy` and alpha-beta for the fox games, and the heuristic that they share.

Both are yardsticks, whose play must never change. Depth counts turns. The search keeps its own stack of
frames, because Numba cannot safely cache a recursive function.
"""

import functools

import numpy as np

from marblegym.agents.core.solver import MAX_DEPTH, UNLIMITED
from marblegym.envs.core.arrays import Actions, Array, Entry, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, bitboard, lowest_bit, popcount, scramble
from marblegym.envs.core.boards import MAX_HOLES
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_games import kernels
from marblegym.envs.fox_games.kernels import winner
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.fox_games.variant import Variant

WIN = 1_000_000
# The points of `geese_score`
_GOOSE = 100
_THREAT = 80  # if a fox can capture now
_ROOM = 3  # for each point that the foxes can walk to
_OPEN_GOAL = 200  # if their goal is among those
_NEARER = 2  # for each step nearer to a side's goal
_IN_FORTRESS = 6
_NEIGHBOURS, _GOOSE_ON, _FOX_ON = range(3)  # the rows of `point_tables`

_MAX_PLIES = MAX_DEPTH + MAX_HOLES + 2
_INFINITY = 2 * WIN
# A position on the stack. Scores are for the side that acts in it.
_FRAME = np.dtype(
    [
        ("depth", np.int64),
        ("alpha", np.int64),
        ("beta", np.int64),
        ("best", np.int64),
        ("best_action", np.int64),
        ("action", np.int64),  # the one that is being searched
        ("killer", np.int64),  # the one that last caused a cut at this ply
    ]
)


# The heuristic


def _steps_to(cells: Array, goals: list[int]) -> Array:
    """From each point to the nearest goal, along rows and columns. 0 if there is no goal."""
    if not goals:
        return np.zeros(len(cells), np.int64)
    nearest: Array = np.abs(cells[:, None] - cells[goals]).sum(axis=2).min(axis=1)
    return nearest


@functools.lru_cache(maxsize=16)
def point_tables(variant: Variant) -> Array:
    """By point: where a fox can step from it, and what a goose and a fox on it are worth to the geese."""
    cells = np.array(variant.board.cells)
    tables = np.zeros((3, len(cells)), np.int64)
    fox_steps = [move for move in kernels.moves_by_side(variant)[kernels.FOX] if move.over is None]
    for point in range(len(cells)):
        tables[_NEIGHBOURS, point] = bitboard(step.target or 0 for step in fox_steps if step.origin == point)

    fortress = list(variant.fortress)
    fortress_rows = cells[fortress, 0]
    tables[_GOOSE_ON] = _GOOSE - _NEARER * _steps_to(cells, fortress)
    tables[_GOOSE_ON, fortress] += _IN_FORTRESS + _NEARER * fortress_rows
    tables[_FOX_ON] = _NEARER * _steps_to(cells, list(variant.fox_goal))
    return tables


@inline
def _sign_of(side: int) -> int:
    """1 for the geese and -1 for the foxes."""
    return 1 - 2 * side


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
        reached |= fresh
        waiting &= waiting - 1
        waiting |= fresh
    return int(reached)


@inline
def geese_score(table: Entry, points: Array, game: GameRow) -> int:
    if game.ending != kernels.PLAYING:
        return 0 if game.ending == kernels.TURN_LIMIT else WIN * _sign_of(winner(game))
    room = _room(points[_NEIGHBOURS], game)
    legal_jumps = 0
    for word in range(len(game.legal)):
        legal_jumps |= game.legal[word] & table.jumps[kernels.FOX, word]

    score = _total(points[_GOOSE_ON], game.geese) + _total(points[_FOX_ON], game.foxes)
    score -= _ROOM * popcount(room)
    score -= _THREAT * (legal_jumps != 0)
    score -= _OPEN_GOAL * (room & table.fox_goal != 0)
    return int(score)


@kernel
def _score_all(tables: Array, points: Array, games: GameArray, scores: Array) -> None:
    for row in range(len(games)):
        scores[row] = geese_score(tables[0], points, games[row])


def geese_scores(rules: Rules, games: GameArray) -> Array:
    assert isinstance(rules, FoxGame)
    scores = np.empty(len(games), np.int64)
    _score_all(rules.tables, point_tables(rules.variant), games, scores)
    return scores


# The search


@inline
def _take_next(game: GameRow, frame: Entry, ply: int, seed: int) -> int:
    """The next action to search, which is crossed off the game's legal ones."""
    if ply == 0:  # the first of equal actions is kept, so a random order breaks ties by the seed
        action = kernels.random_action(game, scramble(seed + game.choices))
    elif kernels.is_legal(game, frame.killer):
        action = frame.killer
    else:  # captures have the highest numbers, so they come early
        action = kernels.nth_action(game, game.choices - 1)
    game.legal[action >> 6] ^= 1 << (action & 63)
    game.choices -= 1
    return int(action)


@inline
def _search(
    table: Entry, points: Array, games: GameArray, frames: Array, seed: int, limit: int, noise: int
) -> int:
    """Search `games[0]`, and leave the answer in `frames[0]`. Returns the nodes, or -1 past `limit`."""
    ply = 0
    nodes = 1
    while nodes <= limit:
        game, frame = games[ply], frames[ply]
        if game.choices and frame.best < frame.beta and frame.depth:  # go down to the next child
            frame.action = _take_next(game, frame, ply, seed)
            games[ply + 1] = game
            after, child = games[ply + 1], frames[ply + 1]
            kernels.apply(table, after, frame.action)
            alpha = max(frame.alpha, frame.best)
            if ply == 0:
                alpha -= noise
            if after.side == game.side:
                child.depth = frame.depth
                child.alpha, child.beta = alpha, frame.beta
            else:
                child.depth = frame.depth - 1
                child.alpha, child.beta = -frame.beta, -alpha
            child.best = -_INFINITY
            ply += 1
            nodes += 1
            is_over = after.ending != kernels.PLAYING
            if is_over or not child.depth:
                score = geese_score(table, points, after) * _sign_of(after.side)
                if is_over:  # a win is better the sooner it comes, and a loss the later
                    score -= ply * np.sign(score)
                child.best = score
        elif ply == 0:
            return nodes
        else:  # the frame is done, so its score goes up to its parent
            ply -= 1
            parent = frames[ply]
            score = frame.best if games[ply].side == game.side else -frame.best
            if ply == 0:
                score += below(scramble(~seed + parent.action), noise + 1)
            if score > parent.best:
                parent.best = score
                parent.best_action = parent.action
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
        games[0] = roots[row]
        root = frames[0]
        root.depth = depth
        root.alpha, root.beta = -_INFINITY, _INFINITY
        root.best = -_INFINITY
        for ply in range(len(frames)):
            frames[ply].killer = 0
        nodes = _search(tables[0], points, games, frames, seeds[row], limit, noise)
        results[row, 0] = root.best_action if nodes > 0 else -1
        results[row, 1] = root.best
        results[row, 2] = nodes


def search(
    rules: Rules, games: GameArray, seeds: Seeds, depth: int, limit: int = UNLIMITED, noise: int = 0
) -> Array:
    """int64 (games, 3): the best action, its score for the side that acts, and the nodes searched."""
    assert isinstance(rules, FoxGame)
    points = point_tables(rules.variant)
    stack = np.empty(_MAX_PLIES, rules.dtype)
    frames = np.zeros(_MAX_PLIES, _FRAME)
    results = np.empty((len(games), 3), np.int64)
    _search_all(rules.tables, points, games, seeds, (depth, limit, noise), stack, frames, results)
    return results


def greedy(rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
    """The best-looking turn."""
    return search(rules, games, seeds, 1)[:, 0].copy()
