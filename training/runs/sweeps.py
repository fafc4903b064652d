"""Many runs of one recipe, over seeds and a grid of settings, with one report."""

import contextlib
import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.entrants import Loader
from marblegym.agents.names import AgentLike
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text, require_new
from marblegym.envs.support.progress import progress_bar
from marblegym.training.evaluation.common.report_text import describe_sweep
from marblegym.training.evaluation.common.reports import Sweep, SweepRun
from marblegym.training.runs.recipe_files import combined, load_recipe
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.run_folder import RunFolder
from marblegym.training.runs.sweep_report import FILES, FILES_OF_VERSION_1, baseline_figures, write_report
from marblegym.training.workers.pool import Needs, run_jobs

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
