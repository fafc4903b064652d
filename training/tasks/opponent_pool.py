"""The opponents of self-play: the latest network, its snapshots, and baselines."""

import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from marblegym.agents.actor import Actor
from marblegym.agents.fox_and_geese_envs import SeatedSimulator
from marblegym.agents.learned.afterstates import Afterstates
from marblegym.agents.names import load_actor
from marblegym.agents.search.alphabeta import AlphaBeta, search
from marblegym.agents.search.ties import best_children
from marblegym.envs.rules.arrays import Actions, Array, Games, Rows, Seeds
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.fox_and_geese import state as t
from marblegym.envs.support.errors import UsageError
from marblegym.training.runs.recipes import Recipe, SelfPlay
from marblegym.training.sb3.afterstate_policy import Scorer

_WORTH_THREADS = 32
SNAPSHOT_TABLES = 2  # each table costs one more network call in every step


class NetworkOpponent(Actor):
    """A PyTorch scorer as a greedy opponent."""

    name = "snapshot"

    def __init__(self, afterstates: Afterstates, scorer: Scorer) -> None:
        self.afterstates, self.scorer = afterstates, scorer

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        options = self.afterstates.options(self.afterstates.timeless(games))
        scores = self.scorer.judge(options)
        actions: Actions = options.actions[best_children(options.rows, scores, seeds)]
        return actions


class Wavering(AlphaBeta):
    """A search that varies among moves of about equal score, so that lines learnt by heart do not beat it."""

    def __init__(self, exact: AlphaBeta, noise: int) -> None:
        super().__init__(exact.name, exact.depth)
        self.noise = noise

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        return search(games, seeds, self.depth, noise=self.noise)[:, 0].copy()


def _baseline(name: str, noise: int, trust: bool) -> Actor:
    baseline = load_actor(name, trust=trust, imports=trust)
    if not noise:
        return baseline
    if not isinstance(baseline, AlphaBeta) or baseline.seconds is not None:
        raise UsageError(f"selfplay.baseline_noise is for baselines of a fixed alphabeta depth, not {name!r}")
    return Wavering(baseline, noise)


class OpponentPool(SeatedSimulator):
    """Each table has its own opponent. A learner of both sides has the geese in even games."""

    def __init__(self, recipe: Recipe, settings: SelfPlay) -> None:
        size, options = recipe.n_envs, recipe.base().options
        for name in options.keys() & {"side", "opponent"}:
            raise UsageError(f"the selfplay section chooses the sides and opponents, so leave out {name!r}")
        super().__init__(size, side="geese", opponent="greedy", **options)
        self.search_threads = recipe.threads
        self.controlled = t.SIDES if settings.side == "both" else (settings.side,)
        self.sides[:] = self.every_row % 2 if settings.side == "both" else t.SIDES.index(settings.side)
        baselines = [_baseline(name, settings.baseline_noise, recipe.trusted) for name in settings.baselines]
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
