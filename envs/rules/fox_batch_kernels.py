"""Fox and Geese for many games in one call."""

from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.bits import draw_quickly, scramble
from marblegym.envs.rules.fox_encoding import write_flat
from marblegym.envs.rules.fox_kernels import apply, judge, play, points, random_action, winner, write_mask
from marblegym.envs.rules.jit import Array, Record, inline, kernel

_OPENING_ATTEMPTS = 100


@inline
def reward_for(game: Record, side: int, by_points: bool) -> float:
    if game.ending == t.PLAYING:
        return 0.0
    won = winner(game)
    if by_points and not (game.ending == t.FORFEITED and won != side):
        return float(points(game, side))
    return 0.0 if won == t.NOBODY else (1.0 if won == side else -1.0)


@kernel
def play_all(games: Array, actions: Array, was_playing: Array) -> None:
    for row in range(len(games)):
        was_playing[row] = games[row].ending == t.PLAYING
        if was_playing[row]:
            play(games[row], actions[row])


@kernel
def settle_all(
    by_points: bool, games: Array, was_playing: Array, rewards: Array, terminated: Array, truncated: Array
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
def step_one(games: Array, action: int, flat: Array, mask: Array) -> int:
    """A whole step of a single env in one call. Returns the side that acts next, or NOBODY at the end."""
    game = games[0]
    play(game, action)
    write_flat(game, flat)
    write_mask(game, mask)
    return int(game.phase & 1) if game.ending == t.PLAYING else t.NOBODY


@kernel
def sample_all(games: Array, streams: Array, actions: Array) -> None:
    for row in range(len(games)):
        actions[row] = random_action(games[row], draw_quickly(streams, row))


@kernel
def judge_all(games: Array) -> None:
    for row in range(len(games)):
        if games[row].ending == t.PLAYING:
            judge(games[row])


@kernel
def report_rows(
    games: Array, rows: Array, places: Array, scores: Array, forfeits: Array, verdicts: Array
) -> None:
    """Write points and forfeits in the columns `places`, and winners and endings to `verdicts`."""
    for index in range(len(rows)):
        game, place = games[rows[index]], places[index]
        scores[t.GEESE, place], scores[t.FOX, place] = points(game, t.GEESE), points(game, t.FOX)
        forfeits[place] = game.ending == t.FORFEITED
        verdicts[0, index], verdicts[1, index] = winner(game), game.ending


@kernel
def open_all(start: Array, turns: int, seeds: Array, games: Array) -> None:
    """Play `turns` random turns from the start, again if they finish the game."""
    for row in range(len(games)):
        seed = seeds[row]
        for _ in range(_OPENING_ATTEMPTS):
            games[row] = start[0]
            game = games[row]
            while game.ending == t.PLAYING and game.turns < start[0].turns + turns:
                seed = scramble(seed)
                apply(game, random_action(game, seed))
            if game.ending == t.PLAYING:
                break
