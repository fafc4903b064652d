"""A fox game with both sides driven by the caller: for PettingZoo, or many games in a batch."""

from typing import Unpack

from marblegym.envs.adapters.batch import TwoSidedBatch
from marblegym.envs.adapters.pettingzoo_env import AecEnv, ParallelEnv, metadata_for
from marblegym.envs.core.settings import documented_like, lists_options, spells_out
from marblegym.envs.fox_games.simulator import FoxGameOptions, FoxGameSimulator


@lists_options
class FoxGameAEC(AecEnv):
    """A traditional fox game, chosen by `variant`, between `geese_0` and `fox_0`.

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
    `max_cycles` turns of each side. The last `info` has `winner`, `reason` and `illegal_action`.

    ## Arguments
    """

    simulator_type = FoxGameSimulator
    metadata = metadata_for("fox_game_v0")

    @spells_out(FoxGameOptions, AecEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxGameOptions]) -> None:
        super().__init__(render_mode, **options)


@documented_like(FoxGameAEC)
class FoxGameParallel(ParallelEnv):
    """A fox game, with both agents in every step. Only `info["active_agent"]` needs an action."""

    simulator_type = FoxGameSimulator
    metadata = metadata_for("fox_game_v0")

    @spells_out(FoxGameOptions, ParallelEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[FoxGameOptions]) -> None:
        super().__init__(render_mode, **options)


@documented_like(FoxGameAEC)
class FoxGameBatch(TwoSidedBatch):
    """Many games of one variant, with the methods of `FoxAndGeeseBatch`."""

    simulator_type = FoxGameSimulator

    @spells_out(FoxGameOptions, TwoSidedBatch.__init__)
    def __init__(self, num_games: int, **options: Unpack[FoxGameOptions]) -> None:
        super().__init__(num_games, **options)


env, parallel_env = FoxGameAEC, FoxGameParallel
