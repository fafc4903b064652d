"""Showing an evaluation's report, and saving its games."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from marblegym.cli.common import Report, show, tell
from marblegym.envs.support.blocks import Block, as_text
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.report_text import describe_evaluation

if TYPE_CHECKING:
    from marblegym.training.evaluation.common.arena import Played

AGENT_FAILED = 1  # the exit status


@contextlib.contextmanager
def showing(
    report: Report,
    as_json: bool,
    describe: Callable[[Any], list[Block]],
    written: Callable[[list[Block]], str] = as_text,
) -> Iterator[None]:
    """Name any agent that failed, show the report, let the caller save its files, and then fail too."""
    from marblegym.training.evaluation.common.conduct import failure_text

    for failure in report["failures"]:
        tell(f"marblegym: {failure_text(failure)}")
    show(report, as_json, lambda _: written(describe(report)))
    yield
    if report["failures"]:
        raise typer.Exit(AGENT_FAILED)


def show_each(agents: Iterable[Any], judge: Callable[[Any], Report], as_json: bool) -> None:
    """An evaluation of each agent. One that is refused does not stop the others."""
    from marblegym.training.evaluation.common.conduct import failure_text

    found, faults = list[Report](), list[str]()
    for agent in agents:
        try:
            found.append(judge(agent))
            faults += map(failure_text, found[-1]["failures"])
        except UsageError as error:
            faults.append(f"{agent} is not judged: {error}")
    for fault in faults:
        tell(f"marblegym: {fault}")
    show(found, as_json, lambda _: "\n\n".join(as_text(describe_evaluation(report)) for report in found))
    if faults:
        raise typer.Exit(AGENT_FAILED)


def check_records_folder(folder: Path | None) -> None:
    if folder and (folder.is_file() or any(folder.glob("game-*.txt"))):
        raise UsageError(f"{folder} is a file or already holds game records; choose another folder")


def write_records(folder: Path, rounds: list["Played"]) -> None:
    """The games of one opening get consecutive numbers, as in a match."""
    import numpy as np

    from marblegym.envs.support.files import write_file
    from marblegym.envs.text.records import format_record

    games = [(row, played) for played in rounds for row in range(len(played.starts))]
    if all(np.array_equal(played.starts, rounds[0].starts) for played in rounds):
        games.sort(key=lambda game: game[0])
    for number, (row, played) in enumerate(games, 1):
        write_file(folder / f"game-{number:04d}.txt", format_record(played.record(row)))
    tell(f"Saved the records in {folder}")
