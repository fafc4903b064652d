"""Solitaire on the page: the oracle's verdicts, and puzzles made by un-jumping from the goal."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from marblegym.agents.by_game import expert_for
from marblegym.envs.core.arrays import Games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.settings import PUZZLES
from marblegym.envs.solitaire.starts import RandomSolvable
from marblegym.envs.text.history import History
from marblegym.web.teacher import Judgement, Level, Mark, Puzzle, Slip, Teacher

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

    def judge(self, game: History, prove: bool) -> Judgement:
        expert = expert_for(self.rules)
        now, after = expert.winnable(game.now), expert.winnable(self.rules.children(game.now)[2])
        if now is None or after is None:
            return Judgement("The oracle knows only small games, and cross33 with the goal d4.")
        verdicts, winnable = expert.verdicts(game) or [], bool(now[0])
        slips = tuple(
            Slip(
                ply,
                f"The game was lost at jump {ply + 1}, {self.rules.notation.move_names[game.actions[ply]]}.",
            )
            for ply, verdict in enumerate(verdicts)
            if verdict == "losing"
        )
        if winnable:
            claim = "Every jump was safe." if game.is_over else "A perfect game is still possible."
        else:
            claim = "No perfect game is left." if slips else "This game was lost from its start."
        marks = [Mark("safe" if safe else "losing" if winnable else "already lost") for safe in after]
        return Judgement(claim, marks, verdicts, slips, winnable)

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        board, goal = self.rules.board, self.rules.goal
        marbles = min(max(round(_FILLED[level] * len(board)), 3), len(board) - 1)
        start = RandomSolvable(self.rules, marbles)(random_words(random, 1))
        where = "anywhere" if goal is None else f"on {board.names[goal]}"
        return Puzzle(start, side, f"Leave one of these {marbles} marbles, {where}. It can be done.")
