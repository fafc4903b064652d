"""Fox and Geese for PettingZoo, under the names that its convention asks for."""

from typing import Unpack

from marblegym.envs.adapters.pettingzoo_env import AecEnv, ParallelEnv, metadata_for
from marblegym.envs.core.settings import spells_out
from marblegym.envs.fox_and_geese.simulator import FoxAndGeeseOptions, FoxAndGeeseSimulator

__all__ = ["env", "parallel_env", "raw_env"]


class FoxAndGeeseAEC(AecEnv):
    """`geese_0` against `fox_0`. One of them acts twice in a row in a chain or a huff."""

    simulator_type = FoxAndGeeseSimulator
    metadata = metadata_for("fox_and_geese_v0")

    @spells_out(FoxAndGeeseOptions, AecEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxAndGeeseOptions]) -> None:
        super().__init__(render_mode, **options)


class FoxAndGeeseParallel(ParallelEnv):
    """The same, with both agents in every step. Only `info["active_agent"]` needs an action."""

    simulator_type = FoxAndGeeseSimulator
    metadata = metadata_for("fox_and_geese_v0")

    @spells_out(FoxAndGeeseOptions, ParallelEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxAndGeeseOptions]) -> None:
        super().__init__(render_mode, **options)


# The env checks its own actions and call order, so `env` needs none of the usual wrappers.
env = raw_env = FoxAndGeeseAEC
parallel_env = FoxAndGeeseParallel
