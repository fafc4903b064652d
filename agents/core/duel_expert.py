"""The expert at any game for two: the oracle where the game is small enough."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from marblegym.agents.core.exact import Exact
from marblegym.agents.core.expert import DRAWN, GIVES_UP, UNKNOWN, Expert, Solution, claim, verdict
from marblegym.envs.core.arrays import NOBODY, Actions, Array, Games, Seeds, join_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.text.history import History

# From rules, games, seeds, a depth, a limit on nodes and noise, to int64 (games, 3): the best action or -1
# past the limit, its score, and the nodes searched.
Search = Callable[[Rules, Games, Seeds, int, int, int], Array]
GIVES_UP_THE_WIN = "gives up the win"


def main_line(oracle: Exact, game: Games) -> History:
    """The winner's quickest actions against the longest resistance, as far as the turn limit lets them go."""
    line = History(oracle.rules, game)
    while not line.is_over:
        line.play(int(oracle.best_actions(line.now)[0]))
    return line


def rounds_in(line: History, side: str) -> int:
    sides = line.sides()
    return sum(mover == side != before for mover, before in zip(sides, [None, *sides], strict=False))


def exact_verdict(oracle: Exact, mover: int, before: int, after: int) -> str:
    """Where the oracle knows everything, what has no winner is a draw."""
    word = verdict(mover, before, after)
    return {UNKNOWN: DRAWN, GIVES_UP: GIVES_UP_THE_WIN}.get(word, word) if oracle.is_complete else word


class DuelExpert(Expert):
    @functools.cached_property
    def best_oracle(self) -> Exact:
        return self.complete_oracle() or self._partial_oracle()

    def _partial_oracle(self, game: Games | None = None, budget: int = 0) -> Exact:
        """For a game that is too large; with a budget, one that spends it on `game`."""
        return self.oracle()  # which says that it is

    @classmethod
    def solve(
        cls, kind: type[Rules], position: str | None, budget: int, settings: Mapping[str, Any]
    ) -> Solution:
        rules, game = cls.read(kind, position, settings)
        text = rules.notation.format_position(game[0])
        game = rules.without_turn_limit(game)
        expert = cls(rules, build=True)
        oracle = expert.complete_oracle() or expert._partial_oracle(game, budget)
        (winner,) = oracle.winners(game)
        method = "game over" if game["ending"][0] else "oracle" if oracle.is_complete else "search"
        if winner == NOBODY:
            method = "budget spent" if method == "search" else method
            return {"position": text, "winner": None, "rounds": None, "moves": [], "method": method}
        line, side = main_line(oracle, game), rules.players[winner]
        return {
            "position": text,
            "winner": side,
            "rounds": rounds_in(line, side),
            "moves": line.written_moves(),
            "method": method,
        }

    def choose(self, games: Games, seeds: Seeds) -> Actions:
        return self.best_oracle.best_actions(games)

    def outlook(self, game: Games) -> str:
        """What is known of one unfinished game, as a sentence."""
        oracle, (winner,) = self.best_oracle, self.best_oracle.winners(game)
        if winner == NOBODY:
            return (
                "Proved: with best play nobody wins."
                if oracle.is_complete
                else "Unknown: no winner is proved."
            )
        side = self.rules.players[winner]
        return (
            f"Proved: {claim(side, rounds_in(main_line(oracle, self.rules.without_turn_limit(game)), side))}."
        )

    def hint(self, game: Games) -> str:
        move = self.rules.notation.move_names[self.choose(game, np.zeros(1, np.int64))[0]]
        return f"Hint: {move}. {self.outlook(game)}"

    def verdicts(self, history: History) -> list[str] | None:
        games, oracle = join_games(history.states), self.best_oracle
        winners = oracle.winners(games)
        moves = np.stack([self.rules.to_act(games)[:-1], winners[:-1], winners[1:]], axis=1)
        return [exact_verdict(oracle, *move) for move in moves.tolist()]
