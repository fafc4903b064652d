"""Self-play by search in Fox and Geese. From the start alone no game ends, so some begin close to a trap."""

import numpy as np

from marblegym.envs.core.arrays import Games, Seeds
from marblegym.envs.core.starts import among, split
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.fox_and_geese.starts import crowded
from marblegym.training.evaluation.fox_and_geese.suites import proven
from marblegym.training.tasks.fox_and_geese.settings import FoxAndGeeseTaskSettings
from marblegym.training.tasks.search_task import SearchTask
from marblegym.training.tasks.settings import Learning
from marblegym.training.tasks.suite_watch import SuiteWatch


class FoxAndGeeseSearchTask(SearchTask):
    settings: FoxAndGeeseTaskSettings
    rules: FoxAndGeese

    def __init__(self, settings: FoxAndGeeseTaskSettings, learning: Learning) -> None:
        super().__init__(settings, learning)
        self.watch = SuiteWatch([proven()], [proven()])

    def starts(self, seeds: Seeds) -> Games:
        games = super().starts(seeds)
        rows = np.flatnonzero(among(split(seeds, 4), self.settings.exploring_starts.crowded_share))
        games[rows] = crowded(self.rules, seeds[rows])
        return games
