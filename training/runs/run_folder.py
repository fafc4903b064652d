"""The folder of a training run: its lock, config, checkpoints and metrics."""

import contextlib
import csv
import importlib.metadata
import io
import json
import logging
import platform
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_text, remove_partials, require_new, write_file
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.recipes import Recipe

FORMAT_VERSION, CHECKPOINT_VERSION = 1, 2
PROTOCOL = "training-v2"
_CHECKPOINTS = "[0-9]" * 12 + ".zip"
Metrics = list[dict[str, float]]
_KEPT_CHECKPOINTS = 3
_FREE_TO_CHANGE = ("checkpoint_seconds", "device", "threads", "description", "name")
_LEFT_BY_HOSTS = (".ds_store", "thumbs.db", "desktop.ini", ".directory", ".localized", "icon\r")
_PACKAGES = ("marblegym", "numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")
log = logging.getLogger("marblegym")


def flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self._spare_metrics = path / "metrics-latest.csv"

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
            for folder in (self.path, self.checkpoints):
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
        if not self.has_checkpoint() and not self.summary():  # so this run has written no policy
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
            write_file(
                self.path / "config.toml", tomli_w.dumps(recipe.model_dump(exclude_none=True)), replace=True
            )
        except TypeError as error:
            raise UsageError(f"a run's settings must be plain TOML values: {error}") from None

    def differences(self, recipe: Recipe) -> dict[str, tuple[Any, Any]]:
        """For each setting that matters and is not the same: the run's value, and the recipe's."""
        stored = load_recipe(self.path / "config.toml", trust=recipe.trusted)
        old, new = (flatten(json.loads(version.model_dump_json())) for version in (stored, recipe))
        pairs = {key: (old.get(key), new.get(key)) for key in sorted(old | new) if key not in _FREE_TO_CHANGE}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    def is_extended_by(self, recipe: Recipe) -> bool:
        """Whether `recipe` asks this run to go on for longer. Any other change that matters is refused."""
        changed = self.differences(recipe)
        for key, (old, new) in changed.items():
            if not (new > old if key == "steps" else key == "evaluation.stop_when_perfect" and old):
                raise UsageError(f"cannot resume {self.path}: it began with {key} = {old!r}, not {new!r}")
        if changed and (summary := self.summary()):
            if not self.has_checkpoint():
                raise UsageError(
                    f"cannot extend {self.path} without its checkpoints; start a new run with init_from"
                )
            if recipe.evaluation.stop_when_perfect and summary.get("eval/perfect"):
                raise UsageError(
                    f"{self.path} stopped at its first perfect game; "
                    "to go on, also set evaluation.stop_when_perfect=false"
                )
        return bool(changed)

    def extend(self, recipe: Recipe) -> None:
        """The old policy stays until the new end."""
        (self.path / "summary.json").unlink(missing_ok=True)
        self._write_config(recipe)

    def has_checkpoint(self) -> bool:
        return any(self.checkpoints.glob(_CHECKPOINTS))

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

    def write_metrics(self, rows: Metrics) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(
            text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(rows)
        try:
            write_file(self.path / "metrics.csv", text.getvalue(), replace=True)
        except PermissionError:  # Windows does not replace a file that a spreadsheet has open
            if not self._spare_metrics.exists():
                log.warning("metrics.csv is open elsewhere; until it is closed, see %s", self._spare_metrics)
            with contextlib.suppress(PermissionError):  # the checkpoints hold every row too
                write_file(self._spare_metrics, text.getvalue(), replace=True)
        else:
            with contextlib.suppress(OSError):
                self._spare_metrics.unlink()

    def read_metrics(self) -> Metrics:
        path = self._spare_metrics if self._spare_metrics.exists() else self.path / "metrics.csv"
        rows = csv.DictReader(io.StringIO(read_text(path, 1 << 30)))
        try:
            return [{key: float(value) for key, value in row.items() if value} for row in rows]
        except (ValueError, TypeError) as error:
            raise UsageError(f"{path} is damaged: {error}") from None

    def save_checkpoint(self, steps: int, state: dict[str, Any]) -> None:
        import torch

        saved, archive = io.BytesIO(), io.BytesIO()
        torch.save({"version": CHECKPOINT_VERSION, **state}, saved)
        with zipfile.ZipFile(archive, "w") as outer:  # for its checksum, which PyTorch does not verify
            outer.writestr("state.pt", saved.getvalue())
        write_file(self.checkpoints / f"{steps:012d}.zip", archive.getvalue(), replace=True)
        older = [path for path in sorted(self.checkpoints.glob(_CHECKPOINTS)) if path.stem <= f"{steps:012d}"]
        for path in older[:-_KEPT_CHECKPOINTS]:
            path.unlink()

    def load_checkpoint(self) -> dict[str, Any] | None:
        """The newest checkpoint that is whole. Only tensors and plain values are read, never code."""
        import torch

        paths = sorted(self.checkpoints.glob(_CHECKPOINTS), reverse=True)
        for path in paths:
            try:
                with zipfile.ZipFile(path) as outer:
                    state = torch.load(io.BytesIO(outer.read("state.pt")), "cpu", weights_only=True)
                version = state["version"]
            except Exception as error:
                log.warning("%s is damaged (%s); trying the one before", path, type(error).__name__)
                continue
            if version not in range(1, CHECKPOINT_VERSION + 1):
                raise UsageError(
                    f"{path} has format version {version}, and this marblegym reads up to "
                    f"{CHECKPOINT_VERSION}"
                )
            if version == 1:  # it kept each rollout's mean
                state["sums"] = {key: [sum(means), len(means)] for key, means in state["pending"].items()}
            return dict(state)
        if paths:
            raise UsageError(f"every checkpoint in {self.checkpoints} is damaged; delete them to start again")
        return None
