"""What a reader tells the user without refusing the text: lines that it skipped, and doubts."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar

from marblegym.envs.support.terminal import printable

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notify(notice: str) -> None:
    """A warning on the logger "marblegym", unless a caller is collecting them."""
    notice = printable(notice)
    if (notices := _collected.get()) is None:
        logging.getLogger("marblegym").warning("%s", notice)
    elif notice not in notices:
        notices.append(notice)


@contextlib.contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Hold back the notices of this thread, to show them elsewhere or to drop them with a failed reading."""
    notices: list[str] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


@contextlib.contextmanager
def notices_if_read() -> Iterator[None]:
    """Pass on each notice once, and only if the reading succeeds."""
    with collected_notices() as notices:
        yield
    for notice in notices:
        notify(notice)
