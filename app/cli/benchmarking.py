"""`benchmark`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from marblegym.cli import reports
from marblegym.cli.common import (
    MOVE_SECONDS,
    Json,
    Mask,
    MoveSeconds,
    Options,
    Seed,
    Trust,
    Workers,
    assignments,
    tell,
    users_code_running,
)
from marblegym.envs.support.blocks import as_markdown
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import quote


def _group(text: str) -> dict[str, list[str]]:
    name, _, members = (part.strip() for part in text.partition("="))
    if not (name and members):
        raise UsageError(f"a group looks like NAME=A,B,C, not {quote(text)}")
    return {name: [member.strip() for member in members.split(",") if member.strip()]}


def benchmark(
    agents: Annotated[
        list[str] | None, typer.Argument(help="Agents, sweeps, or folders that hold the seeds of one method.")
    ] = None,
    groups: Annotated[
        list[str] | None, typer.Option("--group", metavar="NAME=A,B,C", help="The seeds of one method.")
    ] = None,
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: where each agent was trained.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save JSON, Markdown and a plot here.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A small protocol, for a first look.")] = False,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="start, suites, exact, ladder or exploit.")
    ] = None,
    options: Options = None,
    seed: Seed = 0,
    workers: Workers = None,
    move_seconds: MoveSeconds = MOVE_SECONDS,
    trust: Trust = False,
    mask: Mask = False,
    as_json: Json = False,
) -> None:
    """Run the fixed protocol on agents, and compare methods across their seeds."""
    from marblegym import training
    from marblegym.training.evaluation.benchmark_files import describe_benchmark

    methods: list[Any] = [*map(_group, groups or ()), *(agents or ())]

    with users_code_running():
        report = training.benchmark(
            methods,
            env,
            out=out,
            quick=quick,
            skip=skip or (),
            seed=seed,
            options=assignments(options),
            workers=workers,
            move_seconds=move_seconds,
            trust=trust,
            mask=mask,
        )
    with reports.showing(report, as_json, describe_benchmark, as_markdown):
        if out:
            tell(f"Saved {out}")
