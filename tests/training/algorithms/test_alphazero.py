import numpy as np
import pytest
import users_task
from helpers import read_metrics

from marblegym.envs.solitaire.rules import Solitaire
from marblegym.training import AlphaZero, evaluate, load_suite, make_vec_env, train
from marblegym.training.algorithms.alphazero import Step, value_targets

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


@pytest.mark.slow
def test_it_learns_a_small_game_and_logs_its_blunder_rate(tmp_path):
    settings = {
        "env_options.variant": "hounds6",
        "evaluation.stop_when_proved": "fox",
        "n_envs": 256,
        "evaluation.every": 10_000,
    }
    assert (
        train("hounds-zero", tmp_path, overrides=settings | {"steps": 800_000, "threads": 1}, progress=False)[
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


@pytest.mark.parametrize("name", ["unreachable", "heldout"])
def test_it_fits_only_legal_actions_no_suite_position_and_asks_no_oracle(name, monkeypatch):
    suite, env = load_suite(name), make_vec_env("Solitaire-v0", 32)
    env.set_attr("start", suite.states[:300])
    model, fitted = AlphaZero("MlpPolicy", env, simulations=4, n_steps=4, seed=0), []
    monkeypatch.delattr("marblegym.agents.solitaire.oracle.load_table")
    monkeypatch.setattr(model, "_losses", lambda examples: fitted.append(examples) or [])
    model.learn(1)
    observations, legal, weights, _ = (part.numpy() for part in fitted[0])
    np.testing.assert_allclose((weights * (legal >= 0)).sum(axis=1), 1, atol=1e-5)
    assert 20 < len(observations) < 4 * 32
    assert not np.isin(Solitaire().canonical(observations @ (1 << np.arange(33))), suite.keys).any()
    assert model.met[name]


def test_it_refuses_rewards_that_its_search_does_not_know():
    env = users_task.DoubledBatch(make_vec_env("FoxGame-v0", 16, side="both", variant="hounds4"))
    with pytest.raises(ValueError, match="changes the rewards"):
        AlphaZero("MlpPolicy", env, simulations=2).learn(1)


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
