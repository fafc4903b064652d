import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import VecNormalize

from marblegym.registration import GYMNASIUM_IDS
from marblegym.training import AfterstatePolicy, PlanesExtractor, evaluate, make_vec_env


@pytest.mark.parametrize("env_id", GYMNASIUM_IDS)
@pytest.mark.filterwarnings("error")
def test_sb3s_check_env(env_id):
    check_env(gym.make(env_id))


@pytest.mark.parametrize("env_id", GYMNASIUM_IDS)
def test_it_equals_sb3s_own_vec_env(env_id):
    options = {} if "Solitaire" in env_id else {"max_cycles": 15}
    native, stock = (
        make_vec_env(env_id, 3, 5, **options),
        env_util.make_vec_env(env_id, 3, 5, env_kwargs=options),
    )
    assert (native.reset() == stock.reset()).all()
    ended = 0
    for _ in range(70):
        masks = get_action_masks(native)
        assert masks.any(axis=1).all()
        assert (masks == get_action_masks(stock)).all()
        actions = native.sample_actions()
        ours, theirs = native.step(actions), stock.step(actions)
        for mine, other in zip(ours[:3], theirs[:3], strict=True):
            np.testing.assert_allclose(mine, other, rtol=1e-6)
        for row in np.flatnonzero(ours[2]):
            mine, other, ended = ours[3][row], theirs[3][row], ended + 1
            assert mine.keys() == other.keys()
            assert mine["episode"]["l"] == other["episode"]["l"]
            assert mine["episode"]["r"] == pytest.approx(other["episode"]["r"], abs=1e-5)
            for key in mine.keys() - {"episode"}:
                np.testing.assert_equal(mine[key], other[key])
        np.testing.assert_equal(native.reset_infos, list(stock.reset_infos))
    assert ended


def test_outputs_are_fresh():
    env = make_vec_env("marblegym/Solitaire-v0", 2, 0)
    env.reset()
    first, second = (env.step(env.sample_actions()) for _ in range(2))
    assert not any(np.shares_memory(old, new) for old, new in zip(first[:3], second[:3], strict=True))
    assert first[3][0] is not second[3][0]


@pytest.mark.parametrize("count", [3, 40])
def test_the_rows_of_masks_behave_as_a_plain_list(count):
    env = make_vec_env("marblegym/SolitaireRandom-v0", count, 0)
    env.reset()
    masks, rows = env.action_masks(), env.env_method("action_masks")
    assert (np.stack(rows) == masks).all()
    assert (np.stack(rows, axis=1) == masks.T).all()
    assert (np.concatenate(rows) == masks.ravel()).all()
    assert (np.stack(rows[1:]) == masks[1:]).all()
    assert (np.stack([row + 1 for row in rows]) == masks + 1).all()
    assert np.stack(rows, dtype=np.float32).dtype == np.float32
    assert (type(rows), type(np.stack(rows))) == (list, np.ndarray)
    assert b"marblegym" not in pickle.dumps(rows)
    assert not np.shares_memory(np.stack(rows), rows[0])
    rows[1] = rows[2]
    assert (np.stack(rows)[:3] == masks[[0, 2, 2]]).all()


@pytest.mark.parametrize("edit", ["reverse", "sort", "pop", "rotate", "swap", "in place", "copy"])
@pytest.mark.parametrize("count", [5, 40])
def test_an_edited_list_of_masks_stacks_as_it_now_is(edit, count):
    env = make_vec_env("marblegym/SolitaireRandom-v0", count, 0)
    env.reset()
    rows = env.env_method("action_masks")
    if edit == "sort":
        rows[1:] = sorted(rows[1:], key=bytes)
    elif edit == "rotate":
        rows.append(rows.pop(1))
    elif edit in ("in place", "copy"):
        rows = copy.deepcopy(rows) if edit == "copy" else rows
        rows[2][:] = 1
    elif edit == "swap":
        rows[0], rows[1] = rows[1], rows[0]
    else:
        getattr(rows, edit)()
    assert np.stack(rows).tolist() == [row.tolist() for row in rows] != env.action_masks().tolist()


def test_the_masks_in_infos_are_the_callers_own():
    env = make_vec_env("marblegym/SolitaireRandom-v0", 3, 0)
    env.reset()
    infos, masks = env.step(env.sample_actions())[3], env.action_masks()
    infos[1]["action_mask"][:] = 0
    rows = env.env_method("action_masks")
    infos[2]["action_mask"][:] = 0
    assert (np.stack(rows) == masks).all()


def test_reset_consumes_seeds_and_options():
    env = make_vec_env("marblegym/SolitaireRandom-v0", 2, seed=0)
    env.set_options([{"position": "cross"}, {}])
    first, second = env.reset(), env.reset()
    assert first[0].sum() == 6
    assert (first != second).any(axis=1).all()


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [(MaskablePPO, {"n_steps": 16}), (PPO, {"n_steps": 16}), (A2C, {}), (DQN, {"buffer_size": 500})],
)
@pytest.mark.parametrize("env_id", ["marblegym/Solitaire-v0", "marblegym/Geese-v0"])
def test_sb3_algorithms_run(algorithm, settings, env_id):
    model = algorithm("MlpPolicy", make_vec_env(env_id, 4, 0), seed=0, **settings).learn(256)
    assert model.num_timesteps >= 256
    assert model.ep_info_buffer


@pytest.mark.filterwarnings("error")
def test_masked_evaluation_plays_only_legal_actions():
    env = make_vec_env("marblegym/SolitaireRandom-v0", 4, 0, illegal_action="raise")
    assert evaluate_policy(MaskablePPO("MlpPolicy", env, seed=0), env, 8)[0] > 0


def test_rendering_tiles_the_games():
    env = make_vec_env("marblegym/Fox-v0", 4, 0, render_mode="rgb_array")
    env.reset()
    assert env.render().shape == (1024, 960, 3)


def test_a_window_keeps_to_the_render_fps_of_its_own_env(monkeypatch):
    paces = []
    monkeypatch.setattr("marblegym.envs.render.viewer.Viewer._pause", lambda viewer, fps: paces.append(fps))
    fast, usual = (make_vec_env("marblegym/Fox-v0", 2, 0, render_mode="human") for _ in range(2))
    fast.metadata["render_fps"] = 60
    for env in (fast, usual):
        env.reset()
        env.render()
        env.close()
    assert paces == [60, 4]


def test_the_afterstate_policy_refuses_normalized_observations_and_takes_normalized_rewards():
    def learn(**settings):
        env = VecNormalize(make_vec_env("Solitaire-v0", 4, 0, illegal_action="raise"), **settings)
        return MaskablePPO(AfterstatePolicy, env, n_steps=16, n_epochs=1, seed=0).learn(64)

    with pytest.raises(ValueError, match="norm_obs=False"):
        learn()
    assert learn(norm_obs=False).num_timesteps == 64


@pytest.mark.parametrize("env_id", GYMNASIUM_IDS)
def test_a_convolutional_policy_takes_the_planes_of_every_env(env_id):
    settings = {"features_extractor_class": PlanesExtractor, "features_extractor_kwargs": {"channels": [4]}}
    env = make_vec_env(env_id, 2, 0, observation="planes")
    model = MaskablePPO("CnnPolicy", env, n_steps=4, batch_size=8, n_epochs=1, policy_kwargs=settings)
    assert model.learn(8).num_timesteps == 8
    with pytest.raises(ValueError, match='observation="planes"'):
        PlanesExtractor(make_vec_env(env_id).observation_space)


@pytest.mark.slow
def test_a_convolutional_policy_learns():
    env = make_vec_env("Fox-v0", 64, 0, observation="planes")
    settings = {"features_extractor_class": PlanesExtractor}
    model = MaskablePPO("CnnPolicy", env, 1e-3, 32, 256, 2, policy_kwargs=settings, seed=0)
    before = evaluate(model, games=200)["score"]["interval"]
    assert evaluate(model.learn(30_000), games=200)["score"]["interval"][0] > before[1]


def test_set_attr_changes_the_starts_and_a_mistake_changes_nothing():
    env = make_vec_env("marblegym/Solitaire-v0", 16, seed=0)
    for name, value, marbles in (("marbles", 5, 5), ("start", "plus", 9), ("start", None, 32)):
        env.set_attr(name, value)
        with pytest.raises(ValueError, match="the fewest marbles"):
            env.set_attr("marbles", 99)
        assert (set(env.reset().sum(axis=1)), env.get_attr(name)[0]) == ({marbles}, value)
    with pytest.raises(AttributeError, match="can change start, marbles"):
        env.set_attr("opponent", "greedy")
