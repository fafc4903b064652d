"""`list`, `train` and `sweep`."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from marblegym.cli.common import Json, Ray, Workers, assignments, show, table, tell, users_code_running
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.shell import command_line
from marblegym.envs.support.signals import sigterm_raises
from marblegym.registration import GYMNASIUM_IDS, PETTINGZOO_IDS
from marblegym.training.evaluation.common.reports import task_text

RecipeName = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A name from `marblegym list`, or a TOML file.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]

Trust = Annotated[
    bool, typer.Option("--trust", help="Allow the code that the recipe names, and SB3 zips as opponents.")
]


def list_everything(as_json: Json = False) -> None:
    """List the env ids, recipes and agents."""
    from marblegym.agents.names import AGENTS
    from marblegym.training.runs.recipe_files import built_in_recipes, load_recipe

    envs = {env_id: entry[2] for env_id, entry in (GYMNASIUM_IDS | PETTINGZOO_IDS).items()}
    everything = {
        "envs": envs,
        "recipes": {name: load_recipe(name).run.description for name in built_in_recipes()},
        "agents": AGENTS,
    }
    blocks = (f"{title}\n{table(('', *row) for row in rows.items())}" for title, rows in everything.items())
    show(everything, as_json, lambda _: "\n\n".join(blocks))


def _free_folder(name: str) -> Path:
    candidates = (Path("runs", f"{Path(name).name}-{number}") for number in itertools.count(1))
    return next(path for path in candidates if not path.exists())


def _summary_text(summary: Mapping[str, Any]) -> str:
    figures = [
        (key.removeprefix("eval/"), f"{value:g}") for key, value in summary.items() if key.startswith("eval/")
    ]
    rows = [("steps", f"{summary['steps']:,}"), ("seconds", f"{summary['seconds']:.0f}"), *figures]
    task = [task_text(summary["task"])] if "task" in summary else []  # an earlier release's run has none
    return (
        "\n".join([table(rows), *task, ""])
        + f"Saved. To judge it: {command_line('marblegym', 'eval', summary['out'])}"
    )


def train(
    recipe: RecipeName,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/RECIPE-N.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the recipe's.")] = None,
    settings: Settings = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last checkpoint in --out; more steps extend it.")
    ] = False,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Train an agent from a recipe."""
    from marblegym.envs.support.extras import require
    from marblegym.training.runs.recipe_files import combined, load_recipe

    if resume and out is None:
        raise UsageError("--resume needs --out, the folder of the run")
    overrides = combined(assignments(settings), {} if seed is None else {"seed": seed})
    with users_code_running():
        loaded = load_recipe(recipe, overrides, trust)  # a mistake is reported before PyTorch loads
    require("train", "train")
    out = out or _free_folder(loaded.run.name)
    try:
        with sigterm_raises(), users_code_running():
            from marblegym.training.runs.trainer import run_recipe

            summary = run_recipe(loaded, out, resume, progress=True)
    except KeyboardInterrupt:
        again = command_line(
            "marblegym", "train", out / "config.toml", "--out", out, "--resume", *["--trust"] * trust
        )
        if (out / "config.toml").exists():
            tell(f"Stopped. To go on from the last checkpoint: {again}")
        raise
    show(summary, as_json, _summary_text)


def _parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in re.split(r"[\s,]+", text.strip(" ,")):
        span = re.fullmatch(r"(\d{1,10})(?:-(\d{1,10}))?", part)
        if not span or not 0 <= int(span[2] or span[1]) - int(span[1]) < 10_000:
            raise UsageError(f"seeds look like 0 1 2, 0,1,2 or 0-9, not {part!r}")
        seeds += range(int(span[1]), int(span[2] or span[1]) + 1)
    return seeds


def _parse_grid(texts: list[str]) -> dict[str, list[Any]]:
    from marblegym.training.runs.recipe_files import parse_assignment

    grid = {}
    for text in texts:
        key, listed = parse_assignment(text)[0], text.partition("=")[2]
        values = parse_assignment(f"{key}=[{listed}]")[1]
        if key in grid:
            raise UsageError(f"{key} is given twice; list its values once, as in {key}=A,B")
        grid[key] = (
            values
            if isinstance(values, list)
            else [parse_assignment(f"{key}={v}")[1] for v in listed.split(",")]
        )
    return grid


def _sweep_text(report: Mapping[str, Any]) -> str:
    rows = [["settings", "runs", "at the end", "mean", "95% interval"]]
    for label, group in report["settings"].items():
        for name, figure in group["final"].items():
            interval = "{:g} to {:g}".format(*figure["interval"]) if figure["interval"] else "-"
            rows.append([label, group["runs"], name, f"{figure['mean']:g}", interval])
    statuses = [run["status"] for run in report["runs"]]
    tally = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    failures = [f"{run['folder']} failed: {run['error']}" for run in report["runs"] if "error" in run]
    return "\n".join(
        [
            table(rows),
            task_text(report["task"]),
            *failures,
            f"Runs: {tally}. The report is in {report['out']}.",
        ]
    )


def sweep(
    context: typer.Context,
    recipe: RecipeName,
    seeds: Annotated[str, typer.Option(help="Such as 0 1 2, 0,1,2 or 0-9.")],
    out: Annotated[Path | None, typer.Option(help="Default: runs/RECIPE-sweep.")] = None,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Try each of these values.")
    ] = None,
    settings: Settings = None,
    workers: Workers = None,
    ray: Ray = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Train many seeds and settings, and report across them. Run it again to finish what is left."""
    from marblegym import training

    out = out or Path("runs", f"{Path(recipe).stem}-sweep")
    numbers, points = _parse_seeds(" ".join([seeds, *context.args])), _parse_grid(grid or [])
    try:
        with sigterm_raises(), users_code_running():
            report = training.sweep(
                recipe,
                out,
                numbers,
                grid=points,
                overrides=assignments(settings),
                workers=workers,
                ray=ray,
                trust=trust,
            )
    except KeyboardInterrupt:
        flags = [
            ("--seeds", ",".join([seeds, *context.args])),
            ("--out", out),
            ("--workers", workers),
            ("--ray", ray),
        ]
        flags += [("--grid", text) for text in grid or []] + [("--set", text) for text in settings or []]
        words = [word for flag in flags if flag[1] is not None for word in flag] + ["--trust"] * trust
        tell(f"Stopped. To finish what is left: {command_line('marblegym', 'sweep', recipe, *words)}")
        raise
    show({**report, "out": str(out)}, as_json, _sweep_text)
    if any(run["status"] == "failed" for run in report["runs"]):
        raise typer.Exit(1)
