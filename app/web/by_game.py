"""What the page shows of each game: its named starts, its puzzles, and why a piece cannot move.

Each game has a subclass of `GamePage`, listed in `PAGES` at the end.
"""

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
_LEVELS = get_args(Level)

# Solitaire's puzzles: the share of the holes that hold a marble.
_FILLED = {"easy": 0.2, "medium": 0.35, "hard": 0.6}
_FEWEST_MARBLES = 3
# Those of Fox and Geese: by side, the turns in which it wins.
_ROUNDS: dict[str, dict[Level, tuple[int, ...]]] = {
    "geese": {"easy": (5,), "medium": (10,), "hard": (20, 35)},
    "fox": {"easy": (2,), "medium": (3,), "hard": (4,)},
}
# Those of the fox games are looked for in games against `random`.
_GAMES_PER_TRY = 12
_MOST_TRIES = 20
_LAST_ACTIONS = 12  # of a game; a search proves no win before these


class NamedStart(NamedTuple):
    label: str  # in the page's list
    settings: Mapping[str, Any]


class Puzzle(NamedTuple):
    start: GameArray
    side: str  # which has the proved win
    task: str
    opponent: str = "solver"  # the agent that plays the other side


class GamePage(ABC):
    """The page's knowledge of one game, under fixed rules."""

    starts: ClassVar[Mapping[str, NamedStart]]

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def terms(self) -> list[str]:
        """Sentences for the settings that no control on the page shows."""
        terms = []
        for name, option in options_of(self.rules.settings_type).items():
            if option.role == "limit" and self.rules.settings[name] != option.default:
                turns = counted(self.rules.settings[name], "turn")
                terms.append(f"The game stops after {turns} of each side.")
        return terms

    def piece_names(self) -> dict[str, str]:
        """By symbol."""
        usual = {"o": "marble", "G": "goose", "E": "egg", "F": "fox"}
        return self.rules.notation.piece_names() or usual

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


# Solitaire


@functools.cache
def _named_settings() -> dict[str, Mapping[str, Any]]:
    return {name: Solitaire(**start.settings).settings for name, start in SolitairePage.starts.items()}


class SolitairePage(GamePage):
    rules: Solitaire
    starts: ClassVar = {
        **{name: NamedStart(name, {"board": name}) for name in BOARDS},
        **{name: NamedStart(f"puzzle: {name}", {"start": name}) for name in PUZZLES},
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
        """It is made by playing jumps backwards from the goal."""
        board = self.rules.board
        goal = self.rules.goal
        marbles = round(_FILLED[level] * len(board))
        marbles = min(max(marbles, _FEWEST_MARBLES), len(board) - 1)
        start = RandomSolvable(self.rules, marbles)(random_words(random, 1))
        where = "anywhere" if goal is None else f"on {board.names[goal]}"
        return Puzzle(start, side, f"Leave one of these {marbles} marbles, {where}. It can be done.")


# Fox and Geese


@functools.cache
def _standard() -> FoxAndGeese:
    return FoxAndGeese()


@functools.cache
def _suite(side: str) -> Won:
    return read_suite(_standard(), side)


class FoxAndGeesePage(GamePage):
    rules: FoxAndGeese
    starts: ClassVar = {name: NamedStart(name, {"layout": name}) for name in LAYOUTS}

    def start_name(self, start: GameArray) -> str | None:
        """Its layout, which names the home holes wherever the game began."""
        own = self.rules.settings["layout"]
        egg = "E" if self.rules.nest_egg else "G"
        return next((name for name, rows in LAYOUTS.items() if rows.replace("E", egg) == own), None)

    def why_stuck(self, game: GameArray, hole: int) -> str:
        rules = self.rules
        state = game[0]
        pieces = rules.notation.pieces(state)
        name = rules.board.names[hole]
        if state["phase"] == fox_and_geese_kernels.HUFF:
            return "The geese must first add a goose on a marked home hole, or pass."
        if rules.to_act(game)[0] == fox_and_geese_kernels.FOX:
            return self._about_capture(game, hole)
        if pieces[hole] == "F":
            return "The geese are to move, not the fox."
        banned = rules.banned_step(state)
        if banned is not None and rules.moves[banned].origin == hole:
            reason = rules.notation.why_illegal(state, banned)
            return f"{rules.notation.move_names[banned]} is banned: {reason}."
        piece = "egg" if pieces[hole] == "E" else "goose"
        return f"The {piece} on {name} cannot move: it needs an empty hole below it or beside it."

    def _about_capture(self, game: GameArray, hole: int) -> str:
        """For a click on a goose while the fox is to move."""
        rules = self.rules
        name = rules.board.names[hole]
        fox = rules.notation.pieces(game[0]).index("F")
        for action, move in enumerate(rules.moves):
            if move.origin == fox and move.over == hole:
                if rules.masks(game)[0, action]:
                    return f"The fox is to move. A click on {name} captures there."
                return f"The fox cannot capture on {name}: {rules.notation.why_illegal(game[0], action)}."
        return f"The fox cannot capture on {name}: it jumps a neighbour, into the hole behind it."

    def use_of_pass(self) -> str | None:
        huff = ", or waives your huff" if self.rules.settings["huffing"] else ""
        return f"Pass only stops your chain of captures{huff}."

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """From the suite `proven`. That holds for the standard rules, so the win is proved again."""
        suite = _suite(side)
        wanted_rounds = _ROUNDS[side][level]
        for row in random.permutation(np.flatnonzero(np.isin(suite.rounds, wanted_rounds))):
            position = _standard().notation.format_position(suite.games[row])
            try:
                start = self.rules.notation.parse_position(position)
                refuse_finished(self.rules, start)
            except UsageError:  # it cannot arise under these rules
                continue
            rounds = self._rounds_to_win(start, self.rules.players.index(side))
            if rounds is not None and rounds in wanted_rounds:
                task = f"You play the {side}. With the right moves, {claim(side, rounds)}."
                return Puzzle(start, side, task)
        raise UsageError(f"no {level} puzzle for the {side} has a proof under these rules")

    def _rounds_to_win(self, game: GameArray, player: int) -> int | None:
        """The geese's wins are proved by a table, and the fox's by a search alone."""
        if player == fox_and_geese_kernels.GEESE:
            depth = solver.TABLE_DEPTH[player]
            tables = solver.only_table(int(solver.count_pieces(game)[0]), build=True)
        else:
            depth = solver.SEARCH_DEPTH[player]
            tables = (no_table(), no_table(), no_table())
        proofs = solver.search_for_proofs(self.rules, game, depth, tables)[0]
        return int(proofs.rounds[0]) if proofs.winners[0] == player else None


# The fox games


@functools.lru_cache(maxsize=32)
def _may_be_solved(variant: str) -> bool:
    return may_be_solved(FoxGame(variant=variant))


def _positions_of_games(oracle: GameOracle, seat: int, random: np.random.Generator) -> GameArray:
    """Where the side begins a turn, in some games that it is likely to win."""
    rules = oracle.rules
    seats = seat_agents(rules, seat, AlphaBeta("alphabeta:4", 4), Random())
    played = play_games(
        rules, rules.start.repeat(_GAMES_PER_TRY), seats, random_words(random, _GAMES_PER_TRY)
    )
    positions = []
    for row in range(_GAMES_PER_TRY):
        states = played.game(row).states
        positions += states if oracle.is_complete else states[-_LAST_ACTIONS:]
    games = join_games(positions)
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


class FoxGamePage(GamePage):
    rules: FoxGame
    starts: ClassVar = {
        name: NamedStart(f"{find_variant(name).names.title} ({name})", {"variant": name}) for name in VARIANTS
    }

    def start_name(self, start: GameArray) -> str | None:
        return self.rules.board.name if self.rules.board.name in VARIANTS else None

    def side_labels(self) -> dict[str, str]:
        foxes = "Fox" if self.rules.variant.pieces.count("F") == 1 else "Foxes"
        in_own_words = self.rules.notation.in_own_words
        return {"geese": in_own_words("Geese"), "fox": in_own_words(foxes)}

    def use_of_pass(self) -> str | None:
        if self.rules.variant.captures == "optional":
            return "Pass only stops your chain of captures."
        return None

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
        rules = self.rules
        names = rules.board.names
        is_fox = rules.notation.pieces(game[0])[hole] == "F"
        fox_is_to_move = rules.to_act(game)[0] == SIDES.index("fox")
        if is_fox and not fox_is_to_move:
            return "The geese are to move, not the fox."
        if fox_is_to_move and not is_fox:
            return "The fox is to move, not the geese."
        piece = f"The {'fox' if is_fox else 'goose'} on {names[hole]}"
        legal = [rules.moves[action] for action in np.flatnonzero(rules.masks(game)[0])]
        capturers = sorted({names[move.origin or 0] for move in legal if move.over is not None})
        if game["chain"][0] != fox_games_kernels.NO_CHAIN:
            return f"{piece} cannot move: the chain belongs to the fox on {capturers[0]}."
        if capturers and rules.variant.captures == "compulsory":
            return f"{piece} cannot move: the fox on {' or '.join(capturers)} must capture."
        return f"{piece} cannot move: no empty point lies next to it, in a direction that it may go."

    def deal(self, level: Level, side: str, random: np.random.Generator) -> Puzzle:
        """The levels are the thirds of the puzzles found, by their distance from the end."""
        oracle = FoxGameSolver(self.rules, build=False).best_oracle
        found = []
        distances = np.empty(0)
        for _ in range(_MOST_TRIES):
            positions = _positions_of_games(oracle, SIDES.index(side), random)
            puzzles, their_distances = _puzzles_among(oracle, positions)
            found.append(puzzles)
            distances = np.append(distances, their_distances)
            if len(distances) >= len(_LEVELS):
                break
        else:
            cause = f"found no puzzle for the {side} with a proof under these rules"
            raise UsageError(self.rules.notation.in_own_words(cause))
        thirds = np.array_split(np.argsort(distances), len(_LEVELS))
        row = random.choice(thirds[_LEVELS.index(level)])
        start = join_games(found).take([row])
        start["turns"] = 0
        start["last_action"] = -1
        task = f"You play the {side}. {outlook_text(oracle, start, outlook(oracle, start))}"
        # `solver` would build the table that the person has not asked for.
        opponent = f"alphabeta:{SEARCH_DEPTH}" if self.table_offer() else "solver"
        return Puzzle(start, side, task, opponent)


PAGES: dict[str, type[GamePage]] = {
    "solitaire": SolitairePage,
    "fox_and_geese": FoxAndGeesePage,
    "fox_game": FoxGamePage,
}


def page_for(rules: Rules) -> GamePage:
    return PAGES[rules.name](rules)
