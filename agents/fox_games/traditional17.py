"""Proving that the geese win `traditional17`, by the printed game's table of clean wins.

Both games have the same steps, and the printed fox can make every capture that this one can. So geese that
trap the fox there without offering a capture do so here too.
"""

import numpy as np

from marblegym.agents.core.exact import Exact, Verdicts
from marblegym.agents.core.ties import best_children
from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, CleanWins, table_rounds
from marblegym.agents.fox_and_geese.flock_tables import table_for
from marblegym.envs.core.arrays import Actions, Array, Games
from marblegym.envs.core.instructions import popcount
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.state import SQUARE_OF_HOLE
from marblegym.envs.fox_games.state import FOX, GEESE

_FLOCK = 17


@kernel
def _look_up(table: CleanWins, flocks: Array, foxes: Array, rounds: Array) -> None:
    for row in range(len(flocks)):
        in_table = popcount(flocks[row]) == table.pieces
        rounds[row] = table_rounds(table, flocks[row], foxes[row]) if in_table else UNKNOWN


def _as_printed(bitboards: Array) -> Array:
    """The printed game's bitboards have a bit for each square of a grid, and not for each hole."""
    filled = bitboards[:, None] >> np.arange(len(SQUARE_OF_HOLE)) & 1
    squares: Array = (filled << SQUARE_OF_HOLE).sum(axis=1)
    return squares


def may_be_in_table(rules: Rules, game: Games) -> bool:
    geese = int(np.bitwise_count(game["geese"])[0])
    return bool(rules.settings["variant"] == "traditional17") and geese == _FLOCK


class CleanWinOracle(Exact):
    """It proves only wins of the whole flock. Its distances count turns, and are the most that those need."""

    is_complete, method = False, "table"

    def _turns(self, games: Games) -> Array:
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

    def _judge(self, games: Games) -> Verdicts:
        turns = self._turns(games)
        is_won, values = np.isfinite(turns), np.where(games["side"] == GEESE, 1, -1)
        return Verdicts(np.where(is_won, values, np.nan), np.where(is_won, turns, np.nan))

    def best_actions(self, games: Games) -> Actions:
        """By the table alone, so that a main line is as long as the proof says."""
        rows, actions, after = self.rules.children(games)
        turns = self._turns(after)
        scores = np.where(games["side"][rows] == GEESE, -turns, turns)
        return actions[best_children(rows, scores, np.zeros(len(games), np.int64))]
