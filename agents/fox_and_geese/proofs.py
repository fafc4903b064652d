"""Proving a winner in Fox and Geese: a bounded search that ends in finished games or in the tables."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.fox_and_geese.alphabeta import UNLIMITED, search
from marblegym.agents.fox_and_geese.clean_wins import no_table
from marblegym.agents.fox_and_geese.flock_tables import table_for
from marblegym.agents.fox_and_geese.heuristic import WIN
from marblegym.agents.fox_and_geese.known_scores import Tables
from marblegym.envs.core.arrays import Actions, Array, Games, Players, copy_games
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese

# In turns, by the side that acts. Each ends with a move of the flock, after which the tables can answer.
TABLE_DEPTH, SEARCH_DEPTH = (1, 2), (7, 6)


class Proofs(NamedTuple):
    """For each game."""

    winners: Players  # NOBODY without a proof
    rounds: Array  # the most turns that the winner needs
    actions: Actions  # the quickest proved win, else the best by the heuristic, else the longest resistance


def tables_near(pieces: int, may_add: bool, build: bool) -> Tables:
    """For the flock as it is, after losing a goose, and after a pending huff."""
    larger = table_for(pieces + 1, build) if may_add else no_table()
    return table_for(pieces, build), table_for(pieces - 1, build), larger


def only_table(pieces: int, build: bool) -> Tables:
    return table_for(pieces, build), no_table(), no_table()


def count_pieces(games: Games) -> Array:
    pieces: Array = np.bitwise_count(games["flock"]).astype(np.int64)
    return pieces


def search_for_proofs(
    rules: FoxAndGeese, games: Games, depth: int, tables: Tables, limit: int = UNLIMITED
) -> tuple[Proofs, int]:
    """For unfinished games. The action is -1 past `limit` nodes. Also gives the nodes searched."""
    roots = copy_games(games)
    roots["max_turns"] -= roots["turns"]  # so that a score counts the turns from here
    roots["turns"] = 0
    # The seeds only keep the searches' entries apart. They change no result.
    actions, scores, nodes = search(roots, np.arange(len(roots)), depth, limit, tables).T
    sides, proved = rules.to_act(games), (np.abs(scores) > WIN // 2) & (actions >= 0)
    winners = np.where(proved, np.where(scores > 0, sides, 1 - sides), t.NOBODY).astype(np.int8)
    rounds = (WIN - np.abs(scores) + (winners == sides)) // 2 * proved
    return Proofs(winners, rounds, actions), int(nodes.sum())


def prove(rules: FoxAndGeese, games: Games, build: bool = True) -> Proofs:
    """The table's verdict, or else a search's. Without `build`, only the tables in the cache count."""
    found = Proofs(rules.winners(games), np.zeros(len(games), np.int64), np.zeros(len(games), np.int64))
    kinds = 4 * count_pieces(games) + games["phase"]
    for depths in (TABLE_DEPTH, SEARCH_DEPTH):
        open_rows = np.flatnonzero((games["ending"] == t.PLAYING) & (found.winners == t.NOBODY))
        for kind in np.unique(kinds[open_rows]).tolist():
            pieces, phase = divmod(kind, 4)
            rows = open_rows[kinds[open_rows] == kind]
            tables = (
                only_table(pieces, build)
                if depths is TABLE_DEPTH
                else tables_near(pieces, phase == t.HUFF, build)
            )
            part = search_for_proofs(rules, games.take(rows), depths[t.SIDE_OF_PHASE[phase]], tables)[0]
            found.winners[rows], found.rounds[rows], found.actions[rows] = part
    return found
