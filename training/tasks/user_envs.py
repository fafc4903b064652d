"""The marblegym game behind a recipe's env, which may be one that the user has registered."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym

from marblegym.agents.user_code import loading
from marblegym.envs.adapters.methods import simulator_of
from marblegym.envs.adapters.spaces import TASK, observation_box
from marblegym.envs.core.registry import full_id, simulator_for
from marblegym.envs.ids import id_for
from marblegym.envs.support.errors import UsageError, WrongTypeError


class Base(NamedTuple):
    env_id: str  # one of ours
    options: dict[str, Any]
    native: bool  # False if the env adds code of the user's, so that each game needs an env of its own


def module_of_env(env_id: object) -> str | None:
    """Gymnasium imports the module of `module:Id-v0`."""
    module, colon, _ = env_id.partition(":") if isinstance(env_id, str) else ("", "", "")
    return module if colon and module.strip().lower() != "marblegym" else None


def is_users(env_id: str) -> bool:
    return bool(module_of_env(env_id)) or (env_id in gym.registry and not env_id.startswith("marblegym/"))


def checked_id(env_id: str) -> str:
    return env_id if is_users(env_id) else full_id(env_id)


def make_users(env_id: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    with loading(f"the env {env_id}"):
        return gym.make(env_id, disable_env_checker=True, **options)


def base_of(env_id: str, options: Mapping[str, Any]) -> Base:
    if not is_users(env_id):
        return Base(env_id, simulator_for(env_id)[1] | dict(options), True)
    # Making the env would load its opponent, which may take trust.
    opponent = {name: value for name, value in options.items() if name == "opponent"}
    with make_users(env_id, {name: options[name] for name in options.keys() - opponent.keys()}) as env:
        try:
            simulator = simulator_of(env)
        except WrongTypeError:
            raise UsageError(
                f"{env_id} is not built on a marblegym env, so a recipe cannot train on it"
            ) from None
        inner = env.env if type(env) is gym.wrappers.OrderEnforcing else env
        native = type(inner).__module__.startswith("marblegym.")
    task = getattr(observation_box(simulator), TASK)
    return Base(id_for(task["game"], task["options"]), dict(simulator.options) | opponent, native)
