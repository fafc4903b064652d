"""The fox games on the page: the variants by their titles, and puzzles from games against `random`."""

import functools
from typing import ClassVar, get_args

import numpy as np

from marblegym.agents.baselines import AlphaBeta, Random
from marblegym.agents.core.actor import Actor
from marblegym.agents.core.annotations import outlook
from marblegym.agents.core.exact import Exact
from marblegym.agents.core.expert import outlook_text
from marblegym.agents.core.solved_games import MAX_POSITIONS, may_be_solved, table_size
from marblegym.agents.fox_games.expert import SEARCH_DEPTH, FoxGameExpert
from marblegym.envs.core.arrays import Array, Games, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.fox_games import state as t
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.fox_games.variant import SIDES, VARIANTS, find_variant
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.arena import play_games
from marblegym.web.teacher import Level, Puzzle, Teacher

_LEVELS = get_args(Level)
_GAMES, _MOST_TRIES = 12, 20  # of so many games each
_LAST_ACTIONS = 12  # a search proves no win before these


@functools.lru_cache(maxsize=32)
def _may_be_solved(variant: str) -> bool:
    return may_be_solved(FoxGame(variant=variant))


def _positions_of_games(oracle: Exact, seat: int, random: np.random.Generator) -> Games:
    """Where the side begins a turn, in some games that it is likely to win."""
    rules = oracle.rules
    seats: list[Actor] = [Random(), Random()]
    seats[seat] = AlphaBeta("alphabeta:4", 4)
    played = play_games(rules, rules.start.repeat(_GAMES), seats, random_words(random, _GAMES))
    first = 0 if oracle.is_complete else -_LAST_ACTIONS
    games = join_games([state for row in range(_GAMES) for state in played.game(row).states[first:]])
    begins_turn = (rules.to_act(games) == seat) & (games["ending"] == 0) & (games["chain"] == t.NO_CHAIN)
    return games.take(np.flatnonzero(begins_turn))


def _puzzles_among(oracle: Exact, games: Games) -> tuple[Games, Array]:
    """The won positions in which some action does not win, and their distances from the end."""
    values, distances = oracle.judge(games)
    won = np.flatnonzero(values > 0)
    rows, _, of_actions = oracle.judge_actions(games.take(won))
    puzzles = won[np.unique(rows[of_actions.values != 1])]
    return games.take(puzzles), distances[puzzles]


class FoxGameTeacher(Teacher):
    rules: FoxGame
    starts: ClassVar = {
        name: (f"{find_variant(name).names.title} ({name})", {"variant": name}) for name in VARIANTS
    }

    def start_name(self, start: Games) -> str | None:
        return self.rules.board.name if self.rules.board.name in VARIANTS else None

    def piece_names(self) -> dict[str, str]:
        names = self.rules.variant.names
        return {"G": names.geese_name.one, "F": names.fox_name.one}

    def side_labels(self) -> dict[str, str]:
        foxes = "Fox" if self.rules.variant.pieces.count("F") == 1 else "Foxes"
        in_own_words = self.rules.notation.in_own_words
        return {"geese": in_own_words("Geese"), "fox": in_own_words(foxes)}

    def use_of_pass(self) -> str | None:
        return (
            "Pass only stops your chain of captures." if self.rules.variant.captures == "optional" else None
        )

    def table_offer(self) -> str | None:
        if FoxGameExpert(self.rules, build=False).complete_oracle():
            return None
        if not _may_be_solved(self.rules.variant.text_without_names):
            return None
        return (
            "Only short wins are shown. A table would show who wins from any position. Building it may take "
            f"some minutes, 3 GB of memory and {table_size(MAX_POSITIONS)} of disk."
        )

    def why_stuck(self, game: Games, hole: int) -> str:
        rules, names = self.rules, self.rules.board.names
        pieces, side = rules.notation.pieces(game[0]), int(rules.to_act(game)[0])
        if pieces[hole] != "GF"[side]:
            return ("The geese are to move, not the fox.", "The fox is to move, not the geese.")[side]
        piece = f"The {('goose', 'fox')[side]} on {names[hole]}"
        legal = [rules.moves[action] for action in np.flatnonzero(rules.masks(game)[0])]
        capturers = sorted({names[move.origin or 0] for move in legal if move.over is not None})
        if game["chain"][0] != t.NO_CHAIN:
            return f"{piece} cannot move: the chain belongs to the fox on {capturers[0]}."
        if capturers and rules.variant.captures == "compulsory":
            return f"{piece} cannot move: the fox on {' or '.join(capturers)} must capture."
        return f"{piece} cannot move: no empty point lies next to it, in a direction that it may go."

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """The levels are the thirds of the puzzles found, by their distance from the end."""
        oracle, seat = FoxGameExpert(self.rules, build=False).best_oracle, SIDES.index(side)
        found = []
        for _ in range(_MOST_TRIES):
            found.append(_puzzles_among(oracle, _positions_of_games(oracle, seat, random)))
            distances = np.concatenate([distances for _, distances in found])
            if len(distances) >= len(_LEVELS):
                break
        else:
            cause = f"found no puzzle for the {side} with a proof under these rules"
            raise UsageError(self.rules.notation.in_own_words(cause))
        third = np.array_split(np.argsort(distances), len(_LEVELS))[_LEVELS.index(level)]
        start = join_games([games for games, _ in found]).take([random.choice(third)])
        start["turns"], start["last_action"] = 0, -1
        task = f"You play the {side}. {outlook_text(oracle, start, outlook(oracle, start))}"
        # `solver` would build the table that the person has not asked for.
        return Puzzle(start, side, task, f"alphabeta:{SEARCH_DEPTH}" if self.table_offer() else "solver")
