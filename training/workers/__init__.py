"""Running independent jobs in this process, in local ones, or on a Ray cluster."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import loky

from marblegym.envs.support.text import whole_number
from marblegym.training.workers.on_ray import run_on_ray
from marblegym.training.workers.pool import MAX_WORKERS, Needs, Outcomes, Result, in_processes, outcome_of


def run_jobs(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    workers: int | None,
    ray: str | None = None,
    needs: Sequence[Needs] | None = None,
    folders: Sequence[Path] = (),
) -> Outcomes[Result]:
    """Each job's index with its result or its error, as they finish. A job whose worker dies is retried.

    Args:
        function: it is called once for each job.
        jobs: the arguments of each call.
        workers: local processes. With 1 the jobs run in this process, and None gives as many as fit.
        ray: the address of a Ray cluster to use in their place.
        needs: for each job; by default, one CPU.
        folders: for each job, its run's folder, which becomes its last argument. On a cluster it gets a copy.
    """
    needs = needs or [Needs()] * len(jobs)
    if ray is not None:
        return run_on_ray(function, jobs, ray, needs, folders)
    if folders:
        jobs = [(*job, folder) for job, folder in zip(jobs, folders, strict=True)]
    if workers is None:
        cpus_each = max((need.cpus for need in needs), default=1)
        workers = max(1, min(len(jobs), loky.cpu_count() // cpus_each))
    if whole_number("workers", workers, 1, MAX_WORKERS) == 1:
        return ((number, outcome_of(function, *job)) for number, job in enumerate(jobs))
    return in_processes(function, jobs, workers)
