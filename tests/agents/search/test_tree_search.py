import numpy as np
import pytest
from fox_reference import SMALL, Reference
from hypothesis import given
from hypothesis import strategies as st

from marblegym.agents import Oracle, load, tree_search
from marblegym.envs import States, UsageError, load_game
from marblegym.training import evaluate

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
