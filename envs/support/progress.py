"""Progress on standard error: a bar on a terminal, and an occasional line elsewhere. Threads can watch it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable

Report = Callable[[float, str], None]
_SECONDS_BETWEEN_LINES = 10
_running: dict[object, tuple[float, str, float]] = {}  # by bar: when it last advanced, its title, its share
_cancelled: set[object] = set()


class CancelledError(UsageError):
    """Raised inside a task that another thread has cancelled."""


def running_tasks() -> list[tuple[str, float]]:
    """The title and the share done of each bar open in this process, the latest to advance last."""
    return [(title, share) for _, title, share in sorted(_running.copy().values())]


def cancel_tasks(title: str) -> None:
    """Stop the open tasks of this title, each when it next reports."""
    _cancelled.update(bar for bar, (_, own, _) in _running.copy().items() if own == title)


@contextmanager
def progress_bar(title: str, total: float, shown: bool = True) -> Iterator[Report]:
    """Gives a function that takes the amount done and a note."""
    console, title = Console(stderr=True, markup=False, highlight=False, soft_wrap=True), printable(title)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), TaskProgressColumn())
    note_column = TextColumn("{task.fields[note]}", markup=False)
    live = shown and console.is_terminal
    last_line = time.monotonic()
    bar = Progress(*columns, TimeRemainingColumn(), note_column, console=console, disable=not live)
    task = bar.add_task(title, total=total, note="")

    def report(done: float, note: str) -> None:
        nonlocal last_line
        if bar in _cancelled:
            raise CancelledError(f"{title}: cancelled")
        bar.update(task, completed=done, note=(note := printable(note)))
        _running[bar] = time.monotonic(), title, done / total if total else 1.0
        if shown and not live and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            console.print(f"{title} {done / total:4.0%} {note}")
            last_line = time.monotonic()

    _running[bar] = time.monotonic(), title, 0.0
    try:
        with bar if live else nullcontext():
            yield report
    finally:
        del _running[bar]
        _cancelled.discard(bar)
