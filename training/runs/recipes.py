"""A recipe: the settings of the run, of its task, of its network and of its learner, each in a model."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from marblegym.envs.core.registry import known_games, simulator_for
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, quote, unknown
from marblegym.envs.text.positions import with_files_read
from marblegym.training.learners.settings import (
    ALGORITHMS,
    MAX_ROLLOUT,
    NETWORKS,
    LearnerSettings,
    NetworkSettings,
)
from marblegym.training.tasks.fox_and_geese.settings import FoxAndGeeseTaskSettings
from marblegym.training.tasks.settings import Count, DuelTaskSettings, Learning, Section, TaskSettings, Weight
from marblegym.training.tasks.solitaire.settings import SolitaireTaskSettings
from marblegym.training.tasks.user_envs import checked_id

FORMAT_VERSION = 3
Model = TypeVar("Model", bound=Section)
LeaveOut = Callable[[str, str, Any], None]  # is told a key without effect, the reason, and its default
_TASKS: dict[str, type[TaskSettings]] = {
    Solitaire.name: SolitaireTaskSettings,
    FoxAndGeese.name: FoxAndGeeseTaskSettings,
}


class RunSettings(Section):
    version: int = FORMAT_VERSION
    name: str = ""
    description: str = ""
    steps: Count
    device: str = "cpu"
    checkpoint_seconds: Weight = 30.0
    init_from: str | None = None


@dataclass(frozen=True)
class Recipe:
    run: RunSettings
    task: TaskSettings
    network: NetworkSettings
    learner: LearnerSettings
    trusted: bool  # the user's word, which no file can give

    @property
    def rollout(self) -> int:
        return self.task.n_envs * self.learner.n_steps

    def as_table(self) -> dict[str, Any]:
        """As in its file."""
        run, task, network, learner = (
            part.model_dump(exclude_none=True) for part in (self.run, self.task, self.network, self.learner)
        )
        return run | task | {"network": network, "learner": learner}


def _defaults(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, field in model.model_fields.items():
        yield prefix + name, field.default
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from _defaults(kind, f"{prefix}{name}.")


@functools.cache
def all_keys() -> dict[str, tuple[Any, str]]:
    """Every dotted key of any recipe, with its default and who has it."""
    models: list[tuple[str, str, type[Section]]] = [("", "every run", RunSettings)]
    models += [("", known_games()[game].title, model) for game, model in _TASKS.items()]
    models += [("network.", f"{kind} networks", model) for kind, model in NETWORKS.items()]
    models += [("learner.", algorithm, model) for algorithm, model in ALGORITHMS.items()]
    found: dict[str, tuple[Any, str]] = {}
    for prefix, owner, model in models:
        for key, default in _defaults(model, prefix):
            found[key] = default, f"{found[key][1]} and {owner}" if key in found else owner
    return found


def _explain(error: ValidationError, prefix: str) -> str:
    # A misspelt key also shows up as a missing one, and the misspelling is the better message.
    first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    key = prefix + ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        elsewhere = [known for known in all_keys() if known.rpartition(".")[2] == first["loc"][-1]]
        return (
            f"unknown key {key!r}; did you mean {elsewhere[0]!r}?"
            if elsewhere
            else unknown("key", key, all_keys())
        )
    if first["type"] == "missing":
        return f"the key {key!r} is missing"
    return (
        f"{key.rstrip('.')}: {first['msg'].replace('Input should', 'it should')}, not {quote(first['input'])}"
    )


def _own_keys(table: Any, own: set[str], prefix: str, leave_out: LeaveOut) -> Any:
    """The table without the keys that belong to another game, network or algorithm."""
    if not isinstance(table, dict):
        return table
    kept = {}
    for name, value in table.items():
        if (key := prefix + name) in own or key not in all_keys():
            kept[name] = _own_keys(value, own, f"{key}.", leave_out)
        elif isinstance(default := all_keys()[key][0], Section):
            _own_keys(value, own, f"{key}.", leave_out)
        elif value != default:
            leave_out(key, f"it is for {all_keys()[key][1]}", default)
    return kept


def _validated(model: type[Model], table: Any, leave_out: LeaveOut, prefix: str = "") -> Model:
    try:
        return model.model_validate(_own_keys(table, set(dict(_defaults(model, prefix))), prefix, leave_out))
    except ValidationError as error:
        raise UsageError(_explain(error, prefix)) from None


def _chosen(
    models: Mapping[str, type[Model]], fields: dict[str, Any], key: str, leave_out: LeaveOut
) -> Model:
    """The section whose model its own `key` chooses."""
    section, name = key.split(".")
    table = fields.pop(section, {})
    choice = table.get(name, next(iter(models))) if isinstance(table, dict) else next(iter(models))
    return _validated(models[one_of(key, choice, models)], table, leave_out, f"{section}.")


def _task(fields: dict[str, Any], learning: Learning, leave_out: LeaveOut) -> TaskSettings:
    common = {
        key: value for key, value in fields.items() if key in ("env", "env_options") or key not in all_keys()
    }
    plain = _validated(TaskSettings, common, leave_out)
    plain.env = checked_id(plain.env)
    game = simulator_for(plain.base().env_id)[0].rules_type
    # A run keeps what a file declares, so that it resumes the same game without that file.
    own = {"env": plain.env, "env_options": with_files_read(game, plain.env_options)}
    task = _validated(_TASKS.get(game.name, DuelTaskSettings), fields | own, leave_out)
    for reason, key in [(reason, key) for reason, keys in task.settle(learning) for key in keys]:
        section, _, name = key.rpartition(".")
        holder, default = getattr(task, section) if section else task, all_keys().get(key, [None])[0]
        values = holder if isinstance(holder, dict) else vars(holder) if holder else {}
        if values.get(name, default) != default:
            leave_out(key, reason, default)
            values.pop(name) if isinstance(holder, dict) else setattr(holder, name, default)
    return task


def build_recipe(fields: dict[str, Any], leave_out: LeaveOut, trusted: bool) -> Recipe:
    network = _chosen(NETWORKS, fields, "network.kind", leave_out)
    learner = _chosen(ALGORITHMS, fields, "learner.algorithm", leave_out)
    run = {key: fields.pop(key) for key in RunSettings.model_fields if key in fields}
    task = _task(fields, learner.learning(network), leave_out)
    recipe = Recipe(_validated(RunSettings, run, leave_out), task, network, learner, trusted)
    if not 2 <= recipe.rollout <= MAX_ROLLOUT:
        raise UsageError(f"n_envs * learner.n_steps must be 2 to {MAX_ROLLOUT:,}")
    if recipe.run.steps < recipe.rollout:
        raise UsageError(f"steps must be at least n_envs * learner.n_steps, {recipe.rollout:,}")
    if recipe.rollout % learner.batch_size == 1:
        raise UsageError("learner.batch_size leaves a last batch of one")
    return recipe
