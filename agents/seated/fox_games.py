"""One side of a fox game, with an opponent seated on the other."""

from typing import Unpack

from gymnasium.vector import AutoresetMode

from marblegym.agents.seated.base import Seated, SeatOptions
from marblegym.envs.adapters.gymnasium_env import SingleEnv
from marblegym.envs.adapters.vector_env import VectorEnv
from marblegym.envs.core.settings import documented_like, spells_out
from marblegym.envs.fox_games.env import FoxGameAEC
from marblegym.envs.fox_games.simulator import FoxGameOptions, FoxGameSimulator


class OneSideOptions(FoxGameOptions, SeatOptions, total=False):
    pass


class OneSideSimulator(Seated, FoxGameSimulator):
    options_type = OneSideOptions


@documented_like(FoxGameAEC)
class FoxGameEnv(SingleEnv):
    """One side of a fox game. A step includes the opponent's whole reply."""

    simulator_type = OneSideSimulator

    @spells_out(OneSideOptions, SingleEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[OneSideOptions]) -> None:
        super().__init__(render_mode, **options)


@documented_like(FoxGameAEC)
class FoxGameVectorEnv(VectorEnv):
    """One side of many fox games, against one opponent."""

    simulator_type = OneSideSimulator

    @spells_out(OneSideOptions, VectorEnv.__init__)
    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Unpack[OneSideOptions],
    ) -> None:
        super().__init__(num_envs, render_mode, autoreset_mode, **options)
