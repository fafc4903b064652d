"""One suite over every registered Gymnasium id."""

import copy
import pickle
import runpy
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import run_python
from hypothesis import given, settings
from hypothesis import strategies as st

import marblegym
from marblegym.envs.solitaire.env import SolitaireVectorEnv
from marblegym.registration import GYMNASIUM_IDS

every_id = pytest.mark.parametrize("env_id", GYMNASIUM_IDS)
SETUPS = [
    *((env_id, {}) for env_id in GYMNASIUM_IDS),
    ("marblegym/Solitaire-v0", {"board": "ooooo/oo.oo/ooooo", "observation": "planes", "reward": "sparse"}),
    ("marblegym/Fox-v0", {"nest_egg": False, "opponent": "greedy", "max_cycles": 8, "reward": "points"}),
    ("marblegym/Geese-v0", {"huffing": False, "opening_turns": 5, "observation": "planes"}),
    ("marblegym/Geese-v0", {"layout": "GEG/G.G/......./......./......./.F./..."}),
    ("marblegym/SolitaireRandom-v0", {"max_episode_steps": 6}),
    ("marblegym/Fox-v0", {"max_episode_steps": 5, "opening_turns": 2}),
    ("marblegym/Geese-v0", {"max_episode_steps": 9, "opponent": "greedy", "max_cycles": 8}),
]


def grades_as_objects(info):
    if isinstance(info, dict):
        return {key: grades_as_objects(value) for key, value in info.items()}
    return np.where(info == "", None, info.astype(object)) if info.dtype.kind == "U" else info


@every_id
@pytest.mark.parametrize("observation", ["flat", "planes"])
@pytest.mark.filterwarnings("error")
def test_check_env(env_id, observation):
    check_env(gym.make(env_id, observation=observation).unwrapped, skip_render_check=observation == "planes")


@pytest.mark.parametrize(("env_id", "options"), SETUPS, ids=str)
@pytest.mark.parametrize("mode", AutoresetMode)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**31))
def test_the_vector_env_equals_gymnasiums_own_over_single_envs(env_id, options, mode, seed):
    native = gym.make_vec(env_id, 4, autoreset_mode=mode, **options)
    singles = gym.make_vec(env_id, 4, "sync", {"autoreset_mode": mode}, **options)
    assert (native.observation_space, native.action_space) == (
        singles.observation_space,
        singles.action_space,
    )
    assert data_equivalence(native.reset(seed=seed), singles.reset(seed=seed))
    random, ended = np.random.default_rng(seed), 0
    for _ in range(70):
        actions = np.where(random.random(4) < 0.02, 0, native.sample_actions())
        ours, theirs = native.step(actions), singles.step(actions)
        assert data_equivalence(ours[0], theirs[0])
        np.testing.assert_allclose(ours[1:4], theirs[1:4], rtol=1e-6)
        assert data_equivalence(grades_as_objects(ours[4]), theirs[4])
        done = ours[2] | ours[3]
        ended += done.sum()
        if mode is AutoresetMode.DISABLED and done.any():
            options = {"reset_mask": done}
            assert (native.reset(options=options)[0] == singles.reset(options=dict(options))[0]).all()
            assert options["reset_mask"] is done
    assert ended


@every_id
def test_vector_outputs_are_fresh_and_in_their_spaces(env_id):
    envs = gym.make_vec(env_id, 3)
    envs.reset(seed=0)
    first, second = (envs.step(envs.sample_actions()) for _ in range(2))
    assert envs.observation_space.contains(second[0])
    assert envs.observation_space.contains(envs.observation_space.sample())
    assert second[4]["action_mask"].dtype == np.int8
    assert (second[4]["action_mask"] == envs.action_masks()).all()
    for old, new in zip((*first[:4], *first[4].values()), (*second[:4], *second[4].values()), strict=False):
        assert not np.shares_memory(old, new)


@every_id
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_keep_the_game_and_the_random_state(env_id, duplicate):
    def carry_on(env):
        seen = [env.position, env.step(env.action_masks().argmax())[1], env.position]
        env.reset()
        return [*seen, env.position]

    env = gym.make(env_id).unwrapped
    env.reset(seed=1)
    env.step(env.action_masks().argmax())
    twin = duplicate(env)
    assert carry_on(env) == carry_on(twin)


@every_id
@pytest.mark.parametrize(
    "action", [-1, 10_000, 2**70, 1.0, "d2-d4", None, True, [0], np.zeros(1, int)], ids=repr
)
def test_an_action_outside_the_space_raises_and_changes_nothing(env_id, action):
    env = gym.make(env_id).unwrapped
    env.reset(seed=0)
    before = env.position
    with pytest.raises((ValueError, TypeError), match="action"):
        env.step(action)
    assert env.position == before


@pytest.mark.parametrize("env_id", ["marblegym/Solitaire-v0", "marblegym/Fox-v0"])
@pytest.mark.parametrize(
    "actions",
    [[0, -1], [0, 300], [0], [[0, 0]], [0.0, 0.0], [True, False], np.full(2, 2**63, np.uint64)],
    ids=repr,
)
def test_bad_vector_actions_raise_and_change_nothing(env_id, actions):
    envs = gym.make_vec(env_id, 2)
    envs.reset(seed=0)
    before = envs.positions
    with pytest.raises((ValueError, TypeError), match="action"):
        envs.step(actions)
    assert envs.positions == before


@every_id
def test_an_illegal_action_loses_or_raises(env_id):
    env = gym.make(env_id)
    illegal = env.reset(seed=0)[1]["action_mask"].argmin()
    _, reward, terminated, truncated, info = env.step(illegal)
    assert (reward, terminated, truncated, info["illegal_action"]) == (-1, True, False, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env = gym.make(env_id, illegal_action="raise")
    env.reset(seed=0)
    before = env.unwrapped.position
    with pytest.raises(ValueError, match="is illegal: "):
        env.step(illegal)
    assert env.unwrapped.position == before


@every_id
def test_a_bad_position_leaves_the_game_unchanged(env_id):
    env = gym.make(env_id).unwrapped
    env.reset(seed=0)
    env.step(env.action_masks().argmax())
    before = env.position
    for options in ({"position": "ooo fox 0"}, {"postion": before}):
        with pytest.raises(ValueError, match="position"):
            env.reset(seed=5, options=options)
    assert env.position == before


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("Solitaire", {"rewards": "dense"}, "did you mean 'reward'"),
        ("Solitaire", {"reward": "spars"}, "did you mean 'sparse'"),
        ("Solitaire", {"observation": "image"}, "flat, planes"),
        ("Solitaire", {"marbles": (9, 3)}, "most marbles"),
        ("Solitaire", {"marbles": 36, "board": "european37", "goal": "d4"}, "no solvable position with 36"),
        ("Solitaire", {"num_envs": 10**9}, "4,194,304"),
        ("Solitaire", {"autoreset_mode": "never"}, "autoreset_mode"),
        ("Solitaire", {"render_mode": "svg"}, "render_mode"),
        ("Fox", {"oponent": "random"}, "did you mean 'opponent'"),
        ("Fox", {"opponent": "gredy"}, "did you mean 'greedy'"),
        ("Fox", {"huffing": "no"}, "True or False"),
        ("Fox", {"max_cycles": 0}, "max_cycles"),
    ],
)
def test_bad_options_name_the_cause(name, options, cause):
    with pytest.raises(TypeError if options.keys() & {"rewards", "oponent"} else ValueError, match=cause):
        gym.make_vec(f"marblegym/{name}-v0", **options)


def test_an_env_whose_options_were_refused_can_be_closed():
    env = SolitaireVectorEnv.__new__(SolitaireVectorEnv)
    with pytest.raises(ValueError, match="sparse"):
        env.__init__(reward="spars")
    env.close()
    assert env.closed


@pytest.mark.parametrize(("reward", "expected"), [("dense", [1 / 31, 1 + 1 / 31]), ("sparse", [0, 1])])
def test_solitaire_rewards(reward, expected):
    env = gym.make("marblegym/Solitaire-v0", reward=reward).unwrapped
    env.reset(options={"position": ".../.../......./.o.oo../......./.../..."})
    assert [env.step(env.parse_move(move))[1] for move in ("e4-c4", "b4-d4")] == pytest.approx(expected)


def test_each_vector_env_has_its_own_autoreset_mode():
    modes = [
        gym.make_vec("marblegym/Solitaire-v0", 2, **o).metadata for o in ({"autoreset_mode": "SameStep"}, {})
    ]
    assert [metadata["autoreset_mode"] for metadata in modes] == [
        AutoresetMode.SAME_STEP,
        AutoresetMode.NEXT_STEP,
    ]


def test_without_autoreset_a_finished_game_must_be_reset():
    envs = gym.make_vec("marblegym/Solitaire-v0", 2, autoreset_mode="disabled")
    envs.reset()
    envs.step([0, 0])
    with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
        envs.step([0, 0])


def test_vector_wrappers():
    wrappers = gym.wrappers.vector
    envs = gym.make_vec("marblegym/SolitaireTriangle-v0", 3, render_mode="rgb_array")
    wrapped = wrappers.RecordEpisodeStatistics(wrappers.NormalizeObservation(envs))
    wrapped.reset(seed=0)
    infos = [wrapped.step(envs.sample_actions())[4] for _ in range(14)]
    ended = [
        (info["episode"]["l"] + info["marbles_left"])[info["_episode"]] for info in infos if "episode" in info
    ]
    assert set(np.concatenate(ended)) == {14}
    listed = wrappers.DictInfoToList(envs)  # not over the statistics, which Gymnasium 1.1 cannot list
    listed.reset()
    infos = listed.step([0, *envs.sample_actions()[1:]])[4]
    assert [info.get("illegal_action") for info in infos] == [True, None, None]
    assert [frame.shape for frame in wrapped.render()] == [(512, 480, 3)] * 3


@pytest.mark.parametrize("context", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_worker_processes(context):
    code = f"""
        import gymnasium as gym, functools
        make = functools.partial(gym.make, "marblegym:marblegym/Fox-v0")
        envs = gym.vector.AsyncVectorEnv([make, make], context="{context}")
        masks = envs.reset(seed=0)[1]["action_mask"]
        print(envs.step(masks.argmax(axis=1))[2])
        envs.close()
    """
    assert run_python(code) == "[False False]"


def test_registering_twice_is_silent():
    with warnings.catch_warnings(action="error"):
        assert runpy.run_path(marblegym.__file__)["__version__"] == marblegym.__version__


def test_importing_loads_neither_pytorch_nor_numba():
    code = """
        import sys, marblegym
        from marblegym.cli import main
        main(["--help"])
        print({"torch", "numba"} & set(sys.modules))
        import marblegym.agents, marblegym.training.evaluation
        print("torch" in sys.modules)
    """
    assert run_python(code).split()[-2:] == ["set()", "False"]
