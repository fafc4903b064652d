"""Entrants: the agents that are to be evaluated, loaded from folders and held to a time limit.

`Loader` loads them. Under a time limit, an agent that is not ours becomes an `IsolatedAgent`, which passes
each call to the real agent in a process of its own. `_Process` is our end of that exchange, and `_serve` the
other.
"""

import contextlib
import copy
import functools
import logging
import math
import multiprocessing.util
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from numba.core import event

from marblegym.agents.core.agent import Agent, Reply
from marblegym.agents.core.evaluator import TrainingTask
from marblegym.agents.names import AgentLike, load_agent, load_if_ours
from marblegym.envs.core.arrays import Actions, GameArray, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import DroppedOutError, RemoteError, UntrustedError, UsageError
from marblegym.envs.support.processes import agent_memory_limit, end_guarded, start_guarded
from marblegym.envs.support.text import quote

START_SECONDS = 30.0  # for loading; and, over all moves together, for running late because Numba compiles
PATIENCE_SECONDS = 10.0  # before a batch is suspected of hanging
_MOST_MOVE_SECONDS = 1e6
_MARKS_OF_A_RUN = "policy.json", "config.toml", "sweep.json"
_ANSWER, _ERROR, _COMPILING, _ENDED = range(4)  # the kinds of message from an agent's process


def is_named(agent: AgentLike) -> bool:
    return isinstance(agent, str | os.PathLike)


def agents_in(agent: AgentLike, trust: bool) -> list[AgentLike] | None:
    """The ONNX files, zips, Python files and runs in a folder. None for anything but such a folder."""
    if not isinstance(agent, str | os.PathLike):
        return None
    if not os.path.isdir(agent):  # noqa: PTH112  (`Path.is_dir` raises for a very long name)
        return None
    if any(Path(agent, mark).exists() for mark in _MARKS_OF_A_RUN):
        return None
    found: list[AgentLike] = []
    for path in sorted(Path(agent).iterdir()):
        if path.name.startswith((".", "_")):
            continue
        if path.suffix.lower() == ".py" and not trust:
            raise UntrustedError(
                f"{path} is code; if you trust the files in {agent}, add --trust (trust=True)"
            )
        if path.suffix.lower() in (".onnx", ".zip", ".py") or (path / "policy.json").exists():
            found.append(path)
        else:
            logging.getLogger("marblegym").warning("%s is no agent, so it is left out", path)
    if not found:
        raise UsageError(f"{agent} holds no run, ONNX file, SB3 zip or Python file")
    return found


def _load(agent: AgentLike, trust: bool, mask: bool) -> Agent:
    loaded = load_agent(agent, trust=trust)
    return loaded.masked() if mask else loaded


class Loader(NamedTuple):
    """With `move_seconds`, an agent that is not ours gets a process of its own."""

    trust: bool = False
    mask: bool = False
    move_seconds: float | None = None

    @property
    def isolates(self) -> bool:
        """Whether there is a time limit. Raises for one that makes no sense."""
        seconds = self.move_seconds
        if seconds is None or seconds == math.inf:
            return False
        is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
        if not is_number or not 0 < seconds <= _MOST_MOVE_SECONDS:
            raise UsageError(
                f"move_seconds must be a number above 0 and up to a million, not {quote(seconds)}"
            )
        return True

    def one(self, agent: AgentLike) -> Agent:
        make = functools.partial(_load, agent, self.trust, self.mask)
        if self.move_seconds is None or not self.isolates:
            return make()
        try:
            return load_if_ours(agent, self.trust) or IsolatedAgent(make, self.move_seconds)
        except DroppedOutError as error:
            raise UsageError(f"cannot load the agent {agent}: {error}") from None

    def rivals(self, agents: Sequence[AgentLike]) -> list[Agent]:
        return told_apart(agents, [self.one(agent) for agent in agents])


def told_apart(given: Sequence[AgentLike], loaded: Sequence[Agent]) -> list[Agent]:
    """Different agents of one name are called as they were given or, if they are objects, numbered."""
    distinct = []
    for number, (source, agent) in enumerate(zip(given, loaded, strict=True)):
        namesakes = [index for index, other in enumerate(loaded) if other.name == agent.name]
        earlier_sources = [given[index] for index in namesakes if index < number]
        if len(namesakes) > 1 and not agent.trusted:
            agent = copy.copy(agent)
            if is_named(source):
                agent.name = str(source)
            elif earlier_sources and not any(source is other for other in earlier_sources):
                agent.name += f" #{len(earlier_sources) + 1}"
        distinct.append(agent)
    return distinct


# An agent in a process of its own


class IsolatedAgent(Agent):
    """Once it has run out of time or memory, or has died, it forfeits all its games."""

    trusted = False

    def __init__(self, make: Callable[[], Agent], move_seconds: float) -> None:
        self._process = _Process(cloudpickle.dumps(make))
        self.move_seconds = move_seconds
        self._observation: str | None = None
        self.name, self.game = self._process.start()

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        actions: Actions = self._move("choose", rules, games, seeds)
        return actions

    def reply(self, rules: Rules, games: GameArray, seeds: Seeds) -> Reply:
        reply: Reply = self._move("reply", rules, games, seeds)
        return reply

    def _request(self, method: str, rules: Rules | None, *arguments: Any) -> bytes:
        """The rules are pickled apart, so that the other process can tell that it has made them already."""
        pickled_rules = None if rules is None else pickle.dumps(rules)
        return pickle.dumps((method, self._observation, pickled_rules, *arguments))

    @property
    def _too_slow(self) -> str:
        return f"it took more than {self.move_seconds:g} seconds for a move"

    def _move(self, method: str, rules: Rules, games: GameArray, seeds: Seeds) -> Any:
        """A batch has the time of all its positions. It is never split, which could change the answers."""
        process = self._process
        count = len(games)
        process.send(self._request(method, rules, games, seeds), self.move_seconds * count, self._too_slow)
        patience = max(PATIENCE_SECONDS, self.move_seconds, 4 * process.slowest_pace * count)
        if count > 1 and not process.is_settled(within=patience):
            self._end_if_a_position_hangs(rules, games, seeds)
        answer = process.answer()
        pace = (time.monotonic() - process.sent_at) / count
        process.slowest_pace = max(process.slowest_pace, pace)
        return answer

    def _end_if_a_position_hangs(self, rules: Rules, games: GameArray, seeds: Seeds) -> None:
        """A large batch's deadline is far off, so time its positions in a copy, whose moves do not count."""
        spare = _Process(self._process.maker)
        try:
            with contextlib.suppress(RemoteError):
                spare.start()
            for row in range(len(games)):
                if spare.dropped_out or self._process.is_settled():
                    break
                request = self._request("reply", rules, games[row : row + 1], seeds[row : row + 1])
                spare.send(request, self.move_seconds, self._too_slow)
                with contextlib.suppress(RemoteError):
                    spare.answer()
            if spare.dropped_out == self._too_slow and not self._process.is_settled():
                raise DroppedOutError(self._too_slow)
        except BaseException as error:
            self._process.end(str(error) or "it was interrupted")
            raise
        finally:
            spare.end("it is no longer needed")

    def _unless_dropped_out(self, method: str, rules: Rules | None, *arguments: Any) -> Any:
        """Its process may also end between two moves. That shows at its next move."""
        try:
            return self._process.call(self._request(method, rules, *arguments), "to get ready")
        except DroppedOutError:
            return None

    def check(self, rules: Rules, side: str | None = None) -> None:
        self._unless_dropped_out("check", rules, side)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self._unless_dropped_out("uses_seed", rules, side) is not False

    def training_task(self) -> TrainingTask | None:
        task: TrainingTask | None = self._unless_dropped_out("training_task", None)
        return task

    def met(self, suite: str) -> set[int] | None:
        met: set[int] | None = self._unless_dropped_out("met", None, suite)
        return met

    def with_observation(self, observation: str) -> Agent:
        changed = copy.copy(self)
        changed._observation = observation
        return changed

    def pack(self) -> None:
        """Take the agent's code and weights along, for a machine that does not see this disk."""
        self._process.maker = self._process.call(self._request("pack", None), "to get ready")


class _Message(NamedTuple):
    kind: int
    content: Any
    arrival: float  # by `time.monotonic`


def _relay(
    process: subprocess.Popen[bytes],
    outbox: queue.SimpleQueue[bytes | None],
    inbox: queue.SimpleQueue[_Message],
) -> None:
    """Carry messages both ways. It runs in a thread, because a pipe can block for ever."""
    requests, answers = process.stdin, process.stdout
    assert requests is not None
    assert answers is not None
    while True:
        try:
            message = pickle.load(answers)
        except Exception:  # the guard was killed, or a message was cut short
            end_guarded(process)
            message = f"its process ended with the status {process.returncode}"
        if isinstance(message, str):  # the guard's last words
            break
        kind, content = message
        inbox.put(_Message(kind, content, time.monotonic()))
        if kind == _COMPILING:  # the answer is still to come
            continue
        request = outbox.get()
        if request is not None:
            with contextlib.suppress(OSError):  # the next message says why
                pickle.dump(request, requests)
                requests.flush()
    inbox.put(_Message(_ENDED, message, time.monotonic()))
    answers.close()
    with contextlib.suppress(OSError):
        requests.close()


def _stop(process: subprocess.Popen[bytes], outbox: queue.SimpleQueue[bytes | None]) -> None:
    outbox.put(None)
    end_guarded(process)


class _Process:
    """It starts when it is first needed, and ends with this object. It is never started again."""

    def __init__(self, maker: bytes) -> None:
        self.maker = maker  # a pickled function that makes the agent
        self.dropped_out: str | None = None  # the cause
        self.slowest_pace = 0.0  # seconds for a position, in any batch so far
        self._compile_seconds = START_SECONDS  # what is left of them
        self._child: subprocess.Popen[bytes] | None = None
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        self._outcome: _Message | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Process, (self.maker,)

    def start(self) -> Any:
        """Returns the agent's name and game."""
        self._child = start_guarded(_serve, agent_memory_limit())
        self._stop = multiprocessing.util.Finalize(self, _stop, [self._child, self._outbox], exitpriority=0)
        threading.Thread(target=_relay, args=(self._child, self._outbox, self._inbox), daemon=True).start()
        self._expect(math.inf, "")  # until it is ready, only our own code runs
        self.answer()
        try:
            return self.call(self.maker, "to load")
        except RemoteError as error:
            self.end(str(error))
            raise

    def call(self, request: bytes, purpose: str) -> Any:
        """A request that is no move. `purpose` ends the message about its being late."""
        self.send(request, START_SECONDS, f"it took more than {START_SECONDS:g} seconds {purpose}")
        return self.answer()

    def send(self, request: bytes, seconds: float, cause_if_late: str) -> None:
        if self.dropped_out:
            raise DroppedOutError(self.dropped_out)
        if self._child is None:
            self.start()
        self._expect(seconds, cause_if_late)
        self._outbox.put(request)

    def _expect(self, seconds: float, cause_if_late: str) -> None:
        self.sent_at = time.monotonic()
        self._due = self.sent_at + seconds
        self._cause_if_late = cause_if_late
        self._compiles = False
        self._outcome = None

    def is_settled(self, within: float = 0) -> bool:
        """Whether the request is answered or its deadline has passed, after at most so many seconds."""
        waits_until = time.monotonic() + within
        while self._outcome is None:
            deadline = self._due
            if self._compiles:
                deadline += self._compile_seconds
            seconds = min(deadline, waits_until) - time.monotonic()
            try:
                message = self._inbox.get(timeout=min(max(seconds, 0), 1))  # Windows sees Ctrl-C in between
            except queue.Empty:
                if seconds <= 0:
                    return deadline <= waits_until
                continue
            except BaseException:  # its answer would be taken for that of the next request
                self.end("it was interrupted")
                raise
            if message.kind == _COMPILING:
                self._compiles = True
            else:
                self._outcome = message
        return True

    def answer(self) -> Any:
        self.is_settled(within=math.inf)
        if self._outcome is None:
            self.end(self._cause_if_late)
            raise DroppedOutError(self.dropped_out)
        kind, content, arrival = self._outcome
        if self._compiles:
            overrun = max(arrival - self._due, 0)
            self._compile_seconds = max(self._compile_seconds - overrun, 0)
        if kind == _ENDED:
            self.end(content)
            raise DroppedOutError(self.dropped_out)
        if kind == _ERROR:
            cause, remote_traceback = content
            error = RemoteError(cause)
            error.add_note(remote_traceback)
            raise error
        return content

    def end(self, cause: str) -> None:
        self.dropped_out = self.dropped_out or cause
        if self._child is not None:
            self._stop()


# In the agent's process


class _Compiling(event.Listener):  # type: ignore[misc]  # Numba is untyped
    """Tells the parent, once in each request, that Numba has begun to compile."""

    def __init__(self, send: Callable[[int, Any], None]) -> None:
        self.send = send
        self.may_tell = False

    def on_start(self, event: Any) -> None:
        if self.may_tell:
            self.may_tell = False
            self.send(_COMPILING, None)

    def on_end(self, event: Any) -> None:
        pass


def _serve() -> None:
    """The first request makes the agent, and the others call its methods."""
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    # The agent must not get at these pipes: it reads nothing, and what it prints goes to standard error.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def send(kind: int, content: Any) -> None:
        answers.write(pickle.dumps((kind, content)))
        answers.flush()

    compiling = _Compiling(send)
    event.register("numba:compile", compiling)
    agent: Agent | None = None
    rules_by_pickle: dict[bytes, Rules] = {}
    send(_ANSWER, None)
    while requests.peek(1):
        request = pickle.load(requests)
        compiling.may_tell = True
        method = None
        try:
            if agent is None:
                make_agent = pickle.loads(request)
                agent = make_agent()
                answer = agent.name, agent.game
            else:
                method, observation, pickled_rules, *arguments = pickle.loads(request)
                if pickled_rules is not None:
                    if pickled_rules not in rules_by_pickle:
                        rules_by_pickle[pickled_rules] = pickle.loads(pickled_rules)
                    arguments.insert(0, rules_by_pickle[pickled_rules])
                player = agent.with_observation(observation) if observation else agent
                answer = _pack(player) if method == "pack" else getattr(player, method)(*arguments)
            compiling.may_tell = False
            send(_ANSWER, answer)
        except BaseException as error:
            compiling.may_tell = False
            is_refusal = isinstance(error, UsageError) and method not in ("choose", "reply")
            cause = str(error) if is_refusal else f"{type(error).__name__}: {error}"
            send(_ERROR, (cause, traceback.format_exc()))


def _pack(agent: Agent) -> Any:
    """A pickled function that makes the agent, with its user's code inside."""
    for name in agent.user_modules():
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return cloudpickle.dumps(lambda: agent)
