"""A coach owns what surrounds the learner: its games, starts, shaping and tests."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from marblegym.agents.afterstates import SolitaireAfterstates
from marblegym.agents.policies import Policy
from marblegym.agents.seated import SeatedBatch
from marblegym.envs.batch import LearnerBatch
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.jit import Array
from marblegym.envs.rules.solitaire import count_marbles
from marblegym.envs.rules.solitaire_kernels import PERFECT
from marblegym.envs.solitaire_batch import SolitaireBatch
from marblegym.envs.starts import RandomOpenings
from marblegym.training.arena import play_games, seeds_for
from marblegym.training.curriculum import make_curriculum
from marblegym.training.duels import OPENING_TURNS
from marblegym.training.recipes import Recipe, Shaping

_MONITORING = 7  # keeps the games that watch a run apart from those of `marblegym eval`


class Coach(ABC):
    batch: LearnerBatch
    sides: tuple[str, ...] = ()

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.test_seeds = seeds_for(recipe.seed, recipe.evaluation.games, _MONITORING)

    def meet(self, policy: Any) -> None:  # noqa: B027  (only self-play needs it)
        """Called once, with the SB3 policy that will learn."""

    def shaped(self, before: Array, rewards: Array) -> Array:
        """The rewards to learn from, given the games before the step; none has restarted yet."""
        return rewards

    def review(self, steps: int, endings: list[dict[str, Any]]) -> dict[str, float]:
        """Take note of the last infos of one rollout, and return figures to log."""
        return {}

    @abstractmethod
    def test(self, policy: Policy) -> dict[str, float]:
        """Figures for the greedy policy."""

    def state(self) -> dict[str, Any]:
        """All that changes during a run, as arrays and plain values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027  (most coaches have no state)
        pass


class SolitaireCoach(Coach):
    batch: SolitaireBatch

    def __init__(self, recipe: Recipe, batch: SolitaireBatch) -> None:
        super().__init__(recipe)
        self.batch = batch
        if recipe.learner.algorithm == "imitation" and not batch.rules.is_centre_game:
            raise ValueError("imitation learns from the oracle, which knows only cross33 with the goal d4")
        self.curriculum = recipe.curriculum and make_curriculum(batch.rules, recipe.curriculum)
        if self.curriculum:
            batch.starts = self.curriculum

    def shaped(self, before: Array, rewards: Array) -> Array:
        """Value learning is paid only at the end, with the worth that its policy gives a finished game."""
        if self.recipe.learner.algorithm == "ppo":
            return rewards
        games, afterstates = self.batch.games, SolitaireAfterstates(self.batch.rules)
        worth: Array = afterstates.value(afterstates.final_logits(games)) * (games["ending"] != 0)
        return worth.astype(np.float32)

    def review(self, steps: int, endings: list[dict[str, Any]]) -> dict[str, float]:
        figures = {"rollout/perfect": float(np.mean([e["is_success"] for e in endings]))} if endings else {}
        if self.curriculum:
            self.curriculum.review(endings)
            figures["curriculum/marbles"] = self.curriculum.marbles
        return figures

    def test(self, policy: Policy) -> dict[str, float]:
        """One game is enough: a greedy policy repeats itself from a fixed start."""
        final = play_games(self.batch.rules, self.batch.rules.start, [policy], self.test_seeds[:1]).finals
        return {
            "eval/marbles_left": int(count_marbles(final["marbles"])[0]),
            "eval/perfect": int(final["ending"][0] == PERFECT),
        }

    def state(self) -> dict[str, Any]:
        return self.curriculum.state() if self.curriculum else {}

    def restore(self, state: dict[str, Any]) -> None:
        if self.curriculum:
            self.curriculum.restore(state)


def flock_bonus(shaping: Shaping, before: Array, after: Array) -> Array:
    """Shaping from the side of the geese; the fox gets the opposite."""
    first_rows = [t.BOARD & (1 << 8 * row) - 1 for row in range(1, 7)]
    # Rows left to go: a step forward takes one away, and so would a capture, which `lost` cancels.
    to_go = [
        sum(np.bitwise_count(games["flock"] & rows).astype(int) for rows in first_rows)
        for games in (before, after)
    ]
    lost = after["captured"] - before["captured"]
    same_flock = np.bitwise_count(before["flock"]) == np.bitwise_count(after["flock"])
    advanced = (to_go[0] > to_go[1]) & same_flock & (lost == 0)
    bonus: Array = shaping.advance * advanced - shaping.capture * lost - shaping.stall
    return bonus


class OpponentCoach(Coach):
    """Trains one side of Fox and Geese against a fixed opponent."""

    batch: SeatedBatch

    def __init__(self, recipe: Recipe, batch: SeatedBatch) -> None:
        super().__init__(recipe)
        self.batch = batch
        self.sides = (t.SIDES[batch.sides[0]],)
        if recipe.learner.algorithm == "imitation":
            raise ValueError("imitation learns from the solitaire oracle, so it is not for Fox and Geese")
        turns = min(OPENING_TURNS, batch.rules.max_cycles)
        self.test_starts = RandomOpenings(batch.rules, turns)(self.test_seeds)

    def shaped(self, before: Array, rewards: Array) -> Array:
        bonus = flock_bonus(self.recipe.shaping, before, self.batch.games)
        return rewards + np.where(self.batch.sides, -bonus, bonus).astype(np.float32)

    def test(self, policy: Policy) -> dict[str, float]:
        side, rules = self.batch.sides[0], self.batch.rules
        agents = (self.batch.opponent, policy) if side == t.FOX else (policy, self.batch.opponent)
        winners = rules.winners(play_games(rules, self.test_starts, agents, self.test_seeds).finals)
        return {"eval/wins": float((winners == side).mean()), "eval/truncations": float((winners < 0).mean())}
