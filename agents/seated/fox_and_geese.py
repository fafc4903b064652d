"""`Fox-v0` and `Geese-v0`: one side of Fox and Geese, with an opponent seated on the other."""

from typing import Unpack

import numpy as np
from gymnasium.vector import AutoresetMode

from marblegym.agents.seated.base import Seated, SeatOptions
from marblegym.envs.adapters.gymnasium_env import SingleEnv, VectorEnv
from marblegym.envs.core.arrays import Actions, Array, Flags, GameArray, GameRow, Masks, Observations, Seeds
from marblegym.envs.core.bits import draw
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.settings import documented_like, spells_out
from marblegym.envs.core.simulator import in_slices
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.env import FoxAndGeeseOptions, FoxAndGeeseSimulator
from marblegym.envs.fox_and_geese.kernels import side_to_act, write_flat
from marblegym.envs.fox_and_geese_v0 import FoxAndGeeseAEC


@inline
def _play_round(game: GameRow, action: int, side: int, streams: Seeds, row: int) -> None:
    kernels.play(game, action)
    while game.ending == t.PLAYING and side_to_act(game) != side:
        kernels.apply(game, kernels.random_action(game, draw(streams, row)))


@kernel
def _rounds_against_random(
    games: GameArray, actions: Actions, sides: Array, streams: Seeds, was_playing: Array
) -> None:
    for row in range(len(games)):
        was_playing[row] = games[row].ending == t.PLAYING
        if was_playing[row]:
            _play_round(games[row], actions[row], sides[row], streams, row)


@kernel
def _one_round_against_random(
    games: GameArray, action: int, sides: Array, streams: Array, flat: Observations, mask: Masks
) -> bool:
    game = games[0]
    _play_round(game, action, sides[0], streams[0], 0)
    write_flat(game, flat)
    kernels.write_mask(game, mask)
    return bool(game.ending != t.PLAYING)


class SeatedOptions(FoxAndGeeseOptions, SeatOptions, total=False):
    pass


class SeatedSimulator(Seated, FoxAndGeeseSimulator):
    options_type = SeatedOptions

    def play_round(self, actions: Actions) -> Flags:
        if not self.faces_random():
            return super().play_round(actions)
        was_playing = np.empty(self.size, bool)
        rows = self.games, actions, self.sides, self.streams[0], was_playing
        in_slices(self.threads, _rounds_against_random, (), *rows)
        return was_playing

    def play_one_round(self, action: int, flat: Observations, mask: Masks) -> bool:
        if not self.faces_random():
            return super().play_one_round(action, flat, mask)
        return _one_round_against_random(self.games, action, self.sides, self.streams, flat, mask)


@documented_like(FoxAndGeeseAEC)
class SeatedEnv(SingleEnv):
    """One side of Fox and Geese. A step includes the opponent's whole reply."""

    simulator_type = SeatedSimulator

    @spells_out(SeatedOptions, SingleEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[SeatedOptions]) -> None:
        super().__init__(render_mode, **options)


@documented_like(FoxAndGeeseAEC)
class SeatedVectorEnv(VectorEnv):
    """One side of many games of Fox and Geese, against one opponent."""

    simulator_type = SeatedSimulator

    @spells_out(SeatedOptions, VectorEnv.__init__)
    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Unpack[SeatedOptions],
    ) -> None:
        super().__init__(num_envs, render_mode, autoreset_mode, **options)
