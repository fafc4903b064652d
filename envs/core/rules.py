"""The interface of a game: `Rules` on arrays of games, and `Notation` in words.

A game subclasses both. All shared code goes through them, and through the functions here that work for any
game: results, the checks of a user's actions, and phrases for a game's notation.
"""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    Bitboards,
    Flags,
    GameArray,
    GameRow,
    Keys,
    Masks,
    Observations,
    Players,
    Rewards,
    Rows,
    Seeds,
    copy_games,
    join_games,
    per_game,
    place_words,
)
from marblegym.envs.core.bits import draw_rows, random_words
from marblegym.envs.core.boards import Board, Move
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import counted, quote

OBSERVATIONS = ("flat", "planes")
OPENING_ATTEMPTS = 100
MAX_CYCLES = 1_000_000  # the highest turn limit


class Symmetry(NamedTuple):
    """Where each hole and each action goes under one rotation or reflection."""

    holes: Array
    actions: Actions


class Rules(ABC):
    """One game with its settings fixed. It holds no game in progress, and never changes.

    `games` is a structured array with one row for each game. A row has the fields `ending`, an index into
    `reasons` that is 0 during play, and `last_action`, which starts at -1. With two players it also counts
    its `turns`.
    """

    name: ClassVar[str]  # as files store it
    title: ClassVar[str]
    env_id: ClassVar[str]  # the env in which the caller acts for every player
    players: ClassVar[tuple[str, ...]]
    reasons: ClassVar[tuple[str | None, ...]]  # must hold "illegal_action"; "turn_limit" is a truncation
    settings_type: ClassVar[type]  # the `TypedDict` of the constructor's keywords
    notation_type: ClassVar[type["Notation"]]

    settings: Mapping[str, Any]  # the keywords that give these rules again
    board: Board
    marked_holes: tuple[int, ...] = ()  # the goals, for pictures
    moves: tuple[Move, ...]  # indexed by action
    start: GameArray  # one game

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self.settings), ()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @functools.cached_property
    def notation(self) -> "Notation":
        return self.notation_type(self)

    @property
    def num_actions(self) -> int:
        return len(self.moves)

    @property
    def identity(self) -> Mapping[str, Any]:
        """The settings without whatever only names things, for telling whether two games are the same."""
        return self.settings

    # What a game defines

    @abstractmethod
    def observation_high(self, observation: str) -> Array:
        """The upper bound of each element of an observation; the lower bound is 0."""

    @abstractmethod
    def encode(self, games: GameArray, observations: Observations, masks: Masks) -> None:
        """Fill in the legal actions, and flat observations or planes according to their shape."""

    @abstractmethod
    def play(self, games: GameArray, actions: Actions) -> None:
        """Play one checked action in each unfinished game. An illegal one forfeits that game."""

    @abstractmethod
    def to_act(self, games: GameArray) -> Players:
        """Who acts next, or would if the game went on."""

    @abstractmethod
    def winners(self, games: GameArray) -> Players:
        """NOBODY for a game that is unfinished, drawn, or lost by its only player."""

    @abstractmethod
    def keys(self, games: GameArray, symmetric: bool) -> Keys:
        """Equal exactly when the positions are, turn count aside; if `symmetric`, up to `symmetries`."""

    def symmetries(self) -> list[Symmetry]:
        """The symmetries under which the rules are the same. The identity is first."""
        return [symmetry_of(self, tuple(range(len(self.board))))]

    def transform(self, games: GameArray, symmetry: Symmetry) -> GameArray:
        """The images of `games`. A game that lists more symmetries than the identity replaces this."""
        return copy_games(games)

    def without_turn_limit(self, games: GameArray) -> GameArray:
        """The games as they would be without one: truncated ones go on, and no action truncates them."""
        return games

    def results(self, games: GameArray, rows: Rows, places: Rows, length: int) -> dict[str, Any]:
        """The last `info` as arrays of `length`. Game `rows[i]` is at `places[i]`, and the rest is blank."""
        chosen = games.take(rows)
        winner_names, reason_names = self._result_names
        columns = {
            "winner": winner_names.take(self.winners(chosen)),
            "reason": reason_names.take(chosen["ending"]),
            "illegal_action": ended_by(self, chosen, "illegal_action"),
        }
        return {name: place_words(column, places, length) for name, column in columns.items()}

    @functools.cached_property
    def _result_names(self) -> tuple[Array, Array]:
        """Of the winners, where NOBODY indexes the last, and of the reasons."""
        return np.array([*self.players, None], object), np.array(self.reasons, object)

    # What follows from that. A game that wants speed replaces these with kernels.

    def observe(self, games: GameArray, observation: str = "flat") -> tuple[Observations, Masks]:
        observations = np.empty((len(games), *self.observation_high(observation).shape), np.int8)
        masks = np.empty((len(games), len(self.moves)), np.int8)
        self.encode(games, observations, masks)
        return observations, masks

    def masks(self, games: GameArray) -> Masks:
        """All zero for a finished game."""
        return self.observe(games)[1]

    def result(self, game: GameRow) -> dict[str, Any]:
        """The last `info` of one game."""
        return per_game(results_of(self, np.array([game])))[0]

    def children(self, games: GameArray) -> tuple[Rows, Actions, GameArray]:
        """Every legal action of each game, in rising order: the game's row, the action, the game after it."""
        rows, actions = np.divmod(np.flatnonzero(self.masks(games)), len(self.moves))
        after = games.take(rows)
        self.play(after, actions)
        return rows, actions, after

    def fill_successors(self, games: GameArray, actions: Actions, after: GameArray) -> bool:
        """Copy the games to `after` and play there.

        Returns whether every action is in the action space, and legal or in a finished game.
        """
        if ((actions < 0) | (actions >= len(self.moves))).any():
            return False
        after[:] = games
        self.play(after, actions)
        legal = self.masks(games)[np.arange(len(games)), actions]
        finished = games["ending"] != 0
        return bool((legal | finished).all())

    def fill_samples(self, games: GameArray, streams: Seeds, actions: Actions) -> None:
        """A uniform legal action for each game, and 0 for a finished one. It advances each game's stream."""
        words = np.empty(len(games), np.int64)
        draw_rows(streams, np.arange(len(games)), words)
        legal_so_far = self.masks(games).cumsum(axis=1)
        ranks = words % np.maximum(legal_so_far[:, -1], 1)
        actions[:] = (legal_so_far > ranks[:, None]).argmax(axis=1)

    def openings(self, turns: int, seeds: Seeds) -> GameArray:
        """The start after `turns` random turns. A game that they finish is drawn again, if that helps."""
        games = self.start.repeat(len(seeds))
        streams = seeds.copy()
        to_draw = np.arange(len(seeds))
        for _ in range(OPENING_ATTEMPTS):
            games[to_draw] = self.start
            self._play_at_random(games, streams, turns)
            to_draw = np.flatnonzero(games["ending"])
            if not len(to_draw):
                break
        return games

    def _play_at_random(self, games: GameArray, streams: Seeds, turns: int) -> None:
        """Until each game is over or has had so many turns."""
        while True:
            rows = np.flatnonzero((games["ending"] == 0) & (games["turns"] < turns))
            if not len(rows):
                return
            playing = games.take(rows)
            their_streams = streams[rows]
            actions = np.empty(len(rows), np.int64)
            self.fill_samples(playing, their_streams, actions)
            self.play(playing, actions)
            games[rows] = playing
            streams[rows] = their_streams


# What follows from any rules


def ended_by(rules: Rules, games: GameArray, reason: str) -> Flags:
    if reason not in rules.reasons:
        return np.zeros(len(games), bool)
    flags: Flags = games["ending"] == rules.reasons.index(reason)
    return flags


def outcomes(rules: Rules, games: GameArray) -> Rewards:
    """(N, players): 1 for a win, -1 for a loss to another player or by an illegal action, or else 0."""
    winners = rules.winners(games)[:, None]
    somebody_lost = (winners != NOBODY) | ended_by(rules, games, "illegal_action")[:, None]
    won = winners == np.arange(len(rules.players))
    return np.where(won, 1, -1 * somebody_lost).astype(np.float32)


def results_of(rules: Rules, games: GameArray) -> dict[str, Any]:
    rows = np.arange(len(games))
    return rules.results(games, rows, rows, len(games))


def random_actions(rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
    """A uniform legal action for each game, and 0 for a finished one."""
    actions = np.empty(len(games), np.int64)
    rules.fill_samples(games, seeds.copy(), actions)
    return actions


def positions_of_random_games(
    rules: Rules, starts: GameArray, max_actions: int, generator: np.random.Generator
) -> GameArray:
    """The unfinished positions of one uniformly random game from each start, the earliest first."""
    games = copy_games(starts)
    positions = []
    for _ in range(max_actions):
        positions.append(games.take(np.flatnonzero(games["ending"] == 0)))
        seeds = random_words(generator, len(games))
        rules.play(games, random_actions(rules, games, seeds))
    return join_games(positions)


def symmetry_of(rules: Rules, holes: tuple[int, ...]) -> Symmetry:
    action_of_move = {move: action for action, move in enumerate(rules.moves)}
    actions = [action_of_move[move.moved(holes)] for move in rules.moves]
    return Symmetry(np.array(holes), np.array(actions))


def images_of(indices: Array, images: Array) -> Array:
    """Where these holes or actions go under a symmetry. -1, which stands for none, stays."""
    moved: Array = np.append(images, -1)[indices]
    return moved


def difference(own: Rules, other: Rules, roles: tuple[str, ...] = ("rule", "limit")) -> str | None:
    """In words, how the game, the board or a setting with one of these roles differs from `other`'s."""
    if own.name != other.name:
        return f"for {own.title}, not {other.title}"
    if (own.board.cells, own.board.lattice) != (other.board.cells, other.board.lattice):
        return f"on {own.board.label}, not {other.board.label}"
    for name, option in options_of(own.settings_type).items():
        if option.role in roles and own.identity[name] != other.identity[name]:
            return f"with {name} {own.identity[name]}, not {other.identity[name]}"
    return None


# Kernels check no bounds, so a user's actions are checked here before they reach one.


@kernel
def _largest_unsigned(numbers: Array) -> int:
    """Read as unsigned, a negative number is huge, so one comparison checks both ends of a range."""
    largest = np.uint64(0)
    for index in range(len(numbers)):
        largest = max(largest, np.uint64(numbers[index]))
    return int(min(largest, np.uint64(1 << 62)))


def check_action(rules: Rules, action: object) -> int:
    if isinstance(action, np.ndarray) and action.shape == ():
        action = action[()]
    if isinstance(action, bool) or not isinstance(action, int | np.integer):
        raise WrongTypeError(f"an action must be one integer, not {quote(action)}")
    if not 0 <= action < len(rules.moves):
        raise UsageError(f"action {action} is outside the action space 0 to {len(rules.moves) - 1}")
    return int(action)


def check_actions(rules: Rules, actions: object, count: int) -> Actions:
    """`actions` as the int64 array that kernels may index with."""
    try:
        array = np.asarray(actions)
    except ValueError:
        raise UsageError(f"actions must be {count:,} integers, not {quote(actions)}") from None
    if array.dtype.kind not in "iu" and array.size:
        raise WrongTypeError(f"actions must be integers, not {array.dtype}")
    if array.shape != (count,):
        raise UsageError(f"actions must have the shape ({count},), not {array.shape}")
    plain = np.ascontiguousarray(array, np.int64)
    if count and _largest_unsigned(plain) >= len(rules.moves):
        row = int(plain.view(np.uint64).argmax())
        raise UsageError(
            f"action {array[row]} for game {row} is outside the action space 0 to {len(rules.moves) - 1}"
        )
    return plain


def refuse_illegal(rules: Rules, games: GameArray, actions: Actions) -> None:
    """Raise for the first illegal action in an unfinished game."""
    legal = rules.masks(games)[np.arange(len(games)), actions]
    illegal_rows = np.flatnonzero((legal == 0) & (games["ending"] == 0))
    if len(illegal_rows):
        row = illegal_rows[0]
        where = f" in game {row}" if len(games) > 1 else ""
        reason = rules.notation.why_illegal(games[row], actions[row])
        raise UsageError(f"{rules.notation.move_names[actions[row]]} is illegal{where}: {reason}")


def refuse_finished(rules: Rules, games: GameArray) -> None:
    finished_rows = np.flatnonzero(games["ending"])
    if len(finished_rows):
        row = finished_rows[0]
        which = f"position {row}" if len(games) > 1 else "the position"
        raise UsageError(f"{which} is a finished game: {rules.notation.why_finished(games[row])}")


class Notation(ABC):
    """A position is its rows, joined by `/`, and then perhaps words of status, such as who acts."""

    symbols: ClassVar[str]  # of `pieces`, the commonest first
    symbol_words: ClassVar[Mapping[str, str]] = {}  # what a drawing's legend may call them
    position_names: ClassVar[Mapping[str, str]] = {}
    jump_sign: ClassVar[str] = "x"

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.board = rules.board
        self.move_names = tuple(move.written(self.board, self.jump_sign) for move in rules.moves)

    @abstractmethod
    def pieces(self, game: GameRow) -> str:
        """One symbol for each hole."""

    @abstractmethod
    def position(self, pieces: str, status: list[str]) -> GameArray:
        """An array of one game, finished or not."""

    def status(self, game: GameRow) -> list[str]:
        return []

    def format_position(self, game: GameRow) -> str:
        return " ".join([self.board.format_rows(self.pieces(game)), *self.status(game)])

    def parse_position(self, text: str) -> GameArray:
        return self.position(*self._split(text))

    def _split(self, text: str) -> tuple[str, list[str]]:
        """The pieces and the words of status."""
        rows, *status = self.position_names.get(text, text).split(" ")
        pieces = self.board.parse_rows(rows, self.symbols)
        has_status = type(self).status is not Notation.status
        if pieces is None or (status and not has_status):
            raise UsageError(f"{quote(text)} is not a position on {self.board.label}")
        return pieces, status

    # The same for many positions. A game that wants speed replaces `format_positions` and `positions`.

    def format_positions(self, games: GameArray) -> list[str]:
        return [self.format_position(game) for game in games]

    def positions(self, pieces: Sequence[str], statuses: Sequence[list[str]]) -> GameArray:
        return join_games(list(map(self.position, pieces, statuses)))

    def parse_positions(self, texts: Sequence[str]) -> GameArray:
        """Of at least one text."""
        pieces, statuses = zip(*map(self._split, texts), strict=True)
        return self.positions(pieces, statuses)

    # Moves

    def parse_move(self, move: str) -> list[int]:
        """The actions of one move, which may join several jumps."""
        if move not in self.move_names:
            raise UsageError(f"{quote(move)} is not a move; write one like {self.move_names[0]}")
        return [self.move_names.index(move)]

    # For people

    def summary(self) -> str:
        """The board and what to play for, in a few words."""
        return f"{self.rules.title} on {self.board.label}"

    def how_to_play(self) -> list[str]:
        """The rules under these settings, in short paragraphs, for prompts, the page and the terminal."""
        return [f"This is {self.summary()}."]

    def in_own_words(self, text: str) -> str:
        """A text about the game, with its pieces called what the players of this variant call them."""
        return text

    def piece_names(self) -> dict[str, str]:
        """By symbol, what the players of this variant call a piece. Pictures choose a drawing by it."""
        return {}

    def caption(self, game: GameRow) -> str:
        """The state of play in a few words."""
        if not game["ending"]:
            player = self.rules.to_act(np.array([game]))[0]
            return f"{self.rules.players[player].capitalize()} to move"
        winner = self.rules.result(game)["winner"]
        result = f"{winner.capitalize()} wins" if winner else "No winner"
        return f"{result}: {self.why_finished(game)}"

    def notices(self, game: GameRow) -> list[str]:
        """The special rules that apply just now."""
        return []

    def event(self, action: int) -> str | None:
        """What happened, if the action's name does not say it."""
        return None

    def why_illegal(self, game: GameRow, action: int) -> str:
        return "the rules forbid it in this position"

    def why_finished(self, game: GameRow) -> str:
        return str(self.rules.reasons[game["ending"]])

    # For the lenient reader of what people type and draw, in `envs/text/`

    @staticmethod
    def find_status(text: str) -> tuple[re.Match[str], list[str]] | None:
        """Where a position or a diagram says who acts and so on, and that as words of status."""
        return None

    @staticmethod
    def claims(text: str, rows: str) -> bool:
        """Whether a text can only be meant for this game. `rows` are its lines that are not words."""
        return False

    def refuse_doubtful(self, pieces: str, status: list[str]) -> None:
        """Raise if a drawn position is unlikely to be what was meant."""
        return

    @staticmethod
    def refuse_doubtful_layout(pieces: str) -> None:
        """The same for the drawing of a start, before any rules are made of it."""
        return


# For the notations of several games


def bitboards_of(pieces: Sequence[str], symbol: str, bits: Array) -> Bitboards:
    """Where `symbol` stands in each of these positions. `bits` has the bit of each hole."""
    codes = np.frombuffer("".join(pieces).encode(), np.uint8).reshape(len(pieces), len(bits))
    bitboards: Bitboards = (codes == ord(symbol)) @ bits
    return bitboards


def count_by_row(rows: str, symbols: str) -> list[int]:
    """How many of these pieces stand in each row of a position."""
    return [sum(map(row.count, symbols)) for row in rows.split("/")]


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """As in "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def turn_limit_rule(max_cycles: int) -> str:
    return f"After {counted(max_cycles, 'turn')} of each side, the game stops without a winner."


def draws_a_fox(text: str, rows: str) -> bool:
    """Whether a drawing's legend names a fox, or its rows have our own letters for geese and a fox."""
    in_legend = re.search(r"(?i)fox ?(=|: ?\S(?!\S))|(=|:| is) ?(a |the )?fox", text)
    has_our_letters = rows.count("g") > 1 and "f" in rows
    return bool(in_legend) or has_our_letters


def upside_down(rows: str) -> UsageError:
    """Other programs draw the flock at the bottom, moving up."""
    turned = "/".join(reversed(rows.split("/")))
    return UsageError(
        f"the flock stands at the bottom, but here it starts at the top; turned over, these rows are {turned}"
    )
