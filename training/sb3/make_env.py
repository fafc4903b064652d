"""`make_vec_env`, and the way in which a user's own Gymnasium code runs on the games of a native `VecEnv`."""

import functools
import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from stable_baselines3.common import env_util
from stable_baselines3.common.monitor import ResultsWriter
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from marblegym.agents.single_agent import SingleAgentSimulator
from marblegym.envs.adapters.methods import simulator_of
from marblegym.envs.adapters.spaces import TASK
from marblegym.envs.core.arrays import Actions, Array, Flags, GameArray, Rewards, Rows, Seeds, copy_games
from marblegym.envs.core.registry import SINGLE_AGENT_OPTIONS, full_id, is_native, simulator_for
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.ids import id_for, make_simulator, portable_task
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.files import PathLike, require_new
from marblegym.envs.support.text import whole_number
from marblegym.envs.support.user_modules import loading
from marblegym.training.sb3.vec_env import NativeVecEnv, Transition, action_masks, endings_in

Env = gym.Env[Any, Any]
Wrap = Callable[[Any], Any]
CHANGED_OBSERVATIONS = (
    "a wrapper changes the observations or the actions, and the policy could not play without it; "
    "wrappers may change rewards, starts and endings"
)
_SB3S_OWN = "episode", "TimeLimit.truncated", "terminal_observation"


class ForeignEnvError(UsageError):
    """The id is not built on an env of ours."""


# Wrappers of one env


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """The innermost wrapper, which sees what the game itself was given and paid."""

    last_action = 0
    last_reward = 0.0

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.last_action = int(action)
        self.last_reward = float(reward)
        return observation, reward, terminated, truncated, info


def _with_recorder(env: Env) -> tuple[Env, _Recorder]:
    """A user's id may come with wrappers, so the recorder goes in under those."""
    recorder = _Recorder(env.unwrapped)
    if not isinstance(env, gym.Wrapper):
        return recorder, recorder
    innermost = env
    while isinstance(innermost.env, gym.Wrapper):
        innermost = innermost.env
    innermost.env = recorder
    return env, recorder


def _bind(own: Simulator, whole: Simulator, row: int) -> None:
    """Make one env's game a row of the batch, so that curricula, opponents and checkpoints work as ever."""

    def starts(seeds: Seeds) -> GameArray:
        return whole.starts(seeds) if whole.starts else whole.rules.start

    own.games = whole.games[row : row + 1]
    own.streams = whole.streams[:, row : row + 1]
    own.starts = starts
    if isinstance(own, SingleAgentSimulator) and isinstance(whole, SingleAgentSimulator):
        own.sides = whole.sides[row : row + 1]
        own.choose_replies = lambda rows, games: whole.opponent_actions(rows + row, games)


class WrappedGames(NativeVecEnv):
    """Each game is stepped through a Gymnasium env of its own, with the user's code."""

    def __init__(
        self, simulator: Simulator, make_env: Callable[[], Env], wrappers: Sequence[Wrap], **kwargs: Any
    ) -> None:
        super().__init__(simulator, **kwargs)
        self.envs: list[Env] = []
        self._recorders: list[_Recorder] = []
        for row in range(self.num_envs):
            env, recorder = _with_recorder(make_env())
            _bind(simulator_of(env), simulator, row)
            for wrap in wrappers:
                env = _wrapped(env, wrap, gym.Env)
            if (env.observation_space, env.action_space) != (self.observation_space, self.action_space):
                raise UsageError(CHANGED_OBSERVATIONS)
            self.envs.append(env)
            self._recorders.append(recorder)

    def _checked(self, seen: Sequence[Array]) -> Array:
        observations = self.simulator.observe()[0]
        if not np.array_equal(observations, seen):
            raise UsageError(CHANGED_OBSERVATIONS)
        return observations

    def reset(self) -> Array:
        settings = zip(self.envs, self._seeds, self._options, strict=True)
        outputs = [env.reset(seed=seed, options=options or None) for env, seed, options in settings]
        self._reset_seeds()
        self._reset_options()
        self.returns[:] = 0
        self.lengths[:] = 0
        self.reset_infos = [info for _, info in outputs]
        return self._checked([observation for observation, _ in outputs])

    def _advance(self, actions: Actions) -> tuple[Rewards, Flags, Flags]:
        before = copy_games(self.simulator.games)
        steps = [env.step(action) for env, action in zip(self.envs, actions.tolist(), strict=True)]
        self._seen, rewards, terminated, truncated, self._infos = map(list, zip(*steps, strict=True))
        if [recorder.last_action for recorder in self._recorders] != actions.tolist():
            raise UsageError(CHANGED_OBSERVATIONS)
        own_rewards = np.array([recorder.last_reward for recorder in self._recorders], np.float32)
        after = copy_games(self.simulator.games)
        self.last_step = Transition(self.rules, before, actions, after, own_rewards)
        return np.array(rewards, np.float32), np.array(terminated), np.array(truncated)

    def _restart(self, rows: Rows) -> None:
        for row in rows.tolist():
            self._seen[row] = self.envs[row].reset()[0]

    def step_wait(self) -> VecEnvStepReturn:
        _, rewards, dones, infos = super().step_wait()
        for info, users_info in zip(infos, self._infos, strict=True):
            for key, value in users_info.items():
                info.setdefault(key, value)
        return self._checked(self._seen), rewards, dones, infos


# Wrappers of a Gymnasium vector env


class _AsVectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """A `VecEnv` for a Gymnasium vector wrapper.

    A result is in `final_info`, as `SAME_STEP` demands. It is at the top too, where the default mode has it,
    so that a wrapper written for either mode sees the endings.
    """

    def __init__(self, venv: VecEnv) -> None:
        self.venv = venv
        self.num_envs = venv.num_envs
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        self.single_observation_space = venv.observation_space
        self.single_action_space = venv.action_space
        self.observation_space = batch_space(venv.observation_space, venv.num_envs)
        self.action_space = batch_space(venv.action_space, venv.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self.venv.reset(), self._mask_info()

    def _mask_info(self) -> dict[str, Any]:
        masks = action_masks(self.venv)
        return {"action_mask": masks, "_action_mask": np.ones(self.num_envs, bool)}

    def step(self, actions: Array) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, self.dones, self.infos = self.venv.step(actions)
        truncated = np.zeros(self.num_envs, bool)
        info: dict[str, Any] = {}
        for row in np.flatnonzero(self.dones).tolist():
            truncated[row] = self.infos[row]["TimeLimit.truncated"]
            result = {key: value for key, value in self.infos[row].items() if key not in _SB3S_OWN}
            final = {"final_obs": self.infos[row]["terminal_observation"], "final_info": result}
            info = self._add_info(info, result | final, row)
        return observations, rewards, self.dones & ~truncated, truncated, info | self._mask_info()


class _ThroughVectorWrapper(VecEnvWrapper):
    def __init__(self, venv: VecEnv, wrap: Wrap) -> None:
        super().__init__(venv)
        self._inner = _AsVectorEnv(venv)
        self._outer = _wrapped(self._inner, wrap, gym.vector.VectorEnv)

    def reset(self) -> Any:
        return self._outer.reset()[0]

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, _ = self._outer.step(self._actions)
        if not np.array_equal(terminated | truncated, self._inner.dones):
            raise UsageError("a vector wrapper cannot end these games; use a wrapper of one env for that")
        return observations, np.array(rewards, np.float32), self._inner.dones, self._inner.infos


class _MonitorFile(VecEnvWrapper):
    """Writes the env's own episodes in the format of SB3's `Monitor`."""

    def __init__(self, venv: VecEnv, folder: str) -> None:
        super().__init__(venv)
        self._writer = ResultsWriter(folder, header={"t_start": time.time(), "env_id": "marblegym"})

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        for ending in endings_in(infos, dones):
            self._writer.write_row(ending["episode"])
        return observations, rewards, dones, infos

    def close(self) -> None:
        self._writer.close()
        self.venv.close()


# Putting an env together


def _wrapped_type(wrapper: Wrap) -> type:
    """A class says what it wraps by its base, and a function by the annotation of its first parameter."""
    if isinstance(wrapper, type):
        declared: Any = wrapper
    else:
        with loading(f"the annotations of {wrapper!r}"):
            parameters = inspect.signature(wrapper, eval_str=True).parameters.values()
        declared = next((parameter.annotation for parameter in parameters), None)
    for kind in (VecEnv, gym.vector.VectorEnv):
        if isinstance(declared, type) and issubclass(declared, kind):
            return kind
    return gym.Env


def _wrapped(env: Any, wrap: Wrap, kind: type) -> Any:
    try:
        outer = wrap(env)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
    else:
        if isinstance(outer, kind):
            return outer
        cause = f"it returns {type(outer).__name__}"
    raise UsageError(
        f"the wrapper {getattr(wrap, '__name__', wrap)} must take an env and return one: {cause}. A function "
        "wraps one Gymnasium env, unless its parameter is annotated as VecEnv or gymnasium.vector.VectorEnv"
    )


def _own_env(env_id: str, options: Mapping[str, Any]) -> Env:
    return gym.make(env_id, **options)


def _users_env(env_id: str, options: Mapping[str, Any]) -> Env:
    with loading(f"the env {env_id}"):
        return gym.make(env_id, disable_env_checker=True, **options)


def base_task(env_id: str, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Our own id and options for the games of any id, even one that adds code of the user's."""
    if is_native(full_id(env_id)):
        return portable_task(env_id, options)
    # Making the env would load its opponent, which may take trust.
    opponent = {name: value for name, value in options.items() if name == "opponent"}
    others = {name: value for name, value in options.items() if name != "opponent"}
    with _users_env(env_id, others) as env:
        try:
            simulator = simulator_of(env)
        except WrongTypeError:
            raise ForeignEnvError(f"{env_id} is not built on a marblegym env") from None
        task = getattr(env.unwrapped.observation_space, TASK)
    return id_for(task["game"], task["options"]), dict(simulator.options) | opponent


def _simulator(env_id: str, size: int, options: dict[str, Any], both_sides: bool) -> Simulator:
    """For an id of ours, with all of its options."""
    one_sided = simulator_for(env_id, SINGLE_AGENT_OPTIONS)[0]
    if both_sides:
        if options.get("reward") == "points":
            raise UsageError("in self-play one side must win what the other loses, and points do not")
        shared = {name: value for name, value in options.items() if name not in SINGLE_AGENT_OPTIONS}
        return make_simulator(one_sided.rules_type.env_id, size, shared)
    side = one_sided.accepted_options().get("side")
    if side:  # the id may stand for both sides too
        return make_simulator(env_id, size, {"side": side.default, **options})
    if "side" in options and len(one_sided.rules_type.players) > 1:
        settings = one_sided.make_rules(options).settings
        single_agent_id = id_for(one_sided.rules_type.name, {**settings, **options})
        return make_simulator(single_agent_id, size, options)
    simulator = make_simulator(env_id, size, options)
    if len(simulator.controlled) > 1:
        raise UsageError(
            f'{env_id} has two agents; give side="both" for self-play, or the side that learns against an '
            "opponent, as marblegym/Fox-v0 and marblegym/Geese-v0 do"
        )
    return simulator


def _games(env_id: str, size: int, options: dict[str, Any], wrappers: Sequence[Wrap]) -> NativeVecEnv:
    both_sides = options.get("side") == "both"
    if both_sides:
        del options["side"]
        if "opponent" in options:
            raise UsageError('with side="both" the learner acts for each side, so give no opponent')
    spec = gym.registry.get(full_id(env_id))
    limit = options.pop("max_episode_steps", spec.max_episode_steps if spec else None)
    if limit is not None:
        limit = whole_number("max_episode_steps", limit, 1, 1 << 62)
    adapter = {"render_mode": options.pop("render_mode", None), "max_episode_steps": limit}
    own_id, own_options = base_task(env_id, options)
    simulator = _simulator(own_id, size, own_options, both_sides)
    has_users_code = not is_native(full_id(env_id))
    if not (wrappers or has_users_code):
        return NativeVecEnv(simulator, **adapter)
    if len(simulator.controlled) > 1:
        raise UsageError(
            "no Gymnasium env has both sides, so self-play takes no wrapper of one env and no id that adds "
            "code; wrap the VecEnv or a vector env"
        )
    if has_users_code:
        make_env = functools.partial(_users_env, env_id)
        single_options = dict(options)
    else:
        task_options = simulator.task_options(simulator.rules, simulator.options)
        single_id = id_for(simulator.rules.name, task_options)
        make_env = functools.partial(_own_env, single_id)
        single_options = dict(simulator.options)
    if isinstance(simulator, SingleAgentSimulator):
        single_options["opponent"] = "random"  # it never plays: the batch's opponent does
    return WrappedGames(simulator, lambda: make_env(single_options), wrappers, **adapter)


def make_wrapped_env(
    env_id: str, n_envs: int, options: Mapping[str, Any], wrappers: Sequence[Wrap] = ()
) -> VecEnv:
    """The wrappers come innermost first. Each is for one env, a Gymnasium vector env or an SB3 `VecEnv`."""
    kinds = [_wrapped_type(wrapper) for wrapper in wrappers]
    singles = kinds.count(gym.Env)
    if gym.Env in kinds[singles:]:
        raise UsageError(
            "wrappers of one env must come before those of a batch, since the first is innermost"
        )
    env: VecEnv = _games(env_id, n_envs, dict(options), wrappers[:singles])
    for wrapper, kind in zip(wrappers[singles:], kinds[singles:], strict=True):
        env = _wrapped(env, wrapper, VecEnv) if kind is VecEnv else _ThroughVectorWrapper(env, wrapper)
    return env


def make_vec_env(
    env_id: str,
    n_envs: int = 1,
    seed: int | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    monitor_dir: PathLike | None = None,
    **options: Any,
) -> VecEnv:
    """An SB3 `VecEnv` that steps all of its games in compiled code, and gives their action masks.

    Args:
        env_id: one of our ids or of yours. An env of another package gets SB3's own `VecEnv`.
        n_envs: the number of games.
        seed: for the first reset; game i gets `seed + i`.
        env_kwargs: more options, as SB3's `make_vec_env` takes them.
        monitor_dir: a folder for `monitor.csv`, with a row for each episode.
        **options: the env's options. With `side="both"`, each step is one action by whichever side acts, for
            `SelfPlayPPO`, `KLENT` or `AlphaZero`.

    Returns:
        The env, which also has `action_masks()`, `sample_actions()` and `states`.
    """
    for name, value in (env_kwargs or {}).items():
        if name in options:
            raise UsageError(f"{name} is given twice, once in env_kwargs")
        options[name] = value
    try:
        env = make_wrapped_env(env_id, n_envs, options)
    except ForeignEnvError:
        folder = None if monitor_dir is None else str(monitor_dir)
        return env_util.make_vec_env(env_id, n_envs, seed, monitor_dir=folder, env_kwargs=options)
    if seed is not None:
        env.seed(seed)
    if monitor_dir is None:
        return env
    require_new(Path(monitor_dir, "monitor.csv"))
    Path(monitor_dir).mkdir(parents=True, exist_ok=True)
    return _MonitorFile(env, str(monitor_dir))
