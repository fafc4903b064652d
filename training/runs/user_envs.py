"""The marblegym game behind a recipe's env, which may be one that the user has registered."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym

from marblegym.envs.adapters.methods import simulator_of
from marblegym.envs.ids import full_id, registered, simulator_for
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.training.runs.user_code import import_module, module_of_env


class Base(NamedTuple):
    env_id: str  # one of ours
    options: dict[str, Any]
    native: bool  # False if the env adds code of the user's, so that each game needs an env of its own


def is_users(env_id: str) -> bool:
    return bool(module_of_env(env_id)) or (env_id in gym.registry and not env_id.startswith("marblegym/"))


def checked_id(env_id: str) -> str:
    return env_id if is_users(env_id) else full_id(env_id)


def make_users(env_id: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    if module := module_of_env(env_id):
        import_module(module, f"the env {env_id}")
    try:
        return gym.make(env_id, disable_env_checker=True, **options)
    except (gym.error.Error, TypeError) as error:
        raise UsageError(f"cannot make the env {env_id}: {error}") from error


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
    ours = {name: simulator_for(name) for name in registered() if name in gym.registry}
    fitting = {
        name: len(preset)
        for name, (kind, preset) in ours.items()
        if isinstance(simulator, kind)
        and all(simulator.options[key] == value for key, value in preset.items())
    }
    return Base(max(fitting, key=fitting.__getitem__), dict(simulator.options) | opponent, native)
