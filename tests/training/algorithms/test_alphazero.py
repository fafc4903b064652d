import numpy as np
import pytest
import users_task
from helpers import read_metrics

from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.training import AlphaZero, evaluate, load_suite, make_vec_env, train
from marblegym.training.algorithms.alphazero import EvaluationCache, Step, value_targets
from marblegym.training.algorithms.legal_actions import legal_actions, spread_logits
from marblegym.training.algorithms.policy import LegalLogits


def test_value_targets_by_hand():
    """A goose moves, and the fox captures twice and wins. Then a new game is cut off."""

    def step(value, reward, discount, truncated=False):
        return Step(None, None, *(np.array([number]) for number in (value, reward, discount, truncated)))

    steps = [step(0.2, 0, -1), step(0.4, 0, 1), step(0.6, 1, 0), step(0.3, 0, 0, True), step(0.1, 0, -1)]
    assert value_targets(steps, 0.5).ravel() == pytest.approx([-0.2, 0.6, 0.8, 0.3, 0.1])


@pytest.mark.slow
def test_it_learns_a_small_game_and_logs_its_blunder_rate(tmp_path):
    settings = {
        "env_options.variant": "hounds6",
        "evaluation.stop_when_proved": "fox",
        "steps": 800_000,
        "threads": 1,
        "n_envs": 256,
        "evaluation.every": 10_000,
    }
    summary = train("hounds-zero", tmp_path, overrides=settings, progress=False)
    assert summary["eval/proved"] == 1
    assert 0 <= read_metrics(tmp_path)[-1]["eval/blunder_rate"] < 0.2
    report = evaluate(tmp_path, opponent="solver", games=2, options={"opening_turns": 0})
    assert report["sides"]["fox"]["wins"]["rate"] == 1


@pytest.mark.parametrize("observation", ["flat", "planes"])
@pytest.mark.parametrize("capacity", [50, 300, 100_000])
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("SolitaireTriangle-v0", {}),
        ("FoxAndGeese-v0", {}),
        ("FoxAndGeese13-v0", {"huffing": False}),
        ("Asalto-v0", {}),
        ("FoxGame-v0", {"variant": "hare"}),
    ],
)
def test_the_cache_answers_as_the_network_does_and_asks_less(env_id, options, capacity, observation):
    rules, start = unwrap(load_game(env_id, **options).start())
    random, asked = np.random.default_rng(0), []
    weights = random.integers(1, 1000, rules.observation_high(observation).size)

    def network(games):
        asked.append(len(games))
        observations, masks = rules.observe(games, observation)
        values = observations.reshape(len(games), -1) @ weights
        legal = legal_actions(masks).numpy()
        return LegalLogits(legal, (legal + values[:, None]).astype(np.float32), values)

    cache, games, shown = EvaluationCache(rules, network, capacity), start.repeat(64), 0
    for _ in range(80):
        games = games[games["ending"] == 0]
        if not len(games):
            break
        (logits, values), expected = cache(games), network(games)
        np.testing.assert_array_equal(logits, spread_logits(*expected[:2], rules.num_actions))
        np.testing.assert_array_equal(values, expected.values)
        shown += asked.pop()
        rules.play(
            games, (rules.masks(games) * random.uniform(1, 2, (len(games), rules.num_actions))).argmax(1)
        )
    assert sum(asked) < shown or capacity < 64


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
