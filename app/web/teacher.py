"""What the page teaches about one game: its starts, its puzzles, its proofs, and why a piece is stuck."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.text.history import History

Level = Literal["easy", "medium", "hard"]


class Puzzle(NamedTuple):
    start: Games
    side: str  # which has the proved win
    task: str


class Mark(NamedTuple):
    """On one legal move."""

    verdict: str
    rounds: int | None = None  # the most turns that the winner then needs, this one included


class Slip(NamedTuple):
    """A move that was played, and threw something away."""

    ply: int  # its index among the game's actions
    text: str


class Judgement(NamedTuple):
    """Each is None where nothing exact is known."""

    claim: str  # about the position
    marks: list[Mark] | None = None  # for each legal move, in the order of `Rules.children`
    verdicts: list[str] | None = None  # for each action played
    slips: tuple[Slip, ...] = ()
    winnable: bool | None = None  # for a game of one player


class Teacher(ABC):
    # By name: the label in the page's list, and the settings.
    starts: ClassVar[Mapping[str, tuple[str, Mapping[str, Any]]]]

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def terms(self) -> list[str]:
        """The settings that no control on the page shows."""
        return [
            f"The game stops after {value:,} turns of each side."
            for name, option in options_of(self.rules.settings_type).items()
            if option.role == "limit" and (value := self.rules.settings[name]) != option.default
        ]

    @abstractmethod
    def start_name(self, start: Games) -> str | None:
        """The entry of `starts` whose game begins like this."""

    @abstractmethod
    def why_stuck(self, game: Games, hole: int) -> str:
        """For a piece that no legal move begins with."""

    @abstractmethod
    def judge(self, game: History, prove: bool) -> Judgement:
        """Without `prove`, it builds no table that takes long."""

    @abstractmethod
    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """A position in which `side` acts, and has a proved win under these rules."""
