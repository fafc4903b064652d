"""Imitation's labels: from the oracle in solitaire, and from the table of clean wins for the geese.

A teacher is a function from the positions that a policy visited to `Labels`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN, table_for
from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.agents.fox_and_geese.strategy import rated_moves, small_strategy
from marblegym.agents.solitaire.oracle import CentreOracle
from marblegym.envs.core.arrays import Array, GameArray, Rows, Seeds, copy_games, join_games
from marblegym.envs.core.simulator import among, split
from marblegym.envs.fox_and_geese.env import place_egg, scattered
from marblegym.envs.fox_and_geese.kernels import GEESE
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.statistics import Proportion
from marblegym.training.sb3.arguments import Count, Share
from marblegym.training.sb3.starts import StartsCallback
from marblegym.training.sb3.vec_env import NativeVecEnv

RIGHT, WRONG, NO_ACTION = 1, 0, -1
_DISCOUNT = 0.97  # for each round to the win
_UNKNOWN_CHANCE = 0.25  # of a win, where the table proves none
# The share of the strategy's starts that repeat a missed position: so much for each, and so much at most.
_REPEATS_PER_MISS = 0.002
_MOST_REPEATS = 0.25


class Labels(NamedTuple):
    """A teacher's examples, grouped by the game that they are about."""

    rows: Rows  # that game, in rising order
    games: GameArray  # after each of its actions, and perhaps the game itself
    targets: Array  # what the sigmoid of the network's logit should be
    marks: Array  # RIGHT, WRONG or NO_ACTION

    def take(self, examples: Rows) -> "Labels":
        return Labels._make(column.take(examples) for column in self)


class OracleTeacher:
    """The oracle's verdict on every jump from the winnable positions."""

    def __init__(self, rules: Solitaire) -> None:
        if not rules.is_centre_game:
            raise UsageError("imitation learns from the oracle, which knows only cross33 with the goal d4")
        self.rules = rules

    def __call__(self, visited: GameArray) -> Labels:
        oracle = CentreOracle()
        alive = np.flatnonzero(oracle.winnable(visited["marbles"]))
        rows, _, after = self.rules.children(visited.take(alive))
        safe = oracle.winnable(after["marbles"])
        return Labels(alive[rows], after, safe, np.where(safe, RIGHT, WRONG))


def _value_targets(rounds: Array) -> Array:
    return np.where(rounds < UNKNOWN, (1 + _DISCOUNT**rounds) / 2, _UNKNOWN_CHANCE)


class CleanWinTeacher:
    """The table's quickest moves are right.

    On one small strategy from the start, only its own move is right, so that a network which has learnt
    those positions never meets any other.
    """

    def __init__(self, rules: FoxAndGeese) -> None:
        self.rules = rules
        self.table = table_for(int(rules.start["flock"][0]).bit_count(), True)
        self.strategy = small_strategy(rules, self.table)

    def __call__(self, visited: GameArray) -> Labels:
        rows, after, rounds, fewest_rounds = rated_moves(self.rules, self.table, visited)
        strategy = self.strategy
        keys = piece_keys(visited)
        places = strategy.keys.searchsorted(keys).clip(max=len(strategy.keys) - 1)
        is_on_strategy = strategy.keys[places] == keys
        follows_strategy = piece_keys(after) == strategy.answers[places][rows]
        is_quickest = rounds == fewest_rounds[rows]
        is_right = np.where(is_on_strategy[rows], follows_strategy, is_quickest)

        # The examples are the moves from each position that the table wins, and every position itself.
        visited_rounds = fewest_rounds + 1
        kept = np.flatnonzero(visited_rounds[rows] < UNKNOWN)
        labels = Labels(
            np.append(rows[kept], np.arange(len(visited))),
            join_games([after.take(kept), visited]),
            _value_targets(np.append(rounds[kept], visited_rounds)),
            np.append(np.where(is_right[kept], RIGHT, WRONG), np.full(len(visited), NO_ACTION)),
        )
        return labels.take(np.argsort(labels.rows, kind="stable"))


def teacher_for(env: NativeVecEnv) -> Callable[[GameArray], Labels]:
    rules = env.rules
    if isinstance(rules, Solitaire):
        return OracleTeacher(rules)
    if not isinstance(rules, FoxAndGeese) or env.simulator.controlled != ("geese",):
        raise UsageError("imitation learns from the table of clean wins, so it is for the geese alone")
    teacher = CleanWinTeacher(rules)
    taught = teacher.strategy.games
    env.suites.release(join_games([taught, rules.children(taught)[2]]))
    return teacher


class Teaching(StartsCallback):
    """Short games for geese that imitate, many of them from the teacher's strategy."""

    def __init__(
        self, *, strategy_share: Share = 0.5, scattered_share: Share = 0.3, rounds: Count = 4
    ) -> None:
        super().__init__()
        if strategy_share + scattered_share > 1:
            raise UsageError("the teaching shares add up to more than 1")
        self.strategy_share = strategy_share
        self.scattered_share = scattered_share
        self.rounds = rounds
        self.missed = np.zeros(0, np.int64)  # the rows of the strategy that the last evaluation got wrong

    def _prepare(self) -> None:
        model: Any = self.model
        self.teacher: CleanWinTeacher = model.teach

    def _strategy_starts(self, seeds: Seeds) -> GameArray:
        """Positions of the teacher's strategy, and more often those that the policy got wrong."""
        strategy = self.teacher.strategy
        picked = split(seeds, 28) % len(strategy.games)
        if len(self.missed):
            repeats = among(seeds, min(_MOST_REPEATS, _REPEATS_PER_MISS * len(self.missed)))
            picked[repeats] = self.missed[picked[repeats] % len(self.missed)]
        starts = strategy.games.take(picked)
        if self.teacher.rules.start["egg"][0]:
            place_egg(starts, seeds)
        return starts

    def __call__(self, seeds: Seeds) -> GameArray:
        rules = self.teacher.rules
        games = self.env_starts(seeds)
        # The two shares come from opposite ends of one draw, so they never overlap.
        draws = split(seeds, 12)
        rows = np.flatnonzero(~among(draws, 1 - self.scattered_share))
        games[rows] = scattered(rules, seeds[rows])
        rows = np.flatnonzero(among(draws, self.strategy_share))
        games[rows] = self._strategy_starts(seeds[rows])
        games[self.env.suites.reserved(games)] = rules.start
        # Short games keep the examples near these starts, and not all in the endgame.
        games["max_turns"] = np.minimum(games["max_turns"], games["turns"] + 2 * self.rounds)
        return games

    def evaluate(self, agent: Agent) -> dict[str, float]:
        """The share of the strategy in which the policy moves as the teacher does, or wins at once."""
        rules, strategy = self.teacher.rules, self.teacher.strategy
        after = copy_games(strategy.games)
        rules.play(after, agent.choose(rules, strategy.games, np.zeros(len(after), np.int64)))
        followed = (piece_keys(after) == strategy.answers) | (rules.winners(after) == GEESE)
        if self.model.num_timesteps:  # an untrained network misses nearly all
            self.missed = np.flatnonzero(~followed)
        return {"eval/strategy": Proportion.of(followed)}

    def state_dict(self) -> dict[str, Any]:
        return {"missed": self.missed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.missed = state["missed"]
