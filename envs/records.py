"""Game records: one text format for both games. docs/playing.md describes it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marblegym.envs.files import PathLike, read_text
from marblegym.envs.game import Game
from marblegym.envs.rules.games import make_rules
from marblegym.envs.rules.notation import quote, tidy, unknown

FORMAT_VERSION = 1
MAX_RECORD_BYTES = 1_000_000
_SETTINGS = ("board", "lattice", "empty", "goal", "layout", "nest_egg", "huffing", "max_cycles")
_NOTES = ("player", "fox", "geese", "forfeit", "result")
_HEADERS = ("game", "start", *_SETTINGS, *_NOTES)
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_HOLE = r"[a-z]\d\d?"
_DASH = r"(?:[-\u2010-\u2015\u2212]+>?|\u2192|x)"
_MOVE = re.compile(rf"(?<![a-z])(?:{_HOLE}(?:\s*{_DASH}\s*{_HOLE}|{_HOLE})+|\+\s*{_HOLE}|pass)(?![a-z\d])")
_FILLER = re.compile(r"\(?\d+[.):]*|[\s,;.\"'*\u2022-]+")  # move numbers, separators and bullets


@dataclass
class GameRecord:
    game: Game
    notes: dict[str, str] = field(default_factory=dict)  # who played, and the cause of a forfeit


def format_record(record: GameRecord) -> str:
    game = record.game
    headers = {"game": game.rules.name, **game.rules.settings, "start": game.start_position, **record.notes}
    headers["result"] = game.caption()
    lines = [f"marblegym record {FORMAT_VERSION}"]
    for name, value in headers.items():
        text = str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())[:1000]
        lines.append(f"{name}: {text}")
    return "\n".join([*lines, "", *(f"{n}. {move}" for n, move in enumerate(game.written_moves(), 1)), ""])


def _start_game(headers: dict[str, str], defaults: Mapping[str, Any]) -> Game:
    settings: dict[str, Any] = {**defaults, **{name: headers[name] for name in _SETTINGS if name in headers}}
    for name, text in settings.items():
        if name in ("nest_egg", "huffing"):
            settings[name] = _FLAGS.get(text.lower(), text)
        elif name == "max_cycles" and text.isdecimal():
            settings[name] = int(text)
        elif name == "lattice":
            settings[name] = text.lower()
    kind = re.sub(r"[\s-]+", "_", headers.get("game", "solitaire").lower())
    if kind == "solitaire":
        return Game(make_rules(kind, settings | ({"start": headers["start"]} if "start" in headers else {})))
    rules = make_rules(kind, settings)
    return Game(rules, rules.parse_position(headers["start"]) if "start" in headers else None)


def _moves_in(line: str) -> list[str]:
    text = line.partition("#")[0].lower()
    if rest := _FILLER.sub(" ", re.sub(rf"({_HOLE})", r"\1 ", _MOVE.sub(" ", text))).split():
        word = next((word for word in _MOVE.sub(" ", text).split() if rest[0] in word), rest[0])
        raise ValueError(f"{quote(word.strip(',;'))} is not a move")
    return _MOVE.findall(text)


def _split(text: str, source: str) -> tuple[dict[str, str], list[tuple[int, str]]]:
    """The headers, and each move with its line. Lines of words before the first move are a title."""
    headers: dict[str, str] = {}
    moves: list[tuple[int, str]] = []
    for number, raw in enumerate(text.splitlines(), 1):
        try:
            line = tidy(raw, "the line").strip()
            name, colon, value = (part.strip() for part in line.partition(":"))
            name = name.lower()
            if version := re.fullmatch(r"marblegym\s+record\s+(\S+)", line.lower()):
                if version[1] != str(FORMAT_VERSION):
                    raise ValueError(
                        f"the format version is {version[1]}, and this marblegym reads {FORMAT_VERSION}"
                    )
                headers["version"] = version[1]
            elif colon and name in _HEADERS:
                if moves or name in headers:
                    raise ValueError(f"{name!r} must come once, before the moves; a record holds one game")
                headers[name] = value
            elif colon and "version" in headers and name.replace("_", "").isalpha():
                raise ValueError(unknown("header", name, _HEADERS))
            elif moves or re.search(
                rf"\b{_HOLE}\s*({_DASH}|{_HOLE})|^\W*\d*\W*(\+?{_HOLE}|pass)\b",
                line.lower().partition("#")[0],
            ):
                titled = colon and not moves and not _MOVE.search(name)  # as in "Solution: d2-d4, ..."
                moves += [(number, move) for move in _moves_in(value if titled else line)]
        except ValueError as error:
            raise ValueError(f"{source}, line {number}: {error}") from None
    return headers, moves


def parse_record(
    text: str, source: str = "the record", defaults: Mapping[str, Any] | None = None
) -> GameRecord:
    """Read and check a record, or a bare list of solitaire moves for the board that `defaults` describe."""
    headers, moves = _split(text, source)
    if not moves and "version" not in headers:
        raise ValueError(f"{source} holds no moves; write them like d2-d4")
    if defaults and "version" in headers:
        raise ValueError(f"{source} names its own board and start, so it takes no options for them")
    try:
        game = _start_game(headers, defaults or {})
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    for count, (number, move) in enumerate(moves, 1):
        try:
            game.play_move(move)
        except ValueError as error:
            raise ValueError(f"{source}, line {number}, move {count}: {error}") from None
    return GameRecord(game, {name: headers[name] for name in _NOTES if name in headers and name != "result"})


def read_record(path: PathLike, defaults: Mapping[str, Any] | None = None) -> GameRecord:
    return parse_record(read_text(path, MAX_RECORD_BYTES), str(path), defaults)
