"""The part of a recipe that says what the learner plays."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.user_envs import Base, base_of

if TYPE_CHECKING:
    from marblegym.training.tasks.task import Task

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Source = Literal["rewards", "wins", "a teacher", "search"]
Unused = Iterator[tuple[str, tuple[str, ...]]]  # reasons, each with the keys that it leaves without effect


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _whole_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        """A count may be written as 1e5, which TOML reads as a float."""
        kind = str(cls.model_fields[str(info.field_name)].annotation)
        if "int" not in kind or "float" in kind:
            return value

        def whole(item: Any) -> Any:
            return int(item) if isinstance(item, float) and item.is_integer() else item

        return [whole(item) for item in value] if isinstance(value, list) else whole(value)


class Learning(NamedTuple):
    """What a task must know about the learner that will play it."""

    algorithm: str
    learns_from: Source
    scores_afterstates: bool
    gamma: float = 1.0
    drops_games: bool = False


class Tests(Section):
    every: Count = 50_000


class DuelTests(Tests):
    games: Annotated[int, Field(ge=2, le=100_000, multiple_of=2)] = 200
    opponent: str = "alphabeta:2"
    stop_when_proved: str | None = None


class ExploringStarts(Section):
    branch_share: Share = 0.0
    misjudged_share: Share = 0.0
    misjudged_side: str = "geese"


class TaskSettings(Section):
    """Each game adds its own."""

    env: str
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    n_envs: Count = 256
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    starts: str | None = None
    wrappers: list[str] = []
    env_options: dict[str, Any] = {}
    evaluation: Tests = Tests()

    def base(self) -> Base:
        return base_of(self.env, self.env_options)

    def sides(self) -> tuple[str, ...]:
        """Those that the run learns, in a game for two."""
        return (side,) if (side := self.base().options.get("side")) else ()

    def agents(self) -> list[object]:
        """Those that the settings name."""
        return [self.env_options.get("opponent")]

    def settle(self, learning: Learning) -> Unused:
        """Refuse what does not go together, fill in what depends on the learner, and list what is unused."""
        if self.starts and (self.env_options.get("marbles") or self.env_options.get("opening_turns")):
            raise UsageError(
                "starts cannot be given with env_options.marbles or opening_turns, which choose starts too"
            )
        if learning.learns_from == "search" and (self.wrappers or not self.base().native):
            raise UsageError(
                f"{learning.algorithm} searches the game itself, so it takes no wrappers or env of yours"
            )
        if learning.learns_from in ("a teacher", "search"):
            yield f"{learning.algorithm} learns from no reward", ("env_options.reward",)

    def make_task(self, learning: Learning) -> "Task":
        raise NotImplementedError


class DuelTaskSettings(TaskSettings):
    """For any game for two."""

    evaluation: DuelTests = DuelTests()
    exploring_starts: ExploringStarts = ExploringStarts()

    def agents(self) -> list[object]:
        return [*super().agents(), self.evaluation.opponent]

    def settle(self, learning: Learning) -> Unused:
        yield from super().settle(learning)
        if learning.learns_from != "search":
            shares = (f"exploring_starts.{name}" for name in type(self.exploring_starts).model_fields)
            yield "it is for alphazero", ("evaluation.opponent", "evaluation.stop_when_proved", *shares)
        elif not self.exploring_starts.misjudged_share:
            yield "exploring_starts.misjudged_share is 0", ("exploring_starts.misjudged_side",)

    def make_task(self, learning: Learning) -> "Task":
        from marblegym.training.tasks.opponent_task import OpponentTask
        from marblegym.training.tasks.search_task import SearchTask

        return (SearchTask if learning.learns_from == "search" else OpponentTask)(self, learning)
