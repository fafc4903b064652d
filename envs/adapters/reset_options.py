"""Reading the options of `reset`."""

from collections.abc import Mapping

from marblegym.envs.adapters.states import Position
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import quote

# Gymnasium's vector envs pass the first on, and PettingZoo's API tests give the second.
_OF_THE_LIBRARIES = "reset_mask", "options"


def position_option(options: object) -> Position:
    """The position among the options of `reset`, which takes no other of ours."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise WrongTypeError(f"the options of reset must be a dict, not {quote(options)}")
    for key in options.keys() - {"position", *_OF_THE_LIBRARIES}:
        raise UsageError(
            f"unknown reset option {quote(key)}; reset takes only 'position', and an env's other options "
            "are given when it is made"
        )
    position: Position = options.get("position")
    return position
