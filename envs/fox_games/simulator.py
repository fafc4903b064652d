"""Many fox games."""

import numpy as np

from marblegym.envs.core.arrays import Actions, Flags, Rewards
from marblegym.envs.core.simulator import Simulator, TwoPlayerOptions
from marblegym.envs.core.threads import in_slices
from marblegym.envs.fox_games import batch_kernels
from marblegym.envs.fox_games.rules import FoxGame
from marblegym.envs.fox_games.settings import FoxGameSettings


class FoxGameOptions(FoxGameSettings, TwoPlayerOptions, total=False):
    pass


class FoxGameSimulator(Simulator):
    rules_type, options_type = FoxGame, FoxGameOptions
    rules: FoxGame

    def play(self, actions: Actions) -> Flags:
        was_playing = np.empty(self.size, bool)
        in_slices(
            self.threads, batch_kernels.play_all, (self.rules.tables,), self.games, actions, was_playing
        )
        return was_playing

    def settle(self, was_playing: Flags) -> tuple[Rewards, Flags, Flags]:
        outputs = np.empty((self.size, 2), np.float32), np.empty(self.size, bool), np.empty(self.size, bool)
        in_slices(self.threads, batch_kernels.settle_all, (), self.games, was_playing, *outputs)
        return outputs
