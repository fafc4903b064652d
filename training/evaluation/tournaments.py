"""`tournament`: a round robin in a game for two, with ratings.

It is made for a class that hands in its agents, so a broken entrant forfeits and stops nobody else. Each
ordered pair plays one series, which is one job for a worker. Reports call a game's second player the fox.
"""

import contextlib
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
from marblegym.training.evaluation.arena import ForfeitLog, disqualification, failures, one_line, warn_of
from marblegym.training.evaluation.duels import (
    PROTOCOL,
    check_even,
    is_sampled,
    opening_text,
    play_side,
    side_report,
)
from marblegym.training.evaluation.plots import can_plot, panels, plain, plot_names, save_plot
from marblegym.training.evaluation.reports import (
    Elo,
    Pairing,
    Rating,
    Standings,
    Tournament,
    describe_tournament,
    provenance,
)
from marblegym.training.evaluation.statistics import Series, fit_ratings, rounded
from marblegym.training.evaluation.task import Task, common_task, enter_task
from marblegym.training.workers import run_jobs
from marblegym.training.workers.pool import MAX_WORKERS, Needs, in_threads

FORMAT_VERSION = 1
FILES = "tournament.json", "ratings.csv", *plot_names("ratings")
MAX_PLAYERS = 64
_LONGEST_LABEL = 40  # in the plot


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
    workers = loky.cpu_count() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
    tasks, unrated = _enter(agents, Loader(trust, mask, move_seconds), env, options, workers)
    _require_two(tasks, unrated)
    games_each = games * (len(tasks) + len(unrated) - 1)
    all_series = _round_robin(tasks, games, seed, workers, ray, progress)

    for name in tasks:
        own_logs = [log for log in _forfeit_logs(all_series) if log.agent == name]
        if cause := disqualification(own_logs):
            unrated[name] = cause
    rated = [name for name in tasks if name not in unrated]
    _require_two(rated, unrated)
    rated_series = [
        series for series in all_series if series.pairing["fox"] in rated and series.pairing["geese"] in rated
    ]
    failed = failures(_forfeit_logs(rated_series))
    for name, cause in unrated.items():
        failed.append(
            {"agent": name, "forfeits": games_each, "games": games_each, "legal": None, "cause": cause}
        )

    task = tasks[rated[0]]
    report: Tournament = {
        "version": FORMAT_VERSION,
        **provenance(task.rules, PROTOCOL, start=opening_text(task)),
        "game": task.rules.name,
        "yardstick_version": YARDSTICK_VERSION,
        "seed": seed,
        "games": games,
        "opening_turns": task.opening_turns,
        **_standings(rated, rated_series),
        "series": [series.pairing for series in rated_series],
        "failures": failed,
    }
    warn_of(failed)
    return displayed(report, describe_tournament)


def _require_two(rated: Collection[str], unrated: Mapping[str, str]) -> None:
    if len(rated) < 2:
        causes = "; ".join(f"{name} forfeits: {cause}" for name, cause in unrated.items())
        raise UsageError(f"fewer than two agents can play: {causes}")


# The entrants


class _Entrant:
    """One agent as it was given, on its way into the tournament."""

    def __init__(self, given: AgentLike, trust: bool) -> None:
        self.given = given
        self.name = printable_line(str(given))  # until it is loaded
        self.is_submitted = is_named(given) and _is_submitted(given, trust)
        self.failure: str | None = None  # why it cannot play

    def fail(self, error: UsageError) -> None:
        if not self.is_submitted:
            raise error
        self.failure = one_line(str(error))


def _is_submitted(agent: AgentLike, trust: bool) -> bool:
    """Whether a failure is the entrant's. A wrong name, or a missing --trust, is the organiser's mistake."""
    is_file = os.path.exists(str(agent))  # noqa: PTH110  (`Path` raises for a very long name)
    try:
        is_users_code = load_if_ours(agent, trust) is None
    except UsageError as error:
        if isinstance(error, UntrustedError) or not is_file:
            raise
        return True
    return is_users_code or is_file


def _list_entrants(agents: Sequence[AgentLike], trust: bool) -> list[_Entrant]:
    """A folder stands for the agents in it."""
    agents_or_folders = [agents] if isinstance(agents, str | os.PathLike) else agents
    given: list[AgentLike] = []
    for agent in agents_or_folders:
        given += agents_in(agent, trust) or [agent]
    if not 2 <= len(given) <= MAX_PLAYERS:
        raise UsageError(f"a tournament needs 2 to {MAX_PLAYERS} agents, not {len(given)}")
    return [_Entrant(agent, trust) for agent in given]


def _load_entrants(entrants: list[_Entrant], loader: Loader, threads: int) -> dict[_Entrant, Agent]:
    """Those that load, under different names."""

    def load(entrant: _Entrant) -> Agent | None:
        try:
            return loader.one(entrant.given)
        except UsageError as error:
            entrant.fail(error)
            return None

    if loader.isolates:
        with ThreadPoolExecutor(threads) as pool:
            agents = list(pool.map(load, entrants))
    else:  # a user's code that runs in this process may need its main thread
        agents = [load(entrant) for entrant in entrants]
    loaded = {entrant: agent for entrant, agent in zip(entrants, agents, strict=True) if agent}
    renamed = told_apart([entrant.given for entrant in loaded], list(loaded.values()))
    for entrant, agent in zip(loaded, renamed, strict=True):
        entrant.name = agent.name
    names = [entrant.name for entrant in entrants]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"{name} is entered twice")
    return dict(zip(loaded, renamed, strict=True))


def _enter(
    agents: Sequence[AgentLike],
    loader: Loader,
    env: str | None,
    options: Mapping[str, Any] | None,
    threads: int,
) -> tuple[dict[str, Task], dict[str, str]]:
    """By name, those that can play, and the cause for each of the others."""
    entrants = _list_entrants(agents, loader.trust)
    loaded = _load_entrants(entrants, loader, threads)
    common = common_task(list(loaded.values()), env, options)
    tasks = {}
    for entrant, agent in loaded.items():
        try:
            tasks[entrant.name] = enter_task(common, agent, options)
        except UsageError as error:
            entrant.fail(error)
    causes = {entrant.name: entrant.failure for entrant in entrants if entrant.failure is not None}
    return tasks, causes


# The games and the standings


class _PlayedSeries(NamedTuple):
    pairing: Pairing
    fox_points: Array  # by opening
    forfeit_logs: list[ForfeitLog]


def _forfeit_logs(all_series: list[_PlayedSeries]) -> list[ForfeitLog]:
    return [log for series in all_series for log in series.forfeit_logs]


def _play_series(fox_task: Task, geese: Agent, games: int, seed: int) -> _PlayedSeries:
    side = fox_task.rules.players[1]
    turns = fox_task.opening_turns
    played = play_side(fox_task, geese, side, games, seed, turns)
    figures = side_report(played, side, is_sampled([played], turns))
    pairing: Pairing = {"fox": fox_task.agent.name, "geese": geese.name, **figures}
    return _PlayedSeries(pairing, played.points(side), played.forfeit_logs)


def _round_robin(
    tasks: Mapping[str, Task], games: int, seed: int, workers: int, ray: str | None, progress: bool
) -> list[_PlayedSeries]:
    pairs = list(itertools.permutations(tasks, 2))
    jobs = [(tasks[fox], tasks[geese].agent, games // 2, seed) for fox, geese in pairs]
    isolated = [task.agent for task in tasks.values() if isinstance(task.agent, IsolatedAgent)]
    if isolated and ray is None:  # each has one process, which a pool's workers could not share
        outcomes = in_threads(_play_series, jobs, workers, pairs)
    else:
        for agent in isolated:
            agent.pack()
        modules = {name: task.agent.user_modules() for name, task in tasks.items()}
        needs = [Needs(modules=modules[fox] | modules[geese]) for fox, geese in pairs]
        outcomes = run_jobs(_play_series, jobs, min(workers, len(jobs)), ray, needs)

    finished: dict[int, _PlayedSeries] = {}
    with progress_bar("tournament", len(jobs), progress) as show_progress, contextlib.closing(outcomes):
        for number, outcome in outcomes:
            if isinstance(outcome, UsageError | BrokenExecutor):
                fox, geese = pairs[number]
                raise UsageError(f"{fox} against {geese} failed: {outcome}") from outcome
            if isinstance(outcome, Exception):
                raise outcome
            finished[number] = outcome
            show_progress(len(finished), "")
    return [finished[number] for number in range(len(jobs))]


def _standings(names: list[str], all_series: list[_PlayedSeries]) -> Standings:
    results = []
    for series in all_series:
        fox = names.index(series.pairing["fox"])
        geese = names.index(series.pairing["geese"])
        results.append(Series(fox, geese, float(series.fox_points.sum()), len(series.fox_points)))
    by_opening = np.array([series.fox_points for series in all_series])
    fitted = fit_ratings(len(names), results, by_opening)
    fox_shares = {(result.fox, result.geese): result.fox_points / result.games for result in results}
    sampled = any(series.pairing["wins"]["interval"] for series in all_series)

    def with_interval(elo: float, margin: float) -> Elo:
        interval = [round(elo - margin), round(elo + margin)] if sampled else None
        return {"elo": round(elo), "interval": interval}

    def share_of_points(player: int, other: int) -> float:
        return rounded((fox_shares[player, other] + 1 - fox_shares[other, player]) / 2)

    ranking = sorted(range(len(names)), key=lambda player: -fitted.elo[player])
    ratings: list[Rating] = []
    cross_table = {}
    for player in ranking:
        name = names[player]
        ratings.append({"agent": name, **with_interval(fitted.elo[player], fitted.margins[player])})
        cross_table[name] = {
            names[other]: share_of_points(player, other) for other in ranking if other != player
        }
    return {
        "ratings": ratings,
        "fox_advantage": with_interval(fitted.fox_advantage, fitted.fox_margin),
        "cross_table": cross_table,
    }


# The files


def save_tournament(folder: Path, report: Tournament) -> None:
    table = _ratings_table(report)
    write_file(folder / "tournament.json", json.dumps(report, indent=2) + "\n")
    write_file(folder / "ratings.csv", csv_text(table))
    if can_plot():
        save_plot(_plot_ratings(report["ratings"]), folder / "ratings")


def _ratings_table(report: Tournament) -> list[list[object]]:
    names = [rating["agent"] for rating in report["ratings"]]
    causes = {failure["agent"]: failure["cause"] for failure in report["failures"]}
    figure_columns = ["elo", "low", "high", *names]
    rows: list[list[object]] = [["agent", *figure_columns, "failure"]]
    for rating in report["ratings"]:
        name = rating["agent"]
        interval = rating["interval"] or ("", "")
        shares = [report["cross_table"][name].get(other, "") for other in names]
        rows.append([name, rating["elo"], *interval, *shares, causes.get(name, "")])
    blanks = [""] * len(figure_columns)
    for name, cause in causes.items():
        if name not in names:
            rows.append([name, *blanks, cause])
    return rows


def _plot_ratings(ratings: list[Rating]) -> list[Any]:
    (axis,) = panels("Ratings with 95% intervals", 1, height=0.4 * len(ratings) + 0.8)
    labels = []
    for row, rating in enumerate(reversed(ratings)):  # row 0 is at the bottom
        margin = rating["interval"][1] - rating["elo"] if rating["interval"] else None
        axis.errorbar(rating["elo"], row, xerr=margin, fmt="oC0", capsize=4)
        labels.append(plain(rating["agent"][-_LONGEST_LABEL:]))
    axis.set_yticks(range(len(ratings)), labels)
    axis.set(xlabel="Elo", ylim=(-0.5, len(ratings) - 0.5))
    return [axis]
