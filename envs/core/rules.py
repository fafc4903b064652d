"""The interface of a game."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    Flags,
    Games,
    Keys,
    Masks,
    Observations,
    Players,
    Rewards,
    Rows,
    Seeds,
    State,
    copy_games,
    per_game,
    place_words,
)
from marblegym.envs.core.bits import draw_rows
from marblegym.envs.core.boards import Board, Move
from marblegym.envs.core.notation import Notation
from marblegym.envs.core.settings import options_of

OBSERVATIONS = ("flat", "planes")
OPENING_ATTEMPTS = 100


class Symmetry(NamedTuple):
    """Where each hole and each action goes under one rotation or reflection."""

    holes: Array
    actions: Actions


class Rules(ABC):
    """One game with its settings fixed. It holds no game in progress, and never changes.

    `games` is a structured array with one state for each game. A state has the fields `ending`, an index
    into `reasons` that is 0 during play, and `last_action`, which starts at -1. With two players it also
    counts its `turns`.
    """

    name: ClassVar[str]  # as files store it
    title: ClassVar[str]
    env_id: ClassVar[str]  # the env in which the caller acts for every player
    players: ClassVar[tuple[str, ...]]
    reasons: ClassVar[tuple[str | None, ...]]  # must hold "illegal_action"; "turn_limit" is a truncation
    settings_type: ClassVar[type]  # the `TypedDict` of the constructor's keywords
    notation_type: ClassVar[type[Notation]]

    settings: Mapping[str, Any]  # the keywords that give these rules again
    board: Board
    marked_holes: tuple[int, ...] = ()  # the goals, for pictures
    moves: tuple[Move, ...]  # indexed by action
    start: Games  # one game

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self.settings), ()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @functools.cached_property
    def notation(self) -> Notation:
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
    def encode(self, games: Games, observations: Observations, masks: Masks) -> None:
        """Fill in the legal actions, and flat observations or planes according to their shape."""

    @abstractmethod
    def play(self, games: Games, actions: Actions) -> None:
        """Play one checked action in each unfinished game. An illegal one forfeits that game."""

    @abstractmethod
    def to_act(self, games: Games) -> Players:
        """Who acts next, or would if the game went on."""

    @abstractmethod
    def winners(self, games: Games) -> Players:
        """NOBODY for a game that is unfinished, drawn, or lost by its only player."""

    @abstractmethod
    def keys(self, games: Games, symmetric: bool) -> Keys:
        """Equal exactly when the positions are, turn count aside; if `symmetric`, up to `symmetries`."""

    def symmetries(self) -> list[Symmetry]:
        """The symmetries under which the rules are the same. The identity is first."""
        return [symmetry_of(self, tuple(range(len(self.board))))]

    def transform(self, games: Games, symmetry: Symmetry) -> Games:
        """The images of `games`. A game that lists more symmetries than the identity replaces this."""
        return copy_games(games)

    def without_turn_limit(self, games: Games) -> Games:
        """The games as they would be without one: truncated ones go on, and no action truncates them."""
        return games

    def results(self, games: Games, rows: Rows, places: Rows, length: int) -> dict[str, Any]:
        """Last infos as arrays of `length`: game `rows[i]` is at `places[i]`, and the rest is blank."""
        chosen = games.take(rows)
        columns = {
            "winner": np.array([*self.players, None], object)[self.winners(chosen)],
            "reason": np.array(self.reasons, object)[chosen["ending"]],
            "illegal_action": ended_by(self, chosen, "illegal_action"),
        }
        return {name: place_words(column, places, length) for name, column in columns.items()}

    # What follows from that. A game that wants speed replaces these with kernels.

    def observe(self, games: Games, observation: str = "flat") -> tuple[Observations, Masks]:
        observations = np.empty((len(games), *self.observation_high(observation).shape), np.int8)
        masks = np.empty((len(games), len(self.moves)), np.int8)
        self.encode(games, observations, masks)
        return observations, masks

    def masks(self, games: Games) -> Masks:
        """All zero for a finished game."""
        return self.observe(games)[1]

    def result(self, game: State) -> dict[str, Any]:
        """The last `info` of one game."""
        return per_game(results_of(self, np.array([game])))[0]

    def children(self, games: Games) -> tuple[Rows, Actions, Games]:
        """Every legal action of each game, in rising order: the game's row, the action, the game after it."""
        rows, actions = np.divmod(np.flatnonzero(self.masks(games)), len(self.moves))
        after = games.take(rows)
        self.play(after, actions)
        return rows, actions, after

    def fill_successors(self, games: Games, actions: Actions, after: Games) -> bool:
        """Copy and play, if every action is in the action space, and legal or in a finished game."""
        if ((actions < 0) | (actions >= len(self.moves))).any():
            return False
        after[:] = games
        self.play(after, actions)
        return bool((self.masks(games)[np.arange(len(games)), actions] | (games["ending"] != 0)).all())

    def fill_samples(self, games: Games, streams: Seeds, actions: Actions) -> None:
        """A uniform legal action for each game, and 0 for a finished one. It advances each game's stream."""
        words, running = np.empty(len(games), np.int64), self.masks(games).cumsum(axis=1)
        draw_rows(streams, np.arange(len(games)), words)
        actions[:] = (running > (words % np.maximum(running[:, -1], 1))[:, None]).argmax(axis=1)

    def openings(self, turns: int, seeds: Seeds) -> Games:
        """The start after `turns` random turns. A game that they finish is drawn again, if that helps."""
        games, streams, rows = self.start.repeat(len(seeds)), seeds.copy(), np.arange(len(seeds))
        for _ in range(OPENING_ATTEMPTS):
            games[rows] = self.start
            while len(rows := np.flatnonzero((games["ending"] == 0) & (games["turns"] < turns))):
                going, own, actions = games.take(rows), streams[rows], np.empty(len(rows), np.int64)
                self.fill_samples(going, own, actions)
                self.play(going, actions)
                games[rows], streams[rows] = going, own
            if not len(rows := np.flatnonzero(games["ending"])):
                break
        return games


def ended_by(rules: Rules, games: Games, reason: str) -> Flags:
    flags: Flags = games["ending"] == (rules.reasons.index(reason) if reason in rules.reasons else -1)
    return flags


def outcomes(rules: Rules, games: Games) -> Rewards:
    """(N, players): 1 for a win, -1 for a loss to another player or by an illegal action, or else 0."""
    winners = rules.winners(games)[:, None]
    lost = (winners != NOBODY) | ended_by(rules, games, "illegal_action")[:, None]
    return np.where(winners == np.arange(len(rules.players)), 1, -1 * lost).astype(np.float32)


def results_of(rules: Rules, games: Games) -> dict[str, Any]:
    rows = np.arange(len(games))
    return rules.results(games, rows, rows, len(games))


def symmetry_of(rules: Rules, holes: tuple[int, ...]) -> Symmetry:
    actions = {move: action for action, move in enumerate(rules.moves)}
    images = (Move(*(None if hole is None else holes[hole] for hole in move)) for move in rules.moves)
    return Symmetry(np.array(holes), np.array([actions[image] for image in images]))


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
