"""Recipes: the typed settings of a training run."""

import operator
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from marblegym.envs.ids import simulator_for
from marblegym.envs.rules.registry import GAMES
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.lazy import resolve
from marblegym.training.by_game import PARTS, parts_for
from marblegym.training.runs.user_envs import Base, base_of, checked_id

FORMAT_VERSION = 3
MAX_ROLLOUT = 1 << 22
_TWO_KINDS_OF_STARTS = (
    "{} and the curriculum both choose the starts; drop one, as with --set curriculum=false"
)
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]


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


class Network(Section):
    kind: Literal["mlp", "afterstate"] = "mlp"
    features: Literal["basic", "extended", "pieces"] = "basic"
    temperature: Annotated[float, Field(gt=0)] = 1.0
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    layers: Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=8)] = [
        256,
        256,
    ]


class Learner(Section):
    algorithm: Literal["ppo", "value_iteration", "imitation"] = "ppo"
    n_steps: Count = 16
    batch_size: Annotated[int, Field(ge=2)] = 512
    n_epochs: Count = 4
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    final_learning_rate: Weight | None = None
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: Weight = 0.0
    gamma: Share = 0.99
    gae_lambda: Share = 0.95
    exploration: Share = 0.0
    ranking: Weight = 0.0
    easy_share: Share = 1.0
    ent_coef: Weight = 0.01
    clip_range: Annotated[float, Field(gt=0)] = 0.2


class Curriculum(Section):
    first_marbles: Annotated[int, Field(ge=2)] = 4
    promote_at: Share = 0.5
    window: Annotated[int, Field(ge=1, le=64)] = 4
    standard_from: Annotated[int, Field(ge=2)] = 16
    standard_share: Share = 0.3
    opening_jumps: Annotated[int, Field(ge=0, le=64)] = 0
    retry_share: Share = 0.0
    scattered_share: Share = 0.0
    candidates: Annotated[int, Field(ge=1, le=64)] = 1
    from_oracle: bool = False
    table_share: Share = 0.0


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


class Teaching(Section):
    strategy_share: Share = 0.5
    scattered_share: Share = 0.3
    rounds: Count = 4


class Shaping(Section):
    near_miss: Share | None = None
    capture: Weight = 0.0
    advance: Weight = 0.0
    stall: Weight = 0.0


class Evaluation(Section):
    every: Count = 50_000
    games: Annotated[int, Field(ge=2, le=100_000, multiple_of=2)] = 200
    stop_when_perfect: bool = False
    validation: bool = False


class Recipe(Section):
    version: int = FORMAT_VERSION
    name: str = ""
    description: str = ""
    env: str
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    steps: Count
    n_envs: Count = 256
    device: str = "cpu"
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    checkpoint_seconds: Weight = 30.0
    init_from: str | None = None
    starts: str | None = None
    wrappers: list[str] = []
    env_options: dict[str, Any] = {}
    network: Network = Network()
    learner: Learner = Learner()
    curriculum: Curriculum | None = None
    selfplay: SelfPlay | None = None
    teaching: Teaching | None = None
    shaping: Shaping = Shaping()
    evaluation: Evaluation = Evaluation()
    _trusted: bool = False  # the user's word, which no file can give

    @field_validator("env")
    @classmethod
    def _registered(cls, env: str) -> str:
        return checked_id(env)

    def trusting(self, trust: bool) -> Self:
        self._trusted = trust
        return self

    @property
    def trusted(self) -> bool:
        return self._trusted

    def base(self) -> Base:
        return base_of(self.env, self.env_options)

    def sides(self) -> tuple[str, ...]:
        """Those that the run learns, in a game for two."""
        side = self.selfplay.side if self.selfplay else self.base().options.get("side")
        return () if side is None else ("geese", "fox") if side == "both" else (side,)

    @property
    def rollout(self) -> int:
        return self.n_envs * self.learner.n_steps

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        simulator_type, pool = simulator_for(self.base().env_id)[0], self.selfplay
        game = simulator_type.rules_type
        self._refuse_keys_of_other_games(game.name)
        if fill_in := parts_for(game.name).recipe_defaults:
            resolve(fill_in)(self)
        for_two = len(game.players) == 2 and "opponent" not in simulator_type.accepted_options()
        taught_starts = self.curriculum and (self.curriculum.from_oracle or self.curriculum.table_share)
        imitates = self.learner.algorithm == "imitation"
        by_values, mlp = self.learner.algorithm != "ppo", self.network.kind == "mlp"
        for wrong, message in (
            (not 2 <= self.rollout <= MAX_ROLLOUT, f"n_envs * learner.n_steps must be 2 to {MAX_ROLLOUT:,}"),
            (self.steps < self.rollout, f"steps must be at least n_envs * learner.n_steps, {self.rollout:,}"),
            (
                self.rollout % self.learner.batch_size == 1,
                "learner.batch_size leaves a last batch of one",
            ),
            (
                for_two != bool(pool),
                f"the selfplay section and an env for both sides, such as {game.env_id}, go together",
            ),
            (
                pool and pool.snapshot_share + pool.baseline_share > 1,
                "the selfplay shares add up to more than 1",
            ),
            (by_values and mlp, f"{self.learner.algorithm} needs network.kind = 'afterstate'"),
            (pool and mlp, "selfplay needs network.kind = 'afterstate'"),
            (
                mlp and self.network != Network(layers=self.network.layers),
                "network.features, temperature and precision are for afterstate networks",
            ),
            (self.learner.exploration and not by_values, "learner.exploration is not for ppo"),
            (
                not mlp and self.env_options.get("observation", "flat") != "flat",
                "afterstate networks need flat observations",
            ),
            (
                by_values and self.env_options.get("reward") == "points",
                f"{self.learner.algorithm} learns wins, not points",
            ),
            (
                self.learner.algorithm == "value_iteration" and self._most_shaping() > 1,
                "value_iteration keeps its values within -1 and 1, and this shaping can pay more than that "
                "in one game; make it smaller, or use ppo",
            ),
            (taught_starts and not imitates, "curriculum.from_oracle and table_share are for imitation"),
            (
                (self.learner.ranking or self.teaching) and not imitates,
                "learner.ranking and teaching are for imitation",
            ),
            (
                self.learner.easy_share < 1 and self.learner.ranking,
                "learner.easy_share does not go with learner.ranking",
            ),
            (
                self.learner.easy_share < 1
                and not imitates
                and self.curriculum
                and self.curriculum.retry_share,
                "curriculum.retry_share needs games played to their end, so learner.easy_share must be 1",
            ),
            (pool and imitates, "imitation plays the geese alone, so it takes no selfplay section"),
            (
                pool and pool.scattered_share + pool.exploit_share > 1,
                "the selfplay shares of starts add up to more than 1",
            ),
            (
                self.curriculum and self.env_options.get("marbles"),
                _TWO_KINDS_OF_STARTS.format("env_options.marbles"),
            ),
            (self.curriculum and self.starts, _TWO_KINDS_OF_STARTS.format("starts")),
            (
                self.starts and (self.env_options.get("marbles") or self.env_options.get("opening_turns")),
                "starts cannot be given with env_options.marbles or opening_turns, which choose starts too",
            ),
        ):
            if wrong:
                raise UsageError(message)
        return self

    def _most_shaping(self) -> float:
        """Of any one kind, over twelve captures, a flock's fifty steps forward, or 300 discounted moves."""
        moves = sum(self.learner.gamma**move for move in range(300))
        return max(12 * self.shaping.capture, 50 * self.shaping.advance, moves * self.shaping.stall)

    def _refuse_keys_of_other_games(self, game: str) -> None:
        blank = self.model_construct()
        for other, parts in PARTS.items():
            for key in parts.recipe_keys:
                if other != game and operator.attrgetter(key)(self) != operator.attrgetter(key)(blank):
                    raise UsageError(f"{key} is for {GAMES[other].title}")
