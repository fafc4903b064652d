"""Stopping long jobs without losing their work, and starting processes that end with their parent."""

import contextlib
import multiprocessing.resource_tracker
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

import loky.backend.resource_tracker
import psutil

from marblegym.envs.support import guard
from marblegym.envs.support.errors import Terminated, UsageError
from marblegym.envs.support.text import quote

# Without it, `python -m` and `python -c` take a random.py in the current folder for the standard library's.
_SAFE_PATH = "PYTHONSAFEPATH"
_MEMORY_VARIABLE = "MARBLEGYM_AGENT_GB"
_DEFAULT_AGENT_GB = "4"
_KILL_ROUNDS = 100


# Signals


@contextlib.contextmanager
def _handled(number: int, handler: Callable[[], None]) -> Iterator[None]:
    """Only the main thread can have handlers."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, lambda *_: handler())
    try:
        yield
    finally:
        signal.signal(number, signal.SIG_DFL if previous is None else previous)


def sigterm_raises() -> contextlib.AbstractContextManager[None]:
    """SIGTERM raises `Terminated`, but only once: a second one must not cut the cleaning up short."""
    has_raised = False

    def stop() -> None:
        nonlocal has_raised
        if not has_raised:
            has_raised = True
            raise Terminated

    return _handled(signal.SIGTERM, stop)


@contextlib.contextmanager
def deferred_stops() -> Iterator[list[KeyboardInterrupt]]:
    """Lists the stops that are asked for, to raise at a safe moment. A second Ctrl-C acts at once."""
    asked: list[KeyboardInterrupt] = []

    def interrupt() -> None:
        if any(type(stop) is KeyboardInterrupt for stop in asked):
            raise KeyboardInterrupt
        asked.append(KeyboardInterrupt())

    with _handled(signal.SIGINT, interrupt), _handled(signal.SIGTERM, lambda: asked.append(Terminated())):
        yield asked


# Starting workers and agents


def agent_memory_limit() -> int:
    """In bytes."""
    text = os.environ.get(_MEMORY_VARIABLE) or _DEFAULT_AGENT_GB
    with contextlib.suppress(ValueError):
        gigabytes = float(text)
        if 0 < gigabytes <= 1e6:
            return round(gigabytes * 1e9)
    raise UsageError(f"{_MEMORY_VARIABLE} must be a number above 0 and up to a million, not {quote(text)}")


def child_environment() -> dict[str, str]:
    """One thread each, unless the user says otherwise, or they would fight over the cores."""
    return {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ}


def worker_pool(when_orphaned: Callable[[], None]) -> loky.ProcessPoolExecutor:
    """A pool of one process. loky replaces it when it has grown, and runs only the initializer again."""
    _start_resource_trackers()
    return loky.ProcessPoolExecutor(
        1,
        initializer=_start_worker,
        initargs=(os.getpid(), when_orphaned, os.environ.get(_SAFE_PATH, "")),
        env=child_environment() | {_SAFE_PATH: "1"},
    )


def _start_resource_trackers() -> None:
    """loky would start these two programs itself, with this process's environment."""
    before = os.environ.get(_SAFE_PATH)
    os.environ[_SAFE_PATH] = "1"
    try:
        loky.backend.resource_tracker.ensure_running()
        if os.name == "posix":
            multiprocessing.resource_tracker.ensure_running()
    finally:
        if before is None:
            del os.environ[_SAFE_PATH]
        else:
            os.environ[_SAFE_PATH] = before


def _start_worker(parent_id: int, when_orphaned: Callable[[], None], safe_path: str) -> None:
    """A parent that is killed outright cannot tell its workers to stop."""
    os.environ[_SAFE_PATH] = safe_path  # the scripts that a job runs find their own modules as ever
    parent = psutil.Process(parent_id)

    def watch() -> None:
        while True:  # a job may finish without acting on the first call
            time.sleep(1)
            if not guard.is_alive(parent):
                when_orphaned()

    threading.Thread(target=watch, daemon=True).start()


def start_guarded(function: Callable[[], None], memory_limit: int) -> subprocess.Popen[bytes]:
    """Call a module's function in a new Python, under `guard`, with pipes as its input and output."""
    search_path = sorted(map(str, sys.path), key=lambda entry: entry == "")  # the current folder comes last
    module = function.__module__
    name = function.__name__
    program = f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {module}; {module}.{name}()"
    python = [sys.executable, "-P"]
    command = [*python, "-c", program, *search_path]
    return subprocess.Popen(
        [*python, guard.__file__, str(os.getpid()), str(memory_limit), *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=child_environment(),
        start_new_session=True,  # the guard must outlive a signal to this process's whole group
    )


def end_guarded(process: subprocess.Popen[bytes]) -> None:
    """Once its command is dead, the guard clears up and exits. It may not have started that command yet."""
    for _ in range(_KILL_ROUNDS):
        if process.poll() is not None:
            return
        with contextlib.suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
            guard.kill_all(psutil.Process(process.pid).children(recursive=True))
            process.wait(0.1)
    process.kill()
    process.wait()
