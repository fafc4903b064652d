"""Options, declared once: a `TypedDict` whose fields carry their default and their meaning.

The settings are the options that a game's `Rules` take. An env takes those and some more. Envs, records,
policies and `help()` all read them from here.
"""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar, cast, get_args, get_type_hints

from marblegym.envs.support.text import one_of

Settings = TypeVar("Settings", bound=Mapping[str, Any])
Function = TypeVar("Function", bound=Callable[..., Any])
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MOST_DIGITS = 19  # of an int64


class Option(NamedTuple):
    """One option. Its `role` says what it decides:

    board: which holes there are.
    rule: who may do what, and who wins.
    limit: when play is cut off.
    start: where play begins.
    subset: which of those starts are drawn.
    env: only how an env presents the game.
    """

    default: Any
    meaning: str
    role: Literal["board", "rule", "limit", "start", "subset", "env"] = "rule"
    drawn: Literal["board", "layout", "puzzle"] | None = None  # what it is, if users may draw it
    names: Mapping[str, str] = {}  # which stand for such drawings
    declared: Callable[[str], str] | None = None  # if a file may give it: from that file's text to the value
    type: Any = None  # filled in from the annotation


@functools.cache
def options_of(*typed_dicts: type) -> dict[str, Option]:
    """Each of their fields is `Annotated[its type, Option(...)]`."""
    options = {}
    for typed_dict in typed_dicts:
        for name, hint in get_type_hints(typed_dict, include_extras=True).items():
            value_type, option = get_args(hint)
            options[name] = option._replace(type=value_type)
    return options


def with_defaults(options: Mapping[str, Option], given: Settings, what: str = "setting") -> Settings:
    """Every option's value. An unknown name is an error with a suggestion."""
    for name in given:
        one_of(what, name, options)
    return cast(Settings, {name: given.get(name, option.default) for name, option in options.items()})


def format_setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_setting(option: Option | None, text: str) -> Any:
    """The inverse of `format_setting`. Text that does not fit is left for the rules to refuse."""
    if option is None:
        return text
    if option.type is bool:
        return FLAGS.get(text.lower(), text)
    if option.type is int and text.isdecimal() and len(text) <= _MOST_DIGITS:
        return int(text)
    return text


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
