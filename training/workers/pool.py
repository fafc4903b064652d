"""Running independent jobs on this machine, in threads or in processes. on_ray.py shares its types."""

import contextlib
import functools
import os
import signal
from collections import deque
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

import loky

from marblegym.envs.support.processes import sigterm_raises, worker_pool

Result = TypeVar("Result")
# Each job's index, with its result or its error
Outcomes = Generator[tuple[int, Result | Exception], None, None]
ATTEMPTS = 3  # at a job whose worker dies
MAX_WORKERS = 1024


class Needs(NamedTuple):
    """What one job needs of its worker."""

    cpus: int = 1
    device: str = "cpu"
    modules: Collection[str] = ()  # of the user's, which a cluster may lack


def outcome_of(function: Callable[..., Result], *arguments: Any) -> Result | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error


def in_threads(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    size: int,
    locks: Sequence[Collection[str]],
) -> Outcomes[Result]:
    """For jobs that mostly wait for other processes. Two that name the same one of `locks` never overlap."""
    waiting = list(range(len(jobs)))
    running: dict[Future[Result | Exception], int] = {}
    with ThreadPoolExecutor(size) as pool:
        while waiting or running:
            held = {lock for number in running.values() for lock in locks[number]}
            startable = next((number for number in waiting if held.isdisjoint(locks[number])), None)
            if startable is not None and len(running) < size:
                waiting.remove(startable)
                future = pool.submit(functools.partial(outcome_of, function, *jobs[startable]))
                running[future] = startable
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def _stop_this_worker() -> None:
    """From another thread. Only a signal to the whole process wakes a job that waits."""
    if os.name == "nt":  # where `kill` gives it no time to save
        signal.raise_signal(signal.SIGTERM)
    else:
        os.kill(os.getpid(), signal.SIGTERM)


def _in_worker(function: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return function(*arguments)
    except KeyboardInterrupt:  # it has saved what it could, and nobody may be left to collect a result
        os._exit(1)


class _Running(NamedTuple):
    pool: loky.ProcessPoolExecutor
    number: int  # of the job
    attempt: int  # counted from 1


def in_processes(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], size: int
) -> Outcomes[Result]:
    """Each worker is a pool of its own, because one death breaks a whole pool."""
    waiting = deque((number, 1) for number in range(len(jobs)))  # each job, and which attempt it is
    idle: list[loky.ProcessPoolExecutor] = []
    running: dict[Future[Result], _Running] = {}
    with sigterm_raises(), contextlib.ExitStack() as pools:
        try:
            while waiting or running:
                while waiting and len(running) < size:
                    pool = idle.pop() if idle else pools.enter_context(worker_pool(_stop_this_worker))
                    number, attempt = waiting.popleft()
                    future = pool.submit(_in_worker, function, *jobs[number])
                    running[future] = _Running(pool, number, attempt)
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    pool, number, attempt = running.pop(future)
                    died = isinstance(future.exception(), BrokenExecutor)
                    if not died:
                        idle.append(pool)
                    if died and attempt < ATTEMPTS:
                        waiting.append((number, attempt + 1))
                    else:
                        yield number, outcome_of(future.result)
        finally:
            # On Windows `kill` would give them no time to save, but Ctrl-C reaches them anyway.
            if os.name != "nt":
                _stop_jobs(running)


def _stop_jobs(running: dict[Future[Result], _Running]) -> None:
    """Ask each job's worker once to save and stop. loky may be replacing it just now, so look again."""
    asked: set[int] = set()
    while True:
        unfinished = [future for future in running if not future.done()]
        if not unfinished:
            return
        for future in unfinished:
            workers = set(running[future].pool._processes)  # no public call gives their ids
            for worker in workers - asked:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGTERM)
            asked |= workers
        wait(unfinished, timeout=0.1)
