"""From an env id and options, as users give them, to a game's rules or its simulator, and back to an id.

An id may set options of its own, called its preset. The user's options replace those.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from marblegym.envs.adapters.states import Game
from marblegym.envs.core.built_in_ids import GYMNASIUM_IDS, PETTINGZOO_IDS
from marblegym.envs.core.registry import full_id, is_own, native_ids, own_ids, simulator_for, with_files_read
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import quote
from marblegym.envs.support.user_modules import import_for_ids
from marblegym.envs.text.positions import read_settings


def rules_of(env_id: str, options: Mapping[str, Any] | None = None) -> Rules:
    simulator_type, preset = simulator_for(env_id)
    exact = read_settings(simulator_type.rules_type, {**preset, **(options or {})})
    return simulator_type.make_rules(exact)


def make_simulator(env_id: str, size: int, options: Mapping[str, Any]) -> Simulator:
    simulator_type, preset = simulator_for(env_id, options)
    try:
        exact = read_settings(simulator_type.rules_type, {**preset, **options})
        return simulator_type(size, **exact)
    except WrongTypeError as error:  # in files and flags, a wrong type is a wrong value
        raise UsageError(str(error)) from None


def id_for(game: str, options: Mapping[str, Any]) -> str:
    """The id of ours that says most about a task: `Simulator.task_options`, and perhaps a side."""
    fitting = []
    for env_id, simulator_type, preset in own_ids():
        if simulator_type.rules_type.name == game:
            settings = rules_of(env_id).settings  # in which a named start is spelled out, as in `options`
            if _all_among({name: settings.get(name, value) for name, value in preset.items()}, options):
                fitting.append(env_id)
    return fitting[-1]  # the ids that set the most options come last


def _all_among(preset: Mapping[str, Any], options: Mapping[str, Any]) -> bool:
    return all(np.array_equal(value, options.get(name, ())) for name, value in preset.items())


def portable_task(env_id: str, options: Mapping[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
    """The same env as an id of ours with options, which opens where the user's id is not registered.

    The options hold the id's own too, and the content of any variant file in place of its name.
    """
    env_id = full_id(env_id)
    options = options or {}
    simulator_type, preset = simulator_for(env_id, options)
    merged = with_files_read(simulator_type.rules_type, {**preset, **options})
    if is_own(env_id):
        return env_id, merged
    if side := simulator_type.accepted_options().get("side"):  # or our id might stand for both sides
        merged.setdefault("side", side.default)
    fitting = [
        own_id
        for own_id, _, own_preset in own_ids()
        if simulator_for(own_id, merged)[0] is simulator_type and _all_among(own_preset, merged)
    ]
    # Where none fits, an option is wrong, and making the env says which.
    own_id = fitting[-1] if fitting else simulator_type.rules_type.env_id
    return own_id, merged


def described_ids(modules: Iterable[str] = ()) -> dict[str, str]:
    """Every native id with a line about it: the built-in ones, then the user's and those of `modules`."""
    for module in modules:
        import_for_ids(module)
    described = {env_id: about for env_id, (_, _, about) in (GYMNASIUM_IDS | PETTINGZOO_IDS).items()}
    for env_id, simulator_type, preset in native_ids():
        settings = [f"{name}={quote(value)}" for name, value in preset.items()]
        described.setdefault(env_id, ", ".join([simulator_type.rules_type.title, *settings]))
    return described


def load_game(env_id: str, **options: Any) -> Game:
    """The game behind an env, for planning with `States`.

    Args:
        env_id: any marblegym id, or your own. One with a built-in opponent gives the game for both sides.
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
