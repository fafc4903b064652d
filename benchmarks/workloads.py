"""Random legal play through each library's public API.

A workload is a function that returns `run(repeats) -> steps taken`. Each step chooses an action and
produces fresh observations, masks, rewards and infos; finished games are reset.
"""

import random

import gymnasium as gym
import numba
import numpy as np
import pettingzoo

import marblegym  # noqa: F401  (registers the ids)
from marblegym.envs import FoxAndGeeseBatch, FoxGameBatch


def _batched(envs, count):
    envs.reset(seed=0)

    def run(repeats):
        for _ in range(repeats):
            envs.step(envs.sample_actions())
        return repeats * count

    return run


def vector(name, count=4096, **options):
    return _batched(gym.make_vec(f"marblegym/{name}-v0", count, **options), count)


def both_sides(count=4096, **options):
    return _batched(FoxAndGeeseBatch(count, **options), count)


def fox_game(variant, count=4096):
    return _batched(FoxGameBatch(count, variant=variant), count)


def _pgx(env, count):
    import jax
    from pgx.experimental import auto_reset
    from pgx_hounds import random_actions

    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state, key):
        key, for_actions, for_resets = jax.random.split(key, 3)
        actions = random_actions(for_actions, state.legal_action_mask)
        return step(state, actions, jax.random.split(for_resets, count)), key

    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, count))

    def run(repeats):
        nonlocal state, key
        for _ in range(repeats):
            state, key = advance(state, key)
        jax.block_until_ready(state)
        return repeats * count

    return run


def pgx_connect_four(count=4096):
    import pgx

    return _pgx(pgx.make("connect_four"), count)


def pgx_hounds(count=4096):
    from pgx_hounds import FoxAndHounds

    return _pgx(FoxAndHounds(), count)


def _pick(mask, uniform=random.random):
    legal = mask.nonzero()[0]
    return legal.item(int(uniform() * len(legal)))


def aec(env_id):
    """Bare: `make` gives the peer's env with three wrappers, and ours with none."""
    env = pettingzoo.make("aec", env_id).unwrapped
    env.reset(seed=0)

    def run(repeats):
        for _ in range(repeats):
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.reset()
                observation = env.last()[0]
            env.step(_pick(observation["action_mask"]))
        return repeats

    return run


def single_solitaire():
    env = gym.make("marblegym/Solitaire-v0")

    def run(repeats):
        info = env.reset()[1]
        for _ in range(repeats):
            _, _, terminated, _, info = env.step(_pick(info["action_mask"]))
            if terminated:
                info = env.reset()[1]
        return repeats

    return run


def open_spiel_connect_four():
    import pyspiel

    game, uniform = pyspiel.load_game("connect_four"), random.random

    def run(repeats):
        state = game.new_initial_state()
        for _ in range(repeats):
            legal = state.legal_actions()
            state.apply_action(legal[int(uniform() * len(legal))])
            state.rewards()
            if state.is_terminal():
                state = game.new_initial_state()
            state.observation_tensor()
        return repeats

    return run


def _midgame(count):
    """Positions from all stages of random games, with either side to act."""
    games = FoxAndGeeseBatch(count)
    games.reset(seed=0)
    for _ in range(500):
        games.step(games.sample_actions())
    return games


def expand(observe, count=512):
    """A step is one child, with its observation and mask if `observe`."""
    states = _midgame(count).states

    def run(repeats):
        for _ in range(repeats):
            children = states.expand()[2]
            if observe:
                children.observe(), children.masks()
        return repeats * len(children)

    return run


def _children(pairs, child):
    def run(repeats):
        for _ in range(repeats):
            for state, action in pairs:
                child(state, action)
        return repeats * len(pairs)

    return run


def state_step(count=100):
    games = _midgame(count)
    return _children(
        list(zip(games.states, games.sample_actions().tolist(), strict=True)), type(games.states).step
    )


def open_spiel_child(count=100):
    import pyspiel

    game, pairs, choose = pyspiel.load_game("connect_four"), [], random.Random(0).choice
    state = game.new_initial_state()
    while len(pairs) < count:
        pairs.append((state, choose(state.legal_actions())))
        state = state.child(pairs[-1][1])
        state = game.new_initial_state() if state.is_terminal() else state
    return _children(pairs, pyspiel.State.child)


@numba.njit
def _pick_each(masks, uniforms):
    actions, legal = np.empty(len(masks), np.int64), np.empty(masks.shape[1], np.int64)
    for row in range(len(masks)):
        count = np.uint64(0)
        for action in range(masks.shape[1]):
            legal[count] = action
            count += np.uint64(masks[row, action])
        actions[row] = legal[int(uniforms[row] * count)]
    return actions


def envpool_connect_four(count=4096):
    """One thread steps the games. As in our vector envs, a game's reset takes the place of its next step."""
    import envpool

    envs = envpool.make("ConnectFour-v1", "gymnasium", num_envs=count, num_threads=1, seed=0)
    _, info = envs.reset()
    generator = np.random.default_rng(0)

    def run(repeats):
        nonlocal info
        for _ in range(repeats):
            info = envs.step(_pick_each(info["legal_action_mask"], generator.random(count)))[-1]
        return repeats * count

    return run


def sb3(native, count=256):
    """Both get their masks as MaskablePPO does, and choose from them in the same way."""
    from sb3_contrib.common.maskable.utils import get_action_masks
    from stable_baselines3.common import env_util

    from marblegym.training import make_vec_env

    envs = (make_vec_env if native else env_util.make_vec_env)("marblegym/Solitaire-v0", count, 0)
    envs.reset()
    generator = np.random.default_rng(0)

    def run(repeats):
        for _ in range(repeats):
            envs.step(_pick_each(get_action_masks(envs), generator.random(count)))
        return repeats * count

    return run


def fill_only(count):
    """Only allocates and fills arrays like those that a solitaire step returns."""
    envs = gym.make_vec("marblegym/Solitaire-v0", count)
    envs.reset(seed=0)
    for _ in range(26):  # by now games are ending, so every info key is there
        actions = envs.sample_actions()
        *outputs, info = envs.step(actions)
    shapes = [(array.shape, array.dtype) for array in (actions, *outputs, *info.values())]

    def run(repeats):
        for _ in range(repeats):
            _kept = [np.empty(*like) if like[1].hasobject else np.ones(*like) for like in shapes]
        return repeats * count

    return run
