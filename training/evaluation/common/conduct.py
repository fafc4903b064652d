"""Telling a user that their agent failed, so that a forfeit never passes for a weak game."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable_line
from marblegym.training.evaluation.common.reports import Failure


class BrokenAgentWarning(UserWarning):
    """An agent raised or played illegally in some games, and lost them by forfeit."""


class Fault(NamedTuple):
    cause: str  # one line
    traceback: str
    is_final: bool = False  # the agent ran out of time or its process ended, so it plays no more


@dataclass
class Conduct:
    """How one agent behaved in one set of games."""

    agent: str
    games: int
    legal_actions: int = 0
    forfeits: int = 0
    fault: Fault | None = None  # the first, unless a later one was final

    def note(self, asked: int, faults: Mapping[int, Fault]) -> None:
        self.legal_actions += asked - len(faults)
        self.forfeits += len(faults)
        self.fault = _gravest([self.fault, *faults.values()])


def _gravest(faults: Iterable[Fault | None]) -> Fault | None:
    return max((fault for fault in faults if fault), key=lambda fault: fault.is_final, default=None)


def disqualification(own: Collection[Conduct]) -> str | None:
    """Why an agent with this conduct cannot be rated, if it cannot."""
    fault = _gravest(conduct.fault for conduct in own)
    if fault and not fault.is_final and not any(conduct.legal_actions for conduct in own):
        return f"it never made a legal move: {fault.cause}"
    return fault.cause if fault and fault.is_final else None


def failures(conducts: Iterable[Conduct]) -> list[Failure]:
    """The agents that forfeited. Raises for one that never made a legal move, whose figures mean nothing."""
    by_agent: dict[str, list[Conduct]] = {}
    for conduct in conducts:
        by_agent.setdefault(conduct.agent, []).append(conduct)
    found: list[Failure] = []
    for agent, own in by_agent.items():
        fault = _gravest(conduct.fault for conduct in own)
        if fault is None:
            continue
        legal_actions = sum(conduct.legal_actions for conduct in own)
        if not legal_actions:
            error = UsageError(f"the agent {agent} never made a legal move: {fault.cause}")
            error.add_note(f"Its first failure:\n{fault.traceback}")
            raise error
        forfeits, games = sum(c.forfeits for c in own), sum(c.games for c in own)
        legal = legal_actions / (legal_actions + forfeits)
        found.append(
            {"agent": agent, "forfeits": forfeits, "games": games, "legal": legal, "cause": fault.cause}
        )
    return found


def failure_text(failure: Failure) -> str:
    share = "" if failure["legal"] is None else f", with {failure['legal']:.1%} of its replies legal"
    return printable_line(
        f"the agent {failure['agent']} failed, and so forfeited {failure['forfeits']:,} of its "
        f"{failure['games']:,} games{share}: {failure['cause']}"
    )


def warn_of(found: list[Failure]) -> None:
    """For a public function to call: the warning points at its caller."""
    for failure in found:
        warnings.warn(failure_text(failure), BrokenAgentWarning, stacklevel=3)
