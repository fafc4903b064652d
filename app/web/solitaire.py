"""Solitaire on the page: its starts, and puzzles made by un-jumping from the goal."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from marblegym.envs.core.arrays import Games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.settings import PUZZLES
from marblegym.envs.solitaire.starts import RandomSolvable
from marblegym.envs.text.history import History
from marblegym.web.teacher import Level, Puzzle, Teacher

_FILLED = {"easy": 0.2, "medium": 0.35, "hard": 0.6}  # the share of the holes


@functools.cache
def _named_settings() -> dict[str, Mapping[str, Any]]:
    return {name: Solitaire(**settings).settings for name, (_, settings) in SolitaireTeacher.starts.items()}


class SolitaireTeacher(Teacher):
    rules: Solitaire
    starts: ClassVar = {
        **{name: (name, {"board": name}) for name in BOARDS},
        **{name: (f"puzzle: {name}", {"start": name}) for name in PUZZLES},
    }

    def terms(self) -> list[str]:
        return [f"The goal is {self.rules.settings['goal'].replace('any', 'any hole')}."]

    def start_name(self, start: Games) -> str | None:
        own = {**self.rules.settings, "start": self.rules.notation.format_position(start[0])}
        return next((name for name, settings in _named_settings().items() if settings == own), None)

    def why_stuck(self, game: Games, hole: int) -> str:
        return (
            f"The marble on {self.rules.board.names[hole]} cannot jump: "
            "it needs a neighbour with an empty hole behind it."
        )

    def puzzle_caption(self, game: History) -> str:
        """Without the grade, which is meant for a full board."""
        return game.caption().partition(":")[0]

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        board, goal = self.rules.board, self.rules.goal
        marbles = min(max(round(_FILLED[level] * len(board)), 3), len(board) - 1)
        start = RandomSolvable(self.rules, marbles)(random_words(random, 1))
        where = "anywhere" if goal is None else f"on {board.names[goal]}"
        return Puzzle(start, side, f"Leave one of these {marbles} marbles, {where}. It can be done.")
