"""Self-play for an afterstate network in Fox and Geese: against itself, its snapshots and some baselines."""

import copy
import functools
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field

from marblegym.agents.baselines import AlphaBeta
from marblegym.agents.core.agent import Agent
from marblegym.agents.fox_and_geese.heuristic import flock_scores
from marblegym.agents.names import load_agent
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.single_agent import SingleAgentFoxAndGeese
from marblegym.envs.adapters.spaces import TASK
from marblegym.envs.core.arrays import Actions, Flags, GameArray, Rows, Seeds, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.simulator import RandomOpenings, among, pick, split
from marblegym.envs.fox_and_geese.env import remove_geese, scattered
from marblegym.envs.fox_and_geese.kernels import FOX, GAME, GEESE
from marblegym.envs.support.errors import UsageError
from marblegym.training.afterstates.policy import AfterstatePolicy, Scorer
from marblegym.training.evaluation.beams import Beam
from marblegym.training.sb3.arguments import Count, Share
from marblegym.training.sb3.starts import StartsCallback

Agents = Annotated[Sequence[str], Field(min_length=1)]
_SNAPSHOT_TABLES = 2  # each table costs one more network call in every step
_WORTH_THREADS = 32  # games
_STEPS_PER_SEARCH = 500_000  # for weak spots
_WIDTH = 1024  # of the beam that looks for weak spots
_ACTIONS = 160  # its depth
_LEAD_UP = 16  # the positions before a failure that count as weak spots
_MOST_SPOTS = 1 << 14
_NOISE = 100  # a goose's worth in the heuristic, which keeps the beam varied


def _search_for_failures(
    rules: Rules, geese: Agent, start: GameArray, random: np.random.Generator
) -> tuple[list[GameArray], list[Rows], list[Flags]]:
    """A beam's layers, the parents of each after the first, and where the geese lost a goose or the game."""
    beam = Beam(rules, GEESE, start)
    layers = [start]
    parents: list[Rows] = []
    failed = [np.zeros(len(start), bool)]
    while len(parents) < _ACTIONS:
        alive = np.flatnonzero(~failed[-1] & (beam.games["ending"] == 0))
        if not len(alive):
            break
        beam.keep(alive)
        actions = np.zeros(len(alive), np.int64)
        rows = np.flatnonzero(beam.agent_acts())
        if len(rows):
            actions[rows] = geese.choose(rules, beam.games.take(rows), np.zeros(len(rows), np.int64))
        beam.advance(actions)
        beam.merge_twins(symmetric=True)
        noisy_scores = flock_scores(rules, beam.games) + random.normal(0, _NOISE, len(beam.games))
        beam.keep(np.argsort(noisy_scores)[:_WIDTH])

        parents.append(alive[beam.parents[-1]])
        lost_a_goose = beam.games["captured"] > layers[-1]["captured"][parents[-1]]
        failed.append(lost_a_goose | (rules.winners(beam.games) == FOX))
        layers.append(beam.games)
    return layers, parents, failed


def find_weak_spots(rules: Rules, geese: Agent, start: GameArray, random: np.random.Generator) -> GameArray:
    """Against a fox that tries every reply: the lead-up to each capture, and games that drag on."""
    layers, parents, failed = _search_for_failures(rules, geese, start, random)
    failed[-1] |= layers[-1]["ending"] == 0
    found = []
    lead_up = np.zeros(len(layers[-1]), np.int64)  # for each position, how many more to go back
    for number in reversed(range(len(layers))):
        layer = layers[number]
        lead_up[failed[number]] = _LEAD_UP
        found.append(layer.take(np.flatnonzero((lead_up > 0) & (layer["ending"] == 0))))
        if number:
            earlier = np.zeros(len(layers[number - 1]), np.int64)
            np.maximum.at(earlier, parents[number - 1], lead_up - 1)
            lead_up = earlier
    spots = join_games(found)
    spots["turns"] %= 2  # the turn limit counts anew, and the same side acts
    return spots.take(random.permutation(len(spots))[:_MOST_SPOTS])


def _baseline(name: str, noise: int) -> Agent:
    baseline = load_agent(name, trust=True)  # loading the recipe has checked that
    if not noise:
        return baseline
    if not isinstance(baseline, AlphaBeta) or baseline.seconds is not None:
        raise UsageError(f"selfplay.baseline_noise is for baselines of a fixed alphabeta depth, not {name!r}")
    return AlphaBeta(baseline.name, baseline.depth, noise=noise)


class OpponentPool(StartsCallback):
    """A recipe's `selfplay`. The games sit at tables, each with an opponent of its own.

    A learner of both sides has the geese in the even games.
    """

    def __init__(
        self,
        *,
        side: Literal["both", "fox", "geese"] = "both",
        snapshot_share: Share = 0.25,
        baseline_share: Share = 0.15,
        baselines: Agents = ("greedy", "alphabeta:1", "alphabeta:3"),
        baseline_noise: Annotated[int, Field(ge=0, le=1000)] = 0,
        snapshot_every: Count = 1_000_000,
        pool: Annotated[int, Field(ge=1, le=200)] = 16,
        opening_turns: Annotated[int, Field(ge=0, le=100)] = 10,
        scattered_share: Share = 0.0,
        exploit_share: Share = 0.0,
        handicap: Annotated[int, Field(ge=0, le=11)] = 0,
    ) -> None:
        super().__init__()
        if max(snapshot_share + baseline_share, scattered_share + exploit_share) > 1:
            raise UsageError("the selfplay shares of opponents, or those of starts, add up to more than 1")
        self.baselines = [_baseline(name, baseline_noise) for name in baselines]
        self.side = side
        self.snapshot_share = snapshot_share
        self.baseline_share = baseline_share
        self.snapshot_every = snapshot_every
        self.pool = pool
        self.opening_turns = opening_turns
        self.scattered_share = scattered_share
        self.exploit_share = exploit_share
        self.handicap = handicap
        self.steps = 0  # at which the opponents were last drawn

    def _prepare(self) -> None:
        simulator, policy = self.env.simulator, self.model.policy
        assert isinstance(simulator, SingleAgentFoxAndGeese)
        assert isinstance(policy, AfterstatePolicy)
        self.simulator = simulator
        self.rules = simulator.rules
        self.policy = policy
        for baseline in self.baselines:
            baseline.check(self.rules)
        if self.side == "both":
            simulator.controlled = self.rules.players
            simulator.sides[:] = simulator.every_row % 2
            getattr(self.env.observation_space, TASK)["options"].pop("side", None)
        shares = [1 - self.snapshot_share - self.baseline_share]
        shares += [self.snapshot_share / _SNAPSHOT_TABLES] * _SNAPSHOT_TABLES
        shares += [self.baseline_share / len(self.baselines)] * len(self.baselines)
        self.table_ends = (np.cumsum(shares) * simulator.size / 2).round().astype(int) * 2
        self.table_ends[-1] = simulator.size
        self.openings = [RandomOpenings(self.rules, turns) for turns in range(self.opening_turns + 1)]
        self.snapshots = [copy.deepcopy(policy.scorer)]
        self.weak_spots = self.rules.start[:0]
        self._draw_opponents()
        simulator.choose_replies = self._replies

    # The opponents

    def _agent(self, scorer: Scorer) -> NetworkAgent:
        evaluator = AfterstateEvaluator("snapshot", self.policy.afterstates, scorer.logits)
        return NetworkAgent(evaluator.changed(trusted=True))

    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self.model.seed or 0, self.steps])

    def _draw_opponents(self) -> None:
        drawn = self._random().integers(len(self.snapshots), size=_SNAPSHOT_TABLES)
        scorers = [self.policy.scorer, *(self.snapshots[index] for index in drawn)]
        self.opponents = [*map(self._agent, scorers), *self.baselines]

    def _replies(self, rows: Rows, games: GameArray) -> Actions:
        seeds = self.simulator.draw(rows)
        actions = np.empty(len(rows), np.int64)
        edges = itertools.pairwise([0, *rows.searchsorted(self.table_ends)])
        for opponent, (low, high) in zip(self.opponents, edges, strict=True):
            if high > low:
                actions[low:high] = self._choose(opponent, games[low:high], seeds[low:high])
        return actions

    def _choose(self, opponent: Agent, games: GameArray, seeds: Seeds) -> Actions:
        """A search's choice depends on no other game, so threads can share the work and change nothing."""
        threads = torch.get_num_threads()
        if threads == 1 or not isinstance(opponent, AlphaBeta) or len(games) < _WORTH_THREADS:
            return opponent.choose_legal(self.rules, games, seeds)
        choose = functools.partial(opponent.choose, self.rules)
        parts = 2 * threads  # as some searches take longer than others
        with ThreadPoolExecutor(threads) as pool:
            actions = pool.map(choose, np.array_split(games, parts), np.array_split(seeds, parts))
            return np.concatenate(list(actions))

    def _on_rollout_start(self) -> None:
        before = self.steps
        self.steps = self.model.num_timesteps
        if self.snapshot_share and self.steps // self.snapshot_every > before // self.snapshot_every:
            self.snapshots.append(copy.deepcopy(self.policy.scorer))
            del self.snapshots[: -self.pool]
        if self.exploit_share and self.steps // _STEPS_PER_SEARCH > before // _STEPS_PER_SEARCH:
            self._look_for_weak_spots()
        self._draw_opponents()

    # The starts

    def _look_for_weak_spots(self) -> None:
        """From the start or from random openings, by the toss of a coin."""
        random = self._random()
        starts = self.rules.start
        if random.random() < 0.5:
            starts = self._varied_openings(random_words(random, 64))
        self.weak_spots = find_weak_spots(self.rules, self.opponents[0], starts, random)

    def _varied_openings(self, seeds: Seeds) -> GameArray:
        lengths = pick(seeds, 0, len(self.openings) - 1)
        games = np.empty(len(seeds), GAME)
        for turns in np.unique(lengths):
            rows = np.flatnonzero(lengths == turns)
            games[rows] = self.openings[turns](seeds[rows])
        return games

    def __call__(self, seeds: Seeds) -> GameArray:
        openings = self._env_starts or self._varied_openings
        games = openings(seeds)
        # The two shares come from opposite ends of one draw, so they never overlap.
        draws = split(seeds, 12)
        rows = np.flatnonzero(among(draws, self.scattered_share))
        games[rows] = scattered(self.rules, seeds[rows])
        if self.handicap:
            removed = pick(
                split(seeds, 28), 1 - self.handicap, self.handicap
            )  # positive in half of the games
            remove_geese(games, removed, seeds)
        if len(self.weak_spots):
            rows = np.flatnonzero(~among(draws, 1 - self.exploit_share))
            picked = split(seeds[rows], 36) % len(self.weak_spots)
            games[rows] = self.weak_spots.take(picked)
        games[self.env.suites.reserved(games)] = self.rules.start
        return games

    def state_dict(self) -> dict[str, Any]:
        snapshots = [
            {name: tensor.cpu().numpy() for name, tensor in snapshot.state_dict().items()}
            for snapshot in self.snapshots
        ]
        return {"steps": self.steps, "snapshots": snapshots, "weak_spots": self.weak_spots.view(np.uint8)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self.weak_spots = np.frombuffer(state["weak_spots"].tobytes(), GAME)
        self.snapshots = []
        for weights in state["snapshots"]:
            snapshot = copy.deepcopy(self.policy.scorer)
            snapshot.load_state_dict({name: torch.as_tensor(array) for name, array in weights.items()})
            self.snapshots.append(snapshot)
        self._draw_opponents()
