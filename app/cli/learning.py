"""The commands around recipes: list, train and sweep."""

import itertools
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from marblegym.cli.common import FAILED, Json, Ray, Workers, assignments, show, tell, users_code_running
from marblegym.envs.support.blocks import as_text, table
from marblegym.envs.support.errors import UsageError, require
from marblegym.envs.support.processes import sigterm_raises
from marblegym.envs.support.terminal import command_line
from marblegym.envs.support.text import STROKE

_MOST_SEEDS = 10_000
RecipeName = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A name from `marblegym list`, or a TOML file.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Allow the code that the recipe names, and SB3 zips as opponents.")
]


def list_everything(
    modules: Annotated[list[str] | None, typer.Argument(help="Modules of yours that register ids.")] = None,
    as_json: Json = False,
) -> None:
    """List the env ids, recipes and agents."""
    from marblegym.agents.names import AGENTS
    from marblegym.envs.ids import described_ids
    from marblegym.training.runs.recipe_files import described_recipes

    everything = {
        "envs": described_ids(modules or ()),
        "recipes": described_recipes(),
        "agents": AGENTS,
    }
    sections = []
    for title, descriptions in everything.items():
        indented = [("", name, description) for name, description in descriptions.items()]
        sections.append(f"{title}\n{table(indented)}")
    show(everything, as_json, "\n\n".join(sections))


def _free_folder(name: str) -> Path:
    candidates = (Path("runs", f"{Path(name).name}-{number}") for number in itertools.count(1))
    return next(path for path in candidates if not path.exists())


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
    from marblegym.training.evaluation.reports import describe_run
    from marblegym.training.runs.recipe_files import combined, load_recipe

    if resume and out is None:
        raise UsageError("--resume needs --out, the folder of the run")
    overrides = combined(assignments(settings), {} if seed is None else {"seed": seed})
    require("train", "train")
    with users_code_running():
        loaded = load_recipe(recipe, overrides, trust)
    out = out or _free_folder(loaded.name)
    try:
        with sigterm_raises(), users_code_running():
            from marblegym.training.runs.trainer import run_recipe

            summary = run_recipe(loaded, out, resume, progress=True)
    except KeyboardInterrupt:
        config = out / "config.toml"
        if config.exists():
            words = ["marblegym", "train", config, "--out", out, "--resume"]
            if trust:
                words.append("--trust")
            tell(f"Stopped. To go on from the last checkpoint: {command_line(*words)}")
        raise
    saved = f"Saved. To evaluate it: {command_line('marblegym', 'eval', summary['out'])}"
    show(summary, as_json, as_text([*describe_run(summary), saved]))


def _parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    text = re.sub(rf"(?<=\d)(?:{STROKE}| {STROKE} )(?=\d)", "-", text)
    for part in re.split(r"[\s,]+", text.strip(" ,")):
        span = re.fullmatch(r"(\d{1,10})(?:-(\d{1,10}))?", part)
        if not span:
            raise UsageError(f"seeds look like 0 1 2, 0,1,2 or 0-9, not {part!r}")
        first = int(span[1])
        last = int(span[2]) if span[2] else first
        if last < first:
            raise UsageError(f"the seeds {part} count down; write {last}-{first}")
        if last - first >= _MOST_SEEDS:
            raise UsageError(f"{part} is {last - first + 1:,} seeds, and a range may have {_MOST_SEEDS:,}")
        seeds += range(first, last + 1)
    return seeds


def _parse_grid(texts: list[str]) -> dict[str, list[Any]]:
    from marblegym.training.runs.recipe_files import parse_assignment, split_assignment

    grid = {}
    for text in texts:
        key, listed = split_assignment(text)
        _, values = parse_assignment(f"{key}=[{listed}]")
        if key in grid:
            raise UsageError(f"{key} is given twice; list its values once, as in {key}=A,B")
        if not isinstance(values, list):  # as with words that have no quotes
            values = [parse_assignment(f"{key}={value}")[1] for value in listed.split(",")]
        grid[key] = values
    return grid


def sweep(
    context: typer.Context,
    recipe: RecipeName,
    seeds: Annotated[str, typer.Option(help="Such as 0 1 2, 0,1,2 or 0-9.")],
    out: Annotated[Path | None, typer.Option(help="Default: runs/RECIPE-sweep.")] = None,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Try each of these values.")
    ] = None,
    settings: Settings = None,
    baselines: Annotated[
        list[str] | None, typer.Option("--baseline", metavar="AGENT", help="Draw a line for this agent.")
    ] = None,
    workers: Workers = None,
    ray: Ray = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Train many seeds and settings, and report across them. Run it again to finish what is left."""
    from marblegym import training
    from marblegym.training.evaluation.reports import describe_sweep

    out = out or Path("runs", f"{Path(recipe).stem}-sweep")
    seed_words = [seeds, *context.args]  # in `--seeds 0 1 2`, the parser gives the flag only the first
    seed_numbers = _parse_seeds(" ".join(seed_words))
    grid_values = _parse_grid(grid or [])
    try:
        with sigterm_raises(), users_code_running():
            report = training.sweep(
                recipe,
                out,
                seed_numbers,
                grid=grid_values,
                overrides=assignments(settings),
                baselines=baselines or (),
                workers=workers,
                ray=ray,
                trust=trust,
            )
    except KeyboardInterrupt:
        words = ["marblegym", "sweep", recipe, "--seeds", ",".join(seed_words), "--out", out]
        for flag, value in {"--workers": workers, "--ray": ray}.items():
            if value is not None:
                words += [flag, str(value)]
        for flag, texts in {"--grid": grid, "--set": settings, "--baseline": baselines}.items():
            for text in texts or []:
                words += [flag, text]
        if trust:
            words.append("--trust")
        tell(f"Stopped. To finish what is left: {command_line(*words)}")
        raise
    lines = [*describe_sweep(report), f"The table, the curves and their plots are in {out}."]
    show({**report, "out": str(out)}, as_json, as_text(lines))
    if any(run["status"] == "failed" for run in report["runs"]):
        raise typer.Exit(FAILED)
