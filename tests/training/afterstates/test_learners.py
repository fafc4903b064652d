import numpy as np
import pytest
import torch
from helpers import QUICK, QUICK_SELFPLAY, ROOT, SELFPLAY
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO

from marblegym.agents import load
from marblegym.agents.fox_and_geese.clean_wins import table_for
from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.agents.fox_and_geese.strategy import rated_moves, small_strategy
from marblegym.agents.names import load_agent
from marblegym.agents.networks.afterstate_network import afterstates_for
from marblegym.envs.fox_and_geese.env import remove_geese, scattered
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.text.positions import read_unfinished
from marblegym.training import AfterstatePolicy, load_suite, make_vec_env, train
from marblegym.training.afterstates.algorithms import Transition, td_errors
from marblegym.training.afterstates.opponent_pool import find_weak_spots
from marblegym.training.afterstates.policy import Scorer
from marblegym.training.evaluation.arena import seeds_for
from marblegym.training.sb3.muon import Muon

LOPSIDED = "GEG/GGG/GGGGG../G..F.../......./.../..."


def test_td_errors_by_hand():
    """The second action explores: it is worth 0.1 where the best is worth 0.5, and ends as expected."""

    def step(best, expected, reward, done):
        return Transition(None, None, *(np.array([value]) for value in (best, expected, reward, done)))

    steps = [step(0.4, 0.4, 0.0, False), step(0.5, 0.1, 0.1, True), step(0.2, 0.2, 0.05, False)]
    assert td_errors(steps, np.array([1.0]), 0.9, 0.5).ravel() == pytest.approx([0.05, 0.0, 0.75])
    steps[1] = step(0.5, 0.1, 1.0, True)
    assert td_errors(steps, np.array([1.0]), 0.9, 0.5)[0] == pytest.approx(0.9 * (0.5 + 0.5 * 0.9) - 0.4)


def test_ppo_refuses_to_go_on_from_a_network_that_was_fitted_to_values(tmp_path):
    train("solitaire-general", tmp_path, overrides=QUICK, progress=False)
    for run in (tmp_path, ROOT / "tests/released/43ab662/afterstate-run"):
        model = MaskablePPO.load(run / "model.zip", make_vec_env("marblegym/Solitaire-v0", 4))
        with pytest.raises(ValueError, match=r"PPO cannot go on.*init_from"):
            model.learn(64)


def test_the_reward_is_the_recipes(tmp_path):
    def paid(name, settings):
        overrides = QUICK | {"learner.easy_share": 1.0} | settings
        figures = train("solitaire-general", tmp_path / name, overrides=overrides, progress=False)
        return figures["rollout/training_return"] - figures["rollout/perfect"]

    assert paid("plain", {"shaping.near_miss": 0.0}) == pytest.approx(0, abs=1e-5)
    assert paid("default", {}) > 0.01
    assert "near_miss = 1.0" in (tmp_path / "default/config.toml").read_text()
    with pytest.raises(ValueError, match="must be 'sparse'"):
        paid("dense", {"env_options.reward": "dense"})


@pytest.mark.parametrize("features", ["basic", "extended", "pieces"])
def test_mirror_images_are_folded_only_where_the_rules_allow(features):
    for rules, folded in ((FoxAndGeese(), True), (FoxAndGeese(layout=LOPSIDED), False)):
        games, see = scattered(rules, seeds_for(0, 200)), afterstates_for(rules, features).features
        images = FoxAndGeese().transform(games, FoxAndGeese().symmetries()[1])
        assert ((see(games) == see(images)).all(axis=1) == folded).all()


def test_a_network_keeps_the_folding_that_it_learnt_with(tmp_path):
    settings = QUICK_SELFPLAY | {"env_options.layout": LOPSIDED, "steps": 256, "evaluation.games": 2}
    train(SELFPLAY, tmp_path, overrides=settings, progress=False)
    policy = MaskablePPO.load(tmp_path / "model.zip").policy
    assert isinstance(policy, AfterstatePolicy)
    assert (policy.afterstates.folds, load(tmp_path).network.afterstates.folds) == (False, False)
    policy.load_state_dict({key: value for key, value in policy.state_dict().items() if key != "unfolded"})
    assert policy.afterstates.folds


def test_the_extended_features_of_one_position():
    rules = FoxAndGeese()
    game = read_unfinished(rules, "GGG/GGG/GGGGGGG/..EF..G/G.....G/.../... geese 0")
    flags, near = np.split(afterstates_for(rules, "extended").features(game)[0][6 * 33 + 27 :], [13])
    assert flags[:2].tolist() == [1, 1]  # it can capture, and that is the egg
    pieces, empty = ("".join(map(str, half)) for half in near.reshape(2, 25))
    assert (pieces[:15], pieces[15:]) in [("011101111101000", "0" * 10), ("011101111100010", "0" * 10)]
    assert empty[15:] == "1111101110"


@given(st.integers(0, 2**32), st.sampled_from(["standard", "flock13"]))
def test_scattered_starts_are_positions_that_read_back(seed, layout):
    rules, seeds = FoxAndGeese(layout=layout), seeds_for(seed, 10)
    games = scattered(rules, seeds)
    remove_geese(games, np.arange(10) % 3, seeds)
    assert (
        np.bitwise_count(games["flock"]) + games["captured"] == np.bitwise_count(rules.start["flock"])
    ).all()
    for game in games[games["ending"] == 0]:
        assert (
            rules.masks(read_unfinished(rules, rules.notation.format_position(game)))
            == rules.masks(np.array([game]))
        ).all()


def test_weak_spots_lead_to_a_capture():
    rules = FoxAndGeese()
    spots = find_weak_spots(rules, load_agent("greedy"), rules.start, np.random.default_rng(0))
    assert (spots["captured"] > 0).any()
    assert (spots["captured"] == 0).mean() > 0.3
    assert not spots["ending"].any()


def test_the_teachers_strategy_is_closed_and_quickest():
    rules, table = FoxAndGeese(), table_for(17, True)
    strategy = small_strategy(rules, table)
    rows, after, rounds, fewest = rated_moves(rules, table, strategy.games)
    chosen = piece_keys(after) == strategy.answers[rows]
    assert set(rows[chosen]) == set(range(len(strategy.games)))
    assert (rounds[chosen] == fewest[rows[chosen]]).all()
    assert np.isin(piece_keys(rules.children(after[chosen])[2]), strategy.keys).all()


def test_imitation_teaches_the_geese(tmp_path):
    small = {
        "steps": 20_480,
        "n_envs": 128,
        "network.layers": [64],
        "learner.batch_size": 256,
        "evaluation.games": 2,
    }
    figures = train(
        "geese-taught", tmp_path, overrides=small | {"network.precision": "float32"}, progress=False
    )
    assert figures["eval/strategy"] > 0.4  # a random move is right in about one position in seven


@pytest.mark.parametrize("recipe", ["solitaire-general", "solitaire-taught"])
def test_a_learner_fits_no_position_of_the_suite_nor_a_next_one(recipe, tmp_path, monkeypatch):
    """The spy reads the board from what reaches the network while it has gradients."""
    suite, fitted, forward = load_suite("unreachable"), [], Scorer.forward
    (tmp_path / "leak.txt").write_text("\n".join(suite.states[:300].positions))

    def spy(self, features):
        if torch.is_grad_enabled():
            fitted.append(features.numpy()[:, :33] @ (1 << np.arange(33)))
        return forward(self, features)

    monkeypatch.setattr(Scorer, "forward", spy)
    train(recipe, tmp_path / "run", overrides=QUICK | {"starts": tmp_path / "leak.txt"}, progress=False)
    keys = Solitaire().canonical(np.concatenate(fitted))
    assert len(keys) > 100
    assert not np.isin(keys, np.append(suite.keys, suite.states.expand()[2].keys(symmetric=True))).any()


def test_muon_steps_equally_far_in_every_direction_and_leaves_biases_to_adam():
    torch.manual_seed(0)
    layer = torch.nn.Linear(25, 8)
    before = [values.detach().clone() for values in layer.parameters()]
    layer.weight.grad, layer.bias.grad = torch.randn(8, 25) * torch.logspace(0, 1, 8)[:, None], torch.ones(8)
    Muon(layer.parameters(), lr=0.1, weight_decay=0.0).step()
    sizes = torch.linalg.svdvals(before[0] - layer.weight.detach())
    assert 0.06 < sizes.min() <= sizes.max() < 0.125
    assert (before[1] - layer.bias).tolist() == pytest.approx([0.1] * 8, abs=1e-5)
