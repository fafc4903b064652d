"""Many runs of one recipe, over seeds and a grid of settings, with one report."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.entrants import Loader
from marblegym.agents.names import AgentLike
from marblegym.envs.core.arrays import Array
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, csv_text, read_text, require_new, write_file
from marblegym.envs.support.terminal import progress_bar
from marblegym.training.evaluation.plots import (
    add_legend,
    label_steps,
    panels,
    plot_names,
    save_plot,
    style_of,
)
from marblegym.training.evaluation.reports import Mean, Sweep, SweepPoint, SweepRun, describe_sweep
from marblegym.training.evaluation.statistics import mean_interval
from marblegym.training.runs.assembly import assemble
from marblegym.training.runs.recipe_files import combined, load_recipe
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.run_folder import (
    TRIALS,
    MetricRows,
    RunFolder,
    curve_names,
    read_metrics,
    run_provenance,
)
from marblegym.training.runs.trainer import run_recipe
from marblegym.training.workers import run_jobs
from marblegym.training.workers.pool import Needs

FORMAT_VERSION = 2
MAX_RUNS = 10_000
_MAX_REPORT_BYTES = 20_000_000
FILES = ["sweep.json", "sweep.csv", "curves.csv", *plot_names("curves")]
FILES_OF_VERSION_1 = ["sweep.json", "sweep.csv", "curves.png"]
Baseline = dict[str, dict[str, float]]  # by settings, then by figure


class Run(NamedTuple):
    label: str  # of its point in the grid
    folder: str  # inside the sweep's
    recipe: Recipe


# The report


def _across_runs(runs: list[MetricRows], name: str, steps: Array) -> tuple[Array, Array, Array]:
    """A metric's mean at these steps, and the ends of its interval. Every row must have the metric."""

    def at_steps(column: str) -> Array:
        """A run that stopped early keeps its last value."""
        return np.array(
            [np.interp(steps, [row["steps"] for row in run], [row[column] for row in run]) for run in runs]
        )

    is_rate = all(TRIALS + name in row for run in runs for row in run)
    return mean_interval(at_steps(name), at_steps(TRIALS + name) if is_rate else None)


def _means(evaluations: list[dict[str, float]]) -> dict[str, float]:
    means = {}
    for name in evaluations[0]:
        values = [figures[name] for figures in evaluations if name in figures]
        means[name] = round(float(np.mean(values)), 4)
    return means


def baseline_figures(agent: Agent, runs: list[Run]) -> Baseline:
    """Its mean over the evaluations that these runs take."""
    by_setup: dict[str, dict[str, float]] = {}  # many runs take the same one
    by_label: dict[str, list[dict[str, float]]] = {}
    for label, _, recipe in runs:
        setup = repr([recipe.env, recipe.env_options, recipe.evaluation, recipe.seed, run_provenance(recipe)])
        if setup not in by_setup:
            training = assemble(recipe)
            for side in training.sides or [None]:
                agent.check(training.games.rules, side)
            by_setup[setup] = training.evaluate(agent.with_observation(training.games.simulator.observation))
        by_label.setdefault(label, []).append(by_setup[setup])
    return {label: _means(evaluations) for label, evaluations in by_label.items()}


def _lines(baselines: dict[str, Baseline]) -> Iterator[tuple[str, dict[str, float]]]:
    """One for each agent, unless the settings change its evaluation."""
    for agent, by_label in baselines.items():
        first, *others = by_label.values()
        if all(figures == first for figures in others):
            yield agent, first
        else:
            yield from ((f"{agent} with {label}", figures) for label, figures in by_label.items())


def _draw_curve(axis: Any, runs: list[MetricRows], name: str, style: dict[str, Any]) -> Any:
    """A metric's mean with its band. Returns the line, or None if no run logged the metric."""
    logged = [[row for row in run if name in row] for run in runs]
    logged = [rows for rows in logged if rows]
    if not logged:
        return None
    steps = np.unique([row["steps"] for rows in logged for row in rows])
    mean, low, high = _across_runs(logged, name, steps)
    lines = axis.plot(steps, mean, markersize=3, markevery=0.1, **style)
    axis.fill_between(steps, low, high, alpha=0.2, color=style["color"], linewidth=0)
    return lines[0]


def _plot(recipe: Recipe, curves: dict[str, list[MetricRows]], baselines: dict[str, Baseline]) -> list[Any]:
    names = curve_names([row for runs in curves.values() for run in runs for row in run])
    axes = panels(f"{recipe.name}: mean and 95% interval across seeds", len(names))
    panel_of = dict(zip(names, axes, strict=True))
    legend = {}
    for name, axis in panel_of.items():
        for number, (label, runs) in enumerate(curves.items()):
            line = _draw_curve(axis, runs, name, style_of(number))
            if line is not None:
                legend[label] = line
        label_steps(axis, name)
    for number, (label, figures) in enumerate(_lines(baselines), len(curves)):
        colour = style_of(number)["color"]
        for name in figures.keys() & panel_of.keys():
            legend[label] = panel_of[name].axhline(figures[name], linestyle="--", color=colour)
    for axis in axes:
        axis.set_xlim(left=0)
    add_legend(axes, legend)
    return axes


def _final_figures(runs: list[MetricRows]) -> dict[str, Mean]:
    figures: dict[str, Mean] = {}
    for name in runs[0][-1]:
        if name != "steps" and not name.startswith("eval/"):
            continue
        last_rows = [run[-1:] for run in runs if name in run[-1]]
        at_the_end = _across_runs(last_rows, name, np.array([np.inf]))
        mean, low, high = (round(figure.item(), 4) for figure in at_the_end)
        figures[name] = {"mean": mean, "interval": [low, high] if len(last_rows) > 1 else None}
    return figures


def _curves_csv(metrics_of_runs: list[tuple[Run, MetricRows]]) -> str:
    lines: list[list[object]] = [["settings", "seed", "steps", "seconds", "metric", "value"]]
    for run, metrics in metrics_of_runs:
        for row in metrics:
            where = [run.label, run.recipe.seed, int(row["steps"]), row.get("seconds", "")]
            for name, value in row.items():
                if "/" in name and not name.startswith(TRIALS):
                    lines.append([*where, name, value])
    return csv_text(lines)


def _final_csv(points: dict[str, SweepPoint]) -> str:
    lines: list[list[object]] = [["settings", "runs", "metric", "mean", "low", "high"]]
    for label, point in points.items():
        for name, figure in point["final"].items():
            low, high = figure["interval"] or ("", "")
            lines.append([label, point["runs"], name, figure["mean"], low, high])
    return csv_text(lines)


def write_report(
    out: Path, runs: list[Run], statuses: list[SweepRun], baselines: dict[str, Baseline]
) -> Sweep:
    metrics_of_runs = [
        (run, read_metrics(out / run.folder))
        for run, status in zip(runs, statuses, strict=True)
        if status["status"] != "failed"
    ]
    curves: dict[str, list[MetricRows]] = {}
    for run, metrics in metrics_of_runs:
        curves.setdefault(run.label, []).append(metrics)
    points: dict[str, SweepPoint] = {
        label: {"runs": len(seeds), "final": _final_figures(seeds)} for label, seeds in curves.items()
    }
    first = runs[0].recipe
    report: Sweep = {
        "version": FORMAT_VERSION,
        **run_provenance(first),
        "recipe": first.name,
        "runs": statuses,
        "settings": points,
        "baselines": baselines,
    }
    write_file(out / "sweep.json", json.dumps(report, indent=2) + "\n", replace=True)
    write_file(out / "sweep.csv", _final_csv(points), replace=True)
    write_file(out / "curves.csv", _curves_csv(metrics_of_runs), replace=True)
    if curves:
        save_plot(_plot(first, curves, baselines), out / "curves", replace=True)
    return report


# The runs


def _train(recipe: Recipe, folder: Path) -> None:
    run_recipe(recipe, folder, resume=RunFolder(folder).holds_run(), progress=False)


def _folder_name(label: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", label)


def _plan(
    recipe: PathLike,
    seeds: Sequence[int],
    grid: Mapping[str, Sequence[Any]],
    overrides: Mapping[str, Any],
    trust: bool,
) -> list[Run]:
    points = math.prod(len(values) for values in grid.values())
    if not 1 <= len(seeds) * points <= MAX_RUNS:
        raise UsageError(f"a sweep needs 1 to {MAX_RUNS:,} runs")
    runs = []
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        label = ", ".join(f"{key}={value}" for key, value in point.items()) or "default"
        for seed in seeds:
            loaded = load_recipe(recipe, combined(overrides, point, {"seed": seed}), trust)
            runs.append(Run(label, f"{_folder_name(label)}/seed-{seed}", loaded))
    folders = {run.folder.lower() for run in runs}
    recipes = {repr(run.recipe) for run in runs}
    if len(folders) < len(runs) or len(recipes) < len(runs):
        raise UsageError("the seeds, or the values of a grid setting, repeat")
    return runs


def _earlier_labels(out: Path) -> dict[str, str]:
    """By folder name. The report's files are replaced only if an earlier sweep wrote them."""
    labels: dict[str, str] = {}
    written: list[str] = []
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        report = json.loads(read_text(out / "sweep.json", _MAX_REPORT_BYTES))
        if report["protocol"].startswith("training-") and report["runs"]:
            labels = {_folder_name(label): label for label in report["settings"]}
            written = FILES_OF_VERSION_1 if report["version"] == 1 else FILES
    require_new(*(out / name for name in FILES if name not in written))
    return labels


def _earlier_runs(out: Path, plan: list[Run], grid: Collection[str]) -> Iterator[Run]:
    """The finished runs in `out` that the plan lacks. They join its report, so they must compare."""
    labels = _earlier_labels(out) | {_folder_name(run.label): run.label for run in plan}
    recipes = {run.label: run.recipe for run in plan}
    planned_folders = {run.folder for run in plan}
    first = plan[0].recipe
    for summary in sorted(out.glob("*/seed-*/summary.json")):
        folder = RunFolder(summary.parent)
        name = folder.path.relative_to(out).as_posix()
        if name in planned_folders or not folder.holds_run():
            continue
        point = folder.path.parent.name
        label = labels.get(point, point)
        for key, (old, new) in folder.differences(recipes.get(label, first)).items():
            # Another point of a grid may differ in that grid's keys.
            is_varied = label not in recipes and (key in grid or f"{key}=" in label.lower())
            if key != "seed" and not is_varied:
                raise UsageError(
                    f"{folder.path} began with {key} = {old!r}, not {new!r}, so it cannot share a report "
                    "with these runs; choose another folder or, to extend the sweep, name all of its runs"
                )
        yield Run(label, name, load_recipe(folder.path / "config.toml", trust=first.trusted))


def _needs_training(folder: RunFolder, recipe: Recipe) -> bool:
    """It raises if the folder holds anything but this run."""
    if not folder.holds_run():
        folder.require_empty()
        return True
    folder.require_run()
    return folder.is_extended_by(recipe) or not folder.summary()


def _train_all(
    out: Path, runs: list[Run], workers: int | None, ray: str | None, progress: bool
) -> dict[str, Exception]:
    """Returns the errors, by folder."""
    jobs = [(run.recipe,) for run in runs]
    needs = [Needs(run.recipe.threads, run.recipe.device) for run in runs]
    folders = [out / run.folder for run in runs]
    outcomes = run_jobs(_train, jobs, workers, ray, needs, folders)
    errors = {}
    with progress_bar("sweep", max(1, len(runs)), progress) as report, contextlib.closing(outcomes):
        for done, (number, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Exception):
                errors[runs[number].folder] = outcome
            report(done, f"{done} of {len(runs)} runs")
    return errors


def _status(run: Run, was_trained: bool, error: Exception | None) -> SweepRun:
    status: SweepRun = {"folder": run.folder, "seed": run.recipe.seed, "status": "skipped"}
    if error is not None:
        status["status"] = "failed"
        status["error"] = f"{type(error).__name__}: {error}"
    elif was_trained:
        status["status"] = "trained"
    return status


def sweep(
    recipe: PathLike,
    out: PathLike,
    seeds: Sequence[int],
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    overrides: Mapping[str, Any] | None = None,
    baselines: Sequence[AgentLike] = (),
    workers: int | None = 1,
    ray: str | None = None,
    trust: bool = False,
    progress: bool = True,
) -> Sweep:
    """Train every seed at every point of a grid. Finished runs are skipped, and unfinished ones resumed.

    The report also covers the runs that earlier calls finished in the same folder.

    Args:
        recipe: a name from `marblegym list`, or a TOML file.
        out: the folder for the runs and the report.
        seeds: a run for each.
        grid: dotted keys, each with the values to try.
        overrides: dotted keys and their values, for every run.
        baselines: agents that take the runs' evaluations too, and are drawn as lines.
        workers: local processes; None gives one for each core.
        ray: the address of a Ray cluster to use in their place.
        trust: allow the code that the recipe names, and an SB3 zip as an opponent.
        progress: show a progress bar on standard error.

    Returns:
        A dict with the status of each of the `runs`, and the means across seeds for each of the `settings`.
    """
    out = Path(out)
    plan = _plan(recipe, seeds, grid or {}, overrides or {}, trust)
    runs = [*_earlier_runs(out, plan, combined(grid or {})), *plan]
    figures = {agent.name: baseline_figures(agent, runs) for agent in Loader(trust).rivals(baselines)}
    unfinished = [run for run in plan if _needs_training(RunFolder(out / run.folder), run.recipe)]
    errors = _train_all(out, unfinished, workers, ray, progress)
    trained = {run.folder for run in unfinished}
    statuses = [_status(run, run.folder in trained, errors.get(run.folder)) for run in runs]
    return displayed(write_report(out, runs, statuses, figures), describe_sweep)
