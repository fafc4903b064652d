"""Marble Solitaire on one board: its settings, its notation, and its `Rules` around the kernels."""

import itertools
import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, TypedDict, Unpack

import numpy as np

from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    Bitboards,
    GameArray,
    GameRow,
    Keys,
    Masks,
    Observations,
    Players,
    Rows,
    Seeds,
    place_words,
)
from marblegym.envs.core.boards import BOARDS, CROSS33, MAX_HOLES, Move, find_board
from marblegym.envs.core.rules import (
    Notation,
    Rules,
    Symmetry,
    bitboards_of,
    images_of,
    refuse_finished,
    symmetry_of,
)
from marblegym.envs.core.settings import Option, options_of, with_defaults
from marblegym.envs.solitaire import kernels
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted, tidy

PUZZLES = {
    "cross": ".../.o./..ooo../...o.../...o.../.../...",
    "plus": ".../.o./...o.../.ooooo./...o.../.o./...",
    "fireplace": "ooo/ooo/..ooo../..o.o../......./.../...",
    "pyramid": ".../.o./..ooo../.ooooo./ooooooo/.../...",
    "arrow": ".o./ooo/.ooooo./...o.../...o.../ooo/ooo",
    "diamond": ".o./ooo/.ooooo./ooo.ooo/.ooooo./ooo/.o.",
}
# Both are indexed by the marbles left, with 0 standing for one marble on the goal.
GRADES = np.array(["perfect"] + ["excellent"] * 3 + ["good"] * 3 + ["try again"] * (MAX_HOLES - 6))
STRICT_GRADES = np.array(["perfect", "good"] + ["fair"] * 3 + ["failure"] * (MAX_HOLES - 4))
_BOARD_NAMES = {name: name for name in BOARDS}


class SolitaireSettings(TypedDict, total=False):
    board: Annotated[str, Option("cross33", "a board's name, or a drawing", "board", "board", _BOARD_NAMES)]
    lattice: Annotated[str | None, Option(None, '"hex" gives a drawn board six directions', "board")]
    empty: Annotated[str | None, Option(None, "the hole that starts empty, if not the board's", "start")]
    goal: Annotated[str | None, Option(None, 'where the last marble must end: a hole, or "any"')]
    start: Annotated[
        str | None, Option(None, "a puzzle's name or a position, for every game", "start", "puzzle", PUZZLES)
    ]


def _unsigned(marbles: np.int64) -> int:
    return int(marbles) % (1 << 64)


class SolitaireNotation(Notation):
    rules: "Solitaire"
    symbols = "o."
    position_names = PUZZLES
    jump_sign = "-"
    symbol_words: ClassVar = {"marble": "o", "peg": "o"}

    def pieces(self, game: GameRow) -> str:
        digits = f"{_unsigned(game['marbles']):0{len(self.board)}b}"
        return digits[::-1].replace("0", ".").replace("1", "o")

    def position(self, pieces: str, status: list[str]) -> GameArray:
        return self.positions([pieces], [status])

    def positions(self, pieces: Sequence[str], statuses: Sequence[list[str]]) -> GameArray:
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

    @property
    def _goal(self) -> str:
        return "any hole" if self.rules.goal is None else self.board.names[self.rules.goal]

    def summary(self) -> str:
        return (
            f"{self.board.label} ({len(self.board)} holes, {self.board.lattice}), with the goal {self._goal}"
        )

    def how_to_play(self) -> list[str]:
        if self.board.lattice == "hex":
            lines = "in any of six directions: the two holes share their row number, or share their letter, "
            lines += "or letter and number rise together"
        else:
            lines = "along a row or a column, never diagonally"
        return [
            "This is Marble Solitaire, for one player. A marble is o, and an empty hole is a dot.",
            f"A marble jumps over a neighbouring marble into the empty hole directly beyond, {lines}. "
            "The marble that was jumped over is removed.",
            f"The game ends when no jump is left. You win if a single marble is then left, on {self._goal}.",
            f"A jump is written from hole to hole, as in {self.move_names[0]}.",
        ]

    def caption(self, game: GameRow) -> str:
        result = self.rules.result(game)
        progress = f"{counted(result['marbles_left'], 'marble')} left, {counted(result['moves'], 'move')}"
        return f"{progress}: {result['grade']}" if game["ending"] else progress

    def why_illegal(self, game: GameRow, action: int) -> str:
        names = self.board.names
        pieces = self.pieces(game)
        origin, over, target = self.board.lines(3)[action]
        if pieces[origin] == ".":
            return f"there is no marble on {names[origin]}"
        if pieces[over] == ".":
            return f"there is no marble on {names[over]} to jump over"
        return f"{names[target]} is not empty"

    def why_finished(self, game: GameRow) -> str:
        return "no jump is possible"


class Solitaire(Rules):
    name = "solitaire"
    title = "Marble Solitaire"
    env_id = "marblegym/Solitaire-v0"
    players = ("player",)
    reasons = kernels.REASONS
    settings_type = SolitaireSettings
    notation_type = SolitaireNotation
    may_start_finished = False

    def __init__(self, **settings: Unpack[SolitaireSettings]) -> None:
        given = with_defaults(options_of(SolitaireSettings), settings)
        empty = given["empty"]
        start = given["start"]
        self.board = find_board(given["board"], given["lattice"])
        vacant = self.board.empty if empty is None else (self.board.hole(empty),)
        self.goal = self._find_goal(given["goal"], vacant)
        self.marked_holes = () if self.goal is None else (self.goal,)
        self.tables = kernels.build_tables(self.board, self.goal)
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
        is_cross33 = self.board.cells == CROSS33.cells and self.board.lattice == CROSS33.lattice
        return is_cross33 and self.goal == CROSS33.goal

    def load(self, marbles: Bitboards) -> GameArray:
        """New games from int64 bitboards."""
        games = np.zeros(len(marbles), kernels.GAME)
        kernels.load_all(self.tables, marbles & self.tables["all_holes"], games)
        return games

    def canonical(self, marbles: Bitboards) -> Bitboards:
        smallest = np.empty(len(marbles), np.int64)
        kernels.canonical_all(self.tables, np.ascontiguousarray(marbles), smallest)
        return smallest

    def to_act(self, games: GameArray) -> Players:
        return np.zeros(len(games), np.int8)

    def keys(self, games: GameArray, symmetric: bool) -> Keys:
        return self.canonical(games["marbles"]) if symmetric else games["marbles"].copy()

    def symmetries(self) -> list[Symmetry]:
        return [symmetry_of(self, holes) for holes in kernels.goal_symmetries(self.board, self.goal)]

    def transform(self, games: GameArray, symmetry: Symmetry) -> GameArray:
        filled = games["marbles"][:, None] >> np.arange(len(self.board)) & 1
        images = self.load(np.bitwise_or.reduce(filled << symmetry.holes, axis=1))
        images["moves"] = games["moves"]
        finished = games["ending"] != 0
        for field in ("legal", "choices", "ending"):  # `load` cannot see a forfeit
            images[field][finished] = games[field][finished]
        images["last_action"] = images_of(games["last_action"], symmetry.actions)
        images["landed"] = images_of(games["landed"], symmetry.holes)
        return images

    def observation_high(self, observation: str) -> Array:
        return self._highs[observation]

    def encode(self, games: GameArray, observations: Observations, masks: Masks) -> None:
        if observations.ndim == 2:
            kernels.encode_flat(self.tables, games, observations, masks)
        else:
            cells = self.board.shape[0] * self.board.shape[1]
            kernels.encode_planes(self.tables, games, observations.reshape(-1, 3, cells), masks)

    def play(self, games: GameArray, actions: Actions) -> None:
        unused_rewards = np.empty(len(games), np.float32)
        unused_flags = np.empty(len(games), bool)
        kernels.step_all(self.tables, 0.0, games, actions, unused_rewards, unused_flags)

    def fill_successors(self, games: GameArray, actions: Actions, after: GameArray) -> bool:
        return kernels.successors(self.tables, games, actions, after)

    def children(self, games: GameArray) -> tuple[Rows, Actions, GameArray]:
        count = int(games["choices"].sum())
        parents = np.empty(count, np.int64)
        actions = np.empty(count, np.int64)
        children = np.empty(count, kernels.GAME)
        kernels.expand_all(self.tables, games, parents, actions, children)
        return parents, actions, children

    def winners(self, games: GameArray) -> Players:
        return np.where(games["ending"] == kernels.PERFECT, np.int8(0), np.int8(NOBODY))

    def fill_samples(self, games: GameArray, streams: Seeds, actions: Actions) -> None:
        kernels.sample_all(self.tables, games, streams, actions)

    def result(self, game: GameRow) -> dict[str, Any]:
        left = _unsigned(game["marbles"]).bit_count()
        perfect = int(game["ending"]) == kernels.PERFECT
        if perfect:
            rank = 0
        elif left:
            rank = left
        else:
            rank = -1  # a board with no marble gets the worst grade
        return {
            "marbles_left": left,
            "moves": int(game["moves"]),
            "grade": GRADES.item(rank),
            "strict_grade": STRICT_GRADES.item(rank),
            "is_success": perfect,
            "illegal_action": int(game["ending"]) == kernels.FORFEITED,
        }

    def results(self, games: GameArray, rows: Rows, places: Rows, length: int) -> dict[str, Any]:
        counts = np.zeros((2, length), np.int64)
        flags = np.zeros((2, length), bool)
        ranks = np.empty_like(rows)
        kernels.report_rows(games, rows, places, counts, flags, ranks)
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
