"""The folder of a training run: its lock, its config and its summary."""

import contextlib
import importlib.metadata
import json
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_text, remove_partials, require_new, write_file
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.reports import Provenance
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.recipes import Recipe, algorithm_of, turns_values

FORMAT_VERSION = 1
_FREE_TO_CHANGE = ("checkpoint_seconds", "device", "threads", "description", "name")
_LEFT_BY_HOSTS = (".ds_store", "thumbs.db", "desktop.ini", ".directory", ".localized", "icon\r")
_PACKAGES = ("marblegym", "numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")


def run_provenance(recipe: Recipe) -> Provenance:
    env_id, options = recipe.base()
    rules = rules_of(env_id, options)
    learnt = (recipe.selfplay or options).get("side", "both")
    is_one_side = learnt != "both" and not turns_values(algorithm_of(recipe.learner["algorithm"]))
    return provenance(rules, "training-v2", sides=[learnt] if is_one_side else [])


def flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextlib.contextmanager
    def opened(self, recipe: Recipe, resume: bool) -> Iterator[None]:
        """Hold the folder for one process, as a new run or as the run that `recipe` began."""
        self.require_run() if resume else self.require_empty()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise UsageError(f"another process is training in {self.path}") from None
        try:
            if not resume:
                self.require_empty()  # another process may have been quicker
                versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
                self.write_json("versions.json", {"python": platform.python_version(), **versions})
                self._write_config(recipe)
            for folder in (self.path, self.path / "checkpoints"):
                remove_partials(folder)
            yield
        finally:
            lock.release()

    def _has_our_mark(self) -> bool:
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
            return "marblegym" in json.loads(read_text(self.path / "versions.json"))
        return False

    def holds_run(self) -> bool:
        """Many programs write a `config.toml`, so that alone does not tell."""
        return (self.path / "config.toml").is_file() and self._has_our_mark()

    def require_run(self) -> None:
        if not self.holds_run():
            raise UsageError(f"{self.path} holds no run to resume; check its name, or leave out --resume")
        if not self.checkpoints() and not self.summary():  # so this run has written no policy
            require_new(*(self.path / name for name in ("model.zip", "policy.json", "policy.safetensors")))

    def require_empty(self) -> None:
        if self.holds_run():
            raise UsageError(f"{self.path} already holds a run; choose another folder, or --resume it")
        if self.path.is_file():
            raise UsageError(f"{self.path} is a file, not a folder")
        names = {entry.name.lower() for entry in self.path.glob("*")}.difference(_LEFT_BY_HOSTS)
        names -= {"versions.json"} if self._has_our_mark() else set()
        foreign = (not name.endswith((".lock", ".partial")) and not name.startswith("._") for name in names)
        if any(foreign):
            raise UsageError(f"{self.path} is not empty and is not a run; choose another folder")

    def _write_config(self, recipe: Recipe) -> None:
        import tomli_w

        try:
            write_file(self.path / "config.toml", tomli_w.dumps(recipe.as_table()), replace=True)
        except TypeError as error:
            raise UsageError(f"a run's settings must be plain TOML values: {error}") from None

    def differences(self, recipe: Recipe) -> dict[str, tuple[Any, Any]]:
        """For each setting that matters and is not the same: the run's value, and the recipe's."""
        stored = load_recipe(self.path / "config.toml", trust=recipe.trusted)
        old, new = (flatten(json.loads(json.dumps(version.as_table()))) for version in (stored, recipe))
        pairs = {key: (old.get(key), new.get(key)) for key in sorted(old | new) if key not in _FREE_TO_CHANGE}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    def is_extended_by(self, recipe: Recipe) -> bool:
        """Whether `recipe` asks this run to go on for longer. Any other change that matters is refused."""
        changed = self.differences(recipe)
        for key, (old, new) in changed.items():
            if not (new > old if key == "steps" else key == "evaluation.stop_when_perfect" and old):
                raise UsageError(f"cannot resume {self.path}: it began with {key} = {old!r}, not {new!r}")
        if changed and (summary := self.summary()):
            if not self.checkpoints():
                raise UsageError(
                    f"cannot extend {self.path} without its checkpoints; start a new run with init_from"
                )
            if recipe.evaluation.get("stop_when_perfect") and summary.get("eval/perfect"):
                raise UsageError(
                    f"{self.path} stopped at its first perfect game; "
                    "to go on, also set evaluation.stop_when_perfect=false"
                )
        return bool(changed)

    def extend(self, recipe: Recipe) -> None:
        """The old policy stays until the new end."""
        (self.path / "summary.json").unlink(missing_ok=True)
        self._write_config(recipe)

    def checkpoints(self) -> list[Path]:
        """The oldest first."""
        return sorted(self.path.glob(f"checkpoints/{'[0-9]' * 12}.zip"))

    def write_json(self, name: str, fields: dict[str, Any]) -> None:
        write_file(
            self.path / name, json.dumps({"version": FORMAT_VERSION, **fields}, indent=2) + "\n", replace=True
        )

    def summary(self) -> dict[str, Any] | None:
        """The summary is written last, so only a finished run has one."""
        path = self.path / "summary.json"
        try:
            return dict(json.loads(read_text(path))) if path.exists() else None
        except (ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"{path} is damaged: {error}") from None
