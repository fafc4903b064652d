"""Running the protocol on agents, or on every seed of a method."""

import importlib.metadata
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from marblegym.agents.core.actor import Actor
from marblegym.agents.entrants import Loader
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.envs.support.blocks import displayed
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, require_new
from marblegym.envs.support.progress import progress_bar
from marblegym.envs.support.text import check_seed, one_of
from marblegym.training.evaluation.benchmark_files import FILES, describe_benchmark, save_benchmark
from marblegym.training.evaluation.common.conduct import Conduct, failures, warn_of
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.reports import Benchmark, BenchmarkEntry, BenchmarkRun
from marblegym.training.evaluation.common.subject import Subject
from marblegym.training.evaluation.comparison import across_seeds, differences, put_on_same_positions
from marblegym.training.evaluation.methods import Methods, methods_of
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

FORMAT_VERSION = 3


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


def _entry(name: str, subject: Subject, protocol: Protocol, runs: list[BenchmarkRun]) -> BenchmarkEntry:
    sides = [side for side in subject.rules.players if side in runs[0]["figures"] | runs[0]["exploit"]]
    return {
        "name": name,
        "env": subject.env,
        **provenance(subject.rules, protocol.name, sides=sides),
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
        (name, subjects, measurements(subjects[0], protocol, skipped))
        for name, subjects in methods_of(agents, Loader(trust, mask, move_seconds), env, options or {})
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
    rows = [
        _entry(
            name,
            subjects[0],
            protocol,
            [_run(one.agent, {s: next(outcomes) for s in plan}) for one in subjects],
        )
        for name, subjects, plan in entries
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
        "failures": failures(_conduct(finished[number] for number in range(len(tasks)))),
    }
    if out is not None:
        save_benchmark(Path(out), report)
    warn_of(report["failures"])
    return displayed(report, describe_benchmark)
