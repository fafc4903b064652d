import json

import gymnasium as gym
import pettingzoo
import pytest
from helpers import TWO_PLAYER, first_legal

from marblegym.agents import Agent, load
from marblegym.envs import States, load_game
from marblegym.training import evaluate, match, tournament


class FirstLegal(Agent):
    def __init__(self):
        self.game, self.check = load_game(TWO_PLAYER), True  # its own names never clash with ours

    def act(self, states):
        assert isinstance(states, States)
        assert not states.finished.any()
        return self.choose(states.masks())

    def choose(self, masks):
        return masks.argmax(axis=1)


class Noisy(Agent):
    def act(self, states):
        return (states.masks() * self.generator.random(states.masks().shape)).argmax(axis=1)


def test_a_subclass_works_wherever_an_agent_does():
    agent, same = FirstLegal(), load(first_legal)
    same.name = "FirstLegal"
    assert load(agent) is agent
    for run in (
        lambda player: evaluate(player, "SolitaireRandom-v0", games=20),
        lambda player: evaluate("random", opponent=player, games=10),
        lambda player: match(player, "greedy"),
        lambda player: tournament([player, "random"], 4, progress=False),
    ):
        assert run(agent) == run(same)
    envs = [gym.make_vec("marblegym/Fox-v0", 4, opponent=player) for player in (agent, same)]
    assert (envs[0].reset(seed=0)[0] == envs[1].reset(seed=0)[0]).all()
    assert (agent.act(envs[0]) == same.act(envs[1].states)).all()
    game = pettingzoo.make("aec", TWO_PLAYER)
    game.reset()
    assert type(agent.act(game)) is int


def test_it_is_named_on_the_command_line(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_planner.py").write_text(
        "from marblegym.agents import Agent\n"
        "class Mine(Agent):\n    def act(self, states):\n        return states.masks().argmax(axis=1)\n"
    )
    report = json.loads(command("match", "my_planner:Mine+greedy", "random", "--json")[1])
    assert report["players"][0] == "Mine+greedy"
    assert [game["forfeit"] for game in report["games"]] == [None, None]


def test_its_random_choices_follow_the_seed():
    first, again, other = (evaluate(Noisy(), games=30, seed=seed)["by_marbles"] for seed in (1, 1, 2))
    assert first == again != other


def test_its_actions_are_checked_and_finished_games_are_left_out():
    class Illegal(Agent):
        def act(self, states):
            return states.masks().argmin(axis=1)

    states = load_game("Solitaire-v0").parse(["cross", ".../.../......./...o.../......./.../..."])
    assert FirstLegal().act(states).tolist() == [states.masks()[0].argmax(), 0]
    with pytest.raises(ValueError, match=r"the agent Illegal gave a bad reply: .* is illegal"):
        Illegal().act(states)
    with pytest.raises(TypeError, match="must override act"):
        type("Empty", (Agent,), {})().act(states)


def test_a_helper_called_choose_is_only_a_helper():
    class Helped(Agent):
        def act(self, states):
            return self.choose(states, states.masks(), None)

        def choose(self, states, masks, spare):
            return masks.argmax(axis=1)

    assert evaluate(Helped(), games=2) == evaluate(first_legal, games=2) | {"agent": "Helped"}


def test_an_act_from_a_mixin_or_a_parent_takes_an_env_too():
    class Mixin:
        def act(self, states):
            return states.masks().argmax(axis=1).tolist()

    class Mixed(Mixin, Agent):
        pass

    class Child(Mixed):
        def act(self, states):
            return super().act(states)

    env = gym.make("marblegym/Solitaire-v0")
    env.reset(seed=0)
    first = env.unwrapped.action_masks().argmax()
    for agent in (Mixed(), Child()):
        assert agent.act(env) == first
        assert agent.act(env.unwrapped.states).tolist() == [first]
