"""Both games by name, for files that store their settings."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.fox_and_geese import FoxAndGeese
from marblegym.envs.rules.notation import one_of
from marblegym.envs.rules.solitaire import Solitaire

GAMES: dict[str, Callable[..., Rules]] = {Solitaire.name: Solitaire, FoxAndGeese.name: FoxAndGeese}


def make_rules(game: str, settings: Mapping[str, Any]) -> Rules:
    """The inverse of `rules.name` and `rules.settings`."""
    constructor = GAMES[one_of("game", game, GAMES)]
    for name in settings:
        one_of("setting", name, inspect.signature(constructor).parameters)
    try:
        return constructor(**settings)
    except TypeError as error:
        raise ValueError(str(error)) from None
