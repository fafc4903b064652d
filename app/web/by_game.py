"""What the page shows of each game: its starts, its puzzles, and why a move is illegal."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from marblegym.agents.baselines import AlphaBeta, Random
from marblegym.agents.core.oracle import GameOracle, outlook
from marblegym.agents.core.retrograde import MAX_POSITIONS, may_be_solved, table_size
from marblegym.agents.core.solver import claim, outlook_text
from marblegym.agents.fox_and_geese import solver
from marblegym.agents.fox_and_geese.clean_wins import no_table
from marblegym.agents.fox_games.solver import SEARCH_DEPTH, FoxGameSolver
from marblegym.envs.core.arrays import Array, GameArray, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules, refuse_finished
from marblegym.envs.core.settings import options_of
from marblegym.envs.fox_and_geese import kernels as fox_and_geese_kernels
from marblegym.envs.fox_and_geese.rules import LAYOUTS, FoxAndGeese
from marblegym.envs.fox_games import kernels as fox_games_kernels
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.fox_games.variant import SIDES, VARIANTS, find_variant
from marblegym.envs.solitaire.rules import PUZZLES, Solitaire
from marblegym.envs.solitaire.starts import RandomSolvable
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import counted
from marblegym.training.evaluation.arena import play_games, seat_agents
from marblegym.training.evaluation.fox_and_geese import Won, read_suite

Level = Literal["easy", "medium", "hard"]


class Puzzle(NamedTuple):
    start: GameArray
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
    def start_name(self, start: GameArray) -> str | None:
        """The entry of `starts` whose game begins like this."""

    @abstractmethod
    def why_stuck(self, game: GameArray, hole: int) -> str:
        """For a piece that no legal move begins with."""

    @abstractmethod
    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """A position in which `side` acts, and has a proved win under these rules."""


# Solitaire on the page: its starts, and puzzles made by un-jumping from the goal.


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

    def start_name(self, start: GameArray) -> str | None:
        own = {**self.rules.settings, "start": self.rules.notation.format_position(start[0])}
        return next((name for name, settings in _named_settings().items() if settings == own), None)

    def why_stuck(self, game: GameArray, hole: int) -> str:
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


# Fox and Geese on the page: its layouts, and puzzles from the suite `proven`.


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

    def start_name(self, start: GameArray) -> str | None:
        """Its layout, which names the home holes wherever the game began."""
        own, egg = self.rules.settings["layout"], "E" if self.rules.nest_egg else "G"
        return next((name for name, rows in LAYOUTS.items() if rows.replace("E", egg) == own), None)

    def why_stuck(self, game: GameArray, hole: int) -> str:
        rules, state = self.rules, game[0]
        pieces, name = rules.notation.pieces(state), rules.board.names[hole]
        if state["phase"] == fox_and_geese_kernels.HUFF:
            return "The geese must first add a goose on a marked home hole, or pass."
        if rules.to_act(game)[0] == fox_and_geese_kernels.FOX:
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
        won, player, wanted = _suite(side), fox_and_geese_kernels.SIDES.index(side), _ROUNDS[side][level]
        for row in random.permutation(np.flatnonzero(np.isin(won.rounds, wanted))):
            try:
                start = self.rules.notation.parse_position(
                    _standard().notation.format_position(won.games[row])
                )
                refuse_finished(self.rules, start)
            except UsageError:
                continue
            if player == fox_and_geese_kernels.GEESE:
                depth, tables = (
                    solver.TABLE_DEPTH,
                    solver.only_table(int(solver.count_pieces(start)[0]), True),
                )
            else:
                depth, tables = solver.SEARCH_DEPTH, (no_table(), no_table(), no_table())
            (winner,), (rounds,), *_ = solver.search_for_proofs(self.rules, start, depth[player], tables)[0]
            if winner == player and rounds in wanted:
                task = f"You play the {side}. With the right moves, {claim(side, int(rounds))}."
                return Puzzle(start, side, task)
        raise UsageError(f"no {level} puzzle for the {side} has a proof under these rules")


# The fox games on the page: the variants by their titles, and puzzles from games against `random`.


_LEVELS = get_args(Level)
_GAMES, _MOST_TRIES = 12, 20  # of so many games each
_LAST_ACTIONS = 12  # a search proves no win before these


@functools.lru_cache(maxsize=32)
def _may_be_solved(variant: str) -> bool:
    return may_be_solved(FoxGame(variant=variant))


def _positions_of_games(oracle: GameOracle, seat: int, random: np.random.Generator) -> GameArray:
    """Where the side begins a turn, in some games that it is likely to win."""
    rules = oracle.rules
    seats = seat_agents(rules, seat, AlphaBeta("alphabeta:4", 4), Random())
    played = play_games(rules, rules.start.repeat(_GAMES), seats, random_words(random, _GAMES))
    first = 0 if oracle.is_complete else -_LAST_ACTIONS
    games = join_games([state for row in range(_GAMES) for state in played.game(row).states[first:]])
    begins_turn = (
        (rules.to_act(games) == seat)
        & (games["ending"] == 0)
        & (games["chain"] == fox_games_kernels.NO_CHAIN)
    )
    return games.take(np.flatnonzero(begins_turn))


def _puzzles_among(oracle: GameOracle, games: GameArray) -> tuple[GameArray, Array]:
    """The won positions in which some action does not win, and their distances from the end."""
    values, distances = oracle.evaluate(games)
    won = np.flatnonzero(values > 0)
    rows, _, of_actions = oracle.evaluate_actions(games.take(won))
    puzzles = won[np.unique(rows[of_actions.values != 1])]
    return games.take(puzzles), distances[puzzles]


class FoxGameTeacher(Teacher):
    rules: FoxGame
    starts: ClassVar = {
        name: (f"{find_variant(name).names.title} ({name})", {"variant": name}) for name in VARIANTS
    }

    def start_name(self, start: GameArray) -> str | None:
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
        if FoxGameSolver(self.rules, build=False).complete_oracle():
            return None
        if not _may_be_solved(self.rules.variant.text_without_names):
            return None
        return (
            "Only short wins are shown. A table would show who wins from any position. Building it may take "
            f"some minutes, 3 GB of memory and {table_size(MAX_POSITIONS)} of disk."
        )

    def why_stuck(self, game: GameArray, hole: int) -> str:
        rules, names = self.rules, self.rules.board.names
        pieces, side = rules.notation.pieces(game[0]), int(rules.to_act(game)[0])
        if pieces[hole] != "GF"[side]:
            return ("The geese are to move, not the fox.", "The fox is to move, not the geese.")[side]
        piece = f"The {('goose', 'fox')[side]} on {names[hole]}"
        legal = [rules.moves[action] for action in np.flatnonzero(rules.masks(game)[0])]
        capturers = sorted({names[move.origin or 0] for move in legal if move.over is not None})
        if game["chain"][0] != fox_games_kernels.NO_CHAIN:
            return f"{piece} cannot move: the chain belongs to the fox on {capturers[0]}."
        if capturers and rules.variant.captures == "compulsory":
            return f"{piece} cannot move: the fox on {' or '.join(capturers)} must capture."
        return f"{piece} cannot move: no empty point lies next to it, in a direction that it may go."

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """The levels are the thirds of the puzzles found, by their distance from the end."""
        oracle, seat = FoxGameSolver(self.rules, build=False).best_oracle, SIDES.index(side)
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


# The table of what the page knows about one game only.


TEACHERS: dict[str, type[Teacher]] = {
    "solitaire": SolitaireTeacher,
    "fox_and_geese": FoxAndGeeseTeacher,
    "fox_game": FoxGameTeacher,
}


def teacher_for(rules: Rules) -> Teacher:
    return TEACHERS[rules.name](rules)
