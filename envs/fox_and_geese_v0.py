"""Fox and Geese for PettingZoo, under the names that its convention asks for."""

from marblegym.envs.adapters.pettingzoo_env import AecEnv, ParallelEnv, metadata_for
from marblegym.envs.fox_and_geese.env import FoxAndGeeseSimulator

__all__ = ["env", "parallel_env", "raw_env"]


class FoxAndGeeseAEC(AecEnv):
    """Fox and Geese: `geese_0` tries to trap `fox_0`, which captures by jumping."""

    simulator_type = FoxAndGeeseSimulator
    metadata = metadata_for("fox_and_geese_v0")


class FoxAndGeeseParallel(ParallelEnv):
    """Fox and Geese, with both agents in every step. Only `info["active_agent"]` needs an action."""

    simulator_type = FoxAndGeeseSimulator
    metadata = metadata_for("fox_and_geese_v0")


# The env checks its own actions and call order, so `env` needs none of the usual wrappers.
env = FoxAndGeeseAEC
raw_env = FoxAndGeeseAEC
parallel_env = FoxAndGeeseParallel
