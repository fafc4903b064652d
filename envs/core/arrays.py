"""The kinds of array that pass between the rules and their users. N is the number of games."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
GameArray: TypeAlias = NDArray[np.void]  # (N,), a structured array with one element for each game
GameRow: TypeAlias = Any  # one element of `GameArray`; kernels read its fields as attributes
Entry: TypeAlias = Any  # one element of any other structured array
Bitboards: TypeAlias = NDArray[np.int64]  # (N,), one bit for each hole
Actions: TypeAlias = NDArray[np.int64]  # (N,)
Masks: TypeAlias = NDArray[np.int8]  # (N, actions), 1 where legal
Observations: TypeAlias = NDArray[np.int8]  # (N, size), or (N, planes, rows, columns)
Rewards: TypeAlias = NDArray[np.float32]  # (N,), or (N, players)
Players: TypeAlias = NDArray[np.int8]  # (N,), indices into `Rules.players`
Flags: TypeAlias = NDArray[np.bool_]  # (N,)
Rows: TypeAlias = NDArray[np.int64]  # indices of games
Seeds: TypeAlias = NDArray[np.int64]  # (N,), a random word for each game
Keys: TypeAlias = NDArray[np.int64]  # (N,)

MAX_GAMES = 1 << 22
NOBODY = -1  # in place of a player

# Once it has freed one block this large, glibc keeps the pages of smaller arrays from call to call. Otherwise
# a large step or a search can spend half of its time on page faults. From 32 MiB on, it never keeps a block.
np.empty(31 << 20, np.uint8)


# NumPy copies a structured array field by field, which is many times slower than copying its bytes.
def copy_games(games: GameArray) -> GameArray:
    return np.ascontiguousarray(games).view(np.uint8).copy().view(games.dtype)


def join_games(parts: Sequence[GameArray]) -> GameArray:
    as_bytes = [np.ascontiguousarray(part).view(np.uint8) for part in parts]
    return np.concatenate(as_bytes).view(parts[0].dtype)


def place_words(words: Array, places: Rows, length: int) -> Array:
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
