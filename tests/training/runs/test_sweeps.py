import csv
import itertools
import json
import shutil

import numpy as np
import pytest
from helpers import QUICK, ROOT, as_flags, read_metrics

from marblegym.training import sweep
from marblegym.training.evaluation.statistics import mean_interval
from marblegym.training.workers import run_jobs

TINY = QUICK | {"evaluation.games": 10}


@pytest.mark.parametrize(("count", "quantile"), [(2, 12.706), (10, 2.262), (14, 2.160), (31, 2.042)])
def test_students_interval(count, quantile):
    samples = np.arange(count) ** 2.0
    mean, _, high = mean_interval(samples)
    assert high - mean == pytest.approx(quantile * samples.std(ddof=1) / count**0.5, rel=1e-3)


def test_a_sweep_survives_a_failure_and_skips_what_is_finished(command, tmp_path):
    arguments = [
        "sweep",
        "fox",
        "--seeds",
        0,
        1,
        "--grid",
        "env_options.opponent=greedy,nobody",
        "--out",
        tmp_path,
    ]
    arguments += ["--workers", 1, *as_flags(TINY)]
    status, out, _ = command(*arguments)
    assert status == 1
    assert "2 trained, 2 failed" in out
    assert "unknown agent 'nobody'" in out
    report = json.loads(command(*arguments, "--json")[1])
    assert [run["status"] for run in report["runs"]] == ["skipped", "skipped", "failed", "failed"]
    finals = [json.loads(path.read_text())["eval/wins"] for path in tmp_path.glob("*/*/summary.json")]
    assert report["settings"]["env_options.opponent=greedy"]["final"]["eval/wins"]["mean"] == pytest.approx(
        np.mean(finals)
    )
    assert (tmp_path / "curves.png").exists()
    assert "it began with" in command(*arguments, "--set", "learner.gamma=0.5")[2]


def test_a_sweep_gives_tidy_curves_from_step_0_and_lines_for_baselines(tmp_path):
    settings = TINY | {"steps": 1024, "env_options.opponent": "greedy"}
    grid = {"learner.gamma": [0.9, 0.99]}
    report = sweep(
        "fox", tmp_path, [0, 1], grid=grid, overrides=settings, baselines=["alphabeta:4", "random"]
    )
    rows = list(csv.DictReader((tmp_path / "curves.csv").read_text().splitlines()))
    for label, seed in itertools.product(report["settings"], (0, 1)):
        own = [
            row
            for row in rows
            if (row["settings"], row["seed"], row["metric"]) == (label, str(seed), "eval/wins")
        ]
        metrics = read_metrics(tmp_path / label / f"seed-{seed}")
        assert [int(row["steps"]) for row in own] == [0, 512, 1024]
        assert [float(row["value"]) for row in own] == [row["eval/wins"] for row in metrics]
    strong, weak = (own["learner.gamma=0.9"]["eval/wins"] for own in report["baselines"].values())
    assert strong > 0.7 > 0.4 > weak
    assert "<!-- alphabeta:4 -->" in (tmp_path / "curves.svg").read_text()
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_an_earlier_releases_sweep_does_not_replace_the_users_own_figure(tmp_path):
    shutil.copytree(ROOT / "tests/released/fc88542/sweep", out := tmp_path / "sweep")
    (out / "curves.pdf").write_text("mine")
    with pytest.raises(ValueError, match=r"curves\.pdf exists already"):
        sweep(out / "default/seed-0/config.toml", out, [0, 1])


def test_a_task_that_kills_its_process_harms_no_other():
    outcomes = dict(
        run_jobs(eval, [("1 + 1",), ("__import__('os')._exit(1)",), ("1 / 0",), ("2 + 2",)], 2, None)
    )
    assert (outcomes[0], outcomes[3]) == (2, 4)
    assert [type(outcomes[number]).__name__ for number in (1, 2)] == [
        "TerminatedWorkerError",
        "ZeroDivisionError",
    ]
