"""A round robin in a game for two, with ratings."""

import contextlib
import importlib.util
import itertools
import json
import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import loky
import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.entrants import IsolatedAgent, Loader, agents_in, is_named, told_apart
from marblegym.agents.names import YARDSTICK_VERSION, AgentLike, load_if_ours
from marblegym.envs.core.arrays import Array
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UntrustedError, UsageError
from marblegym.envs.support.files import csv_text, write_file
from marblegym.envs.support.terminal import printable_line, progress_bar
from marblegym.envs.support.text import whole_number
from marblegym.training.evaluation.arena import ForfeitLog, disqualification, failures, warn_of
from marblegym.training.evaluation.duels import (
    PROTOCOL,
    check_even,
    is_sampled,
    opening_text,
    play_side,
    side_report,
)
from marblegym.training.evaluation.plots import plot_names, plot_ratings, save_plot
from marblegym.training.evaluation.reports import (
    Elo,
    Pairing,
    Standings,
    Tournament,
    describe_tournament,
    provenance,
)
from marblegym.training.evaluation.statistics import Series, fit_ratings
from marblegym.training.evaluation.task import Task, host_of, seated_beside
from marblegym.training.workers import run_jobs
from marblegym.training.workers.pool import Needs, in_threads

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
) -> tuple[dict[str, Task], dict[str, str]]:
    """By name, those that can play, and the cause for each of the others."""
    listed = [agents] if isinstance(agents, str | os.PathLike) else agents
    entrants = [one for agent in listed for one in agents_in(agent, loader.trust) or [agent]]
    if not 2 <= len(entrants) <= MAX_PLAYERS:
        raise UsageError(f"a tournament needs 2 to {MAX_PLAYERS} agents, not {len(entrants)}")
    submitted = [is_named(agent) and _is_submitted(agent, loader.trust) for agent in entrants]
    causes: dict[int, str] = {}

    def load(number: int) -> Agent | None:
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
    tasks, host = {}, host_of(list(players.values()), env, options)
    for number, player in players.items():
        try:
            tasks[player.name] = seated_beside(host, player, options)
        except UsageError as error:
            if not submitted[number]:
                raise
            causes[number] = str(error)
    return tasks, {
        names[number]: printable_line(" ".join(causes[number].split())) for number in sorted(causes)
    }


FORMAT_VERSION = 1
FILES = "tournament.json", "ratings.csv", *plot_names("ratings")


class _Outcome(NamedTuple):
    pairing: Pairing
    fox_points: Array  # by opening
    forfeit_log: list[ForfeitLog]


def _play_series(fox: Task, geese: Agent, games: int, seed: int) -> _Outcome:
    """Reports call the second player of any game the fox."""
    side, turns = fox.rules.players[1], fox.opening_turns
    played = play_side(fox, geese, side, games, seed, turns)
    figures = side_report(played, side, is_sampled([played], turns))
    return _Outcome(
        {"fox": fox.agent.name, "geese": geese.name, **figures}, played.points(side), played.forfeit_log
    )


def _standings(names: list[str], series: list[_Outcome]) -> Standings:
    results = [
        Series(names.index(pairing["fox"]), names.index(pairing["geese"]), float(points.sum()), len(points))
        for pairing, points, _ in series
    ]
    fitted = fit_ratings(len(names), results, np.array([outcome.fox_points for outcome in series]))
    shares = {(r.fox, r.geese): r.fox_points / r.games for r in results}
    sampled = any(outcome.pairing["wins"]["interval"] for outcome in series)
    ranking = sorted(range(len(names)), key=lambda player: -fitted.elo[player])

    def with_interval(elo: float, margin: float) -> Elo:
        return {
            "elo": round(elo),
            "interval": [round(elo - margin), round(elo + margin)] if sampled else None,
        }

    return {
        "ratings": [{"agent": names[p], **with_interval(fitted.elo[p], fitted.margins[p])} for p in ranking],
        "fox_advantage": with_interval(fitted.fox_advantage, fitted.fox_margin),
        "cross_table": {
            names[p]: {names[q]: round((shares[p, q] + 1 - shares[q, p]) / 2, 4) for q in ranking if q != p}
            for p in ranking
        },
    }


def _round_robin(
    tasks: Mapping[str, Task], games: int, seed: int, workers: int, ray: str | None, progress: bool
) -> list[_Outcome]:
    pairs = list(itertools.permutations(tasks, 2))
    jobs = [(tasks[fox], tasks[geese].agent, games // 2, seed) for fox, geese in pairs]
    isolated = [task.agent for task in tasks.values() if isinstance(task.agent, IsolatedAgent)]
    if isolated and ray is None:  # each has one process, which a pool's workers could not share
        outcomes = in_threads(_play_series, jobs, workers, pairs)
    else:
        for agent in isolated:
            agent.pack()
        needs = [Needs(modules=fox.agent.user_modules() | geese.user_modules()) for fox, geese, _, _ in jobs]
        outcomes = run_jobs(_play_series, jobs, min(workers, len(jobs)), ray, needs)
    finished: dict[int, _Outcome] = {}
    with progress_bar("tournament", len(jobs), progress) as show, contextlib.closing(outcomes):
        for number, outcome in outcomes:
            if isinstance(outcome, UsageError | BrokenExecutor):
                raise UsageError(f"{' against '.join(pairs[number])} failed: {outcome}") from outcome
            if isinstance(outcome, Exception):
                raise outcome
            finished[number] = outcome
            show(len(finished), "")
    return [finished[number] for number in range(len(jobs))]


def _require_two(rated: Collection[str], unrated: Mapping[str, str]) -> None:
    if len(rated) < 2:
        causes = "; ".join(f"{name} forfeits: {cause}" for name, cause in unrated.items())
        raise UsageError(f"fewer than two agents can play: {causes}")


def tournament(
    agents: Sequence[AgentLike],
    games: int = 100,
    *,
    env: str | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    workers: int | None = 1,
    ray: str | None = None,
    move_seconds: float | None = None,
    trust: bool = False,
    mask: bool = False,
    progress: bool = True,
) -> Tournament:
    """Rate agents in a round robin.

    An agent that cannot be loaded, never moves, runs out of time or crashes forfeits. It is named in
    `failures`, and the others are rated as if it had not entered.

    Args:
        agents: 2 to 64 different agents, or folders of them. Objects that share a name are numbered.
        games: for each pair; an even number, half from each side.
        env: the id of a game for two; by default, where the agents were trained, or else Fox and Geese.
            Agents that were trained in different games need it.
        seed: for the openings and the agents' random choices.
        options: the env's options.
        workers: local processes; None gives one for each core.
        ray: the address of a Ray cluster to use in their place.
        move_seconds: as for `evaluate`. This is no sandbox.
        trust: allow SB3 zips, and the Python files in a folder.
        mask: as for `load`.
        progress: show a progress bar on standard error.

    Returns:
        A dict with the `ratings`, the `cross_table`, and the figures of each of the `series`.
    """
    check_even(games)
    workers = loky.cpu_count() if workers is None else whole_number("workers", workers, 1, 1024)
    tasks, unrated = enter(agents, Loader(trust, mask, move_seconds), env, options, workers)
    _require_two(tasks, unrated)
    games_each = games * (len(tasks) + len(unrated) - 1)
    series = _round_robin(tasks, games, seed, workers, ray, progress)
    for name in tasks:
        if cause := disqualification(
            [own for outcome in series for own in outcome.forfeit_log if own.agent == name]
        ):
            unrated[name] = cause
    _require_two(names := [name for name in tasks if name not in unrated], unrated)
    series = [outcome for outcome in series if all(own.agent in names for own in outcome.forfeit_log)]
    first, failed = tasks[names[0]], failures(own for outcome in series for own in outcome.forfeit_log)
    for name, cause in unrated.items():
        failed.append(
            {"agent": name, "forfeits": games_each, "games": games_each, "legal": None, "cause": cause}
        )
    report: Tournament = {
        "version": FORMAT_VERSION,
        **provenance(first.rules, PROTOCOL, start=opening_text(first)),
        "game": first.rules.name,
        "yardstick_version": YARDSTICK_VERSION,
        "seed": seed,
        "games": games,
        "opening_turns": first.opening_turns,
        **_standings(names, series),
        "series": [outcome.pairing for outcome in series],
        "failures": failed,
    }

    warn_of(failed)
    return displayed(report, describe_tournament)


def save_tournament(folder: Path, report: Tournament) -> None:
    names = [rating["agent"] for rating in report["ratings"]]
    causes = {failure["agent"]: failure["cause"] for failure in report["failures"]}
    rows: list[list[object]] = [["agent", "elo", "low", "high", *names, "failure"]]
    for name, rating in zip(names, report["ratings"], strict=True):
        shares = (report["cross_table"][name].get(other, "") for other in names)
        rows.append([name, rating["elo"], *(rating["interval"] or ("", "")), *shares, causes.pop(name, "")])
    rows += [[name, *[""] * (3 + len(names)), cause] for name, cause in causes.items()]
    write_file(folder / "tournament.json", json.dumps(report, indent=2) + "\n")
    write_file(folder / "ratings.csv", csv_text(rows))
    if importlib.util.find_spec("matplotlib"):
        save_plot(plot_ratings(report["ratings"]), folder / "ratings")
