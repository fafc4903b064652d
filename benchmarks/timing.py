"""Timing workloads in turn, so that a busy moment of the machine hits them alike."""

import importlib.metadata
import os
import platform
import statistics
import time

import psutil

ROUNDS = 9


def pin_to_one_core():
    """Call it before JAX is imported, which counts the cores. macOS cannot pin a process."""
    if hasattr(psutil.Process, "cpu_affinity"):
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[-1:])


def _rate(run, repeats):
    began = time.perf_counter()
    steps = run(repeats)
    return steps / (time.perf_counter() - began)


def rates(*runs, seconds=0.3, rounds=ROUNDS):
    """Steps per second of each workload in each round, after a warm-up."""
    repeats = []
    for run in runs:
        run(40)
        repeats.append(max(25, int(seconds * _rate(run, 40) / run(1))))
    table = [[_rate(run, count) for run, count in zip(runs, repeats, strict=True)] for _ in range(rounds)]
    return list(zip(*table, strict=True))


def cpu_seconds(job):
    began = time.process_time()
    job()
    return time.process_time() - began


def _cpu_rate(job, seconds):
    began, done = time.process_time(), 0
    while time.process_time() - began < seconds:
        done += job()
    return done / (time.process_time() - began)


def cpu_rates(*jobs, seconds=0.3, rounds=ROUNDS):
    """The same for each second of CPU time. A job takes no argument, and returns how much it did."""
    for job in jobs:
        job()
    table = [[_cpu_rate(job, seconds) for job in jobs] for _ in range(rounds)]
    return list(zip(*table, strict=True))


def print_machine(*packages):
    print(platform.platform(), f"{os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages), flush=True)


def spread(values, unit=1.0, digits=3):
    low, middle, high = (
        f"{value / unit:.{digits}g}" for value in (min(values), statistics.median(values), max(values))
    )
    return f"{middle} ({low}-{high})"


def ratios(ours, theirs):
    return [mine / other for mine, other in zip(ours, theirs, strict=True)]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
