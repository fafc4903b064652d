import json
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import TWO_PLAYER, first_legal
from hypothesis import given
from hypothesis import strategies as st
from networks import Contrary, OwnPolicy, TwoHeads, positions, predicted, small_model
from sb3_contrib import ARS, QRDQN, TRPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO

from marblegym.agents import load, tree_search
from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.envs.core.history import History
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.training import benchmark, evaluate, exploit, make_vec_env, match, tournament
from marblegym.web.analysis import analysis

RULES, SHORT = FoxAndGeese(), {"max_cycles": 4}
WEIGHTS = np.random.default_rng(0).normal(size=(174, RULES.num_actions))


def linear(observations):
    return observations @ WEIGHTS, np.tanh(observations @ WEIGHTS[:, 0])


@pytest.fixture(scope="module")
def model():
    return small_model()


@pytest.fixture(params=["model", "policy", "module", "function"])
def network(request, model):
    return {"model": model, "policy": model.policy, "module": TwoHeads(), "function": linear}[request.param]


def test_a_network_works_wherever_an_agent_does(network):
    reports = [
        evaluate(network, "Fox-v0", games=4, options=SHORT),
        evaluate("random", "Geese-v0", opponent=network, games=4, options=SHORT),
        evaluate(load("mcts:3", guide=network), games=2, options=SHORT),
        match(network, "random", options=SHORT),
        tournament([network, "random"], 2, options=SHORT, progress=False),
        exploit(network, "fox", budget=20, progress=False),
        benchmark(network, "Fox-v0", quick=True, skip=["exploit"], options=SHORT, progress=False),
    ]
    assert [report["failures"] for report in reports] == [[]] * 7
    env = gym.make("marblegym/Geese-v0", opponent=network)
    action = env.reset(seed=0)[1]["action_mask"].argmax()
    assert not env.step(action)[2]


def test_analysis_shows_a_networks_probabilities_and_value(network):
    agent = load(network)
    shown = analysis(History(RULES), agent)
    likeliest = max(shown["moves"], key=lambda move: move["probability"])
    assert likeliest["action"] == agent.act(load_game(TWO_PLAYER).start())[0]
    assert sum(move["probability"] for move in shown["moves"]) == pytest.approx(1)
    assert np.isfinite(shown["value"])


def test_a_models_opinion_is_its_own_distribution_and_value(model):
    states = positions()
    (priors, values), inputs = (
        load(model).network.priors_and_values(*unwrap(states)),
        torch.as_tensor(states.observe()),
    )
    model.policy.set_training_mode(False)
    with torch.no_grad():
        own = model.policy.get_distribution(inputs, states.masks()).distribution.probs
        np.testing.assert_allclose(priors, own, atol=1e-6)
        np.testing.assert_allclose(values, model.policy.predict_values(inputs)[:, 0], atol=1e-6)


@pytest.mark.parametrize("policy", [OwnPolicy, Contrary])
def test_a_zip_plays_exactly_as_predict_and_disturbs_no_generator(policy, tmp_path):
    model, states = small_model(policy=policy), positions()
    model.save(tmp_path / "model.zip")

    def generators():
        return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))

    before = generators()
    agent = load(tmp_path / "model.zip", trust=True)
    assert generators() == before
    model.policy.set_training_mode(True)
    assert load(model).act(states).tolist() == agent.act(states).tolist()
    assert all(part.training for part in model.policy.modules())
    assert agent.act(states).tolist() == predicted(model, states)


@pytest.mark.parametrize("algorithm", [PPO, A2C, TRPO, DQN, QRDQN, ARS])
def test_an_unmasked_model_plays_its_prediction_and_with_a_mask_whenever_that_is_legal(algorithm, tmp_path):
    settings = {"buffer_size": 10} if "DQN" in algorithm.__name__ else {}
    settings |= {"zero_policy": False} if algorithm is ARS else {}
    model = algorithm("MlpPolicy", make_vec_env("SolitaireTriangle-v0"), seed=0, **settings)
    model.save(tmp_path / "model.zip")
    agent, states = load(tmp_path / "model.zip", trust=True, mask=True), positions("SolitaireTriangle-v0", 30)
    wanted, actions = model.predict(states.observe(), deterministic=True)[0], agent.act(states)
    legal = states.masks()[np.arange(len(states)), wanted] == 1
    assert 0 < legal.sum() < len(states)
    assert (load(tmp_path / "model.zip", trust=True).act(states) == wanted).all()
    assert (actions[legal] == wanted[legal]).all()
    states.step(actions)  # raises for an illegal one
    assert agent.network.has_values(unwrap(states)[0]) == (algorithm is not ARS)


def test_a_recurrent_model_is_refused_when_loaded(tmp_path):
    model = RecurrentPPO("MlpLstmPolicy", make_vec_env("Fox-v0"), policy_kwargs={"lstm_hidden_size": 4})
    model.save(tmp_path / "model.zip")
    for given_as in (model, model.policy, tmp_path / "model.zip"):
        with pytest.raises(ValueError, match="is recurrent"):
            load(given_as, trust=True)


def test_a_models_own_side_is_the_default(model):
    assert evaluate(model, games=2, options=SHORT)["sides"].keys() == {"fox"}
    assert exploit(model, budget=10, progress=False)["side"] == "fox"


def test_two_models_of_one_algorithm_are_numbered(model):
    report = tournament([model, small_model()], 2, options=SHORT, progress=False)
    assert report["cross_table"].keys() == {"MaskablePPO", "MaskablePPO #2"}
    with pytest.raises(ValueError, match="entered twice"):
        tournament([model, model])


@pytest.mark.slow
def test_a_class_that_cannot_be_imported_reaches_the_workers():
    class Local(OwnPolicy):
        pass

    players = [small_model(policy=Local), TwoHeads()]
    assert tournament(players, 4, workers=2, progress=False) == tournament(players, 4, progress=False)


def test_planes_reach_a_function_that_wants_them():
    shapes, planes = set(), {"observation": "planes", **SHORT}

    def watcher(observations, masks):
        shapes.add(observations.shape[1:])
        return -masks.cumsum(axis=1), np.zeros(len(masks))

    evaluate(watcher, opponent=watcher, games=2, options=planes)
    evaluate(load("mcts:2", guide=(watcher, watcher)), games=2, options=planes)
    match(watcher, "random", options=planes)
    tournament([watcher, "random"], 2, options=planes, progress=False)
    exploit(watcher, budget=10, options=planes, progress=False)
    benchmark(watcher, "Geese-v0", quick=True, options=planes, skip=["exploit"], progress=False)
    match(load(watcher, observation="planes"), first_legal, options=SHORT)
    assert shapes == {(12, 7, 7)}
    evaluate(watcher, games=2, options={"observation": "planes"})
    assert shapes == {(12, 7, 7), (3, 7, 7)}


def test_a_module_is_found_by_name_with_its_game_and_its_planes(command, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_module.py").write_text("from networks import TwoHeads\nnet = TwoHeads(3, 76)")
    report = json.loads(command("eval", "my_module:net", "--json")[1])
    assert (report["env"], report["failures"]) == ("marblegym/Solitaire-v0", [])
    assert "fails on the observations of Fox" in command("match", "my_module:net", "random")[2]


@given(st.lists(st.floats(allow_nan=False, width=32), min_size=76, max_size=76))
def test_any_logits_give_the_best_legal_action_and_a_distribution(logits):
    states = load_game("SolitaireRandom-v0").start(8, seed=0)
    agent = load(lambda seen: (np.tile(logits, (len(seen), 1)), np.zeros((len(seen), 1))))
    legal = np.where(states.masks(), np.clip(logits, -1e30, 1e30), -np.inf).astype(np.float32)
    assert (agent.act(states) == legal.argmax(axis=1)).all()
    probabilities = agent.network.priors_and_values(*unwrap(states))[0]
    np.testing.assert_allclose((probabilities * states.masks()).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (np.zeros((2, 75)), r"shape \(2, 76\)"),
        (np.full((2, 76), np.nan), "NaN"),
        ((np.zeros((2, 76)), np.zeros(3)), "values must have"),
        ((np.zeros((2, 76)), [0, np.inf]), "infinite"),
        ((np.zeros((2, 76)), "high"), "arrays of numbers"),
    ],
)
def test_a_bad_reply_names_its_fault(reply, cause):
    with pytest.raises(ValueError, match=f"bad reply: .*{cause}"):
        load(lambda observations: reply).act(load_game("Solitaire-v0").start(2))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"agent": "greedy", "guide": linear}, "only mcts"),
        ({"agent": "mcts:5", "guide": first_legal}, "cannot guide"),
        ({"agent": "mcts:5", "guide": lambda observations: linear(observations)[0]}, "cannot guide"),
        ({"agent": "greedy", "observation": "planes"}, "knows what it observes"),
        ({"agent": linear, "observation": "plains"}, "did you mean 'planes'"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        match(load(**arguments), "random")


def test_a_one_sided_guide_is_asked_only_about_its_side_and_sees_a_whole_chain():
    def geese_count(observations):
        assert not observations[:, [133, 135]].any()  # the phases in which the fox acts
        return np.zeros((len(observations), RULES.num_actions)), observations[:, :33].sum(axis=1) / 20

    guide = load(geese_count).with_evaluators(lambda own: own.changed(judges_both_sides=False))
    before = load_game(TWO_PLAYER).parse("GEG/.../.G...../F..G.../......./G.G/... geese 0")
    found, offer = tree_search(before, guide, 400), before.game.parse_move("b3-b4")
    assert found.visits[0, offer] > 1
    assert found.action_weights[0, offer] < found.action_weights.max() / 2


def test_a_network_guides_the_search_as_the_policy_that_it_copies():
    policy = load("pretrained:geese")

    def same(observations):
        logits, values = policy.network(RULES, policy.network.afterstates.decode(observations))
        return logits / max(0.25, policy.network.temperature), values

    states = positions("Geese-v0", 2)
    guided = [load("mcts:20", 0, guide=guide).act(states).tolist() for guide in (same, policy, linear)]
    assert guided[0] == guided[1] != guided[2]
