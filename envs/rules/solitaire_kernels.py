"""The rules of Marble Solitaire. Bit i of `marbles` is hole i; a table describes the board."""

from typing import NamedTuple

import numpy as np

from marblegym.envs.rules.bits import below, nth_bit, only_if, spread
from marblegym.envs.rules.instructions import opaque, popcount
from marblegym.envs.rules.jit import Array, Record, inline

WORDS = 5  # no board of 64 holes has more than 5 * 64 jumps
PLAYING, STUCK, PERFECT, FORFEITED = range(4)

GAME = np.dtype(
    [
        ("marbles", np.int64),
        ("legal", np.int64, WORDS),  # one bit for each action
        ("choices", np.int16),  # the number of legal actions
        ("last_action", np.int16),
        ("moves", np.int16),
        ("landed", np.int8),  # where the last jump ended, or -1
        ("ending", np.int8),
    ],
    align=True,
)
TABLE = np.dtype(
    [
        ("holes", np.int64),
        ("jumps", np.int64),
        ("all_holes", np.int64),
        ("goals", np.int64),  # the holes on which a last marble wins
        ("symmetries", np.int64),
        ("origin", np.int8, WORDS * 64),
        ("target", np.int8, WORDS * 64),
        ("flips", np.int64, WORDS * 64),  # the three holes that a jump changes
        ("cell", np.int16, 64),  # where a hole is in a flattened plane
        ("fits", np.int64, (WORDS, 8, 256)),  # the jumps that one byte of the board does not rule out
        ("images", np.int64, (12, 8, 256)),  # one byte of the board under each symmetry
    ],
    align=True,
)


class Board(NamedTuple):
    """A table with its sizes in registers. Where they are constants, every loop over them unrolls."""

    tables: Array  # one element
    holes: int
    jumps: int


@inline
def board_of(tables: Array) -> Board:
    return Board(tables, tables[0].holes, tables[0].jumps)


@inline
def legal_word(board: Board, marbles: int, word: int) -> int:
    """Which of 64 jumps are legal: those that no byte of the board rules out.

    `opaque` keeps the compiler from making the look-ups a vector gather, which is slower.
    """
    legal = -1
    for byte in range(min((board.holes + 7) >> 3, 8)):
        legal = opaque(legal & board.tables[0].fits[word, byte, marbles >> (8 * byte) & 0xFF])
    return legal


@inline
def word_count(board: Board) -> int:
    """The bound lets the compiler unroll loops over words, which it would otherwise vectorize."""
    return int(min((board.jumps + 63) >> 6, WORDS))


@inline
def is_perfect(board: Board, marbles: int) -> bool:
    return bool((popcount(marbles) == 1) & (marbles & board.tables[0].goals != 0))


@inline
def image(board: Board, marbles: int, symmetry: int) -> int:
    moved = 0
    for byte in range((board.holes + 7) >> 3):
        moved = opaque(moved | board.tables[0].images[symmetry, byte, marbles >> (8 * byte) & 0xFF])
    return moved


@inline
def canonical(board: Board, marbles: int) -> int:
    """The smallest of a position's images under the symmetries that keep the goal."""
    smallest = marbles
    for symmetry in range(1, board.tables[0].symmetries):
        smallest = min(smallest, image(board, marbles, symmetry))
    return smallest


@inline
def set_marbles(board: Board, game: Record, marbles: int) -> None:
    """Place the marbles, find the legal jumps, and end the game if there are none."""
    choices = 0
    for word in range(word_count(board)):
        legal = legal_word(board, marbles, word)
        game.legal[word] = legal
        choices += popcount(legal)
    game.marbles = marbles
    game.choices = choices
    game.ending = PLAYING
    if choices == 0:
        game.ending = PERFECT if is_perfect(board, marbles) else STUCK


@inline
def play(board: Board, game: Record, action: int) -> None:
    """Make one jump. It starts a new move unless the marble that jumped last jumps again."""
    if not game.legal[action >> 6] >> (action & 63) & 1:
        for word in range(WORDS):
            game.legal[word] = 0
        game.choices = 0
        game.ending = FORFEITED
        return
    game.moves += game.landed != board.tables[0].origin[action]
    game.landed, game.last_action = board.tables[0].target[action], action
    set_marbles(board, game, game.marbles ^ board.tables[0].flips[action])


@inline
def random_action(board: Board, game: Record, seed: int) -> int:
    if game.choices == 0:
        return 0
    rank = below(seed, game.choices)
    word, legal = 0, game.legal[0]
    for _ in range(word_count(board) - 1):
        count = popcount(legal)
        beyond = rank >= count
        rank -= only_if(beyond, count)
        word += beyond
        legal = game.legal[word & 7]
    return 64 * word + nth_bit(legal, rank)


@inline
def write_mask(board: Board, game: Record, mask: Array) -> None:
    for word in range(word_count(board)):
        spread(game.legal[word], min(64, board.jumps - 64 * word), mask, 64 * word)


@inline
def reward_for(game: Record, jump_reward: float) -> float:
    if game.ending < PERFECT:
        return jump_reward
    return jump_reward + 1.0 if game.ending == PERFECT else -1.0
