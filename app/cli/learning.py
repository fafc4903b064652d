"""`list` and `train`."""

import itertools
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from marblegym.cli.common import Json, assignments, show, table
from marblegym.registration import GYMNASIUM_IDS, TWO_PLAYER_ID

RecipeName = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A name from `marblegym list`, or a TOML file.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]


def list_everything(as_json: Json = False) -> None:
    """List the env ids, recipes and agents."""
    from marblegym.agents.names import AGENTS
    from marblegym.training.recipes import built_in_recipes, load_recipe

    envs = {env_id: entry[2] for env_id, entry in GYMNASIUM_IDS.items()}
    everything = {
        "envs": {**envs, TWO_PLAYER_ID: "both sides, for PettingZoo"},
        "recipes": {name: load_recipe(name).description for name in built_in_recipes()},
        "agents": AGENTS,
    }
    blocks = (f"{title}\n{table(('', *row) for row in rows.items())}" for title, rows in everything.items())
    show(everything, as_json, lambda _: "\n\n".join(blocks))


def _free_folder(name: str) -> Path:
    candidates = (Path("runs", f"{Path(name).name}-{number}") for number in itertools.count(1))
    return next(path for path in candidates if not path.exists())


def _summary_text(summary: dict[str, Any]) -> str:
    figures = [
        (key.removeprefix("eval/"), f"{value:g}") for key, value in summary.items() if key.startswith("eval/")
    ]
    rows = [("steps", f"{summary['steps']:,}"), ("seconds", f"{summary['seconds']:.0f}"), *figures]
    return f"{table(rows)}\nSaved. To judge it: marblegym eval {shlex.quote(summary['out'])}"


def train(
    recipe: RecipeName,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/RECIPE-N.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the recipe's.")] = None,
    settings: Settings = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last checkpoint in --out.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Train an agent from a recipe."""
    from marblegym import training
    from marblegym.training.recipes import load_recipe

    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the run")
    overrides = assignments(settings) | ({} if seed is None else {"seed": seed})
    name = load_recipe(recipe, overrides).name  # a mistake is reported before PyTorch loads
    out = out or _free_folder(name)
    try:
        summary = training.train(recipe, out, overrides=overrides, resume=resume)
    except KeyboardInterrupt:
        again = shlex.join(["marblegym", "train", str(out / "config.toml"), "--out", str(out), "--resume"])
        if (out / "config.toml").exists():
            print(f"Stopped. To go on from the last checkpoint: {again}", file=sys.stderr)
        raise
    show(summary, as_json, _summary_text)
