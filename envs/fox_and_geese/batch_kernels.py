"""Fox and Geese for many games in one call."""

from marblegym.envs.core.arrays import (
    Actions,
    Array,
    GameArray,
    GameRow,
    Masks,
    Observations,
    Players,
    Rows,
    Seeds,
)
from marblegym.envs.core.bits import draw_quickly, lowest_bit, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import OPENING_ATTEMPTS
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.kernels import (
    action_to,
    apply,
    count_actions,
    decide_ending,
    is_legal,
    list_actions,
    play,
    points,
    random_action,
    side_to_act,
    step_flock,
    winner,
    write_flat,
    write_mask,
)

_LANES_BY_ACTION = (1, 2, 0)  # steps are numbered left, right, down


@inline
def reward_for(game: GameRow, side: int, by_points: bool) -> float:
    if game.ending == t.PLAYING:
        return 0.0
    won = winner(game)
    if by_points and not (game.ending == t.FORFEITED and won != side):
        return float(points(game, side))
    return 0.0 if won == t.NOBODY else (1.0 if won == side else -1.0)


@kernel
def play_all(games: GameArray, actions: Actions, was_playing: Array) -> None:
    for row in range(len(games)):
        was_playing[row] = games[row].ending == t.PLAYING
        if was_playing[row]:
            play(games[row], actions[row])


@kernel
def settle_all(
    by_points: bool, games: GameArray, was_playing: Array, rewards: Array, terminated: Array, truncated: Array
) -> None:
    """Both sides' rewards, and the flags, for the games that have just ended."""
    for row in range(len(games)):
        game = games[row]
        ended = was_playing[row] and game.ending != t.PLAYING
        rewards[row, t.GEESE] = reward_for(game, t.GEESE, by_points) if ended else 0.0
        rewards[row, t.FOX] = reward_for(game, t.FOX, by_points) if ended else 0.0
        truncated[row] = ended and game.ending == t.TURN_LIMIT
        terminated[row] = ended and game.ending != t.TURN_LIMIT


@kernel
def step_one(games: GameArray, action: int, flat: Observations, mask: Masks) -> int:
    """A whole step of a single env in one call. Returns the side that acts next, or NOBODY at the end."""
    game = games[0]
    play(game, action)
    write_flat(game, flat)
    write_mask(game, mask)
    return side_to_act(game) if game.ending == t.PLAYING else t.NOBODY


@kernel
def successors(action_count: int, games: GameArray, actions: Actions, after: GameArray) -> bool:
    for row in range(len(games)):
        if not 0 <= actions[row] < action_count:
            return False
        after[row] = games[row]
        if games[row].ending == t.PLAYING:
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
        if game.phase == t.FLOCK_MOVES:
            for lane in _LANES_BY_ACTION:
                squares = game.lanes[lane]
                while squares:
                    action = action_to(game, lane, lowest_bit(squares))
                    parents[count], actions[count], children[count] = row, action, game
                    step_flock(children[count], action)
                    decide_ending(children[count])
                    count += 1
                    squares &= squares - 1
        else:
            own = actions[count : count + list_actions(game, actions[count:])]
            _sort(own)
            for action in own:
                parents[count], children[count] = row, game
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
        if games[row].ending == t.PLAYING:
            decide_ending(games[row])


@kernel
def report_rows(
    games: GameArray, rows: Rows, places: Rows, scores: Array, forfeits: Array, verdicts: Array
) -> None:
    """Write points and forfeits in the columns `places`, and winners and endings to `verdicts`."""
    for index in range(len(rows)):
        game, place = games[rows[index]], places[index]
        scores[t.GEESE, place], scores[t.FOX, place] = points(game, t.GEESE), points(game, t.FOX)
        forfeits[place] = game.ending == t.FORFEITED
        verdicts[0, index], verdicts[1, index] = winner(game), game.ending


@kernel
def open_all(start: Array, turns: int, seeds: Seeds, games: GameArray) -> None:
    """Play `turns` random turns from the start, again if they finish the game."""
    for row in range(len(games)):
        seed = seeds[row]
        for _ in range(OPENING_ATTEMPTS):
            games[row] = start[0]
            game = games[row]
            while game.ending == t.PLAYING and game.turns < start[0].turns + turns:
                seed = scramble(seed)
                apply(game, random_action(game, seed))
            if game.ending == t.PLAYING:
                break
