"""Learning Fox and Geese, with its shaping and away from its suite."""

import numpy as np

from marblegym.agents.seated.base import Seated
from marblegym.envs.core.arrays import Array, Games, Rewards
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.training.evaluation.fox_and_geese.suites import proven
from marblegym.training.tasks.fox_and_geese.settings import FlockShaping, FoxAndGeeseTaskSettings
from marblegym.training.tasks.opponent_task import OpponentTask
from marblegym.training.tasks.settings import Learning
from marblegym.training.tasks.suite_watch import SuiteWatch


def flock_bonus(shaping: FlockShaping, before: Games, after: Games) -> Array:
    """Shaping from the side of the geese; the fox gets the opposite."""
    first_rows = [t.BOARD & (1 << 8 * row) - 1 for row in range(1, 7)]
    # Rows left to go: a step forward takes one away, and so would a capture, which `lost` cancels.
    to_go = [
        sum(np.bitwise_count(games["flock"] & rows).astype(int) for rows in first_rows)
        for games in (before, after)
    ]
    lost = after["captured"] - before["captured"]
    same_flock = np.bitwise_count(before["flock"]) == np.bitwise_count(after["flock"])
    advanced = (to_go[0] > to_go[1]) & same_flock & (lost == 0)
    bonus: Array = shaping.advance * advanced - shaping.capture * lost - shaping.stall
    return bonus


class FoxAndGeeseTask(OpponentTask):
    settings: FoxAndGeeseTaskSettings
    rules: FoxAndGeese

    def __init__(
        self, settings: FoxAndGeeseTaskSettings, learning: Learning, simulator: Seated | None = None
    ) -> None:
        super().__init__(settings, learning, simulator)
        self.watch = SuiteWatch([proven()], [proven()])

    def shaping(self, before: Games) -> Rewards:
        bonus = flock_bonus(self.settings.shaping, before, self.simulator.games)
        return np.where(self.simulator.sides, -bonus, bonus).astype(np.float32)
