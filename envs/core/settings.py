"""Options, declared once: a `TypedDict` whose fields carry their default and their meaning.

Editors read the types through `Unpack`. Envs, records, policies and `help()` read the rest from here.
"""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar, cast, get_type_hints

from marblegym.envs.support.text import one_of

Settings = TypeVar("Settings", bound=Mapping[str, Any])
Function = TypeVar("Function", bound=Callable[..., Any])
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Option(NamedTuple):
    """`role` says what the option decides: the holes, who may do what and wins, when play is cut off,
    where it begins, which of those starts are drawn, or only how an env presents it.
    """

    default: Any
    meaning: str
    role: Literal["board", "rule", "limit", "start", "subset", "env"] = "rule"
    drawn: Literal["board", "layout", "puzzle"] | None = None  # what it is, if users may draw it
    names: Mapping[str, str] = {}  # which stand for such drawings
    declared: Callable[[str], str] | None = None  # if a file may give it: from that file's text to the value
    type: Any = None  # filled in from the annotation


@functools.cache
def options_of(*kinds: type) -> dict[str, Option]:
    hints = (item for kind in kinds for item in get_type_hints(kind, include_extras=True).items())
    return {name: hint.__metadata__[0]._replace(type=hint.__origin__) for name, hint in hints}


def with_defaults(options: Mapping[str, Option], given: Settings, what: str = "setting") -> Settings:
    """Every option's value. An unknown name is an error with a suggestion."""
    for name in given:
        one_of(what, name, options)
    return cast(Settings, {name: given.get(name, option.default) for name, option in options.items()})


def format_setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_setting(option: Option | None, text: str) -> Any:
    """The inverse of `format_setting`. Text that does not fit is left for the rules to refuse."""
    if option and option.type is bool:
        return FLAGS.get(text.lower(), text)
    return int(text) if option and option.type is int and text.isdecimal() and len(text) < 20 else text


def describe_options(options: Mapping[str, Option]) -> str:
    """A line for each option, as in the `Args:` of a docstring."""
    lines = [f"{name}: {option.meaning}. Default: {option.default!r}." for name, option in options.items()]
    return "\n".join(lines)


def spells_out(settings_type: type) -> Callable[[Function], Function]:
    """Show these options in a function's signature and docstring, in place of its `**options`.

    The docstring must end with its arguments.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        options = options_of(settings_type)
        parameters = [own for own in signature.parameters.values() if own.kind is not own.VAR_KEYWORD]
        keyword_only = inspect.Parameter.KEYWORD_ONLY
        for name, option in options.items():
            parameters.append(
                inspect.Parameter(name, keyword_only, default=option.default, annotation=option.type)
            )
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__doc__ = f"{inspect.getdoc(function)}\n{textwrap.indent(describe_options(options), '    ')}"
        return function

    return decorate
