"""What is known exactly about a game: solutions, the play of `solver`, hints, and verdicts on moves."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypedDict

from marblegym.envs.core.arrays import Actions, Flags, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.history import History
from marblegym.envs.text.positions import own_settings, read_position


class Solution(TypedDict, total=False):
    """The first three keys are always there, the next four in solitaire, the rest in Fox and Geese."""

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
    """Verdicts are None where nothing exact is known. Without `build`, it makes no table that takes long."""

    breaks_ties_by_seed = False

    def __init__(self, rules: Rules, build: bool) -> None:
        self.rules, self.build = rules, build

    @staticmethod
    def read(game: type[Rules], position: str | None, settings: Mapping[str, Any]) -> tuple[Rules, Games]:
        """What `solve` makes of a position that is drawn, not named."""
        rules = game(**own_settings(game, settings))
        return rules, rules.start if position is None else read_position(rules, position)

    @staticmethod
    @abstractmethod
    def solve(position: str | None, budget: int, settings: Mapping[str, Any]) -> Solution: ...

    @staticmethod
    def solve_in_fewest_moves(position: str | None, budget: int, settings: Mapping[str, Any]) -> Solution:
        raise UsageError("only solitaire can be solved in the fewest moves")

    def other_endings(self, game: Games, budget: int) -> Endings | None:
        """Where else one game can end, if it has a goal."""
        return None

    @abstractmethod
    def choose(self, games: Games, seeds: Seeds) -> Actions:
        """The actions of `solver`."""

    @abstractmethod
    def hint(self, game: Games) -> str:
        """A sentence of advice for one unfinished game."""

    def winnable(self, games: Games) -> Flags | None:
        """Whether each game of one player can still be won."""
        return None

    @abstractmethod
    def verdicts(self, history: History) -> list[str] | None:
        """A few words for each action played."""
