"""A sweep's report across seeds: `sweep.json`, `sweep.csv` and `curves.png`."""

import itertools
import json
from pathlib import Path

import numpy as np

from marblegym.envs.support.files import csv_text, write_file
from marblegym.training.evaluation.common.plots import label_steps, panels, plain, png
from marblegym.training.evaluation.common.reports import Mean, Sweep, SweepPoint, SweepRun
from marblegym.training.evaluation.common.statistics import mean_interval
from marblegym.training.runs.metrics import MetricRows, curve_names, read_metrics
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.run_folder import run_provenance

FORMAT_VERSION = 1
_MANY = 10**9  # of a rate that is exact, or whose games are too many to matter


def _games_behind(name: str, recipe: Recipe) -> int | None:
    """For a figure that is a rate."""
    logged = "eval/strategy", "rollout/perfect", "rollout/geese_wins", "rollout/truncations"
    return _MANY if name in logged else recipe.task.test_sizes().get(name)


def _plot(recipe: Recipe, curves: dict[str, list[MetricRows]]) -> bytes:
    names = curve_names([row for runs in curves.values() for run in runs for row in run])
    axes = panels(f"{recipe.run.name}: mean and 95% interval across seeds", len(names))
    for (axis, name), (label, runs) in itertools.product(zip(axes, names, strict=True), curves.items()):
        series = [
            np.array(points).T
            for run in runs
            if (points := [(r["steps"], r[name]) for r in run if name in r])
        ]
        if series:
            # A run that stopped early keeps its last value.
            steps = np.unique(np.concatenate([own_steps for own_steps, _ in series]))
            values = np.array([np.interp(steps, *one) for one in series])
            mean, low, high = mean_interval(values, _games_behind(name, recipe))
            axis.plot(steps, mean, label=plain(label))
            axis.fill_between(steps, low, high, alpha=0.2)
        label_steps(axis, name)
    axes[0].legend(fontsize="small")
    return png(axes)


def _final_figures(runs: list[MetricRows], recipe: Recipe) -> dict[str, Mean]:
    figures: dict[str, Mean] = {}
    for name in (key for key in runs[0][-1] if key == "steps" or key.startswith("eval/")):
        values = np.array([run[-1][name] for run in runs if name in run[-1]])
        mean, *interval = (round(float(x), 4) for x in mean_interval(values, _games_behind(name, recipe)))
        figures[name] = {"mean": mean, "interval": interval if len(values) > 1 else None}
    return figures


def write_report(out: Path, runs: list[tuple[str, SweepRun, Recipe]]) -> Sweep:
    """Of these runs, each with the label of its settings."""
    curves, recipes = dict[str, list[MetricRows]](), {label: recipe for label, _, recipe in runs}
    for label, run, _ in runs:
        if run["status"] != "failed":
            curves.setdefault(label, []).append(read_metrics(out / run["folder"]))
    groups: dict[str, SweepPoint] = {
        label: {"runs": len(metrics), "final": _final_figures(metrics, recipes[label])}
        for label, metrics in curves.items()
    }
    first = runs[0][2]
    report: Sweep = {
        "version": FORMAT_VERSION,
        **run_provenance(first),
        "recipe": first.run.name,
        "runs": [run for _, run, _ in runs],
        "settings": groups,
    }
    rows = [
        [label, group["runs"], name, figure["mean"], *(figure["interval"] or ("", ""))]
        for label, group in groups.items()
        for name, figure in group["final"].items()
    ]
    write_file(out / "sweep.json", json.dumps(report, indent=2) + "\n", replace=True)
    head = ["settings", "runs", "metric", "mean", "low", "high"]
    write_file(out / "sweep.csv", csv_text([head, *rows]), replace=True)
    if curves:
        write_file(out / "curves.png", _plot(first, curves), replace=True)
    return report
