"""One small strategy that wins from a start against every fox, from the table of clean wins."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, CleanWins, table_rounds
from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.envs.core.arrays import Array, GameArray, Keys, Rows, copy_games, join_games
from marblegym.envs.core.bits import popcount
from marblegym.envs.core.jit import kernel
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.support.errors import UsageError


class Moves(NamedTuple):
    """Every action of some games in which the geese act."""

    rows: Rows
    after: GameArray
    rounds: Array  # that the table then needs, or UNKNOWN
    fewest: Array  # by game


class Strategy(NamedTuple):
    """Each position in which the geese act, by rising key. It ignores the egg, shuttling and the mirror."""

    games: GameArray
    keys: Keys
    answers: Keys  # of the position after its move


@kernel
def _rounds_left(table: CleanWins, games: GameArray, rounds: Array) -> None:
    for row in range(len(games)):
        game = games[row]
        in_table = game.phase == kernels.FOX_MOVES and popcount(game.flock) == table.pieces
        rounds[row] = table_rounds(table, game.flock, game.fox) if in_table else UNKNOWN


def rated_moves(rules: FoxAndGeese, table: CleanWins, games: GameArray) -> Moves:
    rows, _, after = rules.children(games)
    rounds = np.empty(len(after), np.int64)
    _rounds_left(table, after, rounds)
    fewest = np.full(len(games), UNKNOWN)
    np.minimum.at(fewest, rows, rounds)
    return Moves(rows, after, rounds, fewest)


def _cover(rows: Rows, keys: Keys, costs: Array) -> Rows:
    """One option for each row, with few distinct keys among them: greedily, the most shared for its cost."""
    _, key_numbers = np.unique(keys, return_inverse=True)
    chosen = []
    left = np.arange(len(rows))  # the options of the rows that have none yet
    while len(left):
        sharers = np.bincount(key_numbers[left])[key_numbers[left]]
        worth = sharers / costs[left]
        best_keys = key_numbers[left[worth >= worth.max()]]
        options = left[np.isin(key_numbers[left], best_keys)]
        options = options[np.argsort(keys[options], kind="stable")]
        _, first_of_each_row = np.unique(rows[options], return_index=True)
        chosen.append(options[first_of_each_row])
        left = left[~np.isin(rows[left], rows[options])]
    every = np.concatenate(chosen)
    return every[np.argsort(rows[every])]


def small_strategy(rules: FoxAndGeese, table: CleanWins) -> Strategy:
    """Of the quickest moves it takes those that lead many positions to the same few."""
    waiting = copy_games(rules.start)
    waiting["egg"] = 0
    layers = []
    answers = []
    while len(waiting):
        _, distinct = np.unique(piece_keys(waiting), return_index=True)
        waiting = waiting.take(distinct)
        rows, after, rounds, fewest = rated_moves(rules, table, waiting)
        if fewest.max() == UNKNOWN:
            raise UsageError("the table has no clean win from this layout")

        # The furthest from the win come first, so that all which reach a layer are known before it.
        in_layer = fewest == fewest.max()
        options = np.flatnonzero(in_layer[rows] & (rounds == fewest[rows]))
        after = after.take(options)
        keys = piece_keys(after)
        fox_replies = np.bitwise_count(after["targets"][:, 0])
        chosen = _cover(rows[options], keys, costs=1.0 + fox_replies)
        layers.append(waiting[in_layer])
        answers.append(keys[chosen])

        _, _, after_replies = rules.children(after.take(chosen))
        waiting = join_games([waiting[~in_layer], after_replies])
        waiting["shuttles"] = 0
        waiting["turns"] = 0
        kernels.decide_endings(waiting)

    games = join_games(layers)
    keys = piece_keys(games)
    order = np.argsort(keys)
    return Strategy(games.take(order), keys[order], np.concatenate(answers)[order])
