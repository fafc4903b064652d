"""The rows of a benchmark: which agents are the seeds of one method, and in which games they are judged."""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from marblegym.agents.core.actor import Actor
from marblegym.agents.entrants import Loader, agents_in
from marblegym.agents.names import AgentLike
from marblegym.envs.core.registry import simulator_for
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_text
from marblegym.envs.support.terminal import printable_line
from marblegym.training.evaluation.by_game import SUITES
from marblegym.training.evaluation.common.subject import Subject, subject_for

Methods: TypeAlias = AgentLike | Sequence["Methods"] | Mapping[str, "Methods"]
_MAX_SWEEP_BYTES = 20_000_000
_PROTOCOLS_OWN = {"marbles", "held_out", "opening_turns", "opponent"}


class Method(NamedTuple):
    """In one game."""

    name: str
    seeds: list[Subject]


def _sweep_points(folder: Path) -> dict[str, list[AgentLike]]:
    """The runs of each point of the grid."""
    path, points = folder / "sweep.json", dict[str, list[AgentLike]]()
    try:
        runs = [
            (Path(run["folder"]), run["status"])
            for run in json.loads(read_text(path, _MAX_SWEEP_BYTES))["runs"]
        ]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{path} is not the report of a sweep: {error}") from None
    for name, status in runs:
        if status == "failed":
            logging.getLogger("marblegym").warning("%s failed in training, so it is left out", folder / name)
        else:
            label = str(folder if name.parent.name == "default" else folder / name.parent)
            points.setdefault(label, []).append(folder / name)
    if not points:
        raise UsageError(f"no run of the sweep {folder} has finished")
    return points


def _groups(given: Any, trust: bool, top: bool = False) -> Iterator[tuple[str | None, list[AgentLike]]]:
    """Each method's seeds, with its name unless that is the agents' own."""
    if isinstance(given, Mapping):
        for name, members in given.items():
            yield str(name), [seed for _, seeds in _groups(members, trust) for seed in seeds]
    elif isinstance(given, list | tuple):
        inner = [group for member in given for group in _groups(member, trust)]
        yield from inner if top else [(None, [seed for _, seeds in inner for seed in seeds])]
    elif isinstance(given, str | os.PathLike) and os.path.isfile(os.path.join(given, "sweep.json")):  # noqa: PTH113, PTH118  (`Path` raises for a very long name)
        yield from _sweep_points(Path(given)).items()
    elif files := agents_in(given, trust):
        yield str(given), files
    else:
        yield None, [given]


def _seated(name: str, runs: list[Actor], env: str | None, options: Mapping[str, Any]) -> Method:
    seeds = [subject_for(run, env, options) for run in runs]
    for number, (run, seed) in enumerate(zip(runs, seeds, strict=True)):
        if seed.simulator.starts:  # it learnt from random starts, and is judged from the standard one
            seeds[number] = subject_for(run, seed.rules.env_id, {**seed.rules.settings, **options})._replace(
                sides=seed.sides
            )
        if (seed.rules.settings, seed.sides) != (seeds[0].rules.settings, seeds[0].sides):
            raise UsageError(
                f"the seeds of {name} must play one game and side, but {run.name} and "
                f"{runs[0].name} differ; name an env"
            )
    return Method(name, seeds)


def _beside(name: str, runs: list[Actor], others: list[Method]) -> Iterator[Method]:
    """An agent that learnt no task is judged in the games and on the sides of those that did."""
    hosts: dict[str, Subject] = {}
    for other in (method.seeds[0] for method in others):
        known = hosts.setdefault(key := repr((other.rules.name, other.rules.settings)), other)
        hosts[key] = known._replace(
            sides=[side for side in other.rules.players if side in known.sides + other.sides]
        )
    fitting = [host for host in hosts.values() if runs[0].plays(host.rules, host.sides[0])]
    for host in fitting or hosts.values():  # where none fits, its `check` says why
        seeds = (subject_for(run, host.rules.env_id, host.rules.settings) for run in runs)
        yield Method(name, [seed._replace(sides=host.sides) for seed in seeds])


def methods_of(given: Methods, loader: Loader, env: str | None, options: Mapping[str, Any]) -> list[Method]:
    groups, named = list(_groups(given, loader.trust, top=True)), dict[str, list[Actor]]()
    actors = iter(loader.rivals([seed for _, seeds in groups for seed in seeds]))
    for label, seeds in groups:
        runs = [next(actors) for _ in seeds]
        name = printable_line(label or "") or ", ".join(run.name for run in runs)
        if not runs or name in named or len({run.name for run in runs}) < len(runs):
            raise UsageError(
                f"{name} or one of its seeds is entered twice" if runs else "a group holds no agent"
            )
        named[name] = runs
    for option in _PROTOCOLS_OWN & {*options, *(simulator_for(env)[1] if env else ())} if named else ():
        plain = subject_for(runs[0], env, {}).rules.env_id
        raise UsageError(
            f"the protocol chooses the starts and opponents, so {option} cannot be set; try {plain}"
        )
    placed = {
        name: _seated(name, runs, env, options) for name, runs in named.items() if env or runs[0].task()
    }
    methods = []
    for name, runs in named.items():
        if name in placed:
            methods.append(placed[name])
        elif placed:
            methods += _beside(name, runs, list(placed.values()))
        elif options or runs[0].game or not runs[0].always_legal:
            methods.append(_seated(name, runs, None, options))
        else:
            games = dict.fromkeys(game for game, _ in SUITES.values())
            methods += (_seated(name, runs, game.env_id, {}) for game in games)
    return methods
