"""The settings of a recipe that only Fox and Geese has."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from marblegym.envs.core.registry import simulator_for
from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.settings import (
    Count,
    DuelTaskSettings,
    ExploringStarts,
    Learning,
    Section,
    Share,
    Unused,
    Weight,
)

if TYPE_CHECKING:
    from marblegym.training.tasks.task import Task


class SelfPlay(Section):
    side: Literal["both", "fox", "geese"] = "both"
    snapshot_share: Share = 0.25
    baseline_share: Share = 0.15
    baselines: Annotated[list[str], Field(min_length=1)] = ["greedy", "alphabeta:1", "alphabeta:3"]
    baseline_noise: Annotated[int, Field(ge=0, le=1000)] = 0
    snapshot_every: Count = 1_000_000
    pool: Annotated[int, Field(ge=1, le=200)] = 16
    opening_turns: Annotated[int, Field(ge=0, le=100)] = 10
    scattered_share: Share = 0.0
    exploit_share: Share = 0.0
    handicap: Annotated[int, Field(ge=0, le=11)] = 0
    ladder: Annotated[list[str], Field(min_length=1)] = ["greedy", "alphabeta:1", "alphabeta:2"]

    def settle(self, learning: Learning) -> Unused:
        if not learning.scores_afterstates:
            raise UsageError("selfplay needs network.kind = 'afterstate'")
        if learning.learns_from == "a teacher":
            raise UsageError("imitation plays the geese alone, so it takes no selfplay section")
        if max(self.snapshot_share + self.baseline_share, self.scattered_share + self.exploit_share) > 1:
            raise UsageError("the selfplay shares of opponents, or those of starts, add up to more than 1")
        yield "selfplay.opening_turns takes its place", ("env_options.opening_turns",)
        if not self.snapshot_share:
            yield "selfplay.snapshot_share is 0", ("selfplay.snapshot_every", "selfplay.pool")
        if not self.baseline_share:
            yield "selfplay.baseline_share is 0", ("selfplay.baselines", "selfplay.baseline_noise")


class Teaching(Section):
    strategy_share: Share = 0.5
    scattered_share: Share = 0.3
    rounds: Count = 4


class FlockShaping(Section):
    capture: Weight = 0.0
    advance: Weight = 0.0
    stall: Weight = 0.0

    def most(self, gamma: float) -> float:
        """Of any one kind, over twelve captures, a flock's fifty steps forward, or 300 discounted moves."""
        return max(12 * self.capture, 50 * self.advance, sum(gamma**move for move in range(300)) * self.stall)


class FlockStarts(ExploringStarts):
    crowded_share: Share = 0.0


class FoxAndGeeseTaskSettings(DuelTaskSettings):
    exploring_starts: FlockStarts = FlockStarts()
    selfplay: SelfPlay | None = None
    teaching: Teaching | None = None
    shaping: FlockShaping = FlockShaping()

    def sides(self) -> tuple[str, ...]:
        if self.selfplay is None:
            return super().sides()
        return ("geese", "fox") if self.selfplay.side == "both" else (self.selfplay.side,)

    def agents(self) -> list[object]:
        return [*super().agents(), *(self.selfplay.baselines + self.selfplay.ladder if self.selfplay else ())]

    def settle(self, learning: Learning) -> Unused:
        yield from super().settle(learning)
        if learning.learns_from == "search":
            yield (
                "it is not for alphazero",
                ("selfplay", "teaching", "shaping.capture", "shaping.advance", "shaping.stall"),
            )
            return
        if bool(self.selfplay) == ("opponent" in simulator_for(self.base().env_id)[0].accepted_options()):
            raise UsageError(
                "the selfplay section and an env for both sides, such as FoxAndGeese-v0, go together"
            )
        if learning.drops_games:
            raise UsageError("learner.easy_share is for Marble Solitaire")
        if self.selfplay:
            yield from self.selfplay.settle(learning)
            yield "starts replaces the openings", ("selfplay.opening_turns",) * bool(self.starts)
        if learning.learns_from == "a teacher":
            yield "imitation learns from no reward", ("shaping.capture", "shaping.advance", "shaping.stall")
        else:
            yield "it is for imitation", ("teaching",)
        if learning.learns_from == "wins" and self.env_options.get("reward") == "points":
            raise UsageError(f"{learning.algorithm} learns wins, not points")
        if learning.learns_from == "wins" and self.shaping.most(learning.gamma) > 1:
            raise UsageError(
                f"{learning.algorithm} keeps its values within -1 and 1, and this shaping can pay more than "
                "that in one game; make it smaller, or use ppo"
            )

    def make_task(self, learning: Learning) -> "Task":
        from marblegym.training.tasks.fox_and_geese.search_task import FoxAndGeeseSearchTask
        from marblegym.training.tasks.fox_and_geese.selfplay import SelfPlayTask
        from marblegym.training.tasks.fox_and_geese.task import FoxAndGeeseTask
        from marblegym.training.tasks.fox_and_geese.teaching import TaughtGeeseTask

        if learning.learns_from == "search":
            return FoxAndGeeseSearchTask(self, learning)
        taught = learning.learns_from == "a teacher"
        return (SelfPlayTask if self.selfplay else TaughtGeeseTask if taught else FoxAndGeeseTask)(
            self, learning
        )
