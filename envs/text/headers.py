"""The lines of a record that name its game, its rules and its players."""

import difflib
import re

from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.registry import known_games
from marblegym.envs.core.settings import FLAGS, Option, options_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES, quote, unknown
from marblegym.envs.text.lines import without_comment
from marblegym.envs.text.moves import HOLE

_HEADER = re.compile(rf"[\s*{QUOTES}-]*([^\W\d_][\w -]*?)[\s*{QUOTES}]*(?::|=(?!>))(.*)")
_OTHER_NAMES = {"position": "start", "puzzle": "start"}


def note_names() -> list[str]:
    return [*dict.fromkeys(player for game in known_games().values() for player in game.players), "forfeit"]


def _settings() -> dict[str, Option]:
    return options_of(*(game.settings_type for game in known_games().values()))


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.lower())


def _setting(value: str) -> str:
    """A value without its comment and quotes. A drawing's own `#` stay."""
    value = re.sub(r"(?<=[^\s/]{2})\s+#(?![#o.]*/).*", "", without_comment(value.strip()))
    value = re.sub(r"^(\d+)\s*#.*", r"\1", value)
    return value.strip().strip(f"{QUOTES},; ")


def _is_named(value: str) -> bool:
    return value.lower() in BOARDS or any(value.lower() in option.names for option in _settings().values())


def _suits(name: str, value: str) -> bool:
    """Whether the value is plainly one for this header, and no word of a title."""
    kind = _settings()[name].type if name in _settings() else None
    if kind is bool or kind is int:
        return value.lower() in FLAGS if kind is bool else value.isdecimal()
    if name == "game":
        return _key(value) in map(_key, known_games())
    if name in ("goal", "empty"):
        return re.fullmatch(f"{HOLE}|any", value.lower()) is not None
    return _is_named(value)


def header_on(text: str, strict: bool) -> tuple[str, str] | None:
    """The name and the value, if the line is a header. Raises for one that is plainly meant as such.

    `strict` is for a text that calls itself a record, where no title has the shape of a header.
    """
    notes = [*note_names(), "result"]
    settings = ["game", "start", *_settings()]
    known = {_key(name): name for name in (*settings, *notes)}
    if not (found := _HEADER.fullmatch(text)):
        words = re.split(r"[\s,;]+", _setting(text))
        name = known.get(_key("".join(words[:-1])), "")
        if name in settings and _suits(name, words[-1]):
            return name, words[-1]
        for name, option in _settings().items() if strict else ():
            if option.type is bool and _key(name) in _key("".join(words)):
                raise UsageError(f"{quote(text)} is no header; write '{name}: true' or '{name}: false'")
        return None
    key, value = _key(found[1]), _setting(found[2])
    if key in known:
        return known[key], found[2].strip() if known[key] in notes else value
    if key in _OTHER_NAMES and any(
        value.lower() in game.notation_type.position_names for game in known_games().values()
    ):
        return _OTHER_NAMES[key], value
    near = difflib.get_close_matches(
        key, [_key(name) for name in settings], cutoff=0.7 if value.isdecimal() else 0.5
    )
    mistyped = (_is_named(value) and key not in _OTHER_NAMES) or any(
        _suits(known[name], value) for name in near if name != "game"
    )
    like_setting = value.lower() in FLAGS or re.fullmatch(rf"\d+|{HOLE}", value.lower())
    if mistyped or (strict and (found[1].replace("_", "").isalpha() or like_setting)):
        raise UsageError(unknown("header", found[1].lower(), list(known.values())))
    return None
