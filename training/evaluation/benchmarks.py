"""Running the protocol on agents, or on every seed of a sweep."""

import importlib.metadata
import json
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.names import AgentLike, load_actor, load_rivals
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.envs.core.registry import simulator_for
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text, require_new
from marblegym.envs.support.progress import progress_bar
from marblegym.envs.support.text import check_seed, one_of
from marblegym.training.evaluation.benchmark_files import FILES, save_benchmark
from marblegym.training.evaluation.by_game import SUITES
from marblegym.training.evaluation.common.conduct import Conduct, failures, warn_of
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.reports import Benchmark, BenchmarkEntry, BenchmarkRun, Figure
from marblegym.training.evaluation.common.statistics import mean_interval
from marblegym.training.evaluation.common.subject import Subject, subject_for
from marblegym.training.evaluation.protocol import (
    FULL,
    PARTS,
    QUICK,
    Measurement,
    Outcome,
    Protocol,
    measure,
    measurements,
)
from marblegym.training.workers.pool import run_jobs

FORMAT_VERSION = 1
_MAX_SWEEP_BYTES = 20_000_000
_PROTOCOLS_OWN = {"marbles", "opening_turns", "opponent"}


def _sweep_points(folder: Path) -> dict[str, list[Actor]]:
    """The runs of each point of the grid."""
    path, points = folder / "sweep.json", dict[str, list[Actor]]()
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
            points.setdefault(label, []).append(load_actor(folder / name))
    if not points:
        raise UsageError(f"no run of the sweep {folder} has finished")
    return points


def _is_sweep(agent: AgentLike) -> bool:
    return isinstance(agent, str | os.PathLike) and os.path.isfile(os.path.join(agent, "sweep.json"))  # noqa: PTH113, PTH118  (`Path` raises for a very long name)


def _groups(agents: Sequence[Any], trust: bool) -> Iterator[tuple[str, list[Actor]]]:
    """The name of each row, and its runs."""
    actors = iter(load_rivals((agent for agent in agents if not _is_sweep(agent)), trust=trust))
    for agent in agents:
        if _is_sweep(agent):
            yield from _sweep_points(Path(agent)).items()
        else:
            yield (actor := next(actors)).name, [actor]


def _subjects(runs: list[Actor], env: str | None, options: Mapping[str, Any]) -> list[list[Subject]]:
    """For each game that they are judged in."""
    first, envs = runs[0], [env]
    if env is None and not (options or first.game or first.task()) and first.always_legal:
        envs = [game.env_id for game in dict.fromkeys(game for game, _ in SUITES.values())]
    for name in _PROTOCOLS_OWN & {*options, *(simulator_for(env)[1] if env else ())}:
        plain = subject_for(first, env, {}).rules.env_id
        raise UsageError(
            f"the protocol chooses the starts and opponents, so {name} cannot be set; try {plain}"
        )
    subjects = [[subject_for(run, own, options) for run in runs] for own in envs]
    if subjects[0][0].simulator.starts:  # it learnt from random starts, and is judged from the standard one
        return [[subject_for(s.agent, s.rules.env_id, {**s.rules.settings, **options}) for s in subjects[0]]]
    return subjects


def _conduct(outcomes: Iterable[Outcome]) -> list[Conduct]:
    return [conduct for outcome in outcomes for conduct in outcome.conduct]


def _run(agent: Actor, outcomes: Mapping[Measurement, Outcome]) -> BenchmarkRun:
    seed = (
        agent.network.policy.description.seed
        if isinstance(agent, NetworkAgent) and agent.network.policy
        else None
    )
    forfeits = sum(conduct.forfeits for conduct in _conduct(outcomes.values()))
    run: BenchmarkRun = {
        "agent": agent.name,
        "training_seed": seed,
        "forfeits": forfeits,
        "figures": {},
        "exploit": {},
    }
    for (_, side, name), (result, _) in outcomes.items():
        if isinstance(result, str):
            run["exploit"][side] = [result]
        else:
            run["figures"].setdefault(side, {})[name] = result
    return run


def _across(figures: list[Figure]) -> Figure:
    if len(figures) == 1:
        return figures[0]
    games = min(figure["games"] for figure in figures)
    values = np.array([figure["value"] for figure in figures])
    mean, *interval = (round(float(number), 4) for number in mean_interval(values, games))
    whole: Figure = {"value": mean, "interval": interval, "games": games}
    if "never_met" in figures[0]:
        whole["never_met"] = all(figure["never_met"] for figure in figures)
    return whole


def _entry(name: str, subject: Subject, protocol: Protocol, runs: list[BenchmarkRun]) -> BenchmarkEntry:
    sides = [side for side in subject.rules.players if side in runs[0]["figures"] | runs[0]["exploit"]]
    return {
        "name": name,
        "env": subject.env,
        **provenance(subject.rules, protocol.name, sides=sides),
        "figures": {
            side: {key: _across([run["figures"][side][key] for run in runs]) for key in figures}
            for side, figures in runs[0]["figures"].items()
        },
        "exploit": {side: [run["exploit"][side][0] for run in runs] for side in runs[0]["exploit"]},
        "runs": runs,
    }


def benchmark(
    agents: AgentLike | Sequence[AgentLike],
    env: str | None = None,
    *,
    out: PathLike | None = None,
    quick: bool = False,
    skip: Collection[str] = (),
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    workers: int | None = 1,
    trust: bool = False,
    mask: bool = False,
    progress: bool = True,
) -> Benchmark:
    """Run the fixed protocol: the standard start, the suites, the ladder and `exploit`.

    Args:
        agents: anything that `load` takes, or the folder of a sweep, or a list of such.
        env: an env id; by default, where each agent was trained.
        out: a folder for `benchmark.json`, `benchmark.md` and `benchmark.png`.
        quick: a small protocol of its own name, which builds no table for Fox and Geese.
        skip: parts to leave out, of "start", "suites", "ladder" and "exploit". The report lists them.
        seed: for the openings and the agents' random choices.
        options: the env's options.
        workers: local processes; None gives one for each core.
        trust: as for `load`.
        mask: as for `load`.
        progress: show a progress bar on standard error.

    Returns:
        A dict whose `entries` have `figures` by side and name, with intervals across the seeds of a sweep.
    """
    protocol, seed = QUICK if quick else FULL, check_seed(seed)
    skipped = sorted({one_of("part", part, PARTS) for part in ([skip] if isinstance(skip, str) else skip)})
    if out is not None:
        require_new(*(Path(out, name) for name in FILES))
    listed = agents if isinstance(agents, Sequence) and not isinstance(agents, str) else [agents]
    entries = [
        (name, subjects, [step for step in measurements(subjects[0], protocol) if step.part not in skipped])
        for name, runs in _groups(listed, trust)
        for subjects in _subjects([run.masked() if mask else run for run in runs], env, options or {})
    ]
    tasks = [
        (one, step, protocol, seed) for _, subjects, plan in entries for one in subjects for step in plan
    ]
    if not tasks:
        raise UsageError("that leaves nothing to measure")
    finished: dict[int, Outcome] = {}
    with progress_bar("benchmark", len(tasks), progress) as show:
        for number, outcome in run_jobs(measure, tasks, workers, None):
            if isinstance(outcome, Exception):
                raise outcome
            finished[number] = outcome
            own = [n for n, task in enumerate(tasks) if task[0] is tasks[number][0]]
            if all(
                n in finished for n in own
            ):  # a broken agent stops the benchmark before the next is judged
                failures(_conduct(finished[n] for n in own))
            show(len(finished), "")
    outcomes = (finished[number] for number in range(len(tasks)))
    report: Benchmark = {
        "version": FORMAT_VERSION,
        "marblegym": importlib.metadata.version("marblegym"),
        "protocol": protocol.name,
        "seed": seed,
        "skipped": skipped,
        "entries": [
            _entry(
                name,
                subjects[0],
                protocol,
                [_run(one.agent, {s: next(outcomes) for s in plan}) for one in subjects],
            )
            for name, subjects, plan in entries
        ],
        "failures": failures(_conduct(finished[number] for number in range(len(tasks)))),
    }
    if out is not None:
        save_benchmark(Path(out), report)
    warn_of(report["failures"])
    return report
