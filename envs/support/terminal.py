"""Writing to the terminal: users' text made safe, commands to paste, notices, and progress."""

import logging
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from marblegym.envs.support.errors import UsageError

Report = Callable[[float, str], None]  # takes the amount done and a note

# C0 and C1 but for the line end, the marks that reorder a line, and halves of surrogate pairs.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LINES = 10


def printable(text: str) -> str:
    """Text that cannot steer a terminal: each control character but the line end is spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_line(text: str) -> str:
    """The same for a name or a cell, in which a line end is spelled out too. It always encodes as UTF-8."""
    return printable(text).replace("\n", "\\n")


def command_line(*words: object, windows: bool = os.name == "nt") -> str:
    """A command for the user to paste, quoted for the host's shell."""
    texts = [str(word) for word in words]
    return " ".join(map(_quoted_for_windows, texts)) if windows else shlex.join(texts)


def _quoted_for_windows(word: str) -> str:
    """Both of Windows' shells take double quotes, and cmd takes no others."""
    if re.fullmatch(r"[\w.:/\\=-]+", word):
        return word
    # A quote is doubled. So are the backslashes before a quote or the end, or they would escape it.
    escaped = re.sub(r'(\\*)("|$)', r"\1\1\2\2", word)
    return f'"{escaped}"'


# Notices: what the user is told about a text that was accepted, such as the lines that were skipped.

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notify(notice: str) -> None:
    """A warning on the logger "marblegym", unless a caller is collecting them."""
    notice = printable(notice)
    notices = _collected.get()
    if notices is None:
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


# Progress on standard error: a bar on a terminal, and an occasional line elsewhere. Threads can watch it.


class _Task(NamedTuple):
    advanced_at: float
    title: str
    share_done: float


_running: dict[Progress, _Task] = {}
_cancelled: set[Progress] = set()


class CancelledError(UsageError):
    """Raised inside a task that another thread has cancelled."""


def running_tasks() -> list[tuple[str, float]]:
    """The title and the share done of each bar open in this process, the latest to advance last."""
    return [(task.title, task.share_done) for task in sorted(_running.copy().values())]


def cancel_tasks(title: str) -> None:
    """Stop the open tasks of this title, each when it next reports."""
    _cancelled.update(bar for bar, task in _running.copy().items() if task.title == title)


@contextmanager
def progress_bar(title: str, total: float, shown: bool = True) -> Iterator[Report]:
    """Gives the function with which to report. A bar that is not shown can still be watched and cancelled."""
    title = printable(title)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    is_live = shown and console.is_terminal
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        disable=not is_live,
    )
    task_id = bar.add_task(title, total=total, note="")
    last_line_at = time.monotonic()

    def report(done: float, note: str) -> None:
        nonlocal last_line_at
        if bar in _cancelled:
            raise CancelledError(f"{title}: cancelled")
        note = printable(note)
        share = done / total if total else 1.0
        now = time.monotonic()
        bar.update(task_id, completed=done, note=note)
        _running[bar] = _Task(now, title, share)
        if shown and not is_live and now - last_line_at > _SECONDS_BETWEEN_LINES:
            console.print(f"{title} {share:4.0%} {note}")
            last_line_at = now

    _running[bar] = _Task(time.monotonic(), title, 0.0)
    try:
        with bar if is_live else nullcontext():
            yield report
    finally:
        del _running[bar]
        _cancelled.discard(bar)
