"""Self-play by search in any game for two: the learner acts for both sides."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.names import load_actor
from marblegym.agents.search.simulations import Evaluate
from marblegym.envs.core.actions import random_actions
from marblegym.envs.core.arrays import Games, Seeds
from marblegym.envs.core.starts import RandomOpenings, among, pick, split
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of
from marblegym.training.evaluation.common.arena import play_games
from marblegym.training.evaluation.common.blunders import find_blunders
from marblegym.training.evaluation.common.statistics import Proportion
from marblegym.training.evaluation.common.subject import OPENING_TURNS, subject_for
from marblegym.training.evaluation.exploits import DEFAULT_BUDGET, play_exploit
from marblegym.training.tasks.misjudged import misjudged_positions
from marblegym.training.tasks.settings import DuelTaskSettings, Learning
from marblegym.training.tasks.task import Figures, Task

_STEPS_FOR_A_LINE = 64  # of the beam, which then costs about a fifth as much as the rollout


class SearchTask(Task):
    settings: DuelTaskSettings

    def __init__(self, settings: DuelTaskSettings, learning: Learning) -> None:
        super().__init__(settings, learning)
        if len(self.simulator.controlled) < len(self.rules.players):
            raise UsageError(
                f"{learning.algorithm} plays both sides; use {self.rules.env_id}, with no side or opponent"
            )
        self.opponent, self.seeds = (
            load_actor(settings.evaluation.opponent, trust=True),
            self.test_seeds(settings.evaluation.games // 2),
        )
        self.opponent.check(self.rules)
        if settings.evaluation.stop_when_proved:
            one_of(
                "side in evaluation.stop_when_proved",
                settings.evaluation.stop_when_proved,
                self.rules.players,
            )
        self.test_starts = RandomOpenings(
            self.rules, min(OPENING_TURNS, self.rules.settings.get("max_cycles", OPENING_TURNS))
        )(self.seeds)
        self.first_starts, self.simulator.starts = self.simulator.starts, self.starts
        side = one_of(
            "exploring_starts.misjudged_side", settings.exploring_starts.misjudged_side, self.rules.players
        )
        self.drilled, self.misjudged = self.rules.players.index(side), self.rules.start[:0]

    def prepare(self, evaluate: Evaluate, steps: int, random: np.random.Generator) -> None:
        if self.settings.exploring_starts.misjudged_share:
            width = max(1, steps // _STEPS_FOR_A_LINE)
            games, errors = misjudged_positions(self.rules, evaluate, self.drilled, width, random)
            self.misjudged = games.take(random.choice(len(games), steps, p=errors / errors.sum(dtype=float)))

    def starts(self, seeds: Seeds) -> Games:
        """Some branch off a game in progress by a random action, which shows what follows a mistake."""
        games = self.first_starts(seeds) if self.first_starts else self.rules.start.repeat(len(seeds))
        rows = np.flatnonzero(among(split(seeds, 1), self.settings.exploring_starts.branch_share))
        branches = self.simulator.games.take(pick(split(seeds[rows], 2), 0, self.simulator.size - 1))
        self.rules.play(branches, random_actions(self.rules, branches, split(seeds[rows], 3)))
        games[rows[branches["ending"] == 0]] = branches[branches["ending"] == 0]
        if len(self.misjudged):
            rows = np.flatnonzero(among(split(seeds, 5), self.settings.exploring_starts.misjudged_share))
            games[rows] = self.misjudged.take(pick(split(seeds[rows], 6), 0, len(self.misjudged) - 1))
        return games

    def review(self, steps: int, endings: list[dict[str, Any]]) -> Figures:
        return {
            f"rollout/{side}_wins": [ending["winner"] == side for ending in endings]
            for side in self.rules.players
        }

    def test(self, agent: Actor) -> dict[str, float]:
        figures, counts = dict[str, float](), np.zeros(2)
        for seat, side in enumerate(self.rules.players):
            played = play_games(
                self.rules, self.test_starts, (agent, self.opponent)[:: 1 - 2 * seat], self.seeds
            )
            figures[f"eval/{side}_wins"] = Proportion.of(played.points(side) == 1)
            if found := find_blunders(played):
                counts += found.blunders[seat].sum(), found.chances[seat].sum()
        if counts[1]:
            figures["eval/blunder_rate"] = Proportion(counts[0] / counts[1], counts[1])
        if to_prove := self.settings.evaluation.stop_when_proved:
            subject = subject_for(agent, self.rules.env_id, self.rules.settings)._replace(sides=[to_prove])
            figures["eval/proved"] = bool(
                play_exploit(subject, None, DEFAULT_BUDGET, 0, False)[0]["always_wins"]
            )
        return figures

    def is_done(self, tested: Mapping[str, float]) -> bool:
        return bool(tested.get("eval/proved"))
