import numpy as np
import pytest
import torch
from helpers import read_metrics

from marblegym.agents import load
from marblegym.agents.networks.policy_file import read_policy
from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.training import evaluate, export, load_suite, sweep, train
from marblegym.training.learners.alphazero import AlphaZero, Step, value_targets
from marblegym.training.learners.raw_networks import JointMlp
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.trainer import make_learner

TINY = {
    "threads": 1,
    "steps": 512,
    "n_envs": 32,
    "learner.n_steps": 4,
    "learner.simulations": 4,
    "network.layers": [16],
    "evaluation.every": 256,
}
DUEL = TINY | {"evaluation.games": 2}


def test_value_targets_by_hand():
    """A goose moves, and the fox captures twice and wins. Then a new game is cut off."""

    def step(value, reward, carry, truncated=False):
        return Step(None, None, *(np.array([number]) for number in (value, reward, carry, truncated)))

    steps = [step(0.2, 0, -1), step(0.4, 0, 1), step(0.6, 1, 0), step(0.3, 0, 0, True), step(0.1, 0, -1)]
    assert value_targets(steps, 0.5).ravel() == pytest.approx([-0.2, 0.6, 0.8, 0.3, 0.1])


@pytest.mark.parametrize("recipe", ["hounds10-zero", "geese13-zero", "solitaire-zero"])
def test_a_stopped_run_resumes_to_the_same_weights(recipe, tmp_path, monkeypatch):
    settings = (TINY if "sol" in recipe else DUEL) | {
        "checkpoint_seconds": 0,
        "threads": 2 if "hounds" in recipe else 1,
    }
    train(recipe, tmp_path / "whole", overrides=settings, progress=False)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            AlphaZero,
            "iterate",
            lambda self, iterate=AlphaZero.iterate: 1 / 0 if self.steps == 256 else iterate(self),
        )
        train(recipe, tmp_path / "broken", overrides=settings, progress=False)
    train(recipe, tmp_path / "broken", overrides=settings, resume=True, progress=False)
    assert len({read_policy(tmp_path / name).description.sha256 for name in ("whole", "broken")}) == 1


def test_the_policy_and_its_export_think_as_the_module(tmp_path):
    train("geese-zero", tmp_path / "run", overrides=DUEL, progress=False)
    export(tmp_path / "run", tmp_path / "run.onnx")
    module, states = JointMlp([174, 16, 258]), load_game("FoxAndGeese-v0", opening_turns=7).start(20, seed=0)
    module.load_state_dict(
        {name: torch.tensor(w) for name, w in read_policy(tmp_path / "run").weights.items()}
    )
    for stored in (load(tmp_path / "run"), load(tmp_path / "run.onnx")):
        assert (stored.network.discount, stored.network.stall_cost) == (0.99, 0.005)
        for own, wanted in zip(
            stored.network(*unwrap(states)), load(module).network(*unwrap(states)), strict=True
        ):
            np.testing.assert_allclose(own, wanted, atol=1e-5)
    train("geese-zero", tmp_path / "more", overrides=DUEL | {"init_from": tmp_path / "run"}, progress=False)
    with pytest.raises(ValueError, match="different networks"):
        train("geese", tmp_path / "ppo", overrides={"init_from": tmp_path / "run"}, progress=False)


@pytest.mark.slow
def test_it_learns_a_small_game_and_logs_its_blunder_rate(tmp_path):
    settings = {
        "env_options.variant": "hounds6",
        "evaluation.stop_when_proved": "fox",
        "n_envs": 256,
        "evaluation.every": 10_000,
    }
    assert (
        train("hounds-zero", tmp_path, overrides=settings | {"steps": 300_000, "threads": 1}, progress=False)[
            "eval/proved"
        ]
        == 1
    )
    assert 0 <= read_metrics(tmp_path)[-1]["eval/blunder_rate"] < 0.2
    assert (
        evaluate(tmp_path, opponent="solver", games=2, options={"opening_turns": 0})["sides"]["fox"]["wins"][
            "rate"
        ]
        == 1
    )


def test_it_fits_only_legal_actions_no_suite_position_and_asks_no_oracle(tmp_path, monkeypatch):
    suite = load_suite("unreachable")
    (tmp_path / "leak.txt").write_text("\n".join(suite.states[:300].positions))
    learner, fitted = (
        make_learner(load_recipe("solitaire-zero", TINY | {"starts": tmp_path / "leak.txt"})),
        [],
    )
    monkeypatch.delattr("marblegym.agents.solitaire.oracle.load_table")
    monkeypatch.setattr(learner, "_fit", lambda *examples: fitted.append(examples))
    learner.iterate()
    observations, masks, weights, _ = (part.numpy() for part in fitted[0])
    np.testing.assert_allclose((weights * masks).sum(axis=1), 1, atol=1e-5)
    assert 20 < len(observations) < 4 * 32
    assert not np.isin(Solitaire().canonical(observations @ (1 << np.arange(33))), suite.keys).any()


def test_it_sweeps(tmp_path):
    assert (
        sweep("hounds-zero", tmp_path, [0, 1], overrides=DUEL, workers=1, progress=False)["settings"][
            "default"
        ]["runs"]
        == 2
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"network.module": "mine:Net"}, "--trust"),
        ({"env_options.side": "fox"}, "plays both sides"),
        ({"network.kind": "afterstate"}, "needs network.kind"),
        ({"learner.clip_range": 0.3}, "it is for ppo"),
        ({"evaluation.stop_when_proved": "hounds"}, "geese"),
    ],
)
def test_mistakes_name_the_cause(settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        train("hounds-zero", tmp_path, overrides=settings)
