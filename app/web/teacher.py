"""What the page teaches about one game: its starts, its puzzles, and why a piece is stuck."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.text import counted
from marblegym.envs.text.history import History

Level = Literal["easy", "medium", "hard"]


class Puzzle(NamedTuple):
    start: Games
    side: str  # which has the proved win
    task: str
    opponent: str = "solver"  # the agent that takes the other seat


class Teacher(ABC):
    # By name: the label in the page's list, and the settings.
    starts: ClassVar[Mapping[str, tuple[str, Mapping[str, Any]]]]

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def terms(self) -> list[str]:
        """The settings that no control on the page shows."""
        return [
            f"The game stops after {counted(value, 'turn')} of each side."
            for name, option in options_of(self.rules.settings_type).items()
            if option.role == "limit" and (value := self.rules.settings[name]) != option.default
        ]

    def piece_names(self) -> dict[str, str]:
        """By symbol."""
        return {"o": "marble", "G": "goose", "E": "egg", "F": "fox"}

    def side_labels(self) -> dict[str, str]:
        return {side: side.capitalize() for side in self.rules.players}

    def use_of_pass(self) -> str | None:
        """A sentence, if these rules have a pass."""
        return None

    def puzzle_caption(self, game: History) -> str:
        return game.caption()

    def table_offer(self) -> str | None:
        """What a table would cost that takes too much to be built unasked, if there is one to build."""
        return None

    @abstractmethod
    def start_name(self, start: Games) -> str | None:
        """The entry of `starts` whose game begins like this."""

    @abstractmethod
    def why_stuck(self, game: Games, hole: int) -> str:
        """For a piece that no legal move begins with."""

    @abstractmethod
    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """A position in which `side` acts, and has a proved win under these rules."""
