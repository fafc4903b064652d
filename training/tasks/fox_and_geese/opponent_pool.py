"""The opponents of self-play: the latest network, its snapshots, and baselines."""

import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from marblegym.agents.baselines import AlphaBeta
from marblegym.agents.core.actor import Actor
from marblegym.agents.names import load_actor
from marblegym.agents.seated.fox_and_geese import SeatedSimulator
from marblegym.envs.core.arrays import Actions, Array, Games, Rows, Seeds
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import own_settings
from marblegym.training.tasks.fox_and_geese.settings import SelfPlay
from marblegym.training.tasks.settings import TaskSettings

_WORTH_THREADS = 32
SNAPSHOT_TABLES = 2  # each table costs one more network call in every step


def _baseline(name: str, noise: int) -> Actor:
    baseline = load_actor(name, trust=True)  # loading the recipe has checked that
    if not noise:
        return baseline
    if not isinstance(baseline, AlphaBeta) or baseline.seconds is not None:
        raise UsageError(f"selfplay.baseline_noise is for baselines of a fixed alphabeta depth, not {name!r}")
    return AlphaBeta(baseline.name, baseline.depth, noise=noise)


class OpponentPool(SeatedSimulator):
    """Each table has its own opponent. A learner of both sides has the geese in even games."""

    def __init__(self, task: TaskSettings, settings: SelfPlay) -> None:
        size, options = task.n_envs, own_settings(FoxAndGeese, task.base().options)
        for name in options.keys() & {"side", "opponent"}:
            raise UsageError(f"the selfplay section chooses the sides and opponents, so leave out {name!r}")
        super().__init__(size, side="geese", opponent="greedy", **options)
        self.search_threads, self.controlled = task.threads, task.sides()
        self.sides[:] = self.every_row % 2 if settings.side == "both" else t.SIDES.index(settings.side)
        baselines = [_baseline(name, settings.baseline_noise) for name in settings.baselines]
        for baseline in baselines:
            baseline.check(self.rules)
        shares = [1 - settings.snapshot_share - settings.baseline_share]
        shares += [settings.snapshot_share / SNAPSHOT_TABLES] * SNAPSHOT_TABLES
        shares += [settings.baseline_share / len(baselines)] * len(baselines)
        self.table_ends = (np.cumsum(shares) * size / 2).round().astype(int) * 2
        self.table_ends[-1] = size
        self.opponents = [self.opponent] * (1 + SNAPSHOT_TABLES) + baselines

    def opponent_actions(self, rows: Rows, games: Games) -> Array:
        seeds, actions = self.draw(rows), np.empty(len(rows), np.int64)
        edges = itertools.pairwise([0, *rows.searchsorted(self.table_ends)])
        for opponent, (low, high) in zip(self.opponents, edges, strict=True):
            if high > low:
                actions[low:high] = self._choose(opponent, games[low:high], seeds[low:high])
        return actions

    def _choose(self, opponent: Actor, games: Games, seeds: Seeds) -> Actions:
        """A search's choice depends on no other game, so threads can share the work and change nothing."""
        if self.search_threads == 1 or not isinstance(opponent, AlphaBeta) or len(games) < _WORTH_THREADS:
            return opponent.choose_legal(self.rules, games, seeds)
        shares = (np.array_split(column, 2 * self.search_threads) for column in (games, seeds))
        with ThreadPoolExecutor(self.search_threads) as threads:
            return np.concatenate(list(threads.map(functools.partial(opponent.choose, self.rules), *shares)))
