"""Self-play: one network learns both sides, against itself, its snapshots and the baselines."""

import copy
import itertools
from typing import Any

import numpy as np
import torch

from marblegym.agents.afterstates import Afterstates
from marblegym.agents.base import Agent
from marblegym.agents.baselines import best_children
from marblegym.agents.names import load
from marblegym.agents.policies import Policy
from marblegym.agents.seated import SeatedBatch
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.jit import Array
from marblegym.envs.starts import RandomOpenings, pick
from marblegym.training.afterstate_policy import AfterstatePolicy, Scorer
from marblegym.training.arena import play_games
from marblegym.training.coaches import OpponentCoach
from marblegym.training.ratings import Series, fit_ratings
from marblegym.training.recipes import Recipe, SelfPlay

_SNAPSHOT_TABLES = 2  # each table costs one more network call in every step


class _Network(Agent):
    """A PyTorch scorer as a greedy opponent."""

    name = "snapshot"

    def __init__(self, afterstates: Afterstates, scorer: Scorer) -> None:
        self.afterstates, self.scorer = afterstates, scorer

    def choose(self, rules: Rules, games: Array, seeds: Array) -> Array:
        options = self.afterstates.options(self.afterstates.timeless(games))
        with torch.no_grad():
            scores = self.scorer.score(options).cpu().numpy()
        actions: Array = options.actions[best_children(options.rows, scores, seeds)]
        return actions


class PoolBatch(SeatedBatch):
    """Each table has its own opponent. A learner of both sides has the geese in even games."""

    def __init__(self, size: int, settings: SelfPlay, **options: Any) -> None:
        super().__init__(size, side="geese", opponent="greedy", **options)
        self.sides[:] = self.every_row % 2 if settings.side == "both" else t.SIDES.index(settings.side)
        baselines = [load(name) for name in settings.baselines]
        for baseline in baselines:
            baseline.check(self.rules)
        shares = [1 - settings.snapshot_share - settings.baseline_share]
        shares += [settings.snapshot_share / _SNAPSHOT_TABLES] * _SNAPSHOT_TABLES
        shares += [settings.baseline_share / len(baselines)] * len(baselines)
        self.table_ends = (np.cumsum(shares) * size / 2).round().astype(int) * 2
        self.table_ends[-1] = size
        self.opponents = [self.opponent] * (1 + _SNAPSHOT_TABLES) + baselines

    def opponent_actions(self, rows: Array, games: Array) -> Array:
        seeds, actions = self.draw(rows), np.empty(len(rows), np.int64)
        edges = itertools.pairwise([0, *rows.searchsorted(self.table_ends)])
        for opponent, (low, high) in zip(self.opponents, edges, strict=True):
            if high > low:
                actions[low:high] = opponent.choose(self.rules, games[low:high], seeds[low:high])
        return actions


class SelfPlayCoach(OpponentCoach):
    batch: PoolBatch

    def __init__(self, recipe: Recipe, settings: SelfPlay) -> None:
        super().__init__(recipe, PoolBatch(recipe.n_envs, settings, **recipe.env_options))
        self.settings, self.sides = settings, t.SIDES if settings.side == "both" else (settings.side,)
        self.openings = [
            RandomOpenings(self.batch.rules, turns) for turns in range(settings.opening_turns + 1)
        ]
        self.batch.starts = self._varied_openings
        self.ladder = [load(name) for name in settings.ladder]
        for rung in self.ladder:
            rung.check(self.batch.rules)
        self._ladder_results: list[Series] = []
        self.snapshots: list[_Network] = []
        self.steps = 0

    def _varied_openings(self, seeds: Array) -> Array:
        lengths, games = pick(seeds, 0, len(self.openings) - 1), np.empty(len(seeds), t.GAME)
        for turns in np.unique(lengths):
            games[lengths == turns] = self.openings[turns](seeds[lengths == turns])
        return games

    def meet(self, policy: Any) -> None:
        assert isinstance(policy, AfterstatePolicy)
        self.latest = self.batch.opponents[0] = _Network(policy.afterstates, policy.scorer)
        self.snapshots = [self._snapshot()]
        self._seat_snapshots()

    def _snapshot(self) -> _Network:
        return _Network(self.latest.afterstates, copy.deepcopy(self.latest.scorer))

    def _seat_snapshots(self) -> None:
        drawn = np.random.default_rng([self.recipe.seed, self.steps]).integers(
            len(self.snapshots), size=_SNAPSHOT_TABLES
        )
        self.batch.opponents[1 : 1 + _SNAPSHOT_TABLES] = [self.snapshots[index] for index in drawn]

    def review(self, steps: int, endings: list[dict[str, Any]]) -> dict[str, float]:
        if steps // self.settings.snapshot_every > self.steps // self.settings.snapshot_every:
            self.snapshots = [*self.snapshots, self._snapshot()][-self.settings.pool :]
        self.steps = steps
        self._seat_snapshots()
        winners = [ending["winner"] for ending in endings]
        names = {"geese": "rollout/geese_wins", None: "rollout/truncations"}
        return {name: winners.count(winner) / len(winners) for winner, name in names.items() if winners}

    def _series(self, players: list[Agent], fox: int, geese: int) -> tuple[Series, Array]:
        half, rules = len(self.test_seeds) // 2, self.batch.rules
        played = play_games(
            rules, self.test_starts[:half], (players[geese], players[fox]), self.test_seeds[:half]
        )
        winners = rules.winners(played.finals)
        return Series(
            fox, geese, float((winners == t.FOX).sum() + (winners == t.NOBODY).sum() / 2), half
        ), winners

    def test(self, policy: Policy) -> dict[str, float]:
        """The rating above the ladder's first rung, and each side's wins against its last."""
        players, me = [*self.ladder, policy], len(self.ladder)
        if not self._ladder_results:
            self._ladder_results = [
                self._series(players, *pair)[0] for pair in itertools.permutations(range(me), 2)
            ]
        results, wins = list(self._ladder_results), {}
        for side, rung in itertools.product(self.sides, range(me)):
            series, winners = self._series(players, *((me, rung) if side == "fox" else (rung, me)))
            results.append(series)
            wins[f"eval/{side}_wins"] = float((winners == t.SIDES.index(side)).mean())
        elo = fit_ratings(me + 1, results).elo
        return {"eval/elo": round(float(elo[me] - elo[0])), **wins}

    def state(self) -> dict[str, Any]:
        weights = [
            {k: v.cpu().numpy() for k, v in snapshot.scorer.state_dict().items()}
            for snapshot in self.snapshots
        ]
        return {"steps": self.steps, "snapshots": weights}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps, self.snapshots = state["steps"], [self._snapshot() for _ in state["snapshots"]]
        for snapshot, weights in zip(self.snapshots, state["snapshots"], strict=True):
            snapshot.scorer.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})
        self._seat_snapshots()
