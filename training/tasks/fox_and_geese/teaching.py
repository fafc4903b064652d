"""Teaching the geese from the table of clean wins."""

from typing import Any

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.fox_and_geese.clean_wins import UNKNOWN
from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.agents.fox_and_geese.flock_tables import table_for
from marblegym.agents.fox_and_geese.strategy import rated_moves, small_strategy
from marblegym.envs.core.arrays import Array, Games, Seeds, copy_games, join_games
from marblegym.envs.core.starts import among, split
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.starts import place_egg, scattered
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.statistics import Proportion
from marblegym.training.tasks.fox_and_geese.settings import FoxAndGeeseTaskSettings, Teaching
from marblegym.training.tasks.fox_and_geese.task import FoxAndGeeseTask
from marblegym.training.tasks.settings import Learning
from marblegym.training.tasks.task import NO_ACTION, RIGHT, WRONG, Lesson

_DISCOUNT, _UNKNOWN_CHANCE = 0.97, 0.25


def _value_targets(rounds: Array) -> Array:
    return np.where(rounds < UNKNOWN, (1 + _DISCOUNT**rounds) / 2, _UNKNOWN_CHANCE)


class TaughtGeeseTask(FoxAndGeeseTask):
    """The table's quickest moves are right. On one small strategy from the start only its own move is, so
    that a network which has learnt those positions never meets any other."""

    def __init__(self, settings: FoxAndGeeseTaskSettings, learning: Learning) -> None:
        super().__init__(settings, learning)
        self.teaching, simulator = settings.teaching or Teaching(), self.simulator
        if settings.sides() != ("geese",):
            raise UsageError("imitation learns from the table of clean wins, so it is for the geese alone")
        if self.teaching.strategy_share + self.teaching.scattered_share > 1:
            raise UsageError("the teaching shares add up to more than 1")
        self.table = table_for(int(self.rules.start["flock"][0]).bit_count(), True)
        self.strategy = small_strategy(self.rules, self.table)
        self.watch.release(join_games([self.strategy.games, self.rules.children(self.strategy.games)[2]]))
        self.missed = np.zeros(0, np.int64)  # the rows of `strategy` that the last test got wrong
        self.env_starts, simulator.starts = simulator.starts, self._starts

    def teach(self, visited: Games) -> Lesson:
        rows, after, rounds, fewest = rated_moves(self.rules, self.table, visited)
        keys, strategy = piece_keys(visited), self.strategy
        places = strategy.keys.searchsorted(keys).clip(max=len(strategy.keys) - 1)
        on_strategy, answers = strategy.keys[places] == keys, strategy.answers[places]
        right = np.where(on_strategy[rows], piece_keys(after) == answers[rows], rounds == fewest[rows])
        best, own = fewest + 1, np.arange(len(visited))
        kept = np.flatnonzero(best[rows] < UNKNOWN)
        order = np.argsort(np.append(rows[kept], own), kind="stable")
        return Lesson(
            np.append(rows[kept], own)[order],
            join_games([after.take(kept), visited]).take(order),
            _value_targets(np.append(rounds[kept], best))[order],
            np.append(np.where(right[kept], RIGHT, WRONG), np.full(len(own), NO_ACTION))[order],
        )

    def _starts(self, seeds: Seeds) -> Games:
        rules, settings = self.rules, self.teaching
        games = self.env_starts(seeds) if self.env_starts else rules.start.repeat(len(seeds))
        rows = np.flatnonzero(~among(split(seeds, 12), 1 - settings.scattered_share))
        games[rows] = scattered(rules, seeds[rows])
        rows = np.flatnonzero(among(split(seeds, 12), settings.strategy_share))
        picked = (split(seeds[rows], 28)) % len(self.strategy.games)
        if len(self.missed):
            again = among(seeds[rows], min(0.25, 0.002 * len(self.missed)))
            picked[again] = self.missed[picked[again] % len(self.missed)]
        lessons = self.strategy.games.take(picked)
        if rules.start["egg"][0]:
            place_egg(lessons, seeds[rows])
        games[rows] = lessons
        games[self.watch.reserved(games)] = rules.start
        # Short games keep the examples near these starts, and not all in the endgame.
        games["max_turns"] = np.minimum(games["max_turns"], games["turns"] + 2 * settings.rounds)
        return games

    def test(self, agent: Actor) -> dict[str, float]:
        """The share of the strategy in which the policy moves as the teacher does, or wins at once."""
        after = copy_games(self.strategy.games)
        self.rules.play(after, agent.choose(self.rules, self.strategy.games, np.zeros(len(after), np.int64)))
        self.missed = np.flatnonzero(
            (piece_keys(after) != self.strategy.answers) & (self.rules.winners(after) != t.GEESE)
        )
        followed = Proportion(1 - len(self.missed) / len(after), len(after))
        return {**super().test(agent), "eval/strategy": followed}

    def state(self) -> dict[str, Any]:
        return {"missed": self.missed}

    def restore(self, state: dict[str, Any]) -> None:
        self.missed = state["missed"]
