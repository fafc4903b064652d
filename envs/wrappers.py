"""Gymnasium envs, single or vector, in the forms that other RL libraries ask for.

Minari stores the names of these classes in its data sets, so they must keep their names and this module.
"""

import string
from typing import Any, TypeVar, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from marblegym.envs.adapters.methods import simulator_of
from marblegym.envs.adapters.prompts import NO_MOVE, check_replies, read_replies, why_unread, write_prompts
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import flag, quote

AnyEnv = TypeVar("AnyEnv", gym.Env[Any, Any], gym.vector.VectorEnv[Any, Any, Any])
Info = dict[str, Any]
Step = tuple[Any, Any, Any, Any, Info]
_LONGEST_TEXT = 100_000  # a `Text` space needs a bound; a longer reply is read all the same


def mask_in_observation(env: AnyEnv, keys: tuple[str, str] = ("observation", "action_mask")) -> AnyEnv:
    """Make each observation a dict that also holds the action mask.

    Args:
        env: a marblegym env from `gym.make` or `gym.make_vec`, wrapped or not.
        keys: the names of the observation and of the mask. Tianshou wants `("obs", "mask")`.

    Returns:
        The wrapped env. Its infos are unchanged.
    """
    wrapper = VectorMaskInObservation if _is_vector(env) else MaskInObservation
    return cast(AnyEnv, wrapper(env, keys))


def numeric_info(env: AnyEnv) -> AnyEnv:
    """Give every info the same keys, and only arrays of numbers, so that a library can store them.

    Args:
        env: a marblegym env from `gym.make`, or a native vector env from `gym.make_vec`, wrapped or not.

    Returns:
        The wrapped env. An info has the `action_mask`, and the numbers of a game's result, which are zero
        until the game ends. A nested key is joined, as in `score_fox`. Texts and the keys that other
        wrappers add are left out.
    """
    wrapper = VectorNumericInfo if _is_vector(env) else NumericInfo
    return cast(AnyEnv, wrapper(env))


def as_text(env: gym.Env[Any, Any], legal_moves: bool = True) -> gym.Env[str, str]:
    """Make the observations prompts, and the actions replies, for a language model.

    Args:
        env: a marblegym env from `gym.make`, wrapped or not.
        legal_moves: whether the prompts list them.

    Returns:
        The wrapped env. It reads a reply as `score_replies` does, and one without a move counts as an
        illegal action. Its rewards and infos are unchanged.
    """
    if _is_vector(env):
        raise UsageError(
            'as_text wraps one env; for many, give gym.make_vec vectorization_mode="sync", wrappers=[as_text]'
        )
    return AsText(env, legal_moves)


def _is_vector(env: object) -> bool:
    if not isinstance(env, gym.Env | gym.vector.VectorEnv):
        raise WrongTypeError(f"expected a Gymnasium env or vector env, not {type(env).__name__}")
    return isinstance(env, gym.vector.VectorEnv)


class _VectorWrapper(gym.vector.VectorWrapper):
    @property
    def autoreset_mode(self) -> Any:
        """TorchRL reads it here, and Gymnasium's wrappers forward no attributes."""
        return self.metadata["autoreset_mode"]


# The mask in the observation


def _masked_space(keys: Any, observations: gym.Space[Any], actions: Any) -> gym.spaces.Dict:
    are_two_names = isinstance(keys, tuple | list) and [type(key) for key in keys] == [str, str]
    if not are_two_names or keys[0] == keys[1]:
        raise UsageError(f"keys must be two different names, not {quote(keys)}")
    observation_key, mask_key = keys
    masks = gym.spaces.Box(0, 1, (actions.n,), np.int8)
    return gym.spaces.Dict({observation_key: observations, mask_key: masks})


def _joined(keys: tuple[str, str], observation: Any, mask: Any) -> dict[str, Any]:
    return {keys[0]: observation, keys[1]: mask.copy()}


class MaskInObservation(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: Any, keys: tuple[str, str]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, keys=keys)
        super().__init__(env)
        self.observation_space = _masked_space(keys, env.observation_space, env.action_space)
        self._keys = keys

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return _joined(self._keys, observation, info["action_mask"]), info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return _joined(self._keys, observation, info["action_mask"]), reward, terminated, truncated, info


class VectorMaskInObservation(_VectorWrapper):
    def __init__(self, env: Any, keys: tuple[str, str]) -> None:
        super().__init__(env)
        space = _masked_space(keys, env.single_observation_space, env.single_action_space)
        self.single_observation_space = space
        self.observation_space = batch_space(space, env.num_envs)
        self._keys = keys

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        observations, info = self.env.reset(seed=seed, options=options)
        # After a partial reset, Gymnasium's own vector envs give no info for the games that go on.
        fresh = info["_action_mask"][:, None]
        if fresh.all():
            self._masks: Any = info["action_mask"].copy()
        else:
            self._masks = np.where(fresh, info["action_mask"], self._masks)
        return _joined(self._keys, observations, self._masks), info

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if "final_obs" in info:
            final = info["final_obs"]
            masks = info["final_info"]["action_mask"]
            for row in np.flatnonzero(info["_final_obs"]):
                final[row] = _joined(self._keys, final[row], masks[row])
        self._masks = info["action_mask"]
        return _joined(self._keys, observations, self._masks), rewards, terminated, truncated, info


# Numeric infos


def _flat(info: Info) -> Info:
    """`{"score": {"fox": 3}}` as `{"score_fox": 3}`."""
    flat: Info = {}
    for key, value in info.items():
        if isinstance(value, dict):
            flat |= {f"{key}_{part}": value[part] for part in value}
        else:
            flat[key] = value
    return flat


def _blank_info(env: Any) -> Info:
    """A zero for each number in the last info of one game."""
    rules = simulator_of(env).rules
    result = _flat(rules.result(rules.start[0]))
    numbers = {key: np.zeros_like(value) for key, value in result.items() if isinstance(value, int | float)}
    return {"action_mask": np.zeros(rules.num_actions, np.int8), **numbers}


def _filled(blank: Info, info: Info, batch: tuple[int, ...] = ()) -> Info:
    """The keys of `blank`, with the values of `info` where it has them. A vector env has a `batch` shape."""
    info = _flat(info)
    filled = {key: np.full(batch + zero.shape, info.get(key, 0), zero.dtype) for key, zero in blank.items()}
    if batch:
        filled |= {"_" + key: np.ones(batch, bool) for key in blank}
    return filled


class NumericInfo(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: Any) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._blank = _blank_info(env)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, _filled(self._blank, info)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, _filled(self._blank, info)


class VectorNumericInfo(_VectorWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._blank = _blank_info(env)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        observations, info = self.env.reset(seed=seed, options=options)
        return observations, _filled(self._blank, info, (self.num_envs,))

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        numeric = _filled(self._blank, info, (self.num_envs,))
        if "final_obs" in info:  # as Gymnasium lays down for a reset in the same step
            numeric |= {key: info[key] for key in ("final_obs", "_final_obs", "_final_info")}
            numeric["final_info"] = _filled(self._blank, info["final_info"], (self.num_envs,))
        return observations, rewards, terminated, truncated, numeric


# Prompts and replies


class AsText(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: Any, legal_moves: bool) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, legal_moves=legal_moves)
        super().__init__(env)
        self._legal_moves = flag("legal_moves", legal_moves)
        # A variant's names may be in any script, and may begin a sentence.
        prompt = self._prompt()
        characters = "".join(sorted(set(string.printable + prompt + prompt.upper())))
        self.observation_space = gym.spaces.Text(_LONGEST_TEXT, charset=characters)
        self.action_space = gym.spaces.Text(_LONGEST_TEXT, min_length=0, charset=characters)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._prompt(), info

    def step(self, action: str) -> Step:
        _, reward, terminated, truncated, info = self.env.step(self._action_in(action))
        return self._prompt(), reward, terminated, truncated, info

    def _prompt(self) -> str:
        simulator = simulator_of(self.env)
        return write_prompts(simulator.rules, simulator.games, self._legal_moves)[0]

    def _action_in(self, reply: str) -> int:
        simulator = simulator_of(self.env)
        action = read_replies(simulator.rules, check_replies([reply], 1))[0]
        if action != NO_MOVE:
            return int(action)
        if simulator.raises:
            raise UsageError(why_unread(reply))
        illegal_action = simulator.rules.masks(simulator.games)[0].argmin()
        return int(illegal_action)
