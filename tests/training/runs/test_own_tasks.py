import json

import numpy as np
import pytest
from helpers import QUICK, QUICK_SELFPLAY, ROOT, SELFPLAY, as_flags, read_metrics
from stable_baselines3.common.callbacks import BaseCallback

from marblegym.agents import load
from marblegym.agents.networks.policy_file import read_policy
from marblegym.training import evaluate, sweep, train
from marblegym.training.runs.recipe_files import load_recipe

TINY = QUICK | {"steps": 512, "n_envs": 8, "evaluation.every": 256, "checkpoint_seconds": 0}
PLAIN = TINY | {"evaluation.stop_when_perfect": False}


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr("marblegym.training.runs.trainer.plot_curves", lambda *_: b"")


def weights(out, settings, recipe="solitaire", **keywords):
    train(recipe, out, overrides=settings, progress=False, trust=True, **keywords)
    return (out / "policy.safetensors").read_bytes()


class Acts(BaseCallback):
    """Calls `act(env)` at each rollout from the step `at` on, and keeps the marbles of the games that end."""

    def __init__(self, at, act):
        super().__init__()
        self.at, self.act, self.sizes = at, act, []

    def _on_rollout_start(self):
        if self.model.num_timesteps == self.at:
            self.act(self.training_env)

    def _on_step(self):
        ended = [info for info in self.locals["infos"] if "marbles_left" in info]
        self.sizes += [info["marbles_left"] + info["episode"]["l"] for info in ended]
        return True


def crash(env):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("solitaire", PLAIN),
        ("fox", TINY | {"evaluation.games": 2}),
        (SELFPLAY, QUICK_SELFPLAY | TINY | {"evaluation.games": 2}),
    ],
)
def test_a_wrapper_that_changes_nothing_gives_the_same_run(recipe, settings, tmp_path):
    wrapped = settings | {"wrappers": ["users_task:Unchanged"]}
    assert weights(tmp_path / "wrapped", wrapped, recipe) == weights(tmp_path / "bare", settings, recipe)


def test_every_kind_of_wrapper_pays_the_same_reward(tmp_path):
    names = ["Doubled", "doubled", "DoubledBatch", "doubled_batch", "DoubledVector"]
    runs = {
        weights(tmp_path / str(n), PLAIN | {"wrappers": [f"users_task:{name}"]})
        for n, name in enumerate(names)
    }
    runs.add(weights(tmp_path / "env", PLAIN | {"env": "users_task:MineDoubled-v0"}))
    assert len(runs) == 1
    assert weights(tmp_path / "bare", PLAIN) not in runs


def test_a_wrapper_can_cut_games_off(tmp_path):
    weights(tmp_path, TINY | {"wrappers": "users_task:three_steps"}, "solitaire-general")
    assert read_metrics(tmp_path)[-1]["rollout/length"] <= 3


@pytest.mark.parametrize(
    "own",
    [
        {"wrappers": ["users_task:Doubled", "users_task:DoubledBatch"]},
        {"starts": "users_task:puzzles"},
        {"env": "users_task:Mine-v0"},
    ],
)
def test_the_users_parts_need_trust_and_resume_exactly(own, tmp_path, command):
    status, _, errors = command("train", "solitaire", "--out", tmp_path / "refused", *as_flags(PLAIN | own))
    assert (status, "users_task:" in errors, "--trust" in errors) == (2, True, True)
    assert not (tmp_path / "refused").exists()
    with pytest.raises(KeyboardInterrupt):
        weights(tmp_path / "broken", PLAIN | own, callback=Acts(256, crash))
    assert (
        command(
            "train", tmp_path / "broken/config.toml", "--out", tmp_path / "broken", "--resume", "--trust"
        )[0]
        == 0
    )
    assert (tmp_path / "broken/policy.safetensors").read_bytes() == weights(tmp_path / "whole", PLAIN | own)
    assert evaluate(tmp_path / "whole")["games"] == 1


def test_an_untrusted_recipe_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    for own in ({"env": "stranger:Env-v0"}, {"wrappers": ["stranger:wrap"]}, {"starts": "stranger:starts"}):
        with pytest.raises(ValueError, match="imports and runs stranger"):
            load_recipe("solitaire", own)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"wrappers": ["users_task:inverted"]}, "changes the observations"),
        ({"wrappers": ["users_task:next_action"]}, "or the actions"),
        ({"wrappers": ["users_task:puzzles"]}, "must take an env"),
        ({"wrappers": ["users_task:nothing"]}, "has no attribute 'nothing'"),
        ({"wrappers": ["users_task:DoubledBatch", "users_task:Doubled"]}, "must come before"),
        ({"starts": "users_task:too_few"}, "asked for 8 starts, and gave 1"),
        ({"starts": "missing.txt"}, "no file missing.txt"),
        ({"env": "CartPole-v1"}, "not built on a marblegym env"),
        ({"init_from": "greedy"}, "folder of a run"),
        ({"init_from": "pretrained:fox-v2"}, "trained for Fox and Geese"),
        (
            {"init_from": "pretrained:solitaire-v1", "network.layers": [32]},
            r"has network.layers \[384, 256, 256\]",
        ),
        ({"env_options.marbles": 5, "curriculum.window": 2}, "both choose the starts"),
    ],
)
def test_mistakes_name_the_cause(own, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        weights(tmp_path, {"steps": 512, "n_envs": 8} | own)


def test_starts_from_a_file_beside_the_recipe(tmp_path):
    (tmp_path / "mine.txt").write_text("cross\nplus\n")
    (tmp_path / "mine.toml").write_text('env = "Solitaire-v0"\nsteps = 1\nstarts = "mine.txt"')
    watcher = Acts(448, crash)
    with pytest.raises(KeyboardInterrupt):
        weights(tmp_path / "run", TINY, tmp_path / "mine.toml", callback=watcher)
    assert set(watcher.sizes) == {6, 9}
    (tmp_path / "mine.txt").write_text("cross\n")
    with pytest.raises(ValueError, match="have changed since the run began"):
        weights(tmp_path / "run", TINY, tmp_path / "mine.toml", resume=True)


def test_random_starts_replace_the_curriculum(tmp_path, caplog):
    watcher, settings = Acts(-1, None), {"env_options.marbles": [4, 6]}
    weights(tmp_path, TINY | settings, "triangle15", callback=watcher)
    assert set(watcher.sizes) == {4, 5, 6}
    assert "replaces the recipe's curriculum" in caplog.text


@pytest.mark.parametrize(
    ("name", "value", "sizes"), [("marbles", (10, 11), {10, 11}), ("start", "plus", {9})]
)
def test_a_callback_changes_the_starts_and_a_resume_keeps_them(name, value, sizes, tmp_path):
    changer = Acts(64, lambda env: env.set_attr(name, value))
    whole = weights(tmp_path / "whole", PLAIN, callback=changer)
    assert (max(changer.sizes[:8]), set(changer.sizes[-20:])) == (4, sizes)
    with pytest.raises(KeyboardInterrupt):
        weights(tmp_path / "broken", PLAIN, callback=[changer, Acts(256, crash)])
    assert weights(tmp_path / "broken", PLAIN, resume=True) == whole


def test_a_callback_changes_the_opponent_or_ends_the_run(tmp_path):
    asked = []

    def opponent(observations, masks):
        asked.append(len(masks))
        return masks.argmax(axis=1)

    class Enough(Acts):
        def _on_step(self):
            return self.num_timesteps < 300

    weights(
        tmp_path,
        TINY | {"evaluation.games": 2},
        "fox",
        callback=Enough(64, lambda env: env.set_attr("opponent", opponent)),
    )
    assert sum(asked) >= 256
    assert load(tmp_path).network.policy.description.steps == 320


def test_init_from_takes_the_weights_the_shape_and_what_they_met(tmp_path):
    settings = {
        "steps": 64,
        "n_envs": 4,
        "learner.learning_rate": 1e-9,
        "init_from": "pretrained:solitaire-v1",
    }
    weights(tmp_path / "first", settings, "solitaire-general")
    weights(tmp_path / "second", settings | {"init_from": tmp_path / "first"}, "solitaire")
    about, found = read_policy(tmp_path / "second")
    np.testing.assert_allclose(
        found["scorer.1.weight"].T, load("pretrained:solitaire-v1").network.scorer.layers[1][0], atol=1e-6
    )
    assert about.network == "afterstate"
    assert set(about.met["heldout"]) >= load("pretrained:solitaire-v1").met("heldout")
    weights(
        tmp_path / "third",
        settings | {"init_from": ROOT / "tests/released/43ab662/afterstate-run"},
        "solitaire",
    )
    assert read_policy(tmp_path / "third").description.met is None  # nobody counted for that run


def test_a_finished_run_is_extended(tmp_path):
    """At a constant learning rate, that is the same as having asked for more steps at first."""
    longer = PLAIN | {"steps": 1024}
    weights(tmp_path / "run", PLAIN)
    assert weights(tmp_path / "run", longer, resume=True) == weights(tmp_path / "whole", longer)
    with pytest.raises(ValueError, match="began with steps = 1024, not 512"):
        weights(tmp_path / "run", PLAIN, resume=True)


def test_an_extended_sweep_draws_its_schedule_over_the_new_length(tmp_path):
    settings = TINY | {
        "evaluation.games": 2,
        "learner.learning_rate": 1e-3,
        "learner.final_learning_rate": 0.0,
    }
    for steps in (512, 1024):
        assert (
            sweep("fox", tmp_path, [0], overrides=settings | {"steps": steps})["runs"][0]["status"]
            == "trained"
        )
    rates = [row["train/learning_rate"] for row in read_metrics(tmp_path / "default/seed-0")[1:]]
    assert rates == pytest.approx([22 / 32e3, 6 / 32e3, 11 / 32e3, 3 / 32e3])


def test_a_zip_opponent_takes_trust(tmp_path, command):
    weights(tmp_path / "geese", TINY | {"evaluation.games": 2}, "geese")
    flags = as_flags(TINY | {"evaluation.games": 2, "env_options.opponent": tmp_path / "geese/model.zip"})
    assert "--trust" in command("train", "fox", "--out", tmp_path / "fox", *flags)[2]
    assert (
        json.loads(command("train", "fox", "--out", tmp_path / "fox", *flags, "--trust", "--json")[1])[
            "steps"
        ]
        == 512
    )
