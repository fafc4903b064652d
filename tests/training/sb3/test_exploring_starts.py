import numpy as np
import pytest

from marblegym.agents import Oracle
from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap, wrap
from marblegym.training import KLENT, ExploringStarts, SelfPlayPPO, make_vec_env
from marblegym.training.evaluation.arena import seeds_for
from marblegym.training.evaluation.beams import misjudged_positions
from marblegym.training.sb3.starts import Surprises, near_endings

GAME = load_game("FoxAndHounds-v0", variant="hounds6")
RULES, _ = unwrap(GAME.start(1))


def perfect_network(wrong_about=None):
    def evaluate(games):
        oracle, states = Oracle(GAME), wrap(RULES, games)
        flipped = np.where(RULES.keys(games, False) == wrong_about, -1, 1)
        return np.nan_to_num(oracle.action_values(states), nan=-np.inf), flipped * oracle.values(states)

    return evaluate


def walk(evaluate, side, width=10_000):
    return misjudged_positions(RULES, evaluate, side, width, np.random.default_rng(0))


@pytest.mark.parametrize("side", [0, 1])
def test_a_perfect_network_misjudges_nothing(side):
    games, errors = walk(perfect_network(), side)
    assert len(games) > 50 and not games["ending"].any()
    assert errors.max() < 1e-3


def test_one_wrong_value_is_found_and_blamed_on_the_way_to_it():
    games, _ = walk(perfect_network(), 1)
    wrong = RULES.keys(games, False)[len(games) // 2]
    games, errors = walk(perfect_network(wrong), 1)
    assert errors[RULES.keys(games, False) == wrong] == pytest.approx(2, abs=1e-3)
    assert 0.01 < errors[0] < 2
    assert (errors < 1e-3).mean() > 0.5


def test_the_side_keeps_to_its_own_actions():
    """The fox wins hounds6, so it is never worse off on the lines of a perfect fox."""
    games, _ = walk(perfect_network(), 1)
    assert (Oracle(GAME).values(wrap(RULES, games)) == 2 * RULES.to_act(games) - 1).all()


@pytest.mark.parametrize("env_id", ["FoxAndHounds-v0", "Asalto-v0", "FoxAndGeese-v0"])
@pytest.mark.parametrize("kind", ["branch", "random", "scattered", "misjudged", "ending"])
def test_that_share_of_the_games_begins_elsewhere_in_positions_that_read_back(kind, env_id):
    shares = {"branch_share": 0, "random_share": 0, "scattered_share": 0, "misjudged_share": 0}
    starts, env = ExploringStarts(**shares | {f"{kind}_share": 0.5}), make_vec_env(env_id, 256, side="both")
    starts.init_callback(SelfPlayPPO("MlpPolicy", env, policy_kwargs={"net_arch": [8]}, seed=0))
    starts.on_rollout_start()
    games = wrap(env.rules, starts(seeds_for(0, 1000)))
    assert not games.finished.any()
    assert 0.3 < (games.keys() != games.game.start().keys()).mean() < 0.55
    assert (games.game.parse(games.positions[:100]).masks() == games[:100].masks()).all()


def small_model(algorithm, **settings):
    env = make_vec_env("FoxAndHounds-v0", 16, side="both")
    return algorithm("MlpPolicy", env, policy_kwargs={"net_arch": [8]}, batch_size=64, seed=0, **settings)


def test_games_begin_where_the_learner_was_surprised():
    model, starts = small_model(KLENT), ExploringStarts(surprising_share=1.0)
    starts.init_callback(model)
    rules, games = unwrap(load_game("FoxAndHounds-v0", opening_turns=8).start(1000, seed=0))
    is_wrong = np.arange(1000) % 5 == 0
    model.surprises = Surprises(games, np.where(is_wrong, 1.0, 0.0))
    starts.on_rollout_end()
    begun = set(rules.keys(starts(seeds_for(0, 1000)), False))
    assert len(begun) > 20
    assert begun <= set(rules.keys(games[is_wrong], False))


def test_both_sides_get_as_many_starts_near_a_win():
    """Random hounds seldom win."""
    env = make_vec_env("FoxAndHounds-v0", 2, side="both", variant="hounds6")
    geeses_half, foxs_half = np.split(near_endings(env.simulator), 2)
    for side, games in enumerate([geeses_half[:200], foxs_half[:200]]):
        assert not games["ending"].any()
        can_be_won, first_rows = np.zeros(len(games), bool), np.arange(len(games))
        for _ in range(4):
            parents, _, games = env.rules.children(games)
            first_rows = first_rows[parents]
            can_be_won[first_rows[env.rules.winners(games) == side]] = True
        assert can_be_won.all()


def test_only_klent_has_surprises():
    with pytest.raises(ValueError, match="needs KLENT"):
        small_model(SelfPlayPPO).learn(1, ExploringStarts(surprising_share=0.5))


def test_the_length_cuts_games_off_for_as_long_as_the_callback_is_there():
    model = small_model(SelfPlayPPO).learn(256, ExploringStarts(length=3))
    assert max(episode["l"] for episode in model.ep_info_buffer) == 3
    model.learn(1024)
    assert max(episode["l"] for episode in model.ep_info_buffer) > 10
