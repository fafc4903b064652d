"""Shared code asks a game's rules, so a game that it has never heard of gets everything."""

import json
import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test
from tic_tac_toe import TicTacToe, TicTacToeEnv

from marblegym.agents import load, solve
from marblegym.envs import States, UsageError, load_game
from marblegym.training import benchmark, evaluate, exploit, match, tournament

ID = TicTacToe.env_id


@pytest.fixture(autouse=True)
def _registered():
    pettingzoo.register("aec", ID, TicTacToeEnv)
    yield
    del pettingzoo.aec_registry[ID]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_gets_a_pettingzoo_env_that_the_random_agent_plays():
    api_test(pettingzoo.make("aec", ID, opening_turns=2), 50)
    env, agent = pettingzoo.make("aec", ID, render_mode="rgb_array"), load("random", 0)
    env.reset(options={"position": "XX./OOX/OXO"})
    env.step(agent.act(env))
    assert env.rewards == {"crosses_0": 1, "noughts_0": -1}
    assert env.infos["noughts_0"] == {"winner": "crosses", "reason": "line", "illegal_action": False}
    assert env.render().shape == (512, 480, 3)
    with pytest.raises(UsageError, match="no greedy for Tic-tac-toe"):
        evaluate("greedy", ID)


def test_its_states_count_the_known_positions():
    layers = [pickle.loads(pickle.dumps(load_game(ID).start()))]
    while len(children := layers[-1].expand()[2]):
        layers.append(children[np.unique(children.keys(), return_index=True)[1]])
    states = States.concatenate(layers)
    assert (len(states), states.finished.sum()) == (5478, 958)
    assert (states.rewards == 1).sum(axis=0).tolist() == [626, 316]
    assert states[0].step(4).positions == [".../.X./..."]
    with pytest.raises(UsageError, match=r"\+b2 is illegal"):
        states[0].step(4).step(4)


def test_it_gets_an_evaluation():
    crosses = evaluate("random", ID, games=2000, options={"opening_turns": 0})["sides"]["crosses"]
    assert crosses["wins"]["interval"][0] < 737 / 1260 < crosses["wins"]["interval"][1]
    assert crosses["endings"].keys() == {"line", "full"}


def first_free(observations, masks):
    return masks.argmax(axis=1)


def test_it_gets_matches_ratings_and_a_search_for_its_losses():
    assert match(first_free, "random", 20, env=ID)["failures"] == []
    assert len(tournament([first_free, "random"], 4, env=ID, progress=False)["ratings"]) == 2
    assert exploit(first_free, "crosses", env=ID, progress=False)["beaten"] is True
    (entry,) = benchmark(first_free, ID, quick=True, progress=False)["entries"]
    assert entry["exploit"] == {"crosses": ["beaten"], "noughts": ["beaten"]}


def test_it_gets_a_record_that_keeps_its_settings(command, tmp_path):
    arguments = "--env", ID, "--games", 2, "--option", "diagonals=false", "--records", tmp_path
    assert command("eval", "random", *arguments)[0] == 0
    assert "diagonals: false\n" in (tmp_path / "game-0001.txt").read_text()
    replayed = json.loads(command("replay", tmp_path / "game-0001.txt", "--json")[1])
    assert (replayed["game"], replayed["finished"]) == ("tic_tac_toe", True)
    assert replayed["notes"] == {"crosses": "random", "noughts": "random"}


def test_it_is_solved(command):
    assert solve(env=ID).items() >= {"winner": None, "method": "oracle"}.items()
    assert solve("XX./OO./...").items() >= {"winner": "crosses", "rounds": 1, "moves": ["+c1"]}.items()
    corner_and_edge = "XO./.../..."
    assert solve(corner_and_edge, env=ID)["rounds"] == 3
    assert solve("X.O/.X./O..", diagonals=False)["rounds"] != solve("X.O/.X./O..")["rounds"] == 1
    assert "with best play nobody wins" in command("solve", "--env", ID)[1]
    assert "the crosses win within 3 moves" in command("solve", corner_and_edge)[1]
