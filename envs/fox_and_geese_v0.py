"""Fox and Geese for PettingZoo, under the names that its convention asks for."""

from typing import Unpack

from marblegym.envs.adapters.pettingzoo_env import AecEnv, ParallelEnv, metadata_for
from marblegym.envs.core.settings import documented_like, lists_options, spells_out
from marblegym.envs.fox_and_geese.env import FoxAndGeeseOptions, FoxAndGeeseSimulator

__all__ = ["env", "parallel_env", "raw_env"]


@lists_options
class FoxAndGeeseAEC(AecEnv):
    """Fox and Geese: `geese_0` tries to trap `fox_0`, which captures by jumping.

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
    turns of each side. The last `info` has `winner`, `reason`, `score` and `illegal_action`.

    ## Arguments
    """

    simulator_type = FoxAndGeeseSimulator
    metadata = metadata_for("fox_and_geese_v0")

    @spells_out(FoxAndGeeseOptions, AecEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxAndGeeseOptions]) -> None:
        super().__init__(render_mode, **options)


@documented_like(FoxAndGeeseAEC)
class FoxAndGeeseParallel(ParallelEnv):
    """Fox and Geese, with both agents in every step. Only `info["active_agent"]` needs an action."""

    simulator_type = FoxAndGeeseSimulator
    metadata = metadata_for("fox_and_geese_v0")

    @spells_out(FoxAndGeeseOptions, ParallelEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxAndGeeseOptions]) -> None:
        super().__init__(render_mode, **options)


# The env checks its own actions and call order, so `env` needs none of the usual wrappers.
env = raw_env = FoxAndGeeseAEC
parallel_env = FoxAndGeeseParallel
