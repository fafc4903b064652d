"""Training, judging and exporting reach the fox games through the shared code."""

import gymnasium as gym
import pytest
from helpers import QUICK
from sb3_contrib import MaskablePPO

from marblegym.training import benchmark, evaluate, export, make_vec_env, tournament, train


def test_a_model_remembers_its_variant_and_its_side(tmp_path):
    env = make_vec_env("marblegym/FoxGame-v0", 4, 0, variant="traditional15", side="geese")
    MaskablePPO("MlpPolicy", env, n_steps=16).learn(64).save(tmp_path / "model.zip")
    model = MaskablePPO.load(tmp_path / "model.zip")
    report = evaluate(model, games=2)
    assert (report["rules"]["variant"], list(report["sides"])) == ("traditional15", ["geese"])
    with pytest.raises(ValueError, match="trained with variant traditional15"):
        evaluate(model, "FoxGame-v0", games=2)


@pytest.mark.parametrize("wrappers", [[], ["gymnasium.wrappers:OrderEnforcing"]])
def test_a_run_is_exported_and_benchmarked(wrappers, tmp_path):
    train("hounds", tmp_path / "run", overrides=QUICK | {"wrappers": wrappers}, trust=True, progress=False)
    export(tmp_path / "run", tmp_path / "run.onnx")
    entries = benchmark([tmp_path / "run", tmp_path / "run.onnx"], quick=True, progress=False)["entries"]
    assert entries[0]["figures"] == entries[1]["figures"]
    assert entries[0]["figures"].keys() == {"geese"}


def test_a_tournament_and_a_vector_env():
    report = tournament(["random", "solver"], 20, env="FoxAndHounds-v0", progress=False)
    assert report["ratings"][0]["agent"] == "solver"
    envs = gym.make_vec("marblegym/Halatafl-v0", 8, side="geese", opponent="alphabeta:2")
    assert envs.reset(seed=0)[1]["action_mask"].sum(axis=1).tolist() == [13] * 8


@pytest.mark.parametrize(
    ("words", "typed"), [(["fox", "--option", "variant=hounds4"], "c4-b3"), (["fox-game"], "c3-c4")]
)
def test_the_terminal(words, typed, command, monkeypatch):
    lines = iter([typed, "hint", "quit"])
    monkeypatch.setattr("builtins.input", lambda *_: next(lines))
    status, output, _ = command("play", *words)
    assert (status, "Hint: " in output) == (0, True)
