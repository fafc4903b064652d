"""A user's model is evaluated on the task that it learnt, and plays as it did there."""

import copy
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT
from networks import positions, predicted, small_model
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import VecNormalize

from marblegym.agents import load
from marblegym.training import BrokenAgentWarning, evaluate, export, make_vec_env

A3 = {"empty": "a3", "goal": "a3"}


def through_sb3(env_id, **options):
    return env_util.make_vec_env(env_id, env_kwargs=options)


def every_route(model, folder):
    model.save(folder / "model.zip")
    return [
        model,
        model.policy,
        MaskablePPO.load(folder / "model.zip"),
        load(folder / "model.zip", trust=True),
    ]


@pytest.mark.parametrize("make", [make_vec_env, through_sb3])
@pytest.mark.parametrize(
    ("name", "options", "task"),
    [
        ("SolitaireTriangle", A3, {"board": "triangle15", "start": "o/oo/.oo/oooo/ooooo", "goal": "a3"}),
        ("Solitaire", {"marbles": (3, 4)}, {"start": "random starts of 3 to 4 marbles"}),
        ("SolitaireRandom", {}, {"goal": "d4"}),
        ("Geese", {"max_cycles": 5}, {"sides": ["geese"]}),
        ("Fox13", {"max_cycles": 5}, {"sides": ["fox"]}),
    ],
)
def test_a_model_remembers_its_task_by_every_route(make, name, options, task, tmp_path):
    model = MaskablePPO("MlpPolicy", make(f"marblegym/{name}-v0", **options), n_steps=64, seed=0)
    reports = [evaluate(agent, games=20) | {"agent": ""} for agent in every_route(model, tmp_path)]
    assert reports == reports[:1] * 4
    assert reports[0]["env"] == f"marblegym/{name}-v0"
    assert task.items() <= reports[0]["task"].items()


def test_an_exported_file_remembers_it_too(tmp_path):
    model = MaskablePPO("MlpPolicy", make_vec_env("SolitaireTriangle-v0", goal="a3", marbles=4), n_steps=64)
    export(model, tmp_path / "model.onnx")
    assert evaluate(tmp_path / "model.onnx")["task"] == evaluate(model)["task"]


def test_another_goal_takes_an_option():
    model = MaskablePPO("MlpPolicy", make_vec_env("SolitaireTriangle-v0", **A3), n_steps=64)
    with pytest.raises(ValueError, match="was trained with goal a3, not a1"):
        evaluate(model, "SolitaireTriangle-v0")
    assert evaluate(model, "SolitaireTriangle-v0", options={"goal": "a1"})["task"]["goal"] == "a1"


def test_a_zip_of_an_earlier_release_is_evaluated_on_its_side(tmp_path):
    stored = ROOT / "tests/released/fc88542/sweep/default/seed-0/model.zip"
    for path in (stored, shutil.copyfile(stored, tmp_path / "alone.zip")):
        assert list(evaluate(load(path, trust=True), games=2)["sides"]) == ["fox"]


def test_normalized_observations_reach_the_buffer_whole():
    model = small_model(VecNormalize(make_vec_env("Fox-v0", 4, 0)), "MlpPolicy")
    assert (model.rollout_buffer.observations % 1).any()


def test_a_model_loads_with_either_kind_of_env(tmp_path):
    envs = [make_vec_env("Fox-v0"), through_sb3("marblegym/Fox-v0")]
    for saved_with, loaded_with in (envs, envs[::-1]):
        MaskablePPO("MlpPolicy", saved_with, n_steps=64).save(tmp_path / "model.zip")
        assert MaskablePPO.load(tmp_path / "model.zip", loaded_with).learn(64).num_timesteps == 64


def test_a_normalized_model_brings_its_scales_or_is_refused(tmp_path):
    env = VecNormalize(make_vec_env("Fox-v0", 4, 0, max_episode_steps=3))
    states, path = positions(), tmp_path / "model.zip"
    model = small_model(env)
    model.save(path)
    env.save(tmp_path / "scales")
    wanted = predicted(model, states, rescale=env.normalize_obs)
    assert wanted != predicted(model, states)
    restored = MaskablePPO.load(path, VecNormalize.load(tmp_path / "scales", make_vec_env("Fox-v0")))
    for whole in (model, restored):
        assert copy.deepcopy(load(whole)).act(states).tolist() == wanted
    for bare in (
        path,
        model.policy,
        MaskablePPO.load(path),
        MaskablePPO.load(path).policy,
        MaskablePPO.load(path, make_vec_env("Fox-v0")),
        MaskablePPO.load(path, VecNormalize(make_vec_env("Fox-v0"))),
    ):
        with pytest.raises(ValueError, match="does not hold the scales"):
            export(bare, tmp_path / "model.onnx", trust=True)
    assert not (tmp_path / "model.onnx").exists()


def test_other_rescaling_is_refused_and_normalized_rewards_are_not(tmp_path):
    with pytest.raises(ValueError, match="rescaled observations"):
        load(small_model(gym.wrappers.NormalizeObservation(gym.make("marblegym/Fox-v0")), "MlpPolicy"))
    model, states = small_model(VecNormalize(make_vec_env("Fox-v0", 4, 0), norm_obs=False)), positions()
    for agent in every_route(model, tmp_path):
        assert load(agent).act(states).tolist() == predicted(model, states)


@pytest.mark.slow
def test_a_model_without_masks_fails_here_as_it_does_in_the_env(tmp_path, command):
    model = DQN("MlpPolicy", make_vec_env("SolitaireTriangle-v0", marbles=(4, 9)), buffer_size=10, seed=0)
    model.save(tmp_path / "dqn.zip")
    export(model, tmp_path / "dqn.onnx")
    for agent in (model, tmp_path / "dqn.onnx"):
        with pytest.warns(BrokenAgentWarning, match="mask=True"):
            assert evaluate(agent, games=200)["failures"][0]["forfeits"] > 190
        assert evaluate(load(agent, mask=True), games=200)["failures"] == []
    words = "eval", tmp_path / "dqn.zip", "--trust", "--games", 200, "--json"
    assert command(*words)[0] == 1
    assert json.loads(command(*words, "--mask")[1])["failures"] == []


def test_as_an_opponent_it_makes_the_step_raise():
    model = DQN("MlpPolicy", make_vec_env("Fox-v0"), buffer_size=10, seed=0)
    env = gym.make("marblegym/Geese-v0", opponent=model)
    with pytest.raises(ValueError, match="is illegal"):
        env.step(np.argmax(env.reset()[1]["action_mask"]))
