"""What Gymnasium, PettingZoo and the libraries built on them take for granted."""

import copy
import inspect
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from helpers import TWO_PLAYER
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.envs import FoxAndGeeseBatch, UsageError

RANDOM_STARTS, FOX = "marblegym/SolitaireRandom-v0", "marblegym/Fox-v0"
single_and_vector = pytest.mark.parametrize("make", [gym.make, lambda *a, **k: gym.make_vec(*a, 3, **k)])
random_envs = pytest.mark.parametrize("env_id", [RANDOM_STARTS, FOX])


def play(env, steps=2):
    seen = [env.step(env.action_masks().argmax(axis=-1))[0].tolist() for _ in range(steps)]
    return [*seen, env.states.observe().tolist()]


def games(env, count=3):
    return [(env.reset()[0].tolist(), play(env)) for _ in range(count)]


@pytest.mark.parametrize(
    ("env_id", "options", "expected"),
    [
        (
            RANDOM_STARTS,
            {},
            [".../o../...ooo./..oooo./...oooo/..o/...", ".../o../.o..o../...o.oo/.ooo.oo/o.o/o.."],
        ),
        (
            FOX,
            {"opening_turns": 3},
            ["GEG/GGG/GG.GGGG/GGF...G/G...G.G/.../...", "GEG/GGG/.GGGGGG/GGF...G/..G...G/.../..."],
        ),
    ],
)
def test_a_seed_gives_the_games_that_it_always_gave(env_id, options, expected):
    env = gym.make(env_id, **options)
    env.np_random = np.random.default_rng(1)
    for seed, position in zip((7, None), expected, strict=True):
        env.reset(seed=seed)
        env.np_random.random()
        play(env)
        assert env.position.split()[0] == position


@single_and_vector
@random_envs
def test_np_random_seed_replays_unseeded_games(make, env_id):
    env, again = make(env_id), make(env_id)
    first = env.reset()[0].tolist(), play(env), games(env)
    assert (again.reset(seed=env.np_random_seed)[0].tolist(), play(again), games(again)) == first


@single_and_vector
@random_envs
@settings(max_examples=3)
@given(seed=st.integers(0, 2**70))
def test_an_assigned_generator_decides_the_games(make, env_id, seed):
    env, same, other = (make(env_id) for _ in range(3))
    same.reset(seed=5)
    env.np_random, same.np_random, other.np_random = map(np.random.default_rng, (seed, seed, seed + 1))
    assert games(env) == games(same) != games(other)
    saved, twin = copy.deepcopy(env.np_random), pickle.loads(pickle.dumps(env))
    later = games(env)
    env.np_random = saved
    assert games(env) == later == games(twin) != games(env)


def test_a_generator_assigned_in_a_game_decides_the_opponents_replies():
    envs = [gym.make(FOX) for _ in range(2)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed, options={"position": "GEG/GGG/GGGGGGG/G..F..G/G.....G/.../... fox 0"})
        env.np_random = np.random.default_rng(3)
    assert play(envs[0], 4) == play(envs[1], 4)


def test_a_refused_reset_or_generator_changes_nothing():
    env = gym.make(RANDOM_STARTS)
    env.np_random = np.random.default_rng(0)
    twin = copy.deepcopy(env)
    with pytest.raises(UsageError):
        env.reset(options={"position": "nonsense"})
    with pytest.raises(TypeError, match="Generator"):
        env.np_random = np.random.RandomState(0)
    assert games(env) == games(twin)


def test_a_vector_env_seeds_its_generator_from_any_kind_of_seed():
    envs, twin = (gym.make_vec(FOX, 2) for _ in range(2))
    for seed, known in ((np.int64(4), 4), ([1, None], -1)):
        envs.reset(seed=seed)
        twin.reset(seed=seed)
        assert (envs.np_random_seed, envs.np_random.random()) == (known, twin.np_random.random())


def test_the_action_after_a_step_limit_is_ignored_even_where_illegal_actions_raise():
    envs = gym.make_vec("marblegym/Solitaire-v0", 2, max_episode_steps=1, illegal_action="raise")
    start = envs.reset()[0]
    assert envs.step(envs.sample_actions())[3].all()
    cut_off = envs.positions, envs.action_masks().tolist()
    with pytest.raises(UsageError, match="outside the action space"):
        envs.step([0, 999])
    assert (envs.positions, envs.action_masks().tolist()) == cut_off
    observations, *outcomes, _ = envs.step([0, 0])
    assert (observations == start).all()
    assert not np.any(outcomes)


def test_a_step_limit_comes_from_the_spec_too_and_is_checked():
    spec = copy.deepcopy(gym.spec(FOX))
    spec.max_episode_steps = 1
    for options, cut_off in (({}, True), ({"max_episode_steps": -1}, False)):
        envs = gym.make_vec(spec, 2, **options)
        envs.reset(seed=0)
        assert envs.step(envs.sample_actions())[3].tolist() == [cut_off] * 2
    assert "max_episode_steps" in inspect.signature(type(envs)).parameters
    with pytest.raises(UsageError, match="max_episode_steps"):
        gym.make_vec(FOX, 2, max_episode_steps=0)


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: gym.make(FOX, **options),
        lambda **options: gym.make_vec(FOX, 2, **options),
        lambda **options: pettingzoo.make("aec", TWO_PLAYER, **options),
    ],
)
def test_a_window_keeps_to_the_render_fps_of_its_own_env(make, monkeypatch):
    paces = []
    monkeypatch.setattr("marblegym.envs.render.viewer.Viewer._pause", lambda viewer, fps: paces.append(fps))
    fast = make(render_mode="human")
    fast.metadata["render_fps"] = 60
    for env in (fast, make(render_mode="human")):
        env.reset()
        env.close()
    assert paces == [60, 4]


def test_an_unknown_option_is_pythons_unexpected_keyword():
    for make, *arguments in (
        (gym.make, FOX),
        (gym.make_vec, RANDOM_STARTS),
        (pettingzoo.make, "parallel", TWO_PLAYER),
        (FoxAndGeeseBatch, 1),
    ):
        with pytest.raises(TypeError, match=r"unknown option .* \(unexpected keyword argument 'frameskip'\)"):
            make(*arguments, frameskip=1)


@pytest.mark.parametrize("method", ["last", "agent_iter"])
def test_pettingzoo_gives_its_usual_message_before_reset(method):
    def failure(env):
        with pytest.raises((AttributeError, AssertionError), match=r"before") as caught:
            getattr(env, method)()
        return caught.type, str(caught.value)

    env = pettingzoo.make("aec", TWO_PLAYER)
    assert failure(env) == failure(pettingzoo.utils.OrderEnforcingWrapper(env))


@pytest.mark.parametrize("key", ["start", "marbles", "goal", "anything"])
def test_reset_refuses_an_option_that_it_would_ignore(key):
    solitaire = "marblegym/Solitaire-v0"
    for env in (
        gym.make(solitaire),
        gym.make_vec(solitaire, 2),
        pettingzoo.make("aec", "marblegym/FoxAndGeese-v0"),
    ):
        with pytest.raises(ValueError, match=f"unknown reset option '{key}'"):
            env.reset(options={key: "cross"})
