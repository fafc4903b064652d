"""The rules of Fox and Geese, as functions of one game."""

import numpy as np

from marblegym.envs.core.arrays import Actions, Masks, State
from marblegym.envs.core.bits import below, nth_bit, only_if, spread
from marblegym.envs.core.instructions import lowest_bit, packer, popcount
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import state as t

MAX_CHOICES = 52  # each of the board's 52 edges carries at most one legal step
_PASS_BIT = -(1 << t.PASS_SQUARE)
_TO_ORIGIN = np.array([-8, 1, -1])  # from the target of a step down, left or right
_LANE = (t.ORIGIN - t.TARGET == 1) + 2 * (t.ORIGIN - t.TARGET == -1)
_REVERSE = t.ACTION_BETWEEN[t.TARGET, t.ORIGIN]
_pack_up, _pack_left, _pack_right, _pack_down = (
    packer(t.BOARD & moved) for moved in (t.BOARD >> 8, t.BOARD >> 1, t.BOARD << 1, t.BOARD << 8)
)


@inline
def side_to_act(game: State) -> int:
    return int(game.phase & 1)


@inline
def mirrored(squares: int) -> int:
    """Reverse each byte by swapping halves, pairs and bits; the shift drops the spare column."""
    squares = squares >> 4 & 0x0F0F0F0F0F0F0F | (squares & 0x0F0F0F0F0F0F0F) << 4
    squares = squares >> 2 & 0x33333333333333 | (squares & 0x33333333333333) << 2
    return (squares >> 1 & 0x55555555555555 | (squares & 0x55555555555555) << 1) >> 1


@inline
def neighbours(squares: int) -> int:
    return (squares << 8 | squares >> 8 | squares << 1 | squares >> 1) & t.BOARD


@inline
def empty_squares(game: State) -> int:
    return int(t.BOARD & ~(game.flock | game.fox))


@inline
def landings(fox: int, flock: int) -> int:
    """Where a capture can land: the empty squares directly beyond an adjacent piece, in eight directions."""
    beyond = 0
    for shift in (1, 7, 8, 9):
        beyond |= (fox << shift & flock) << shift | (fox >> shift & flock) >> shift
    return beyond & t.BOARD & ~flock


@inline
def capturing_squares(flock: int) -> int:
    """`landings` the other way round: the empty squares from which a fox could capture."""
    empty, origins = t.BOARD & ~flock, 0
    for shift in (1, 7, 8, 9):
        origins |= (empty >> shift & flock) >> shift | (empty << shift & flock) << shift
    return origins & empty


@inline
def fox_targets(game: State) -> int:
    return int(neighbours(game.fox) & ~game.flock | landings(game.fox, game.flock))


@inline
def flock_targets(game: State) -> tuple[int, int, int]:
    """The squares that the flock can reach by a step down, left and right."""
    empty = empty_squares(game)
    return game.flock << 8 & empty, game.flock >> 1 & empty, game.flock << 1 & empty


@inline
def count_actions(game: State) -> int:
    return int(popcount(game.lanes[0]) + popcount(game.lanes[1]) + popcount(game.lanes[2]))


@inline
def action_to(game: State, lane: int, square: int) -> int:
    """The action that reaches `square` in set number `lane` of `game.lanes`."""
    origin = only_if(game.phase == t.FLOCK_MOVES, square + _TO_ORIGIN[lane])
    origin |= only_if(side_to_act(game) == t.FOX, lowest_bit(game.fox))
    adds = (game.phase == t.HUFF) & (square != t.PASS_SQUARE)
    addition = t.FIRST_ADDITION + popcount(game.home & ((1 << square) - 1))
    return only_if(adds, addition) | only_if(not adds, t.ACTION_BETWEEN[origin & 63, square & 63])


@kernel
def list_actions(game: State, actions: Actions) -> int:
    """Write the legal actions into `actions` and return their number."""
    count = 0
    for lane in range(3):
        squares = game.lanes[lane]
        while squares:
            actions[count] = action_to(game, lane, lowest_bit(squares))
            count += 1
            squares &= squares - 1
    return count


@inline
def write_mask(game: State, mask: Masks) -> None:
    """Steps, which are most actions, are packed without a loop."""
    first, fox = game.lanes[0], only_if(game.phase == t.FOX_MOVES, game.fox)
    up, down = first & fox >> 8, first & (fox << 8 | only_if(game.phase == t.FLOCK_MOVES, -1))
    left, right = game.lanes[1] | first & fox >> 1, game.lanes[2] | first & fox << 1
    half = 2 * t.STEPS_EACH_WAY
    spread(_pack_up(up) | _pack_left(left) << t.STEPS_EACH_WAY, half, mask, 0)
    spread(_pack_right(right) | _pack_down(down) << t.STEPS_EACH_WAY, half, mask, half)
    for offset in range(t.FIRST_CAPTURE, t.FIRST_ADDITION, 64):
        spread(0, min(64, t.FIRST_ADDITION - offset), mask, offset)
    spread(0, len(mask) - t.FIRST_ADDITION, mask, t.FIRST_ADDITION)
    others = first & ~(down | neighbours(fox))
    while others:
        mask[action_to(game, 0, lowest_bit(others))] = 1
        others &= others - 1


@inline
def target_square(game: State, action: int) -> int:
    return int(t.TARGET[action]) if action <= t.PASS else nth_bit(game.home, action - t.FIRST_ADDITION)


@inline
def is_legal(game: State, action: int) -> bool:
    square, lane = (
        target_square(game, action),
        only_if(game.phase == t.FLOCK_MOVES, _LANE[min(action, t.PASS)]),
    )
    return bool((game.lanes[lane & 3] >> square & 1) & (action_to(game, lane, square) == action))


@inline
def random_action(game: State, seed: int) -> int:
    in_first, in_second, count = popcount(game.lanes[0]), popcount(game.lanes[1]), count_actions(game)
    rank = below(seed, count)
    past_first, past_second = rank >= in_first, rank >= in_first + in_second
    rank -= only_if(past_first, in_first) + only_if(past_second, in_second)
    lane = int(past_first) + int(past_second)
    return only_if(count > 0, action_to(game, lane, nth_bit(game.lanes[lane], rank)))


@inline
def _offer(game: State, first: int, left: int, right: int) -> None:
    game.lanes[0], game.lanes[1], game.lanes[2] = first, left, right


@inline
def _finish(game: State, ending: int) -> None:
    game.ending = ending
    _offer(game, 0, 0, 0)


@inline
def _ban_shuttle(game: State, side: int) -> None:
    if game.shuttles[side] == t.SHUTTLE_LIMIT and count_actions(game) > 1:
        last = game.last_step[side]
        lane = 0 if side == t.FOX else _LANE[_REVERSE[last]]
        game.lanes[lane] &= ~(1 << t.ORIGIN[last])


@inline
def judge(game: State) -> None:
    """Find the legal actions of an unfinished game, and end it if it is over before the next one."""
    enough = game.captured >= t.CAPTURES_TO_WIN
    if game.phase == t.FOX_MOVES:
        _offer(game, fox_targets(game), 0, 0)
        _ban_shuttle(game, t.FOX)
        if game.lanes[0] == 0:
            _finish(game, t.FOX_TRAPPED)
        elif enough:
            _finish(game, t.GEESE_CAPTURED)
        elif game.flock & t.LAST_TWO_ROWS == t.LAST_TWO_ROWS and game.egg & t.LAST_ROW:
            _finish(game, t.ESCAPED)
    elif game.phase == t.FLOCK_MOVES:
        down, left, right = flock_targets(game)
        _offer(game, down, left, right)
        _ban_shuttle(game, t.GEESE)
        if down | left | right == 0:
            _finish(game, t.GEESE_CAPTURED if enough else t.GEESE_BLOCKED)
    elif game.phase == t.HUFF:
        _offer(game, game.home & empty_squares(game) | _PASS_BIT, 0, 0)
    else:
        _offer(game, landings(game.fox, game.flock) | _PASS_BIT, 0, 0)
    if game.turns >= game.max_turns and game.ending == t.PLAYING:
        _finish(game, t.TURN_LIMIT)


@inline
def _count_shuttle(game: State, side: int, action: int) -> None:
    back = action == _REVERSE[game.last_step[side]]
    game.shuttles[side] = min(only_if(back, game.shuttles[side]) + 1, t.SHUTTLE_LIMIT)
    game.last_step[side] = action


@inline
def _end_fox_turn(game: State, huffed: bool) -> None:
    game.turns += 1
    game.phase = t.HUFF if huffed and game.home & empty_squares(game) else t.FLOCK_MOVES


@inline
def _capture(game: State, action: int) -> None:
    victim = 1 << t.OVER[action]
    game.fox = 1 << t.TARGET[action]
    game.flock ^= victim
    game.shuttles[t.FOX] = 0
    game.last_step[t.FOX] = 0
    if victim == game.egg:
        game.egg = 0
        _finish(game, t.NEST_ROBBED)
        return
    game.captured += 1
    if landings(game.fox, game.flock):
        game.phase = t.CHAIN
    else:
        _end_fox_turn(game, False)


@inline
def step_flock(game: State, action: int) -> None:
    """`apply` for a step of the flock, but for `judge`."""
    origin, target = 1 << t.ORIGIN[action], 1 << t.TARGET[action]
    game.flock ^= origin | target
    game.egg ^= only_if(game.egg == origin, origin | target)
    _count_shuttle(game, t.GEESE, action)
    game.last_action = action
    game.turns += 1
    game.phase = t.FOX_MOVES


@inline
def apply(game: State, action: int) -> None:
    """Play an action that is known to be legal."""
    game.last_action = action
    if game.phase == t.FLOCK_MOVES:
        step_flock(game, action)
    elif game.phase == t.HUFF:
        if action != t.PASS:
            game.flock |= 1 << target_square(game, action)
        game.phase = t.FLOCK_MOVES
    elif action == t.PASS:
        _end_fox_turn(game, True)
    elif action >= t.FIRST_CAPTURE:
        _capture(game, action)
    else:
        could_capture = landings(game.fox, game.flock) != 0
        game.fox = 1 << t.TARGET[action]
        _count_shuttle(game, t.FOX, action)
        _end_fox_turn(game, could_capture)
    if game.ending == t.PLAYING:
        judge(game)


@inline
def play(game: State, action: int) -> None:
    """Play any action of the action space. An illegal one forfeits the game."""
    if is_legal(game, action):
        apply(game, action)
    else:
        _finish(game, t.FORFEITED)


@inline
def winner(game: State) -> int:
    return int(1 - side_to_act(game) if game.ending == t.FORFEITED else t.WINNER_OF_ENDING[game.ending])


@inline
def points(game: State, side: int) -> int:
    """The fox scores the pieces captured, and the flock those on the board."""
    if side == t.FOX:
        return int(game.captured + t.EGG_POINTS * (game.ending == t.NEST_ROBBED))
    return int(popcount(game.flock) + (t.EGG_POINTS - 1) * (game.egg != 0))
