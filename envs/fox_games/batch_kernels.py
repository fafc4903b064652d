"""Fox games, many in one call. `tables` is an array of one element."""

from marblegym.envs.core.arrays import (
    NOBODY,
    Actions,
    Array,
    Entry,
    GameArray,
    GameRow,
    Keys,
    Masks,
    Observations,
    Players,
    Rows,
    Seeds,
)
from marblegym.envs.core.bits import draw_quickly, lowest_bit, only_if, spread
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_games import kernels
from marblegym.envs.fox_games import kernels as t


@kernel
def play_all(tables: Array, games: GameArray, actions: Actions, was_playing: Array) -> None:
    for row in range(len(games)):
        was_playing[row] = games[row].ending == t.PLAYING
        if was_playing[row]:
            kernels.play(tables[0], games[row], actions[row])


@kernel
def decide_endings(tables: Array, games: GameArray) -> None:
    for row in range(len(games)):
        if games[row].ending == t.PLAYING:
            kernels.decide_ending(tables[0], games[row])


@kernel
def settle_all(
    games: GameArray, was_playing: Array, rewards: Array, terminated: Array, truncated: Array
) -> None:
    for row in range(len(games)):
        ended = was_playing[row] and games[row].ending != t.PLAYING
        truncated[row] = ended and games[row].ending == t.TURN_LIMIT
        terminated[row] = ended and not truncated[row]
        reward = 1 - 2 * kernels.winner(games[row]) if terminated[row] else 0
        rewards[row, t.GEESE], rewards[row, t.FOX] = reward, -reward


@kernel
def successors(tables: Array, games: GameArray, actions: Actions, after: GameArray) -> bool:
    for row in range(len(games)):
        if not 0 <= actions[row] < tables[0].actions:
            return False
        after[row] = games[row]
        if games[row].ending == t.PLAYING:
            if not kernels.is_legal(games[row], actions[row]):
                return False
            kernels.apply(tables[0], after[row], actions[row])
    return True


@kernel
def expand_all(tables: Array, games: GameArray, parents: Rows, actions: Actions, children: GameArray) -> None:
    count = 0
    for row in range(len(games)):
        for word in range(len(games[row].legal)):
            legal = games[row].legal[word]
            while legal:
                parents[count], actions[count], children[count] = (
                    row,
                    64 * word + lowest_bit(legal),
                    games[row],
                )
                kernels.apply(tables[0], children[count], actions[count])
                count += 1
                legal &= legal - 1


@kernel
def sample_all(games: GameArray, streams: Seeds, actions: Actions) -> None:
    for row in range(len(games)):
        actions[row] = kernels.random_action(games[row], draw_quickly(streams, row))


@kernel
def winners_all(games: GameArray, winners: Players) -> None:
    for row in range(len(games)):
        winners[row] = kernels.winner(games[row])


@inline
def encode_one(table: Entry, game: GameRow, flat: Observations, mask: Masks) -> None:
    """The geese, the foxes, the fox in a chain if there are captures, and whether the fox acts."""
    points, actions = table.points, table.actions
    spread(game.geese, points, flat, 0)
    spread(game.foxes, points, flat, points)
    if len(flat) > 3 * points:
        spread(only_if(game.chain != t.NO_CHAIN, 1 << (game.chain & 63)), points, flat, 2 * points)
    flat[len(flat) - 1] = game.side
    for word in range(actions + 63 >> 6):
        spread(game.legal[word], min(64, actions - 64 * word), mask, 64 * word)


@kernel
def encode_flat(tables: Array, games: GameArray, flats: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        encode_one(tables[0], games[row], flats[row], masks[row])


@kernel
def step_one(tables: Array, games: GameArray, action: int, flat: Observations, mask: Masks) -> int:
    """A whole step of a single env in one call. Returns the side that acts next, or NOBODY at the end."""
    game = games[0]
    kernels.play(tables[0], game, action)
    encode_one(tables[0], game, flat, mask)
    return game.side if game.ending == t.PLAYING else NOBODY


@inline
def _image(bits: int, images: Array) -> int:
    image = 0
    while bits:
        image |= 1 << images[lowest_bit(bits)]
        bits &= bits - 1
    return image


@kernel
def fill_keys(tables: Array, symmetries: Array, games: GameArray, keys: Keys) -> None:
    """The least key of each game and its images. A row of `symmetries` says where each point goes."""
    for row in range(len(games)):
        game = games[row]
        chain = only_if(game.chain != t.NO_CHAIN, 1 << (game.chain & 63))
        keys[row] = kernels.position_key(tables[0], game.geese, game.foxes, game.side, chain)
        for number in range(len(symmetries)):
            images = symmetries[number]
            geese, foxes = _image(game.geese, images), _image(game.foxes, images)
            keys[row] = min(
                keys[row], kernels.position_key(tables[0], geese, foxes, game.side, _image(chain, images))
            )
