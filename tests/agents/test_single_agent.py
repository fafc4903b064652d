import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from helpers import TWO_PLAYER, first_legal

from marblegym.agents import load
from marblegym.envs.adapters.methods import simulator_of

EGG_WILL_HANG = {"position": ".G./.../......./FG.E.../......./.G./... geese 0"}


def test_a_step_spans_the_opponents_whole_chain_and_shows_the_loss():
    env = gym.make("marblegym/Geese-v0", opponent="greedy")
    env.reset(seed=0, options=EGG_WILL_HANG)
    _, reward, terminated, _, info = env.step(env.unwrapped.parse_move("d6-d7"))
    assert (reward, terminated, info["reason"], info["score"]["fox"]) == (-1, True, "nest_robbed", 8)


def test_a_users_opponent_replies_for_the_whole_batch_in_the_envs_observations():
    shapes = []

    def opponent(observations, masks):
        shapes.append(observations.shape)
        return first_legal(observations, masks)

    gym.make_vec("marblegym/Fox-v0", 64, opponent=opponent, observation="planes").reset(seed=0)
    assert shapes == [(64, 12, 7, 7)]


@pytest.mark.parametrize("reply", [[0], [9999], [0.5], None, [1, 2]], ids=str)
def test_a_bad_reply_is_named_and_the_step_undone(reply):
    env = gym.make("marblegym/Geese-v0", opponent=lambda observations, masks: reply).unwrapped
    env.reset(seed=0)
    before = env.position
    with pytest.raises(ValueError, match="the agent <lambda> gave a bad reply"):
        env.step(env.action_masks().argmax())
    assert env.position == before


def test_a_position_that_the_opponent_wins_at_once_is_refused():
    env = gym.make("marblegym/Geese-v0", opponent="greedy").unwrapped
    env.reset(seed=0)
    before = env.position
    with pytest.raises(ValueError, match="before the learner acts: nest_robbed"):
        env.reset(options={"position": ".G./.../......./FE...../......./.G./... fox 0"})
    assert env.position == before


@pytest.mark.parametrize("name", ["random", "greedy", "helpers:first_legal", "greedy+random"])
def test_agents_act_on_any_env_and_repeat_with_their_seed(name):
    game = pettingzoo.make("aec", TWO_PLAYER)
    game.reset()
    wrapped, agents = pettingzoo.utils.OrderEnforcingWrapper(game), [load(name, seed=3) for _ in range(2)]
    actions = [[agent.act(wrapped) for _ in range(5)] for agent in agents]
    assert actions[0] == actions[1]
    assert all(type(action) is int and game.action_masks()[action] for action in actions[0])
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("marblegym/Fox-v0", 8))
    masks = envs.reset(seed=0)[1]["action_mask"]
    assert masks[np.arange(8), agents[0].act(envs)].all()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("randm", "did you mean 'random'"),
        ("no/such/run", "no agent at"),
        ("nowhere:f", "No module"),
        ("os:sep", "not a callable"),
    ],
)
def test_bad_names_name_the_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        load(name)


@pytest.mark.parametrize("side", ["fox", "geese"])
def test_the_kernel_replies_as_the_agent_random_does(side):
    plain, watched = (gym.make_vec("marblegym/Asalto-v0", 8, side=side) for _ in range(2))
    seen = []
    simulator_of(watched).on_opponent_turn = seen.append
    plain.reset(seed=0), watched.reset(seed=0)
    for _ in range(100):
        actions = plain.sample_actions()
        plain.step(actions), watched.step(actions)
        assert plain.positions == watched.positions
    assert seen
