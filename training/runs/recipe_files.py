"""Reading recipes from TOML and from the command line."""

import copy
import logging
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marblegym import configs
from marblegym.envs.core.registry import module_of_id
from marblegym.envs.support.errors import UntrustedError, UsageError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.terminal import printable_line
from marblegym.envs.support.text import quote, unknown
from marblegym.training.runs.migrations import IDLE_VALUES, RECIPE_VERSION, section_of, upgrade_recipe

if TYPE_CHECKING:
    from marblegym.training.runs.recipes import Recipe

MAX_RECIPE_BYTES = 100_000
_MAX_DEPTH = 8
_NUMBERS_WITH_COMMAS = re.compile(r"\(?(\d[\d.e-]*(?:\s*,\s*\d[\d.e-]*)+)\)?")
_OPTIONAL = "selfplay", "teaching", "init_from", "starts"  # `false` leaves one out
log = logging.getLogger("marblegym")


def built_in_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(configs.__file__).parent.glob("*.toml"))}


def described_recipes() -> dict[str, str]:
    return {name: tomllib.loads(read_text(path))["description"] for name, path in built_in_recipes().items()}


def split_assignment(text: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise UsageError(f"expected KEY=VALUE, not {quote(text)}")
    return key, value


def parse_assignment(text: str) -> tuple[str, Any]:
    """`KEY=VALUE` from the command line. A value that is not TOML is text, unless it is several numbers."""
    key, value = split_assignment(text)
    numbers = _NUMBERS_WITH_COMMAS.fullmatch(value)
    if numbers:
        raise UsageError(
            f"{quote(text)} has a comma between numbers; write a list or a range as {key}=[{numbers[1]}], "
            "and one number without commas"
        )
    toml = value.lower() if value in ("True", "False") else value
    try:
        return key, tomllib.loads(f"value = {toml}")["value"]
    except (ValueError, RecursionError):  # not TOML, or too long or too deep to read
        return key, value


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise UsageError("two keys differ only in letter case")
        lowered[key.lower()] = _lower_keys(value) if isinstance(value, dict) else value
    return lowered


def _refuse_deep_nesting(values: Iterable[Any], source: str) -> None:
    for _ in range(_MAX_DEPTH):
        inner: list[Any] = []
        for value in values:
            if isinstance(value, dict):
                inner.extend(value.values())
            elif isinstance(value, list):
                inner.extend(value)
        values = inner
    if values:
        raise UsageError(f"{source} is nested more than {_MAX_DEPTH} levels deep")


def _drop_replaced_starts(fields: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """Starts that the user sets take the place of those that the recipe chose in another way."""
    given = [key for key in ("starts", "env_options.marbles") if overrides.get(key)]
    sets_curriculum = any(key.startswith("curriculum") for key in overrides)
    if given and fields.get("curriculum") and not sets_curriculum:
        del fields["curriculum"]
        log.warning("%s replaces the recipe's curriculum", given[0])
    if overrides.get("starts"):
        options = section_of(fields, "env_options")
        for key in ("marbles", "opening_turns"):
            if f"env_options.{key}" not in overrides and options.pop(key, None):
                log.warning("starts replaces the recipe's env_options.%s", key)


def _override(fields: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    for dotted, value in overrides.items():
        *sections, key = dotted.split(".")
        table = fields
        for section in sections:
            if table.get(section) is False:  # it was switched off
                del table[section]
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise UsageError(f"cannot set {dotted}: {section} is not a section")
        table[key] = os.fspath(value) if isinstance(value, os.PathLike) else copy.copy(value)
    _drop_replaced_starts(fields, overrides)


def _locate_files(fields: dict[str, Any], folder: Path) -> None:
    """Paths become absolute, so that a run resumes from anywhere. They are looked for in `folder` first."""
    options = section_of(fields, "env_options")
    for table, key in ((fields, "starts"), (fields, "init_from"), (options, "variant")):
        name = table.get(key)
        if not isinstance(name, str) or not name:
            continue
        if key == "variant" and name.isalnum():  # one of ours
            continue
        # `Path.exists` raises for a text that is too long to be a name.
        found = [path for path in (folder / name, Path(name)) if os.path.exists(path)]  # noqa: PTH110
        if found:
            table[key] = str(found[0].resolve())


def _take_shape_from_source(fields: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """The weights of `init_from` give the network's shape, unless it is stated beside `init_from`."""
    from marblegym.training.runs.policies import earlier_policy, shape_of

    network = fields.setdefault("network", {})
    if not isinstance(network, dict) or "module" in network:
        return
    stated = [key.removeprefix("network.") for key in overrides] if "init_from" in overrides else network
    open_keys = [key for key in ("kind", "features", "layers") if key not in stated]
    if not open_keys:
        return
    shape = shape_of(earlier_policy(fields["init_from"]))
    for key in open_keys:
        if network.get(key, shape[key]) != shape[key]:
            log.warning("network.%s becomes %s, as in %s", key, shape[key], fields["init_from"])
        network[key] = shape[key]


def _code_named(fields: Mapping[str, Any]) -> list[str]:
    """In a recipe's raw fields, so that nothing is imported before the user has agreed."""
    from marblegym.training.runs.assembly import is_code

    found = []
    env = fields.get("env")
    if isinstance(env, str) and module_of_id(env):
        found.append(env)
    if is_code(fields.get("starts")):
        found.append(fields["starts"])
    learner = section_of(fields, "learner")
    for key in ("algorithm", "policy"):
        if ":" in str(learner.get(key)):
            found.append(learner[key])
    module = section_of(fields, "network").get("module")
    if module:
        found.append(module)
    for key in ("wrappers", "callbacks"):
        if isinstance(fields.get(key), list):
            found += fields[key]
    return [str(name) for name in found]


def _refuse_untrusted_agents(recipe: "Recipe") -> None:
    """Only the loader knows every form of a name. Its other errors can wait until the run begins."""
    from marblegym.agents.names import load_agent

    for name in recipe.agents():
        if not isinstance(name, str):
            continue
        try:
            load_agent(name, imports=False)
        except UntrustedError:
            raise
        except UsageError:
            continue


def _check_version(fields: dict[str, Any], source: str) -> None:
    if isinstance(fields.get("version"), int) and not 1 <= fields["version"] <= RECIPE_VERSION:
        raise UsageError(
            f"{source} has format version {fields['version']!r}, "
            f"and this marblegym reads up to {RECIPE_VERSION}"
        )


def _read_fields(recipe: PathLike, path: Path) -> dict[str, Any]:
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise UsageError(f"there is no recipe file {path}")
        raise UsageError(unknown("recipe", str(recipe), built_in_recipes()))
    try:
        fields = tomllib.loads(read_text(path, MAX_RECIPE_BYTES))
    except UsageError:
        raise
    except RecursionError:
        raise UsageError(f"{recipe} is nested more than {_MAX_DEPTH} levels deep") from None
    except ValueError as error:  # not TOML, or a number too long to read
        raise UsageError(f"{recipe} is not valid TOML: {error}") from None
    _refuse_deep_nesting(fields.values(), str(recipe))
    fields = {"name": printable_line(path.stem)} | _lower_keys(fields)
    _check_version(fields, str(recipe))
    _locate_files(fields, path.parent)
    return fields


def combined(*changes: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys in lower case. One that is given twice is refused, or a value would go unused."""
    merged: dict[str, Any] = {}
    for change in changes:
        for key, value in change.items():
            if key.lower() in merged:
                advice = "; a sweep takes its seeds from --seeds" if key.lower() == "seed" else ""
                raise UsageError(f"{key} is given twice{advice}")
            merged[key.lower()] = value
    return merged


def _expand_shorthands(fields: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """What a command line says more briefly than a file would."""
    for key in _OPTIONAL:
        if fields.get(key) is False:
            del fields[key]
    for key in ("wrappers", "callbacks"):
        if isinstance(fields.get(key), str):
            fields[key] = [name.strip() for name in fields[key].strip("[]").split(",")]
    if "network.module" in overrides:  # it replaces the recipe's network
        fields["network"] = {"kind": "module"}
        for key, value in overrides.items():
            if key.startswith("network."):
                fields["network"][key.removeprefix("network.")] = value


def load_recipe(
    recipe: PathLike, overrides: Mapping[str, Any] | None = None, trust: bool = False
) -> "Recipe":
    """A built-in recipe by name, or a TOML file, with dotted keys overridden."""
    from marblegym.training.runs.recipes import build_recipe  # it loads PyTorch, which `list` can spare

    changes = combined(overrides or {})
    path = built_in_recipes().get(str(recipe).lower(), Path(recipe))
    fields = _read_fields(recipe, path)
    version = fields.get("version")

    def leave_out(key: str, reason: str, value: Any) -> None:
        """A setting without effect is refused, unless an earlier release stored it."""
        if key in IDLE_VALUES and value == IDLE_VALUES[key]:
            return
        is_overridden = any(f"{given}.".startswith(f"{key}.") for given in changes)
        if version not in (1, 2) or is_overridden:
            raise UsageError(f"{key} has no effect, because {reason}; leave it out")
        log.warning("%s: %s has no effect and is left out, because %s", recipe, key, reason)

    if version in range(1, RECIPE_VERSION):
        for key, reason in upgrade_recipe(fields):
            leave_out(key, reason, None)
    _override(fields, changes)
    _refuse_deep_nesting(fields.values(), str(recipe))
    _check_version(fields, str(recipe))
    _locate_files(fields, Path())
    _expand_shorthands(fields, changes)

    code = _code_named(fields)
    if code and not trust:
        raise UntrustedError(
            f"{recipe} imports and runs {', '.join(code)}; if you trust that code, add --trust (trust=True)"
        )
    if isinstance(fields.get("init_from"), str):
        _take_shape_from_source(fields, changes)
    try:
        loaded = build_recipe(fields, leave_out, trust)
    except UsageError as error:
        raise UsageError(f"{recipe}: {error}") from error.__cause__
    if not trust:
        _refuse_untrusted_agents(loaded)
    return loaded
