"""The expert at any game for two: the oracle where the game is small enough."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from marblegym.agents.core.annotations import outlook
from marblegym.agents.core.exact import Exact
from marblegym.agents.core.expert import Expert, Solution, outlook_text
from marblegym.envs.core.arrays import NOBODY, Actions, Array, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.text.history import History

# From rules, games, seeds, a depth, a limit on nodes and noise, to int64 (games, 3): the best action or -1
# past the limit, its score, and the nodes searched.
Search = Callable[[Rules, Games, Seeds, int, int, int], Array]


def main_line(oracle: Exact, game: Games) -> History:
    """The winner's quickest actions against the longest resistance, as far as the turn limit lets them go."""
    line = History(oracle.rules, game)
    while not line.is_over:
        line.play(int(oracle.best_actions(line.now)[0]))
    return line


def _rounds_needed(oracle: Exact, line: History, side: str) -> int:
    """A table knows every line. A search has spent its budget, so its main line must do."""
    if oracle.is_complete and line.actions:
        return outlook(oracle, line.states[0]).choices[0].rounds or 0
    sides = line.sides()
    return sum(mover == side != before for mover, before in zip(sides, [None, *sides], strict=False))


class DuelExpert(Expert):
    searches_quickly = True

    @functools.cached_property
    def best_oracle(self) -> Exact:
        return self.complete_oracle() or self._partial_oracle()

    def _deepest_oracle(self, game: Games, budget: int) -> Exact:
        """For a game that is too large: one that spends `budget` on this position."""
        return self._partial_oracle()

    @classmethod
    def solve(
        cls, kind: type[Rules], position: str | None, budget: int, settings: Mapping[str, Any]
    ) -> Solution:
        rules, game = cls.read(kind, position, settings)
        text = rules.notation.format_position(game[0])
        game = rules.without_turn_limit(game)
        expert = cls(rules, build=True)
        oracle = expert.complete_oracle() or expert._deepest_oracle(game, budget)
        (winner,) = oracle.winners(game)
        method = "game over" if game["ending"][0] else oracle.method
        if winner == NOBODY:
            method = method if game["ending"][0] or oracle.is_complete else "budget spent"
            return {"position": text, "winner": None, "rounds": None, "moves": [], "method": method}
        line, side = main_line(oracle, game), rules.players[winner]
        return {
            "position": text,
            "winner": side,
            "rounds": _rounds_needed(oracle, line, side),
            "moves": line.written_moves(),
            "method": method,
        }

    def choose(self, games: Games, seeds: Seeds) -> Actions:
        return self.best_oracle.best_actions(games)

    def hint(self, game: Games) -> str:
        oracle = self.oracle_from(game)
        found = outlook(oracle, game)
        best = found.choices[0]
        # Where nothing is proved, the search still has an opinion.
        action = oracle.best_actions(game)[0] if np.isnan(best.value) else best.action
        return f"Hint: {self.rules.notation.move_names[action]}. {outlook_text(oracle, game, found)}"
