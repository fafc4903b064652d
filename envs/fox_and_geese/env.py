"""Many games of Fox and Geese: the options, the simulator, the batch, and random positions to train on.

The PettingZoo envs are in `envs/fox_and_geese_v0.py`, and the Gymnasium ones in `agents/single_agent.py`.
"""

from typing import Annotated, Unpack

import numpy as np

from marblegym.envs.adapters.batch import TwoSidedBatch
from marblegym.envs.core.arrays import Actions, Array, Flags, GameArray, GameRow, Rewards, Seeds
from marblegym.envs.core.bits import below, nth_bit, popcount, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.settings import Option
from marblegym.envs.core.simulator import Simulator, TwoPlayerOptions, in_slices
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.kernels import decide_ending, neighbours
from marblegym.envs.fox_and_geese.rules import FoxAndGeese, FoxAndGeeseSettings
from marblegym.envs.support.text import one_of

DESCRIPTION = """\
## Action Space

`Discrete(257)`, the same for both sides: 104 steps, 136 captures, a pass, and adding a goose after a
huff. Choose among those that the `action_mask` marks. A side acts twice in a row in a chain or a huff.

## Observation Space

174 int8 flags, the same for both sides: the geese, the egg, the fox, the phase, the number captured and
each side's last step. `observation="planes"` gives (12, 7, 7). PettingZoo's envs give a dict of
`observation` and `action_mask`, and Gymnasium's put the mask in `info`.

## Rewards

At the end, 1 for the winner and -1 for the loser, or 0 on a truncation. `reward="points"` gives each side
its match points.

## Starting State

The flock stands at the top and moves first. `opening_turns` plays random turns at each reset.

## Episode End

The geese win by trapping the fox or by escaping. The fox wins by robbing the nest, by capturing enough
geese, or when the flock cannot move. An illegal action loses. The game is truncated after `max_cycles`
turns of each side. The last `info` has `winner`, `reason`, `score` and `illegal_action`."""

_ATTEMPTS = 50  # to scatter the flock into a position that play could reach
_FIVE_ROWS = (1 << 40) - 1


class FoxAndGeeseOptions(FoxAndGeeseSettings, TwoPlayerOptions, total=False):
    reward: Annotated[
        str, Option("win", '"win" for 1 or -1 at the end, or "points" for the match points', "env")
    ]


class FoxAndGeeseSimulator(Simulator):
    rules_type = FoxAndGeese
    options_type = FoxAndGeeseOptions
    description = DESCRIPTION
    rules: FoxAndGeese
    play_one = staticmethod(kernels.step_one)

    def __init__(self, size: int, **options: Unpack[FoxAndGeeseOptions]) -> None:
        super().__init__(size, **options)
        self.by_points = one_of("reward", self.options["reward"], ("win", "points")) == "points"

    def scattered(self, seeds: Seeds) -> GameArray:
        return crowded(self.rules, seeds)

    def play(self, actions: Actions) -> Flags:
        was_playing = np.empty(self.size, bool)
        in_slices(self.threads, kernels.play_all, (), self.games, actions, was_playing)
        return was_playing

    def settle(self, was_playing: Flags) -> tuple[Rewards, Flags, Flags]:
        rewards = np.empty((self.size, 2), np.float32)
        terminated = np.empty(self.size, bool)
        truncated = np.empty(self.size, bool)
        shared = (self.by_points,)
        in_slices(
            self.threads, kernels.settle_all, shared, self.games, was_playing, rewards, terminated, truncated
        )
        return rewards, terminated, truncated


class FoxAndGeeseBatch(TwoSidedBatch):
    """Each step plays one action in each game, for whichever side acts there.

    Attributes:
        num_games: the number of games.
        num_actions: the size of the action space.
    """

    simulator_type = FoxAndGeeseSimulator


# Random positions. Each kernel adds its own number to a seed, so that their choices are independent.


def scattered(rules: FoxAndGeese, seeds: Seeds) -> GameArray:
    """Geese to move, with the whole flock within five rows and the fox anywhere."""
    games = rules.start.repeat(len(seeds))
    _scatter_all(games, rules.start, seeds)
    return games


def crowded(rules: FoxAndGeese, seeds: Seeds) -> GameArray:
    """Geese to move, with the flock gathered at random around the fox."""
    games = rules.start.repeat(len(seeds))
    _crowd_all(games, rules.start, seeds)
    return games


@inline
def _random_square(squares: int, seed: int) -> int:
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
def _add_piece(game: GameRow, start: GameRow, square: int) -> None:
    """The piece that is added last is the egg, if the game has one."""
    game.flock |= square
    game.egg = square if start.egg else 0


@inline
def _scatter(game: GameRow, start: GameRow, seed: int) -> None:
    top_row = below(seed, 3)
    squares = kernels.BOARD & (_FIVE_ROWS << 8 * top_row)
    game.flock = 0
    for _ in range(min(popcount(start.flock), popcount(squares))):
        seed = scramble(seed)
        _add_piece(game, start, _random_square(squares & ~game.flock, seed))
    game.fox = _random_square(kernels.BOARD & ~game.flock, scramble(seed))
    game.ending = kernels.PLAYING
    decide_ending(game)


@kernel
def _scatter_all(games: GameArray, start: GameArray, seeds: Seeds) -> None:
    for row in range(len(games)):
        seed = seeds[row]
        for _ in range(_ATTEMPTS):
            seed = scramble(seed + 1)
            _scatter(games[row], start[0], seed)
            if games[row].ending == kernels.PLAYING and not _is_behind(games[row].flock, start[0].flock):
                break
            games[row] = start[0]


@kernel
def _crowd_all(games: GameArray, start: GameArray, seeds: Seeds) -> None:
    for row in range(len(games)):
        game = games[row]
        seed = scramble(seeds[row] + 5)
        game.fox = _random_square(kernels.BOARD, seed)
        game.flock = 0
        strays_in_ten = 1 + below(scramble(~seed), 4)
        for _ in range(popcount(start[0].flock)):
            # The crowd grows by a neighbour of itself, or now and then by a goose that stands anywhere.
            seed = scramble(seed)
            taken = game.flock | game.fox
            is_stray = below(scramble(~seed), 10) < strays_in_ten
            squares = kernels.BOARD if is_stray else neighbours(taken)
            _add_piece(game, start[0], _random_square(squares & ~taken, seed))
        decide_ending(game)
        if game.ending != kernels.PLAYING:
            games[row] = start[0]


@kernel
def remove_geese(games: GameArray, counts: Array, seeds: Seeds) -> None:
    """As if the fox had captured that many at random, but never the last two or the twelfth."""
    for row in range(len(games)):
        game = games[row]
        seed = seeds[row]
        spare_geese = popcount(game.flock) - 3
        spare_captures = kernels.CAPTURES_TO_WIN - 1 - game.captured
        for _ in range(min(counts[row], spare_geese, spare_captures)):
            seed = scramble(seed + 2)
            game.flock ^= _random_square(game.flock & ~game.egg, seed)
            game.captured += 1
            game.shuttles[kernels.GEESE] = 0
            decide_ending(game)


@kernel
def place_egg(games: GameArray, seeds: Seeds) -> None:
    """Make a random piece of each flock its egg."""
    for row in range(len(games)):
        games[row].egg = _random_square(games[row].flock, scramble(seeds[row] + 3))
