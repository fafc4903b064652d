"""Marble Solitaire on one board: its settings around the kernels."""

from typing import Any, Unpack

import numpy as np

from marblegym.envs.core.actions import refuse_finished
from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    Bitboards,
    Games,
    Keys,
    Masks,
    Observations,
    Players,
    Rows,
    Seeds,
    State,
    place_words,
)
from marblegym.envs.core.boards import CROSS33, Move, find_board
from marblegym.envs.core.rules import Rules, Symmetry, symmetry_of
from marblegym.envs.core.settings import options_of, with_defaults
from marblegym.envs.solitaire import batch_kernels as batched
from marblegym.envs.solitaire import encoding, state
from marblegym.envs.solitaire import kernels as kernels
from marblegym.envs.solitaire.notation import GRADES, STRICT_GRADES, SolitaireNotation
from marblegym.envs.solitaire.settings import SolitaireSettings
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import tidy


class Solitaire(Rules):
    name = "solitaire"
    title = "Marble Solitaire"
    env_id = "marblegym/Solitaire-v0"
    players = ("player",)
    reasons = state.REASONS
    settings_type, notation_type = SolitaireSettings, SolitaireNotation
    may_start_finished = False

    def __init__(self, **settings: Unpack[SolitaireSettings]) -> None:
        given = with_defaults(options_of(SolitaireSettings), settings)
        empty, goal, start = given["empty"], given["goal"], given["start"]
        self.board = find_board(given["board"], given["lattice"])
        vacant = self.board.empty if empty is None else (self.board.hole(empty),)
        self.goal = self._find_goal(goal, vacant)
        self.marked_holes = () if self.goal is None else (self.goal,)
        self.tables = state.build_tables(self.board, self.goal)
        self.moves = tuple(Move(*jump) for jump in self.board.lines(3))
        self._highs = {
            "flat": np.ones(len(self.board), np.int8),
            "planes": np.ones((3, *self.board.shape), np.int8),
        }
        if start is not None and empty is not None:
            raise UsageError("give either start or empty, not both")
        if start is None:
            if not vacant:
                raise UsageError("the board has no empty hole; draw one with '.' or name it with empty")
            full = "".join("." if hole in vacant else "o" for hole in range(len(self.board)))
            start = self.board.format_rows(full)
        self.start = self.notation.parse_position(start)
        if not self.may_start_finished:
            refuse_finished(self, self.start)
        self.settings = {
            "board": self.board.name,
            "lattice": self.board.lattice,
            "goal": "any" if self.goal is None else self.board.names[self.goal],
            "start": self.notation.format_position(self.start[0]),
        }

    def _find_goal(self, goal: str | None, vacant: tuple[int, ...]) -> int | None:
        if goal is not None:
            return None if tidy(goal, "goal").strip().lower() == "any" else self.board.hole(goal)
        if self.board.goal is not None:
            return self.board.goal
        return vacant[0] if len(vacant) == 1 else None

    @property
    def is_centre_game(self) -> bool:
        """Whether this is `cross33` with the goal d4, whatever the start."""
        return self.board.cells == CROSS33.cells and (self.board.lattice, self.goal) == ("square", 16)

    def load(self, marbles: Bitboards) -> Games:
        """New games from int64 bitboards."""
        games = np.zeros(len(marbles), state.GAME)
        batched.load_all(self.tables, marbles & self.tables["all_holes"], games)
        return games

    def canonical(self, marbles: Bitboards) -> Bitboards:
        smallest = np.empty(len(marbles), np.int64)
        batched.canonical_all(self.tables, np.ascontiguousarray(marbles), smallest)
        return smallest

    def to_act(self, games: Games) -> Players:
        return np.zeros(len(games), np.int8)

    def keys(self, games: Games, symmetric: bool) -> Keys:
        return self.canonical(games["marbles"]) if symmetric else games["marbles"].copy()

    def symmetries(self) -> list[Symmetry]:
        return [symmetry_of(self, holes) for holes in state.goal_symmetries(self.board, self.goal)]

    def transform(self, games: Games, symmetry: Symmetry) -> Games:
        filled = games["marbles"][:, None] >> np.arange(len(self.board)) & 1
        images = self.load(np.bitwise_or.reduce(filled << symmetry.holes, axis=1))
        images["moves"] = games["moves"]
        for field in ("legal", "choices", "ending"):  # `load` cannot see a forfeit
            images[field][games["ending"] != 0] = games[field][games["ending"] != 0]
        images["last_action"] = np.append(symmetry.actions, -1)[games["last_action"]]
        images["landed"] = np.append(symmetry.holes, -1)[games["landed"]]
        return images

    def observation_high(self, observation: str) -> Array:
        return self._highs[observation]

    def encode(self, games: Games, observations: Observations, masks: Masks) -> None:
        if observations.ndim == 2:
            encoding.encode_flat(self.tables, games, observations, masks)
        else:
            cells = self.board.shape[0] * self.board.shape[1]
            encoding.encode_planes(self.tables, games, observations.reshape(-1, 3, cells), masks)

    def play(self, games: Games, actions: Actions) -> None:
        count = len(games)
        batched.step_all(self.tables, 0.0, games, actions, np.empty(count, np.float32), np.empty(count, bool))

    def fill_successors(self, games: Games, actions: Actions, after: Games) -> bool:
        return batched.successors(self.tables, games, actions, after)

    def children(self, games: Games) -> tuple[Rows, Actions, Games]:
        count = int(games["choices"].sum())
        found = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, state.GAME)
        batched.expand_all(self.tables, games, *found)
        return found

    def winners(self, games: Games) -> Players:
        return np.where(games["ending"] == state.PERFECT, np.int8(0), np.int8(NOBODY))

    def fill_samples(self, games: Games, streams: Seeds, actions: Actions) -> None:
        batched.sample_all(self.tables, games, streams, actions)

    def result(self, game: State) -> dict[str, Any]:
        left = (int(game["marbles"]) % (1 << 64)).bit_count()
        perfect = int(game["ending"]) == state.PERFECT
        rank = 0 if perfect else left or -1  # a board with no marble gets the worst grade
        return {
            "marbles_left": left,
            "moves": int(game["moves"]),
            "grade": GRADES.item(rank),
            "strict_grade": STRICT_GRADES.item(rank),
            "is_success": perfect,
            "illegal_action": int(game["ending"]) == state.FORFEITED,
        }

    def results(self, games: Games, rows: Rows, places: Rows, length: int) -> dict[str, Any]:
        counts, flags, ranks = (
            np.zeros((2, length), np.int64),
            np.zeros((2, length), bool),
            np.empty_like(rows),
        )
        batched.report_rows(games, rows, places, counts, flags, ranks)
        return {
            "marbles_left": counts[0],
            "moves": counts[1],
            "grade": place_words(GRADES.take(ranks), places, length),
            "strict_grade": place_words(STRICT_GRADES.take(ranks), places, length),
            "is_success": flags[0],
            "illegal_action": flags[1],
        }


class SolitaireProblem(Solitaire):
    """Rules to ask about and not to play, so their start may be a finished game, as on the board `o.o`."""

    may_start_finished = True
