"""Learning one side of Fox and Geese against a fixed opponent."""

import numpy as np

from marblegym.agents.fox_and_geese_envs import SeatedSimulator
from marblegym.agents.learned.policies import Policy
from marblegym.envs.rules.arrays import Array, Games, Rewards
from marblegym.envs.rules.fox_and_geese import state as t
from marblegym.envs.starts.openings import RandomOpenings
from marblegym.training.evaluation.arena import play_games
from marblegym.training.evaluation.duels import OPENING_TURNS
from marblegym.training.runs.recipes import Recipe, Shaping
from marblegym.training.tasks.base import Task


def flock_bonus(shaping: Shaping, before: Games, after: Games) -> Array:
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


class OpponentTask(Task):
    simulator: SeatedSimulator

    def __init__(self, recipe: Recipe, simulator: SeatedSimulator) -> None:
        super().__init__(recipe, simulator)
        self.sides, simulator.onlooker = simulator.controlled, self.watch.note
        turns = min(OPENING_TURNS, simulator.rules.max_cycles)
        self.test_starts = RandomOpenings(simulator.rules, turns)(self.test_seeds)

    def shaping(self, before: Games) -> Rewards:
        bonus = flock_bonus(self.recipe.shaping, before, self.simulator.games)
        return np.where(self.simulator.sides, -bonus, bonus).astype(np.float32)

    def test(self, policy: Policy) -> dict[str, float]:
        side, rules = self.simulator.sides[0], self.simulator.rules
        agents = (self.simulator.opponent, policy) if side == t.FOX else (policy, self.simulator.opponent)
        winners = rules.winners(play_games(rules, self.test_starts, agents, self.test_seeds).finals)
        return {"eval/wins": float((winners == side).mean()), "eval/truncations": float((winners < 0).mean())}
