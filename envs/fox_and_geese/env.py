"""Many games of Fox and Geese, with their starts and rewards."""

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
def _scatter(game: GameRow, start: GameRow, seed: int) -> None:
    rows, game.flock = kernels.BOARD & ((1 << 40) - 1) << 8 * below(seed, 3), 0
    for _ in range(min(popcount(start.flock), popcount(rows))):
        seed = scramble(seed)
        piece = _one_of(rows & ~game.flock, seed)
        game.flock, game.egg = game.flock | piece, piece * (start.egg != 0)
    game.fox, game.ending = _one_of(kernels.BOARD & ~game.flock, scramble(seed)), kernels.PLAYING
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


def scattered(rules: FoxAndGeese, seeds: Seeds) -> GameArray:
    """Geese to move, with the whole flock within five rows and the fox anywhere."""
    games = rules.start.repeat(len(seeds))
    _scatter_all(games, rules.start, seeds)
    return games


@kernel
def remove_geese(games: GameArray, counts: Array, seeds: Seeds) -> None:
    """As if the fox had captured that many at random, but never the last two or the twelfth."""
    for row in range(len(games)):
        game, seed = games[row], seeds[row]
        for _ in range(
            min(counts[row], popcount(game.flock) - 3, kernels.CAPTURES_TO_WIN - 1 - game.captured)
        ):
            seed = scramble(seed + 2)
            goose = _one_of(game.flock & ~game.egg, seed)
            game.flock, game.captured, game.shuttles[kernels.GEESE] = game.flock ^ goose, game.captured + 1, 0
            decide_ending(game)


@kernel
def place_egg(games: GameArray, seeds: Seeds) -> None:
    for row in range(len(games)):
        games[row].egg = _one_of(games[row].flock, scramble(seeds[row] + 3))


@kernel
def _crowd_all(games: GameArray, start: GameArray, seeds: Seeds) -> None:
    for row in range(len(games)):
        game, seed = games[row], scramble(seeds[row] + 5)
        game.fox, game.flock, looseness = _one_of(kernels.BOARD, seed), 0, 1 + below(scramble(~seed), 4)
        for _ in range(popcount(start[0].flock)):
            # The crowd grows by a neighbour of itself, or now and then by a goose that stands anywhere.
            seed, taken = scramble(seed), game.flock | game.fox
            holes = kernels.BOARD if below(scramble(~seed), 10) < looseness else neighbours(taken)
            piece = _one_of(holes & ~taken, seed)
            game.flock, game.egg = game.flock | piece, piece * (start[0].egg != 0)
        decide_ending(game)
        if game.ending != kernels.PLAYING:
            games[row] = start[0]


def crowded(rules: FoxAndGeese, seeds: Seeds) -> GameArray:
    """Geese to move, with the flock gathered at random around the fox."""
    games = rules.start.repeat(len(seeds))
    _crowd_all(games, rules.start, seeds)
    return games


# Many games of Fox and Geese, with their openings and rewards.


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


class FoxAndGeeseOptions(FoxAndGeeseSettings, TwoPlayerOptions, total=False):
    reward: Annotated[str, Option("win", '1 or -1 at the end, or "points" for the match points', "env")]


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
        outputs = np.empty((self.size, 2), np.float32), np.empty(self.size, bool), np.empty(self.size, bool)
        shared = (self.by_points,)
        in_slices(self.threads, kernels.settle_all, shared, self.games, was_playing, *outputs)
        return outputs


# Many games of Fox and Geese, with both sides driven by the caller.


class FoxAndGeeseBatch(TwoSidedBatch):
    """Each step plays one action in each game, for whichever side acts there.

    The spaces, rewards and endings are those of `fox_and_geese_v0.env`.

    Attributes:
        num_games: the number of games.
        num_actions: the size of the action space.
    """

    simulator_type = FoxAndGeeseSimulator
