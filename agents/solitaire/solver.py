"""What is known about solitaire: solutions, hints and verdicts, and how `greedy` plays."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from marblegym.agents.core.afterstates import best_children
from marblegym.agents.core.oracle import GameOracle, Verdicts
from marblegym.agents.core.retrograde import QUICK_POSITIONS, TooLargeError, solved
from marblegym.agents.core.solver import Endings, Solution, Solver
from marblegym.agents.solitaire.oracle import CentreOracle
from marblegym.agents.solitaire.search import Finding, Search
from marblegym.envs.core.arrays import Actions, Flags, GameArray, Seeds
from marblegym.envs.core.boards import find_board
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules
from marblegym.envs.solitaire.kernels import PERFECT
from marblegym.envs.solitaire.rules import Solitaire, SolitaireProblem
from marblegym.envs.solitaire.starts import PositionClass

_AGENT_BUDGET = 100_000  # positions
_HINT_BUDGET = 500_000
_REMEMBERED_POSITIONS = 50_000
_WINNING_SCORE = 1000  # more than any count of legal jumps


def _solution(rules: Solitaire, game: GameArray, budget: int, find: Callable[[Search], Finding]) -> Solution:
    found = find(Search(rules, game, budget))
    return {
        "position": rules.notation.format_position(game[0]),
        "goal": rules.settings["goal"],
        "solvable": found.solvable,
        "method": found.method,
        "jumps": [rules.notation.move_names[action] for action in found.actions],
        "moves": History(rules, game, found.actions).written_moves(),
        "proved_shortest": found.shortest,
    }


def _first_jump(rules: Solitaire, marbles: int) -> int:
    """Of a solution, or -1."""
    actions = Search(rules, rules.load(np.array([marbles])), _AGENT_BUDGET).any_solution().actions
    return actions[0] if actions else -1


class SearchOracle(GameOracle):
    """It knows a game for which a short search finds a solution, or shows that there is none."""

    rules: Solitaire
    is_complete = False

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        values, jumps = np.full((2, len(games)), np.nan)
        for row in range(len(games)):
            found = Search(self.rules, games[row : row + 1], _AGENT_BUDGET).any_solution()
            if found.solvable is not None:
                values[row] = found.solvable
            if found.solvable:
                jumps[row] = len(found.actions)
        return Verdicts(values, jumps)


class SolitaireSolver(Solver):
    """Perfect where there is an oracle, a beam search elsewhere, and greedy once lost."""

    rules: Solitaire
    breaks_ties_by_seed = True

    def __init__(self, rules: Rules, build: bool) -> None:
        super().__init__(rules, build)
        # Only first jumps are kept: the rest of a line is not what a search from there would find.
        remembered = functools.lru_cache(_REMEMBERED_POSITIONS)
        self._first_jump = remembered(functools.partial(_first_jump, self.rules))

    @staticmethod
    def lacks_start(settings: Mapping[str, Any]) -> bool:
        """A drawn board without an empty hole gives only its shape."""
        board = find_board(settings["board"], settings["lattice"])
        return not board.empty and "empty" not in settings

    @staticmethod
    def rules_to_solve(game: type[Rules], settings: Mapping[str, Any]) -> Rules:
        return SolitaireProblem(**settings)

    @staticmethod
    def solve(rules: Solitaire, game: GameArray, budget: int) -> Solution:
        return _solution(rules, game, budget, Search.readable_solution)

    @staticmethod
    def solve_in_fewest_moves(rules: Solitaire, game: GameArray, budget: int) -> Solution:
        return _solution(rules, game, budget, Search.shortest_solution)

    def other_endings(self, game: GameArray, budget: int) -> Endings | None:
        if self.rules.goal is None:
            return None
        holes = PositionClass(self.rules).endings(int(game["marbles"][0]))
        names = [self.rules.board.names[hole] for hole in holes if hole != self.rules.goal]
        found: dict[str, bool | None] = {}
        for name in names:
            settings: dict[str, Any] = {**self.rules.settings, "goal": name}
            rules = SolitaireProblem(**settings)
            share = budget // (len(names) - len(found))  # what a search leaves goes to the later ones
            search = Search(rules, rules.load(game["marbles"].copy()), share)
            found[name] = search.any_solution().solvable
            budget -= share - search.left
        return {
            "can_end_on": [name for name, solvable in found.items() if solvable],
            "might_end_on": [name for name, solvable in found.items() if solvable is None],
        }

    def choose(self, games: GameArray, seeds: Seeds) -> Actions:
        rows, actions, after = self.rules.children(games)
        winning = self.winnable(after)
        if winning is None:
            planned = np.array([self._planned(marbles) for marbles in games["marbles"].tolist()])
            winning = actions == planned[rows]
        scores = np.where(winning, _WINNING_SCORE, after["choices"])
        return actions[best_children(rows, scores, seeds)]

    @functools.cached_property
    def _main_line(self) -> dict[int, int]:
        """One solution from the start of the rules, as the jump for each of its bitboards."""
        search = Search(self.rules, self.rules.start, _AGENT_BUDGET)
        actions = search.any_solution().actions
        before = search.problem.start, *search.problem.positions(actions).tolist()
        return dict(zip(before, actions, strict=False))

    def _planned(self, marbles: int) -> int:
        return self._main_line[marbles] if marbles in self._main_line else self._first_jump(marbles)

    def is_lost(self, game: GameArray) -> bool:
        """Whether the oracle, or else a short search, proves that one game cannot be won."""
        alive = self.winnable(game)
        if alive is not None:
            return not alive[0]
        return Search(self.rules, game, _AGENT_BUDGET).any_solution().solvable is False

    def hint(self, game: GameArray) -> str:
        found = Search(self.rules, game, _HINT_BUDGET).any_solution()
        if found.solvable is None:
            return "I found no perfect game from here."
        if not found.solvable:
            return "No perfect game is left. Try undo."
        jump = self.rules.notation.move_names[found.actions[0]]
        return f"Hint: {jump} keeps a perfect game within reach."

    def winnable(self, games: GameArray) -> Flags | None:
        """Whether each game can still be won, if an oracle knows them all."""
        with contextlib.suppress(TooLargeError):
            oracle = self.complete_oracle()
            if oracle is not None:
                return oracle.evaluate(games).values > 0
        return None

    def oracle(self) -> GameOracle:
        return self._centre or super().oracle()

    def _partial_oracle(self) -> GameOracle:
        return SearchOracle(self.rules)

    def complete_oracle(self) -> GameOracle | None:
        """A larger board is better served by the search than by a table that takes a minute."""
        with contextlib.suppress(TooLargeError):
            return self._centre or solved(self.rules, QUICK_POSITIONS)
        return None

    @functools.cached_property
    def _centre(self) -> GameOracle | None:
        return CentreOracle() if self.rules.is_centre_game else None


def keep_most_jumps(rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
    """How `greedy` plays solitaire. A jump that wins is better than one that only ends the game."""
    rows, actions, after = rules.children(games)
    scores = after["choices"] + (after["ending"] == PERFECT)
    return actions[best_children(rows, scores, seeds)]
