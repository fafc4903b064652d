"""Runs of our algorithms, of a user's algorithm or module, and on a user's id."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from helpers import QUICK, as_flags, read_metrics
from stable_baselines3.common.callbacks import BaseCallback

import marblegym
from marblegym.agents import load
from marblegym.agents.networks.policy_file import read_policy
from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.training import evaluate, export, make_vec_env, train
from marblegym.training.runs.assembly import assemble
from marblegym.training.runs.recipe_files import load_recipe

TINY = {"steps": 512, "n_envs": 32, "evaluation.every": 256, "checkpoint_seconds": 0}
ON_POLICY = TINY | {"learner.n_steps": 4, "network.layers": [16]}
MODULE = TINY | {"learner.n_steps": 4, "learner.algorithm": "alphazero", "learner.simulations": 2}


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr("marblegym.training.runs.trainer.plot_curves", lambda *_: b"")


def run(out, env, settings, **keywords):
    (recipe := out.parent / "mine.toml").write_text(f'env = "{env}"')
    games = {} if "Solitaire" in env else {"evaluation.games": 2, "evaluation.blunders": False}
    return train(recipe, out, overrides=games | settings, trust=True, progress=False, **keywords)


class Killed(BaseCallback):
    def _on_step(self):
        if self.num_timesteps > 300:
            raise KeyboardInterrupt
        return True


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("FoxAndHounds-v0", ON_POLICY),
        (
            "FoxAndGeese13-v0",
            ON_POLICY | {"learner.algorithm": "klent", "exploring_starts.random_share": 0.2},
        ),
        ("FoxAndHounds-v0", ON_POLICY | {"learner.algorithm": "klent"}),
        ("SolitaireTriangle-v0", ON_POLICY | {"learner.algorithm": "klent"}),
        ("FoxAndHounds-v0", ON_POLICY | MODULE | {"threads": 2, "exploring_starts.misjudged_share": 0.5}),
        ("SolitaireTriangle-v0", ON_POLICY | MODULE),
        ("SolitaireTriangle-v0", ON_POLICY | {"network.kind": "shared"}),
        ("Fox-v0", ON_POLICY | {"learner.algorithm": "sb3_contrib:MaskablePPO", "learner.n_epochs": 1}),
        pytest.param(
            "SolitaireTriangle-v0",
            TINY | {"learner.algorithm": "stable_baselines3:DQN", "learner.buffer_size": 999, "steps": 384},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_killed_run_can_be_evaluated_and_resumes_to_the_same_weights(env, settings, tmp_path):
    run(tmp_path / "whole", env, settings)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "killed", env, settings, callback=Killed())
    assert read_policy(tmp_path / "killed/latest").description.steps == 256
    assert load(tmp_path / "killed").training_task().env.endswith(env)
    run(tmp_path / "killed", env, settings, resume=True)
    assert len({read_policy(tmp_path / name).description.sha256 for name in ("whole", "killed")}) == 1
    assert not (tmp_path / "killed/latest").exists()


@pytest.mark.parametrize("algorithm", ["ppo", "klent", "alphazero"])
def test_a_runs_policy_its_zip_and_its_export_think_alike(algorithm, tmp_path):
    run(tmp_path / "run", "FoxAndGeese-v0", ON_POLICY | {"learner.algorithm": algorithm, "steps": 128})
    export(tmp_path / "run", tmp_path / "run.onnx")
    rules, games = unwrap(load_game("FoxAndGeese-v0", opening_turns=7).start(20, seed=0))
    wanted = load(tmp_path / "run/model.zip", trust=True).network.priors_and_values(rules, games)
    for stored in (load(tmp_path / "run").network, load(tmp_path / "run.onnx").network):
        assert (stored.discount, stored.stall_cost, stored.reward) == (0.99, 0.005, None)
        for own, other in zip(stored.priors_and_values(rules, games), wanted, strict=True):
            np.testing.assert_allclose(own, other, atol=1e-4)
    more = ON_POLICY | {"steps": 128, "init_from": tmp_path / "run"}
    run(tmp_path / "more", "FoxAndGeese-v0", more | {"learner.algorithm": algorithm})
    with pytest.raises(ValueError, match="different networks"):
        run(
            tmp_path / "other",
            "FoxAndGeese-v0",
            more | {"learner.algorithm": "ppo" if algorithm == "klent" else "klent"},
        )


def test_a_resumed_run_keeps_its_arithmetic(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    run(tmp_path / "whole", "FoxAndHounds-v0", ON_POLICY)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "moved", "FoxAndHounds-v0", ON_POLICY, callback=Killed())
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: True)
    run(tmp_path / "moved", "FoxAndHounds-v0", ON_POLICY, resume=True)
    assert len({read_policy(tmp_path / name).description.sha256 for name in ("whole", "moved")}) == 1


@pytest.mark.parametrize("recipe", ["fox", "hounds-zero"])
def test_runs_with_neighbouring_seeds_share_no_stream(recipe):
    streams = []
    for seed in (0, 1):
        training = assemble(load_recipe(recipe, {"seed": seed}))
        training.env.reset()
        streams.append(training.games.simulator.streams[1])
    assert not np.intersect1d(*streams).size


@pytest.mark.parametrize("key", ["learner.algorithm", "learner.policy", "callbacks"])
def test_a_users_class_takes_trust(key, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stranger.py").write_text("open('ran', 'w')")
    status, _, errors = command("train", "fox", *as_flags({key: "stranger:Mine"}))
    assert (status, "--trust" in errors, (tmp_path / "ran").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("Fox-v0", {"learner.algorithm": "users_task:Doubled"}, "no subclass"),
        ("Fox-v0", {"learner.algorithm": "stable_baselines3:A2C", "learner.gama": 1}, "learner.gamma"),
        ("FoxAndHounds-v0", {"learner.algorithm": "sb3_contrib:MaskablePPO"}, "learns one side"),
        ("SolitaireRandom-v0", {"env_options.held_out": True}, "kept for evaluation"),
    ],
)
def test_mistakes_name_the_cause(env, settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        run(tmp_path / "run", env, QUICK | settings)
    assert not (tmp_path / "run").exists()


def test_a_recipes_own_callback_adds_figures_and_keeps_its_state(tmp_path):
    settings = ON_POLICY | {"callbacks": ["users_task:CountsRollouts"]}
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run", "FoxAndHounds-v0", settings, callback=Killed())
    run(tmp_path / "run", "FoxAndHounds-v0", settings, resume=True)
    assert [row["eval/rollouts"] for row in read_metrics(tmp_path / "run")] == [0, 2, 4]


@pytest.mark.slow
def test_a_module_that_cannot_be_exported_is_refused_before_it_trains(tmp_path):
    with pytest.raises(ValueError, match="PyTorch cannot export"):
        run(tmp_path / "run", "FoxAndHounds-v0", MODULE | {"network.module": "users_task:Branching"})
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_module_with_a_mask_of_infinity_trains_and_its_weights_must_fit_by_name(tmp_path):
    settings = MODULE | {"network.module": "users_task:Attending", "steps": 128}
    run(tmp_path / "run", "FoxAndHounds-v0", settings)
    assert evaluate(tmp_path / "run", games=2)["failures"] == []
    run(
        tmp_path / "more",
        "FoxAndHounds-v0",
        settings | {"init_from": tmp_path / "run", "learner.learning_rate": 1e-9},
    )
    first, second = (read_policy(tmp_path / name).weights["layer.weight"] for name in ("run", "more"))
    np.testing.assert_allclose(first, second, atol=1e-6)
    with pytest.raises(ValueError, match=r"has the weights 'layer\.bias'"):
        run(
            tmp_path / "other",
            "FoxAndHounds-v0",
            settings | {"init_from": tmp_path / "run", "network.module": "users_task:Renamed"},
        )


def test_a_users_id_is_native_and_its_run_opens_where_it_is_not_registered(tmp_path):
    marblegym.register("MyFox-v0", "marblegym/FoxGame-v0", variant="hounds6", side="fox", opponent="greedy")
    gym.register("MyShort-v0", "marblegym.envs.solitaire.env:SolitaireEnv", max_episode_steps=1)
    try:
        short = make_vec_env("MyShort-v0", 2)
        short.reset()
        assert (type(short).__name__, short.step(short.sample_actions())[2].all()) == ("NativeVecEnv", True)
        for algorithm in ("ppo", "klent"):
            run(tmp_path / algorithm, "MyFox-v0", ON_POLICY | {"learner.algorithm": algorithm})
    finally:
        del gym.registry["MyFox-v0"], gym.registry["MyShort-v0"]
        for registry in (pettingzoo.aec_registry, pettingzoo.parallel_registry):
            registry.pop("MyFox-v0", None)
    for algorithm, sides in (("ppo", {"fox"}), ("klent", {"fox", "geese"})):
        folder = tmp_path / algorithm
        report = evaluate(folder, games=2)
        assert (report["rules"]["variant"], set(report["sides"])) == ("hounds6", sides)
        assert train(folder / "config.toml", folder, resume=True, overrides={"steps": 640})["steps"] == 640
