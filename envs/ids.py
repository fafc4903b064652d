"""From an env id, as users type it, to its game. Gymnasium's and PettingZoo's registries hold the ids."""

import contextlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import pettingzoo

from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.states import Game
from marblegym.envs.rules.text import tidy, unknown
from marblegym.envs.simulators.base import Simulator
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.lazy import resolve


def registered() -> dict[str, Any]:
    """The spec of each of our ids."""
    specs = {**gym.registry, **pettingzoo.aec_registry}
    return {name: spec for name, spec in specs.items() if name.startswith("marblegym/")}


def full_id(env_id: str) -> str:
    """The registered id; the `marblegym/` in front and the letter case may be left out."""
    typed = tidy(env_id, "an env id").strip().lower()
    wanted = "marblegym/" + typed.removeprefix("marblegym:").removeprefix("marblegym/")
    for name in registered():
        if name.lower() == wanted:
            return name
    raise UsageError(unknown("env", wanted, registered()).replace(repr(wanted), repr(env_id), 1))


def simulator_for(env_id: str) -> tuple[type[Simulator], dict[str, Any]]:
    """The kind of simulator behind an id, and the options that the id sets."""
    spec = registered()[full_id(env_id)]
    env_type = resolve(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    if not hasattr(env_type, "simulator_type"):
        raise UsageError(f"{env_id} is not one of marblegym's own envs")
    return env_type.simulator_type, dict(spec.kwargs)


def rules_of(env_id: str, options: dict[str, Any] | None = None) -> Rules:
    simulator_type, preset = simulator_for(env_id)
    return simulator_type.make_rules(preset | (options or {}))


def id_for(game: str, options: Mapping[str, Any]) -> str:
    """The id that says most about a task: its options are `Simulator.task_options`, and perhaps a side."""

    def fits(env_id: str, preset: dict[str, Any]) -> bool:
        settings = rules_of(env_id).settings
        same = (
            np.array_equal(settings.get(name, value), options.get(name, ())) for name, value in preset.items()
        )
        return rules_of(env_id).name == game and all(same)

    return max(
        (env_id for env_id, preset in own_ids().items() if fits(env_id, preset)),
        key=lambda env_id: len(own_ids()[env_id]),
    )


def own_ids() -> dict[str, dict[str, Any]]:
    """The options that each id sets, without a user's own envs under our prefix."""
    found = {}
    for env_id in registered():
        with contextlib.suppress(UsageError):
            found[env_id] = simulator_for(env_id)[1]
    return found


def make_simulator(env_id: str, size: int, options: dict[str, Any]) -> Simulator:
    simulator_type, preset = simulator_for(env_id)
    try:
        return simulator_type(size, **(preset | options))
    except WrongTypeError as error:  # in files and flags, a wrong type is a wrong value
        raise UsageError(str(error)) from None


def load_game(env_id: str, **options: Any) -> Game:
    """The game behind an env, for planning with `States`.

    Args:
        env_id: any marblegym id. One that seats an opponent gives the game for both sides.
        **options: the env's options that set the rules or the start. For solitaire they are `board`,
            `lattice`, `empty`, `goal`, `start` and `marbles`, and for Fox and Geese `layout`, `nest_egg`,
            `huffing`, `max_cycles` and `opening_turns`.

    Returns:
        The game, whose `start` and `parse` make states.
    """
    accepted = simulator_for(env_id)[0].accepted_options()
    for name in options.keys() & accepted.keys():
        if accepted[name].role == "env":
            raise UsageError(f"{name} is an option of the env, and load_game takes only those of the rules")
    simulator = make_simulator(env_id, 1, options)
    return Game(simulator.rules, simulator.starts)
