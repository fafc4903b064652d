"""The solver of the fox games. Where a variant is too large to solve whole, it has two partial oracles.

A search proves short wins in any variant. `traditional17` has the board and the flock's steps of the printed
Fox and Geese, so that game's table of clean wins proves long ones there.
"""

import numpy as np

from marblegym.agents.core.afterstates import best_children
from marblegym.agents.core.oracle import GameOracle, Verdicts
from marblegym.agents.core.solver import MAX_DEPTH, TwoPlayerSolver
from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, CleanWins, table_for, table_rounds
from marblegym.agents.fox_games.search import WIN, search
from marblegym.envs.core.arrays import Actions, Array, GameArray
from marblegym.envs.core.bits import popcount
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.kernels import SQUARE_OF_HOLE
from marblegym.envs.fox_games.kernels import FOX, GEESE

SEARCH_DEPTH = 6  # in turns
_FLOCK = 17  # of `traditional17`


@kernel
def _look_up(table: CleanWins, flocks: Array, foxes: Array, rounds: Array) -> None:
    for row in range(len(flocks)):
        in_table = popcount(flocks[row]) == table.pieces
        rounds[row] = table_rounds(table, flocks[row], foxes[row]) if in_table else UNKNOWN


def _as_printed(bitboards: Array) -> Array:
    """The printed game's bitboards have a bit for each square of a grid, and not for each hole."""
    filled = (bitboards[:, None] >> np.arange(len(SQUARE_OF_HOLE))) & 1
    squares: Array = (filled << SQUARE_OF_HOLE).sum(axis=1)
    return squares


def may_be_in_table(rules: Rules, game: GameArray) -> bool:
    geese = int(np.bitwise_count(game["geese"])[0])
    return bool(rules.settings["variant"] == "traditional17") and geese == _FLOCK


class CleanWinOracle(GameOracle):
    """It proves only wins of the whole flock. Its distances count turns, and are the most that those need."""

    is_complete = False
    method = "table"

    def _turns(self, games: GameArray) -> Array:
        """Until the fox is trapped, and infinite without a clean win."""
        rounds = np.empty(len(games), np.int64)
        _look_up(table_for(_FLOCK), _as_printed(games["geese"]), _as_printed(games["foxes"]), rounds)
        fox_acts = games["side"] == FOX
        turns = np.where(fox_acts & (rounds != UNKNOWN), 2.0 * rounds, np.inf)
        if not fox_acts.all():  # the table has only positions in which the fox acts
            geese_rows = np.flatnonzero(~fox_acts)
            parents, _, after = self.rules.children(games.take(geese_rows))
            np.minimum.at(turns, geese_rows[parents], 1 + self._turns(after))
        return turns

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        turns = self._turns(games)
        is_won = np.isfinite(turns)
        values = np.where(games["side"] == GEESE, 1, -1)
        return Verdicts(np.where(is_won, values, np.nan), np.where(is_won, turns, np.nan))

    def best_actions(self, games: GameArray) -> Actions:
        """By the table alone, so that a main line is as long as the proof says."""
        rows, actions, after = self.rules.children(games)
        turns = self._turns(after)
        scores = np.where(games["side"][rows] == GEESE, -turns, turns)
        return actions[best_children(rows, scores, np.zeros(len(games), np.int64))]


class SearchOracle(GameOracle):
    """It knows the wins that alpha-beta finds within `depth`. Its distances count turns."""

    is_complete = False
    method = "search"

    def __init__(self, rules: Rules, depth: int) -> None:
        super().__init__(rules)
        self.depth = depth

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        values, turns = np.full((2, len(games)), np.nan)
        for depth in range(1, self.depth + 1):
            rows = np.flatnonzero(np.isnan(values))
            scores = search(self.rules, games.take(rows), np.zeros(len(rows), np.int64), depth)[:, 1]
            proved = np.abs(scores) > WIN // 2
            values[rows[proved]] = np.sign(scores[proved])
            turns[rows[proved]] = depth
        return Verdicts(values, turns)

    def _lengths(self, before: GameArray, after: GameArray) -> Array:
        lengths: Array = after["turns"] - before["turns"]
        return lengths

    def best_actions(self, games: GameArray) -> Actions:
        return search(self.rules, games, np.zeros(len(games), np.int64), self.depth)[:, 0].copy()


class FoxGameSolver(TwoPlayerSolver):
    def _partial_oracle(self) -> GameOracle:
        return SearchOracle(self.rules, SEARCH_DEPTH)

    def _deepest_oracle(self, game: GameArray, budget: int) -> GameOracle:
        depth = 1
        if game["ending"][0]:
            return SearchOracle(self.rules, depth)
        while depth < MAX_DEPTH:
            action, score, nodes = search(self.rules, game, np.zeros(1, np.int64), depth + 1, budget)[0]
            if action < 0:
                break
            depth += 1
            budget -= nodes
            if abs(score) > WIN // 2:
                return SearchOracle(self.rules, depth)
        if may_be_in_table(self.rules, game):
            return CleanWinOracle(self.rules)
        return SearchOracle(self.rules, depth)
