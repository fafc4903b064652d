import numba
import numpy as np
import pytest
from helpers import run_python
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.envs.core import bits

nth_bit = numba.njit(lambda word, rank: bits.nth_bit(word, rank))


@settings(max_examples=200)
@given(st.integers(1, 2**64 - 1))
def test_nth_bit(word):
    expected = [index for index in range(64) if word >> index & 1]
    assert [nth_bit(bits.signed(word), rank) for rank in range(len(expected))] == expected


@settings(max_examples=200)
@given(st.integers(0, 2**64 - 1), st.integers(1, 64))
def test_spread_writes_nothing_outside_its_range(word, count):
    row = np.full(80, 7, np.int8)
    bits.spread(bits.signed(word), count, row, 3)
    assert row.tolist() == [7] * 3 + [word >> index & 1 for index in range(count)] + [7] * (77 - count)


@pytest.mark.slow
def test_no_action_reads_out_of_bounds(tmp_path):
    code = """
        import gymnasium as gym, numpy as np, marblegym
        full = "/".join(["oooooooo"] * 7 + ["ooooooo."])
        crowded = "GGG/GEG/GGGGGGG/GGG.GGG/GGGGGGG/GG./GGF"
        for name, options in [
            ("Solitaire", {"board": full, "lattice": "hex", "marbles": (2, 60), "goal": "any"}),
            ("Solitaire", {"board": "oo."}),
            ("Fox", {"opening_turns": 9}),
            ("Geese", {"layout": crowded}),
        ]:
            envs = gym.make_vec(f"marblegym/{name}-v0", 500, **options)
            envs.reset(seed=0)
            envs.action_space.seed(0)
            for _ in range(100):
                wild = envs.np_random.random(500) < 0.05
                envs.step(np.where(wild, envs.action_space.sample(), envs.sample_actions()))
        print("survived")
    """
    assert run_python(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path)) == "survived"
