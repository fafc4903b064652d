"""A metric says itself that it is a rate, and a sweep gives it a rate's interval."""

import contextlib
import shutil

import numpy as np
import pytest
from helpers import ROOT

from marblegym.training import sweep
from marblegym.training.evaluation.statistics import Proportion, mean_interval
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.run_folder import Metrics, read_metrics
from marblegym.training.runs.sweeps import Run, write_report

OLD_SWEEP = ROOT / "tests/released/fc88542/sweep"


def final_figures(folder, seeds):
    recipe = load_recipe("hounds-zero")
    runs = [Run("default", f"seed-{seed}", recipe) for seed in seeds]
    statuses = [{"folder": f"seed-{seed}", "seed": seed, "status": "trained"} for seed in seeds]
    return write_report(folder, runs, statuses, {})["settings"]["default"]["final"]


def test_a_rate_of_any_name_gets_a_rates_interval(tmp_path):
    for seed, share in enumerate([0.0, 0.1, 0.9]):
        with contextlib.closing(Metrics(tmp_path / f"seed-{seed}", {})) as metrics:
            tested = {"eval/mine": Proportion(share, 10), "eval/done": False, "eval/wins": share}
            metrics.add_row({"steps": 1, **tested})
    final = final_figures(tmp_path, range(3))
    assert list(final) == ["steps", "eval/mine", "eval/done", "eval/wins"]
    assert final["eval/mine"]["interval"] == [0, 1]
    assert final["eval/done"]["interval"] == [0, 0.5615]
    assert final["eval/wins"]["interval"][0] < 0  # a plain number, whatever it is called
    assert "trials" not in (tmp_path / "curves.csv").read_text()


def test_flags_and_proportions_add_up_between_two_rows(tmp_path):
    with contextlib.closing(Metrics(tmp_path, {})) as metrics:
        metrics.gather({"rollout/won": [True, np.False_], "rollout/safe": Proportion(1, 1), "length": [1, 0]})
        metrics.gather({"rollout/won": [False, False], "rollout/safe": Proportion(0.5, 8), "length": [1, 1]})
        metrics.add_row({"steps": 1})
    rates = {"rollout/won": 0.25, "trials/rollout/won": 4, "rollout/safe": 0.5, "trials/rollout/safe": 8}
    assert read_metrics(tmp_path) == [{"steps": 1, "length": 0.75, **rates}]


def test_the_run_with_the_fewest_trials_limits_what_is_known():
    """The mean of two rates over 2 and 1,000,000 trials is as sure as one rate over 8."""
    _, _, high = mean_interval(np.zeros(2), np.array([2, 1_000_000]))
    assert high == pytest.approx(0.3244, abs=1e-4)


def test_the_rates_of_earlier_releases_runs_are_known(tmp_path):
    for seed, blunders in enumerate([0.0, 0.02, 0.9]):
        shutil.copytree(OLD_SWEEP / "default/seed-0", folder := tmp_path / f"seed-{seed}")
        log = f"steps,eval/blunder_rate,eval/proved,eval/truncations,eval/elo\n512,{blunders},0,0,{seed}\n"
        (folder / "metrics.csv").write_text(log)
    final = final_figures(tmp_path, range(3))
    assert final["eval/blunder_rate"]["interval"] == [0, 1]
    assert final["eval/proved"]["interval"] == [0, 0.5615]
    assert final["eval/truncations"]["interval"] == [0, 0.2425]  # 0 of the 3 times 4 games of its config
    assert final["eval/elo"]["interval"][0] < 0


@pytest.mark.slow
def test_a_sweeps_blunder_rates_and_proofs_are_rates(tmp_path):
    settings = {"env": "marblegym/FoxGame-v0", "env_options.variant": "hounds6", "evaluation.games": 4}
    settings |= {"steps": 64, "n_envs": 8, "learner.n_steps": 8, "evaluation.stop_when_proved": "geese"}
    report = sweep("hounds-zero", tmp_path, [0, 1, 2], overrides=settings, progress=False)
    final = report["settings"]["default"]["final"]
    assert final["eval/proved"] == {"mean": 0, "interval": [0, 0.5615]}
    low, high = final["eval/blunder_rate"]["interval"]
    assert 0 <= low < high <= 1
