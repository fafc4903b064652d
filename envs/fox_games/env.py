"""A fox game with both sides driven by the caller: for PettingZoo, or many games in a batch."""

from typing import Unpack

from marblegym.envs.adapters.batch import TwoSidedBatch
from marblegym.envs.adapters.pettingzoo_env import AecEnv, ParallelEnv, metadata_for
from marblegym.envs.core.settings import spells_out
from marblegym.envs.fox_games.simulator import FoxGameOptions, FoxGameSimulator


class FoxGameAEC(AecEnv):
    """`geese_0` against `fox_0`, which acts again in a chain of captures."""

    simulator_type = FoxGameSimulator
    metadata = metadata_for("fox_game_v0")

    @spells_out(FoxGameOptions, AecEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxGameOptions]) -> None:
        super().__init__(render_mode, **options)


class FoxGameParallel(ParallelEnv):
    """The same, with both agents in every step. Only `info["active_agent"]` needs an action."""

    simulator_type = FoxGameSimulator
    metadata = metadata_for("fox_game_v0")

    @spells_out(FoxGameOptions, ParallelEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxGameOptions]) -> None:
        super().__init__(render_mode, **options)


class FoxGameBatch(TwoSidedBatch):
    """Many games of one variant, with the methods of `FoxAndGeeseBatch`."""

    simulator_type = FoxGameSimulator

    @spells_out(FoxGameOptions, TwoSidedBatch.__init__)
    def __init__(self, num_games: int, **options: Unpack[FoxGameOptions]) -> None:
        super().__init__(num_games, **options)


env, parallel_env = FoxGameAEC, FoxGameParallel
