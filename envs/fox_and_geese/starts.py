"""Random positions of Fox and Geese, made by scattering the pieces rather than by playing."""

from marblegym.envs.core.arrays import Array, Games, Seeds, State
from marblegym.envs.core.bits import below, nth_bit, scramble
from marblegym.envs.core.instructions import popcount
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.kernels import judge, neighbours
from marblegym.envs.fox_and_geese.rules import FoxAndGeese

_ATTEMPTS = 50


@inline
def _one_of(squares: int, seed: int) -> int:
    return 1 << nth_bit(squares, below(seed, popcount(squares)))


@inline
def _is_behind(flock: int, start: int) -> bool:
    """Whether some pieces would have had to step backwards."""
    behind = False
    for row in range(1, 7):
        above = (1 << 8 * row) - 1
        behind |= popcount(flock & above) > popcount(start & above)
    return behind


@inline
def _scatter(game: State, start: State, seed: int) -> None:
    rows, game.flock = t.BOARD & ((1 << 40) - 1) << 8 * below(seed, 3), 0
    for _ in range(min(popcount(start.flock), popcount(rows))):
        seed = scramble(seed)
        piece = _one_of(rows & ~game.flock, seed)
        game.flock, game.egg = game.flock | piece, piece * (start.egg != 0)
    game.fox, game.ending = _one_of(t.BOARD & ~game.flock, scramble(seed)), t.PLAYING
    judge(game)


@kernel
def _scatter_all(games: Games, start: Games, seeds: Seeds) -> None:
    for row in range(len(games)):
        seed = seeds[row]
        for _ in range(_ATTEMPTS):
            seed = scramble(seed + 1)
            _scatter(games[row], start[0], seed)
            if games[row].ending == t.PLAYING and not _is_behind(games[row].flock, start[0].flock):
                break
            games[row] = start[0]


def scattered(rules: FoxAndGeese, seeds: Seeds) -> Games:
    """Geese to move, with the whole flock within five rows and the fox anywhere."""
    games = rules.start.repeat(len(seeds))
    _scatter_all(games, rules.start, seeds)
    return games


@kernel
def remove_geese(games: Games, counts: Array, seeds: Seeds) -> None:
    """As if the fox had captured that many at random, but never the last two or the twelfth."""
    for row in range(len(games)):
        game, seed = games[row], seeds[row]
        for _ in range(min(counts[row], popcount(game.flock) - 3, t.CAPTURES_TO_WIN - 1 - game.captured)):
            seed = scramble(seed + 2)
            goose = _one_of(game.flock & ~game.egg, seed)
            game.flock, game.captured, game.shuttles[t.GEESE] = game.flock ^ goose, game.captured + 1, 0
            judge(game)


@kernel
def place_egg(games: Games, seeds: Seeds) -> None:
    for row in range(len(games)):
        games[row].egg = _one_of(games[row].flock, scramble(seeds[row] + 3))


@kernel
def _crowd_all(games: Games, start: Games, seeds: Seeds) -> None:
    for row in range(len(games)):
        game, seed = games[row], scramble(seeds[row] + 5)
        game.fox, game.flock, looseness = _one_of(t.BOARD, seed), 0, 1 + below(scramble(~seed), 4)
        for _ in range(popcount(start[0].flock)):
            # The crowd grows by a neighbour of itself, or now and then by a goose that stands anywhere.
            seed, taken = scramble(seed), game.flock | game.fox
            holes = t.BOARD if below(scramble(~seed), 10) < looseness else neighbours(taken)
            piece = _one_of(holes & ~taken, seed)
            game.flock, game.egg = game.flock | piece, piece * (start[0].egg != 0)
        judge(game)
        if game.ending != t.PLAYING:
            games[row] = start[0]


def crowded(rules: FoxAndGeese, seeds: Seeds) -> Games:
    """Geese to move, with the flock gathered at random around the fox."""
    games = rules.start.repeat(len(seeds))
    _crowd_all(games, rules.start, seeds)
    return games
