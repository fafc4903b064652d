import gymnasium as gym
import numpy as np
import pytest
import torch
from fox_reference import SMALL, Reference
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO

from marblegym.agents import Oracle, load, tree_search
from marblegym.agents.core.evaluator import softmax
from marblegym.agents.search import tree
from marblegym.envs import States, UsageError, load_game
from marblegym.training import evaluate, export, train

METHODS = pytest.mark.parametrize("method", ["gumbel", "puct"])


def every_position(game):
    layers = [game.start()]
    while len(children := layers[-1].expand()[2]):
        layers.append(children[np.unique(children.keys(), return_index=True)[1]])
    return States.concatenate(layers)


def blank(game):
    return lambda seen: (np.zeros((len(seen), game.num_actions)), np.zeros(len(seen)))


def oracle_network(states, knows_actions):
    """It looks the observations up among those of `states`."""
    oracle, rows = Oracle(states.game), {seen.tobytes(): row for row, seen in enumerate(states.observe())}
    logits, values = 5 * knows_actions * np.nan_to_num(oracle.action_values(states)), oracle.values(states)

    def network(observations):
        found = [rows[seen.tobytes()] for seen in observations]
        return logits[found], values[found]

    return network


def blunders(states, actions):
    oracle, playing = Oracle(states.game), ~states.finished
    return int(
        (oracle.action_values(states)[np.arange(len(states)), actions] < oracle.values(states))[playing].sum()
    )


@METHODS
@pytest.mark.parametrize(
    ("env", "options", "simulations"),
    [("FoxGame-v0", {"variant": "hounds4"}, 500), ("SolitaireTriangle-v0", {}, 20_000)],
)
@pytest.mark.parametrize("network", [blank, lambda game: None], ids=["blank", "playouts"])
def test_without_knowledge_enough_simulations_play_perfectly(env, options, simulations, network, method):
    game = load_game(env, **options)
    states = every_position(game)[5 :: 1 if options else 61]
    assert blunders(states, tree_search(states, blank(game), 1).actions) > 0
    found = tree_search(states, network(game), simulations, seed=0, method=method)
    assert blunders(states, found.actions) == 0
    assert (found.values == 1).any()
    assert Oracle(game).winnable(states)[found.values == 1].all()


@METHODS
@pytest.mark.parametrize("simulations", [2, 16, 100])
def test_with_the_oracle_as_its_network_it_never_blunders_even_in_chains(simulations, method):
    reference = Reference(SMALL)
    states = load_game("FoxGame-v0", variant=SMALL).parse([reference.text(at) for at in CHAINS_AND_ALL])
    some = states[::11]
    assert any("chain" in text for text in some.positions)
    assert (
        blunders(some, tree_search(some, oracle_network(states, True), simulations, method=method).actions)
        == 0
    )


def test_the_oracles_values_alone_are_enough():
    states = every_position(load_game("FoxGame-v0", variant="hounds6"))
    assert blunders(states, tree_search(states, oracle_network(states, False), 32).actions) == 0


CHAINS_AND_ALL = list(Reference(SMALL).solve(Reference(SMALL).start))


@given(
    st.integers(0, 99),
    st.integers(1, 40),
    st.sampled_from(["gumbel", "puct"]),
    st.sampled_from(["Asalto-v0", "FoxAndGeese-v0"]),
)
def test_the_result_is_a_policy_over_the_legal_actions(seed, simulations, method, env):
    states = load_game(env, opening_turns=8).start(5, seed=seed)
    found, again = (
        tree_search(states, None, simulations, seed=seed, explore=True, method=method) for _ in range(2)
    )
    assert all((one == other).all() for one, other in zip(found, again, strict=True))
    states.step(found.actions)
    np.testing.assert_allclose((found.action_weights * states.masks()).sum(axis=1), 1, atol=1e-5)
    assert ((found.visits * states.masks()).sum(axis=1) == simulations)[np.abs(found.values) < 1].all()


def test_exploring_samples_the_network_where_nothing_is_better():
    game = load_game("Solitaire-v0")
    legal, logits = np.flatnonzero(game.start().masks()), np.zeros(76)
    logits[legal] = np.log([0.1, 0.2, 0.3, 0.4])
    found = tree_search(
        game.start(4000),
        lambda seen: (np.tile(logits, (len(seen), 1)), np.zeros(len(seen))),
        4,
        seed=0,
        explore=True,
    )
    assert np.bincount(found.actions)[legal] / 4000 == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.03)
    assert found.action_weights[0, legal] == pytest.approx([0.1, 0.2, 0.3, 0.4])


def test_splitting_a_large_request_changes_nothing_and_a_turn_limit_is_no_result(monkeypatch):
    states = load_game("FoxAndGeese-v0", opening_turns=5, max_cycles=3).start(9, seed=0)
    whole = tree_search(states, "pretrained:geese", 20)
    monkeypatch.setattr("marblegym.agents.search.simulations.NODES_AT_ONCE", 50)
    assert (tree_search(states, "pretrained:geese", 20).action_weights == whole.action_weights).all()
    assert (whole.visits.sum(axis=1) == 20).all()
    assert whole.values.all()


@pytest.mark.parametrize(
    ("network", "simulations", "cause"),
    [
        (lambda seen: (np.zeros((len(seen), 7)), np.zeros(len(seen))), 4, r"shape \(2, 76\)"),
        (lambda seen: (np.zeros((len(seen), 76)), np.full(len(seen), np.nan)), 4, "NaN"),
        (lambda seen: np.zeros((len(seen), 76)), 4, "cannot guide"),
        ("greedy", 4, "cannot guide"),
        ("pretrained:geese", 4, "plays Fox and Geese"),
        (None, 10**6, "1 to 100,000"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_the_cause(network, simulations, cause):
    with pytest.raises(UsageError, match=cause):
        tree_search(load_game("Solitaire-v0").start(2), network, simulations)


def test_the_agent_searches_solitaire_and_the_fox_games():
    assert evaluate("mcts:8:pretrained:solitaire", "SolitaireRandom-v0", games=50)["perfect"]["rate"] == 1
    agent = load("mcts:300", guide=blank(load_game("FoxGame-v0", variant="hounds4")))
    report = evaluate(agent, "FoxGame-v0", games=20, options={"variant": "hounds4", "opening_turns": 1})
    assert report["sides"]["geese"]["blunders"]["count"] == 0


@pytest.mark.parametrize("seed", [None, 5])
def test_playouts_find_the_same_for_a_position_alone_and_on_every_call(seed):
    states = load_game("FoxAndHounds-v0", opening_turns=8).start(6, seed=0)
    together = tree_search(states, None, 16, seed=seed)
    for row in range(len(states)):
        alone = tree_search(states[row], None, 16, seed=seed)
        for column, own in zip(together, alone, strict=True):
            np.testing.assert_array_equal(column[row], own[0])


def test_playouts_vary_with_the_seed_and_when_they_explore():
    states = load_game("FoxAndHounds-v0", opening_turns=8).start(20, seed=0)
    first, second = (tree_search(states, None, 1, seed=seed).values for seed in (1, 2))
    assert (first != second).any()
    first, second = (tree_search(states, None, 8, explore=True).action_weights for _ in range(2))
    assert (first != second).any()


def some_logits(seen):
    return np.sin(seen @ np.arange(33 * 76).reshape(33, 76))


PROBABILITIES = {
    "of all actions": lambda seen, masks: softmax(some_logits(seen)),
    "of the legal ones": lambda seen, masks: softmax(np.where(masks, some_logits(seen), -np.inf)),
    "masked afterwards": lambda seen, masks: masks * softmax(some_logits(seen)),
    "rounded": lambda seen, masks: torch.tensor(softmax(some_logits(seen))).bfloat16(),
}


@pytest.mark.parametrize("kind", PROBABILITIES)
def test_a_search_refuses_probabilities_which_play_alone(kind):
    def network(seen, masks):
        return PROBABILITIES[kind](seen, masks), np.zeros(len(seen))

    start = load_game("Solitaire-v0").start()
    start.step(load(network).act(start))
    with pytest.raises(UsageError, match="gives probabilities"):
        tree_search(start, network, 4)
    with pytest.raises(UsageError, match="gives probabilities"):
        load("mcts:4", guide=network).act(start)


def test_a_module_that_ends_in_a_softmax_is_refused():
    class Network(torch.nn.Module):
        def forward(self, seen):
            return torch.zeros(len(seen), 76).softmax(dim=1), torch.zeros(len(seen))

    with pytest.raises(UsageError, match="gives probabilities"):
        tree_search(load_game("Solitaire-v0").start(), Network(), 4)


@pytest.mark.parametrize("logit", [0.0, 0.01, 0.25])
def test_small_logits_are_not_taken_for_probabilities(logit):
    start = load_game("Solitaire-v0").start()
    found = tree_search(start, lambda seen: (np.full((len(seen), 76), logit), np.zeros(len(seen))), 4)
    assert found.action_weights.max() == pytest.approx(0.25)


def critic(function, reward, gamma=1.0):
    return load(function).with_evaluators(lambda own: own.changed(reward=reward, gamma=gamma))


@pytest.mark.parametrize("gamma", [1.0, 0.97])
@pytest.mark.parametrize("reward", ["dense", "sparse"])
def test_the_exact_returns_of_solitaire_guide_as_the_oracles_values_do(reward, gamma):
    states = every_position(load_game("SolitaireTriangle-v0"))
    jump_reward, returns = (reward == "dense") / 13, {}
    parents, _, children = states.expand()
    seen = [row.tobytes() for row in states.observe()]
    for parent, child, won in zip(
        parents[::-1], children.observe()[::-1], children.rewards[::-1, 0], strict=True
    ):
        earned = jump_reward + won + gamma * returns.get(child.tobytes(), 0)
        returns[seen[parent]] = max(earned, returns.get(seen[parent], 0))

    def network(observations):
        values = np.array([returns.get(row.tobytes(), 0) for row in observations])
        return np.zeros((len(observations), 36)), values

    some, settings = states[::7], {"seed": 0, "explore": True}
    found = tree_search(some, critic(network, reward, gamma), 4, **settings)
    wanted = tree_search(some, oracle_network(states, False), 4, **settings)
    np.testing.assert_allclose(found.values, wanted.values, atol=1e-3)


@pytest.mark.parametrize("known", [{"reward": "dense"}, {"judges_both_sides": False}], ids=["new", "earlier"])
def test_a_critic_does_not_talk_its_policy_out_of_a_win(known):
    states = every_position(load_game("SolitaireTriangle-v0"))
    knowing = oracle_network(states, True)

    def network(observations):
        logits, values = knowing(observations)
        return logits / 5, 1 - values

    guide = load(network).with_evaluators(lambda own: own.changed(**known))
    agent, now = load("mcts:4", guide=guide), states.game.start()
    while not now.finished[0]:
        now = now.step(agent.act(now))
    assert now.rewards[0, 0] == 1


def test_a_model_keeps_its_rewards_in_a_zip(tmp_path):
    model = MaskablePPO("MlpPolicy", gym.make("marblegym/Solitaire-v0"), gamma=0.9, seed=0)
    model.save(tmp_path / "model.zip")
    for network in (load(model).network, load(tmp_path / "model.zip", trust=True).network):
        assert (network.reward, network.gamma) == ("dense", 0.9)


@pytest.mark.slow
def test_a_default_solitaire_run_and_its_export_win_with_a_search_too(tmp_path):
    train("solitaire", tmp_path / "run", progress=False)
    export(tmp_path / "run", tmp_path / "run.onnx")
    for name in ("run", "run.onnx"):
        assert load(tmp_path / name).network.reward == "dense"
        for simulations in (2, 4, 16):
            assert evaluate(f"mcts:{simulations}:{tmp_path / name}", games=1)["perfect"]["rate"] == 1


def test_values_on_another_scale_are_refused():
    game = load_game("FoxAndGeese-v0")
    with pytest.raises(UsageError, match="reward='points'"):
        tree_search(game.start(), critic(blank(game), "points"), 4)
    with pytest.raises(UsageError, match="the value 7"):
        tree_search(game.start(), lambda seen: (blank(game)(seen)[0], np.full(len(seen), 7)), 4)


def test_wide_trees_are_searched_in_parts_that_hold_few_edges(monkeypatch):
    states = load_game("Asalto-v0", opening_turns=20).start(60, seed=0)
    settings = {"seed": 0, "explore": True}
    whole, grow, held = tree_search(states, None, 40, **settings), tree.grow, []

    def counting(*arguments):
        held.append(grow(*arguments))
        return held[-1]

    monkeypatch.setattr(tree, "grow", counting)
    monkeypatch.setattr("marblegym.agents.search.simulations.EDGES_AT_ONCE", 10_000, raising=False)
    for column, own in zip(whole, tree_search(states, None, 40, **settings), strict=True):
        np.testing.assert_array_equal(column, own)
    assert max(held) <= 10_000
