"""Loading the agents that are to be judged: from folders, under a time limit, and with distinct names."""

import copy
import functools
import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from marblegym.agents.core.actor import Actor
from marblegym.agents.names import AgentLike, load_actor, load_if_ours
from marblegym.envs.support.errors import DroppedOutError, UntrustedError, UsageError
from marblegym.envs.support.text import quote

_MARKS_OF_A_RUN = "policy.json", "config.toml", "sweep.json"


def is_named(agent: AgentLike) -> bool:
    return isinstance(agent, str | os.PathLike)


def agents_in(agent: AgentLike, trust: bool) -> list[AgentLike] | None:
    """The ONNX files, zips, Python files and runs in a folder. None for anything but such a folder."""
    if not (isinstance(agent, str | os.PathLike) and os.path.isdir(agent)):  # noqa: PTH112  (`Path` raises for a very long name)
        return None
    if any(Path(agent, mark).exists() for mark in _MARKS_OF_A_RUN):
        return None
    found: list[AgentLike] = []
    for path in sorted(path for path in Path(agent).iterdir() if not path.name.startswith((".", "_"))):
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


def _load(agent: AgentLike, trust: bool, mask: bool) -> Actor:
    actor = load_actor(agent, trust=trust)
    return actor.masked() if mask else actor


class Loader(NamedTuple):
    """With `move_seconds`, an agent that is not ours gets a process of its own."""

    trust: bool = False
    mask: bool = False
    move_seconds: float | None = None

    @property
    def isolates(self) -> bool:
        seconds = self.move_seconds
        if seconds is None or seconds == math.inf:
            return False
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds <= 1e6:
            raise UsageError(
                f"move_seconds must be a number above 0 and up to a million, not {quote(seconds)}"
            )
        return True

    def one(self, agent: AgentLike) -> Actor:
        seconds, make = self.move_seconds, functools.partial(_load, agent, self.trust, self.mask)
        if seconds is None or not self.isolates:
            return make()
        from marblegym.agents.isolated import IsolatedAgent

        try:
            return load_if_ours(agent, self.trust) or IsolatedAgent(make, seconds)
        except DroppedOutError as error:
            raise UsageError(f"cannot load the agent {agent}: {error}") from None

    def rivals(self, agents: Sequence[AgentLike]) -> list[Actor]:
        return told_apart(agents, [self.one(agent) for agent in agents])


def told_apart(agents: Sequence[AgentLike], actors: Sequence[Actor]) -> list[Actor]:
    """Different agents of one name are called as they were given or, if they are objects, numbered."""
    distinct = []
    for number, (agent, actor) in enumerate(zip(agents, actors, strict=True)):
        namesakes = [n for n, other in enumerate(actors) if other.name == actor.name]
        earlier = [agents[n] for n in namesakes if n < number]
        if len(namesakes) > 1 and not actor.always_legal:
            actor = copy.copy(actor)
            if is_named(agent):
                actor.name = str(agent)
            elif earlier and not any(agent is other for other in earlier):
                actor.name += f" #{len(earlier) + 1}"
        distinct.append(actor)
    return distinct
