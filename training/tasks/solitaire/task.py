"""Learning solitaire."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.search.simulations import Evaluate
from marblegym.agents.solitaire.features import SolitaireAfterstates
from marblegym.agents.solitaire.oracle import CentreOracle
from marblegym.envs.core.arrays import Games, Rewards, join_games
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.state import PERFECT, STUCK, count_marbles
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.arena import play_games
from marblegym.training.evaluation.common.blunders import find_blunders
from marblegym.training.evaluation.common.statistics import Proportion
from marblegym.training.evaluation.solitaire.suites import heldout, unreachable, validation
from marblegym.training.tasks.settings import Learning
from marblegym.training.tasks.solitaire.curriculum import ReverseCurriculum
from marblegym.training.tasks.solitaire.settings import SolitaireTaskSettings
from marblegym.training.tasks.suite_watch import SuiteWatch
from marblegym.training.tasks.task import RIGHT, WRONG, Figures, Lesson, Task

_SURE = 5.0  # the logit that stands for a value of 1


class SolitaireTask(Task):
    settings: SolitaireTaskSettings
    rules: Solitaire

    def __init__(self, settings: SolitaireTaskSettings, learning: Learning) -> None:
        super().__init__(settings, learning)
        self.afterstates = SolitaireAfterstates(self.rules)
        if self.rules.is_centre_game:
            self.watch = SuiteWatch([heldout(), unreachable()], [unreachable(), validation()])
        elif settings.evaluation.validation:
            raise UsageError("evaluation.validation is for cross33 with the goal d4")
        elif learning.learns_from == "a teacher":
            raise UsageError("imitation learns from the oracle, which knows only cross33 with the goal d4")
        self.curriculum = settings.curriculum and ReverseCurriculum(self.rules, settings.curriculum)
        self.simulator.starts = self.curriculum or self.simulator.starts

    def meet(self, policy: Any) -> None:
        if self.curriculum and self.curriculum.settings.candidates > 1:
            self.curriculum.logits_of = lambda games: policy.scorer.logits(policy.afterstates.features(games))

    def prepare(self, evaluate: Evaluate, steps: int, random: np.random.Generator) -> None:
        if self.curriculum and self.curriculum.settings.candidates > 1:
            self.curriculum.logits_of = lambda games: _SURE * (2 * evaluate(games)[1] - 1)

    def teach(self, visited: Games) -> Lesson:
        """The oracle's verdict on every jump from the winnable positions."""
        oracle = CentreOracle()
        alive = np.flatnonzero(oracle.winnable(visited["marbles"]))
        rows, _, after = self.rules.children(visited.take(alive))
        safe = oracle.winnable(after["marbles"])
        return Lesson(alive[rows], after, safe, np.where(safe, RIGHT, WRONG))

    def _near_miss(self, games: Games) -> Rewards:
        """A lost game earns up to 0.18, and less with every marble left."""
        worth = self.afterstates.value(self.afterstates.final_logits(games)) * (games["ending"] == STUCK)
        rewards: Rewards = ((self.settings.shaping.near_miss or 0.0) * worth).astype(np.float32)
        return rewards

    def last_rewards(self, finished: Games) -> Rewards:
        rewards: Rewards = (finished["ending"] == PERFECT) + self._near_miss(finished)
        return rewards

    def shaping(self, before: Games) -> Rewards:
        return (
            self._near_miss(self.simulator.games)
            if self.settings.shaping.near_miss
            else super().shaping(before)
        )

    def review(self, steps: int, endings: list[dict[str, Any]]) -> Figures:
        figures = {"rollout/perfect": [ending["is_success"] for ending in endings]}
        if not self.curriculum or self.changes:  # a callback's starts replace it
            return figures
        self.curriculum.review(endings)
        return {**figures, "curriculum/marbles": self.curriculum.marbles}

    def test(self, agent: Actor) -> dict[str, float]:
        """One game is enough: a greedy policy repeats itself from a fixed start."""
        starts = [self.rules.start, *([validation().games] if self.settings.evaluation.validation else ())]
        played = play_games(self.rules, games := join_games(starts), [agent], self.test_seeds(len(games)))
        won = played.finals["ending"] == PERFECT
        figures: dict[str, float] = {
            "eval/marbles_left": int(count_marbles(played.finals["marbles"])[0]),
            "eval/perfect": bool(won[0]),
        }
        if self.learning.learns_from == "search" and (found := find_blunders(played)) and found.chances.any():
            chances = found.chances.sum()
            figures["eval/blunder_rate"] = Proportion(found.blunders.sum() / chances, chances)
        return figures | ({"eval/validation": Proportion.of(won[1:])} if len(won) > 1 else {})

    def is_done(self, tested: Mapping[str, float]) -> bool:
        return self.settings.evaluation.stop_when_perfect and bool(tested["eval/perfect"])

    def state(self) -> dict[str, Any]:
        return self.curriculum.state() if self.curriculum else {}

    def restore(self, state: dict[str, Any]) -> None:
        if self.curriculum:
            self.curriculum.restore(state)
