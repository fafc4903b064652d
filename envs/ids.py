"""From an env id and options, as users give them, to a game."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marblegym.envs.adapters.states import Game
from marblegym.envs.core.registry import own_ids, simulator_for
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.text.positions import own_settings


def rules_of(env_id: str, options: Mapping[str, Any] | None = None) -> Rules:
    simulator_type, preset = simulator_for(env_id)
    return simulator_type.make_rules(own_settings(simulator_type.rules_type, {**preset, **(options or {})}))


def make_simulator(env_id: str, size: int, options: Mapping[str, Any]) -> Simulator:
    simulator_type, preset = simulator_for(env_id, options)
    try:
        return simulator_type(size, **own_settings(simulator_type.rules_type, {**preset, **options}))
    except WrongTypeError as error:  # in files and flags, a wrong type is a wrong value
        raise UsageError(str(error)) from None


def id_for(game: str, options: Mapping[str, Any]) -> str:
    """The id that says most about a task: its options are `Simulator.task_options`, and perhaps a side."""

    def fits(env_id: str, preset: dict[str, Any]) -> bool:
        settings = rules_of(env_id).settings
        return all(np.array_equal(settings.get(key, preset[key]), options.get(key, ())) for key in preset)

    return [name for name, kind, preset in own_ids() if kind.rules_type.name == game and fits(name, preset)][
        -1
    ]


def load_game(env_id: str, **options: Any) -> Game:
    """The game behind an env, for planning with `States`.

    Args:
        env_id: any marblegym id. One that seats an opponent gives the game for both sides.
        **options: the env's options that set the rules or the start. For solitaire they are `board`,
            `lattice`, `empty`, `goal`, `start` and `marbles`, and for Fox and Geese `layout`, `nest_egg`,
            `huffing`, `max_cycles` and `opening_turns`. A fox game has `variant` and the last two.

    Returns:
        The game, whose `start` and `parse` make states.
    """
    accepted = simulator_for(env_id, options)[0].accepted_options()
    for name in options.keys() & accepted.keys():
        if accepted[name].role == "env":
            raise UsageError(f"{name} is an option of the env, and load_game takes only those of the rules")
    simulator = make_simulator(env_id, 1, options)
    return Game(simulator.rules, simulator.starts)
