"""`benchmark`."""

from pathlib import Path
from typing import Annotated

import typer

from marblegym.cli import reports
from marblegym.cli.common import (
    Json,
    Mask,
    Options,
    Seed,
    Trust,
    Workers,
    assignments,
    tell,
    users_code_running,
)


def benchmark(
    agents: Annotated[list[str], typer.Argument(help="Agents, or folders of sweeps.")],
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: where each agent was trained.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save JSON, Markdown and a plot here.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A small protocol, for a first look.")] = False,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="start, suites, ladder or exploit.")
    ] = None,
    options: Options = None,
    seed: Seed = 0,
    workers: Workers = None,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Run the fixed protocol on agents, or on every seed of a sweep."""
    from marblegym import training
    from marblegym.training.evaluation.benchmark_files import markdown

    with users_code_running():
        report = training.benchmark(
            agents,
            env,
            out=out,
            quick=quick,
            skip=skip or (),
            seed=seed,
            options=assignments(options),
            workers=workers,
            trust=trust,
            mask=mask,
        )
    with reports.showing(report, as_json, markdown):
        if out:
            tell(f"Saved {out}")
