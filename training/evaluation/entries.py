"""Who enters a tournament: an entrant that cannot be loaded or cannot play forfeits, and the rest go on."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from marblegym.agents.core.actor import Actor
from marblegym.agents.entrants import Loader, agents_in, is_named, told_apart
from marblegym.agents.names import AgentLike, load_if_ours
from marblegym.envs.support.errors import UntrustedError, UsageError
from marblegym.envs.support.terminal import printable_line
from marblegym.training.evaluation.common.subject import Subject, host_of, seated_beside

MAX_PLAYERS = 64


def _is_submitted(agent: AgentLike, trust: bool) -> bool:
    """Whether a failure is the entrant's. A wrong name, or a missing --trust, is the organiser's mistake."""
    try:
        return load_if_ours(agent, trust) is None or os.path.exists(str(agent))  # noqa: PTH110
    except UsageError as error:
        if isinstance(error, UntrustedError) or not os.path.exists(str(agent)):  # noqa: PTH110
            raise
        return True


def enter(
    agents: Sequence[AgentLike],
    loader: Loader,
    env: str | None,
    options: Mapping[str, Any] | None,
    threads: int,
) -> tuple[dict[str, Subject], dict[str, str]]:
    """By name, those that can play, and the cause for each of the others."""
    listed = [agents] if isinstance(agents, str | os.PathLike) else agents
    entrants = [one for agent in listed for one in agents_in(agent, loader.trust) or [agent]]
    if not 2 <= len(entrants) <= MAX_PLAYERS:
        raise UsageError(f"a tournament needs 2 to {MAX_PLAYERS} agents, not {len(entrants)}")
    submitted = [is_named(agent) and _is_submitted(agent, loader.trust) for agent in entrants]
    causes: dict[int, str] = {}

    def load(number: int) -> Actor | None:
        try:
            return loader.one(entrants[number])
        except UsageError as error:
            if not submitted[number]:
                raise
            causes[number] = str(error)
            return None

    with ThreadPoolExecutor(threads) as pool:
        # A user's code that runs in this process may need its main thread.
        numbers = range(len(entrants))
        loaded = list(pool.map(load, numbers) if loader.isolates else map(load, numbers))
    sound = {number: actor for number, actor in enumerate(loaded) if actor}
    players = dict(zip(sound, told_apart([entrants[n] for n in sound], list(sound.values())), strict=True))
    names = [
        players[n].name if n in players else printable_line(str(agent)) for n, agent in enumerate(entrants)
    ]
    for name in (name for name in names if names.count(name) > 1):
        raise UsageError(f"{name} is entered twice")
    subjects, host = {}, host_of(list(players.values()), env, options)
    for number, player in players.items():
        try:
            subjects[player.name] = seated_beside(host, player, options)
        except UsageError as error:
            if not submitted[number]:
                raise
            causes[number] = str(error)
    return subjects, {
        names[number]: printable_line(" ".join(causes[number].split())) for number in sorted(causes)
    }
