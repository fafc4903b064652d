"""Self-play: one network learns both sides, against itself, its snapshots and the baselines."""

import copy
import itertools
from typing import Any

import numpy as np
import torch

from marblegym.agents.actor import Actor
from marblegym.agents.fox_and_geese_envs import SeatedSimulator
from marblegym.agents.learned.policies import Policy
from marblegym.agents.names import load_actor
from marblegym.envs.ids import make_simulator
from marblegym.envs.rules.arrays import Array, Games, Seeds
from marblegym.envs.rules.bits import random_words
from marblegym.envs.rules.fox_and_geese import state as t
from marblegym.envs.starts.base import among, pick
from marblegym.envs.starts.openings import RandomOpenings
from marblegym.envs.starts.scattered import remove_geese, scattered
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import play_games
from marblegym.training.evaluation.ratings import Series, fit_ratings
from marblegym.training.runs.recipes import Recipe, SelfPlay
from marblegym.training.sb3.afterstate_policy import AfterstatePolicy
from marblegym.training.tasks.base import simulator_options
from marblegym.training.tasks.fox_and_geese import OpponentTask
from marblegym.training.tasks.opponent_pool import SNAPSHOT_TABLES, NetworkOpponent, OpponentPool
from marblegym.training.tasks.taught_geese import TaughtGeeseTask
from marblegym.training.tasks.weak_spots import find_weak_spots

_STEPS_PER_SEARCH = 500_000


class SelfPlayTask(OpponentTask):
    simulator: OpponentPool

    def __init__(self, recipe: Recipe, settings: SelfPlay) -> None:
        super().__init__(recipe, OpponentPool(recipe, settings))
        self.settings = settings
        self.openings = [
            RandomOpenings(self.simulator.rules, turns) for turns in range(settings.opening_turns + 1)
        ]
        self.simulator.starts, self.weak_spots = self._starts, self.simulator.rules.start[:0]
        self.ladder = [
            load_actor(name, trust=recipe.trusted, imports=recipe.trusted) for name in settings.ladder
        ]
        for rung in self.ladder:
            rung.check(self.simulator.rules)
        self._ladder_results: list[Series] = []
        self.snapshots: list[NetworkOpponent] = []
        self.steps = 0

    def _varied_openings(self, seeds: Seeds) -> Array:
        lengths, games = pick(seeds, 0, len(self.openings) - 1), np.empty(len(seeds), t.GAME)
        for turns in np.unique(lengths):
            games[lengths == turns] = self.openings[turns](seeds[lengths == turns])
        return games

    def _starts(self, seeds: Seeds) -> Games:
        rules, settings, games = (
            self.simulator.rules,
            self.settings,
            (self.own_starts or self._varied_openings)(seeds),
        )
        rows = np.flatnonzero(among(seeds >> 12, settings.scattered_share))
        games[rows] = scattered(rules, seeds[rows])
        if settings.handicap:  # in half of the games
            remove_geese(games, pick(seeds >> 28, 1 - settings.handicap, settings.handicap), seeds)
        if len(self.weak_spots):
            rows = np.flatnonzero(~among(seeds >> 12, 1 - settings.exploit_share))
            games[rows] = self.weak_spots.take((seeds[rows] >> 36) % len(self.weak_spots))
        games[self.watch.reserved(games)] = rules.start
        return games

    def _look_for_weak_spots(self, steps: int) -> None:
        """From the start or from random openings, by the toss of a coin."""
        rules, random = self.simulator.rules, np.random.default_rng([self.recipe.seed, steps])
        starts = self._varied_openings(random_words(random, 64)) if random.random() < 0.5 else rules.start
        self.weak_spots = find_weak_spots(rules, self.latest, starts, random)

    def change(self, name: str, value: Any) -> None:
        if name == "opponent":
            raise UsageError("the selfplay section chooses the opponents, so a callback cannot set one")
        super().change(name, value)

    def meet(self, policy: Any) -> None:
        assert isinstance(policy, AfterstatePolicy)
        self.latest = self.simulator.opponents[0] = NetworkOpponent(policy.afterstates, policy.scorer)
        self.snapshots = [self._snapshot()]
        self._seat_snapshots()

    def _snapshot(self) -> NetworkOpponent:
        return NetworkOpponent(self.latest.afterstates, copy.deepcopy(self.latest.scorer))

    def _seat_snapshots(self) -> None:
        drawn = np.random.default_rng([self.recipe.seed, self.steps]).integers(
            len(self.snapshots), size=SNAPSHOT_TABLES
        )
        self.simulator.opponents[1 : 1 + SNAPSHOT_TABLES] = [self.snapshots[index] for index in drawn]

    def review(self, steps: int, endings: list[dict[str, Any]]) -> dict[str, float | list[bool]]:
        every = self.settings.snapshot_every
        if self.settings.snapshot_share and steps // every > self.steps // every:
            self.snapshots = [*self.snapshots, self._snapshot()][-self.settings.pool :]
        if self.settings.exploit_share and steps // _STEPS_PER_SEARCH > self.steps // _STEPS_PER_SEARCH:
            self._look_for_weak_spots(steps)
        self.steps = steps
        self._seat_snapshots()
        winners = [ending["winner"] for ending in endings]
        names = {"geese": "rollout/geese_wins", None: "rollout/truncations"}
        return {name: [won == winner for won in winners] for winner, name in names.items()}

    def _series(self, players: list[Actor], fox: int, geese: int) -> tuple[Series, Array]:
        half, rules = len(self.test_seeds) // 2, self.simulator.rules
        played = play_games(
            rules, self.test_starts[:half], (players[geese], players[fox]), self.test_seeds[:half]
        )
        winners = rules.winners(played.finals)
        return Series(
            fox, geese, float((winners == t.FOX).sum() + np.count_nonzero(winners == t.NOBODY) / 2), half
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
        return {"steps": self.steps, "snapshots": weights, "weak_spots": self.weak_spots.view(np.uint8)}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps, self.snapshots = state["steps"], [self._snapshot() for _ in state["snapshots"]]
        if "weak_spots" in state:
            self.weak_spots = np.frombuffer(state["weak_spots"].tobytes(), t.GAME)
        for snapshot, weights in zip(self.snapshots, state["snapshots"], strict=True):
            snapshot.scorer.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})
        self._seat_snapshots()


def make_task(recipe: Recipe) -> OpponentTask:
    if recipe.selfplay:
        return SelfPlayTask(recipe, recipe.selfplay)
    simulator = make_simulator(recipe.base().env_id, recipe.n_envs, simulator_options(recipe))
    assert isinstance(simulator, SeatedSimulator)
    return (TaughtGeeseTask if recipe.learner.algorithm == "imitation" else OpponentTask)(recipe, simulator)
