"""Solving the games of Fox and Hounds, refusing a large game, and writing a data set."""

import os
import tempfile
import time
from pathlib import Path

from scaling import resident_megabytes
from timing import print_header, print_row

from marblegym.agents import Oracle
from marblegym.envs import UsageError, load_game
from marblegym.training import dataset


def solve(variant):
    try:
        Oracle(load_game("FoxGame-v0", variant=variant))
    except UsageError:
        return ", refused"
    return ""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MARBLEGYM_CACHE"] = folder
        solve("hounds6")  # compiles
        Oracle()
        print_header("Job", "Seconds", "Peak MB so far")
        for variant in ("hounds8", "traditional13", "hounds10"):
            began, note = time.perf_counter(), solve(variant)
            print_row(
                f"`{variant}`{note}", f"{time.perf_counter() - began:.2g}", f"{resident_megabytes():.0f}"
            )
        for name in ("data.npz", "data.jsonl"):
            began = time.perf_counter()
            dataset("Solitaire-v0", 1_000_000, Path(folder, name))
            print_row(
                f"1,000,000 positions of `Solitaire-v0`, `{name}`", f"{time.perf_counter() - began:.2g}", ""
            )
