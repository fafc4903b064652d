import functools
import json

import gymnasium as gym
import numpy as np
import pytest

from marblegym.agents.solving import Oracle
from marblegym.envs import UsageError, load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.envs.core.boards import BOARDS, CROSS33
from marblegym.envs.core.rules import results_of
from marblegym.envs.solitaire.kernels import count_marbles
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import PositionClass, RandomSolvable, expand, held_out
from marblegym.training.evaluation.arena import seeds_for


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("goal", [None, "any"])
def test_random_starts_are_solvable(board, goal):
    rules = Solitaire(board=board, goal=goal)
    for marbles in RandomSolvable(rules, (3, 7))(seeds_for(0, 30))["marbles"]:
        layer = np.array([marbles])
        last = functools.reduce(
            lambda now, _: expand(rules, now)[2], range(count_marbles(layer)[0] - 1), layer
        )
        assert results_of(rules, rules.load(last))["is_success"].any()


def test_random_starts_cover_their_whole_range_and_are_never_held_out():
    rules = Solitaire()
    marbles = RandomSolvable(rules, (2, 32))(seeds_for(0, 3000))["marbles"].copy()
    assert set(count_marbles(marbles)) == set(range(2, 33))
    assert not held_out(rules, marbles).any()


def test_held_out_follows_its_definition():
    def by_definition(position):
        images = (sum((position >> hole & 1) << to for hole, to in enumerate(s)) for s in CROSS33.symmetries)
        return (min(images) * 0x9E3779B97F4A7C15 % 2**64) >> 60 == 0

    marbles = np.random.default_rng(0).integers(0, 1 << 33, 1000)
    flags = held_out(Solitaire(), marbles)
    assert flags.tolist() == [by_definition(position) for position in marbles.tolist()]
    assert 35 < flags.sum() < 95


def test_sampled_actions_are_uniform_among_the_legal_ones():
    for name in ("SolitaireHexagon", "Geese"):
        envs = gym.make_vec(f"marblegym/{name}-v0", 60_000)
        mask = envs.reset(seed=0)[1]["action_mask"][0]
        shares = np.bincount(envs.sample_actions(), minlength=len(mask)) / envs.num_envs
        np.testing.assert_allclose(shares, mask / mask.sum(), rtol=0.05)


@pytest.mark.parametrize("board", ["cross33", "cross45", "european37"])
def test_scattered_marbles_keep_the_parities_of_the_goal(board):
    """Colour the diagonals in three colours: a jump changes the count of each colour by one."""
    rules = Solitaire(board=board)
    marbles = np.append(PositionClass(rules).draw(500, np.random.default_rng(0)), 1 << rules.goal)
    filled, (rows, columns) = (
        marbles[:, None] >> np.arange(len(rules.board)) & 1,
        np.array(rules.board.cells).T,
    )
    for colours in ((rows + columns) % 3, (rows - columns) % 3):
        counts = filled @ np.eye(3, dtype=int)[colours]
        assert len(np.unique((counts[:, :2] + counts[:, 2:]) % 2, axis=0)) == 1
    assert len(set(marbles)) > 490


def test_some_scattered_marbles_can_be_won_and_most_cannot():
    assert (
        0.2 < Oracle().winnable(PositionClass(Solitaire()).draw(2000, np.random.default_rng(0))).mean() < 0.4
    )


def test_held_out_starts_are_solvable_and_never_among_those_of_training():
    training = load_game("SolitaireRandom-v0").start(20_000, seed=0)
    states = load_game("SolitaireRandom-v0", held_out=True).start(1000, seed=1)
    assert not np.isin(states.keys(symmetric=True), training.keys(symmetric=True)).any()
    assert held_out(Solitaire(), unwrap(states)[1]["marbles"]).all()
    assert Oracle().winnable(states).all()
    assert set(states.observe().sum(axis=1)) == set(range(6, 25))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"held_out": True}, "give marbles too"),
        ({"held_out": "yes", "marbles": 8}, "must be True or False"),
        ({"held_out": True, "marbles": 8, "goal": "d1"}, "only the centre game"),
        ({"held_out": True, "marbles": (2, 8)}, "no held-out solvable position with 2 marbles"),
    ],
)
def test_held_out_starts_that_cannot_be_drawn_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        gym.make("marblegym/Solitaire-v0", **options)


def test_a_report_says_whether_its_starts_were_held_out(command):
    for flags, is_held_out, words in [
        ([], False, "Training draws from these same starts"),
        (["--option", "held_out=true"], True, "from held-out random starts of 6 to 24 marbles"),
    ]:
        arguments = "eval", "random", "--env", "SolitaireRandom-v0", "--games", 200, *flags
        assert words in command(*arguments)[1]
        assert json.loads(command(*arguments, "--json")[1])["held_out"] is is_held_out
    assert "no effect" in command(*arguments[:4], "--suite", "heldout", *flags)[2]
