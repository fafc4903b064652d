"""Running independent jobs on a Ray cluster, and bringing their runs' files back."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, NamedTuple

from marblegym.envs.support.errors import UsageError, require
from marblegym.envs.support.files import holding_run_folder, remove_partials, write_file
from marblegym.envs.support.processes import deferred_stops, sigterm_raises
from marblegym.training.workers.pool import ATTEMPTS, Needs, Outcomes, Result, outcome_of

Files = dict[str, bytes]
_RUN_MARKS = ("versions.json", "config.toml")
_FINISHED_MARK = "summary.json"


class Changes(NamedTuple):
    written: Files
    removed: Collection[str] = ()


def _names_in(folder: Path) -> list[str]:
    """Without the lock and half-written files. Unlike `rglob`, `walk` lets a subfolder vanish meanwhile."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(path.relative_to(folder).as_posix() for path in paths if not path.name.startswith("."))


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


class WorkersCopy:
    def __init__(self, path: Path, files: Files) -> None:
        self.path = path
        for name, content in files.items():
            write_file(path / name, content)
        self._stamps = {name: _stamp(path / name) for name in files}

    def changes(self) -> Changes:
        """Since the last call. The run goes on writing meanwhile."""
        while True:
            # A checkpoint that vanished has a successor, which must not be missed. So look again.
            with contextlib.suppress(FileNotFoundError):
                return self._look()

    def _look(self) -> Changes:
        stamps, written = {}, {}
        for name in _names_in(self.path):
            stamps[name] = _stamp(self.path / name)
            if stamps[name] != self._stamps.get(name):
                written[name] = (self.path / name).read_bytes()
        removed = self._stamps.keys() - stamps.keys()
        self._stamps = stamps
        return Changes(written, removed)


class UsersCopy:
    """It is a run that can be resumed at every moment, because this process may be killed too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = contextlib.ExitStack()
        self._is_open = False
        self._unwritten: Files = {}

    def open(self) -> Files:
        """Hold the folder, as a local run does, and return what the run has so far."""
        if not self._is_open:  # a worker's first letter may arrive twice
            self._lock.enter_context(holding_run_folder(self.path))
            self._is_open = True
        for folder, _, _ in os.walk(self.path):
            remove_partials(Path(folder))
        self._unwritten = {}
        return {name: (self.path / name).read_bytes() for name in _names_in(self.path)}

    def close(self) -> None:
        self._lock.close()
        self._is_open = False

    def apply(self, changes: Changes) -> None:
        """Old checkpoints go only once the new ones are here, and the summary is never beside a part."""
        for name in (*changes.written, *changes.removed):
            if not (self.path / name).resolve().is_relative_to(self.path.resolve()):
                raise UsageError(f"a worker returned the file {name!r}, which is outside its run")
        files = {name: content for name, content in self._unwritten.items() if name not in changes.removed}
        files |= changes.written
        summary = files.pop(_FINISHED_MARK, None)
        if summary is not None or _FINISHED_MARK in changes.removed:  # the run has been extended
            self._remove(_FINISHED_MARK)
        self._unwritten = {}
        for name in [mark for mark in _RUN_MARKS if mark in files] + sorted(files.keys() - _RUN_MARKS):
            try:
                write_file(self.path / name, files[name], replace=True)
            except PermissionError:  # Windows does not replace a file that a spreadsheet has open
                if summary is not None or not (self.path / name).exists():
                    raise
                self._unwritten[name] = files[name]
        for name in changes.removed:
            self._remove(name)
        if summary is not None:
            write_file(self.path / _FINISHED_MARK, summary, replace=True)

    def _remove(self, name: str) -> None:
        path = self.path / name
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # unless it is empty now
            path.parent.rmdir()


# Running independent jobs on a Ray cluster, and bringing their runs' files back while they train.


_SECONDS_BETWEEN_LETTERS = 1.0
_MOST_WORKERS = 100_000


class _Attempt(NamedTuple):
    job: int
    number: int


class _Letter(NamedTuple):
    """From a worker to the driver. The first has no changes, and asks for the run's files."""

    sender: _Attempt
    changes: Changes | None


_Answer = Files | None  # None tells the worker to save and stop


class _Mailbox:
    """An actor between the workers and the driver, because `ray://` cannot stream a task's results.

    A worker waits for its answer, and Ray repeats the calls if this actor dies, so no letter is lost.
    """

    def __init__(self) -> None:
        self.unanswered: dict[str, tuple[_Letter, asyncio.Future[_Answer]]] = {}
        self.arrival = asyncio.Event()

    async def post(self, key: str, letter: _Letter) -> _Answer:
        if key not in self.unanswered:
            self.unanswered[key] = letter, asyncio.Future()
        self.arrival.set()
        _, answer = self.unanswered[key]
        return await answer

    async def exchange(self, answers: Mapping[str, _Answer]) -> dict[str, _Letter]:
        """Hand out the driver's answers, and wait for more letters."""
        for key in answers.keys() & self.unanswered.keys():
            _, answer = self.unanswered.pop(key)
            answer.set_result(answers[key])
        while not self.unanswered:
            self.arrival.clear()
            await self.arrival.wait()
        return {key: letter for key, (letter, _) in self.unanswered.items()}


def _post(mailbox: Any, letter: _Letter) -> _Answer:
    # `ray.get` would lend this task's CPUs to another run while it waits.
    answer: _Answer = mailbox.post.remote(uuid.uuid4().hex, letter).future().result()
    return answer


def _send_changes(mailbox: Any, attempt: _Attempt, copy: WorkersCopy, ended: threading.Event) -> None:
    while not ended.wait(_SECONDS_BETWEEN_LETTERS):
        if _post(mailbox, _Letter(attempt, copy.changes())) is None:
            signal.raise_signal(signal.SIGTERM)
    _post(mailbox, _Letter(attempt, copy.changes()))


def _in_copy(function: Callable[..., Result], mailbox: Any, attempt: _Attempt, *arguments: Any) -> Result:
    """On a worker: call `function` with a copy of its run's folder, whose changes a thread sends back."""
    ended = threading.Event()
    try:
        files = _post(mailbox, _Letter(attempt, None))
        if files is None:
            raise KeyboardInterrupt
        # A stop may interrupt the function, but not the sending of what it saved.
        with deferred_stops(), tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as thread:
            copy = WorkersCopy(Path(scratch), files)
            sending = thread.submit(_send_changes, mailbox, attempt, copy, ended)
            try:
                with sigterm_raises():
                    return function(*arguments, copy.path)
            finally:
                ended.set()
                sending.result()
    except KeyboardInterrupt:  # a death like any other, which is retried unless the driver asked for it
        os._exit(1)


def resources_for(needs: Needs, nodes: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """What a task asks for. Ray would wait for ever for more than any node has."""
    gpus = int(
        needs.device.startswith("cuda") or (needs.device == "auto" and any(n.get("GPU") for n in nodes))
    )
    # A cluster that scales on demand has no CPUs at first.
    working = [node for node in nodes if node.get("CPU")]
    if working and not any(node["CPU"] >= needs.cpus and node.get("GPU", 0) >= gpus for node in working):
        raise UsageError(
            f"the recipe's threads and device ask for {needs.cpus} CPUs and {gpus} GPUs, "
            "which no node of the cluster has"
        )
    return {"num_cpus": needs.cpus, "num_gpus": gpus}


def _is_death(outcome: object) -> bool:
    """A crash, a kill for memory, a lost node: any error of Ray's own, as opposed to the job's."""
    from ray.exceptions import RayError, RayTaskError

    return isinstance(outcome, RayError) and not isinstance(outcome, RayTaskError)


class _Driver(Generic[Result]):
    """It retries jobs itself. Ray would retry for ever one that it killed for memory."""

    def __init__(
        self,
        function: Callable[..., Result],
        jobs: Sequence[tuple[Any, ...]],
        needs: Sequence[Needs],
        folders: Sequence[Path],
    ) -> None:
        import ray

        self.ray: Any = ray
        self.function, self.jobs = function, jobs
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        self.resources = [resources_for(need, nodes) for need in needs]
        # A worker keeps its memory on the GPU, so it is replaced after one task. 0 sets no limit.
        max_calls = int(any(resources["num_gpus"] for resources in self.resources))
        self.remote = self.ray.remote(max_retries=0, max_calls=max_calls)(_in_copy if folders else function)
        self.tasks: dict[_Attempt, Any] = {}
        self.training: set[_Attempt] = set()
        self.copies = [UsersCopy(folder) for folder in folders]
        self.mailbox: Any = None
        if folders:
            actor = self.ray.remote(
                num_cpus=0, max_restarts=-1, max_task_retries=-1, max_concurrency=_MOST_WORKERS
            )
            self.mailbox = actor(_Mailbox).remote()

    def outcomes(self, stops: Sequence[KeyboardInterrupt]) -> Outcomes[Result]:
        """After a stop, it waits only for the runs that have something to save."""
        for job in range(len(self.jobs)):
            self._submit(_Attempt(job, 1))
        mail = [self.mailbox.exchange.remote({})] if self.copies else []
        while self.tasks:
            attempts = {task: attempt for attempt, task in self.tasks.items()}
            ready, _ = self.ray.wait([*mail, *attempts], timeout=1)  # signals are handled between waits
            for done in ready:
                if done in attempts:
                    yield from self._conclude(attempts[done], stopping=bool(stops))
                    continue
                answers: dict[str, _Answer] = {}
                for key, letter in self.ray.get(done).items():
                    try:
                        answers[key] = self._answer(letter, stopping=bool(stops))
                    except (UsageError, OSError) as error:
                        answers[key] = None
                        self._cancel(letter.sender)
                        yield letter.sender.job, error
                mail = [self.mailbox.exchange.remote(answers)]
            if stops:
                for attempt in self.tasks.keys() - self.training:
                    self._cancel(attempt)
        if stops:
            raise stops[0]

    def close(self) -> None:
        for attempt in list(self.tasks):
            self._cancel(attempt)
        if self.copies:
            self.ray.kill(self.mailbox)

    def _submit(self, attempt: _Attempt) -> None:
        arguments = self.jobs[attempt.job]
        if self.copies:
            arguments = (self.function, self.mailbox, attempt, *arguments)
        self.tasks[attempt] = self.remote.options(**self.resources[attempt.job]).remote(*arguments)

    def _answer(self, letter: _Letter, stopping: bool) -> _Answer:
        if letter.sender not in self.tasks:  # a later attempt may have the folder by now
            return None
        copy = self.copies[letter.sender.job]
        if letter.changes is not None:
            copy.apply(letter.changes)
            return None if stopping else {}
        if stopping:
            return None
        self.training.add(letter.sender)
        return copy.open()

    def _conclude(self, attempt: _Attempt, stopping: bool) -> Outcomes[Result]:
        outcome = outcome_of(self.ray.get, self._forget(attempt))
        if not _is_death(outcome):
            yield attempt.job, getattr(outcome, "cause", outcome)
        elif stopping:
            return
        elif attempt.number < ATTEMPTS:
            self._submit(_Attempt(attempt.job, attempt.number + 1))
        else:
            first_line = str(outcome).strip().partition("\n")[0]
            cause = f"{type(outcome).__name__}: {first_line}"
            yield attempt.job, BrokenExecutor(f"its worker died {ATTEMPTS} times, at last with {cause}")

    def _cancel(self, attempt: _Attempt) -> None:
        self.ray.cancel(self._forget(attempt), force=True, recursive=False)

    def _forget(self, attempt: _Attempt) -> Any:
        """Returns its task."""
        if attempt in self.training:
            self.training.remove(attempt)
            self.copies[attempt.job].close()
        return self.tasks.pop(attempt)


def run_on_ray(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    address: str,
    needs: Sequence[Needs],
    folders: Sequence[Path],
) -> Outcomes[Result]:
    with (
        _connection(address, needs),
        contextlib.closing(_Driver(function, jobs, needs, folders)) as driver,
        deferred_stops() as stops,
    ):
        yield from driver.outcomes(stops)


@contextlib.contextmanager
def _connection(address: str, needs: Sequence[Needs]) -> Iterator[None]:
    require("ray", "--ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    _check_reachable(address)
    connected = ray.is_initialized()
    if not connected:
        with contextlib.redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    try:
        for name in {name for need in needs for name in need.modules}:  # the cluster need not see our disk
            ray.cloudpickle.register_pickle_by_value(sys.modules[name])  # type: ignore[no-untyped-call]
        yield
    finally:
        if not connected:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray would go on trying a wrong address for many minutes."""
    import socket

    host, _, port = address.removeprefix("ray://").rpartition(":")
    if address == "auto":
        return
    if not host or not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"a Ray address is HOST:PORT, ray://HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise UsageError(f"no Ray cluster answers at {address}: {error}") from None
