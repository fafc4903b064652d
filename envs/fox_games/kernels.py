"""The rules of every fox game as compiled functions: first for one game, then for a batch in one call.

Bit i of a bitboard is point i. A set of actions is a few words with one bit for each action. A `table`, built
once for each variant, holds the sets from which the legal actions are combined. Python passes it as `tables`,
an array of one element.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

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
from marblegym.envs.core.bits import (
    below,
    bitboard,
    draw,
    draw_quickly,
    lowest_bit,
    nth_bit,
    only_if,
    popcount,
    quick_word,
    scramble,
    signed,
    spread,
    union_by_bytes,
)
from marblegym.envs.core.boards import MAX_HOLES, NEIGHBOURS, Board, Move
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_games.variant import STEPS, Variant

GEESE, FOX = 0, 1
NO_CHAIN = -1
PLAYING, GEESE_CAPTURED, FOX_AT_GOAL, FORTRESS_FILLED, FOX_TRAPPED, GEESE_BLOCKED, TURN_LIMIT, FORFEITED = (
    range(8)
)
REASONS = (
    None,
    "geese_captured",
    "fox_at_goal",
    "fortress_filled",
    "fox_trapped",
    "geese_blocked",
    "turn_limit",
    "illegal_action",
)
WINNER = np.array([NOBODY, FOX, FOX, GEESE, GEESE, FOX, NOBODY], np.int8)  # by ending, except for a forfeit
# The sizes of a set of actions, in words. The kernels are compiled for each, so that their loops unroll.
# The last holds any variant: a point has at most 8 steps and 8 jumps, and the edges leave room for the pass.
_WORD_COUNTS = 4, 12, 2 * len(NEIGHBOURS) * MAX_HOLES // 64
_CACHE_LINE = 64  # bytes


# Numba finds a kernel at once for a dtype that it has seen, but compares an equal one field by field.
@functools.cache
def game_dtype(words: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("geese", np.int64),
            ("foxes", np.int64),
            ("legal", np.int64, words),
            ("turns", np.int32),
            ("choices", np.int16),  # the number of legal actions
            ("last_action", np.int16),
            ("side", np.int8),
            ("chain", np.int8),  # the point of the fox that has just captured and can again, or NO_CHAIN
            ("ending", np.int8),
        ],
        align=True,
    )


# The table


@functools.cache
def _table_dtype(words: int) -> np.dtype[Any]:
    return np.dtype(
        [
            # By byte of a bitboard and its value: the actions that begin on, cross or end on its points.
            ("leaving", np.int64, (8, 256, words)),
            ("crossing", np.int64, (8, 256, words)),
            ("entering", np.int64, (8, 256, words)),
            ("points", np.int64),
            ("actions", np.int64),
            ("all_points", np.int64),
            ("fortress", np.int64),
            ("fox_goal", np.int64),
            ("too_few_geese", np.int64),
            ("max_turns", np.int64),
            ("compulsory", np.int64),  # whether captures are
            ("fox_placements", np.int64),  # this and the next two are for keys
            ("phases", np.int64),
            ("keys_are_hashed", np.int64),
            ("steps", np.int64, (2, words)),  # by side, as sets of actions
            ("jumps", np.int64, (2, words)),
            ("passes", np.int64, words),
            ("moved", np.int64, 64 * words),  # the two points that an action changes for its side
            ("captured", np.int64, 64 * words),
            ("origin", np.int8, 64 * words),
            ("target", np.int8, 64 * words),
            ("binomials", np.int64, (MAX_HOLES + 1, MAX_HOLES + 1)),
            ("first_rank", np.int64, MAX_HOLES + 1),  # by the number of geese
        ],
        align=True,
    )


def _on_cache_line(dtype: np.dtype[Any]) -> Array:
    """One element of zeros, placed so that no row of its first fields straddles two lines."""
    memory = np.zeros(dtype.itemsize + _CACHE_LINE, np.uint8)
    first = -memory.ctypes.data % _CACHE_LINE
    return memory[first : first + dtype.itemsize].view(dtype)


def _runs_in(board: Board, move: Move, directions: tuple[str, ...]) -> bool:
    assert move.origin is not None and move.target is not None
    rows_down = board.cells[move.target][0] - board.cells[move.origin][0]
    return any(STEPS[direction] == np.sign(rows_down) for direction in directions)


@functools.lru_cache(maxsize=16)
def moves_by_side(variant: Variant) -> tuple[tuple[Move, ...], tuple[Move, ...]]:
    board = variant.board
    steps = [Move(origin, None, target) for origin, target in board.lines(2)]
    jumps = [] if variant.captures == "none" else [Move(*line) for line in board.lines(3)]
    geese = tuple(move for move in steps if _runs_in(board, move, variant.geese_steps))
    fox = tuple(move for move in steps + jumps if _runs_in(board, move, variant.fox_steps))
    return geese, fox


def list_moves(variant: Variant) -> tuple[Move, ...]:
    """By action: the steps, the jumps, and a pass if a chain of captures may be stopped."""
    geese, fox = moves_by_side(variant)
    moves = sorted({*geese, *fox}, key=lambda move: (move.over is not None, move.origin, move.target))
    if variant.captures == "optional":
        moves.append(Move())
    return tuple(moves)


@functools.lru_cache(maxsize=16)
def build_tables(variant: Variant, max_cycles: int) -> Array:
    moves = list_moves(variant)
    points = len(variant.board)
    words = min(count for count in _WORD_COUNTS if len(moves) <= 64 * count)
    tables = _on_cache_line(_table_dtype(words))
    table = tables[0]

    def action_set(chosen: Iterable[Move]) -> list[int]:
        bits = sum(1 << moves.index(move) for move in chosen)
        return [signed(bits >> 64 * word) for word in range(words)]

    table["points"] = points
    table["actions"] = len(moves)
    table["all_points"] = bitboard(range(points))
    table["fortress"] = bitboard(variant.fortress)
    table["fox_goal"] = bitboard(variant.fox_goal)
    table["too_few_geese"] = variant.too_few_geese
    table["max_turns"] = 2 * max_cycles
    table["compulsory"] = variant.captures == "compulsory"
    table["passes"] = action_set(move for move in moves if move.target is None)
    for side, own in enumerate(moves_by_side(variant)):
        table["steps"][side] = action_set(move for move in own if move.over is None)
        table["jumps"][side] = action_set(move for move in own if move.over is not None)
    for point in range(points):
        byte, bit = divmod(point, 8)
        has_point = (np.arange(256) >> bit & 1) == 1  # by value of that byte
        for name, role in (("leaving", "origin"), ("crossing", "over"), ("entering", "target")):
            touching = action_set(move for move in moves if getattr(move, role) == point)
            table[name][byte, has_point] |= np.array(touching, np.int64)
    for action, (origin, over, target) in enumerate(moves):
        if origin is not None and target is not None:
            table["moved"][action] = bitboard([origin, target])
            table["captured"][action] = 0 if over is None else bitboard([over])
            table["origin"][action] = origin
            table["target"][action] = target
    _add_key_tables(table, variant)
    return tables


def _add_key_tables(table: Entry, variant: Variant) -> None:
    """A key is a mixed-radix number of the geese's rank, the foxes' rank, and who acts, if that fits."""
    points = len(variant.board)
    foxes = variant.pieces.count("F")
    sizes = range(MAX_HOLES + 1)
    table["binomials"] = [[math.comb(n, k) for k in sizes] for n in sizes]
    goose_placements = 0
    for geese in range(variant.pieces.count("G") + 1):
        table["first_rank"][geese] = signed(goose_placements)
        goose_placements += math.comb(points, geese)
    fox_placements = math.comb(points, foxes)
    phases = 2 + foxes  # either side acts, or one of the foxes is in a chain
    table["fox_placements"] = fox_placements
    table["phases"] = phases
    table["keys_are_hashed"] = goose_placements * fox_placements * phases > 1 << 64


# One game


@inline
def _actions_on(by_byte: Array, points: int, bits: int) -> tuple[int, ...]:
    """The set of the actions that touch the points in `bits`."""
    # A fixed count of bytes unrolls, and most boards need only five.
    actions: tuple[int, ...] = (
        union_by_bytes(by_byte, bits, 5) if points <= 40 else union_by_bytes(by_byte, bits, 8)
    )
    return actions


@inline
def _list_legal(table: Entry, game: GameRow, movers: int, may_step: bool) -> None:
    """Set the legal actions to those of the pieces on `movers`."""
    side = np.uint64(game.side)
    empty = table.all_points & ~game.geese & ~game.foxes
    leaving = _actions_on(table.leaving, table.points, movers)
    entering = _actions_on(table.entering, table.points, empty)
    crossing = _actions_on(table.crossing, table.points, game.geese)
    if table.compulsory:
        jumps = 0
        for word in range(len(leaving)):
            jumps |= leaving[word] & entering[word] & crossing[word] & table.jumps[side, word]
        may_step &= jumps == 0
    steps_allowed = only_if(may_step, -1)
    choices = 0
    for word in range(len(leaving)):
        allowed = (table.steps[side, word] & steps_allowed) | (table.jumps[side, word] & crossing[word])
        legal = leaving[word] & entering[word] & allowed
        game.legal[word] = legal
        choices += popcount(legal)
    game.choices = choices


@inline
def finish(game: GameRow, ending: int) -> None:
    game.ending = ending
    game.choices = 0
    for word in range(len(game.legal)):
        game.legal[word] = 0


@inline
def _end_turn(game: GameRow, next_side: int) -> None:
    game.chain = NO_CHAIN
    game.side = next_side
    game.turns += 1


@inline
def decide_ending(table: Entry, game: GameRow) -> None:
    """From the pieces, the side and the chain: whether that goes on, the legal actions and the ending."""
    too_few = popcount(game.geese) <= table.too_few_geese
    at_goal = game.foxes & table.fox_goal
    if game.chain != NO_CHAIN:
        _list_legal(table, game, 1 << game.chain, False)
        if game.choices and not (too_few or at_goal):
            for word in range(len(game.legal)):
                game.legal[word] |= table.passes[word]
                game.choices += table.passes[word] != 0
            return
        _end_turn(game, GEESE)
    movers = only_if(game.side == FOX, game.foxes) | only_if(game.side == GEESE, game.geese)
    _list_legal(table, game, movers, True)
    if too_few or at_goal:
        finish(game, GEESE_CAPTURED if too_few else FOX_AT_GOAL)
    elif table.fortress and not table.fortress & ~game.geese:
        finish(game, FORTRESS_FILLED)
    elif not game.choices:
        finish(game, FOX_TRAPPED if game.side == FOX else GEESE_BLOCKED)
    elif game.turns >= table.max_turns:
        finish(game, TURN_LIMIT)


@inline
def apply(table: Entry, game: GameRow, action: int) -> None:
    """Play a legal action."""
    moved = table.moved[np.uint64(action)]
    captured = table.captured[np.uint64(action)]
    moved_by_fox = only_if(game.side == FOX, moved)
    game.foxes ^= moved_by_fox
    game.geese ^= (moved ^ moved_by_fox) | captured
    game.last_action = action
    if captured:
        game.chain = table.target[action]
    else:
        _end_turn(game, 1 - game.side)
    decide_ending(table, game)


@inline
def is_legal(game: GameRow, action: int) -> bool:
    return bool(game.legal[np.uint64(action >> 6)] >> (action & 63) & 1)


@inline
def play(table: Entry, game: GameRow, action: int) -> None:
    if is_legal(game, action):
        apply(table, game, action)
    else:
        finish(game, FORFEITED)


@inline
def nth_action(game: GameRow, rank: int) -> int:
    """Legal action number `rank`, found without a branch."""
    words_before = 0
    actions_before = 0  # in those words
    actions_so_far = 0
    for word in range(len(game.legal) - 1):
        count = popcount(game.legal[word])
        actions_so_far += count
        is_before = only_if(actions_so_far <= rank, -1)
        words_before += 1 & is_before
        actions_before += count & is_before
    bits = game.legal[np.uint64(words_before)]
    return 64 * words_before + nth_bit(bits, rank - actions_before)


@inline
def random_action(game: GameRow, seed: int) -> int:
    return nth_action(game, below(seed, game.choices)) if game.choices else 0


@inline
def winner(game: GameRow) -> int:
    if game.ending == FORFEITED:
        return int(1 - game.side)
    return int(WINNER[game.ending])


@inline
def _chain_bit(game: GameRow) -> int:
    """The fox that is in a chain, as a bitboard."""
    return only_if(game.chain != NO_CHAIN, 1 << (game.chain & 63))


@inline
def encode_one(table: Entry, game: GameRow, flat: Observations, mask: Masks) -> None:
    """The geese, the foxes, the fox in a chain if there are captures, and whether the fox acts."""
    points = table.points
    actions = table.actions
    spread(game.geese, points, flat, 0)
    spread(game.foxes, points, flat, points)
    if len(flat) > 3 * points:
        spread(_chain_bit(game), points, flat, 2 * points)
    flat[len(flat) - 1] = game.side
    for word in range((actions + 63) >> 6):
        spread(game.legal[word], min(64, actions - 64 * word), mask, 64 * word)


@kernel
def step_one(tables: Array, games: GameArray, action: int, flat: Observations, mask: Masks) -> int:
    """A whole step of a single env in one call. Returns the side that acts next, or NOBODY at the end."""
    game = games[0]
    play(tables[0], game, action)
    encode_one(tables[0], game, flat, mask)
    return game.side if game.ending == PLAYING else NOBODY


# Keys


@inline
def _rank(table: Entry, bits: int) -> int:
    """The number of this set among the sets with as many points."""
    rank = 0
    count = 0
    while bits:
        count += 1
        rank += table.binomials[lowest_bit(bits), count]
        bits &= bits - 1
    return rank


@inline
def position_key(table: Entry, geese: int, foxes: int, side: int, chain: int) -> int:
    """`chain` is a bitboard. The phase is the side, or in a chain 2 and up for each fox."""
    phase = 2 + popcount(foxes & (chain - 1)) if chain else side
    if table.keys_are_hashed:
        return scramble(scramble(scramble(geese) ^ foxes) ^ phase)
    rank = table.first_rank[popcount(geese)] + _rank(table, geese)
    return int((rank * table.fox_placements + _rank(table, foxes)) * table.phases + phase)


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
        chain = _chain_bit(game)
        keys[row] = position_key(tables[0], game.geese, game.foxes, game.side, chain)
        for number in range(len(symmetries)):
            images = symmetries[number]
            geese = _image(game.geese, images)
            foxes = _image(game.foxes, images)
            key = position_key(tables[0], geese, foxes, game.side, _image(chain, images))
            keys[row] = min(keys[row], key)


# A batch of games


@kernel
def play_all(tables: Array, games: GameArray, actions: Actions, was_playing: Array) -> None:
    for row in range(len(games)):
        was_playing[row] = games[row].ending == PLAYING
        if was_playing[row]:
            play(tables[0], games[row], actions[row])


@kernel
def decide_endings(tables: Array, games: GameArray) -> None:
    for row in range(len(games)):
        if games[row].ending == PLAYING:
            decide_ending(tables[0], games[row])


@kernel
def settle_all(
    games: GameArray, was_playing: Array, rewards: Array, terminated: Array, truncated: Array
) -> None:
    for row in range(len(games)):
        ended = was_playing[row] and games[row].ending != PLAYING
        truncated[row] = ended and games[row].ending == TURN_LIMIT
        terminated[row] = ended and not truncated[row]
        geese_reward = 0
        if terminated[row]:
            geese_reward = 1 if winner(games[row]) == GEESE else -1
        rewards[row, GEESE] = geese_reward
        rewards[row, FOX] = -geese_reward


@kernel
def successors(tables: Array, games: GameArray, actions: Actions, after: GameArray) -> bool:
    """See `Rules.fill_successors`."""
    for row in range(len(games)):
        if not 0 <= actions[row] < tables[0].actions:
            return False
        after[row] = games[row]
        if games[row].ending == PLAYING:
            if not is_legal(games[row], actions[row]):
                return False
            apply(tables[0], after[row], actions[row])
    return True


@kernel
def expand_all(tables: Array, games: GameArray, parents: Rows, actions: Actions, children: GameArray) -> None:
    count = 0
    for row in range(len(games)):
        for word in range(len(games[row].legal)):
            legal = games[row].legal[word]
            while legal:
                parents[count] = row
                actions[count] = 64 * word + lowest_bit(legal)
                children[count] = games[row]
                apply(tables[0], children[count], actions[count])
                count += 1
                legal &= legal - 1


@kernel
def sample_all(games: GameArray, streams: Seeds, actions: Actions) -> None:
    for row in range(len(games)):
        actions[row] = random_action(games[row], draw_quickly(streams, row))


@kernel
def winners_all(games: GameArray, winners: Players) -> None:
    for row in range(len(games)):
        winners[row] = winner(games[row])


@kernel
def encode_flat(tables: Array, games: GameArray, flats: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        encode_one(tables[0], games[row], flats[row], masks[row])


# A random opponent's replies in a single-agent env, where `side` is the learner's


@inline
def _reply(table: Entry, game: GameRow, side: int, streams: Seeds, row: int) -> None:
    """It makes the same choices as the agent `random`."""
    while game.ending == PLAYING and game.side != side:
        seed = quick_word(draw(streams, row))
        apply(table, game, random_action(game, seed))


@kernel
def reply_at_random(tables: Array, games: GameArray, sides: Array, streams: Seeds, rows: Rows) -> None:
    for index in range(len(rows)):
        row = rows[index]
        _reply(tables[0], games[row], sides[row], streams, row)


@kernel
def one_round_against_random(
    tables: Array,
    games: GameArray,
    action: int,
    sides: Array,
    streams: Array,
    flat: Observations,
    mask: Masks,
) -> bool:
    table = tables[0]
    game = games[0]
    play(table, game, action)
    _reply(table, game, sides[0], streams[0], 0)
    encode_one(table, game, flat, mask)
    return bool(game.ending != PLAYING)
