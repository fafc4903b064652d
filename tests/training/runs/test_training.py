import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import QUICK, read_metrics
from sb3_contrib import MaskablePPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from marblegym.agents import load
from marblegym.envs.adapters.methods import simulator_of
from marblegym.training import evaluate, train
from marblegym.training.runs.recipe_files import load_recipe


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "fox"
    train("fox", out, seed=3, overrides=QUICK, progress=False)
    return out


def test_a_run_folder_is_complete(run):
    assert load_recipe(run / "config.toml") == load_recipe("fox", {**QUICK, "seed": 3})
    assert json.loads((run / "versions.json").read_text())["torch"].startswith(
        torch.__version__.split("+")[0]
    )
    description = json.loads((run / "policy.json").read_text())
    assert [description[key] for key in ("env", "recipe", "seed", "steps")] == [
        "marblegym/Fox-v0",
        "fox",
        3,
        2048,
    ]
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("eval/wins")
    assert [event.step for event in logged] == [row["steps"] for row in read_metrics(run)]
    assert [event.step for event in logged] == [0, 512, 1024, 1536, 2048]
    assert (run / "curves.png").stat().st_size > 5000


def test_numpy_inference_equals_pytorchs(run):
    model, envs = MaskablePPO.load(run / "model.zip"), gym.make_vec("marblegym/Fox-v0", 64, opening_turns=10)
    observations, info = envs.reset(seed=0)
    inputs, simulator = torch.as_tensor(observations), simulator_of(envs)
    priors, values = load(run).network.priors_and_values(simulator.rules, simulator.games)
    with torch.no_grad():
        probabilities = model.policy.get_distribution(inputs, info["action_mask"]).distribution.probs
        np.testing.assert_allclose(priors, probabilities, atol=1e-5)
        np.testing.assert_allclose(values, model.policy.predict_values(inputs)[:, 0], atol=1e-5)


def test_an_existing_run_is_never_overwritten(run, tmp_path):
    before = (run / "policy.safetensors").read_bytes()
    with pytest.raises(ValueError, match="already holds a run"):
        train("fox", run, overrides=QUICK)
    assert (run / "policy.safetensors").read_bytes() == before
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(ValueError, match="not empty"):
        train("fox", tmp_path, overrides=QUICK)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize(
    "bad", [{"env_options.opponent": "nobody"}, {"device": "abacus"}, {"env_options.layout": 3}]
)
def test_a_refused_recipe_leaves_no_folder(tmp_path, bad):
    with pytest.raises(ValueError, match=r"nobody|abacus|layout"):
        train("fox", tmp_path / "run", overrides=QUICK | bad)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("Solitaire-v0", {}, "plays Fox and Geese, not Marble Solitaire"),
        ("Geese-v0", {}, "plays only the fox"),
        ("Fox-v0", {"huffing": False}, "trained with huffing True"),
    ],
)
def test_a_policy_for_another_game_is_refused_by_name(run, env, options, cause):
    with pytest.raises(ValueError, match=f"fox .*{cause}"):
        evaluate(run, env, options=options)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("policy.safetensors", b"actor", b"actar", "damaged"),
        ("policy.json", b'"version": 4', b'"version": 5', "format version 5"),
        ("policy.json", b"{", b"[", "not JSON"),
        ("policy.json", b'"flat"', b'"planes"', "do not fit"),
    ],
)
def test_a_damaged_policy_is_refused(run, tmp_path, name, old, new, cause):
    copied = shutil.copytree(run, tmp_path / "copy")
    (copied / name).write_bytes((run / name).read_bytes().replace(old, new, 1))
    with pytest.raises(ValueError, match=cause):
        load(copied)


def test_ppo_learns_a_perfect_game(tmp_path):
    small = {
        "env_options.start": "pyramid",
        "n_envs": 64,
        "network.layers": [64, 64],
        "curriculum.standard_from": 6,
    }
    summary = train("solitaire", tmp_path, overrides={**small, "steps": 150_000}, progress=False)
    assert summary["eval/perfect"] == 1
    assert evaluate(tmp_path)["games"] == evaluate(tmp_path)["grades"]["perfect"] == 1


@pytest.mark.slow
def test_ppo_learns_to_beat_random_geese(tmp_path):
    train("fox", tmp_path, overrides={"steps": 70_000, "n_envs": 128, "network.layers": [64]}, progress=False)
    trained, untrained = (
        evaluate(agent, "Fox-v0", games=400)["sides"]["fox"]["wins"] for agent in (tmp_path, "random")
    )
    assert trained["interval"][0] > untrained["interval"][1]
