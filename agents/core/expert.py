"""What is known exactly about a game: solutions, the play of `solver`, hints, and verdicts on moves."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypedDict

from marblegym.agents.core.annotations import Outlook, annotate_game, rounds_in
from marblegym.agents.core.exact import Exact
from marblegym.agents.core.retrograde import TooLargeError
from marblegym.agents.core.solved_games import MAX_POSITIONS, QUICK_POSITIONS, solved
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted
from marblegym.envs.text.history import History
from marblegym.envs.text.positions import own_settings, read_position

MAX_DEPTH, UNLIMITED = 20, 1 << 62  # of alpha-beta, in turns and in nodes


def claim(winner: str, rounds: int) -> str:
    return f"the {winner} {'wins' if winner == 'fox' else 'win'} within {counted(rounds, 'move')}"


def outlook_text(oracle: Exact, game: Games, found: Outlook) -> str:
    """What is known of one unfinished game for two, as a sentence."""
    rules, best = oracle.rules, found.choices[0]
    if best.turns is None:
        return "Proved: with best play nobody wins." if found.value == 0 else "Unknown: no winner is proved."
    mover = int(rules.to_act(game)[0])
    winner = mover if best.value > 0 else 1 - mover
    text = f"Proved: {claim(rules.players[winner], rounds_in(best.turns, winner == mover))}."
    if int(game["turns"][0]) + best.turns > 2 * rules.settings.get("max_cycles", UNLIMITED):
        return f"{text} The turn limit may stop the game before that."
    return text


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
    """Holes other than the goal."""

    can_end_on: list[str]
    might_end_on: list[str]  # neither found nor ruled out


class Expert(ABC):
    """Without `build`, it makes no table that takes long."""

    breaks_ties_by_seed = False
    searches_quickly = False  # so that it gives verdicts even without `build`

    def __init__(self, rules: Rules, build: bool) -> None:
        self.rules, self.build = rules, build

    @staticmethod
    def read(game: type[Rules], position: str | None, settings: Mapping[str, Any]) -> tuple[Rules, Games]:
        """What `solve` makes of a position that is drawn, not named."""
        rules = game(**own_settings(game, settings))
        return rules, rules.start if position is None else read_position(rules, position)

    @staticmethod
    @abstractmethod
    def solve(
        kind: type[Rules], position: str | None, budget: int, settings: Mapping[str, Any]
    ) -> Solution: ...

    @staticmethod
    def solve_in_fewest_moves(position: str | None, budget: int, settings: Mapping[str, Any]) -> Solution:
        raise UsageError("only solitaire can be solved in the fewest moves")

    def oracle(self) -> Exact:
        """It raises if the game is too large, or if its table would take long and `build` is off."""
        return solved(self.rules, MAX_POSITIONS if self.build else QUICK_POSITIONS)

    def complete_oracle(self) -> Exact | None:
        """One that knows every position, if the game has that and `build` allows the time."""
        with contextlib.suppress(TooLargeError):
            return solved(self.rules, MAX_POSITIONS if self.build else QUICK_POSITIONS)
        return None

    def _partial_oracle(self) -> Exact:
        """For a game that is too large: one that knows what a short search proves."""
        return self.oracle()  # which says that the game is too large

    def oracle_from(self, start: Games) -> Exact:
        """The best one for a game that begins there, which may lie outside the table of the usual start."""
        with contextlib.suppress(TooLargeError):
            if oracle := self.complete_oracle():
                oracle.judge(start)
                return oracle
        return self._partial_oracle()

    def other_endings(self, game: Games, budget: int) -> Endings | None:
        """Where else one game can end, if it has a goal."""
        return None

    @abstractmethod
    def choose(self, games: Games, seeds: Seeds) -> Actions:
        """The actions of `solver`."""

    @abstractmethod
    def hint(self, game: Games) -> str:
        """A sentence of advice for one unfinished game."""

    def verdicts(self, history: History) -> list[str] | None:
        """A few words for each action played, or None if they would take longer than `build` allows."""
        oracle = self.oracle_from(history.states[0])
        if not (oracle.is_complete or self.searches_quickly or self.build):
            return None
        return annotate_game(oracle, history)[0].verdicts
