"""Self-play: one network learns both sides, against itself, its snapshots and the baselines."""

import copy
import itertools
from typing import Any

import numpy as np
import torch

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.afterstates import Afterstates
from marblegym.agents.names import load_actor
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.envs.core.arrays import Array, Games, Seeds
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.starts import RandomOpenings, among, pick, split
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.starts import remove_geese, scattered
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.arena import play_games
from marblegym.training.evaluation.common.ratings import Series, fit_ratings
from marblegym.training.evaluation.common.statistics import Proportion
from marblegym.training.sb3.afterstate_policy import Scorer
from marblegym.training.tasks.fox_and_geese.opponent_pool import SNAPSHOT_TABLES, OpponentPool
from marblegym.training.tasks.fox_and_geese.settings import FoxAndGeeseTaskSettings, SelfPlay
from marblegym.training.tasks.fox_and_geese.task import FoxAndGeeseTask
from marblegym.training.tasks.fox_and_geese.weak_spots import find_weak_spots
from marblegym.training.tasks.settings import Learning
from marblegym.training.tasks.task import Figures

_STEPS_PER_SEARCH = 500_000


def _opponent(afterstates: Afterstates, scorer: Scorer) -> NetworkAgent:
    return NetworkAgent(AfterstateEvaluator("snapshot", afterstates, scorer.logits).changed(is_ours=True))


class SelfPlayTask(FoxAndGeeseTask):
    simulator: OpponentPool

    def __init__(self, settings: FoxAndGeeseTaskSettings, learning: Learning) -> None:
        self.pool = pool = settings.selfplay or SelfPlay()
        super().__init__(settings, learning, OpponentPool(settings, pool))
        self.openings = [RandomOpenings(self.rules, turns) for turns in range(pool.opening_turns + 1)]
        self.simulator.starts, self.weak_spots = self._starts, self.rules.start[:0]
        self.ladder = [load_actor(name, trust=True) for name in pool.ladder]
        for rung in self.ladder:
            rung.check(self.rules)
        self._ladder_results: list[Series] = []
        self.steps = 0

    def _varied_openings(self, seeds: Seeds) -> Array:
        lengths, games = pick(seeds, 0, len(self.openings) - 1), np.empty(len(seeds), t.GAME)
        for turns in np.unique(lengths):
            games[lengths == turns] = self.openings[turns](seeds[lengths == turns])
        return games

    def _starts(self, seeds: Seeds) -> Games:
        rules, settings, games = self.rules, self.pool, (self.own_starts or self._varied_openings)(seeds)
        rows = np.flatnonzero(among(split(seeds, 12), settings.scattered_share))
        games[rows] = scattered(rules, seeds[rows])
        if settings.handicap:  # in half of the games
            remove_geese(games, pick(split(seeds, 28), 1 - settings.handicap, settings.handicap), seeds)
        if len(self.weak_spots):
            rows = np.flatnonzero(~among(split(seeds, 12), 1 - settings.exploit_share))
            games[rows] = self.weak_spots.take((split(seeds[rows], 36)) % len(self.weak_spots))
        games[self.watch.reserved(games)] = rules.start
        return games

    def _look_for_weak_spots(self, steps: int) -> None:
        """From the start or from random openings, by the toss of a coin."""
        rules, random = self.rules, np.random.default_rng([self.settings.seed, steps])
        starts = self._varied_openings(random_words(random, 64)) if random.random() < 0.5 else rules.start
        self.weak_spots = find_weak_spots(rules, self.simulator.opponents[0], starts, random)

    def change(self, name: str, value: Any) -> None:
        if name == "opponent":
            raise UsageError("the selfplay section chooses the opponents, so a callback cannot set one")
        super().change(name, value)

    def meet(self, policy: Any) -> None:
        self.policy, self.snapshots = policy, [copy.deepcopy(policy.scorer)]
        self._seat_opponents()

    def _seat_opponents(self) -> None:
        random = np.random.default_rng([self.settings.seed, self.steps])
        drawn = [
            self.snapshots[index] for index in random.integers(len(self.snapshots), size=SNAPSHOT_TABLES)
        ]
        for table, scorer in enumerate([self.policy.scorer, *drawn]):
            self.simulator.opponents[table] = _opponent(self.policy.afterstates, scorer)

    def review(self, steps: int, endings: list[dict[str, Any]]) -> Figures:
        if (
            self.pool.snapshot_share
            and steps // self.pool.snapshot_every > self.steps // self.pool.snapshot_every
        ):
            self.snapshots = [*self.snapshots, copy.deepcopy(self.policy.scorer)][-self.pool.pool :]
        if self.pool.exploit_share and steps // _STEPS_PER_SEARCH > self.steps // _STEPS_PER_SEARCH:
            self._look_for_weak_spots(steps)
        self.steps = steps
        self._seat_opponents()
        winners = [ending["winner"] for ending in endings]
        names = {"geese": "rollout/geese_wins", None: "rollout/truncations"}
        return {name: [won == winner for won in winners] for winner, name in names.items()}

    def _series(self, players: list[Actor], fox: int, geese: int) -> tuple[Series, Array]:
        half = len(self.seeds) // 2
        played = play_games(
            self.rules, self.test_starts[:half], (players[geese], players[fox]), self.seeds[:half]
        )
        return Series(fox, geese, float(played.points("fox").sum()), half), self.rules.winners(played.finals)

    def test(self, agent: Actor) -> dict[str, float]:
        """The rating above the ladder's first rung, and each side's wins against its last."""
        players, me = [*self.ladder, agent], len(self.ladder)
        if not self._ladder_results:
            self._ladder_results = [
                self._series(players, *pair)[0] for pair in itertools.permutations(range(me), 2)
            ]
        results, wins = list(self._ladder_results), {}
        for side, rung in itertools.product(self.settings.sides(), range(me)):
            series, winners = self._series(players, *((me, rung) if side == "fox" else (rung, me)))
            results.append(series)
            wins[f"eval/{side}_wins"] = Proportion.of(winners == t.SIDES.index(side))
        elo = fit_ratings(me + 1, results).elo
        return {"eval/elo": round(float(elo[me] - elo[0])), **wins}

    def state(self) -> dict[str, Any]:
        weights = [
            {k: v.cpu().numpy() for k, v in snapshot.state_dict().items()} for snapshot in self.snapshots
        ]
        return {"steps": self.steps, "snapshots": weights, "weak_spots": self.weak_spots.view(np.uint8)}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps, self.snapshots = (
            state["steps"],
            [copy.deepcopy(self.policy.scorer) for _ in state["snapshots"]],
        )
        if "weak_spots" in state:
            self.weak_spots = np.frombuffer(state["weak_spots"].tobytes(), t.GAME)
        for snapshot, weights in zip(self.snapshots, state["snapshots"], strict=True):
            snapshot.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})
        self._seat_opponents()
