"""Learning one side of a game for two against a fixed opponent."""

from marblegym.agents.core.actor import Actor
from marblegym.agents.seated.base import Seated
from marblegym.envs.core.starts import RandomOpenings
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.arena import play_games
from marblegym.training.evaluation.common.statistics import Proportion
from marblegym.training.evaluation.common.subject import OPENING_TURNS
from marblegym.training.tasks.settings import DuelTaskSettings, Learning
from marblegym.training.tasks.task import Task


class OpponentTask(Task):
    simulator: Seated

    def __init__(
        self, settings: DuelTaskSettings, learning: Learning, simulator: Seated | None = None
    ) -> None:
        super().__init__(settings, learning, simulator)
        if not isinstance(self.simulator, Seated):
            raise UsageError(
                f"{learning.algorithm} learns one side against an opponent, and {settings.env} has both"
            )
        self.simulator.onlooker = lambda games: self.watch.note(games)
        turns = min(OPENING_TURNS, self.rules.settings.get("max_cycles", OPENING_TURNS))
        self.seeds = self.test_seeds(settings.evaluation.games)
        self.test_starts = RandomOpenings(self.rules, turns)(self.seeds)

    def test(self, agent: Actor) -> dict[str, float]:
        side = self.simulator.sides[0]
        agents = (agent, self.simulator.opponent)[:: 1 - 2 * side]
        winners = self.rules.winners(play_games(self.rules, self.test_starts, agents, self.seeds).finals)
        return {"eval/wins": Proportion.of(winners == side), "eval/truncations": Proportion.of(winners < 0)}
