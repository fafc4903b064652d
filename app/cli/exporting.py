"""The commands that write files for other programs: export and dataset."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from marblegym.cli.common import (
    Json,
    Mask,
    Options,
    Report,
    Seed,
    Trust,
    assignments,
    show,
    users_code_running,
)
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import quote


def _shapes_text(shapes: Report) -> str:
    """As in "observation (N, 33)"."""
    texts = []
    for name, shape in shapes.items():
        sizes = ", ".join(["N", *map(str, shape)])
        texts.append(f"{name} ({sizes})")
    return ", ".join(texts)


def _export_text(report: Report) -> str:
    ties = "; the rest are ties, within rounding" if report["agreed"] < report["positions"] else ""
    return (
        f"Saved {report['out']}, {report['bytes']:,} bytes, for {report['env']}.\n"
        f"From {_shapes_text(report['inputs'])} to {_shapes_text(report['outputs'])}.\n"
        f"It plays as {report['agent']} does in {report['agreed']:,} of {report['positions']:,} "
        f"positions tried{ties}."
    )


def export(
    model: Annotated[str, typer.Argument(help="An SB3 zip, a run folder, a shipped policy or module:name.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: where the model was trained.")
    ] = None,
    options: Options = None,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Write a network as an ONNX file, which plays without PyTorch and without --trust."""
    from marblegym import training
    from marblegym.agents.entrants import Loader

    with users_code_running():
        agent = Loader(trust, mask).one(model)
        report = training.export(agent, out, env, options=assignments(options))
    show(report, as_json, _export_text(report))


def _dataset_text(report: Report) -> str:
    lines = [f"Saved {report['positions']:,} positions of {report['env']} in {report['out']}."]
    for counts in (report["splits"], report["difficulties"]):
        lines.append(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    return "\n".join(lines)


def _count(text: str) -> int | Literal["all"]:
    if text == "all":
        return "all"
    try:
        return int(text)
    except ValueError:
        raise UsageError(f"--positions must be a whole number or all, not {quote(text)}") from None


def dataset(
    env: Annotated[str, typer.Argument(metavar="ENV", help="The id of a game that has an oracle.")],
    positions: Annotated[str, typer.Option(metavar="N", help="How many, or `all` of a small game.")],
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A new .npz file, or a new folder for JSON Lines.")
    ],
    difficulty: Annotated[
        str | None, typer.Option(help="trivial, easy, medium or hard. Default: all, evenly.")
    ] = None,
    options: Options = None,
    seed: Seed = 0,
    large_table: Annotated[
        bool, typer.Option("--large-table", help="Solve a large game, whose table takes up to 1.5 GB.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write positions with exact labels, for supervised learning."""
    from marblegym import training

    report = training.dataset(
        env,
        _count(positions),
        out,
        difficulty=difficulty,
        seed=seed,
        options=assignments(options),
        large_table=large_table,
    )
    show(report, as_json, _dataset_text(report))
