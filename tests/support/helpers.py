import csv
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

from marblegym.envs.text.positions import read_rules

ROOT = Path(__file__).parents[2]
SOLITAIRE_CASES = json.loads((ROOT / "tests/cases/solitaire.json").read_text())
FOX_CASES = json.loads((ROOT / "tests/cases/fox_and_geese.json").read_text())
TWO_PLAYER = "marblegym/FoxAndGeese-v0"
QUICK = {"steps": 2048, "n_envs": 32, "learner.n_steps": 8, "network.layers": [32], "evaluation.every": 512}
SELFPLAY = ROOT / "tests/cases/afterstate-selfplay.toml"
QUICK_SELFPLAY = QUICK | {"selfplay.snapshot_every": 500, "selfplay.ladder": ["greedy"]}


def legal_moves(env):
    env = env.unwrapped
    return sorted(env.format_move(action) for action in np.flatnonzero(env.action_masks()))


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def as_flags(overrides):
    return [part for key, value in overrides.items() for part in ("--set", f"{key}={value}")]


def run_python(code, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=280,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def read_metrics(run):
    rows = csv.DictReader((run / "metrics.csv").read_text().splitlines())
    return [{key: float(value) for key, value in row.items() if value} for row in rows]


def solitaire_from(**typed):
    return read_rules("solitaire", typed)


def fox_and_geese_from(**typed):
    return read_rules("fox_and_geese", typed)
