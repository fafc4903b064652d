"""Many fox games."""

import numpy as np

from marblegym.envs.core.arrays import Actions, Flags, Games, Masks, Observations, Rewards, Seeds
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

    def scattered(self, seeds: Seeds) -> Games:
        pieces = np.array(list(self.rules.variant.pieces))
        shuffled = np.random.default_rng(seeds.view(np.uint64)[:1]).permuted(
            np.tile(pieces, (len(seeds), 1)), axis=1
        )
        points = 1 << np.arange(len(pieces))
        games = self.rules.start.repeat(len(seeds))
        games["geese"], games["foxes"] = (shuffled == "G") @ points, (shuffled == "F") @ points
        games["side"] = seeds & 1
        return self.rules.judged(games)

    def play(self, actions: Actions) -> Flags:
        was_playing = np.empty(self.size, bool)
        in_slices(
            self.threads, batch_kernels.play_all, (self.rules.tables,), self.games, actions, was_playing
        )
        return was_playing

    def play_one(self, games: Games, action: int, flat: Observations, mask: Masks) -> int:
        return batch_kernels.step_one(self.rules.tables, games, action, flat, mask)

    def settle(self, was_playing: Flags) -> tuple[Rewards, Flags, Flags]:
        outputs = np.empty((self.size, 2), np.float32), np.empty(self.size, bool), np.empty(self.size, bool)
        in_slices(self.threads, batch_kernels.settle_all, (), self.games, was_playing, *outputs)
        return outputs
