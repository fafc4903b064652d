import gymnasium as gym
import numpy as np
import pytest
from helpers import run_python


@pytest.mark.parametrize("name", ["SolitaireRandom", "Fox", "Geese"])
def test_a_seed_gives_the_same_games_at_any_thread_count(name, monkeypatch):
    monkeypatch.setattr("marblegym.envs.core.simulator.MIN_GAMES_PER_THREAD", 10)

    def trace(threads):
        envs = gym.make_vec(f"marblegym/{name}-v0", 101, threads=threads)
        envs.reset(seed=0)
        return [envs.step(envs.sample_actions()) for _ in range(60)]

    np.testing.assert_equal(trace(3), trace(1))


def test_a_forked_child_can_use_threads_after_its_parent_did():
    code = """
        import multiprocessing, gymnasium as gym, marblegym

        def step():
            envs = gym.make_vec("marblegym/Solitaire-v0", 140_000, threads=2)
            envs.reset()
            envs.step(envs.sample_actions())

        step()
        child = multiprocessing.get_context("fork").Process(target=step, daemon=True)
        child.start()
        child.join(60)
        print(child.exitcode)
    """
    assert run_python(code) == "0"
