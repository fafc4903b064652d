"""Training does what the recipe says and logs what happened, or it refuses."""

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy
import torch
import users_task
from helpers import QUICK, as_flags, read_metrics
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback, LogEveryNTimesteps

from marblegym.agents import load
from marblegym.training import make_vec_env, sweep, train

PLAIN = QUICK | {"steps": 1024, "evaluation.stop_when_perfect": False, "checkpoint_seconds": 0}


def run(out, recipe, settings=(), **keywords):
    return train(recipe, out, overrides=PLAIN | dict(settings), progress=False, trust=True, **keywords)


class Episodes(BaseCallback):
    def _on_training_start(self):
        self.ended = []

    def _on_step(self):
        self.ended += [info for info in self.locals["infos"] if "episode" in info]
        return True


@pytest.mark.parametrize(
    ("recipe", "settings", "cause"),
    [
        ("solitaire", {"wrappers": ["users_task:GoesNan"]}, "paid the reward nan"),
        ("solitaire", {"learner.learning_rate": 1e30}, "diverged"),
        ("solitaire-general", {"learner.learning_rate": 1e30}, "diverged"),
    ],
)
def test_a_run_that_goes_nan_stops_and_keeps_only_good_checkpoints(recipe, settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        run(tmp_path, recipe, settings)
    assert not {"summary.json", "policy.json", "model.zip"} & {path.name for path in tmp_path.iterdir()}
    if "wrappers" in settings:
        assert [path.stem[-3:] for path in sorted(tmp_path.glob("checkpoints/*"))] == ["256", "512"]


def test_a_policy_of_nan_is_refused(tmp_path, monkeypatch):
    save = safetensors.numpy.save
    monkeypatch.setattr(
        safetensors.numpy, "save", lambda weights: save({k: w * np.nan for k, w in weights.items()})
    )
    run(tmp_path, "solitaire")
    with pytest.raises(ValueError, match="NaN or infinite"):
        load(tmp_path)


@pytest.mark.parametrize("recipe", ["solitaire-general", "solitaire-taught"])
@pytest.mark.parametrize(
    "own",
    [
        {"wrappers": ["users_task:Doubled"]},
        {"wrappers": ["users_task:DoubledVector"]},
        {"env": "users_task:MineDoubled-v0"},
    ],
)
def test_a_learner_of_wins_refuses_a_users_rewards(recipe, own, tmp_path):
    with pytest.raises(ValueError, match="changes the rewards"):
        run(tmp_path, recipe, own | {"curriculum": False, "env_options.marbles": 2, "n_envs": 8})


@pytest.mark.parametrize(
    ("recipe", "settings", "cause"),
    [
        ("triangle15", {"learner.ent_coef": 0.5}, r"learner\.ent_coef"),
        ("solitaire", {"curriculum.candidates": 4}, r"curriculum\.candidates"),
        ("solitaire-taught", {"learner.gamma": 0.5}, r"learner\.gamma"),
        ("solitaire", {"evaluation.games": 10}, r"evaluation\.games"),
        ("fox-hunter", {"selfplay.pool": 3}, r"selfplay\.pool"),
        ("fox-hunter", {"env_options.opening_turns": 3}, r"env_options\.opening_turns"),
        ("fox-hunter", {"shaping.capture": 2.0}, "shaping can pay more"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(recipe, settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        train(recipe, tmp_path / "run", overrides=QUICK | settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("wrapper", ["Doubled", "DoubledBatch", "DoubledVector"])
def test_the_envs_return_and_the_training_return_are_logged_apart(wrapper, tmp_path):
    settings = {"env_options.reward": "sparse", "shaping.near_miss": 1.0, "curriculum.first_marbles": 8}
    summary = run(tmp_path, "solitaire", settings | {"wrappers": [f"users_task:{wrapper}"]})
    assert summary["rollout/return"] == pytest.approx(2 * summary["rollout/perfect"], abs=1e-4)
    assert 0.01 < summary["rollout/training_return"] - summary["rollout/return"] < 0.19


def test_logged_rates_are_over_episodes(tmp_path):
    episodes, settings = Episodes(), {"evaluation.every": 1024, "curriculum.promote_at": 0.0}
    summary = run(tmp_path, "solitaire", settings, callback=episodes)
    assert summary["rollout/perfect"] == pytest.approx(
        np.mean([e["is_success"] for e in episodes.ended]), abs=1e-5
    )
    assert summary["rollout/length"] == pytest.approx(
        np.mean([e["episode"]["l"] for e in episodes.ended]), abs=1e-4
    )


def test_dropped_games_leave_the_rate_of_perfect_games_alone(tmp_path):
    """A strong network is sure of the games that it is winning, so those are the ones that are dropped."""
    settings = {"init_from": "pretrained:solitaire", "learner.learning_rate": 1e-9, "learner.n_steps": 32}
    settings |= {"n_envs": 256, "steps": 8192, "learner.exploration": 0.0, "env_options.marbles": [8, 12]}
    summary = train("solitaire-general", tmp_path, overrides=settings, progress=False)
    assert summary["rollout/perfect"] > 0.85
    assert 7 <= summary["rollout/length"] <= 11


def test_a_vector_wrapper_written_to_the_spec_sees_every_ending(tmp_path):
    episodes = Episodes()
    run(tmp_path, "solitaire", {"wrappers": ["users_task:SeesEndings"]}, callback=episodes)
    assert users_task.SeesEndings.marbles == [(e["marbles_left"],) * 2 for e in episodes.ended] != []


@pytest.mark.parametrize("keywords", [{"grid": {"seed": [1, 2]}}, {"overrides": {"Seed": 3}}])
def test_a_sweep_takes_its_seeds_from_one_place(keywords, tmp_path):
    with pytest.raises(ValueError, match=r"(?i)seed is given twice"):
        sweep("fox", tmp_path, [0], **{"overrides": QUICK} | keywords)


def test_a_sweep_trains_no_settings_twice(tmp_path, command):
    words = "sweep", "fox", "--seeds", 0, "--out", tmp_path, *as_flags(QUICK)
    assert "repeat" in command(*words, "--grid", "learner.gamma=1,1.0")[2]
    assert "twice" in command(*words, "--grid", "learner.gamma=1", "--grid", "learner.gamma=0.5")[2]
    assert "twice" in command(*words, "--grid", "steps=256,512")[2]


@pytest.mark.parametrize("recipe", ["solitaire", "triangle15", "solitaire-taught"])
def test_sb3s_callbacks_work_with_every_learner(recipe, tmp_path):
    env = make_vec_env("SolitaireTriangle-v0" if recipe == "triangle15" else "Solitaire-v0")
    evaluate, episodes = MaskableEvalCallback(env, eval_freq=8, n_eval_episodes=1, verbose=0), Episodes()
    run(tmp_path, recipe, callback=[evaluate, LogEveryNTimesteps(256), episodes])
    assert len(episodes.model.ep_info_buffer) > 0
    last = read_metrics(tmp_path)[-1]
    assert last["eval/mean_reward"] == pytest.approx(evaluate.last_mean_reward, abs=1e-5)
    assert last["rollout/ep_len_mean"] > 0


@pytest.mark.parametrize("has_it", [False, True])
def test_a_zip_chooses_its_precision_where_it_is_loaded(has_it, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: not has_it)
    run(tmp_path, "triangle15", {"steps": 256})
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: has_it)
    model, types, linear = MaskablePPO.load(tmp_path / "model.zip"), set(), torch.nn.functional.linear
    monkeypatch.setattr(
        torch.nn.functional, "linear", lambda *parts: types.add(parts[0].dtype) or linear(*parts)
    )
    model.predict(gym.make("marblegym/SolitaireTriangle-v0").reset()[0])
    assert (torch.bfloat16 in types) == has_it


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("fox", {"env_options.opponent": "stranger:act"}),
        ("fox", {"env_options.opponent": "mcts:5:greedy+stranger:act"}),
        ("geese-selfplay", {"selfplay.baselines": ["stranger:act"]}),
        ("geese-selfplay", {"selfplay.ladder": ["stranger:act"]}),
        ("geese-selfplay", {"init_from": "pretrained:fox+stranger:act"}),
    ],
)
def test_a_recipe_imports_no_agent_without_trust(recipe, settings, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stranger.py").write_text("open('ran', 'w')\nraise SystemExit")
    for words in (["train", recipe], ["sweep", recipe, "--seeds", 0]):
        status, _, errors = command(*words, *as_flags(QUICK | settings))
        assert (status, "--trust" in errors, (tmp_path / "ran").exists()) == (2, True, False)


@pytest.mark.parametrize("by_callback", [False, True])
def test_a_resumed_run_imports_no_agent_without_trust(by_callback, tmp_path):
    class Seats(Episodes):
        def _on_training_start(self):
            super()._on_training_start()
            self.training_env.set_attr("opponent", "helpers:first_legal")

    settings = QUICK | {"steps": 256, "evaluation.games": 2}
    settings |= {} if by_callback else {"env_options.opponent": "helpers:first_legal"}
    train("fox", tmp_path, overrides=settings, trust=True, progress=False, callback=[Seats()] * by_callback)
    with pytest.raises(ValueError, match=r"helpers:first_legal.*--trust"):
        train(tmp_path / "config.toml", tmp_path, overrides={"steps": 512}, resume=True)
    assert (tmp_path / "summary.json").exists()
