"""A run's metrics: one row for each test, kept in `metrics.csv` and for TensorBoard.

A metric is a rate if it is logged as a `Proportion`, a flag or a list of flags. Its row then has the number
of trials behind it, in the column `trials/NAME`.
"""

import contextlib
import csv
import io
import logging
import math
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import csv_text, read_text, write_file
from marblegym.training.evaluation.common.plots import label_steps, panels, picture
from marblegym.training.evaluation.common.statistics import Proportion

Figures = Mapping[str, float | list[bool] | list[float]]  # a list holds one sample for each episode
MetricRows = list[dict[str, float]]
TRIALS = "trials/"
_SPARE = "metrics-latest.csv"
_UNCOUNTED = 10**9  # trials; their interval then only stays within 0 and 1


def with_trials(figures: Mapping[str, float]) -> dict[str, float]:
    """As plain numbers, with the trials of each rate beside it."""
    plain: dict[str, float] = {}
    for name, figure in figures.items():
        if isinstance(figure, Proportion):
            plain[name], plain[TRIALS + name] = float(figure), figure.trials
        elif isinstance(figure, bool | np.bool_):
            plain[name], plain[TRIALS + name] = int(figure), 1
        else:
            plain[name] = figure
    return plain


def _trials_of_release_0_3(folder: Path) -> dict[str, int]:
    """Until then a log did not mark its rates. These are all that it could hold, so this never grows."""
    try:
        games = int(tomllib.loads(read_text(folder / "config.toml"))["evaluation"]["games"])
    except (OSError, KeyError, TypeError, ValueError):  # solitaire has no such key, and plays one game
        games = 1
    return {
        "eval/perfect": 1,
        "eval/proved": 1,
        "eval/validation": 1000,
        **dict.fromkeys(["eval/wins", "eval/truncations", "eval/blunder_rate"], games),
        **dict.fromkeys(["eval/fox_wins", "eval/geese_wins"], max(1, games // 2)),
        **dict.fromkeys(["eval/strategy", "rollout/perfect", "rollout/truncations"], _UNCOUNTED),
        **dict.fromkeys(["rollout/fox_wins", "rollout/geese_wins"], _UNCOUNTED),
    }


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
        earlier = _trials_of_release_0_3(folder)
        for row in unmarked:
            row.update({TRIALS + name: trials for name, trials in earlier.items() if name in row})
    return rows


def curve_names(rows: MetricRows) -> list[str]:
    names = dict.fromkeys(key for row in rows for key in row)
    return [
        name for group in ("eval/", "rollout/", "curriculum/") for name in names if name.startswith(group)
    ]


def plot_curves(title: str, rows: MetricRows) -> bytes:
    axes = panels(title, len(names := curve_names(rows)))
    for axis, name in zip(axes, names, strict=True):
        points = [(row["steps"], row[name]) for row in rows if name in row]
        axis.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else None)
        label_steps(axis, name)
    return picture(axes)


class Metrics:
    """It starts from a checkpoint's rows and writes both copies anew, so that no row is lost or doubled."""

    def __init__(self, folder: Path, saved: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.folder, self.rows = folder, list[dict[str, float]]()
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

    def add_row(self, tested: dict[str, float]) -> None:
        means = {key: float(f"{total / count:.6g}") for key, (total, count) in sorted(self.sums.items())}
        self.sums, tested = {}, with_trials(tested)
        self._append({key: value for key, value in (tested | means | tested).items() if math.isfinite(value)})
        self._events.flush()
        self._write()

    def _append(self, row: dict[str, float]) -> None:
        self.rows.append(row)
        for key in row.keys() - {"steps"}:
            if not key.startswith(TRIALS):
                self._events.add_scalar(key, row[key], row["steps"])

    def _write(self) -> None:
        names = list(dict.fromkeys(key for row in self.rows for key in row))
        text = csv_text([names, *([row.get(name, "") for name in names] for row in self.rows)])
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
