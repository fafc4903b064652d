"""Running independent jobs on a Ray cluster, which need not share a disk with the user.

The user's process is the driver. A job that trains works in a copy of its run's folder, and sends the changes
back every second, so the user's copy can be resumed whichever machine dies. These messages go through one
Ray actor, the mailbox, and the driver's answer tells the worker whether to go on.
"""

import asyncio
import contextlib
import logging
import os
import signal
import socket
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

_RUN_MARKS = ("versions.json", "config.toml")  # they make a folder a run, so they are written first
_FINISHED_MARK = "summary.json"
_SECONDS_BETWEEN_MESSAGES = 1.0
_MOST_WORKERS = 100_000
_CONNECT_SECONDS = 10
_HIGHEST_PORT = 65535

Files = dict[str, bytes]  # by their paths within a run's folder


# The two copies of a run's folder


class Changes(NamedTuple):
    written: Files
    removed: Collection[str] = ()


def _names_in(folder: Path) -> list[str]:
    """Without the lock and half-written files. Unlike `rglob`, `walk` lets a subfolder vanish meanwhile."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(path.relative_to(folder).as_posix() for path in paths if not path.name.startswith("."))


def _stamp(path: Path) -> tuple[int, int, int]:
    """It changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


class WorkersCopy:
    """The folder in which a worker trains."""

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
        stamps = {}
        written = {}
        for name in _names_in(self.path):
            stamps[name] = _stamp(self.path / name)
            if stamps[name] != self._stamps.get(name):
                written[name] = (self.path / name).read_bytes()
        removed = self._stamps.keys() - stamps.keys()
        self._stamps = stamps
        return Changes(written, removed)


class UsersCopy:
    """The folder that the user named. It can be resumed at every moment, as the driver may be killed too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = contextlib.ExitStack()
        self._is_open = False
        self._unwritten: Files = {}  # to try again with the next changes

    def open(self) -> Files:
        """Hold the folder, as a local run does, and return what the run has so far."""
        if not self._is_open:  # a worker's first message may arrive twice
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
        marks = [name for name in _RUN_MARKS if name in files]
        others = sorted(files.keys() - marks)
        for name in marks + others:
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
        with contextlib.suppress(OSError):  # the folder stays if it holds anything else
            path.parent.rmdir()


# The messages, and the worker's end of them


class _Attempt(NamedTuple):
    job: int  # its index
    number: int  # counted from 1


class _Message(NamedTuple):
    """From a worker to the driver. The first has no changes, and asks for the run's files."""

    sender: _Attempt
    changes: Changes | None


_Answer = Files | None  # None tells the worker to save and stop


class _Mailbox:
    """An actor between the workers and the driver, because `ray://` cannot stream a task's results.

    A worker waits for its answer, and Ray repeats the calls if this actor dies, so no message is lost.
    """

    def __init__(self) -> None:
        self.unanswered: dict[str, tuple[_Message, asyncio.Future[_Answer]]] = {}
        self.arrival = asyncio.Event()

    async def post(self, key: str, message: _Message) -> _Answer:
        """Leave a message, and wait for its answer. A repeated call has the same key."""
        if key not in self.unanswered:
            self.unanswered[key] = message, asyncio.Future()
        self.arrival.set()
        _, answer = self.unanswered[key]
        return await answer

    async def exchange(self, answers: Mapping[str, _Answer]) -> dict[str, _Message]:
        """Hand out the driver's answers, and wait for more messages."""
        for key in answers.keys() & self.unanswered.keys():
            _, answer = self.unanswered.pop(key)
            answer.set_result(answers[key])
        while not self.unanswered:
            self.arrival.clear()
            await self.arrival.wait()
        return {key: message for key, (message, _) in self.unanswered.items()}


def _post(mailbox: Any, message: _Message) -> _Answer:
    # `ray.get` would lend this job's CPUs to another run while it waits.
    answer: _Answer = mailbox.post.remote(uuid.uuid4().hex, message).future().result()
    return answer


def _send_changes(mailbox: Any, attempt: _Attempt, copy: WorkersCopy, ended: threading.Event) -> None:
    while not ended.wait(_SECONDS_BETWEEN_MESSAGES):
        if _post(mailbox, _Message(attempt, copy.changes())) is None:
            signal.raise_signal(signal.SIGTERM)
    _post(mailbox, _Message(attempt, copy.changes()))


def _in_copy(function: Callable[..., Result], mailbox: Any, attempt: _Attempt, *arguments: Any) -> Result:
    """On a worker: call `function` with a copy of its run's folder, whose changes a thread sends back."""
    ended = threading.Event()
    try:
        files = _post(mailbox, _Message(attempt, None))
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


# The driver


def resources_for(needs: Needs, nodes: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """What a job asks Ray for. Ray would wait for ever for more than any node has."""
    cluster_has_gpu = any(node.get("GPU") for node in nodes)
    uses_gpu = needs.device.startswith("cuda") or (needs.device == "auto" and cluster_has_gpu)
    gpus = 1 if uses_gpu else 0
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
        self.function = function
        self.jobs = jobs
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        self.resources = [resources_for(need, nodes) for need in needs]
        # A worker keeps its memory on the GPU, so it is replaced after one job. 0 sets no limit.
        uses_gpus = any(resources["num_gpus"] for resources in self.resources)
        make_remote = self.ray.remote(max_retries=0, max_calls=1 if uses_gpus else 0)
        self.remote = make_remote(_in_copy if folders else function)
        self.refs: dict[_Attempt, Any] = {}  # Ray's reference to each unfinished attempt
        self.training: set[_Attempt] = set()  # those that hold their run's folder
        self.copies = [UsersCopy(folder) for folder in folders]
        self.mailbox: Any = None
        if folders:
            make_actor = self.ray.remote(
                num_cpus=0, max_restarts=-1, max_task_retries=-1, max_concurrency=_MOST_WORKERS
            )
            self.mailbox = make_actor(_Mailbox).remote()

    def outcomes(self, stops: Sequence[KeyboardInterrupt]) -> Outcomes[Result]:
        """`stops` grows when the user interrupts. It then waits only for the runs with something to save."""
        for job in range(len(self.jobs)):
            self._submit(_Attempt(job, 1))
        mail = (
            [self.mailbox.exchange.remote({})] if self.copies else []
        )  # Ray's reference to the next messages
        while self.refs:
            attempts = {ref: attempt for attempt, ref in self.refs.items()}
            ready, _ = self.ray.wait([*mail, *attempts], timeout=1)  # signals are handled between waits
            for ref in ready:
                if ref in attempts:
                    yield from self._conclude(attempts[ref], stopping=bool(stops))
                    continue
                answers: dict[str, _Answer] = {}
                for key, message in self.ray.get(ref).items():
                    try:
                        answers[key] = self._answer(message, stopping=bool(stops))
                    except (UsageError, OSError) as error:
                        answers[key] = None
                        self._cancel(message.sender)
                        yield message.sender.job, error
                mail = [self.mailbox.exchange.remote(answers)]
            if stops:
                for attempt in self.refs.keys() - self.training:
                    self._cancel(attempt)
        if stops:
            raise stops[0]

    def close(self) -> None:
        for attempt in list(self.refs):
            self._cancel(attempt)
        if self.copies:
            self.ray.kill(self.mailbox)

    def _submit(self, attempt: _Attempt) -> None:
        arguments = self.jobs[attempt.job]
        if self.copies:
            arguments = (self.function, self.mailbox, attempt, *arguments)
        with_resources = self.remote.options(**self.resources[attempt.job])
        self.refs[attempt] = with_resources.remote(*arguments)

    def _answer(self, message: _Message, stopping: bool) -> _Answer:
        if message.sender not in self.refs:  # a later attempt may have the folder by now
            return None
        copy = self.copies[message.sender.job]
        if message.changes is not None:
            copy.apply(message.changes)
            return None if stopping else {}
        if stopping:
            return None
        self.training.add(message.sender)
        return copy.open()

    def _conclude(self, attempt: _Attempt, stopping: bool) -> Outcomes[Result]:
        """Yield the outcome of an attempt that has ended, or try its job again."""
        outcome = outcome_of(self.ray.get, self._forget(attempt))
        if not _is_death(outcome):
            yield attempt.job, getattr(outcome, "cause", outcome)  # Ray wraps the error of a job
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
        """Let go of its folder. Returns Ray's reference to it."""
        if attempt in self.training:
            self.training.remove(attempt)
            self.copies[attempt.job].close()
        return self.refs.pop(attempt)


def run_on_ray(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    address: str,
    needs: Sequence[Needs],
    folders: Sequence[Path],
) -> Outcomes[Result]:
    """`run_jobs` on the cluster at that address."""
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
    was_connected = ray.is_initialized()
    if not was_connected:
        with contextlib.redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    try:
        users_modules = {name for need in needs for name in need.modules}
        for name in users_modules:  # the cluster need not see our disk
            ray.cloudpickle.register_pickle_by_value(sys.modules[name])  # type: ignore[no-untyped-call]
        yield
    finally:
        if not was_connected:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray would go on trying a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > _HIGHEST_PORT:
        raise UsageError(f"a Ray address is HOST:PORT, ray://HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()
    except OSError as error:
        raise UsageError(f"no Ray cluster answers at {address}: {error}") from None
