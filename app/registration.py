"""Registering ids with Gymnasium and PettingZoo: ours at import, and a user's with `register`.

`import marblegym` must load no game and compile nothing, so whatever needs Numba is imported in a function.
"""

import functools
from typing import Any, Literal

import gymnasium as gym
import pettingzoo
from pettingzoo.env_registry.exceptions import PettingZooRegistryError

from marblegym.envs.core.built_in_ids import GYMNASIUM_IDS as GYMNASIUM_IDS
from marblegym.envs.core.built_in_ids import PETTINGZOO_IDS as PETTINGZOO_IDS
from marblegym.envs.core.built_in_ids import SINGLE_AGENT_IDS
from marblegym.envs.support.errors import UsageError

# Each of PettingZoo's interfaces, with its registry and the name of its entry point in a game's module.
_PETTINGZOO: list[tuple[Literal["aec", "parallel"], dict[str, Any], str]] = [
    ("aec", pettingzoo.aec_registry, "env"),
    ("parallel", pettingzoo.parallel_registry, "parallel_env"),
]


def _for_pettingzoo(env_id: str, advice: str, *args: Any, **options: Any) -> Any:
    """Gymnasium's entry point for an id that only PettingZoo has."""
    raise UsageError(
        f'{env_id} has two agents, so make it with pettingzoo.make("aec", "{env_id}"). '
        f"For one side against an opponent in Gymnasium, {advice}"
    )


def register_envs() -> None:
    for env_id, single_agent_ids in SINGLE_AGENT_IDS.items():
        if env_id not in gym.registry:
            advice = f"use {' or '.join(single_agent_ids)}"
            gym.register(env_id, functools.partial(_for_pettingzoo, env_id, advice))
    for env_id, built_in in GYMNASIUM_IDS.items():
        if env_id not in gym.registry:
            gym.register(
                env_id,
                f"{built_in.entry_prefix}Env",
                vector_entry_point=f"{built_in.entry_prefix}VectorEnv",
                kwargs=built_in.options,
                # The envs check their own actions and call order, and these wrappers would slow each step.
                order_enforce=False,
                disable_env_checker=True,
            )
    for interface, registry, entry_name in _PETTINGZOO:
        for env_id, built_in in PETTINGZOO_IDS.items():
            if env_id not in registry:
                pettingzoo.register(
                    interface, env_id, built_in.entry_prefix + entry_name, kwargs=built_in.options
                )


def _check_new_id(env_id: str) -> None:
    from marblegym.envs.core.registry import is_native, is_own
    from marblegym.envs.support.text import quote, tidy

    tidy(env_id, "an env id")
    try:
        namespace = gym.envs.registration.parse_env_id(env_id)[0]
        well_formed = pettingzoo.env_registry.spec.EnvSpec(env_id).id == env_id and ":" not in env_id
    except (gym.error.Error, PettingZooRegistryError):
        namespace = None
        well_formed = False
    if not well_formed:
        raise UsageError(f"an id is written like Small-v0 or my_lab/Small-v0, not {quote(env_id)}")
    if (namespace or "").lower() == "marblegym":
        raise UsageError(f"the namespace of {env_id} is marblegym's own; choose another, or none")
    is_taken = env_id in gym.registry or env_id in pettingzoo.aec_registry
    if is_taken and (is_own(env_id) or not is_native(env_id)):
        raise UsageError(f"{env_id} is the id of another env; choose a new one")


def _register_one_side(env_id: str, base_id: str, options: dict[str, Any], step_limit: int | None) -> None:
    base = gym.registry.get(base_id)  # first, because the base may be the id that is replaced
    gym.registry.pop(env_id, None)
    if base is None or isinstance(base.entry_point, functools.partial):
        advice = "base the id on one that has a side"
        gym.register(env_id, functools.partial(_for_pettingzoo, env_id, advice))
        return
    gym.register(
        env_id,
        base.entry_point,
        vector_entry_point=base.vector_entry_point,
        max_episode_steps=step_limit or base.max_episode_steps,
        order_enforce=base.order_enforce,
        disable_env_checker=base.disable_env_checker,
        kwargs=base.kwargs | options,
    )


def _register_both_sides(env_id: str, base_id: str, options: dict[str, Any]) -> None:
    for interface, registry, _ in _PETTINGZOO:
        base = registry.get(base_id)
        registry.pop(env_id, None)
        if base is not None:
            kwargs = base.kwargs | options
            pettingzoo.register(
                interface, env_id, base.entry_point, max_cycles=base.max_cycles, kwargs=kwargs
            )


def register(id: str, base_id: str, **options: Any) -> None:
    """Give an env with some options an id, which then works wherever marblegym's own ids do.

    It is registered wherever the base is: for `gym.make`, `gym.make_vec` and `pettingzoo.make`. Registering
    it again replaces it.

    Args:
        id: the new id, such as "Small-v0" or "my_lab/Small-v0".
        base_id: a marblegym id, or one that was made from one.
        **options: the env's options, which replace the base's. PettingZoo's env has both sides, so `side`,
            `opponent` and `max_episode_steps` are only for Gymnasium's.
    """
    from marblegym.envs.core.registry import (
        ADAPTER_OPTIONS,
        SINGLE_AGENT_OPTIONS,
        full_id,
        simulator_for,
        with_files_read,
    )
    from marblegym.envs.core.simulator import MAX_EPISODE_STEPS
    from marblegym.envs.ids import make_simulator
    from marblegym.envs.support.text import one_of, whole_number

    _check_new_id(id)
    base_id = full_id(base_id)
    simulator_type, preset = simulator_for(base_id, options)
    for name in options:
        one_of("option", name, [*simulator_type.accepted_options(), *ADAPTER_OPTIONS])
    # A variant's file is read now, so that the id means the same in any folder and any process.
    options = with_files_read(simulator_type.rules_type, options)
    # A wrong value is refused here. An opponent may be large, and is loaded with each env.
    checked = {name: value for name, value in (preset | options).items() if name not in ADAPTER_OPTIONS}
    if "opponent" in checked:
        checked["opponent"] = "random"
    make_simulator(base_id, 1, checked)
    step_limit = options.pop("max_episode_steps", None)
    if step_limit is not None:
        whole_number("max_episode_steps", step_limit, 1, MAX_EPISODE_STEPS)

    _register_one_side(id, base_id, options, step_limit)
    gymnasium_only = *SINGLE_AGENT_OPTIONS, "autoreset_mode"
    shared = {name: value for name, value in options.items() if name not in gymnasium_only}
    _register_both_sides(id, base_id, shared)
