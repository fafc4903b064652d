"""Tidying typed text, checking a user's values, and the words with which messages refuse them."""

import difflib
import numbers
import re
import unicodedata
from collections.abc import Collection

from marblegym.envs.support.errors import UsageError, WrongTypeError

MAX_TEXT_LENGTH = 10_000
_LONGEST_QUOTE = 70
QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_DASHES = r"\u2010-\u2015\u2212"
_ARROWS = r"\u2192\u21d2\u21e8\u27f6\u2794\u279c\u27a1"
STROKE = rf"(?:[-={_DASHES}]{{1,9}}>|[-{_DASHES}]+|[>{_ARROWS}])"  # a dash or an arrow between two holes
_INVISIBLE = re.compile(r"[\ufeff\u200b-\u200f\u2060\ufe0e\ufe0f]")


def tidy(text: object, what: str) -> str:
    """Text as typed or pasted, with plain dashes, spaces and line ends."""
    if not isinstance(text, str):
        raise WrongTypeError(f"{what} must be text, not {type(text).__name__}")
    if len(text) > MAX_TEXT_LENGTH:
        raise UsageError(f"{what} is longer than {MAX_TEXT_LENGTH:,} characters")
    # NFKC also turns the ellipsis that word processors make of "..." back into three holes.
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return "\n".join(plain.replace("\u00d7", "x").splitlines())


def tidy_move(text: object) -> str:
    """A move in lower case, without spaces, and with `-` for any dash or arrow."""
    unspaced = "".join(tidy(text, "a move").lower().split())
    return re.sub(f"{STROKE}|to", "-", unspaced).rstrip(".,;")


def quote(value: object) -> str:
    """A user's value, short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."


def unknown(what: str, value: object, options: Collection[str]) -> str:
    """The message for a name that is not among `options`, with the nearest one."""
    close = difflib.get_close_matches(str(value).lower(), options, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(options)}"
    return f"unknown {what} {quote(value)}; {hint}"


def one_of(what: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise UsageError(unknown(what, value, options))
    return value


def whole_number(what: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value.__index__() <= high:
        raise UsageError(f"{what} must be a whole number from {low:,} to {high:,}, not {quote(value)}")
    return int(value.__index__())


def flag(what: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{what} must be True or False, not {quote(value)}")
    return value


def check_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or int(seed) < 0:
        raise UsageError(f"a seed must be a whole number from 0 up, not {quote(seed)}")
    return int(seed)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
