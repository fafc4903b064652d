"""Many games of Fox and Geese, with both sides driven by the caller."""

from typing import Unpack

from marblegym.envs.adapters.batch import TwoSidedBatch
from marblegym.envs.core.settings import spells_out
from marblegym.envs.fox_and_geese.simulator import FoxAndGeeseOptions, FoxAndGeeseSimulator


class FoxAndGeeseBatch(TwoSidedBatch):
    """Each step plays one action in each game, for whichever side acts there.

    The spaces, rewards and endings are those of `fox_and_geese_v0.env`.

    Attributes:
        num_games: the number of games.
        num_actions: the size of the action space.
    """

    simulator_type = FoxAndGeeseSimulator

    @spells_out(FoxAndGeeseOptions, TwoSidedBatch.__init__)
    def __init__(self, num_games: int, **options: Unpack[FoxAndGeeseOptions]) -> None:
        super().__init__(num_games, **options)
