"""A fox game with both sides driven by the caller: its simulator, its PettingZoo envs, and its batch.

The Gymnasium envs, for one side, are in `agents/single_agent.py`.
"""

import numpy as np

from marblegym.envs.adapters.batch import TwoSidedBatch
from marblegym.envs.adapters.pettingzoo_env import AecEnv, ParallelEnv, metadata_for
from marblegym.envs.core.arrays import Actions, Flags, GameArray, Masks, Observations, Rewards, Seeds
from marblegym.envs.core.simulator import Simulator, TwoPlayerOptions, in_slices
from marblegym.envs.fox_games import kernels
from marblegym.envs.fox_games.rules import FoxGame, FoxGameSettings

DESCRIPTION = """\
## Action Space

`Discrete`: every step of the board, then every jump, then a pass where captures are optional. Choose
among those that the `action_mask` marks. A fox acts again in a chain of captures.

## Observation Space

int8, with a flag on each point for the geese, for the foxes and, if there are captures, for the fox in a
chain; the last flag says that the fox acts. `observation="planes"` gives (6, rows, columns). PettingZoo's
envs give a dict of `observation` and `action_mask`, and Gymnasium's put the mask in `info`.

## Rewards

At the end, 1 for the winner and -1 for the loser, or 0 on a truncation.

## Starting State

The variant's. `opening_turns` plays random turns at each reset.

## Episode End

The fox wins when too few geese are left or it reaches its goal, and the geese when they fill the
fortress. A side that cannot move, or plays an illegal action, loses. The game is truncated after
`max_cycles` turns of each side. The last `info` has `winner`, `reason` and `illegal_action`."""


class FoxGameOptions(FoxGameSettings, TwoPlayerOptions, total=False):
    pass


class FoxGameSimulator(Simulator):
    rules_type = FoxGame
    options_type = FoxGameOptions
    description = DESCRIPTION
    rules: FoxGame

    def scattered(self, seeds: Seeds) -> GameArray:
        pieces = np.array(list(self.rules.variant.pieces))
        generator = np.random.default_rng(seeds.view(np.uint64)[:1])
        shuffled = generator.permuted(np.tile(pieces, (len(seeds), 1)), axis=1)
        bit_of_point = 1 << np.arange(len(pieces))
        games = self.rules.start.repeat(len(seeds))
        games["geese"] = (shuffled == "G") @ bit_of_point
        games["foxes"] = (shuffled == "F") @ bit_of_point
        games["side"] = seeds & 1
        return self.rules.with_endings(games)

    def play(self, actions: Actions) -> Flags:
        was_playing = np.empty(self.size, bool)
        in_slices(self.threads, kernels.play_all, (self.rules.tables,), self.games, actions, was_playing)
        return was_playing

    def play_one(self, games: GameArray, action: int, flat: Observations, mask: Masks) -> int:
        return kernels.step_one(self.rules.tables, games, action, flat, mask)

    def settle(self, was_playing: Flags) -> tuple[Rewards, Flags, Flags]:
        rewards = np.empty((self.size, 2), np.float32)
        terminated = np.empty(self.size, bool)
        truncated = np.empty(self.size, bool)
        in_slices(
            self.threads, kernels.settle_all, (), self.games, was_playing, rewards, terminated, truncated
        )
        return rewards, terminated, truncated


class FoxGameAEC(AecEnv):
    """A traditional fox game, chosen by `variant`, between `geese_0` and `fox_0`."""

    simulator_type = FoxGameSimulator
    metadata = metadata_for("fox_game_v0")


class FoxGameParallel(ParallelEnv):
    """A fox game, with both agents in every step. Only `info["active_agent"]` needs an action."""

    simulator_type = FoxGameSimulator
    metadata = metadata_for("fox_game_v0")


class FoxGameBatch(TwoSidedBatch):
    """Many games of one variant, with the methods of `FoxAndGeeseBatch`."""

    simulator_type = FoxGameSimulator


# The entry points of the ids, under PettingZoo's usual names.
env = FoxGameAEC
parallel_env = FoxGameParallel
