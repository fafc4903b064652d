"""A program that runs a command, limits its memory, and ends it and all that it started.

    python -P guard.py PARENT_ID MEMORY_BYTES COMMAND...

A process that is busy in compiled code can watch nothing itself, so this one does it from outside. The
command shares the guard's standard streams, and the guard's last output is the pickled cause of its end. It
imports nothing of marblegym, so that it starts quickly and stays small.
"""

import contextlib
import ctypes
import itertools
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterable

import psutil

_CHECK_SECONDS = 0.05
_CHECKS_PER_LISTING = 20  # to list descendants is to read every process of the machine
_KILL_ROUNDS = 100
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_all(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _memory_of(processes: Iterable[psutil.Process]) -> int:
    """Resident bytes, without the libraries and mapped tables where the system tells them apart."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    """On Linux, its orphans become the guard's children, and it dies if the guard is killed."""
    if sys.platform != "linux":
        return subprocess.Popen(command, stdin=sys.stdin, stdout=sys.stdout, start_new_session=True)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    return subprocess.Popen(
        command, start_new_session=True, preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    )


def _watch(
    child: subprocess.Popen[bytes], family: set[psutil.Process], parent: psutil.Process, memory_limit: int
) -> str:
    """Keep `family` up to date until it must end, and return the cause."""
    for check in itertools.count():
        if check % _CHECKS_PER_LISTING == 0:
            family -= {process for process in family if not is_alive(process)}
            family.update(psutil.Process().children(recursive=True))
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = child.wait(_CHECK_SECONDS)
            return f"its process ended with the status {status}"
        if _memory_of(family) > memory_limit:
            return f"it used more than {memory_limit / 1e9:g} GB of memory"
        if not is_alive(parent):
            break
    return "its parent ended"


def _end(child: subprocess.Popen[bytes], family: set[psutil.Process]) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    # One that has left the group may start another while it is being killed.
    for _ in range(_KILL_ROUNDS):
        family.update(psutil.Process().children(recursive=True))
        living = [process for process in family if is_alive(process)]
        kill_all(living)
        psutil.wait_procs(family, _CHECK_SECONDS)
        if not living:
            break


def main(parent_id: int, memory_limit: int, command: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        parent = psutil.Process(parent_id)
    except psutil.NoSuchProcess:
        return
    family: set[psutil.Process] = set()
    child = _start(command)
    try:
        cause = _watch(child, family, parent, memory_limit)
    finally:
        _end(child, family)
    with contextlib.suppress(OSError):  # nobody may be left to read it
        os.write(sys.stdout.fileno(), pickle.dumps(cause))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
