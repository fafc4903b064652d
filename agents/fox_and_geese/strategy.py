"""One small strategy that wins from a start against every fox, from the table of clean wins."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, CleanWins, table_rounds
from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.envs.core.arrays import Array, GameArray, Keys, Rows, copy_games, join_games
from marblegym.envs.core.bits import popcount
from marblegym.envs.core.jit import kernel
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.kernels import decide_endings
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.support.errors import UsageError


class Moves(NamedTuple):
    """Every action of some games in which the geese act."""

    rows: Rows
    after: GameArray
    rounds: Array  # that the table then needs, or UNKNOWN
    fewest: Array  # by game


class Strategy(NamedTuple):
    """Sorted by `keys`. The egg, shuttling and mirror images are left out."""

    games: GameArray
    keys: Keys
    answers: Keys  # of the position after its move


@kernel
def _rounds_left(table: CleanWins, games: GameArray, rounds: Array) -> None:
    for row in range(len(games)):
        game = games[row]
        in_table = game.phase == t.FOX_MOVES and popcount(game.flock) == table.pieces
        rounds[row] = table_rounds(table, game.flock, game.fox) if in_table else UNKNOWN


def rated_moves(rules: FoxAndGeese, table: CleanWins, games: GameArray) -> Moves:
    rows, _, after = rules.children(games)
    rounds, fewest = np.empty(len(after), np.int64), np.full(len(games), UNKNOWN)
    _rounds_left(table, after, rounds)
    np.minimum.at(fewest, rows, rounds)
    return Moves(rows, after, rounds, fewest)


def _cover(rows: Rows, keys: Keys, costs: Array) -> Rows:
    """One option for each row, with few distinct keys among them: greedily, the most shared for its cost."""
    chosen, (_, kinds) = [], np.unique(keys, return_inverse=True)
    left = np.arange(len(rows))
    while len(left):
        worth = np.bincount(kinds[left])[kinds[left]] / costs[left]
        taken = kinds[left[worth >= worth.max()]]
        options = left[np.isin(kinds[left], taken)]
        options = options[np.argsort(keys[options], kind="stable")]
        chosen.append(options[np.unique(rows[options], return_index=True)[1]])
        left = left[~np.isin(rows[left], rows[options])]
    every = np.concatenate(chosen)
    return every[np.argsort(rows[every])]


def small_strategy(rules: FoxAndGeese, table: CleanWins) -> Strategy:
    """Of the quickest moves it takes those that lead many positions to the same few."""
    waiting, layers, answers = copy_games(rules.start), [], []
    waiting["egg"] = 0
    while len(waiting):
        waiting = waiting.take(np.unique(piece_keys(waiting), return_index=True)[1])
        rows, after, rounds, fewest = rated_moves(rules, table, waiting)
        if fewest.max() == UNKNOWN:
            raise UsageError("the table has no clean win from this layout")
        # The furthest from the win come first, so that all which reach a layer are known before it.
        now = fewest == fewest.max()
        options = np.flatnonzero(now[rows] & (rounds == fewest[rows]))
        after, keys = after.take(options), piece_keys(after.take(options))
        chosen = _cover(rows[options], keys, 1.0 + np.bitwise_count(after["targets"][:, 0]))
        layers.append(waiting[now])
        answers.append(keys[chosen])
        waiting = join_games([waiting[~now], rules.children(after.take(chosen))[2]])
        waiting["shuttles"], waiting["turns"] = 0, 0
        decide_endings(waiting)
    games = join_games(layers)
    order = np.argsort(piece_keys(games))
    return Strategy(games.take(order), piece_keys(games)[order], np.concatenate(answers)[order])
