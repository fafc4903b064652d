"""A run's metrics: one row for each test, kept in `metrics.csv` and for TensorBoard."""

import contextlib
import csv
import io
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import csv_text, read_text, write_file
from marblegym.training.evaluation.common.plots import label_steps, panels, picture
from marblegym.training.tasks.task import Figures

MetricRows = list[dict[str, float]]
_SPARE = "metrics-latest.csv"


def read_metrics(folder: Path) -> MetricRows:
    path = folder / _SPARE if (folder / _SPARE).exists() else folder / "metrics.csv"
    rows = csv.DictReader(io.StringIO(read_text(path, 1 << 30)))
    try:
        return [{key: float(value) for key, value in row.items() if value} for row in rows]
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is damaged: {error}") from None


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
                self.sums[key] = [figure, 1]
            elif figure:
                total, count = self.sums.get(key, (0.0, 0))
                self.sums[key] = [total + float(sum(figure)), count + len(figure)]

    def add_row(self, tested: dict[str, float]) -> None:
        means = {key: float(f"{total / count:.6g}") for key, (total, count) in sorted(self.sums.items())}
        self.sums = {}
        self._append({key: value for key, value in (tested | means | tested).items() if math.isfinite(value)})
        self._events.flush()
        self._write()

    def _append(self, row: dict[str, float]) -> None:
        self.rows.append(row)
        for key in row.keys() - {"steps"}:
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
