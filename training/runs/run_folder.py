"""The folder of a training run: its lock, its config, its metrics and its summary.

The metrics have one row for each evaluation, in `metrics.csv` and for TensorBoard. A metric is a rate if
it is logged as a `Proportion`, a flag or a list of flags. Its row then has the number of trials behind it,
in the column `trials/NAME`.
"""

import contextlib
import csv
import importlib.metadata
import io
import json
import logging
import math
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import (
    csv_text,
    holding_run_folder,
    read_text,
    remove_partials,
    require_new,
    write_file,
)
from marblegym.training.evaluation.plots import label_steps, panels, picture
from marblegym.training.evaluation.reports import Provenance, provenance
from marblegym.training.evaluation.statistics import Proportion
from marblegym.training.runs.migrations import trials_of_unmarked_rates
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.recipes import Recipe, algorithm_of, plays_both_sides

FORMAT_VERSION = 1
_FREE_TO_CHANGE = ("checkpoint_seconds", "device", "threads", "description", "name")
_LEFT_BY_HOSTS = (".ds_store", "thumbs.db", "desktop.ini", ".directory", ".localized", "icon\r")
_PACKAGES = ("marblegym", "numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")
Figures = Mapping[str, float | list[bool] | list[float]]  # a list holds one sample for each episode
MetricRows = list[dict[str, float]]
TRIALS = "trials/"
_SPARE = "metrics-latest.csv"  # written while another program holds metrics.csv


def run_provenance(recipe: Recipe) -> Provenance:
    env_id, options = recipe.base()
    rules = rules_of(env_id, options)
    learnt = (recipe.selfplay or options).get("side", "both")
    is_one_side = learnt != "both" and not plays_both_sides(algorithm_of(recipe.learner["algorithm"]))
    return provenance(rules, "training-v2", sides=[learnt] if is_one_side else [])


def flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """With dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextlib.contextmanager
    def opened(self, recipe: Recipe, resume: bool) -> Iterator[None]:
        """Hold the folder for one process, as a new run or as the run that `recipe` began."""
        if resume:
            self.require_run()
        else:
            self.require_empty()
        with holding_run_folder(self.path):
            if not resume:
                self.require_empty()  # another process may have been quicker
                versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
                self.write_json("versions.json", {"python": platform.python_version(), **versions})
                self._write_config(recipe)
            for folder in (self.path, self.path / "checkpoints"):
                remove_partials(folder)
            yield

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
        if self._has_our_mark():
            names.discard("versions.json")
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
        # Through JSON, so that a tuple equals the list that it was stored as.
        old = flatten(json.loads(json.dumps(stored.as_table())))
        new = flatten(json.loads(json.dumps(recipe.as_table())))
        return {
            key: (old.get(key), new.get(key))
            for key in sorted(old | new)
            if key not in _FREE_TO_CHANGE and old.get(key) != new.get(key)
        }

    def is_extended_by(self, recipe: Recipe) -> bool:
        """Whether `recipe` asks this run to go on for longer. Any other change that matters is refused."""
        changed = self.differences(recipe)
        for key, (old, new) in changed.items():
            has_more_steps = key == "steps" and new > old
            no_longer_stops = key == "evaluation.stop_when_perfect" and old
            if not (has_more_steps or no_longer_stops):
                raise UsageError(f"cannot resume {self.path}: it began with {key} = {old!r}, not {new!r}")
        summary = self.summary() if changed else None
        if summary:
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
        text = json.dumps({"version": FORMAT_VERSION, **fields}, indent=2) + "\n"
        write_file(self.path / name, text, replace=True)

    def summary(self) -> dict[str, Any] | None:
        """The summary is written last, so only a finished run has one."""
        path = self.path / "summary.json"
        try:
            return dict(json.loads(read_text(path))) if path.exists() else None
        except (ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"{path} is damaged: {error}") from None


# The metrics


def with_trials(figures: Mapping[str, float]) -> dict[str, float]:
    """As plain numbers, with the trials of each rate beside it."""
    plain: dict[str, float] = {}
    for name, figure in figures.items():
        if isinstance(figure, Proportion):
            plain[name] = float(figure)
            plain[TRIALS + name] = figure.trials
        elif isinstance(figure, bool | np.bool_):
            plain[name] = int(figure)
            plain[TRIALS + name] = 1
        else:
            plain[name] = figure
    return plain


def read_metrics(folder: Path) -> MetricRows:
    path = folder / _SPARE if (folder / _SPARE).exists() else folder / "metrics.csv"
    lines = csv.DictReader(io.StringIO(read_text(path, 1 << 30)))
    try:
        rows = [{key: float(value) for key, value in line.items() if value} for line in lines]
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    # By the row, because an earlier release may have begun a run that this one finished.
    unmarked = [row for row in rows if not any(key.startswith(TRIALS) for key in row)]
    if unmarked:
        earlier = trials_of_unmarked_rates(folder)
        for row in unmarked:
            row.update({TRIALS + name: trials for name, trials in earlier.items() if name in row})
    return rows


def curve_names(rows: MetricRows) -> list[str]:
    names = dict.fromkeys(key for row in rows for key in row)
    return [
        name for group in ("eval/", "rollout/", "curriculum/") for name in names if name.startswith(group)
    ]


def plot_curves(title: str, rows: MetricRows) -> bytes:
    names = curve_names(rows)
    axes = panels(title, len(names))
    for axis, name in zip(axes, names, strict=True):
        steps = [row["steps"] for row in rows if name in row]
        values = [row[name] for row in rows if name in row]
        axis.plot(steps, values, marker="." if len(steps) < 30 else None)
        label_steps(axis, name)
    return picture(axes)


class Metrics:
    """It starts from a checkpoint's rows and writes both copies anew, so that no row is lost or doubled."""

    def __init__(self, folder: Path, saved: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.folder = folder
        self.rows: MetricRows = []
        self.sums: dict[str, list[float]] = saved.get("sums", {})  # since the last row: totals and counts
        for earlier in folder.glob("tensorboard/events.out.tfevents.*.marblegym"):
            earlier.unlink()
        self._events = SummaryWriter(folder / "tensorboard", filename_suffix=".marblegym")
        for row in saved.get("metrics", ()):
            self._append(row)
        if self.rows:
            self._write()

    def gather(self, figures: Figures) -> None:
        """Samples, such as episodes, join the earlier ones. A lone number replaces them."""
        for key, figure in figures.items():
            if not isinstance(figure, Sequence):
                self.sums |= {name: [value, 1] for name, value in with_trials({key: figure}).items()}
            elif figure:
                total, count = self.sums.get(key, (0.0, 0))
                self.sums[key] = [total + float(sum(figure)), count + len(figure)]
                if isinstance(figure[0], bool | np.bool_):
                    self.sums[TRIALS + key] = [count + len(figure), 1]

    def add_row(self, evaluated: dict[str, float]) -> None:
        """With the means of what was gathered since the last row."""
        row = with_trials(evaluated)
        for key, (total, count) in sorted(self.sums.items()):
            row.setdefault(key, float(f"{total / count:.6g}"))
        self.sums = {}
        self._append({key: value for key, value in row.items() if math.isfinite(value)})
        self._events.flush()
        self._write()

    def _append(self, row: dict[str, float]) -> None:
        self.rows.append(row)
        for key in row.keys() - {"steps"}:
            if not key.startswith(TRIALS):
                self._events.add_scalar(key, row[key], row["steps"])

    def _write(self) -> None:
        names = list(dict.fromkeys(key for row in self.rows for key in row))
        lines = [[row.get(name, "") for name in names] for row in self.rows]
        text = csv_text([names, *lines])
        try:
            write_file(self.folder / "metrics.csv", text, replace=True)
        except PermissionError:  # Windows does not replace a file that a spreadsheet has open
            if not (self.folder / _SPARE).exists():
                warning = "metrics.csv is open elsewhere; until it is closed, see %s"
                logging.getLogger("marblegym").warning(warning, self.folder / _SPARE)
            with contextlib.suppress(PermissionError):  # the checkpoints hold every row too
                write_file(self.folder / _SPARE, text, replace=True)
        else:
            with contextlib.suppress(OSError):
                (self.folder / _SPARE).unlink()

    def close(self) -> None:
        self._events.close()
