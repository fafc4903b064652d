"""The rules of Marble Solitaire as compiled functions: first for one game, then for a batch in one call.

Bit i of `marbles` is hole i. A table, built once for each board and goal, lists the jumps. It is passed
around as `tables`, an array of one element. The hot loops are each compiled twice: for any board, and with
the sizes of `cross33` as constants.
"""

import functools
from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import (
    Actions,
    Array,
    Bitboards,
    GameArray,
    GameRow,
    Masks,
    Observations,
    Rows,
    Seeds,
)
from marblegym.envs.core.bits import (
    below,
    bitboard,
    draw_quickly,
    lowest_bit,
    nth_bit,
    only_if,
    opaque,
    popcount,
    spread,
)
from marblegym.envs.core.boards import Board
from marblegym.envs.core.jit import inline, kernel

PLAYING, STUCK, PERFECT, FORFEITED = range(4)
REASONS = (None, "stuck", "perfect", "illegal_action")
WORDS = 5  # of 64 actions each; no board of 64 holes has more jumps
_STANDARD_HOLES = 33
_STANDARD_JUMPS = 76
_MOST_SYMMETRIES = 12  # those of a hexagon
_ACTION_BITS = 511  # masking an index shows Numba that it is not negative, which saves a test

GAME = np.dtype(
    [
        ("marbles", np.int64),
        ("legal", np.int64, WORDS),  # one bit for each action
        ("choices", np.int16),  # the number of legal actions
        ("last_action", np.int16),
        ("moves", np.int16),  # jumps in a row by one marble count as one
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
        ("images", np.int64, (_MOST_SYMMETRIES, 8, 256)),  # one byte of the board under each symmetry
    ],
    align=True,
)

# The table


@functools.lru_cache(maxsize=32)
def build_tables(board: Board, goal: int | None) -> Array:
    jumps = board.lines(3)
    symmetries = goal_symmetries(board, goal)
    tables = np.zeros(1, TABLE)
    table = tables[0]
    table["holes"] = len(board)
    table["jumps"] = len(jumps)
    table["symmetries"] = len(symmetries)
    table["all_holes"] = bitboard(range(len(board)))
    table["goals"] = table["all_holes"] if goal is None else bitboard([goal])
    table["cell"][: len(board)] = [row * board.shape[1] + column for row, column in board.cells]

    is_set = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)  # by bit, and by value of a byte
    fits = np.zeros((8, 256, WORDS * 64), bool)  # by byte of the board, by its value, and by action
    for action, (origin, over, target) in enumerate(jumps):
        table["origin"][action] = origin
        table["target"][action] = target
        table["flips"][action] = bitboard([origin, over, target])
        fits[:, :, action] = True
        for hole, needs_marble in ((origin, True), (over, True), (target, False)):
            fits[hole // 8, :, action] &= is_set[hole % 8] == needs_marble
    fits_as_words = np.packbits(fits, axis=2, bitorder="little").view("<i8")
    table["fits"] = fits_as_words.transpose(2, 0, 1)

    for number, holes in enumerate(symmetries):
        for hole, moved in enumerate(holes):
            table["images"][number, hole // 8, is_set[hole % 8]] |= bitboard([moved])
    return tables


def goal_symmetries(board: Board, goal: int | None) -> list[tuple[int, ...]]:
    return [holes for holes in board.symmetries if goal is None or holes[goal] == goal]


class JumpTable(NamedTuple):
    """A table with its sizes in registers. Where they are constants, every loop over them unrolls."""

    tables: Array  # one element
    holes: int
    jumps: int


@inline
def jump_table(tables: Array) -> JumpTable:
    return JumpTable(tables, tables[0].holes, tables[0].jumps)


@inline
def is_standard(tables: Array) -> bool:
    return bool(tables[0].holes == _STANDARD_HOLES and tables[0].jumps == _STANDARD_JUMPS)


@inline
def standard_table(tables: Array) -> JumpTable:
    """For a board with the sizes of `cross33`, which are constants here."""
    return JumpTable(tables, _STANDARD_HOLES, _STANDARD_JUMPS)


def count_marbles(marbles: Bitboards) -> Array:
    counts: Array = np.bitwise_count(marbles.view(np.uint64)).astype(np.int64)
    return counts


# One game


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
    """The position under symmetry number `symmetry`."""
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
def set_marbles(board: JumpTable, game: GameRow, marbles: int) -> None:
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
def play(board: JumpTable, game: GameRow, action: int) -> None:
    """Make one jump. It starts a new move unless the marble that jumped last jumps again."""
    is_legal = game.legal[action >> 6] >> (action & 63) & 1
    if not is_legal:
        for word in range(WORDS):
            game.legal[word] = 0
        game.choices = 0
        game.ending = FORFEITED
        return
    game.moves += game.landed != board.tables[0].origin[action]
    game.landed = board.tables[0].target[action]
    game.last_action = action
    set_marbles(board, game, game.marbles ^ board.tables[0].flips[action])


@inline
def random_action(board: JumpTable, game: GameRow, seed: int) -> int:
    """A uniform legal action, or 0 if there is none. The search for its word has no branch."""
    if game.choices == 0:
        return 0
    rank = below(seed, game.choices)
    word = 0
    legal = game.legal[0]
    for _ in range(word_count(board) - 1):
        count = popcount(legal)
        in_later_word = rank >= count
        rank -= only_if(in_later_word, count)
        word += in_later_word
        legal = game.legal[word & 7]  # the mask shows Numba that the index is not negative
    return 64 * word + nth_bit(legal, rank)


@inline
def write_mask(board: JumpTable, game: GameRow, mask: Masks) -> None:
    for word in range(word_count(board)):
        spread(game.legal[word], min(64, board.jumps - 64 * word), mask, 64 * word)


@inline
def reward_for(game: GameRow, jump_reward: float) -> float:
    """For the action that has just been played."""
    if game.ending < PERFECT:  # playing or stuck
        return jump_reward
    return jump_reward + 1.0 if game.ending == PERFECT else -1.0


@kernel
def step_one(
    tables: Array, jump_reward: float, games: GameArray, action: int, flat: Observations, mask: Masks
) -> tuple[float, bool, bool]:
    """A whole step of a single env in one call, since a call costs more than the step.

    Returns the reward, terminated and truncated.
    """
    board = jump_table(tables)
    game = games[0]
    play(board, game, action)
    spread(game.marbles, board.holes, flat, 0)
    write_mask(board, game, mask)
    return reward_for(game, jump_reward), game.ending != PLAYING, False


# A batch of games


@inline
def _step(
    board: JumpTable, jump_reward: float, games: GameArray, actions: Actions, rewards: Array, ended: Array
) -> None:
    for row in range(len(games)):
        game = games[row]
        if game.ending == PLAYING:
            play(board, game, actions[row] & _ACTION_BITS)
            rewards[row] = reward_for(game, jump_reward)
            ended[row] = game.ending != PLAYING
        else:
            rewards[row] = 0.0
            ended[row] = False


@kernel
def step_all(
    tables: Array, jump_reward: float, games: GameArray, actions: Actions, rewards: Array, ended: Array
) -> None:
    """Finished games are skipped, with no reward and no flag."""
    if is_standard(tables):
        _step(standard_table(tables), jump_reward, games, actions, rewards, ended)
    else:
        _step(jump_table(tables), jump_reward, games, actions, rewards, ended)


@inline
def _sample(board: JumpTable, games: GameArray, streams: Seeds, actions: Actions) -> None:
    for row in range(len(games)):
        actions[row] = random_action(board, games[row], draw_quickly(streams, row))


@kernel
def sample_all(tables: Array, games: GameArray, streams: Seeds, actions: Actions) -> None:
    if is_standard(tables):
        _sample(standard_table(tables), games, streams, actions)
    else:
        _sample(jump_table(tables), games, streams, actions)


@kernel
def successors(tables: Array, games: GameArray, actions: Actions, after: GameArray) -> bool:
    """See `Rules.fill_successors`."""
    for row in range(len(games)):
        if not 0 <= actions[row] < tables[0].jumps:
            return False
        after[row] = games[row]
        if games[row].ending == PLAYING:
            play(jump_table(tables), after[row], actions[row])
            if after[row].ending == FORFEITED:
                return False
    return True


@kernel
def expand_all(tables: Array, games: GameArray, parents: Rows, actions: Actions, children: GameArray) -> None:
    board = jump_table(tables)
    count = 0
    for row in range(len(games)):
        for word in range(word_count(board)):
            legal = games[row].legal[word]
            while legal:
                parents[count] = row
                actions[count] = 64 * word + lowest_bit(legal)
                children[count] = games[row]
                play(board, children[count], actions[count])
                count += 1
                legal &= legal - 1


@kernel
def load_all(tables: Array, marbles: Bitboards, games: GameArray) -> None:
    for row in range(len(games)):
        games[row].last_action = -1
        games[row].landed = -1
        set_marbles(jump_table(tables), games[row], marbles[row])


@kernel
def canonical_all(tables: Array, marbles: Bitboards, smallest: Array) -> None:
    for row in range(len(marbles)):
        smallest[row] = canonical(jump_table(tables), marbles[row])


@kernel
def report_rows(
    games: GameArray, rows: Rows, places: Rows, counts: Array, flags: Array, ranks: Array
) -> None:
    """Write the results of the games in `rows` to the columns `places`, and the indices of their grades."""
    for index in range(len(rows)):
        game = games[rows[index]]
        place = places[index]
        marbles_left = popcount(game.marbles)
        counts[0, place] = marbles_left
        counts[1, place] = game.moves
        flags[0, place] = game.ending == PERFECT
        flags[1, place] = game.ending == FORFEITED
        ranks[index] = only_if(game.ending != PERFECT, marbles_left)


# Observations, whose layout docs/solitaire.md gives


@inline
def _encode(board: JumpTable, games: GameArray, flats: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        spread(games[row].marbles, board.holes, flats[row], 0)
        write_mask(board, games[row], masks[row])


@kernel
def encode_flat(tables: Array, games: GameArray, flats: Observations, masks: Masks) -> None:
    if is_standard(tables):
        _encode(standard_table(tables), games, flats, masks)
    else:
        _encode(jump_table(tables), games, flats, masks)


@kernel
def encode_planes(tables: Array, games: GameArray, planes: Observations, masks: Masks) -> None:
    """`planes` is (games, 3, cells): marbles, empty holes, goal."""
    table = tables[0]
    for row in range(len(games)):
        for plane in range(3):
            for cell in range(planes.shape[2]):
                planes[row, plane, cell] = 0
        for hole in range(table.holes):
            is_empty = 1 - (games[row].marbles >> hole & 1)
            planes[row, is_empty, table.cell[hole]] = 1
            planes[row, 2, table.cell[hole]] = table.goals >> hole & 1
        write_mask(jump_table(tables), games[row], masks[row])
