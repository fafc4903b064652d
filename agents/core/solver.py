"""`Solver`, the interface of what is known exactly about a game: solutions, the play of `solver`, and hints.

`TwoPlayerSolver` serves any game for two that is small enough for an oracle. A game with more knowledge has a
subclass in its own folder.
"""

import contextlib
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import numpy as np

from marblegym.agents.core.oracle import GameOracle, Outlook, annotate_game, outlook, rounds_in
from marblegym.agents.core.retrograde import MAX_POSITIONS, QUICK_POSITIONS, TooLargeError, solved
from marblegym.envs.core.arrays import NOBODY, Actions, Array, GameArray, Seeds
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted

MAX_DEPTH = 20  # of alpha-beta, in turns
UNLIMITED = 1 << 62  # in place of a limit on nodes
# From rules, games, seeds, a depth, a limit on nodes and noise, to int64 (games, 3): the best action or -1
# past the limit, its score, and the nodes searched.
AlphaBetaSearch = Callable[[Rules, GameArray, Seeds, int, int, int], Array]


class Solution(TypedDict, total=False):
    """The first three keys are always there, the next four in solitaire, the rest in a game for two."""

    position: str
    method: str  # what settled it, or "budget spent"
    moves: list[str]  # a winning line, with one piece's jumps joined
    goal: str
    solvable: bool | None
    jumps: list[str]
    proved_shortest: bool  # that no solution has fewer moves
    winner: str | None
    rounds: int | None  # the most turns that the winner needs


class Endings(TypedDict):
    """Where else than on its goal a game of solitaire can end."""

    can_end_on: list[str]
    might_end_on: list[str]  # neither found nor ruled out


class Solver(ABC):
    """One game's exact knowledge. Without `build`, it makes no table that takes long."""

    breaks_ties_by_seed = False
    searches_quickly = False  # so that it gives verdicts even without `build`

    def __init__(self, rules: Rules, build: bool) -> None:
        self.rules = rules
        self.build = build

    @staticmethod
    def lacks_start(settings: Mapping[str, Any]) -> bool:
        """Whether these settings give no start, so that the position to solve must serve as one."""
        return False

    @staticmethod
    def rules_to_solve(game: type[Rules], settings: Mapping[str, Any]) -> Rules:
        return game(**settings)

    @staticmethod
    @abstractmethod
    def solve(rules: Any, game: GameArray, budget: int) -> Solution:
        """`rules` are those that `rules_to_solve` made."""

    @staticmethod
    def solve_in_fewest_moves(rules: Any, game: GameArray, budget: int) -> Solution:
        raise UsageError("only solitaire can be solved in the fewest moves")

    def oracle(self) -> GameOracle:
        """It raises if the game is too large, or if its table would take long and `build` is off."""
        return self._solved_game()

    def _solved_game(self) -> GameOracle:
        return solved(self.rules, MAX_POSITIONS if self.build else QUICK_POSITIONS)

    def complete_oracle(self) -> GameOracle | None:
        """One that knows every position, if the game has that and `build` allows the time."""
        with contextlib.suppress(TooLargeError):
            return self._solved_game()
        return None

    def _partial_oracle(self) -> GameOracle:
        """For a game that is too large: one that knows what a short search proves."""
        return self.oracle()  # which says that the game is too large

    def oracle_from(self, start: GameArray) -> GameOracle:
        """The best one for a game that begins there, which may lie outside the table of the usual start."""
        with contextlib.suppress(TooLargeError):
            if oracle := self.complete_oracle():
                oracle.evaluate(start)  # which solves what the table lacks, or raises
                return oracle
        return self._partial_oracle()

    def other_endings(self, game: GameArray, budget: int) -> Endings | None:
        """Where else one game can end, if it has a goal."""
        return None

    @abstractmethod
    def choose(self, games: GameArray, seeds: Seeds) -> Actions:
        """The actions of `solver`."""

    @abstractmethod
    def hint(self, game: GameArray) -> str:
        """A sentence of advice for one unfinished game."""

    def verdicts(self, history: History) -> list[str] | None:
        """A few words for each action played, or None if they would take longer than `build` allows."""
        oracle = self.oracle_from(history.states[0])
        if not (oracle.is_complete or self.searches_quickly or self.build):
            return None
        annotations, _ = annotate_game(oracle, history)
        return annotations.verdicts


# Games for two


def claim(winner: str, rounds: int) -> str:
    verb = "wins" if winner == "fox" else "win"
    return f"the {winner} {verb} within {counted(rounds, 'move')}"


def outlook_text(oracle: GameOracle, game: GameArray, found: Outlook) -> str:
    """What is known of one unfinished game for two, as a sentence."""
    rules = oracle.rules
    best = found.choices[0]
    if best.turns is None:
        return "Proved: with best play nobody wins." if found.value == 0 else "Unknown: no winner is proved."
    mover = int(rules.to_act(game)[0])
    winner = mover if best.value > 0 else 1 - mover
    rounds = rounds_in(best.turns, winner_acts=winner == mover)
    text = f"Proved: {claim(rules.players[winner], rounds)}."

    last_turn = int(game["turns"][0]) + best.turns
    turn_limit = 2 * rules.settings.get("max_cycles", UNLIMITED)
    if last_turn > turn_limit:
        return f"{text} The turn limit may stop the game before that."
    return text


def main_line(oracle: GameOracle, game: GameArray) -> History:
    """The winner's quickest actions against the longest resistance, as far as the turn limit lets them go."""
    line = History(oracle.rules, game)
    while not line.is_over:
        line.play(int(oracle.best_actions(line.now)[0]))
    return line


def _rounds_needed(oracle: GameOracle, line: History, side: str) -> int:
    """A table knows every line. A search has spent its budget, so its main line must do."""
    if oracle.is_complete and line.actions:
        return outlook(oracle, line.states[0]).choices[0].rounds or 0
    turns = [mover for mover, _ in itertools.groupby(line.sides())]  # a turn may be several actions
    return turns.count(side)


class TwoPlayerSolver(Solver):
    """It plays, solves and hints by the best oracle that the game has."""

    searches_quickly = True

    @functools.cached_property
    def best_oracle(self) -> GameOracle:
        return self.complete_oracle() or self._partial_oracle()

    def _deepest_oracle(self, game: GameArray, budget: int) -> GameOracle:
        """For a game that is too large: one that spends `budget` on this position."""
        return self._partial_oracle()

    @classmethod
    def solve(cls, rules: Rules, game: GameArray, budget: int) -> Solution:
        text = rules.notation.format_position(game[0])
        game = rules.without_turn_limit(game)
        solver = cls(rules, build=True)
        oracle = solver.complete_oracle() or solver._deepest_oracle(game, budget)
        winner = oracle.winners(game)[0]
        if game["ending"][0]:
            method = "game over"
        elif winner == NOBODY and not oracle.is_complete:
            method = "budget spent"
        else:
            method = oracle.method

        if winner == NOBODY:
            return {"position": text, "winner": None, "rounds": None, "moves": [], "method": method}
        line = main_line(oracle, game)
        side = rules.players[winner]
        return {
            "position": text,
            "winner": side,
            "rounds": _rounds_needed(oracle, line, side),
            "moves": line.written_moves(),
            "method": method,
        }

    def choose(self, games: GameArray, seeds: Seeds) -> Actions:
        return self.best_oracle.best_actions(games)

    def hint(self, game: GameArray) -> str:
        oracle = self.oracle_from(game)
        found = outlook(oracle, game)
        best = found.choices[0]
        # Where nothing is proved, the search still has an opinion.
        action = oracle.best_actions(game)[0] if np.isnan(best.value) else best.action
        return f"Hint: {self.rules.notation.move_names[action]}. {outlook_text(oracle, game, found)}"
