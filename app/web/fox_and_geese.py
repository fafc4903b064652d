"""Fox and Geese on the page: its layouts, and puzzles from the suite `proven`."""

import functools
from typing import ClassVar

import numpy as np

from marblegym.agents.core.expert import claim
from marblegym.agents.fox_and_geese import proofs
from marblegym.agents.fox_and_geese.clean_wins import no_table
from marblegym.envs.core.arrays import Games
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_and_geese.settings import LAYOUTS
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import read_unfinished
from marblegym.training.evaluation.fox_and_geese.suites import Won, read_suite
from marblegym.web.teacher import Level, Puzzle, Teacher

_ROUNDS: dict[str, dict[Level, tuple[int, ...]]] = {
    "geese": {"easy": (5,), "medium": (10,), "hard": (20, 35)},
    "fox": {"easy": (2,), "medium": (3,), "hard": (4,)},
}


@functools.cache
def _standard() -> FoxAndGeese:
    return FoxAndGeese()


@functools.cache
def _suite(side: str) -> Won:
    return read_suite(_standard(), side)


class FoxAndGeeseTeacher(Teacher):
    rules: FoxAndGeese
    starts: ClassVar = {name: (name, {"layout": name}) for name in LAYOUTS}

    def start_name(self, start: Games) -> str | None:
        """Its layout, which names the home holes wherever the game began."""
        own, egg = self.rules.settings["layout"], "E" if self.rules.nest_egg else "G"
        return next((name for name, rows in LAYOUTS.items() if rows.replace("E", egg) == own), None)

    def why_stuck(self, game: Games, hole: int) -> str:
        rules, state = self.rules, game[0]
        pieces, name = rules.notation.pieces(state), rules.board.names[hole]
        if state["phase"] == t.HUFF:
            return "The geese must first add a goose on a marked home hole, or pass."
        if rules.to_act(game)[0] == t.FOX:
            for action, move in enumerate(rules.moves):
                if (move.origin, move.over) == (pieces.index("F"), hole):
                    if rules.masks(game)[0, action]:
                        return f"The fox is to move. A click on {name} captures there."
                    return f"The fox cannot capture on {name}: {rules.notation.why_illegal(state, action)}."
            return f"The fox cannot capture on {name}: it jumps a neighbour, into the hole behind it."
        if pieces[hole] == "F":
            return "The geese are to move, not the fox."
        banned = rules.banned_step(state)
        if banned is not None and rules.moves[banned].origin == hole:
            return (
                f"{rules.notation.move_names[banned]} is banned: {rules.notation.why_illegal(state, banned)}."
            )
        piece = "egg" if pieces[hole] == "E" else "goose"
        return f"The {piece} on {name} cannot move: it needs an empty hole below it or beside it."

    def use_of_pass(self) -> str | None:
        huff = ", or waives your huff" if self.rules.settings["huffing"] else ""
        return f"Pass only stops your chain of captures{huff}."

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """The suite is proved under the standard rules, so its position is proved again under these."""
        won, player, wanted = _suite(side), t.SIDES.index(side), _ROUNDS[side][level]
        for row in random.permutation(np.flatnonzero(np.isin(won.rounds, wanted))):
            try:
                start = read_unfinished(self.rules, _standard().notation.format_position(won.games[row]))
            except UsageError:
                continue
            if player == t.GEESE:
                depth, tables = (
                    proofs.TABLE_DEPTH,
                    proofs.only_table(int(proofs.count_pieces(start)[0]), True),
                )
            else:
                depth, tables = proofs.SEARCH_DEPTH, (no_table(), no_table(), no_table())
            (winner,), (rounds,), *_ = proofs.search_for_proofs(self.rules, start, depth[player], tables)[0]
            if winner == player and rounds in wanted:
                task = f"You play the {side}. With the right moves, {claim(side, int(rounds))}."
                return Puzzle(start, side, task)
        raise UsageError(f"no {level} puzzle for the {side} has a proof under these rules")
