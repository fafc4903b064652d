"""The games and their ids. Registering an id with Gymnasium or PettingZoo is what makes a game known."""

import contextlib
import functools
import pkgutil
from collections.abc import Container, Iterator
from typing import Any

import gymnasium as gym
import pettingzoo

from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import Option, options_of
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of, tidy, unknown

DEFAULT_GAME = "solitaire"  # where nothing says which game is meant


def _specs(one_sided: bool = False) -> dict[str, Any]:
    """An id that both libraries have stands for both sides, unless one side is asked for.

    Gymnasium's entry may also be a function that only points to PettingZoo.
    """
    both = pettingzoo.aec_registry
    specs = (
        {**both, **{n: s for n, s in gym.registry.items() if n not in both or isinstance(s.entry_point, str)}}
        if one_sided
        else {**{n: s for n, s in gym.registry.items() if n not in both}, **both}
    )
    return {name: spec for name, spec in specs.items() if name.startswith("marblegym/")}


def full_id(env_id: str) -> str:
    """The registered id; the `marblegym/` in front and the letter case may be left out."""
    typed = tidy(env_id, "an env id").strip().lower()
    wanted = "marblegym/" + typed.removeprefix("marblegym:").removeprefix("marblegym/")
    for name in _specs():
        if name.lower() == wanted:
            return name
    raise UsageError(unknown("env", wanted, _specs()).replace(repr(wanted), repr(env_id), 1))


def simulator_for(env_id: str, options: Container[str] = ()) -> tuple[type[Simulator], dict[str, Any]]:
    """The kind of simulator behind an id with these options, and the options that the id sets."""
    spec = _specs("side" in options or "opponent" in options)[full_id(env_id)]
    env_type = (
        pkgutil.resolve_name(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    )
    if not hasattr(env_type, "simulator_type"):
        raise UsageError(f"{env_id} is not one of marblegym's own envs")
    return env_type.simulator_type, dict(spec.kwargs)


def own_ids(most_options: int = 100) -> Iterator[tuple[str, type[Simulator], dict[str, Any]]]:
    """Each with its simulator and the options that it sets. Those that set the fewest come first."""
    for env_id, spec in sorted(_specs().items(), key=lambda entry: len(entry[1].kwargs)):
        if len(spec.kwargs) <= most_options:
            with contextlib.suppress(UsageError):  # a user's own env under our prefix
                yield env_id, *simulator_for(env_id)


def known_games() -> dict[str, type[Rules]]:
    """By the name that files store."""
    return _known_games(len(gym.registry), *pettingzoo.aec_registry)


@functools.cache
def _known_games(*registries: object) -> dict[str, type[Rules]]:
    return {kind.rules_type.name: kind.rules_type for _, kind, _ in own_ids(most_options=0)}


def first_game_for_two() -> type[Rules]:
    return next(game for game in known_games().values() if len(game.players) == 2)


def all_options() -> dict[str, Option]:
    """The settings of every game."""
    return options_of(*(game.settings_type for game in known_games().values()))


def find_game(name: object) -> type[Rules]:
    return known_games()[one_of("game", name, known_games())]
