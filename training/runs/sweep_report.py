"""A sweep's report across seeds: a table of the final figures, and the curves as tidy data and as plots."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.envs.core.arrays import Array
from marblegym.envs.support.files import csv_text, write_file
from marblegym.training.evaluation.common.plots import (
    add_legend,
    label_steps,
    panels,
    plot_names,
    save_plot,
    style_of,
)
from marblegym.training.evaluation.common.reports import Mean, Sweep, SweepPoint, SweepRun
from marblegym.training.evaluation.common.statistics import mean_interval
from marblegym.training.runs.assembly import assemble
from marblegym.training.runs.metrics import TRIALS, MetricRows, curve_names, read_metrics
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.run_folder import run_provenance

FORMAT_VERSION = 2
FILES = ["sweep.json", "sweep.csv", "curves.csv", *plot_names("curves")]
FILES_OF_VERSION_1 = ["sweep.json", "sweep.csv", "curves.png"]
Baseline = dict[str, dict[str, float]]  # by settings, then by figure


def _across_runs(runs: list[MetricRows], name: str, steps: Array) -> tuple[Array, Array, Array]:
    """A metric's mean at these steps, and the ends of its interval. Every row must have the metric."""

    def at_steps(column: str) -> Array:
        """A run that stopped early keeps its last value."""
        return np.array(
            [np.interp(steps, [row["steps"] for row in run], [row[column] for row in run]) for run in runs]
        )

    is_rate = all(TRIALS + name in row for run in runs for row in run)
    return mean_interval(at_steps(name), at_steps(TRIALS + name) if is_rate else None)


def baseline_figures(agent: Actor, recipes: list[tuple[str, Recipe]]) -> Baseline:
    """Its mean over the tests that these runs take."""
    tested, by_label = dict[str, dict[str, float]](), dict[str, list[dict[str, float]]]()
    for label, recipe in recipes:
        key = repr([recipe.env, recipe.env_options, recipe.evaluation, recipe.seed, run_provenance(recipe)])
        if key not in tested:
            training = assemble(recipe)
            for side in training.sides or [None]:
                agent.check(training.games.rules, side)
            tested[key] = training.evaluate(agent.with_observation(training.games.simulator.observation))
        by_label.setdefault(label, []).append(tested[key])
    return {
        label: {
            name: round(float(np.mean([run[name] for run in runs if name in run])), 4) for name in runs[0]
        }
        for label, runs in by_label.items()
    }


def _lines(baselines: dict[str, Baseline]) -> Iterator[tuple[str, dict[str, float]]]:
    """One for each agent, unless the settings change its tests."""
    for agent, by_label in baselines.items():
        first, *others = by_label.values()
        if all(figures == first for figures in others):
            yield agent, first
        else:
            yield from ((f"{agent} with {label}", figures) for label, figures in by_label.items())


def _plot(recipe: Recipe, curves: dict[str, list[MetricRows]], baselines: dict[str, Baseline]) -> list[Any]:
    names = curve_names([row for runs in curves.values() for run in runs for row in run])
    axes = panels(f"{recipe.name}: mean and 95% interval across seeds", len(names))
    panel_of, marks = dict(zip(names, axes, strict=True)), {}
    for (name, axis), (number, (label, runs)) in itertools.product(
        panel_of.items(), enumerate(curves.items())
    ):
        logged = [rows for run in runs if (rows := [row for row in run if name in row])]
        if logged:
            steps = np.unique([row["steps"] for run in logged for row in run])
            mean, low, high = _across_runs(logged, name, steps)
            (marks[label],) = axis.plot(
                steps, mean, markersize=3, markevery=0.1, **(style := style_of(number))
            )
            axis.fill_between(steps, low, high, alpha=0.2, color=style["color"], linewidth=0)
        label_steps(axis, name)
    for number, (label, figures) in enumerate(_lines(baselines), len(curves)):
        for name in figures.keys() & panel_of.keys():
            marks[label] = panel_of[name].axhline(
                figures[name], linestyle="--", color=style_of(number)["color"]
            )
    for axis in axes:
        axis.set_xlim(left=0)
    add_legend(axes, marks)
    return axes


def _final_figures(runs: list[MetricRows]) -> dict[str, Mean]:
    figures: dict[str, Mean] = {}
    for name in (key for key in runs[0][-1] if key == "steps" or key.startswith("eval/")):
        last_rows = [run[-1:] for run in runs if name in run[-1]]
        mean, *interval = (round(x.item(), 4) for x in _across_runs(last_rows, name, np.array([np.inf])))
        figures[name] = {"mean": mean, "interval": interval if len(last_rows) > 1 else None}
    return figures


def write_report(
    out: Path, runs: list[tuple[str, SweepRun, Recipe]], baselines: dict[str, Baseline]
) -> Sweep:
    """Of these runs, each with the label of its settings."""
    curves: dict[str, list[MetricRows]] = {}
    tidy: list[list[object]] = [["settings", "seed", "steps", "seconds", "metric", "value"]]
    for label, run, _ in runs:
        if run["status"] != "failed":
            curves.setdefault(label, []).append(metrics := read_metrics(out / run["folder"]))
            tidy += [
                [label, run["seed"], int(row["steps"]), row.get("seconds", ""), name, value]
                for row in metrics
                for name, value in row.items()
                if "/" in name and not name.startswith(TRIALS)
            ]
    groups: dict[str, SweepPoint] = {
        label: {"runs": len(metrics), "final": _final_figures(metrics)} for label, metrics in curves.items()
    }
    first = runs[0][2]
    report: Sweep = {
        "version": FORMAT_VERSION,
        **run_provenance(first),
        "recipe": first.name,
        "runs": [run for _, run, _ in runs],
        "settings": groups,
        "baselines": baselines,
    }
    rows = [
        [label, group["runs"], name, figure["mean"], *(figure["interval"] or ("", ""))]
        for label, group in groups.items()
        for name, figure in group["final"].items()
    ]
    write_file(out / "sweep.json", json.dumps(report, indent=2) + "\n", replace=True)
    head = ["settings", "runs", "metric", "mean", "low", "high"]
    write_file(out / "sweep.csv", csv_text([head, *rows]), replace=True)
    write_file(out / "curves.csv", csv_text(tidy), replace=True)
    if curves:
        save_plot(_plot(first, curves, baselines), out / "curves", replace=True)
    return report
