"""Many games of Fox and Geese, with their openings and rewards."""

from typing import Annotated, Unpack

import numpy as np

from marblegym.envs.core.arrays import Actions, Flags, Games, Rewards, Seeds
from marblegym.envs.core.settings import Option
from marblegym.envs.core.simulator import Simulator, TwoPlayerOptions
from marblegym.envs.core.threads import in_slices
from marblegym.envs.fox_and_geese import batch_kernels
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_and_geese.settings import FoxAndGeeseSettings
from marblegym.envs.fox_and_geese.starts import crowded
from marblegym.envs.support.text import one_of


class FoxAndGeeseOptions(FoxAndGeeseSettings, TwoPlayerOptions, total=False):
    reward: Annotated[str, Option("win", '1 or -1 at the end, or "points" for the match points', "env")]


class FoxAndGeeseSimulator(Simulator):
    rules_type, options_type = FoxAndGeese, FoxAndGeeseOptions
    rules: FoxAndGeese
    play_one = staticmethod(batch_kernels.step_one)

    def __init__(self, size: int, **options: Unpack[FoxAndGeeseOptions]) -> None:
        super().__init__(size, **options)
        self.by_points = one_of("reward", self.options["reward"], ("win", "points")) == "points"

    def scattered(self, seeds: Seeds) -> Games:
        return crowded(self.rules, seeds)

    def play(self, actions: Actions) -> Flags:
        was_playing = np.empty(self.size, bool)
        in_slices(self.threads, batch_kernels.play_all, (), self.games, actions, was_playing)
        return was_playing

    def settle(self, was_playing: Flags) -> tuple[Rewards, Flags, Flags]:
        outputs = np.empty((self.size, 2), np.float32), np.empty(self.size, bool), np.empty(self.size, bool)
        shared = (self.by_points,)
        in_slices(self.threads, batch_kernels.settle_all, shared, self.games, was_playing, *outputs)
        return outputs
