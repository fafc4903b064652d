"""Many runs of one recipe, over seeds and a grid of settings, with one report."""

import contextlib
import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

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
from marblegym.training.workers import run_jobs
from marblegym.training.workers.pool import Needs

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


def baseline_figures(agent: Agent, recipes: list[tuple[str, Recipe]]) -> Baseline:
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


MAX_RUNS, _MAX_REPORT_BYTES = 10_000, 20_000_000


def _train(recipe: Recipe, folder: Path) -> None:
    from marblegym.training.runs.trainer import run_recipe

    run_recipe(recipe, folder, resume=RunFolder(folder).holds_run(), progress=False)


def _folder_name(label: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", label)


def _plan(
    recipe: PathLike,
    seeds: Sequence[int],
    grid: Mapping[str, Sequence[Any]],
    overrides: Mapping[str, Any],
    trust: bool,
) -> list[tuple[str, str, Recipe]]:
    """Each run's label, folder name and recipe."""
    if not 1 <= len(seeds) * np.prod([len(values) for values in grid.values()]) <= MAX_RUNS:
        raise UsageError(f"a sweep needs 1 to {MAX_RUNS:,} runs")
    runs = []
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        label = ", ".join(f"{key}={value}" for key, value in point.items()) or "default"
        name = _folder_name(label)
        runs += [
            (label, f"{name}/seed-{s}", load_recipe(recipe, combined(overrides, point, {"seed": s}), trust))
            for s in seeds
        ]
    distinct = {name.lower() for _, name, _ in runs}, {repr(loaded) for _, _, loaded in runs}
    if min(map(len, distinct)) < len(runs):
        raise UsageError("the seeds, or the values of a grid setting, repeat")
    return runs


def _earlier_labels(out: Path) -> dict[str, str]:
    """By folder name. The report's files are replaced only if an earlier sweep wrote them."""
    labels, written = dict[str, str](), list[str]()
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        report = json.loads(read_text(out / "sweep.json", _MAX_REPORT_BYTES))
        if report["protocol"].startswith("training-") and report["runs"]:
            labels = {_folder_name(label): label for label in report["settings"]}
            written = FILES_OF_VERSION_1 if report["version"] == 1 else FILES
    require_new(*(out / name for name in FILES if name not in written))
    return labels


def _earlier_runs(
    out: Path, plan: list[tuple[str, str, Recipe]], grid: Collection[str]
) -> Iterator[tuple[str, SweepRun, Recipe]]:
    """The finished runs in `out` that the plan lacks. They join its report, so they must compare."""
    labels = _earlier_labels(out) | {_folder_name(label): label for label, _, _ in plan}
    recipes, planned = {label: recipe for label, _, recipe in plan}, {name for _, name, _ in plan}
    for folder in (RunFolder(path.parent) for path in sorted(out.glob("*/seed-*/summary.json"))):
        point, name = folder.path.parent.name, folder.path.relative_to(out).as_posix()
        if name in planned or not folder.holds_run():
            continue
        label = labels.get(point, point)
        for key, (old, new) in folder.differences(recipes.get(label, plan[0][2])).items():
            if key != "seed" and (label in recipes or not (key in grid or f"{key}=" in label.lower())):
                raise UsageError(
                    f"{folder.path} began with {key} = {old!r}, not {new!r}, so it cannot share a report "
                    "with these runs; choose another folder or, to extend the sweep, name all of its runs"
                )
        stored = load_recipe(folder.path / "config.toml", trust=plan[0][2].trusted)
        yield label, {"folder": name, "seed": stored.seed, "status": "skipped"}, stored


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
        baselines: agents that take the runs' tests too, and are drawn as lines.
        workers: local processes; None gives one for each core.
        ray: the address of a Ray cluster to use in their place.
        trust: allow the code that the recipe names, and an SB3 zip as an opponent.
        progress: show a progress bar on standard error.

    Returns:
        A dict with the status of each of the `runs`, and the means across seeds for each of the `settings`.
    """
    out, plan = Path(out), _plan(recipe, seeds, grid or {}, overrides or {}, trust)
    earlier = list(_earlier_runs(out, plan, combined(grid or {})))
    recipes = [(label, settings) for label, _, settings in (*earlier, *plan)]
    lines = {agent.name: baseline_figures(agent, recipes) for agent in Loader(trust).rivals(baselines)}
    runs: list[SweepRun] = []
    for _, name, settings in plan:
        folder = RunFolder(out / name)
        folder.require_run() if folder.holds_run() else folder.require_empty()
        extended = folder.holds_run() and folder.is_extended_by(settings)
        runs.append(
            {
                "folder": name,
                "seed": settings.seed,
                "status": "skipped" if folder.summary() and not extended else "trained",
            }
        )
    todo = [number for number, run in enumerate(runs) if run["status"] == "trained"]
    folders = [out / runs[number]["folder"] for number in todo]
    tasks = [(plan[number][2],) for number in todo]
    needs = [Needs(plan[number][2].threads, plan[number][2].device) for number in todo]
    outcomes = run_jobs(_train, tasks, workers, ray, needs, folders)
    with progress_bar("sweep", max(1, len(tasks)), progress) as report, contextlib.closing(outcomes):
        for done, (index, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Exception):
                runs[todo[index]] |= {"status": "failed", "error": f"{type(outcome).__name__}: {outcome}"}
            report(done, f"{done} of {len(tasks)} runs")
    planned = [(label, run, settings) for (label, _, settings), run in zip(plan, runs, strict=True)]
    return displayed(write_report(out, earlier + planned, lines), describe_sweep)
