"""Marble Solitaire for many games in one call.

The three hot loops are each compiled twice: for any board, and with the sizes of `cross33` as constants.
"""

from marblegym.envs.rules import solitaire_kernels as rules
from marblegym.envs.rules.bits import draw_quickly, only_if, spread
from marblegym.envs.rules.instructions import popcount
from marblegym.envs.rules.jit import Array, inline, kernel
from marblegym.envs.rules.solitaire_kernels import FORFEITED, PERFECT, PLAYING, Board, board_of

_HOLES, _JUMPS = 33, 76
_ACTION_BITS = 511  # masking an index shows Numba that it is not negative, which saves a test


@inline
def _is_standard(tables: Array) -> bool:
    return bool(tables[0].holes == _HOLES and tables[0].jumps == _JUMPS)


@inline
def _step(
    board: Board, jump_reward: float, games: Array, actions: Array, rewards: Array, ended: Array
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
    tables: Array, jump_reward: float, games: Array, actions: Array, rewards: Array, ended: Array
) -> None:
    """Finished games are skipped, with no reward and no flag."""
    if _is_standard(tables):
        _step(Board(tables, _HOLES, _JUMPS), jump_reward, games, actions, rewards, ended)
    else:
        _step(board_of(tables), jump_reward, games, actions, rewards, ended)


@inline
def _sample(board: Board, games: Array, streams: Array, actions: Array) -> None:
    for row in range(len(games)):
        actions[row] = rules.random_action(board, games[row], draw_quickly(streams, row))


@kernel
def sample_all(tables: Array, games: Array, streams: Array, actions: Array) -> None:
    if _is_standard(tables):
        _sample(Board(tables, _HOLES, _JUMPS), games, streams, actions)
    else:
        _sample(board_of(tables), games, streams, actions)


@inline
def _encode(board: Board, games: Array, flats: Array, masks: Array) -> None:
    for row in range(len(games)):
        spread(games[row].marbles, board.holes, flats[row], 0)
        rules.write_mask(board, games[row], masks[row])


@kernel
def encode_flat(tables: Array, games: Array, flats: Array, masks: Array) -> None:
    if _is_standard(tables):
        _encode(Board(tables, _HOLES, _JUMPS), games, flats, masks)
    else:
        _encode(board_of(tables), games, flats, masks)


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
        rules.write_mask(board_of(tables), games[row], masks[row])


@kernel
def step_one(
    tables: Array, jump_reward: float, games: Array, action: int, flat: Array, mask: Array
) -> tuple[float, int]:
    """A whole step of a single env in one call, since a call costs more than the step."""
    board, game = board_of(tables), games[0]
    rules.play(board, game, action)
    spread(game.marbles, board.holes, flat, 0)
    rules.write_mask(board, game, mask)
    return rules.reward_for(game, jump_reward), game.ending


@kernel
def load_all(tables: Array, marbles: Array, games: Array) -> None:
    for row in range(len(games)):
        games[row].last_action = games[row].landed = -1
        rules.set_marbles(board_of(tables), games[row], marbles[row])


@kernel
def report_rows(games: Array, rows: Array, places: Array, counts: Array, flags: Array, ranks: Array) -> None:
    """In the columns `places`: marbles left and moves to `counts`, perfect and forfeited to `flags`."""
    for index in range(len(rows)):
        game, place = games[rows[index]], places[index]
        counts[0, place], counts[1, place] = popcount(game.marbles), game.moves
        flags[0, place], flags[1, place] = game.ending == PERFECT, game.ending == FORFEITED
        ranks[index] = only_if(game.ending != PERFECT, popcount(game.marbles))


@kernel
def canonical_all(tables: Array, marbles: Array, smallest: Array) -> None:
    for row in range(len(marbles)):
        smallest[row] = rules.canonical(board_of(tables), marbles[row])
