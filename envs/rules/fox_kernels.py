"""The rules of Fox and Geese, as functions of one game."""

from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.bits import below, lowest_bit, nth_bit, popcount
from marblegym.envs.rules.jit import Array, Record, inline, kernel

MAX_CHOICES = 52  # each of the board's 52 edges carries at most one legal step
_PASS_BIT = -(1 << t.PASS_SQUARE)


@inline
def neighbours(squares: int) -> int:
    return (squares << 8 | squares >> 8 | squares << 1 | squares >> 1) & t.BOARD


@inline
def empty_squares(game: Record) -> int:
    return int(t.BOARD & ~(game.flock | game.fox))


@inline
def landings(fox: int, flock: int) -> int:
    """Where a capture can land: the empty squares directly beyond an adjacent piece, in eight directions."""
    beyond = 0
    for shift in (1, 7, 8, 9):
        beyond |= (fox << shift & flock) << shift | (fox >> shift & flock) >> shift
    return beyond & t.BOARD & ~flock


@inline
def fox_targets(game: Record) -> int:
    return int(neighbours(game.fox) & ~game.flock | landings(game.fox, game.flock))


@inline
def flock_targets(game: Record) -> tuple[int, int, int]:
    """The squares that the flock can reach by a step down, left and right."""
    empty = empty_squares(game)
    return game.flock << 8 & empty, game.flock >> 1 & empty, game.flock << 1 & empty


@inline
def choices(game: Record) -> tuple[int, int, int]:
    """The legal actions as three sets of target squares.

    The flock has a set for each direction. The fox, and geese who huff, need only the first.
    """
    if game.ending != t.PLAYING:
        return 0, 0, 0
    if game.phase == t.CHAIN:
        return landings(game.fox, game.flock) | _PASS_BIT, 0, 0
    if game.phase == t.HUFF:
        return game.home & empty_squares(game) | _PASS_BIT, 0, 0
    side = game.phase & 1
    first, left, right = (fox_targets(game), 0, 0) if side == t.FOX else flock_targets(game)
    if game.shuttles[side] == t.SHUTTLE_LIMIT and popcount(first) + popcount(left) + popcount(right) > 1:
        last = game.last_step[side]
        back = 1 << t.ORIGIN[last]
        if side == t.FOX:
            first &= ~back
        elif t.ORIGIN[last] < t.TARGET[last]:
            left &= ~back
        else:
            right &= ~back
    return first, left, right


@inline
def action_to(game: Record, lane: int, square: int) -> int:
    """The action that reaches `square` in set number `lane` of `choices`."""
    if game.phase == t.FLOCK_MOVES:
        return int(t.ACTION_BETWEEN[(square + (-8, 1, -1)[lane]) & 63, square])
    if game.phase == t.HUFF and square != t.PASS_SQUARE:
        return int(t.FIRST_ADDITION + popcount(game.home & ((1 << square) - 1)))
    return int(t.ACTION_BETWEEN[lowest_bit(game.fox) & 63, square])


@kernel
def list_actions(game: Record, actions: Array) -> int:
    """Write the legal actions into `actions` and return their number."""
    count = 0
    for lane, squares in enumerate(choices(game)):
        while squares:
            actions[count] = action_to(game, lane, lowest_bit(squares))
            count += 1
            squares &= squares - 1
    return count


@inline
def write_mask(game: Record, mask: Array) -> None:
    """Mark the legal actions in a mask that is all zero."""
    for lane, squares in enumerate(choices(game)):
        while squares:
            mask[action_to(game, lane, lowest_bit(squares))] = 1
            squares &= squares - 1


@inline
def target_square(game: Record, action: int) -> int:
    return int(t.TARGET[action]) if action <= t.PASS else nth_bit(game.home, action - t.FIRST_ADDITION)


@kernel
def is_legal(game: Record, action: int) -> bool:
    square = target_square(game, action)
    legal = False
    for lane, squares in enumerate(choices(game)):
        legal |= (squares >> square & 1 != 0) & (action_to(game, lane, square) == action)
    return legal


@kernel
def random_action(game: Record, seed: int) -> int:
    lanes = choices(game)
    in_first, in_second = popcount(lanes[0]), popcount(lanes[1])
    count = in_first + in_second + popcount(lanes[2])
    if count == 0:
        return 0
    rank = below(seed, count)
    past_first, past_second = int(rank >= in_first), int(rank >= in_first + in_second)
    lane = past_first + past_second
    return action_to(game, lane, nth_bit(lanes[lane], rank - in_first * past_first - in_second * past_second))


@inline
def judge(game: Record) -> None:
    """End the game if it is over before the next action."""
    enough = game.captured >= t.CAPTURES_TO_WIN
    if game.phase == t.FOX_MOVES:
        if fox_targets(game) == 0:
            game.ending = t.FOX_TRAPPED
        elif enough:
            game.ending = t.GEESE_CAPTURED
        elif game.egg & t.LAST_ROW and game.flock & t.LAST_TWO_ROWS == t.LAST_TWO_ROWS:
            game.ending = t.ESCAPED
    elif game.phase == t.FLOCK_MOVES:
        down, left, right = flock_targets(game)
        if down | left | right == 0:
            game.ending = t.GEESE_CAPTURED if enough else t.GEESE_BLOCKED
    if game.ending == t.PLAYING and game.turns >= game.max_turns:
        game.ending = t.TURN_LIMIT


@inline
def _count_shuttle(game: Record, side: int, action: int) -> None:
    back = action == t.ACTION_BETWEEN[t.TARGET[game.last_step[side]], t.ORIGIN[game.last_step[side]]]
    game.shuttles[side] = min(game.shuttles[side] * back + 1, t.SHUTTLE_LIMIT)
    game.last_step[side] = action


@inline
def _end_fox_turn(game: Record, huffed: bool) -> None:
    game.turns += 1
    game.phase = t.HUFF if huffed and game.home & empty_squares(game) else t.FLOCK_MOVES


@inline
def _capture(game: Record, action: int) -> None:
    victim = 1 << t.OVER[action]
    game.fox = 1 << t.TARGET[action]
    game.flock ^= victim
    game.shuttles[t.FOX] = 0
    game.last_step[t.FOX] = 0
    if victim == game.egg:
        game.egg = 0
        game.ending = t.NEST_ROBBED
        return
    game.captured += 1
    if landings(game.fox, game.flock):
        game.phase = t.CHAIN
    else:
        _end_fox_turn(game, False)


@kernel
def apply(game: Record, action: int) -> None:
    """Play an action that is known to be legal."""
    game.last_action = action
    if game.phase == t.FLOCK_MOVES:
        origin, target = 1 << t.ORIGIN[action], 1 << t.TARGET[action]
        game.flock ^= origin | target
        game.egg = target if game.egg == origin else game.egg
        _count_shuttle(game, t.GEESE, action)
        game.turns += 1
        game.phase = t.FOX_MOVES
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
def play(game: Record, action: int) -> None:
    """Play any action of the action space. An illegal one forfeits the game."""
    if is_legal(game, action):
        apply(game, action)
    else:
        game.ending = t.FORFEITED


@inline
def winner(game: Record) -> int:
    return int(1 - (game.phase & 1) if game.ending == t.FORFEITED else t.WINNER_OF_ENDING[game.ending])


@inline
def points(game: Record, side: int) -> int:
    """The fox scores the pieces captured, and the flock those on the board."""
    if side == t.FOX:
        return int(game.captured + t.EGG_POINTS * (game.ending == t.NEST_ROBBED))
    return int(popcount(game.flock) + (t.EGG_POINTS - 1) * (game.egg != 0))
