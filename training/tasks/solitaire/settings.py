"""The settings of a recipe that only solitaire has."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.settings import Learning, Section, Share, TaskSettings, Tests, Unused

if TYPE_CHECKING:
    from marblegym.training.tasks.task import Task


class Curriculum(Section):
    first_marbles: Annotated[int, Field(ge=2)] = 4
    promote_at: Share = 0.5
    window: Annotated[int, Field(ge=1, le=64)] = 4
    standard_from: Annotated[int, Field(ge=2)] = 16
    standard_share: Share = 0.3
    opening_jumps: Annotated[int, Field(ge=0, le=64)] = 0
    scattered_share: Share = 0.0
    candidates: Annotated[int, Field(ge=1, le=64)] = 1
    from_oracle: bool = False
    table_share: Share = 0.0


class SolitaireShaping(Section):
    near_miss: Share | None = None


class SolitaireTests(Tests):
    stop_when_perfect: bool = False
    validation: bool = False


class SolitaireTaskSettings(TaskSettings):
    curriculum: Curriculum | None = None
    shaping: SolitaireShaping = SolitaireShaping()
    evaluation: SolitaireTests = SolitaireTests()

    def settle(self, learning: Learning) -> Unused:
        yield from super().settle(learning)
        other_starts = "starts" if self.starts else self.env_options.get("marbles") and "env_options.marbles"
        if self.curriculum and other_starts:
            raise UsageError(
                f"{other_starts} and the curriculum both choose the starts; "
                "drop one, as with --set curriculum=false"
            )
        if learning.learns_from == "wins":  # its values lie from 0 to 1, so its rewards must too
            if self.env_options.setdefault("reward", "sparse") != "sparse":
                raise UsageError(
                    f"{learning.algorithm} learns the chance of a win, so env_options.reward must be 'sparse'"
                )
            self.shaping.near_miss = 1.0 if self.shaping.near_miss is None else self.shaping.near_miss
        if learning.learns_from == "a teacher":
            yield (
                f"{learning.algorithm} learns from no reward",
                ("shaping.near_miss",) * bool(self.shaping.near_miss),
            )
        else:
            yield "it is for imitation", ("curriculum.from_oracle", "curriculum.table_share")
        if learning.learns_from == "rewards":
            yield f"it is not for {learning.algorithm}", ("curriculum.candidates",)
        if self.curriculum and not self.curriculum.standard_share:
            yield "curriculum.standard_share is 0", ("curriculum.standard_from", "curriculum.opening_jumps")

    def make_task(self, learning: Learning) -> "Task":
        from marblegym.training.tasks.solitaire.task import SolitaireTask

        return SolitaireTask(self, learning)
