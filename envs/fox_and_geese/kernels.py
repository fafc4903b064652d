"""The rules of Fox and Geese as compiled functions: for one game, as observations, and for a batch.

The 33 holes lie on an 8 by 8 grid of squares, and bit `8 * row + column` of a bitboard is a square. So a
shift by 8 moves every piece down a row, and a shift by 1 moves it right. The actions are numbered: the
steps, the captures, `pass`, and then adding a goose on each home hole.
"""

import numpy as np

from marblegym.envs.core.arrays import NOBODY as NOBODY
from marblegym.envs.core.arrays import (
    Actions,
    Array,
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
    draw,
    draw_quickly,
    gather,
    lowest_bit,
    nth_bit,
    only_if,
    packer,
    popcount,
    scramble,
    spread,
)
from marblegym.envs.core.boards import CROSS33, DIRECTIONS, NEIGHBOURS, Move
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import OPENING_ATTEMPTS

GEESE, FOX = 0, 1
SIDES = ("geese", "fox")
# A phase's lowest bit is the side that acts.
FLOCK_MOVES, FOX_MOVES, HUFF, CHAIN = range(4)
SIDE_OF_PHASE = (GEESE, FOX, GEESE, FOX)
PLAYING, NEST_ROBBED, FOX_TRAPPED, GEESE_CAPTURED, ESCAPED, GEESE_BLOCKED, TURN_LIMIT, FORFEITED = range(8)
REASONS = (
    None,
    "nest_robbed",
    "fox_trapped",
    "geese_captured",
    "escaped",
    "geese_blocked",
    "turn_limit",
    "illegal_action",
)
WINNER_OF_ENDING = np.array([NOBODY, FOX, GEESE, FOX, GEESE, FOX, NOBODY, NOBODY], np.int8)
CAPTURES_TO_WIN = 12
EGG_POINTS = 7
SHUTTLE_LIMIT = 3
MAX_CAPTURED = 60  # in a loaded position; one more chain still fits in int8
MAX_CHOICES = 52  # each of the board's 52 edges carries at most one legal step

GAME = np.dtype(
    [
        ("flock", np.int64),  # the geese and the egg
        ("egg", np.int64),  # 0 in the plain game
        ("fox", np.int64),
        ("home", np.int64),  # where a goose may be added; 0 without huffing
        # The legal actions as sets of target squares. The flock has one each for down, left and right;
        # the fox, and geese who huff, need only the first.
        ("targets", np.int64, 3),
        ("turns", np.int32),
        ("max_turns", np.int32),
        ("last_step", np.int16, 2),  # by side: the action of its last step
        ("shuttles", np.int8, 2),  # by side: steps in a row between those two holes, at most 3
        ("last_action", np.int16),
        ("captured", np.int8),
        ("phase", np.int8),
        ("ending", np.int8),
    ],
    align=True,
)

# The board

HOLES = 33
SQUARE_OF_HOLE = np.array([8 * row + column for row, column in CROSS33.cells], np.int64)
BOARD = sum(1 << int(square) for square in SQUARE_OF_HOLE)
HOLE_OF_SQUARE = np.zeros(64, np.int8)
HOLE_OF_SQUARE[SQUARE_OF_HOLE] = np.arange(len(CROSS33))
MIRROR = np.array([CROSS33.index[row, 6 - column] for row, column in CROSS33.cells])  # by hole
LAST_ROW = BOARD >> 48 << 48
LAST_TWO_ROWS = BOARD >> 40 << 40
_LINE_SHIFTS = (1, 7, 8, 9)  # to the next square in a row, a diagonal, a column and the other diagonal
to_holes = packer(BOARD)  # closes the gaps between the rows, so that bit i is hole i

# The actions

# Steps are ordered by direction (up, left, right, down), so a set of targets packs straight into a mask.
STEPS = [
    Move(origin, None, target)
    for direction in DIRECTIONS["square"]
    for origin, target in CROSS33.lines(2, (direction,))
]
STEPS_EACH_WAY = len(STEPS) // 4
_CAPTURES = [Move(*line) for line in CROSS33.lines(3, NEIGHBOURS)]
# Adding a goose comes after these, so that they have the same numbers under every variation.
FIXED_MOVES = (*STEPS, *_CAPTURES, Move())
FIRST_CAPTURE = len(STEPS)
PASS = len(FIXED_MOVES) - 1
FIRST_ADDITION = PASS + 1
PASS_SQUARE = 63  # off the board; stands for `pass` among the squares that a side may choose
_PASS_BIT = -(1 << PASS_SQUARE)


def _squares(holes: list[int | None]) -> Array:
    return np.array([PASS_SQUARE if hole is None else SQUARE_OF_HOLE[hole] for hole in holes], np.int8)


ORIGIN = _squares([move.origin for move in FIXED_MOVES])
OVER = _squares([move.over for move in FIXED_MOVES])
TARGET = _squares([move.target for move in FIXED_MOVES])
ACTION_BETWEEN = np.full((64, 64), PASS, np.int16)  # indexed by origin and target square
ACTION_BETWEEN[ORIGIN, TARGET] = np.arange(len(FIXED_MOVES))
_REVERSE = ACTION_BETWEEN[TARGET, ORIGIN]  # by action

_STEP_SHIFTS = (-8, -1, 1, 8)  # from a step's origin to its target: up, left, right, down
_STEP_ORIGIN = ORIGIN[:FIRST_CAPTURE]
_STEP_TARGET = TARGET[:FIRST_CAPTURE]
_DIRECTION = np.array([_STEP_SHIFTS.index(shift) for shift in _STEP_TARGET - _STEP_ORIGIN], np.int8)
_MIRRORED_SQUARE = SQUARE_OF_HOLE[MIRROR[HOLE_OF_SQUARE]]
_MIRRORED_STEP = ACTION_BETWEEN[_MIRRORED_SQUARE[_STEP_ORIGIN], _MIRRORED_SQUARE[_STEP_TARGET]]
# From the squares that steps in one direction reach, to one bit for each of those actions.
_pack_up = packer(BOARD & BOARD >> 8)
_pack_left = packer(BOARD & BOARD >> 1)
_pack_right = packer(BOARD & BOARD << 1)
_pack_down = packer(BOARD & BOARD << 8)

# A "way" is an index into `game.targets`.
_DOWN, _LEFT, _RIGHT = range(3)
_TO_ORIGIN = np.array([-8, 1, -1])  # by way: from the target of the flock's step
_WAY = np.select([ORIGIN - TARGET == 1, ORIGIN - TARGET == -1], [_LEFT, _RIGHT], _DOWN)  # by action
_WAYS_IN_ACTION_ORDER = (_LEFT, _RIGHT, _DOWN)

# The flat observation has four boards: the geese, the egg, the fox, and the target of the flock's last step.
# Then come flags for the phase, for the captures, and for each side's shuttling.
_STATUS_OFFSET = 4 * HOLES
_PHASE_FLAGS = 4
_CAPTURE_FLAGS = 24
_DIRECTION_FLAGS = 4
_SHUTTLE_FLAGS = _DIRECTION_FLAGS + SHUTTLE_LIMIT
_STATUS_FLAGS = _PHASE_FLAGS + _CAPTURE_FLAGS + 2 * _SHUTTLE_FLAGS
FLAT_HIGH = np.ones(_STATUS_OFFSET + _STATUS_FLAGS, np.int8)
# The planes are eight of flags, one with the number captured, and three with the counts of shuttling.
PLANES_HIGH = np.array([1] * 8 + [127] + [SHUTTLE_LIMIT] * 3, np.int8).repeat(7 * 7).reshape(-1, 7, 7)

# In a key, a side's shuttling is none, or a count and its last step. The fox's step needs only a direction.
_FLOCK_SHUTTLES = 1 + SHUTTLE_LIMIT * FIRST_CAPTURE
_FOX_SHUTTLES = 1 + SHUTTLE_LIMIT * len(_STEP_SHIFTS)


# Sets of squares


@inline
def mirrored(squares: int) -> int:
    """Left for right. Each byte is reversed by halves, pairs and bits; a shift drops the spare column."""
    squares = squares >> 4 & 0x0F0F0F0F0F0F0F | (squares & 0x0F0F0F0F0F0F0F) << 4
    squares = squares >> 2 & 0x33333333333333 | (squares & 0x33333333333333) << 2
    squares = squares >> 1 & 0x55555555555555 | (squares & 0x55555555555555) << 1
    return squares >> 1


@inline
def neighbours(squares: int) -> int:
    return (squares << 8 | squares >> 8 | squares << 1 | squares >> 1) & BOARD


@inline
def empty_squares(game: GameRow) -> int:
    return int(BOARD & ~(game.flock | game.fox))


@inline
def landings(fox: int, flock: int) -> int:
    """Where a capture can land: the empty squares directly beyond an adjacent piece, in eight directions."""
    beyond = 0
    for shift in _LINE_SHIFTS:
        beyond |= (fox << shift & flock) << shift | (fox >> shift & flock) >> shift
    return beyond & BOARD & ~flock


@inline
def capturing_squares(flock: int) -> int:
    """`landings` the other way round: the empty squares from which a fox could capture."""
    empty = BOARD & ~flock
    origins = 0
    for shift in _LINE_SHIFTS:
        origins |= (empty >> shift & flock) >> shift | (empty << shift & flock) << shift
    return origins & empty


@inline
def fox_targets(game: GameRow) -> int:
    return int(neighbours(game.fox) & ~game.flock | landings(game.fox, game.flock))


@inline
def flock_targets(game: GameRow) -> tuple[int, int, int]:
    """The squares that the flock can reach by a step down, left and right."""
    empty = empty_squares(game)
    return game.flock << 8 & empty, game.flock >> 1 & empty, game.flock << 1 & empty


# The legal actions of one game


@inline
def side_to_act(game: GameRow) -> int:
    return int(game.phase & 1)


@inline
def count_actions(game: GameRow) -> int:
    return int(popcount(game.targets[0]) + popcount(game.targets[1]) + popcount(game.targets[2]))


@inline
def action_to(game: GameRow, way: int, square: int) -> int:
    """The action that reaches `square`, which is one of `game.targets[way]`."""
    origin = only_if(game.phase == FLOCK_MOVES, square + _TO_ORIGIN[way])
    origin |= only_if(side_to_act(game) == FOX, lowest_bit(game.fox))
    adds_a_goose = (game.phase == HUFF) & (square != PASS_SQUARE)
    earlier_squares = (1 << square) - 1
    addition = FIRST_ADDITION + popcount(game.home & earlier_squares)
    return only_if(adds_a_goose, addition) | only_if(
        not adds_a_goose, ACTION_BETWEEN[origin & 63, square & 63]
    )


@kernel
def list_actions(game: GameRow, actions: Actions) -> int:
    """Write the legal actions into `actions` and return their number."""
    count = 0
    for way in range(3):
        squares = game.targets[way]
        while squares:
            actions[count] = action_to(game, way, lowest_bit(squares))
            count += 1
            squares &= squares - 1
    return count


@inline
def write_mask(game: GameRow, mask: Masks) -> None:
    """Steps, which are most actions, are packed without a loop."""
    first = game.targets[0]
    fox = only_if(game.phase == FOX_MOVES, game.fox)  # none if it may not step
    up = first & (fox >> 8)
    down = first & (fox << 8 | only_if(game.phase == FLOCK_MOVES, -1))
    left = game.targets[_LEFT] | first & (fox >> 1)
    right = game.targets[_RIGHT] | first & (fox << 1)
    half = 2 * STEPS_EACH_WAY
    spread(_pack_up(up) | _pack_left(left) << STEPS_EACH_WAY, half, mask, 0)
    spread(_pack_right(right) | _pack_down(down) << STEPS_EACH_WAY, half, mask, half)
    # The captures, the pass and the additions are cleared, and the legal ones set one by one.
    for offset in range(FIRST_CAPTURE, FIRST_ADDITION, 64):
        spread(0, min(64, FIRST_ADDITION - offset), mask, offset)
    spread(0, len(mask) - FIRST_ADDITION, mask, FIRST_ADDITION)
    others = first & ~(down | neighbours(fox))
    while others:
        mask[action_to(game, 0, lowest_bit(others))] = 1
        others &= others - 1


@inline
def target_square(game: GameRow, action: int) -> int:
    return int(TARGET[action]) if action <= PASS else nth_bit(game.home, action - FIRST_ADDITION)


@inline
def is_legal(game: GameRow, action: int) -> bool:
    square = target_square(game, action)
    way = only_if(game.phase == FLOCK_MOVES, _WAY[min(action, PASS)])
    can_be_reached = game.targets[way & 3] >> square & 1
    return bool(can_be_reached & (action_to(game, way, square) == action))


@inline
def random_action(game: GameRow, seed: int) -> int:
    """A uniform legal action, or 0 if there is none, found without a branch."""
    in_first = popcount(game.targets[0])
    in_second = popcount(game.targets[1])
    count = count_actions(game)
    rank = below(seed, count)
    past_first = rank >= in_first
    past_second = rank >= in_first + in_second
    rank -= only_if(past_first, in_first) + only_if(past_second, in_second)
    way = int(past_first) + int(past_second)
    square = nth_bit(game.targets[way], rank)
    return only_if(count > 0, action_to(game, way, square))


# Playing one game


@inline
def _offer(game: GameRow, first: int, left: int, right: int) -> None:
    """Set the legal actions."""
    game.targets[0] = first
    game.targets[_LEFT] = left
    game.targets[_RIGHT] = right


@inline
def _finish(game: GameRow, ending: int) -> None:
    game.ending = ending
    _offer(game, 0, 0, 0)


@inline
def _ban_shuttle(game: GameRow, side: int) -> None:
    """After three steps between two holes, the step back is illegal, unless it is the only action."""
    if game.shuttles[side] == SHUTTLE_LIMIT and count_actions(game) > 1:
        last = game.last_step[side]
        way = 0 if side == FOX else _WAY[_REVERSE[last]]
        game.targets[way] &= ~(1 << ORIGIN[last])


@inline
def decide_ending(game: GameRow) -> None:
    """Find the legal actions of an unfinished game, and end it if it is over before the next one."""
    enough_captured = game.captured >= CAPTURES_TO_WIN
    if game.phase == FOX_MOVES:
        _offer(game, fox_targets(game), 0, 0)
        _ban_shuttle(game, FOX)
        if game.targets[0] == 0:
            _finish(game, FOX_TRAPPED)
        elif enough_captured:
            _finish(game, GEESE_CAPTURED)
        elif game.flock & LAST_TWO_ROWS == LAST_TWO_ROWS and game.egg & LAST_ROW:
            _finish(game, ESCAPED)
    elif game.phase == FLOCK_MOVES:
        down, left, right = flock_targets(game)
        _offer(game, down, left, right)
        _ban_shuttle(game, GEESE)
        if down | left | right == 0:
            _finish(game, GEESE_CAPTURED if enough_captured else GEESE_BLOCKED)
    elif game.phase == HUFF:
        _offer(game, game.home & empty_squares(game) | _PASS_BIT, 0, 0)
    else:
        _offer(game, landings(game.fox, game.flock) | _PASS_BIT, 0, 0)
    if game.turns >= game.max_turns and game.ending == PLAYING:
        _finish(game, TURN_LIMIT)


@inline
def _count_shuttle(game: GameRow, side: int, action: int) -> None:
    back = action == _REVERSE[game.last_step[side]]
    game.shuttles[side] = min(only_if(back, game.shuttles[side]) + 1, SHUTTLE_LIMIT)
    game.last_step[side] = action


@inline
def _end_fox_turn(game: GameRow, passed_up_a_capture: bool) -> None:
    game.turns += 1
    game.phase = HUFF if passed_up_a_capture and game.home & empty_squares(game) else FLOCK_MOVES


@inline
def _capture(game: GameRow, action: int) -> None:
    victim = 1 << OVER[action]
    game.fox = 1 << TARGET[action]
    game.flock ^= victim
    game.shuttles[FOX] = 0
    game.last_step[FOX] = 0
    if victim == game.egg:
        game.egg = 0
        _finish(game, NEST_ROBBED)
        return
    game.captured += 1
    if landings(game.fox, game.flock):
        game.phase = CHAIN
    else:
        _end_fox_turn(game, False)


@inline
def step_flock(game: GameRow, action: int) -> None:
    """Play a step of the flock. The caller must then call `decide_ending`."""
    origin = 1 << ORIGIN[action]
    target = 1 << TARGET[action]
    game.flock ^= origin | target
    game.egg ^= only_if(game.egg == origin, origin | target)
    _count_shuttle(game, GEESE, action)
    game.last_action = action
    game.turns += 1
    game.phase = FOX_MOVES


@inline
def apply(game: GameRow, action: int) -> None:
    """Play an action that is known to be legal."""
    game.last_action = action
    if game.phase == FLOCK_MOVES:
        step_flock(game, action)
    elif game.phase == HUFF:
        if action != PASS:
            game.flock |= 1 << target_square(game, action)
        game.phase = FLOCK_MOVES
    elif action == PASS:
        _end_fox_turn(game, True)
    elif action >= FIRST_CAPTURE:
        _capture(game, action)
    else:
        could_capture = landings(game.fox, game.flock) != 0
        game.fox = 1 << TARGET[action]
        _count_shuttle(game, FOX, action)
        _end_fox_turn(game, could_capture)
    if game.ending == PLAYING:
        decide_ending(game)


@inline
def play(game: GameRow, action: int) -> None:
    """Play any action of the action space. An illegal one forfeits the game."""
    if is_legal(game, action):
        apply(game, action)
    else:
        _finish(game, FORFEITED)


@inline
def winner(game: GameRow) -> int:
    if game.ending == FORFEITED:
        return 1 - side_to_act(game)
    return int(WINNER_OF_ENDING[game.ending])


@inline
def points(game: GameRow, side: int) -> int:
    """The fox scores the pieces captured, and the flock those on the board."""
    if side == FOX:
        return int(game.captured + EGG_POINTS * (game.ending == NEST_ROBBED))
    return int(popcount(game.flock) + (EGG_POINTS - 1) * (game.egg != 0))


@inline
def reward_for(game: GameRow, side: int, by_points: bool) -> float:
    if game.ending == PLAYING:
        return 0.0
    winning_side = winner(game)
    has_forfeited = game.ending == FORFEITED and winning_side != side
    if by_points and not has_forfeited:
        return float(points(game, side))
    if winning_side == NOBODY:
        return 0.0
    return 1.0 if winning_side == side else -1.0


# Observations, whose layout docs/fox-and-geese.md gives, and keys


@inline
def _shuttle_flags(game: GameRow, side: int) -> int:
    """Four flags for the direction of the side's last step, and three for how often it has shuttled."""
    count = game.shuttles[side]
    direction_flags = (count > 0) << _DIRECTION[game.last_step[side]]
    count_flags = (1 << count) - 1
    return int(direction_flags | count_flags << _DIRECTION_FLAGS)


@inline
def write_flat(game: GameRow, flat: Observations) -> None:
    stepped_to = (game.shuttles[GEESE] > 0) << TARGET[game.last_step[GEESE]]
    spread(to_holes(game.flock & ~game.egg), HOLES, flat, 0)
    spread(to_holes(game.egg), HOLES, flat, HOLES)
    spread(to_holes(game.fox), HOLES, flat, 2 * HOLES)
    spread(to_holes(stepped_to), HOLES, flat, 3 * HOLES)
    captured = (1 << min(game.captured, _CAPTURE_FLAGS)) - 1
    shuttles = _shuttle_flags(game, GEESE) | _shuttle_flags(game, FOX) << _SHUTTLE_FLAGS
    status = 1 << game.phase | captured << _PHASE_FLAGS | shuttles << (_PHASE_FLAGS + _CAPTURE_FLAGS)
    spread(status, _STATUS_FLAGS, flat, _STATUS_OFFSET)


@kernel
def encode_flat(games: GameArray, flats: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        write_flat(games[row], flats[row])
        write_mask(games[row], masks[row])


@kernel
def encode_planes(games: GameArray, planes: Observations, masks: Masks) -> None:
    for row in range(len(games)):
        game = games[row]
        flock_step, fox_step = game.last_step[GEESE], game.last_step[FOX]
        # For each plane: some squares, where -1 is all, and their value. `+ 0` makes every value an int64.
        layers = (
            (game.flock & ~game.egg, 1),
            (game.egg, 1),
            (game.fox, 1),
            (BOARD, 1),
            (-1, int(game.phase == FLOCK_MOVES)),
            (-1, int(game.phase == FOX_MOVES)),
            (-1, int(game.phase == HUFF)),
            (-1, int(game.phase == CHAIN)),
            (-1, game.captured + 0),
            (1 << ORIGIN[flock_step], game.shuttles[GEESE] + 0),
            (1 << TARGET[flock_step], game.shuttles[GEESE] + 0),
            (1 << ORIGIN[fox_step], game.shuttles[FOX] + 0),
        )
        for plane, (squares, value) in enumerate(layers):
            for y in range(7):
                for x in range(7):
                    planes[row, plane, y, x] = value * (squares >> (8 * y + x) & 1)
        write_mask(game, masks[row])


@inline
def _read_squares(flat: Observations, board_number: int) -> int:
    squares = 0
    for hole in range(HOLES):
        squares |= (flat[board_number * HOLES + hole] != 0) << SQUARE_OF_HOLE[hole]
    return squares


@inline
def _count_flags(flat: Observations, offset: int, count: int) -> int:
    """How many flags in a row are set, from `offset` on."""
    return int(lowest_bit(~gather(flat, offset, count)))


@kernel
def decode_flat(flats: Observations, games: GameArray) -> None:
    """Set `games`, copies of the start, to the positions that unfinished games' observations show."""
    for row in range(len(games)):
        game = games[row]
        flat = flats[row]
        game.egg = _read_squares(flat, 1)
        game.fox = _read_squares(flat, 2)
        game.flock = _read_squares(flat, 0) | game.egg
        game.phase = lowest_bit(gather(flat, _STATUS_OFFSET, _PHASE_FLAGS)) & 3
        game.captured = _count_flags(flat, _STATUS_OFFSET + _PHASE_FLAGS, _CAPTURE_FLAGS)
        for side, stepped_to in enumerate((_read_squares(flat, 3), game.fox)):
            offset = _STATUS_OFFSET + _PHASE_FLAGS + _CAPTURE_FLAGS + _SHUTTLE_FLAGS * side
            direction = lowest_bit(gather(flat, offset, _DIRECTION_FLAGS)) & 3
            target = lowest_bit(stepped_to) & 63
            origin = (target - _STEP_SHIFTS[direction]) & 63
            step = ACTION_BETWEEN[origin, target]
            count = _count_flags(flat, offset + _DIRECTION_FLAGS, SHUTTLE_LIMIT)
            game.shuttles[side] = count if step < FIRST_CAPTURE else 0
            game.last_step[side] = step if game.shuttles[side] else 0
        decide_ending(game)


@inline
def position_key(game: GameRow, mirror: bool) -> int:
    """The flock takes 33 bits, and the rest is a mixed-radix number that fits the other 31."""
    flock, egg, fox = game.flock, game.egg, game.fox
    flock_step, fox_step = game.last_step[GEESE], game.last_step[FOX]
    if mirror:
        flock, egg, fox = mirrored(flock), mirrored(egg), mirrored(fox)
        flock_step, fox_step = _MIRRORED_STEP[flock_step], _MIRRORED_STEP[fox_step]
    flock_count, fox_count = game.shuttles[GEESE], game.shuttles[FOX]
    flock_shuttle = only_if(flock_count > 0, SHUTTLE_LIMIT * flock_step + flock_count)
    fox_shuttle = only_if(fox_count > 0, SHUTTLE_LIMIT * _DIRECTION[fox_step] + fox_count)
    egg_hole = min(lowest_bit(to_holes(egg)), HOLES)  # `HOLES` for no egg
    rest = game.captured * _PHASE_FLAGS + game.phase
    rest = rest * HOLES + lowest_bit(to_holes(fox))
    rest = rest * (HOLES + 1) + egg_hole
    rest = rest * _FLOCK_SHUTTLES + flock_shuttle
    rest = rest * _FOX_SHUTTLES + fox_shuttle
    return int(rest << HOLES | to_holes(flock))


@kernel
def fill_keys(games: GameArray, fold_mirror: bool, keys: Keys) -> None:
    for row in range(len(games)):
        key = position_key(games[row], False)
        keys[row] = min(key, position_key(games[row], True)) if fold_mirror else key


# A batch of games


@kernel
def play_all(games: GameArray, actions: Actions, was_playing: Array) -> None:
    for row in range(len(games)):
        was_playing[row] = games[row].ending == PLAYING
        if was_playing[row]:
            play(games[row], actions[row])


@kernel
def settle_all(
    by_points: bool, games: GameArray, was_playing: Array, rewards: Array, terminated: Array, truncated: Array
) -> None:
    """Both sides' rewards, and the flags, for the games that have just ended."""
    for row in range(len(games)):
        game = games[row]
        ended = was_playing[row] and game.ending != PLAYING
        rewards[row, GEESE] = reward_for(game, GEESE, by_points) if ended else 0.0
        rewards[row, FOX] = reward_for(game, FOX, by_points) if ended else 0.0
        truncated[row] = ended and game.ending == TURN_LIMIT
        terminated[row] = ended and game.ending != TURN_LIMIT


@kernel
def step_one(games: GameArray, action: int, flat: Observations, mask: Masks) -> int:
    """A whole step of a single env in one call. Returns the side that acts next, or NOBODY at the end."""
    game = games[0]
    play(game, action)
    write_flat(game, flat)
    write_mask(game, mask)
    return side_to_act(game) if game.ending == PLAYING else NOBODY


@kernel
def successors(action_count: int, games: GameArray, actions: Actions, after: GameArray) -> bool:
    """See `Rules.fill_successors`."""
    for row in range(len(games)):
        if not 0 <= actions[row] < action_count:
            return False
        after[row] = games[row]
        if games[row].ending == PLAYING:
            if not is_legal(games[row], actions[row]):
                return False
            apply(after[row], actions[row])
    return True


@kernel
def count_children(games: GameArray) -> int:
    count = 0
    for row in range(len(games)):
        count += count_actions(games[row])
    return count


@inline
def _sort(numbers: Array) -> None:
    """An insertion sort without a branch, for a few numbers."""
    for end in range(1, len(numbers)):
        for index in range(end, 0, -1):
            low, high = numbers[index - 1], numbers[index]
            numbers[index - 1], numbers[index] = min(low, high), max(low, high)


@kernel
def expand_all(games: GameArray, parents: Rows, actions: Actions, children: GameArray) -> None:
    """Most children are steps of the flock, whose own loop lets the compiler drop the tests of the phase."""
    count = 0
    for row in range(len(games)):
        game = games[row]
        if game.phase == FLOCK_MOVES:
            for way in _WAYS_IN_ACTION_ORDER:
                squares = game.targets[way]
                while squares:
                    action = action_to(game, way, lowest_bit(squares))
                    parents[count] = row
                    actions[count] = action
                    children[count] = game
                    step_flock(children[count], action)
                    decide_ending(children[count])
                    count += 1
                    squares &= squares - 1
        else:
            choices = list_actions(game, actions[count:])
            own_actions = actions[count : count + choices]
            _sort(own_actions)
            for action in own_actions:
                parents[count] = row
                children[count] = game
                apply(children[count], action)
                count += 1


@kernel
def winners_all(games: GameArray, winners: Players) -> None:
    for row in range(len(games)):
        winners[row] = winner(games[row])


@kernel
def sample_all(games: GameArray, streams: Seeds, actions: Actions) -> None:
    for row in range(len(games)):
        actions[row] = random_action(games[row], draw_quickly(streams, row))


@kernel
def decide_endings(games: GameArray) -> None:
    for row in range(len(games)):
        if games[row].ending == PLAYING:
            decide_ending(games[row])


@kernel
def report_rows(
    games: GameArray, rows: Rows, places: Rows, scores: Array, forfeits: Array, endings: Array
) -> None:
    """Write points and forfeits to the columns `places`, and each game's winner and ending to `endings`."""
    for index in range(len(rows)):
        game = games[rows[index]]
        place = places[index]
        scores[GEESE, place] = points(game, GEESE)
        scores[FOX, place] = points(game, FOX)
        forfeits[place] = game.ending == FORFEITED
        endings[0, index] = winner(game)
        endings[1, index] = game.ending


@kernel
def open_all(start: Array, turns: int, seeds: Seeds, games: GameArray) -> None:
    """Play `turns` random turns from the start, again if they finish the game."""
    for row in range(len(games)):
        seed = seeds[row]
        for _ in range(OPENING_ATTEMPTS):
            games[row] = start[0]
            game = games[row]
            while game.ending == PLAYING and game.turns < start[0].turns + turns:
                seed = scramble(seed)
                apply(game, random_action(game, seed))
            if game.ending == PLAYING:
                break


# Rounds of a single-agent env: the learner's action for its `side`, and a random opponent's replies


@inline
def _play_round(game: GameRow, action: int, side: int, streams: Seeds, row: int) -> None:
    play(game, action)
    while game.ending == PLAYING and side_to_act(game) != side:
        apply(game, random_action(game, draw(streams, row)))


@kernel
def rounds_against_random(
    games: GameArray, actions: Actions, sides: Array, streams: Seeds, was_playing: Array
) -> None:
    for row in range(len(games)):
        was_playing[row] = games[row].ending == PLAYING
        if was_playing[row]:
            _play_round(games[row], actions[row], sides[row], streams, row)


@kernel
def one_round_against_random(
    games: GameArray, action: int, sides: Array, streams: Array, flat: Observations, mask: Masks
) -> bool:
    game = games[0]
    _play_round(game, action, sides[0], streams[0], 0)
    write_flat(game, flat)
    write_mask(game, mask)
    return bool(game.ending != PLAYING)
