"""Fox and Geese, solved as far as the tables of clean wins and a bounded search go.

Outside that, nothing is claimed. `prove` serves the oracle and the agent `solver`, at fixed depths. `solve`
deepens the same search until its budget is spent.
"""

from typing import NamedTuple

import numpy as np

from marblegym.agents.core.oracle import GameOracle, Verdicts
from marblegym.agents.core.solver import MAX_DEPTH, UNLIMITED, Solution, Solver, claim
from marblegym.agents.fox_and_geese.clean_wins import no_table, table_for
from marblegym.agents.fox_and_geese.heuristic import WIN
from marblegym.agents.fox_and_geese.search import Tables, search
from marblegym.envs.core.arrays import Actions, Array, GameArray, Seeds, copy_games
from marblegym.envs.core.history import History
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.rules import FoxAndGeese

# In turns, by the side that acts. Each ends with a move of the flock, after which the tables can answer.
TABLE_DEPTH = (1, 2)
SEARCH_DEPTH = (7, 6)
_LEAST_NODES = 1000  # for the look at the table, however small the budget is


class Proofs(NamedTuple):
    """What a search has proved about each of some games."""

    winners: Array  # NOBODY without a proof
    rounds: Array  # the most turns that the winner needs
    turns: Array  # those of both sides
    actions: Array  # the quickest proved win, else the best by the heuristic, else the longest resistance


def tables_near(game: GameArray, build: bool) -> Tables:
    """For the flock as it is, after one more capture, and after a huff that makes up for a capture.

    Whatever a search may use from a position, it may also use from every position on the way. So the proof of
    a position holds for the next ones too.
    """
    pieces = int(count_pieces(game)[0])
    captured = int(game["captured"][0])
    same = table_for(pieces, build)._replace(most_captured=captured + 1)
    smaller = table_for(pieces - 1, build)._replace(most_captured=captured + 1)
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
    sides = rules.to_act(games)
    is_proved = (np.abs(scores) > WIN // 2) & (actions >= 0)
    favoured = np.where(scores > 0, sides, 1 - sides)
    winners = np.where(is_proved, favoured, kernels.NOBODY).astype(np.int8)
    turns = np.where(is_proved, WIN - np.abs(scores), 0)
    winner_acts = winners == sides
    rounds = (turns + winner_acts) // 2
    return Proofs(winners, rounds, turns, actions), int(nodes.sum())


def prove(rules: FoxAndGeese, games: GameArray, build: bool = True, quickest: bool = False) -> Proofs:
    """The table's verdict, or else a search's. Without `build`, only the tables in the cache count.

    With `quickest` it always searches, which may find a shorter win than the table's.
    """
    rounds, turns, actions = np.zeros((3, len(games)), np.int64)
    found = Proofs(rules.winners(games), rounds, turns, actions)
    # Games with the same captures, pieces and phase take the same tables and depth. This numbers them.
    kinds = 4 * (64 * games["captured"].astype(np.int64) + count_pieces(games)) + games["phase"]
    stages = [SEARCH_DEPTH] if quickest else [TABLE_DEPTH, SEARCH_DEPTH]
    for depths in stages:
        open_rows = np.flatnonzero((games["ending"] == kernels.PLAYING) & (found.winners == kernels.NOBODY))
        for kind in np.unique(kinds[open_rows]):
            rows = open_rows[kinds[open_rows] == kind]
            alike = games.take(rows)
            if depths is TABLE_DEPTH:
                tables = only_table(int(count_pieces(alike)[0]), build)
            else:
                tables = tables_near(alike, build)
            side = kernels.SIDE_OF_PHASE[alike["phase"][0]]
            proofs, _ = search_for_proofs(rules, alike, depths[side], tables)
            for column, values in zip(found, proofs, strict=True):
                column[rows] = values
    return found


class ProofOracle(GameOracle):
    """Its distances count turns, and are the most that the winner needs."""

    rules: FoxAndGeese
    is_complete = False
    heeds_turn_limit = True

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        proofs = prove(self.rules, games, quickest=True)
        is_proved = proofs.winners != kernels.NOBODY
        values = np.where(proofs.winners == self.rules.to_act(games), 1, -1)
        return Verdicts(np.where(is_proved, values, np.nan), np.where(is_proved, proofs.turns, np.nan))

    def _lengths(self, before: GameArray, after: GameArray) -> Array:
        """Robbing the nest ends the game in the middle of a turn, which still counts."""
        lengths: Array = after["turns"] - before["turns"] + (after["ending"] == kernels.NEST_ROBBED)
        return lengths


def _deepen(rules: FoxAndGeese, game: GameArray, budget: int) -> tuple[Proofs, int, Tables] | None:
    """The shallowest proof within `budget` nodes, with its depth and the tables that it rests on."""
    first_depth = TABLE_DEPTH[rules.to_act(game)[0]]
    for depth in range(first_depth, MAX_DEPTH + 1, 2):
        if depth == first_depth:
            tables = only_table(int(count_pieces(game)[0]), build=True)
            node_limit = max(budget, _LEAST_NODES)
        else:
            tables = tables_near(game, build=True)
            node_limit = budget
        proof, nodes = search_for_proofs(rules, game, depth, tables, node_limit)
        if proof.winners[0] != kernels.NOBODY:
            return proof, depth, tables
        budget -= nodes
        if proof.actions[0] < 0 or budget <= 0:
            break
    return None


def _main_line(rules: FoxAndGeese, game: GameArray, depth: int, tables: Tables) -> History:
    """The winner's quickest moves against the longest resistance, as far ahead as the proof looked."""
    line = History(rules, game)
    horizon = int(game["turns"][0]) + depth
    while not line.is_over:
        turns_left = horizon - int(line.now["turns"][0])
        least_depth = TABLE_DEPTH[rules.to_act(line.now)[0]]
        proof, _ = search_for_proofs(rules, line.now, max(turns_left, least_depth), tables)
        line.play(int(proof.actions[0]))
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
                "rounds": None if winner is None else 0,
                "moves": [],
                "method": "game over",
            }
        found = _deepen(rules, game, budget)
        if found is None:
            return {"position": text, "winner": None, "rounds": None, "moves": [], "method": "budget spent"}
        proof, depth, tables = found
        is_from_table = depth in TABLE_DEPTH and proof.winners[0] == kernels.GEESE
        return {
            "position": text,
            "winner": rules.players[proof.winners[0]],
            "rounds": int(proof.rounds[0]),
            "moves": _main_line(rules, game, depth, tables).written_moves(),
            "method": "table" if is_from_table else "search",
        }

    def oracle(self) -> GameOracle:
        return ProofOracle(self.rules)

    def complete_oracle(self) -> None:
        return None

    def choose(self, games: GameArray, seeds: Seeds) -> Actions:
        return prove(self.rules, games, self.build).actions

    def hint(self, game: GameArray) -> str:
        proof = prove(self.rules, game, self.build)
        winner = proof.winners[0]
        move = self.rules.notation.move_names[proof.actions[0]]
        if winner != kernels.NOBODY:
            manner = "keeps the proof" if winner == self.rules.to_act(game)[0] else "resists longest"
            return f"Hint: {move} {manner}: {claim(self.rules.players[winner], int(proof.rounds[0]))}."
        pieces = int(count_pieces(game)[0])
        if not self.build and not table_for(pieces, build=False).pieces:
            return f"Hint: {move}, by a search. Type `prove` to build the table of proved wins."
        return f"Hint: {move}, by a search. No winner is proved from here."
