"""Learning solitaire."""

from typing import Any

import numpy as np

from marblegym.agents.exact.oracle import Oracle
from marblegym.agents.learned.policies import Policy
from marblegym.agents.learned.solitaire import SolitaireAfterstates
from marblegym.envs.ids import make_simulator
from marblegym.envs.rules.arrays import Games, Rewards
from marblegym.envs.rules.solitaire.state import PERFECT, STUCK, count_marbles
from marblegym.envs.simulators.solitaire import SolitaireSimulator
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import play_games
from marblegym.training.evaluation.unreachable import validation
from marblegym.training.runs.recipes import Recipe
from marblegym.training.sb3.imitation import RIGHT, WRONG, Lesson
from marblegym.training.tasks.base import Task, simulator_options
from marblegym.training.tasks.curriculum import make_curriculum


class SolitaireTask(Task):
    simulator: SolitaireSimulator

    def __init__(self, recipe: Recipe) -> None:
        simulator = make_simulator(recipe.base().env_id, recipe.n_envs, simulator_options(recipe))
        assert isinstance(simulator, SolitaireSimulator)
        super().__init__(recipe, simulator)
        self.afterstates = SolitaireAfterstates(simulator.rules)
        if recipe.evaluation.validation and not simulator.rules.is_centre_game:
            raise UsageError("evaluation.validation is for cross33 with the goal d4")
        if recipe.learner.algorithm == "imitation" and not simulator.rules.is_centre_game:
            raise UsageError("imitation learns from the oracle, which knows only cross33 with the goal d4")
        self.curriculum = recipe.curriculum and make_curriculum(
            simulator.rules, recipe.curriculum, recipe.n_envs
        )
        if self.curriculum:
            simulator.starts = self.curriculum

    def learner_settings(self) -> dict[str, Any]:
        if self.recipe.learner.algorithm == "imitation":
            return {"teacher": self._lesson}
        return {
            "last_reward": lambda games: (games["ending"] == PERFECT) + self._near_miss(games),
            "drop": self.drop,
        }

    def meet(self, policy: Any) -> None:
        if self.curriculum and self.recipe.learner.algorithm != "ppo":
            self.curriculum.logits_of = lambda games: policy.scorer.logits(policy.afterstates.features(games))

    def _lesson(self, visited: Games) -> Lesson:
        """The oracle's verdict on every jump from the winnable positions."""
        oracle = Oracle()
        alive = np.flatnonzero(oracle.winnable(visited["marbles"]))
        rows, _, after = self.simulator.rules.children(visited.take(alive))
        safe = oracle.winnable(after["marbles"])
        return Lesson(alive[rows], after, safe, np.where(safe, RIGHT, WRONG))

    def _near_miss(self, games: Games) -> Rewards:
        """A lost game earns up to 0.18, and less with every marble left."""
        worth = self.afterstates.value(self.afterstates.final_logits(games)) * (games["ending"] == STUCK)
        rewards: Rewards = ((self.recipe.shaping.near_miss or 0.0) * worth).astype(np.float32)
        return rewards

    def shaping(self, before: Games) -> Rewards:
        if self.curriculum:
            self.curriculum.follow(before, self.simulator.games)
        near_miss = self.recipe.shaping.near_miss
        return self._near_miss(self.simulator.games) if near_miss else np.zeros(len(before), np.float32)

    def review(self, steps: int, endings: list[dict[str, Any]]) -> dict[str, float | list[bool]]:
        figures: dict[str, float | list[bool]] = {"rollout/perfect": [end["is_success"] for end in endings]}
        if self.curriculum and not self.changes:  # a callback's starts replace it
            self.curriculum.review(endings)
            figures["curriculum/marbles"] = self.curriculum.marbles
        return figures

    def test(self, policy: Policy) -> dict[str, float]:
        """One game is enough: a greedy policy repeats itself from a fixed start."""
        rules = self.simulator.rules
        final = play_games(rules, rules.start, [policy], self.test_seeds[:1]).finals
        figures: dict[str, float] = {
            "eval/marbles_left": int(count_marbles(final["marbles"])[0]),
            "eval/perfect": int(final["ending"][0] == PERFECT),
        }
        if self.recipe.evaluation.validation:
            starts = validation().games
            finals = play_games(rules, starts, [policy], np.zeros(len(starts), np.int64)).finals
            figures["eval/validation"] = float((finals["ending"] == PERFECT).mean())
        return figures

    def state(self) -> dict[str, Any]:
        return self.curriculum.state() if self.curriculum else {}

    def restore(self, state: dict[str, Any]) -> None:
        if self.curriculum:
            self.curriculum.restore(state)
