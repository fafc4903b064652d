"""Checking the keyword arguments of an env before they reach a constructor."""

import difflib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from marblegym.envs.rules.notation import quote, unknown


def rules_options(
    options: Mapping[str, Any], rules: Callable[..., object], batch: Callable[..., object]
) -> dict[str, Any]:
    """Return `options`, meant for `rules`; a name that it does not take is an error with a suggestion."""
    accepted = inspect.signature(rules).parameters
    for name in options:
        if name not in accepted:
            others = inspect.signature(batch).parameters.values()
            names = [other.name for other in others if other.kind is other.KEYWORD_ONLY]
            raise ValueError(unknown("option", name, [*accepted, *names, "render_mode"]))
    return dict(options)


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
