"""Marble Solitaire on one board: settings, notation and grades around the kernels."""

import functools
import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from marblegym.envs.rules import solitaire_batch_kernels as batched
from marblegym.envs.rules import solitaire_kernels as kernels
from marblegym.envs.rules.base import Move, Rules, Symmetry, place_words
from marblegym.envs.rules.bits import signed
from marblegym.envs.rules.boards import CROSS33, MAX_HOLES, Board, find_board
from marblegym.envs.rules.jit import Array, Record
from marblegym.envs.rules.notation import quote, tidy, tidy_move, unknown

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


def bitboard(holes: Iterable[int]) -> int:
    return signed(sum(1 << hole for hole in holes))


def count_marbles(marbles: Array) -> Array:
    counts: Array = np.bitwise_count(marbles.view(np.uint64)).astype(np.int64)
    return counts


def _goal_symmetries(board: Board, goal: int | None) -> list[tuple[int, ...]]:
    return [holes for holes in board.symmetries if goal is None or holes[goal] == goal]


@functools.lru_cache(maxsize=32)
def _build_tables(board: Board, goal: int | None) -> Array:
    tables = np.zeros(1, kernels.TABLE)
    table, jumps, symmetries = tables[0], board.lines(3), _goal_symmetries(board, goal)
    table["holes"], table["jumps"], table["symmetries"] = len(board), len(jumps), len(symmetries)
    table["all_holes"] = bitboard(range(len(board)))
    table["goals"] = table["all_holes"] if goal is None else bitboard([goal])
    table["cell"][: len(board)] = [row * board.shape[1] + column for row, column in board.cells]
    filled = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)  # (bit, byte value)
    fits = np.zeros((8, 256, kernels.WORDS * 64), bool)
    for action, (origin, over, target) in enumerate(jumps):
        table["origin"][action], table["target"][action] = origin, target
        table["flips"][action] = bitboard([origin, over, target])
        fits[:, :, action] = True
        for hole, needed in ((origin, True), (over, True), (target, False)):
            fits[hole // 8, :, action] &= filled[hole % 8] == needed
    table["fits"] = np.packbits(fits, axis=2, bitorder="little").view("<i8").transpose(2, 0, 1)
    for number, holes in enumerate(symmetries):
        for hole, moved in enumerate(holes):
            table["images"][number, hole // 8] |= filled[hole % 8] * np.int64(bitboard([moved]))
    return tables


class Solitaire(Rules):
    """`board` is a name or a drawing, `goal` a hole or "any", and `start` a puzzle or a position."""

    name = "solitaire"

    def __init__(
        self,
        board: str = "cross33",
        *,
        lattice: str | None = None,
        empty: str | None = None,
        goal: str | None = None,
        start: str | None = None,
    ) -> None:
        self.board = find_board(board, lattice)
        vacant = self.board.empty if empty is None else (self.board.hole(empty),)
        self.goal = self._find_goal(goal, vacant)
        self.tables = _build_tables(self.board, self.goal)
        self.moves = tuple(Move(*jump) for jump in self.board.lines(3))
        names = self.board.names
        self.move_names = tuple(f"{names[jump[0]]}-{names[jump[2]]}" for jump in self.board.lines(3))
        self._highs = {
            "flat": np.ones(len(self.board), np.int8),
            "planes": np.ones((3, *self.board.shape), np.int8),
        }
        if start is not None and empty is not None:
            raise ValueError("give either start or empty, not both")
        if start is None:
            if not vacant:
                raise ValueError("the board has no empty hole; draw one with '.' or name it with empty")
            full = "".join("." if hole in vacant else "o" for hole in range(len(self.board)))
            start = self.board.format_rows(full)
        self.start = self.parse_position(start)
        self.settings = {
            "board": self.board.name,
            "lattice": self.board.lattice,
            "goal": "any" if self.goal is None else names[self.goal],
            "start": self.format_position(self.start[0]),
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

    def load(self, marbles: Array) -> Array:
        """New games from int64 bitboards."""
        games = np.zeros(len(marbles), kernels.GAME)
        batched.load_all(self.tables, marbles & self.tables["all_holes"], games)
        return games

    def canonical(self, marbles: Array) -> Array:
        smallest = np.empty(len(marbles), np.int64)
        batched.canonical_all(self.tables, np.ascontiguousarray(marbles), smallest)
        return smallest

    def parse_marbles(self, text: str) -> int:
        """The bitboard of a position or a named puzzle, finished or not."""
        text = tidy(text, "a position")
        word = text.strip().lower()
        if word.isalpha() and set(word) != {"o"}:
            if word not in PUZZLES:
                raise ValueError(unknown("puzzle", word, PUZZLES))
            if self.board.cells != CROSS33.cells:
                raise ValueError(f"the puzzle {word!r} is for cross33, not {self.board.label}")
            text = PUZZLES[word]
        return bitboard(hole for hole, piece in enumerate(self.board.parse_rows(text, "o.")) if piece == "o")

    def parse_position(self, text: str) -> Array:
        games = self.load(np.array([self.parse_marbles(text)], np.int64))
        if games["ending"][0]:
            raise ValueError("the position is a finished game: no jump is possible")
        return games

    def pieces(self, game: Record) -> str:
        marbles = int(game["marbles"])
        return "".join(".o"[marbles >> hole & 1] for hole in range(len(self.board)))

    def parse_moves(self, text: str) -> list[int]:
        move = tidy_move(text)
        if not re.fullmatch(r"[a-z]\d+([-x]?[a-z]\d+)+", move):
            raise ValueError(f"{quote(text)} is not a move; write one like {self.move_names[0]}")
        holes = re.findall(r"[-x]??([a-z]\d+)", move)
        for hole in holes:
            self.board.hole(hole)
        jumps = [f"{origin}-{target}" for origin, target in itertools.pairwise(holes)]
        for jump in jumps:
            if jump not in self.move_names:
                raise ValueError(f"{jump} is not a jump: a marble moves two holes along a line")
        return [self.move_names.index(jump) for jump in jumps]

    def symmetries(self) -> list[Symmetry]:
        return [self.symmetry(holes) for holes in _goal_symmetries(self.board, self.goal)]

    def transform(self, games: Array, symmetry: Symmetry) -> Array:
        filled = games["marbles"][:, None] >> np.arange(len(self.board)) & 1
        images = self.load(np.bitwise_or.reduce(filled << symmetry.holes, axis=1))
        images["moves"] = games["moves"]
        images["last_action"] = np.append(symmetry.actions, -1)[games["last_action"]]
        images["landed"] = np.append(symmetry.holes, -1)[games["landed"]]
        return images

    def observation_high(self, observation: str) -> Array:
        return self._highs[observation]

    def encode(self, games: Array, observations: Array, masks: Array) -> None:
        if observations.ndim == 2:
            batched.encode_flat(self.tables, games, observations, masks)
        else:
            cells = self.board.shape[0] * self.board.shape[1]
            batched.encode_planes(self.tables, games, observations.reshape(-1, 3, cells), masks)

    def play(self, games: Array, actions: Array) -> None:
        count = len(games)
        batched.step_all(self.tables, 0.0, games, actions, np.empty(count, np.float32), np.empty(count, bool))

    def fill_samples(self, games: Array, streams: Array, actions: Array) -> None:
        batched.sample_all(self.tables, games, streams, actions)

    def result(self, game: Record) -> dict[str, Any]:
        left = (int(game["marbles"]) % (1 << 64)).bit_count()
        perfect = int(game["ending"]) == kernels.PERFECT
        return {
            "marbles_left": left,
            "moves": int(game["moves"]),
            "grade": GRADES.item(0 if perfect else left),
            "strict_grade": STRICT_GRADES.item(0 if perfect else left),
            "is_success": perfect,
            "illegal_action": int(game["ending"]) == kernels.FORFEITED,
        }

    def report(self, games: Array, rows: Array, places: Array, length: int) -> dict[str, Any]:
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

    def why_illegal(self, game: Record, action: int) -> str:
        pieces, names = self.pieces(game), self.board.names
        origin, over, target = self.board.lines(3)[action]
        if pieces[origin] == ".":
            return f"there is no marble on {names[origin]}"
        if pieces[over] == ".":
            return f"there is no marble on {names[over]} to jump over"
        return f"{names[target]} is not empty"
