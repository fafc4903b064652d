"""Solitaire in words: positions, puzzles, moves and grades."""

import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from marblegym.envs.core.arrays import Games, State
from marblegym.envs.core.boards import MAX_HOLES
from marblegym.envs.core.notation import Notation, bitboards_of
from marblegym.envs.solitaire.settings import PUZZLES
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted

if TYPE_CHECKING:
    from marblegym.envs.solitaire.rules import Solitaire

# Both are indexed by the marbles left, with 0 standing for one marble on the goal.
GRADES = np.array(["perfect"] + ["excellent"] * 3 + ["good"] * 3 + ["try again"] * (MAX_HOLES - 6))
STRICT_GRADES = np.array(["perfect", "good"] + ["fair"] * 3 + ["failure"] * (MAX_HOLES - 4))


class SolitaireNotation(Notation):
    rules: "Solitaire"
    symbols, position_names, jump_sign = "o.", PUZZLES, "-"
    symbol_words: ClassVar = {"marble": "o", "peg": "o"}

    def pieces(self, game: State) -> str:
        digits = f"{int(game['marbles']) % (1 << 64):0{len(self.board)}b}"
        return digits[::-1].replace("0", ".").replace("1", "o")

    def position(self, pieces: str, status: list[str]) -> Games:
        return self.positions([pieces], [status])

    def positions(self, pieces: Sequence[str], statuses: Sequence[list[str]]) -> Games:
        return self.rules.load(bitboards_of(pieces, "o", 1 << np.arange(len(self.board))))

    def parse_move(self, move: str) -> list[int]:
        if not re.fullmatch(r"[a-z]\d+([-x]?[a-z]\d+)+", move):
            return super().parse_move(move)
        holes = [self.board.names[self.board.hole(name)] for name in re.findall(r"[-x]??([a-z]\d+)", move)]
        jumps = [f"{origin}-{target}" for origin, target in itertools.pairwise(holes)]
        for jump in jumps:
            if jump not in self.move_names:
                raise UsageError(f"{jump} is not a jump: a marble moves two holes along a line")
        return [self.move_names.index(jump) for jump in jumps]

    def summary(self) -> str:
        goal = "any hole" if self.rules.goal is None else self.board.names[self.rules.goal]
        return f"{self.board.label} ({len(self.board)} holes, {self.board.lattice}), with the goal {goal}"

    def how_to_play(self) -> list[str]:
        if self.board.lattice == "hex":
            lines = "in any of six directions: the two holes share their row number, or share their letter, "
            lines += "or letter and number rise together"
        else:
            lines = "along a row or a column, never diagonally"
        goal = "any hole" if self.rules.goal is None else self.board.names[self.rules.goal]
        return [
            "This is Marble Solitaire, for one player. A marble is o, and an empty hole is a dot.",
            f"A marble jumps over a neighbouring marble into the empty hole directly beyond, {lines}. "
            "The marble that was jumped over is removed.",
            f"The game ends when no jump is left. You win if a single marble is then left, on {goal}.",
            f"A jump is written from hole to hole, as in {self.move_names[0]}.",
        ]

    def caption(self, game: State) -> str:
        result = self.rules.result(game)
        progress = f"{counted(result['marbles_left'], 'marble')} left, {counted(result['moves'], 'move')}"
        return f"{progress}: {result['grade']}" if game["ending"] else progress

    def why_illegal(self, game: State, action: int) -> str:
        names, pieces, (origin, over, target) = (
            self.board.names,
            self.pieces(game),
            self.board.lines(3)[action],
        )
        if pieces[origin] == ".":
            return f"there is no marble on {names[origin]}"
        if pieces[over] == ".":
            return f"there is no marble on {names[over]} to jump over"
        return f"{names[target]} is not empty"

    def why_finished(self, game: State) -> str:
        return "no jump is possible"
