"""`benchmark`: a fixed protocol, run on agents or on every seed of a method.

What the user gave is sorted into methods, each with one task for each of its seeds. The protocol lists the
measurements for a task, and each measurement of each seed is one job for a worker. benchmark_report.py
makes the outcomes comparable and shows them.
"""

import importlib.metadata
import itertools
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
from marblegym.envs.core.rules import Rules, difference
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text, require_new
from marblegym.envs.support.terminal import printable_line, progress_bar
from marblegym.envs.support.text import check_seed, one_of
from marblegym.training.evaluation.arena import ForfeitLog, failures, forfeit_logs_of, warn_of
from marblegym.training.evaluation.benchmark_report import (
    FILES,
    across_seeds,
    describe_benchmark,
    differences,
    figure_of,
    put_on_same_positions,
    save_benchmark,
    suite_figures,
    suite_positions,
)
from marblegym.training.evaluation.duels import is_sampled, play_side, side_report
from marblegym.training.evaluation.evaluate import SUITES, evaluation_for, load_suite
from marblegym.training.evaluation.exact import ExactSuite, exact_suite, find_exact_suite, grade, is_counted
from marblegym.training.evaluation.exploits import play_exploit
from marblegym.training.evaluation.reports import (
    Benchmark,
    BenchmarkEntry,
    BenchmarkRun,
    Figure,
    SuitePositions,
    provenance,
)
from marblegym.training.evaluation.statistics import rate
from marblegym.training.evaluation.task import OPENING_TURNS, Request, Task, choose_task
from marblegym.training.workers import run_jobs

FORMAT_VERSION = 3
PARTS = ("start", "suites", "exact", "ladder", "exploit")
_GAMES_FROM_THE_START = 100  # or one, where nothing is random
_SET_BY_THE_PROTOCOL = ("marbles", "held_out", "opening_turns", "opponent")
_MAX_SWEEP_BYTES = 20_000_000

Methods: TypeAlias = AgentLike | Sequence["Methods"] | Mapping[str, "Methods"]


# The protocol. A change to what it measures needs a new name.


class Protocol(NamedTuple):
    name: str
    ladder: tuple[str, ...]  # the opponents
    games: int  # for each side against each of them
    budget: int  # of `exploit`
    tables: bool  # whether a game for two is played against `solver`, and large tables are built


FULL = Protocol(
    "benchmark-v4",
    ladder=("greedy", "alphabeta:2", "alphabeta:4", "alphabeta:6"),
    games=400,
    budget=2_000_000,
    tables=True,
)
QUICK = Protocol(
    "benchmark-v4-quick", ladder=("greedy", "alphabeta:2"), games=40, budget=20_000, tables=False
)


class Measurement(NamedTuple):
    part: str  # one of PARTS
    side: str  # or the name of a game for one
    name: str  # the suite or the opponent, or a figure of `exact`


class Outcome(NamedTuple):
    result: Figure | str  # the second is a verdict of `exploit`
    forfeit_logs: list[ForfeitLog]  # of the agent and its opponents
    positions: SuitePositions | None = None


def _measurements(task: Task, protocol: Protocol, skipped: Collection[str]) -> list[Measurement]:
    rules = task.rules
    suites = _suites_for(rules)
    exact = None if "exact" in skipped else find_exact_suite(rules, build=protocol.tables)
    found = []
    for side in task.sides:
        task.agent.check(rules, side)
        if len(rules.players) == 1:
            found.append(Measurement("start", rules.name, "start"))
            found += [Measurement("suites", rules.name, name) for name in suites]
            found += [Measurement("exact", rules.name, name) for name in _exact_figures(exact, side)]
            continue
        opponents = [Measurement("ladder", side, name) for name in protocol.ladder]
        if protocol.tables:
            opponents.append(Measurement("start", side, "solver"))
        found += [opponent for opponent in opponents if load_agent(opponent.name).plays(rules, None)]
        if protocol.tables:
            found += [Measurement("suites", side, name) for name in suites]
        found += [Measurement("exact", side, name) for name in _exact_figures(exact, side)]
        found.append(Measurement("exploit", side, "exploit"))
    return [measurement for measurement in found if measurement.part not in skipped]


def _suites_for(rules: Rules) -> list[str]:
    """The stored suites that are played by these very rules."""
    names = []
    for name, (game, read_suite) in SUITES.items():
        if type(rules) is game and not difference(read_suite().rules, rules):
            names.append(name)
    return names


def _exact_figures(suite: ExactSuite | None, side: str) -> list[str]:
    """Those for which that side has positions."""
    if suite is None:
        return []
    rows = suite.rows_of(side)
    if not len(rows):
        return []
    return ["accuracy", "converted"] if suite.is_won[rows].any() else ["accuracy"]


def measure(task: Task, measurement: Measurement, protocol: Protocol, seed: int) -> Outcome:
    part, side, name = measurement
    is_for_two = len(task.rules.players) == 2
    if is_for_two:
        task = task._replace(sides=[side])
    if part == "exploit":
        return _measure_exploit(task, protocol.budget, seed)
    if part == "suites":
        return _measure_suite(task, name, seed)
    if part == "exact":
        return _measure_exact(task, name, seed)
    if part == "ladder":
        return _measure_wins(task, name, protocol.games, OPENING_TURNS, seed)
    if is_for_two:
        return _measure_wins(task, name, _GAMES_FROM_THE_START, 0, seed)
    report, game_sets = evaluation_for(task.rules)(task, Request(seed, _GAMES_FROM_THE_START))
    return Outcome(figure_of(report["perfect"], report["games"]), forfeit_logs_of(game_sets))


def _measure_wins(task: Task, opponent: str, games: int, opening_turns: int, seed: int) -> Outcome:
    side = task.sides[0]
    played = play_side(task, load_agent(opponent), side, games, seed, opening_turns)
    figures = side_report(played, side, is_sampled([played], opening_turns))
    return Outcome(figure_of(figures["wins"], figures["games"]), played.forfeit_logs)


def _measure_exploit(task: Task, budget: int, seed: int) -> Outcome:
    report, forfeit_log = play_exploit(task, None, budget, seed, progress=False)
    if report["beaten"] is None:
        verdict = "no win found"
    elif report["beaten"]:
        verdict = "beaten"
    elif report["always_wins"]:
        verdict = "always wins"
    else:
        verdict = "never loses"
    return Outcome(verdict, [forfeit_log])


def _measure_suite(task: Task, name: str, seed: int) -> Outcome:
    suite = load_suite(name)
    side = task.sides[0]
    _, game_sets = evaluation_for(task.rules)(task, Request(seed, suite=suite))
    played = game_sets[0]
    met_rows = task.agent.met(name)
    is_met = None if met_rows is None else np.isin(suite.rows_of(side), list(met_rows))
    positions = suite_positions(played.points(side) == 1, is_met)
    return Outcome(suite_figures([positions])[0], played.forfeit_logs, positions)


def _measure_exact(task: Task, name: str, seed: int) -> Outcome:
    """Every row has the whole suite: in a small game, training meets too much of it to leave that out."""
    suite = exact_suite(task.rules)
    play_on = name == "converted"
    grades, played = grade(task.agent, suite, task.sides[0], seed, play_on)
    if play_on:
        grades = grades.among(grades.is_won)
    successes = grades.converted if play_on else grades.accurate
    figure = figure_of(rate(successes), len(successes))
    figure["met"] = int(grades.met.sum()) if is_counted(task.agent, suite) else None
    return Outcome(figure, played.forfeit_logs)


# From what the user gave to methods


class _Group(NamedTuple):
    """The seeds of one method, before they are loaded."""

    name: str | None  # None if the method goes by its agents' names
    agents: list[AgentLike]


class _Method(NamedTuple):
    """In one game."""

    name: str
    tasks: list[Task]  # one for each seed


def _groups(given: Any, trust: bool) -> Iterator[_Group]:
    """A list is one method here. Only `benchmark`'s outermost list holds several."""
    if isinstance(given, Mapping):
        for name, members in given.items():
            yield _Group(str(name), _agents_within([members], trust))
    elif isinstance(given, list | tuple):
        yield _Group(None, _agents_within(given, trust))
    elif _is_sweep(given):
        yield from _sweep_groups(Path(given))
    elif files := agents_in(given, trust):
        yield _Group(str(given), files)
    else:
        yield _Group(None, [given])


def _agents_within(members: Sequence[Any], trust: bool) -> list[AgentLike]:
    agents: list[AgentLike] = []
    for member in members:
        for group in _groups(member, trust):
            agents += group.agents
    return agents


def _is_sweep(given: object) -> bool:
    if not isinstance(given, str | os.PathLike):
        return False
    # `Path` raises for a very long name.
    return os.path.isfile(os.path.join(given, "sweep.json"))  # noqa: PTH113, PTH118


def _sweep_groups(folder: Path) -> list[_Group]:
    """The runs of each point of the sweep's grid."""
    path = folder / "sweep.json"
    try:
        report = json.loads(read_text(path, _MAX_SWEEP_BYTES))
        runs = [(Path(run["folder"]), run["status"]) for run in report["runs"]]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{path} is not the report of a sweep: {error}") from None
    runs_by_point: dict[Path, list[AgentLike]] = {}
    for run, status in runs:
        if status == "failed":
            logging.getLogger("marblegym").warning("%s failed in training, so it is left out", folder / run)
            continue
        point = folder if run.parent.name == "default" else folder / run.parent
        runs_by_point.setdefault(point, []).append(folder / run)
    if not runs_by_point:
        raise UsageError(f"no run of the sweep {folder} has finished")
    return [_Group(str(point), point_runs) for point, point_runs in runs_by_point.items()]


def _load_methods(given: Methods, loader: Loader) -> dict[str, list[Agent]]:
    """Each method's seeds, by its name."""
    members = given if isinstance(given, list | tuple) else [given]
    groups = [group for member in members for group in _groups(member, loader.trust)]
    # They are loaded together, so that agents of one name are told apart.
    loaded = iter(loader.rivals([agent for group in groups for agent in group.agents]))
    agents_by_method: dict[str, list[Agent]] = {}
    for group in groups:
        if not group.agents:
            raise UsageError("a group holds no agent")
        agents = list(itertools.islice(loaded, len(group.agents)))
        agent_names = [agent.name for agent in agents]
        name = printable_line(group.name or "") or ", ".join(agent_names)
        if name in agents_by_method or len(set(agent_names)) < len(agents):
            raise UsageError(f"{name} or one of its seeds is entered twice")
        agents_by_method[name] = agents
    return agents_by_method


def _methods(given: Methods, loader: Loader, env: str | None, options: Mapping[str, Any]) -> list[_Method]:
    agents_by_method = _load_methods(given, loader)
    if not agents_by_method:
        return []
    last_agents = list(agents_by_method.values())[-1]
    _refuse_protocols_options(last_agents[0], env, options)

    with_known_game = {}
    for name, agents in agents_by_method.items():
        if env or agents[0].training_task():
            with_known_game[name] = _method_in(name, agents, env, options)
    methods = []
    for name, agents in agents_by_method.items():
        if name in with_known_game:
            methods.append(with_known_game[name])
        elif with_known_game:
            methods += _methods_beside(name, agents, with_known_game.values())
        elif options or agents[0].game or not agents[0].trusted:
            methods.append(_method_in(name, agents, None, options))
        else:  # a baseline on its own plays each game that has suites
            games = dict.fromkeys(game for game, _ in SUITES.values())
            methods += [_method_in(name, agents, game.env_id, {}) for game in games]
    return methods


def _refuse_protocols_options(agent: Agent, env: str | None, options: Mapping[str, Any]) -> None:
    chosen = set(options)
    if env:
        _, set_by_id = simulator_for(env)
        chosen.update(set_by_id)
    for option in _SET_BY_THE_PROTOCOL:
        if option in chosen:
            plain_id = choose_task(agent, env, {}).rules.env_id
            raise UsageError(
                f"the protocol chooses the starts and opponents, so {option} cannot be set; try {plain_id}"
            )


def _method_in(name: str, agents: list[Agent], env: str | None, options: Mapping[str, Any]) -> _Method:
    """In that env, or else where its seeds were trained."""
    tasks = []
    for agent in agents:
        task = choose_task(agent, env, options)
        if task.simulator.starts:  # it learnt from random starts, and is measured from the standard one
            standard = choose_task(agent, task.rules.env_id, {**task.rules.settings, **options})
            task = standard._replace(sides=task.sides)
        tasks.append(task)
        if task.rules.settings != tasks[0].rules.settings or task.sides != tasks[0].sides:
            raise UsageError(
                f"the seeds of {name} must play one game and side, but {agent.name} and "
                f"{agents[0].name} differ; name an env"
            )
    return _Method(name, tasks)


def _methods_beside(name: str, agents: list[Agent], others: Iterable[_Method]) -> list[_Method]:
    """An agent that learnt no task plays the games and the sides of those that did."""
    rules_by_key: dict[str, Rules] = {}
    sides_by_key: dict[str, set[str]] = {}
    for other in others:
        task = other.tasks[0]
        key = repr((task.rules.name, task.rules.settings))
        rules_by_key.setdefault(key, task.rules)
        sides_by_key.setdefault(key, set()).update(task.sides)
    games = []
    for key, rules in rules_by_key.items():
        games.append((rules, [side for side in rules.players if side in sides_by_key[key]]))

    playable = [(rules, sides) for rules, sides in games if agents[0].plays(rules, sides[0])]
    methods = []
    for rules, sides in playable or games:  # where it can play none, its `check` says why
        tasks = [choose_task(agent, rules.env_id, rules.settings)._replace(sides=sides) for agent in agents]
        methods.append(_Method(name, tasks))
    return methods


# Running it


class _Run(NamedTuple):
    """One seed of one method."""

    task: Task
    measurements: list[Measurement]
    outcomes: dict[Measurement, Outcome]  # filled in as its jobs finish

    def forfeit_logs(self) -> list[ForfeitLog]:
        return [log for measurement in self.measurements for log in self.outcomes[measurement].forfeit_logs]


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
    protocol = QUICK if quick else FULL
    seed = check_seed(seed)
    if isinstance(skip, str):
        skip = [skip]
    skipped = sorted({one_of("part", part, PARTS) for part in skip})
    if out is not None:
        require_new(*(Path(out, name) for name in FILES))

    runs_by_method = []
    all_runs = []
    for method in _methods(agents, Loader(trust, mask, move_seconds), env, options or {}):
        measurements = _measurements(method.tasks[0], protocol, skipped)
        runs = [_Run(task, measurements, {}) for task in method.tasks]
        runs_by_method.append((method.name, runs))
        all_runs += runs
    _measure_all(all_runs, protocol, seed, workers, progress)

    entries = [_entry(name, runs, protocol) for name, runs in runs_by_method]
    put_on_same_positions(entries)
    report: Benchmark = {
        "version": FORMAT_VERSION,
        "marblegym": importlib.metadata.version("marblegym"),
        "protocol": protocol.name,
        "seed": seed,
        "skipped": skipped,
        "entries": entries,
        "differences": list(differences(entries)),
        "failures": failures(log for run in all_runs for log in run.forfeit_logs()),
    }
    if out is not None:
        save_benchmark(Path(out), report)
    warn_of(report["failures"])
    return displayed(report, describe_benchmark)


def _measure_all(
    runs: list[_Run], protocol: Protocol, seed: int, workers: int | None, progress: bool
) -> None:
    """Fill in the runs' outcomes."""
    planned = [(run, measurement) for run in runs for measurement in run.measurements]
    if not planned:
        raise UsageError("that leaves nothing to measure")
    jobs = [(run.task, measurement, protocol, seed) for run, measurement in planned]
    finished = 0
    with progress_bar("benchmark", len(jobs), progress) as show_progress:
        for number, outcome in run_jobs(measure, jobs, workers):
            if isinstance(outcome, Exception):
                raise outcome
            run, measurement = planned[number]
            run.outcomes[measurement] = outcome
            if len(run.outcomes) == len(run.measurements):
                failures(run.forfeit_logs())  # raises now, and not at the end, for an agent that never moved
            finished += 1
            show_progress(finished, "")


def _training_seed(agent: Agent) -> int | None:
    if isinstance(agent, NetworkAgent) and agent.network.policy:
        seed: int | None = agent.network.policy.description.seed
        return seed
    return None


def _run_report(run: _Run) -> BenchmarkRun:
    report: BenchmarkRun = {
        "agent": run.task.agent.name,
        "training_seed": _training_seed(run.task.agent),
        "forfeits": sum(log.forfeits for log in run.forfeit_logs()),
        "figures": {},
        "exploit": {},
        "suites": {},
    }
    for measurement in run.measurements:
        _, side, name = measurement
        outcome = run.outcomes[measurement]
        if outcome.positions:
            report["suites"].setdefault(side, {})[name] = outcome.positions
        if isinstance(outcome.result, str):
            report["exploit"][side] = [outcome.result]
        else:
            report["figures"].setdefault(side, {})[name] = outcome.result
    return report


def _entry(name: str, runs: list[_Run], protocol: Protocol) -> BenchmarkEntry:
    task = runs[0].task
    reports = [_run_report(run) for run in runs]
    first = reports[0]
    sides = [side for side in task.rules.players if side in first["figures"] or side in first["exploit"]]
    figures: dict[str, dict[str, Figure]] = {}
    for side, columns in first["figures"].items():
        figures[side] = {}
        for column in columns:
            figures[side][column] = across_seeds([report["figures"][side][column] for report in reports])
    return {
        "name": name,
        "env": task.env,
        **provenance(task.rules, protocol.name, sides=sides),
        "figures": figures,
        "exploit": {side: [report["exploit"][side][0] for report in reports] for side in first["exploit"]},
        "runs": reports,
    }
