"""Options, declared once: a `TypedDict` whose fields carry their default and their meaning.

Editors read the types through `Unpack`. Envs, records, policies and `help()` read the rest from here.
"""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar, cast, get_type_hints

from marblegym.envs.support.text import one_of

Settings = TypeVar("Settings", bound=Mapping[str, Any])
Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind", bound=type)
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


def lists_options(env: Kind) -> Kind:
    """End an env's docstring, whose last heading is for them, with its constructor's arguments."""
    arguments = textwrap.dedent((inspect.getdoc(env.__init__) or "").partition("Args:\n")[2])  # type: ignore[misc]
    env.__doc__ = f"{inspect.getdoc(env)}\n\n{arguments}"
    return env


def documented_like(model: type) -> Callable[[Kind], Kind]:
    """For another interface to the same game: it borrows the model's sections, and lists its own options."""

    def decorate(env: Kind) -> Kind:
        sections = re.findall(r"(?s)## .*## Arguments", model.__doc__ or "")  # none under `python -OO`
        env.__doc__ = "\n\n".join([inspect.getdoc(env) or "", *sections])
        return lists_options(env)

    return decorate


def spells_out(kind: type, like: Callable[..., Any] | None = None) -> Callable[[Function], Function]:
    """Show the options of `kind` in a function's signature and docstring, in place of its `**options`.

    The docstring must end with its arguments, and may be borrowed from `like`. The keyword-only
    arguments of `like`, which it gets through those `**options`, are shown too.
    """

    def decorate(function: Function) -> Function:
        signature, options = inspect.signature(function), options_of(kind)
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        if like:
            named += [p for p in inspect.signature(like).parameters.values() if p.kind is p.KEYWORD_ONLY]
        named += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=o.default, annotation=o.type)
            for name, o in options.items()
        ]
        lines = "\n".join(f"{name}: {option.meaning}" for name, option in options.items())
        function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
        function.__doc__ = f"{inspect.getdoc(like or function)}\n{textwrap.indent(lines, '    ')}"
        return function

    return decorate
