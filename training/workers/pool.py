"""Running independent jobs in this process or in local ones, or handing them to a Ray cluster."""

import contextlib
import os
import signal
from collections import deque
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

import loky

from marblegym.envs.support.processes import sigterm_raises, worker_pool

Result = TypeVar("Result")
Outcomes = Generator[tuple[int, Result | Exception], None, None]
ATTEMPTS = 3  # at a job whose worker dies
MAX_WORKERS = 1024


class Needs(NamedTuple):
    """Of one job."""

    cpus: int = 1
    device: str = "cpu"
    modules: Collection[str] = ()  # of the user's, which a cluster may lack


def in_threads(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    size: int,
    users: Sequence[Collection[str]],
) -> Outcomes[Result]:
    """For jobs that mostly wait for other processes. Two that share one of their `users` never overlap."""
    waiting, running = list(range(len(jobs))), dict[Any, int]()
    with ThreadPoolExecutor(size) as pool:
        while waiting or running:
            busy = {user for number in running.values() for user in users[number]}
            free = next((number for number in waiting if busy.isdisjoint(users[number])), None)
            if free is not None and len(running) < size:
                waiting.remove(free)
                running[pool.submit(outcome_of, function, *jobs[free])] = free
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def outcome_of(function: Callable[..., Result], *arguments: Any) -> Result | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error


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
    number: int
    attempt: int


def in_processes(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], size: int
) -> Outcomes[Result]:
    """Each worker is a pool of its own, because one death breaks a whole pool."""
    waiting = deque((number, 1) for number in range(len(jobs)))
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
    while unfinished := [future for future in running if not future.done()]:
        for future in unfinished:
            workers = set(running[future].pool._processes)  # no public call gives their ids
            for worker in workers - asked:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGTERM)
            asked |= workers
        wait(unfinished, timeout=0.1)
