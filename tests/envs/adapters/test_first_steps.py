"""What a newcomer meets first."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

from marblegym.agents import load
from marblegym.envs import FoxAndGeeseBatch, UsageError, load_game
from marblegym.training import make_vec_env

MAKERS = {
    "solitaire": (lambda: gym.make("marblegym/Solitaire-v0"), 0),
    "fox": (lambda: gym.make("marblegym/Fox-v0"), 0),
    "vector": (lambda: gym.make_vec("marblegym/Solitaire-v0", 2), [0, 0]),
    "sb3": (lambda: make_vec_env("marblegym/Solitaire-v0", 2), [0, 0]),
    "aec": (lambda: pettingzoo.make("aec", "marblegym/FoxAndHounds-v0"), 0),
    "batch": (lambda: FoxAndGeeseBatch(2), [0, 0]),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_the_first_illegal_action_is_explained_once(kind, caplog, monkeypatch):
    monkeypatch.setattr("marblegym.envs.adapters.methods._told", False)
    make, action = MAKERS[kind]
    for env in (make(), make()):
        env.reset()
        env.step(action)
    assert caplog.text.count("the action mask allows") == 1


def test_a_legal_ending_says_nothing(caplog, monkeypatch):
    monkeypatch.setattr("marblegym.envs.adapters.methods._told", False)
    envs = gym.make_vec("marblegym/SolitaireTriangle-v0", 4)
    envs.reset(seed=0)
    assert any(envs.step(envs.unwrapped.sample_actions())[2].any() for _ in range(14))
    assert not caplog.text


def test_gymnasium_points_to_pettingzoo_and_the_one_sided_ids():
    with pytest.raises(UsageError, match=r"pettingzoo.make.*Fox13-v0.*Geese13-v0"):
        gym.make("marblegym/FoxAndGeese13-v0")


@pytest.mark.parametrize("reply", [lambda masks: masks.argmax(), lambda masks: np.zeros(76)])
def test_an_agent_for_one_observation_is_told_that_it_gets_a_batch(reply):
    with pytest.raises(UsageError, match="gets a batch of 3 positions"):
        load(lambda observations, masks: reply(masks)).act(load_game("Solitaire-v0").start(3))


def test_states_and_games_show_their_boards_in_a_notebook():
    game = load_game("FoxAndHounds-v0")
    assert game._repr_html_().count("<img") == 1
    page = game.start(9)._repr_html_()
    assert (page.count("<img"), "9 positions" in page, game.start().positions[0] in page) == (6, True, True)
