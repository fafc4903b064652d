"""The rules of Marble Solitaire. Bit i of `marbles` is hole i; `table` describes the board."""

import numpy as np

from marblegym.envs.rules.bits import below, draw, nth_bit, popcount, spread
from marblegym.envs.rules.jit import Array, Record, inline, kernel

WORDS = 5  # no board of 64 holes has more than 5 * 64 jumps
PLAYING, STUCK, PERFECT, FORFEITED = range(4)

GAME = np.dtype(
    [
        ("marbles", np.int64),
        ("legal", np.int64, WORDS),  # one bit for each action
        ("choices", np.int16),  # the number of legal actions
        ("last_action", np.int16),
        ("moves", np.int16),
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


@inline
def legal_word(table: Record, marbles: int, word: int) -> int:
    """Which of 64 jumps are legal: those that no byte of the board rules out."""
    legal = -1
    for byte in range((table.holes + 7) >> 3):
        legal &= table.fits[word, byte, marbles >> (8 * byte) & 0xFF]
    return legal


@inline
def word_count(table: Record) -> int:
    return int((table.jumps + 63) >> 6)


@inline
def is_perfect(table: Record, marbles: int) -> bool:
    return bool((popcount(marbles) == 1) & (marbles & table.goals != 0))


@inline
def image(table: Record, marbles: int, symmetry: int) -> int:
    moved = 0
    for byte in range((table.holes + 7) >> 3):
        moved |= table.images[symmetry, byte, marbles >> (8 * byte) & 0xFF]
    return moved


@inline
def canonical(table: Record, marbles: int) -> int:
    """The smallest of a position's images under the symmetries that keep the goal."""
    smallest = marbles
    for symmetry in range(1, table.symmetries):
        smallest = min(smallest, image(table, marbles, symmetry))
    return smallest


@inline
def set_marbles(table: Record, game: Record, marbles: int) -> None:
    """Place the marbles, find the legal jumps, and end the game if there are none."""
    choices = 0
    for word in range(word_count(table)):
        legal = legal_word(table, marbles, word)
        game.legal[word] = legal
        choices += popcount(legal)
    game.marbles = marbles
    game.choices = choices
    game.ending = PLAYING if choices else (PERFECT if is_perfect(table, marbles) else STUCK)


@inline
def play(table: Record, game: Record, action: int) -> None:
    """Make one jump. It starts a new move unless the marble that jumped last jumps again."""
    if not game.legal[action >> 6] >> (action & 63) & 1:
        for word in range(WORDS):
            game.legal[word] = 0
        game.choices = 0
        game.ending = FORFEITED
        return
    last = game.last_action
    game.moves += (last < 0) | (table.target[max(last, 0)] != table.origin[action])
    game.last_action = action
    set_marbles(table, game, game.marbles ^ table.flips[action])


@inline
def random_action(table: Record, game: Record, seed: int) -> int:
    if game.choices == 0:
        return 0
    rank = below(seed, game.choices)
    word = 0
    for _ in range(word_count(table) - 1):
        count = popcount(game.legal[word])
        beyond = rank >= count
        rank -= count * beyond
        word += beyond
    return 64 * word + nth_bit(game.legal[word], rank)


@inline
def write_mask(table: Record, game: Record, mask: Array) -> None:
    for word in range(word_count(table)):
        spread(game.legal[word], min(64, table.jumps - 64 * word), mask, 64 * word)


@inline
def reward_for(game: Record, jump_reward: float) -> float:
    return -1.0 if game.ending == FORFEITED else jump_reward + (game.ending == PERFECT)


@kernel
def load_all(tables: Array, marbles: Array, games: Array) -> None:
    for row in range(len(games)):
        games[row].last_action = -1
        set_marbles(tables[0], games[row], marbles[row])


@kernel
def step_all(
    tables: Array, jump_reward: float, games: Array, actions: Array, rewards: Array, ended: Array
) -> None:
    """Finished games are skipped, with no reward and no flag."""
    for row in range(len(games)):
        game = games[row]
        playing = game.ending == PLAYING
        if playing:
            play(tables[0], game, actions[row])
        rewards[row] = reward_for(game, jump_reward) * playing
        ended[row] = playing & (game.ending != PLAYING)


@kernel
def step_one(
    tables: Array, jump_reward: float, games: Array, action: int, flat: Array, mask: Array
) -> tuple[float, int]:
    """A whole step of a single env in one call, since a call costs more than the step."""
    table, game = tables[0], games[0]
    play(table, game, action)
    spread(game.marbles, table.holes, flat, 0)
    write_mask(table, game, mask)
    return reward_for(game, jump_reward), game.ending


@kernel
def sample_all(tables: Array, games: Array, streams: Array, actions: Array) -> None:
    for row in range(len(games)):
        actions[row] = random_action(tables[0], games[row], draw(streams, row))


@kernel
def encode_flat(tables: Array, games: Array, flats: Array, masks: Array) -> None:
    table = tables[0]
    for row in range(len(games)):
        spread(games[row].marbles, table.holes, flats[row], 0)
        write_mask(table, games[row], masks[row])


@kernel
def encode_planes(tables: Array, games: Array, planes: Array, masks: Array) -> None:
    """`planes` is (games, 3, cells): marbles, empty holes, goal."""
    table = tables[0]
    for row in range(len(games)):
        for plane in range(3):
            for cell in range(planes.shape[2]):
                planes[row, plane, cell] = 0
        for hole in range(table.holes):
            planes[row, 1 - (games[row].marbles >> hole & 1), table.cell[hole]] = 1
            planes[row, 2, table.cell[hole]] = table.goals >> hole & 1
        write_mask(table, games[row], masks[row])


@kernel
def canonical_all(tables: Array, marbles: Array, smallest: Array) -> None:
    for row in range(len(marbles)):
        smallest[row] = canonical(tables[0], marbles[row])
