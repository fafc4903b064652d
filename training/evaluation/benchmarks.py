"""The benchmark: a fixed protocol, run on agents or on every seed of a method."""

import importlib.metadata
import json
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.entrants import Loader, agents_in
from marblegym.agents.names import AgentLike, load_agent
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.envs.core.registry import simulator_for
from marblegym.envs.core.rules import difference
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text, require_new
from marblegym.envs.support.terminal import printable_line, progress_bar
from marblegym.envs.support.text import check_seed, one_of
from marblegym.training.evaluation.arena import ForfeitLog, failures, forfeit_log_in, warn_of
from marblegym.training.evaluation.benchmark_report import (
    FILES,
    across_seeds,
    describe_benchmark,
    differences,
    put_on_same_positions,
    save_benchmark,
    suite_figures,
    suite_positions,
)
from marblegym.training.evaluation.duels import is_sampled, play_side, side_report
from marblegym.training.evaluation.evaluate import SUITES, evaluation_for, load_suite
from marblegym.training.evaluation.exact import (
    ExactSuite,
    exact_suite,
    find_exact_suite,
    grade,
    is_counted,
    rows_of,
)
from marblegym.training.evaluation.exploits import play_exploit
from marblegym.training.evaluation.reports import (
    Benchmark,
    BenchmarkEntry,
    BenchmarkRun,
    Figure,
    Rate,
    SuitePositions,
    provenance,
)
from marblegym.training.evaluation.statistics import rate
from marblegym.training.evaluation.task import OPENING_TURNS, Request, Task, choose_task
from marblegym.training.workers import run_jobs

Methods: TypeAlias = AgentLike | Sequence["Methods"] | Mapping[str, "Methods"]
_MAX_SWEEP_BYTES = 20_000_000
_PROTOCOLS_OWN = {"marbles", "held_out", "opening_turns", "opponent"}


class Method(NamedTuple):
    """In one game."""

    name: str
    seeds: list[Task]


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


def _seated(name: str, runs: list[Agent], env: str | None, options: Mapping[str, Any]) -> Method:
    seeds = [choose_task(run, env, options) for run in runs]
    for number, (run, seed) in enumerate(zip(runs, seeds, strict=True)):
        if seed.simulator.starts:  # it learnt from random starts, and is judged from the standard one
            seeds[number] = choose_task(run, seed.rules.env_id, {**seed.rules.settings, **options})._replace(
                sides=seed.sides
            )
        if (seed.rules.settings, seed.sides) != (seeds[0].rules.settings, seeds[0].sides):
            raise UsageError(
                f"the seeds of {name} must play one game and side, but {run.name} and "
                f"{runs[0].name} differ; name an env"
            )
    return Method(name, seeds)


def _beside(name: str, runs: list[Agent], others: list[Method]) -> Iterator[Method]:
    """An agent that learnt no task is judged in the games and on the sides of those that did."""
    hosts: dict[str, Task] = {}
    for other in (method.seeds[0] for method in others):
        known = hosts.setdefault(key := repr((other.rules.name, other.rules.settings)), other)
        hosts[key] = known._replace(
            sides=[side for side in other.rules.players if side in known.sides + other.sides]
        )
    fitting = [host for host in hosts.values() if runs[0].plays(host.rules, host.sides[0])]
    for host in fitting or hosts.values():  # where none fits, its `check` says why
        seeds = (choose_task(run, host.rules.env_id, host.rules.settings) for run in runs)
        yield Method(name, [seed._replace(sides=host.sides) for seed in seeds])


def methods_of(given: Methods, loader: Loader, env: str | None, options: Mapping[str, Any]) -> list[Method]:
    groups, named = list(_groups(given, loader.trust, top=True)), dict[str, list[Agent]]()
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
        plain = choose_task(runs[0], env, {}).rules.env_id
        raise UsageError(
            f"the protocol chooses the starts and opponents, so {option} cannot be set; try {plain}"
        )
    placed = {
        name: _seated(name, runs, env, options)
        for name, runs in named.items()
        if env or runs[0].training_task()
    }
    methods = []
    for name, runs in named.items():
        if name in placed:
            methods.append(placed[name])
        elif placed:
            methods += _beside(name, runs, list(placed.values()))
        elif options or runs[0].game or not runs[0].trusted:
            methods.append(_seated(name, runs, None, options))
        else:
            games = dict.fromkeys(game for game, _ in SUITES.values())
            methods += (_seated(name, runs, game.env_id, {}) for game in games)
    return methods


# The benchmark's protocol: which measurements are made of one agent. A change needs a new version.


PARTS = ("start", "suites", "exact", "ladder", "exploit")


class Protocol(NamedTuple):
    name: str
    ladder: tuple[str, ...]
    games: int  # for each side against each rung
    budget: int  # of `exploit`
    tables: bool  # whether a game for two is played against `solver`, and large tables are built


FULL = Protocol("benchmark-v4", ("greedy", "alphabeta:2", "alphabeta:4", "alphabeta:6"), 400, 2_000_000, True)
QUICK = Protocol("benchmark-v4-quick", ("greedy", "alphabeta:2"), 40, 20_000, False)
_FROM_THE_START = 100  # games, or one where nothing is random


class Measurement(NamedTuple):
    part: str
    side: str  # or the name of a game for one
    name: str  # the suite or the opponent, or a figure of `exact`


class Outcome(NamedTuple):
    result: Figure | str  # the second is a verdict of `exploit`
    forfeit_log: list[ForfeitLog]  # of the agent and its opponents
    positions: SuitePositions | None = None


def _exact_steps(suite: ExactSuite | None, side: str, heading: str) -> Iterator[Measurement]:
    """Only the figures for which that side has positions."""
    if suite is None:
        return
    rows = rows_of(suite, side)
    if len(rows):
        yield Measurement("exact", heading, "accuracy")
    if suite.is_won[rows].any():
        yield Measurement("exact", heading, "converted")


def _steps(task: Task, protocol: Protocol, skipped: Collection[str]) -> Iterator[Measurement]:
    rules = task.rules
    suites = [
        name
        for name, (game, load) in SUITES.items()
        if type(rules) is game and not difference(load().rules, rules)
    ]
    exact = None if "exact" in skipped else find_exact_suite(rules, build=protocol.tables)
    for side in task.sides:
        task.agent.check(rules, side)
        if len(rules.players) == 1:
            yield Measurement("start", rules.name, "start")
            yield from (Measurement("suites", rules.name, name) for name in suites)
            yield from _exact_steps(exact, side, rules.name)
            return
        rivals = [("ladder", rung) for rung in protocol.ladder] + [("start", "solver")] * protocol.tables
        yield from (
            Measurement(part, side, name) for part, name in rivals if load_agent(name).plays(rules, None)
        )
        yield from (Measurement("suites", side, name) for name in suites if protocol.tables)
        yield from _exact_steps(exact, side, side)
        yield Measurement("exploit", side, "exploit")


def measurements(task: Task, protocol: Protocol, skipped: Collection[str]) -> list[Measurement]:
    return [step for step in _steps(task, protocol, skipped) if step.part not in skipped]


def _figure(share: Rate, games: int) -> Figure:
    return {"value": share["rate"], "interval": share["interval"], "games": games}


def _on_suite(task: Task, name: str, seed: int) -> Outcome:
    suite, rules = load_suite(name), task.rules
    (played,), seat = (
        evaluation_for(rules)(task, Request(seed, suite=suite))[1],
        rules.players.index(task.sides[0]),
    )
    own, met = np.flatnonzero(rules.to_act(suite.games) == seat), task.agent.met(name)
    positions = suite_positions(
        rules.winners(played.finals) == seat, None if met is None else np.isin(own, list(met))
    )
    return Outcome(suite_figures([positions])[0], played.forfeit_log, positions)


def _on_exact(task: Task, name: str, seed: int) -> Outcome:
    """Every row has the whole suite: in a small game, training meets too much of it to leave that out."""
    suite, plays_on = exact_suite(task.rules), name == "converted"
    grades, played = grade(task.agent, suite, task.sides[0], seed, plays_on)
    if plays_on:
        grades = grades.among(grades.is_won)
    successes = grades.converted if plays_on else grades.accurate
    figure = _figure(rate(successes), len(successes))
    figure["met"] = int(grades.met.sum()) if is_counted(task.agent, suite) else None
    return Outcome(figure, played.forfeit_log)


def measure(task: Task, measurement: Measurement, protocol: Protocol, seed: int) -> Outcome:
    (part, side, name), for_two = measurement, len(task.rules.players) == 2
    task = task._replace(sides=[side]) if for_two else task
    if part == "exploit":
        found, forfeit_log = play_exploit(task, None, protocol.budget, seed, progress=False)
        unbeaten = "always wins" if found["always_wins"] else "never loses"
        return Outcome(
            {True: "beaten", False: unbeaten, None: "no win found"}[found["beaten"]], [forfeit_log]
        )
    if part == "suites":
        return _on_suite(task, name, seed)
    if part == "exact":
        return _on_exact(task, name, seed)
    if for_two:
        games, turns = (protocol.games, OPENING_TURNS) if part == "ladder" else (_FROM_THE_START, 0)
        played = play_side(task, load_agent(name), side, games, seed, turns)
        figures = side_report(played, side, is_sampled([played], turns))
        return Outcome(_figure(figures["wins"], figures["games"]), played.forfeit_log)
    report, rounds = evaluation_for(task.rules)(task, Request(seed, _FROM_THE_START))
    return Outcome(_figure(report["perfect"], report["games"]), forfeit_log_in(rounds))


# Running the protocol on agents, or on every seed of a method.


FORMAT_VERSION = 3


def _forfeit_log(outcomes: Iterable[Outcome]) -> list[ForfeitLog]:
    return [forfeit_log for outcome in outcomes for forfeit_log in outcome.forfeit_log]


def _run(agent: Agent, outcomes: Mapping[Measurement, Outcome]) -> BenchmarkRun:
    seed = (
        agent.network.policy.description.seed
        if isinstance(agent, NetworkAgent) and agent.network.policy
        else None
    )
    forfeits = sum(forfeit_log.forfeits for forfeit_log in _forfeit_log(outcomes.values()))
    run: BenchmarkRun = {
        "agent": agent.name,
        "training_seed": seed,
        "forfeits": forfeits,
        "figures": {},
        "exploit": {},
        "suites": {},
    }
    for (_, side, name), (result, _, positions) in outcomes.items():
        if positions:
            run["suites"].setdefault(side, {})[name] = positions
        if isinstance(result, str):
            run["exploit"][side] = [result]
        else:
            run["figures"].setdefault(side, {})[name] = result
    return run


def _entry(name: str, task: Task, protocol: Protocol, runs: list[BenchmarkRun]) -> BenchmarkEntry:
    sides = [side for side in task.rules.players if side in runs[0]["figures"] | runs[0]["exploit"]]
    return {
        "name": name,
        "env": task.env,
        **provenance(task.rules, protocol.name, sides=sides),
        "figures": {
            side: {key: across_seeds([run["figures"][side][key] for run in runs]) for key in figures}
            for side, figures in runs[0]["figures"].items()
        },
        "exploit": {side: [run["exploit"][side][0] for run in runs] for side in runs[0]["exploit"]},
        "runs": runs,
    }


def benchmark(
    agents: Methods,
    env: str | None = None,
    *,
    out: PathLike | None = None,
    quick: bool = False,
    skip: Collection[str] = (),
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    workers: int | None = 1,
    move_seconds: float | None = None,
    trust: bool = False,
    mask: bool = False,
    progress: bool = True,
) -> Benchmark:
    """Run the fixed protocol: the standard start, the suites, `exact`, the ladder and `exploit`.

    Args:
        agents: anything that `load` takes, or a list of such. A sweep, a folder of agents or an inner list
            stands for the seeds of one method, and a dict gives methods their names.
        env: an env id; by default, where each agent was trained. Baselines join the others' games and sides.
        out: a folder for the report as JSON and Markdown, and its plot as PNG, PDF and SVG.
        quick: a small protocol of its own name, which builds no table for Fox and Geese.
        skip: parts to leave out, of "start", "suites", "exact", "ladder" and "exploit".
        seed: for the openings and the agents' random choices.
        options: the env's options.
        workers: local processes; None gives one for each core.
        move_seconds: as for `evaluate`.
        trust: allow SB3 zips, and the Python files in a folder.
        mask: as for `load`.
        progress: show a progress bar on standard error.

    Returns:
        A dict whose `entries` have `figures` by side and name, with intervals across a method's seeds.
        `differences` compares each method with the first.
    """
    protocol, seed = QUICK if quick else FULL, check_seed(seed)
    skipped = sorted({one_of("part", part, PARTS) for part in ([skip] if isinstance(skip, str) else skip)})
    if out is not None:
        require_new(*(Path(out, name) for name in FILES))
    entries = [
        (name, tasks, measurements(tasks[0], protocol, skipped))
        for name, tasks in methods_of(agents, Loader(trust, mask, move_seconds), env, options or {})
    ]
    jobs = [(one, step, protocol, seed) for _, tasks, plan in entries for one in tasks for step in plan]
    if not jobs:
        raise UsageError("that leaves nothing to measure")
    finished: dict[int, Outcome] = {}
    with progress_bar("benchmark", len(jobs), progress) as show:
        for number, outcome in run_jobs(measure, jobs, workers, None):
            if isinstance(outcome, Exception):
                raise outcome
            finished[number] = outcome
            own = [n for n, job in enumerate(jobs) if job[0] is jobs[number][0]]
            if all(
                n in finished for n in own
            ):  # a broken agent stops the benchmark before the next is judged
                failures(_forfeit_log(finished[n] for n in own))
            show(len(finished), "")
    outcomes = (finished[number] for number in range(len(jobs)))
    rows = [
        _entry(
            name,
            tasks[0],
            protocol,
            [_run(one.agent, {s: next(outcomes) for s in plan}) for one in tasks],
        )
        for name, tasks, plan in entries
    ]
    put_on_same_positions(rows)
    report: Benchmark = {
        "version": FORMAT_VERSION,
        "marblegym": importlib.metadata.version("marblegym"),
        "protocol": protocol.name,
        "seed": seed,
        "skipped": skipped,
        "entries": rows,
        "differences": list(differences(rows)),
        "failures": failures(_forfeit_log(finished[number] for number in range(len(jobs)))),
    }
    if out is not None:
        save_benchmark(Path(out), report)
    warn_of(report["failures"])
    return displayed(report, describe_benchmark)
