"""Building the tables of clean wins, and how many random openings `solve` proves."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from timing import print_header, print_row

from marblegym.agents import solve
from marblegym.envs import States, load_game

BUILD = "from marblegym.agents.fox_and_geese.clean_wins import table_for; table_for({})"


def build(pieces, kernels):
    """In a new process with an empty cache: its seconds, its peak memory, and the size of the file."""
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-c", BUILD.format(pieces)],
            env=os.environ | {"MARBLEGYM_CACHE": cache, "NUMBA_CACHE_DIR": kernels},
            stderr=subprocess.DEVNULL,
        )
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        (file,) = Path(cache).glob("*.bin")
        return f"{time.perf_counter() - began:.1f}", f"{peak:.0f}", f"{file.stat().st_size / 1e6:.0f}"


def report_tables():
    print_header("Pieces", "Seconds", "Peak MB", "MB on disk")
    with tempfile.TemporaryDirectory() as kernels:
        print_row("17, compiling too", *build(17, kernels))
        for pieces in range(17, 11, -1):
            print_row(pieces, *build(pieces, kernels))


def openings(layout, turns=4):
    """Every distinct position after that many turns."""
    states = load_game("FoxAndGeese-v0", layout=layout).start()
    for turn in range(turns):
        done = []
        while len(states):
            states = states.expand()[2]
            states = states[~states.finished]
            done.append(states[states.to_act != turn % 2])
            states = states[states.to_act == turn % 2]
        states = States.concatenate(done)
    return states[np.unique(states.keys(), return_index=True)[1]]


def report_openings():
    print_header("Start", "Openings", "Geese, by the table", "Geese, by search", "Fox", "Unknown")
    for layout in ("standard", "flock13"):
        solutions = [solve(position, layout=layout) for position in openings(layout).positions]
        counts = Counter((found["winner"], found["method"]) for found in solutions)
        kinds = ("geese", "table"), ("geese", "search"), ("fox", "search"), (None, "budget spent")
        print_row(
            f"`{layout}`",
            len(solutions),
            *(f"{counts[kind]} ({counts[kind] / len(solutions):.1%})" for kind in kinds),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tables", "openings"])
    {"tables": report_tables, "openings": report_openings}[parser.parse_args().part]()
