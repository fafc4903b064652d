"""Positions as values that planners can keep, copy and branch.

`States` and `Game` are the public faces of a `GameArray` and of `Rules`. Our own code converts between the
two with `wrap` and `unwrap`.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from marblegym.envs.adapters.prompts import write_prompts
from marblegym.envs.core.arrays import (
    MAX_GAMES,
    Actions,
    Array,
    Flags,
    GameArray,
    Keys,
    Masks,
    Observations,
    Players,
    Rewards,
    Rows,
    Seeds,
    copy_games,
    join_games,
)
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import (
    OBSERVATIONS,
    Rules,
    Symmetry,
    check_action,
    check_actions,
    difference,
    outcomes,
    refuse_illegal,
)
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.terminal import notices_if_read
from marblegym.envs.support.text import (
    MAX_TEXT_LENGTH,
    check_seed,
    counted,
    flag,
    one_of,
    quote,
    whole_number,
)
from marblegym.envs.text.moves import read_action
from marblegym.envs.text.positions import read_position

_INT64 = np.dtype(np.int64)
_TEXTS_AT_ONCE = 100  # what is made for more of them would set off the garbage collector
Position: TypeAlias = "str | Sequence[str] | States | None"  # for every game, or one for each


class States:
    """N positions of one game, which never change. Every array that they hand out is the caller's own.

    They come from `Game.start`, `Game.parse` or an env's `states`. `len`, indexing, iteration, copying and
    pickling work as for a 1-D array, except that `states[3]` is again `States`, of length 1.
    """

    __slots__ = ("_games", "_rules")
    _games: GameArray
    _rules: Rules

    def __init__(self) -> None:
        raise WrongTypeError("States come from load_game(id).start(), its parse(), or an env's states")

    def __len__(self) -> int:
        return len(self._games)

    def __getitem__(self, rows: int | slice | ArrayLike) -> "States":
        if isinstance(rows, slice):
            picked = self._games.take(np.arange(*rows.indices(len(self))))
        elif type(rows) is int and 0 <= rows < len(self._games):  # as in a loop, which needs no more checks
            picked = self._games.take([rows])
        else:
            picked = self._games.take(_row_numbers(rows, len(self)))
        return wrap(self._rules, picked)

    def __iter__(self) -> Iterator["States"]:
        return (self[row] for row in range(len(self)))

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise WrongTypeError("States are not an array; use observe(), keys() or States.concatenate()")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._rules, self._games.tobytes())

    def __repr__(self) -> str:
        shown = self.positions[0] if len(self) == 1 else f"{len(self):,} positions"
        return f"<States of {self._rules.title}: {shown}>"

    def _repr_html_(self) -> str:
        from marblegym.envs.render.picture import boards_html

        title = f"{counted(len(self), 'position')} of {self._rules.title}"
        return boards_html(self._rules, self._games, title)

    @staticmethod
    def concatenate(parts: Iterable["States"]) -> "States":
        """Join states end to end.

        Args:
            parts: one or more `States` under the same rules.

        Returns:
            All of them, in order.
        """
        listed = list(parts)
        if not listed:
            raise UsageError("concatenate needs at least one States")
        rules, _ = unwrap(listed[0])
        return wrap(rules, join_games([games_under(rules, part) for part in listed]))

    @property
    def game(self) -> "Game":
        """The game that these are positions of."""
        return Game(self._rules)

    @property
    def positions(self) -> list[str]:
        """Each position as text, which `Game.parse` reads."""
        texts = []
        for first in range(0, len(self), _TEXTS_AT_ONCE):
            texts += self._rules.notation.format_positions(self._games[first : first + _TEXTS_AT_ONCE])
        return texts

    @property
    def to_act(self) -> Players:
        """int8 (N,): the player who acts next. The geese are 0 and the fox 1; one may act twice in a row."""
        return self._rules.to_act(self._games)

    @property
    def finished(self) -> Flags:
        """bool (N,): whether the game is over, by the rules or by the turn limit."""
        finished: Flags = self._games["ending"] != 0
        return finished

    @property
    def rewards(self) -> Rewards:
        """float32 (N, players): 1 for a win or a perfect game, -1 for a loss to the other side, or else 0."""
        return outcomes(self._rules, self._games)

    def masks(self) -> Masks:
        """The legal actions.

        Returns:
            int8 (N, actions): 1 for each legal action, and all zero for a finished game.
        """
        return self._rules.masks(self._games)

    def observe(self, observation: str = "flat") -> Observations:
        """The positions as an env shows them.

        Args:
            observation: "flat" or "planes".

        Returns:
            int8 (N, size), or (N, planes, rows, columns).
        """
        observation = one_of("observation", observation, OBSERVATIONS)
        observations, _ = self._rules.observe(self._games, observation)
        return observations

    def prompts(self, legal_moves: bool = True) -> list[str]:
        """The positions for a language model: the rules, the board, who acts, and how to answer.

        Args:
            legal_moves: whether to list them.

        Returns:
            A text for each position. That of a finished game gives the result, and asks for nothing.
        """
        return write_prompts(self._rules, self._games, flag("legal_moves", legal_moves))

    def keys(self, symmetric: bool = False) -> Keys:
        """A number for each position, for `np.unique` and dicts. Two positions never share one.

        Args:
            symmetric: also give one key to positions that the game's symmetries map onto each other.

        Returns:
            int64 (N,), equal where everything but the turn count is equal.
        """
        return self._rules.keys(self._games, flag("symmetric", symmetric))

    def transformed(self, symmetry: int) -> "States":
        """Rotate or mirror every position, with all that belongs to it, such as the last steps.

        Args:
            symmetry: an index into `game.symmetries()`, whose second array says where each action goes.

        Returns:
            The images.
        """
        symmetries = _symmetries(self._rules)
        chosen = symmetries[whole_number("symmetry", symmetry, 0, len(symmetries) - 1)]
        return wrap(self._rules, self._rules.transform(self._games, chosen))

    def step(self, actions: ArrayLike) -> "States":
        """Play one action in each game. A finished game stays as it is.

        Args:
            actions: N integers; for one position, a bare integer will do.

        Returns:
            New states. An illegal action raises `UsageError`, with the reason.
        """
        rules = self._rules
        games = self._games
        # `fill_successors` checks the range and the rules itself, so the usual call needs no other check.
        try:
            plain = np.array(actions, ndmin=1)
        except ValueError:
            plain = check_actions(rules, actions, len(games))
        if plain.dtype is not _INT64 or plain.shape != games.shape:
            plain = check_actions(rules, plain, len(games))
        after = np.empty(len(games), games.dtype)
        if not rules.fill_successors(games, plain, after):
            refuse_illegal(rules, games, check_actions(rules, plain, len(games)))
        return wrap(rules, after)

    def expand(self) -> tuple[Rows, Actions, "States"]:
        """Play every legal action of every game, in the order of `np.nonzero(states.masks())`.

        Returns:
            For each child: its parent's row (int64), the action (int64), and the children themselves.
        """
        parents, actions, children = self._rules.children(self._games)
        return parents, actions, wrap(self._rules, children)


class MoveMethods:
    """What a game and every env say about moves."""

    _rules: Rules

    def parse_move(self, text: str) -> int:
        """Read a move.

        Args:
            text: one action in notation, such as "d2-d4".

        Returns:
            The action.
        """
        return read_action(self._rules, text)

    def format_move(self, action: int) -> str:
        """Write a move.

        Args:
            action: a number in the action space.

        Returns:
            The action in notation.
        """
        return self._rules.notation.move_names[check_action(self._rules, action)]

    def symmetries(self) -> list[tuple[Array, Array]]:
        """The rotations and reflections that keep the rules. The identity is first.

        Returns:
            For each, two int64 arrays: where each hole goes, and where each action goes.
        """
        return [Symmetry(holes.copy(), actions.copy()) for holes, actions in _symmetries(self._rules)]


class Game(MoveMethods):
    """A game with its rules fixed, as `load_game` gives it. It makes `States`, and reads and writes moves."""

    def __init__(self, rules: Rules, starts: Callable[[Seeds], GameArray] | None = None) -> None:
        self._rules = rules
        self._starts = starts

    def __repr__(self) -> str:
        return f"<Game {self._rules.title}: {dict(self._rules.settings)}>"

    def _repr_html_(self) -> str:
        from marblegym.envs.render.picture import boards_html

        return boards_html(self._rules, self._rules.start, f"The start of {self._rules.notation.summary()}")

    @property
    def players(self) -> tuple[str, ...]:
        """The players' names, in the order of `States.to_act` and of the columns of `States.rewards`."""
        return self._rules.players

    @property
    def num_actions(self) -> int:
        """The size of the action space."""
        return self._rules.num_actions

    def start(self, count: int = 1, seed: int | None = None) -> States:
        """New games.

        Args:
            count: how many, up to 4,194,304.
            seed: for random starts, which `marbles` and `opening_turns` ask for.

        Returns:
            `count` starting positions.
        """
        count = whole_number("count", count, 0, MAX_GAMES)
        if seed is not None:
            seed = check_seed(seed)
        if self._starts is None:
            return wrap(self._rules, self._rules.start.take(np.zeros(count, np.int64)))
        seeds = random_words(np.random.default_rng(seed), count)
        return wrap(self._rules, self._starts(seeds))

    def parse(self, positions: str | Iterable[str]) -> States:
        """Read positions, finished or not.

        Args:
            positions: texts as `States.positions` has them, or drawings; one text counts as a list of one.

        Returns:
            A state for each text.
        """
        return wrap(self._rules, read_games(self._rules, positions))


# Between `States` and arrays of games


def wrap(rules: Rules, games: GameArray) -> States:
    """`States` that own `games`: nobody may change that array afterwards."""
    states = object.__new__(States)
    states._rules = rules
    states._games = games
    return states


def snapshot(rules: Rules, games: GameArray) -> States:
    """`States` of a copy of `games`."""
    return wrap(rules, copy_games(games))


def unwrap(states: object) -> tuple[Rules, GameArray]:
    """The rules and the array behind `states`. The caller must not change the array."""
    if not isinstance(states, States):
        raise WrongTypeError(f"expected States, not {type(states).__name__}")
    return states._rules, states._games


def games_under(rules: Rules, states: object) -> GameArray:
    """The array behind `states`, which must have been made under the same rules."""
    own, games = unwrap(states)
    if own is not rules:
        how = difference(own, rules)
        if how:
            raise UsageError(f"these states were made {how}")
    return games


def read_games(rules: Rules, positions: object) -> GameArray:
    """From `States`, a text, or texts. The caller must not change the array."""
    if isinstance(positions, States):
        return games_under(rules, positions)
    if isinstance(positions, str):
        return read_position(rules, positions)
    if not isinstance(positions, Iterable) or isinstance(positions, bytes):
        raise WrongTypeError(f"a position must be text, a list of texts or States, not {quote(positions)}")
    texts = list(positions)
    games = [rules.start[:0]]  # so that no texts give an empty array
    with notices_if_read():
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            games.append(_read_texts(rules, texts[first : first + _TEXTS_AT_ONCE], first))
    return join_games(games)


def _read_texts(rules: Rules, texts: list[Any], first_row: int) -> GameArray:
    """Our own notation is parsed all at once. Anything else takes the reader, which also finds the fault."""
    if all(isinstance(text, str) and len(text) <= MAX_TEXT_LENGTH for text in texts):
        with contextlib.suppress(UsageError):
            return rules.notation.parse_positions(texts)
    games = []
    for row, text in enumerate(texts, first_row):
        try:
            games.append(read_position(rules, text))
        except UsageError as error:
            raise UsageError(f"position {row}: {error}") from None
    return join_games(games)


@functools.lru_cache(maxsize=16)
def _symmetries(rules: Rules) -> list[Symmetry]:
    return rules.symmetries()


def _from_bytes(rules: Rules, data: bytes) -> States:
    return snapshot(rules, np.frombuffer(data, rules.start.dtype))


def _row_numbers(rows: object, count: int) -> Array:
    array = np.array(rows, ndmin=1)
    holds_numbers_or_flags = array.dtype.kind in "biu" or not array.size
    if isinstance(rows, tuple | bool) or array.ndim != 1 or not holds_numbers_or_flags:
        raise IndexError(f"States are indexed by a number, a slice, or numbers or flags, not {quote(rows)}")
    if array.dtype.kind == "b":
        if len(array) != count:
            raise IndexError(f"got {len(array)} flags for {count} states")
        return np.flatnonzero(array)
    if array.size and not -count <= int(array.min()) <= int(array.max()) < count:
        raise IndexError(f"the rows {quote(rows)} do not all exist among {count:,} states")
    return array.astype(np.int64, copy=False)
