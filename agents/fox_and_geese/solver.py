"""Fox and Geese, solved as far as the tables and a bounded search go."""

from typing import NamedTuple

import numpy as np

from marblegym.agents.core.oracle import GameOracle, Verdicts
from marblegym.agents.core.solver import MAX_DEPTH, UNLIMITED, Solution, Solver, claim
from marblegym.agents.fox_and_geese.clean_wins import no_table, table_for
from marblegym.agents.fox_and_geese.heuristic import WIN
from marblegym.agents.fox_and_geese.search import Tables, search
from marblegym.envs.core.arrays import Actions, Array, GameArray, Seeds, copy_games
from marblegym.envs.core.history import History
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese

# In turns, by the side that acts. Each ends with a move of the flock, after which the tables can answer.
TABLE_DEPTH, SEARCH_DEPTH = (1, 2), (7, 6)


class Proofs(NamedTuple):
    """For each game."""

    winners: Array  # NOBODY without a proof
    rounds: Array  # the most turns that the winner needs
    turns: Array  # those of both sides
    actions: Array  # the quickest proved win, else the best by the heuristic, else the longest resistance


def tables_near(game: GameArray, build: bool) -> Tables:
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


def count_pieces(games: GameArray) -> Array:
    pieces: Array = np.bitwise_count(games["flock"]).astype(np.int64)
    return pieces


def search_for_proofs(
    rules: FoxAndGeese, games: GameArray, depth: int, tables: Tables, limit: int = UNLIMITED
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


def prove(rules: FoxAndGeese, games: GameArray, build: bool = True, quickest: bool = False) -> Proofs:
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


class ProofOracle(GameOracle):
    """Its distances count turns, and are the most that the winner needs."""

    rules: FoxAndGeese
    is_complete, heeds_turn_limit = False, True

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        winners, _, turns, _ = prove(self.rules, games, quickest=True)
        unknown = np.where(winners == t.NOBODY, np.nan, 1)
        return Verdicts(np.where(winners == self.rules.to_act(games), 1, -1) * unknown, turns * unknown)

    def _lengths(self, before: GameArray, after: GameArray) -> Array:
        lengths: Array = after["turns"] - before["turns"] + (after["ending"] == t.NEST_ROBBED)
        return lengths


# Fox and Geese, solved as far as the tables and a bounded search go. Outside that, nothing is claimed.


def _deepen(rules: FoxAndGeese, game: GameArray, budget: int) -> tuple[Proofs, int, Tables] | None:
    """The shallowest proof within `budget` nodes, with its depth and the tables that it rests on."""
    pieces, first = int(count_pieces(game)[0]), TABLE_DEPTH[rules.to_act(game)[0]]
    for depth in range(first, MAX_DEPTH + 1, 2):
        tables = only_table(pieces, build=True) if depth == first else tables_near(game, build=True)
        proof, nodes = search_for_proofs(rules, game, depth, tables, max(budget, 1000 * (depth == first)))
        if proof.winners[0] != t.NOBODY:
            return proof, depth, tables
        if proof.actions[0] < 0 or (budget := budget - nodes) <= 0:
            break
    return None


def _main_line(rules: FoxAndGeese, game: GameArray, depth: int, tables: Tables) -> History:
    """The winner's quickest moves against the longest resistance, as far ahead as the proof looked."""
    line, horizon = History(rules, game), int(game["turns"][0]) + depth
    while not line.is_over:
        left = max(horizon - int(line.now["turns"][0]), TABLE_DEPTH[rules.to_act(line.now)[0]])
        line.play(int(search_for_proofs(rules, line.now, left, tables)[0].actions[0]))
    return line


class FoxAndGeeseSolver(Solver):
    rules: FoxAndGeese

    @staticmethod
    def solve(rules: FoxAndGeese, game: GameArray, budget: int) -> Solution:
        text = rules.notation.format_position(game[0])
        if game["ending"][0]:
            winner = rules.result(game[0])["winner"]
            return {
                "position": text,
                "winner": winner,
                "rounds": winner and 0,
                "moves": [],
                "method": "game over",
            }
        found = _deepen(rules, game, budget)
        if found is None:
            return {"position": text, "winner": None, "rounds": None, "moves": [], "method": "budget spent"}
        proof, depth, tables = found
        return {
            "position": text,
            "winner": rules.players[proof.winners[0]],
            "rounds": int(proof.rounds[0]),
            "moves": _main_line(rules, game, depth, tables).written_moves(),
            "method": "table" if depth in TABLE_DEPTH and proof.winners[0] == t.GEESE else "search",
        }

    def oracle(self) -> GameOracle:
        return ProofOracle(self.rules)

    def complete_oracle(self) -> None:
        return None

    def choose(self, games: GameArray, seeds: Seeds) -> Actions:
        return prove(self.rules, games, self.build).actions

    def hint(self, game: GameArray) -> str:
        (winner,), (rounds,), _, (action,) = prove(self.rules, game, self.build)
        move, pieces = self.rules.notation.move_names[action], int(count_pieces(game)[0])
        if winner != t.NOBODY:
            manner = "keeps the proof" if winner == self.rules.to_act(game)[0] else "resists longest"
            return f"Hint: {move} {manner}: {claim(self.rules.players[winner], int(rounds))}."
        if not self.build and not table_for(pieces, build=False).pieces:
            return f"Hint: {move}, by a search. Type `prove` to build the table of proved wins."
        return f"Hint: {move}, by a search. No winner is proved from here."
