import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import QUICK, QUICK_SELFPLAY, SELFPLAY
from sb3_contrib import MaskablePPO

from marblegym.agents import load
from marblegym.agents.networks.afterstate_network import afterstates_for
from marblegym.envs.adapters.methods import simulator_of
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import held_out
from marblegym.training import AfterstatePolicy, evaluate, make_vec_env, train
from marblegym.training.afterstates.policy import Scorer
from marblegym.training.evaluation.arena import seeds_for
from marblegym.training.runs.assembly import assemble
from marblegym.training.runs.recipe_files import built_in_recipes, load_recipe

SMALL = {
    "n_envs": 256,
    "network.layers": [128, 64],
    "network.precision": "float32",
    "evaluation.every": 10**6,
}


def varied_games(game):
    options = {"opening_turns": 15} if game == "fox_and_geese" else {}
    simulator = simulator_of(
        gym.make_vec("marblegym/Fox-v0" if options else "marblegym/SolitaireRandom-v0", 200, **options)
    )
    simulator.reset(0)
    games = np.concatenate([simulator.games, simulator.rules.children(simulator.games)[2]])
    return simulator.rules, games[games["ending"] == 0]


@pytest.mark.parametrize("kind", ["basic", "extended"])
@pytest.mark.parametrize("game", ["solitaire", "fox_and_geese"])
def test_symmetric_positions_have_the_same_features(game, kind):
    rules, games = varied_games(game)
    features = afterstates_for(rules, kind).features
    for symmetry in rules.symmetries():
        assert (features(rules.transform(games, symmetry)) == features(games)).all()


@pytest.mark.parametrize("env_id", ["marblegym/SolitaireTriangle-v0", "marblegym/Geese-v0"])
def test_stock_maskable_ppo_trains_and_reloads_it(env_id, tmp_path):
    env = make_vec_env(env_id, 8, 0, illegal_action="raise")
    model = MaskablePPO(AfterstatePolicy, env, n_steps=8, n_epochs=1, seed=0)
    before = model.policy.scorer.head.weight.clone()
    model.learn(128).save(tmp_path / "model")
    assert (before != model.policy.scorer.head.weight).any()
    observations, masks = env.reset(), env.action_masks()
    choices = [
        m.predict(observations, deterministic=True, action_masks=masks)[0]
        for m in (model, MaskablePPO.load(tmp_path / "model"))
    ]
    assert (choices[0] == choices[1]).all()


def assert_same_inference(agent, policy):
    rules, games = varied_games(agent.network.afterstates.rules.name)
    observations, masks = rules.observe(games)
    (priors, values), inputs = agent.network.priors_and_values(rules, games), torch.as_tensor(observations)
    with torch.no_grad():
        np.testing.assert_allclose(
            priors, policy.get_distribution(inputs, masks).distribution.probs, atol=2e-3
        )
        np.testing.assert_allclose(values, policy.predict_values(inputs)[:, 0], atol=1e-4)


@pytest.mark.parametrize("name", ["solitaire", "solitaire-taught", "fox", "geese", "geese-taught"])
def test_shipped_policies_play_in_numpy_as_in_pytorch(name):
    agent = load(f"pretrained:{name}")
    about, layers = agent.network.policy.description, agent.network.scorer.layers
    env = make_vec_env("marblegym/Solitaire-v0" if "sol" in name else "marblegym/Fox-v0")
    settings = {"net_arch": [len(bias) for _, bias in layers[:-1]], "own_critic": False}
    settings |= {"temperature": about.temperature, "features": about.features}
    policy = AfterstatePolicy(env.observation_space, env.action_space, lambda _: 0.0, **settings)
    for module, (weight, bias) in zip([*policy.scorer.hidden, policy.scorer.head], layers, strict=True):
        module.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
    assert_same_inference(agent, policy)


def test_a_ppo_run_exports_its_critic(tmp_path):
    train("solitaire", tmp_path, overrides=QUICK | {"network.kind": "afterstate"}, progress=False)
    assert_same_inference(load(tmp_path), MaskablePPO.load(tmp_path / "model.zip").policy)


def test_a_guide_makes_a_small_search_strong():
    assert (
        evaluate("mcts:30:pretrained:fox+pretrained:geese", opponent="mcts:30", games=20)["score"][
            "interval"
        ][0]
        > 0.5
    )
    with pytest.raises(ValueError, match="cannot guide"):
        evaluate("mcts:30:greedy")


@pytest.mark.parametrize("recipe", [name for name in built_in_recipes() if name.startswith("solitaire")])
def test_no_start_is_held_out(recipe):
    curriculum = assemble(load_recipe(recipe)).callbacks[0]
    curriculum.marbles = 24
    assert not held_out(Solitaire(), curriculum(seeds_for(0, 5000))["marbles"]).any()


@pytest.mark.parametrize("recipe", ["solitaire-general", "solitaire-taught"])
def test_no_example_is_held_out_and_only_one_recipe_sees_the_oracle(recipe, tmp_path, monkeypatch):
    fitted, forward = [], Scorer.forward

    def spy(self, features):
        if torch.is_grad_enabled():
            fitted.append(features.numpy()[:, :33] @ (1 << np.arange(33)))
        return forward(self, features)

    monkeypatch.setattr(Scorer, "forward", spy)
    if recipe == "solitaire-general":
        monkeypatch.delattr("marblegym.agents.solitaire.oracle.load_table")
    train(recipe, tmp_path, overrides=QUICK | {"curriculum.first_marbles": 14}, progress=False)
    assert len(np.unique(np.concatenate(fitted))) > 500
    assert not held_out(Solitaire(), np.concatenate(fitted)).any()


@pytest.mark.parametrize("recipe", ["solitaire-general", "solitaire-taught"])
@pytest.mark.slow
def test_value_learning_learns_solitaire(recipe, tmp_path):
    train(recipe, tmp_path, overrides=SMALL | {"steps": 120_000, "learner.batch_size": 128}, progress=False)
    trained, greedy = (
        evaluate(agent, "SolitaireRandom-v0", options={"marbles": 8})["perfect"]
        for agent in (tmp_path, "greedy")
    )
    assert trained["interval"][0] > greedy["interval"][1]


@pytest.mark.slow
def test_self_play_learns_both_sides(tmp_path):
    settings = SMALL | {"steps": 200_000, "learner.batch_size": 128, "evaluation.games": 10}
    train(SELFPLAY, tmp_path, overrides=settings, progress=False)
    trained, untrained = (
        evaluate(agent, opponent="random", games=400)["sides"] for agent in (tmp_path, "random")
    )
    for side in ("fox", "geese"):
        assert trained[side]["wins"]["interval"][0] > untrained[side]["wins"]["interval"][1]


def test_rewards_have_the_right_sign_for_both_sides():
    learner = assemble(
        load_recipe(SELFPLAY, QUICK_SELFPLAY | {"shaping.stall": 0.01, "shaping.capture": 0.0})
    )
    (pool,), env, seen = learner.callbacks, learner.env, set()
    pool.opponents[:] = [load("random")] * len(pool.opponents)
    env.seed(0)
    env.reset()
    for _ in range(400):
        _, rewards, _, infos = env.step(env.sample_actions())
        for row, info in enumerate(infos):
            side, winner = ("geese", "fox")[row % 2], info.get("winner")
            outcome = 0 if winner is None else 1 if winner == side else -1
            assert rewards[row] == pytest.approx(outcome + (0.01 if side == "fox" else -0.01))
            seen.add((side, outcome))
    assert len(seen) == 6
