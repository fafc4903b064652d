"""A recipe names things: an env, an algorithm and callbacks. Each section holds the arguments of one.

The keys of a section, with their defaults and ranges, are read from the signature of its class.
`build_recipe` fills in every default, and refuses a key that is unknown or that would have no effect.
"""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
)
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm

from marblegym.agents.names import CODE_NAME, import_callable
from marblegym.envs.core.registry import (
    SINGLE_AGENT_OPTIONS,
    full_id,
    is_native,
    is_own,
    simulator_for,
    with_files_read,
)
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, unknown
from marblegym.training.afterstates import recipes as afterstates
from marblegym.training.algorithms.base import MaskedAlgorithm, SelfPlayAlgorithm
from marblegym.training.runs.evaluations import DuelEvaluation, SolitaireEvaluation
from marblegym.training.runs.migrations import RECIPE_VERSION
from marblegym.training.sb3.arguments import (
    BatchSize,
    Count,
    LearningRate,
    Positive,
    Share,
    Weight,
    complaint,
)
from marblegym.training.sb3.make_env import base_task
from marblegym.training.sb3.shaping import FlockShaping, NearMissShaping, Shaping

MAX_ROLLOUT = 1 << 22
ALGORITHMS = {
    "ppo": "marblegym.training.runs.recipes:PPO",
    "self_play_ppo": "marblegym.training.algorithms.self_play_ppo:SelfPlayPPO",
    "klent": "marblegym.training.algorithms.klent:KLENT",
    "alphazero": "marblegym.training.algorithms.alphazero:AlphaZero",
    **afterstates.ALGORITHMS,
}
CALLBACKS = {
    "curriculum": "marblegym.training.sb3.curriculum:Curriculum",
    "exploring_starts": "marblegym.training.sb3.starts:ExploringStarts",
    **afterstates.CALLBACKS,
}
_SHAPING: dict[type[Rules], type[Shaping]] = {Solitaire: NearMissShaping, FoxAndGeese: FlockShaping}
# The arguments that a run gives, and that a recipe therefore does not.
_FROM_THE_RUN = {
    "policy",
    "policy_kwargs",
    "env",
    "env_kwargs",
    "venv",
    "simulator",
    "n_envs",
    "seed",
    "device",
    "verbose",
    "tensorboard_log",
    "monitor_wrapper",
    "stats_window_size",
}
Table = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)
LeaveOut = Callable[[str, str, Any], None]  # is told a key without effect, the reason, and its value


class PPO(MaskablePPO):
    """sb3-contrib's own, with the defaults of a recipe's "ppo"."""

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate = 1e-3,
        *,
        n_steps: Count = 16,
        batch_size: BatchSize = 512,
        n_epochs: Count = 4,
        gamma: Share = 0.99,
        gae_lambda: Share = 0.95,
        ent_coef: Weight = 0.01,
        clip_range: Positive = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate,
            n_steps,
            batch_size,
            n_epochs,
            gamma,
            gae_lambda,
            clip_range,
            ent_coef=ent_coef,
            **kwargs,
        )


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


class Recipe(Section):
    version: int = RECIPE_VERSION
    name: str = ""
    description: str = ""
    env: str
    steps: Count
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    n_envs: Count = 256
    device: str = "cpu"
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    checkpoint_seconds: Weight = 30.0
    init_from: str | None = None
    starts: str | None = None
    wrappers: list[str] = []
    callbacks: list[str] = []
    env_options: Table = {}
    network: Table = {}
    learner: Table = {}
    evaluation: Table = {}
    shaping: Table = {}
    curriculum: Table | Literal[False] | None = None
    exploring_starts: Table | Literal[False] | None = None
    selfplay: Table | None = None
    teaching: Table | None = None
    _trusted: bool = PrivateAttr(False)

    @property
    def trusted(self) -> bool:
        """The user's word, which no file can give."""
        return self._trusted

    def as_table(self) -> Table:
        """As in its file."""
        return self.model_dump(exclude_none=True)

    def base(self) -> tuple[str, Table]:
        """Our own id and all of its options."""
        return base_task(self.env, self.env_options)

    def agents(self) -> list[object]:
        """Those that the recipe names."""
        ladder = self.evaluation.get("ladder", ())
        baselines = (self.selfplay or {}).get("baselines", ())
        return [self.env_options.get("opponent"), self.evaluation.get("opponent"), *ladder, *baselines]


# The section `network`

Layers = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=8)]
Precision = Literal["float32", "bfloat16", "auto"]


class MlpNetwork(Section):
    kind: str
    layers: Layers = [256, 256]


class SharedNetwork(MlpNetwork):
    layers: Layers = [256, 256, 256]
    precision: Precision = "auto"


class AfterstateNetwork(MlpNetwork):
    features: Literal["basic", "extended", "pieces"] = "basic"
    temperature: Positive = 1.0
    precision: Precision = "float32"


class ModuleNetwork(Section):
    kind: str
    module: str


NETWORKS: dict[str, type[Section]] = {
    "mlp": MlpNetwork,
    "shared": SharedNetwork,
    "afterstate": AfterstateNetwork,
    "module": ModuleNetwork,
}


# The sections that hold the arguments of a class


class LearnerKeys(Section):
    """Beside the algorithm's own arguments."""

    algorithm: str
    policy: str | None = None
    policy_kwargs: Table | None = None
    final_learning_rate: Weight | None = None
    optimizer: Literal["adam", "muon"] | None = None
    weight_decay: Weight | None = None


def _constructors(kind: type) -> Iterator[Callable[..., None]]:
    """A class's own, and those of its bases to which it passes on a user's `**kwargs`."""
    for owner in kind.__mro__[:-1]:
        constructor = vars(owner).get("__init__")
        if constructor is None:
            continue
        yield constructor
        passes_on = inspect.getfullargspec(inspect.unwrap(constructor)).varkw is not None
        if not passes_on or owner is MaskedAlgorithm:  # SB3's other arguments mean nothing to that
            return


@functools.cache
def arguments_of(kind: type, base: type[Section] = Section) -> type[Section]:
    """A model of a class's arguments. Those that it only passes on to its bases have no default here."""
    fields: Table = {}
    for depth, constructor in enumerate(_constructors(kind)):
        is_ours = constructor.__module__.startswith("marblegym.")
        for name, parameter in inspect.signature(constructor).parameters.items():
            if name in _FROM_THE_RUN or name.startswith("_") or parameter.default is parameter.empty:
                continue
            is_checked = is_ours or parameter.annotation in (int, float, bool, str)
            annotation = parameter.annotation if is_checked else Any
            is_stated = depth == 0 and isinstance(parameter.default, int | float | str | tuple)
            default = parameter.default if is_stated else None
            fields.setdefault(name, (annotation, default))
    return create_model(kind.__name__, __base__=base, **fields)


def algorithm_of(name: str) -> Any:
    """One of ours by its name, or `module:Class`, which takes trust."""
    if not CODE_NAME.fullmatch(name):
        known = one_of("learner.algorithm", name, ALGORITHMS)
        return pkgutil.resolve_name(ALGORITHMS[known])
    algorithm = import_callable(name, "algorithm")
    if not (isinstance(algorithm, type) and issubclass(algorithm, BaseAlgorithm)):
        raise UsageError(f"the algorithm {name} is no subclass of Stable-Baselines3's BaseAlgorithm")
    return algorithm


def plays_both_sides(algorithm: Any) -> bool:
    return issubclass(algorithm, SelfPlayAlgorithm)


def shaping_for(game: type[Rules]) -> type[Shaping]:
    return _SHAPING.get(game, Shaping)


def evaluation_for(game: type[Rules]) -> type:
    return SolitaireEvaluation if len(game.players) == 1 else DuelEvaluation


@functools.cache
def all_keys() -> dict[str, list[str]]:
    """Every dotted key of a recipe with our own algorithms, and who has it."""
    owners: dict[str, list[str]] = {}

    def add(prefix: str, owner: str, model: type[Section]) -> None:
        for name in model.model_fields:
            owners.setdefault(prefix + name, []).append(owner)

    add("", "every run", Recipe)
    for kind, model in NETWORKS.items():
        add("network.", f"{kind} networks", model)
    for name in ALGORITHMS:
        add("learner.", name, arguments_of(algorithm_of(name), LearnerKeys))
    for name, callback in CALLBACKS.items():
        add(f"{name}.", name, arguments_of(pkgutil.resolve_name(callback)))
    for game, shaping in _SHAPING.items():
        add("shaping.", game.title, arguments_of(shaping))
    add("evaluation.", Solitaire.title, arguments_of(SolitaireEvaluation))
    add("evaluation.", "a game for two", arguments_of(DuelEvaluation))
    return owners


def _explain(error: ValidationError, prefix: str, own_keys: list[str]) -> str:
    # A misspelt key also shows up as a missing one, and the misspelling is the better message.
    first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    name = first["loc"][0]
    key = f"{prefix}{name}"
    if first["type"] == "extra_forbidden":
        for known in all_keys():
            if known.rpartition(".")[2] == name:
                return f"unknown key {key!r}; did you mean {known!r}?"
        return unknown("key", key, [*own_keys, *all_keys()])
    if first["type"] == "missing":
        return f"the key {key!r} is missing"
    return f"{key}: {complaint(first)}"


def _validated(model: type[Model], table: Table, leave_out: LeaveOut, prefix: str = "") -> Model:
    """A key that belongs to another game, network or algorithm has no effect."""
    kept = {}
    for name, value in table.items():
        owners = None if name in model.model_fields else all_keys().get(prefix + name)
        if owners:
            leave_out(prefix + name, f"it is for {' and '.join(owners)}", value)
        else:
            kept[name] = value
    try:
        return model.model_validate(kept)
    except ValidationError as error:
        own_keys = [prefix + name for name in model.model_fields]
        raise UsageError(_explain(error, prefix, own_keys)) from None


# From a file's fields to a whole recipe


def _settle_env(fields: Table) -> tuple[type[Rules], bool]:
    """Returns the game, and whether the env has both sides of one for two."""
    options = fields["env_options"]
    registered = full_id(fields["env"])
    wants_both_sides = options.get("side") == "both"
    if wants_both_sides:
        del options["side"]
    own_id, own_options = base_task(fields["env"], options)
    simulator_type, _ = simulator_for(own_id, own_options)
    game = simulator_type.rules_type
    # A run keeps what a user's id or file declares, so that it resumes the same game without them.
    if is_own(registered):
        fields["env"] = registered
        fields["env_options"] = with_files_read(game, options)
    elif is_native(registered):
        fields["env"] = own_id
        fields["env_options"] = own_options
    has_opponent = "side" in simulator_type.accepted_options() and not wants_both_sides
    return game, len(game.players) == 2 and not has_opponent


def _settle_self_play(fields: Table, algorithm: type[SelfPlayAlgorithm]) -> dict[str, Table]:
    """What these algorithms bring when they are made from an id, unless the recipe says otherwise.

    Returns the defaults that depend on the game, by section.
    """
    network = fields["network"]
    options = fields["env_options"]
    if network["kind"] == "afterstate":
        raise UsageError(f"{fields['learner']['algorithm']} needs network.kind = 'shared' or 'module'")
    if network["kind"] == "mlp":
        network["kind"] = "shared"
    for name in SINGLE_AGENT_OPTIONS:  # of the user's id
        options.pop(name, None)
    fields["evaluation"].setdefault("blunders", True)
    own_id, own_options = base_task(fields["env"], options)
    simulator_type, preset = simulator_for(own_id, own_options)
    rules = simulator_type.make_rules(preset | own_options)

    if len(rules.players) == 2:
        section = "exploring_starts"
        fields.setdefault(section, {})
    else:
        section = "curriculum"
        options.setdefault("reward", "sparse")
        if options["reward"] == "sparse":
            fields["shaping"].setdefault("near_miss", 1.0)
        if not fields.get("starts") and not own_options.get("marbles"):
            fields.setdefault(section, {})

    by_game = {"learner": algorithm.default_arguments(rules), section: algorithm.default_starts(rules)}
    for name, defaults in by_game.items():
        if isinstance(fields.get(name), dict):
            fields[name] = defaults | fields[name]
    return by_game


def _without_effect(fields: Table, game: type[Rules]) -> Iterator[tuple[str, str]]:
    """Keys, each with the reason that it does nothing in this recipe."""
    yield from afterstates.keys_without_effect(fields, game)
    if len(game.players) == 1:
        for key in ("exploring_starts", "learner.stall_cost", "learner.max_actions"):
            yield key, "it is for a game for two"
    else:
        yield "curriculum", f"it is for {Solitaire.title}"
    if fields["network"]["kind"] == "mlp":
        yield "curriculum.candidates", "it needs a shared or an afterstate network"
    if fields["learner"]["algorithm"] == "alphazero":
        for name in ("capture", "advance", "stall"):
            yield f"shaping.{name}", "it is not for alphazero"
    if fields.get("curriculum") and not fields["curriculum"]["standard_share"]:
        for name in ("standard_from", "opening_jumps"):
            yield f"curriculum.{name}", "curriculum.standard_share is 0"
    if fields.get("exploring_starts") and not fields["exploring_starts"]["misjudged_share"]:
        yield "exploring_starts.misjudged_side", "exploring_starts.misjudged_share is 0"
        yield "exploring_starts.misjudged_from", "exploring_starts.misjudged_share is 0"


def _settle_learner(fields: Table, has_both_sides: bool, names_one_side: bool) -> Any:
    """Returns the algorithm's class."""
    learner = fields["learner"]
    network = fields["network"]
    name = str(learner.get("algorithm", "ppo"))
    if not CODE_NAME.fullmatch(name):
        name = one_of("learner.algorithm", name, ALGORITHMS)
    network["kind"] = one_of("network.kind", network.get("kind", "mlp"), NETWORKS)
    lacks_opponent = has_both_sides and "selfplay" not in fields
    if name == "ppo" and lacks_opponent:
        name = "self_play_ppo"
    learner["algorithm"] = name

    algorithm = algorithm_of(name)
    if plays_both_sides(algorithm):
        if names_one_side:
            raise UsageError(f"{name} plays both sides, so give no side or opponent")
    elif lacks_opponent:
        raise UsageError(
            f"{name} learns one side against an opponent, and {fields['env']} has both; "
            "set env_options.side, or name an env for one side"
        )
    if name in ALGORITHMS:
        brings_muon = plays_both_sides(algorithm)
        learner.setdefault("optimizer", "muon" if brings_muon else "adam")
        learner.setdefault("weight_decay", 0.02 if brings_muon else 0.0)
    return algorithm


def _section_models(fields: Table, game: type[Rules], algorithm: Any) -> dict[str, type[Section]]:
    models = {
        "network": NETWORKS[fields["network"]["kind"]],
        "learner": arguments_of(algorithm, LearnerKeys),
        "evaluation": arguments_of(evaluation_for(game)),
        "shaping": arguments_of(shaping_for(game)),
    }
    for section, callback in CALLBACKS.items():
        if isinstance(fields.get(section), dict):
            models[section] = arguments_of(pkgutil.resolve_name(callback))
    return models


def _as_in_toml(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _leave_out_unused(
    fields: Table,
    game: type[Rules],
    models: dict[str, type[Section]],
    by_game: dict[str, Table],
    leave_out: LeaveOut,
) -> None:
    """A key without effect may keep its default, or the one for this game, and nothing else."""
    for key, reason in list(_without_effect(fields, game)):
        section, _, name = key.rpartition(".")
        table = fields.get(section) if section else fields
        if not table or name not in table:
            continue
        if table[name] is False:  # a section that this game has no use for is switched off already
            del table[name]
            continue
        default = _as_in_toml(models[section].model_fields[name].default) if section in models else None
        default_by_game = by_game.get(section, {}).get(name)
        if table[name] not in (default, default_by_game):
            leave_out(key, reason, table.pop(name))
            if default is not None:
                table[name] = default


def _refuse_conflicts(recipe: Recipe) -> None:
    options = recipe.env_options
    _, own_options = recipe.base()
    if own_options.get("held_out"):
        raise UsageError("held_out starts are kept for evaluation, so a run does not train on them")
    if recipe.starts and (options.get("marbles") or options.get("opening_turns")):
        raise UsageError(
            "starts cannot be given with env_options.marbles or opening_turns, which choose starts too"
        )
    if recipe.curriculum and (recipe.starts or options.get("marbles")):
        other = "starts" if recipe.starts else "env_options.marbles"
        raise UsageError(
            f"{other} and the curriculum both choose the starts; drop one, as with --set curriculum=false"
        )
    if "n_steps" not in recipe.learner:
        return
    rollout = recipe.n_envs * recipe.learner["n_steps"]
    if not 2 <= rollout <= MAX_ROLLOUT:
        raise UsageError(f"n_envs * learner.n_steps must be 2 to {MAX_ROLLOUT:,}")
    if recipe.steps < rollout:
        raise UsageError(f"steps must be at least n_envs * learner.n_steps, {rollout:,}")
    if rollout % recipe.learner.get("batch_size", rollout) == 1:
        raise UsageError("learner.batch_size leaves a last batch of one")


def build_recipe(given: Table, leave_out: LeaveOut, trusted: bool) -> Recipe:
    """With every default filled in, so that its file trains the same run in a later release."""
    fields = _validated(Recipe, given, leave_out).as_table()
    given_options = fields["env_options"]
    names_one_side = any(given_options.get(name) not in (None, "both") for name in SINGLE_AGENT_OPTIONS)
    game, has_both_sides = _settle_env(fields)
    algorithm = _settle_learner(fields, has_both_sides, names_one_side)
    by_game = _settle_self_play(fields, algorithm) if plays_both_sides(algorithm) else {}
    afterstates.complete(fields, game, has_both_sides)

    models = _section_models(fields, game, algorithm)
    for section, model in models.items():
        whole = _validated(model, fields[section], leave_out, f"{section}.")
        fields[section] = {key: _as_in_toml(value) for key, value in vars(whole).items() if value is not None}
    _leave_out_unused(fields, game, models, by_game, leave_out)

    recipe = Recipe.model_validate(fields)
    recipe._trusted = trusted
    _refuse_conflicts(recipe)
    return recipe
