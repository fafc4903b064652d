"""Marble Solitaire for many games in one call.

The hot loops are each compiled twice: for any board, and with the sizes of `cross33` as constants.
"""

from marblegym.envs.core.arrays import Actions, Array, Bitboards, GameArray, Masks, Observations, Rows, Seeds
from marblegym.envs.core.bits import draw_quickly, lowest_bit, only_if, popcount, spread
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.solitaire import kernels as rules
from marblegym.envs.solitaire.kernels import (
    FORFEITED,
    PERFECT,
    PLAYING,
    JumpTable,
    is_standard,
    jump_table,
    standard_table,
)

_ACTION_BITS = 511  # masking an index shows Numba that it is not negative, which saves a test


@inline
def _step(
    board: JumpTable, jump_reward: float, games: GameArray, actions: Actions, rewards: Array, ended: Array
) -> None:
    for row in range(len(games)):
        game = games[row]
        if game.ending == PLAYING:
            rules.play(board, game, actions[row] & _ACTION_BITS)
            rewards[row], ended[row] = rules.reward_for(game, jump_reward), game.ending != PLAYING
        else:
            rewards[row], ended[row] = 0.0, False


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
        actions[row] = rules.random_action(board, games[row], draw_quickly(streams, row))


@kernel
def sample_all(tables: Array, games: GameArray, streams: Seeds, actions: Actions) -> None:
    if is_standard(tables):
        _sample(standard_table(tables), games, streams, actions)
    else:
        _sample(jump_table(tables), games, streams, actions)


@kernel
def successors(tables: Array, games: GameArray, actions: Actions, after: GameArray) -> bool:
    for row in range(len(games)):
        if not 0 <= actions[row] < tables[0].jumps:
            return False
        after[row] = games[row]
        if games[row].ending == PLAYING:
            rules.play(jump_table(tables), after[row], actions[row])
            if after[row].ending == FORFEITED:
                return False
    return True


@kernel
def expand_all(tables: Array, games: GameArray, parents: Rows, actions: Actions, children: GameArray) -> None:
    board, count = jump_table(tables), 0
    for row in range(len(games)):
        for word in range(rules.word_count(board)):
            legal = games[row].legal[word]
            while legal:
                parents[count], actions[count] = row, 64 * word + lowest_bit(legal)
                children[count] = games[row]
                rules.play(board, children[count], actions[count])
                count += 1
                legal &= legal - 1


@kernel
def step_one(
    tables: Array, jump_reward: float, games: GameArray, action: int, flat: Observations, mask: Masks
) -> tuple[float, bool, bool]:
    """A whole step of a single env in one call, since a call costs more than the step. None is truncated."""
    board, game = jump_table(tables), games[0]
    rules.play(board, game, action)
    spread(game.marbles, board.holes, flat, 0)
    rules.write_mask(board, game, mask)
    return rules.reward_for(game, jump_reward), game.ending != 0, False


@kernel
def load_all(tables: Array, marbles: Bitboards, games: GameArray) -> None:
    for row in range(len(games)):
        games[row].last_action = games[row].landed = -1
        rules.set_marbles(jump_table(tables), games[row], marbles[row])


@kernel
def report_rows(
    games: GameArray, rows: Rows, places: Rows, counts: Array, flags: Array, ranks: Array
) -> None:
    """In the columns `places`: marbles left and moves to `counts`, perfect and forfeited to `flags`."""
    for index in range(len(rows)):
        game, place = games[rows[index]], places[index]
        counts[0, place], counts[1, place] = popcount(game.marbles), game.moves
        flags[0, place], flags[1, place] = game.ending == PERFECT, game.ending == FORFEITED
        ranks[index] = only_if(game.ending != PERFECT, popcount(game.marbles))


@kernel
def canonical_all(tables: Array, marbles: Bitboards, smallest: Array) -> None:
    for row in range(len(marbles)):
        smallest[row] = rules.canonical(jump_table(tables), marbles[row])
