"""What the rules of both games offer to envs, agents and tools."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from marblegym.envs.rules.boards import Board
from marblegym.envs.rules.jit import Array, Record, kernel
from marblegym.envs.rules.notation import quote

OBSERVATIONS = ("flat", "planes")


class Move(NamedTuple):
    """The holes that an action touches."""

    origin: int | None = None
    over: int | None = None
    target: int | None = None


class Symmetry(NamedTuple):
    """Where each hole and each action goes under one rotation or reflection."""

    holes: Array
    actions: Array


@kernel
def _largest_unsigned(numbers: Array) -> int:
    """Read as unsigned, a negative number is huge, so one comparison checks both ends of a range."""
    largest = np.uint64(0)
    for index in range(len(numbers)):
        largest = max(largest, np.uint64(numbers[index]))
    return int(min(largest, np.uint64(1 << 62)))


def place_words(words: Array, places: Array, length: int) -> Array:
    """An array of `length` with `words` at `places`, and None or "" elsewhere."""
    column = np.empty(length, object) if words.dtype.hasobject else np.zeros(length, words.dtype)
    column[places] = words
    return column


def per_game(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """A dict of arrays, which may nest, as one dict of Python values for each game."""
    values = [
        per_game(column) if isinstance(column, dict) else column.tolist() for column in columns.values()
    ]
    return [dict(zip(columns, row)) for row in zip(*values)]  # noqa: B905  (`strict` doubles the time)


class Rules(ABC):
    """One game with its settings fixed. It holds no game in progress.

    `games` is always a structured array with one element for each game, and `game` one such element.
    Both games have the fields `ending`, which is 0 during play, and `last_action`, which starts at -1.
    """

    name: str
    board: Board
    goal: int | None = None  # the hole on which a last marble wins
    moves: tuple[Move, ...]  # indexed by action
    move_names: tuple[str, ...]
    start: Array  # one game
    settings: dict[str, Any]  # the constructor arguments that give these rules again

    @property
    def num_actions(self) -> int:
        return len(self.moves)

    def check_action(self, action: object) -> int:
        if isinstance(action, np.ndarray) and action.shape == ():
            action = action[()]
        if isinstance(action, bool) or not isinstance(action, int | np.integer):
            raise TypeError(f"an action must be one integer, not {quote(action)}")
        if not 0 <= action < len(self.moves):
            raise ValueError(f"action {action} is outside the action space 0 to {len(self.moves) - 1}")
        return int(action)

    def check_actions(self, actions: object, count: int) -> Array:
        """`actions` as the int64 array that kernels may index with."""
        array = np.asarray(actions)
        if array.dtype.kind not in "iu":
            raise TypeError(f"actions must be integers, not {array.dtype}")
        if array.shape != (count,):
            raise ValueError(f"actions must have the shape ({count},), not {array.shape}")
        plain = np.ascontiguousarray(array, np.int64)
        if count and _largest_unsigned(plain) >= len(self.moves):
            row = int(plain.view(np.uint64).argmax())
            raise ValueError(
                f"action {array[row]} for game {row} is outside the action space 0 to {len(self.moves) - 1}"
            )
        return plain

    def format_move(self, action: object) -> str:
        return self.move_names[self.check_action(action)]

    def parse_move(self, text: str) -> int:
        """The one action that `text` names."""
        actions = self.parse_moves(text)
        if len(actions) > 1:
            parts = " ".join(self.move_names[action] for action in actions)
            raise ValueError(f"{quote(text)} is {len(actions)} actions; give them one at a time: {parts}")
        return actions[0]

    def format_position(self, game: Record) -> str:
        return self.board.format_rows(self.pieces(game))

    def masks(self, games: Array) -> Array:
        """int8 (games, actions); all zero for a finished game."""
        return self.observe(games)[1]

    def observe(self, games: Array, observation: str = "flat") -> tuple[Array, Array]:
        """Fresh int8 observations and masks."""
        observations, masks = self.blank_observations(len(games), observation)
        self.encode(games, observations, masks)
        return observations, masks

    def blank_observations(self, count: int, observation: str) -> tuple[Array, Array]:
        shape = self.observation_high(observation).shape
        return np.empty((count, *shape), np.int8), np.empty((count, len(self.moves)), np.int8)

    def sample(self, games: Array, seeds: Array) -> Array:
        """A uniform legal action for each game, and 0 for a finished one."""
        actions = np.empty(len(games), np.int64)
        self.fill_samples(games, seeds.copy(), actions)
        return actions

    def results(self, games: Array, rows: Array | None = None) -> dict[str, Any]:
        """`result` for many games, or for those in `rows`, as arrays."""
        places = np.arange(len(games if rows is None else rows))
        return self.report(games, places if rows is None else rows, places, len(places))

    def children(self, games: Array, masks: Array | None = None) -> tuple[Array, Array, Array]:
        """Every legal action of each game: the game's row, the action, and the game after it."""
        flat = np.flatnonzero((self.masks(games) if masks is None else masks).view(bool))
        rows, actions = np.divmod(flat, len(self.moves))
        after = games.take(rows)
        self.play(after, actions)
        return rows, actions, after

    def symmetry(self, holes: tuple[int, ...]) -> Symmetry:
        actions = {move: action for action, move in enumerate(self.moves)}
        images = (Move(*(None if hole is None else holes[hole] for hole in move)) for move in self.moves)
        return Symmetry(np.array(holes), np.array([actions[image] for image in images]))

    @abstractmethod
    def symmetries(self) -> list[Symmetry]:
        """The symmetries under which the rules are the same. The identity is first."""

    @abstractmethod
    def transform(self, games: Array, symmetry: Symmetry) -> Array:
        """The images of `games`."""

    @abstractmethod
    def parse_position(self, text: str) -> Array:
        """An array of one unfinished game."""

    @abstractmethod
    def parse_moves(self, text: str) -> list[int]:
        """The actions of one written move, which may join several jumps."""

    @abstractmethod
    def pieces(self, game: Record) -> str:
        """One symbol for each hole."""

    @abstractmethod
    def observation_high(self, observation: str) -> Array:
        """The upper bound of each element of an observation; the lower bound is 0."""

    @abstractmethod
    def encode(self, games: Array, observations: Array, masks: Array) -> None:
        """Fill in masks, and flat observations or planes according to their shape."""

    @abstractmethod
    def play(self, games: Array, actions: Array) -> None:
        """Play one checked action in each unfinished game. An illegal one forfeits that game."""

    @abstractmethod
    def fill_samples(self, games: Array, streams: Array, actions: Array) -> None:
        """`sample` into `actions`, advancing each game's random stream."""

    @abstractmethod
    def report(self, games: Array, rows: Array, places: Array, length: int) -> dict[str, Any]:
        """`results` as arrays of `length`: game `rows[i]` is at `places[i]`, and the rest is blank."""

    @abstractmethod
    def result(self, game: Record) -> dict[str, Any]:
        """The last `info` of a game."""

    @abstractmethod
    def why_illegal(self, game: Record, action: int) -> str:
        """In words, what is wrong with an action that the mask forbids."""

    def refuse_illegal(self, games: Array, actions: Array) -> None:
        """Raise for the first illegal action in an unfinished game."""
        legal = self.masks(games)[np.arange(len(games)), actions]
        for row in np.flatnonzero((legal == 0) & (games["ending"] == 0))[:1]:
            where = f" in game {row}" if len(games) > 1 else ""
            reason = self.why_illegal(games[row], actions[row])
            raise ValueError(f"{self.move_names[actions[row]]} is illegal{where}: {reason}")
