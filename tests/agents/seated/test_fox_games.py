import gymnasium as gym
import pytest

from marblegym.envs.adapters.methods import simulator_of


@pytest.mark.parametrize("side", ["fox", "geese"])
def test_the_kernel_replies_as_the_agent_random_does(side):
    plain, watched = (gym.make_vec("marblegym/Asalto-v0", 8, side=side) for _ in range(2))
    seen = []
    simulator_of(watched).onlooker = seen.append
    plain.reset(seed=0), watched.reset(seed=0)
    for _ in range(100):
        actions = plain.sample_actions()
        plain.step(actions), watched.step(actions)
        assert plain.positions == watched.positions
    assert seen
