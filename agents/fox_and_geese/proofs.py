"""Proving a winner in Fox and Geese: a bounded search that ends in finished games or in the tables."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.core.exact import Exact, Verdicts
from marblegym.agents.core.expert import UNLIMITED
from marblegym.agents.fox_and_geese.alphabeta import search
from marblegym.agents.fox_and_geese.clean_wins import no_table
from marblegym.agents.fox_and_geese.flock_tables import table_for
from marblegym.agents.fox_and_geese.heuristic import WIN
from marblegym.agents.fox_and_geese.known_scores import Tables
from marblegym.envs.core.arrays import Array, Games, copy_games
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese

# In turns, by the side that acts. Each ends with a move of the flock, after which the tables can answer.
TABLE_DEPTH, SEARCH_DEPTH = (1, 2), (7, 6)


class Proofs(NamedTuple):
    """For each game."""

    winners: Array  # NOBODY without a proof
    rounds: Array  # the most turns that the winner needs
    turns: Array  # those of both sides
    actions: Array  # the quickest proved win, else the best by the heuristic, else the longest resistance


def tables_near(game: Games, build: bool) -> Tables:
    """For the flock as it is, after one more capture, and after a huff that makes up for a capture.

    Whatever a search may use from a position, it may also use from every position on the way. So the proof of
    a position holds for the next ones too.
    """
    pieces, captured = int(count_pieces(game)[0]), int(game["captured"][0])
    same, smaller = (
        table_for(size, build)._replace(most_captured=captured + 1) for size in (pieces, pieces - 1)
    )
    larger = table_for(pieces + 1, build) if captured else no_table()
    return same, smaller, larger._replace(most_captured=captured)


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
    turns = (WIN - np.abs(scores)) * proved
    return Proofs(winners, (turns + (winners == sides)) // 2, turns, actions), int(nodes.sum())


def prove(rules: FoxAndGeese, games: Games, build: bool = True, quickest: bool = False) -> Proofs:
    """The table's verdict, or else a search's. Without `build`, only the tables in the cache count.

    With `quickest` it always searches, which may find a shorter win than the table's.
    """
    found = Proofs(rules.winners(games), *np.zeros((3, len(games)), np.int64))
    kinds = 4 * (64 * games["captured"].astype(np.int64) + count_pieces(games)) + games["phase"]
    for depths in (TABLE_DEPTH, SEARCH_DEPTH)[quickest:]:
        open_rows = np.flatnonzero((games["ending"] == t.PLAYING) & (found.winners == t.NOBODY))
        for kind in np.unique(kinds[open_rows]).tolist():
            alike = games.take(rows := open_rows[kinds[open_rows] == kind])
            tables = only_table(kind // 4 % 64, build) if depths is TABLE_DEPTH else tables_near(alike, build)
            part = search_for_proofs(rules, alike, depths[t.SIDE_OF_PHASE[kind % 4]], tables)[0]
            for column, values in zip(found, part, strict=True):
                column[rows] = values
    return found


class ProofOracle(Exact):
    """Its distances count turns, and are the most that the winner needs."""

    rules: FoxAndGeese
    is_complete, heeds_turn_limit = False, True

    def _judge(self, games: Games) -> Verdicts:
        winners, _, turns, _ = prove(self.rules, games, quickest=True)
        unknown = np.where(winners == t.NOBODY, np.nan, 1)
        return Verdicts(np.where(winners == self.rules.to_act(games), 1, -1) * unknown, turns * unknown)

    def _lengths(self, before: Games, after: Games) -> Array:
        lengths: Array = after["turns"] - before["turns"] + (after["ending"] == t.NEST_ROBBED)
        return lengths
