"""A user's agent in a process of its own, so that it can hang or crash without harm. This is no sandbox."""

import copy
import multiprocessing.util
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np
from loky.backend import get_context
from numba.core import event

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.evaluator import TrainingTask
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import DroppedOutError, RemoteError, UsageError
from marblegym.envs.support.processes import child_environment, when_orphaned

START_SECONDS = 30.0  # for loading, and for a move in which Numba compiles
_ANSWER, _ERROR, _COMPILING = range(3)


class _Compiling(event.Listener):  # type: ignore[misc]  # Numba is untyped
    def __init__(self, parent: Connection) -> None:
        self.parent = parent

    def on_start(self, event: Any) -> None:
        self.parent.send((_COMPILING, None))

    def on_end(self, event: Any) -> None:
        pass


def _serve(parent: Connection, parent_id: int) -> None:
    """In the agent's process. The first request makes the agent, and the others are its methods."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    when_orphaned(parent_id, lambda: os._exit(1))
    event.register("numba:compile", _Compiling(parent))
    agent: Actor | None = None
    rules: dict[bytes, Rules] = {}
    parent.send((_ANSWER, None))
    while True:
        request, method, answer = parent.recv_bytes(), None, None
        try:
            if agent is None:
                agent = pickle.loads(request)()
                answer = agent.name, agent.game
            else:
                method, observation, game, *arguments = pickle.loads(request)
                if game is not None and game not in rules:
                    rules[game] = pickle.loads(game)
                seated = agent.with_observation(observation) if observation else agent
                answer = _ask(seated, method, *([] if game is None else [rules[game]]), *arguments)
            parent.send((_ANSWER, answer))
        except BaseException as error:
            is_refusal = isinstance(error, UsageError) and method != "choose"
            cause = str(error) if is_refusal else f"{type(error).__name__}: {error}"
            parent.send((_ERROR, (cause, traceback.format_exc())))


def _ask(agent: Actor, method: str, *arguments: Any) -> Any:
    if method != "pack":
        return getattr(agent, method)(*arguments)
    for name in agent.user_modules():
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return cloudpickle.dumps(lambda: agent)


class _Process:
    """It starts when it is first needed, and ends with this object."""

    def __init__(self, maker: bytes) -> None:
        self.maker = maker
        self._pipe: Connection | None = None
        self.too_slow_for_batches = False
        self.dropped_out: str | None = None  # the cause

    def __reduce__(self) -> tuple[Any, ...]:
        return _Process, (self.maker,)

    def start(self) -> Any:
        """Returns the agent's name and game."""
        context = get_context("loky")
        self._pipe, far_end = context.Pipe()
        self._child = context.Process(target=_serve, args=(far_end, os.getpid()), env=child_environment())
        self._child.start()
        far_end.close()
        # With a priority, this runs before Python waits for its children at exit.
        self.stop = multiprocessing.util.Finalize(self, _kill, [self._child], exitpriority=0)
        self._pipe.recv()
        return self.call(self.maker, START_SECONDS, "to load")

    def call(self, request: bytes, seconds: float, purpose: str) -> Any:
        if self._pipe is None:
            self.start()
        assert self._pipe is not None
        try:
            self._pipe.send_bytes(request)
            while self._pipe.poll(seconds):
                kind, content = self._pipe.recv()
                if kind == _ANSWER:
                    return content
                if kind == _ERROR:
                    error = RemoteError(content[0])
                    error.add_note(content[1])
                    raise error
                seconds = max(seconds, START_SECONDS)
            cause = f"it took more than {seconds:g} seconds {purpose}"
        except (EOFError, OSError):
            self._child.join(1)
            cause = f"its process ended with the status {self._child.exitcode}"
        self.stop()
        self._pipe = None
        raise DroppedOutError(cause)


def _kill(child: Any) -> None:
    if child.is_alive():
        os.kill(child.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    child.join()


class IsolatedAgent(Actor):
    """Once it has run out of time or died on one position, it forfeits all its other games too."""

    always_legal = False

    def __init__(self, make: Callable[[], Actor], move_seconds: float) -> None:
        self._process, self.move_seconds = _Process(cloudpickle.dumps(make)), move_seconds
        self._observation: str | None = None
        self.name, self.game = self._process.start()

    def _call(self, method: str, rules: Rules | None, *arguments: Any) -> Any:
        request = pickle.dumps((method, self._observation, rules and pickle.dumps(rules), *arguments))
        limit = (self.move_seconds, "for a move") if method == "choose" else (START_SECONDS, "to get ready")
        return self._process.call(request, *limit)

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        """The limit is for one position, so an agent that misses it on a batch gets them one by one."""
        process = self._process
        if process.dropped_out:
            raise DroppedOutError(process.dropped_out)
        if len(games) == 1 or not process.too_slow_for_batches:
            try:
                actions: Actions = self._call("choose", rules, games, seeds)
                return actions
            except DroppedOutError as error:
                if len(games) == 1:
                    process.dropped_out = str(error)
                    raise
                process.too_slow_for_batches = True
        rows = (slice(row, row + 1) for row in range(len(games)))
        return np.concatenate([self.choose(rules, games[row], seeds[row]) for row in rows])

    def _unless_dropped_out(self, method: str, *arguments: Any) -> Any:
        """Its process may also end between two moves. That shows at its next move."""
        try:
            return None if self._process.dropped_out else self._call(method, *arguments)
        except DroppedOutError as error:
            self._process.dropped_out = str(error)
            return None

    def check(self, rules: Rules, side: str | None = None) -> None:
        self._unless_dropped_out("check", rules, side)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self._unless_dropped_out("uses_seed", rules, side) is not False

    def task(self) -> TrainingTask | None:
        task: TrainingTask | None = self._unless_dropped_out("task", None)
        return task

    def met(self, suite: str) -> set[int] | None:
        met: set[int] | None = self._unless_dropped_out("met", None, suite)
        return met

    def with_observation(self, observation: str) -> Actor:
        twin = copy.copy(self)
        twin._observation = observation
        return twin

    def pack(self) -> None:
        """Take the agent's code and weights along, for a machine that does not see this disk."""
        self._process.maker = self._call("pack", None)
