"""Writing to the terminal: plain text, commands to paste, and progress."""

import logging
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from marblegym.envs.support.errors import UsageError

# C0 and C1 but for the line end, the marks that reorder a line, and halves of surrogate pairs.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot steer a terminal: each control character but the line end is spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_line(text: str) -> str:
    """The same for a name or a cell, in which a line end is spelled out too. It always encodes as UTF-8."""
    return printable(text).replace("\n", "\\n")


# Commands for the user to paste.


def command_line(*words: object, windows: bool = os.name == "nt") -> str:
    """Quoted for the host's shell. Both of Windows' shells take double quotes, and cmd takes no others."""
    texts = [str(word) for word in words]
    if not windows:
        return shlex.join(texts)
    # Backslashes before the closing quote would escape it.
    quoted = ('"' + re.sub(r'(\\*)("|$)', lambda end: 2 * end[1] + 2 * end[2], text) + '"' for text in texts)
    return " ".join(
        text if re.fullmatch(r"[\w.:/\\=-]+", text) else safe
        for text, safe in zip(texts, quoted, strict=True)
    )


# Progress on standard error: a bar on a terminal, and an occasional line elsewhere. Threads can watch it.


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


_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notify(notice: str) -> None:
    """A warning on the logger "marblegym", unless a caller is collecting them."""
    notice = printable(notice)
    if (notices := _collected.get()) is None:
        logging.getLogger("marblegym").warning("%s", notice)
    elif notice not in notices:
        notices.append(notice)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Hold back the notices of this thread, to show them elsewhere or to drop them with a failed reading."""
    notices: list[str] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


@contextmanager
def notices_if_read() -> Iterator[None]:
    """Pass on each notice once, and only if the reading succeeds."""
    with collected_notices() as notices:
        yield
    for notice in notices:
        notify(notice)
