"""Checking the keyword arguments of an env before they reach a constructor."""

import difflib
import inspect
from collections.abc import Mapping
from typing import Any

from marblegym.envs.rules.notation import quote, unknown


def rules_options(options: dict[str, Any], rules: type, batch: object) -> dict[str, Any]:
    """Return what is left for the constructor of `rules`. An unknown name is an error with a suggestion."""
    accepted = inspect.signature(rules).parameters
    for name in options.keys() - accepted.keys():
        signatures = [inspect.signature(base) for base in type(batch).__mro__ if "__init__" in vars(base)]
        parameters = (parameter for signature in signatures for parameter in signature.parameters.values())
        others = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
        raise ValueError(unknown("option", name, [*accepted, *others, "render_mode"]))
    return options


def position_option(options: object) -> str | None:
    """The position among the options of `reset`. Other keys pass: wrappers and API tests add their own."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise TypeError(f"the options of reset must be a dict, not {quote(options)}")
    for key in options:
        if key != "position" and difflib.get_close_matches(str(key).lower(), ["position"], cutoff=0.8):
            raise ValueError(unknown("reset option", key, ["position"]))
    position: str | None = options.get("position")
    return position
