"""The rules of Marble Solitaire. Bit i of `marbles` is hole i; a table describes the board."""

from marblegym.envs.core.arrays import Masks, State
from marblegym.envs.core.bits import below, nth_bit, only_if, spread
from marblegym.envs.core.instructions import opaque, popcount
from marblegym.envs.core.jit import inline
from marblegym.envs.solitaire.state import FORFEITED, PERFECT, PLAYING, STUCK, WORDS, JumpTable


@inline
def legal_word(board: JumpTable, marbles: int, word: int) -> int:
    """Which of 64 jumps are legal: those that no byte of the board rules out.

    `opaque` keeps the compiler from making the look-ups a vector gather, which is slower.
    """
    legal = -1
    for byte in range(min((board.holes + 7) >> 3, 8)):
        legal = opaque(legal & board.tables[0].fits[word, byte, marbles >> (8 * byte) & 0xFF])
    return legal


@inline
def word_count(board: JumpTable) -> int:
    """The bound lets the compiler unroll loops over words, which it would otherwise vectorize."""
    return int(min((board.jumps + 63) >> 6, WORDS))


@inline
def is_perfect(board: JumpTable, marbles: int) -> bool:
    return bool((popcount(marbles) == 1) & (marbles & board.tables[0].goals != 0))


@inline
def image(board: JumpTable, marbles: int, symmetry: int) -> int:
    moved = 0
    for byte in range((board.holes + 7) >> 3):
        moved = opaque(moved | board.tables[0].images[symmetry, byte, marbles >> (8 * byte) & 0xFF])
    return moved


@inline
def canonical(board: JumpTable, marbles: int) -> int:
    """The smallest of a position's images under the symmetries that keep the goal."""
    smallest = marbles
    for symmetry in range(1, board.tables[0].symmetries):
        smallest = min(smallest, image(board, marbles, symmetry))
    return smallest


@inline
def set_marbles(board: JumpTable, game: State, marbles: int) -> None:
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
def play(board: JumpTable, game: State, action: int) -> None:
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
def random_action(board: JumpTable, game: State, seed: int) -> int:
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
def write_mask(board: JumpTable, game: State, mask: Masks) -> None:
    for word in range(word_count(board)):
        spread(game.legal[word], min(64, board.jumps - 64 * word), mask, 64 * word)


@inline
def reward_for(game: State, jump_reward: float) -> float:
    if game.ending < PERFECT:
        return jump_reward
    return jump_reward + 1.0 if game.ending == PERFECT else -1.0
