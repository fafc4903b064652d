"""Sorting the lines of a record or a move list into headers, moves, drawings and titles."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from marblegym.envs.core.registry import known_games
from marblegym.envs.core.settings import format_setting
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import DASH, QUOTES, tidy
from marblegym.envs.text.headers import header_on, note_names
from marblegym.envs.text.lines import (
    FRAME,
    YEAR,
    Line,
    has_slashed_rows,
    is_prose,
    json_in,
    numbered_lines,
    table_columns,
    without_comment,
)
from marblegym.envs.text.move_lists import Written, may_be_moves, moves_on
from marblegym.envs.text.moves import HOLE, LETTERED, NUMBERED
from marblegym.envs.text.symbols import alphabet_of

FORMAT_VERSION = 1
_VERSION = re.compile(
    rf"[{QUOTES}]?marblegym\s+record\s+([^\s#,;{QUOTES}]+)[\s,;{QUOTES}]*(#.*)?", re.IGNORECASE
)
_LAST_MOVE = re.compile(r"\(last: \S+\)|_last=\S+")  # in a caption or a position, and not to be played
_MOVE_COLUMNS = (("from", "to"), ("jump",), ("move",))
_JSON_HEADERS = ("game", "goal", "start")


@dataclass
class Picture:
    """A drawing or a position among the lines of a record."""

    lines: list[Line]
    caption: str = ""

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


@dataclass
class Sorted:
    is_record: bool = False  # it has the version line
    headers: dict[str, str] = field(default_factory=dict)
    moves: list[Written] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    skipped: list[Line] = field(default_factory=list)
    has_moves: bool = False


def is_plainly_a_game(text: str) -> bool:
    """Whether a text has the version line or a move, or more pairs of numbers than a drawing could."""
    plain = _LAST_MOVE.sub("", "\n".join(without_comment(line) for line in text.lower().splitlines()))
    moves = re.search(rf"marblegym\s+record|\b{HOLE}\s*(?!to)({DASH}|x)\s*{HOLE}\b", plain)
    rows = "\n".join(line for line in plain.splitlines() if not is_prose(line))
    pairs = len(set("".join(re.findall(NUMBERED, rows)))) > 3 or re.fullmatch(r"\s*\d\d?-\d\d?\s*", rows)
    return bool(moves or pairs or re.search(rf"\b{HOLE}\b", rows))


def _json_lines(value: list[Any] | dict[str, Any]) -> list[Line]:
    """A list of moves, or what `solve --json` and `replay --json` print."""
    headers: dict[str, Any] = {}
    if isinstance(value, dict):
        fields = {str(name).lower(): item for name, item in value.items()}
        headers = {name: fields[name] for name in _JSON_HEADERS if name in fields}
        start = headers.pop("start", fields.get("position"))
        headers |= {} if start is None else {"from": start}
        value = fields["moves"] if isinstance(fields.get("moves"), list) else []
    texts = [f"{name}: {format_setting(item)}" for name, item in headers.items()]
    lines = [Line(0, tidy(text, "a value"), "item") for text in texts]
    for number, item in enumerate(value, 1):
        pair = (
            [item["from"], item["to"]] if isinstance(item, dict) and {"from", "to"} <= item.keys() else item
        )
        text = pair if isinstance(pair, str) else json.dumps(pair, ensure_ascii=False)
        lines.append(Line(number, " ".join(tidy(text, f"item {number}").split()), "item"))
    return [line for line in lines if line.text]


def _is_position(text: str) -> bool:
    return has_slashed_rows(text, "".join(game.notation_type.symbols for game in known_games().values()))


def _may_be_row(text: str) -> bool:
    if any(
        alphabet_of(game.notation_type).legend_entry.search(text)
        for game in known_games().values()
        if "=" in text
    ):
        return True
    plain = _LAST_MOVE.sub("", without_comment(text)).lower()
    if not plain.strip() or re.search(rf"{LETTERED}|{NUMBERED}|\b{HOLE}\b", plain):
        return False
    return not is_prose(plain) or (_is_position(plain) and not plain.lstrip().startswith("# "))


def _is_header(line: Line) -> bool:
    try:
        return header_on(line.text.strip(), strict=False) is not None
    except UsageError:
        return True


def _is_picture(run: list[Line]) -> bool:
    shown = [line.text for line in run if not line.text.lstrip().startswith("#")]
    if any(text.count("/") > 1 and _is_position(text) for text in shown) or any(
        re.match(r"\s*##[^\s/]*/#", line.text) for line in run
    ):
        return True
    is_key = len(set(re.findall(r"\d+", " ".join(shown)))) > len(run) + 3  # it numbers the holes
    varied = len(set("".join(shown)) - set(" ")) > 1 and sum(not FRAME.fullmatch(text) for text in shown) != 1
    return varied and not is_key and (len(run) > 2 or run[0].text.split()[:2] == ["a", "b"])


def _pictures(lines: list[Line]) -> list[Picture]:
    """Each run of rows that is too long to be a title or a mistyped move."""
    runs: list[Picture] = []
    running = False
    for line in lines:
        row = _may_be_row(line.text) and not _is_header(line)
        if row and running:
            runs[-1].lines.append(line)
        elif row:
            runs.append(Picture([line]))
        elif running:
            runs[-1].caption = line.text
        running = row and line.text.count("/") < 2
    return [run for run in runs if _is_picture(run.lines)]


def _take_header(found: Sorted, line: Line, before_result: bool) -> bool:
    text = line.text.strip()
    if version := _VERSION.fullmatch(text):
        if version[1] != str(FORMAT_VERSION):
            raise UsageError(f"the format version is {version[1]}, and this marblegym reads {FORMAT_VERSION}")
        if found.has_moves:
            raise UsageError("a second game begins here, and a record holds one game")
        found.is_record = True
        return True
    labels_moves = re.fullmatch(rf"[^:]*:\W*(?:{LETTERED}|{NUMBERED}).*", text.lower())
    is_name = before_result and text.partition(":")[0].lower() in note_names()
    if labels_moves and not is_name and not re.match(r"(?i)result|forfeit|game|board|start|layout", text):
        return False
    if not (header := header_on(text, found.is_record and not found.has_moves)):
        return False
    name, value = header
    if name != "result" and (found.has_moves or name in found.headers):
        raise UsageError(f"{name!r} must come once, before the moves; a record holds one game")
    found.headers[name] = value
    return True


def _take_moves(found: Sorted, line: Line) -> None:
    text = re.sub(r"(?i)^(\W*[a-z]+\s*)#(?=\d+\W+\w+[^\w\s])", r"\1 ", line.text)  # as in "Move #1: d2-d4"
    text = _LAST_MOVE.sub("", without_comment(text.partition("#")[0])).strip()
    if not text:
        return
    is_date = YEAR.search(text) and not re.search(rf"(?i){LETTERED}|[a-z]\d", text) and len(text) < 30
    try:
        moves = [] if is_date else moves_on(line.saying(text), first=not found.has_moves)
    except UsageError:
        bare = re.sub(r"^\W*[a-z]+\s*\d+\s*[:.)]", "", text.lower())  # after a label like "Move 1:"
        garbled = not is_prose(bare) and re.search(rf"\w\s*{DASH}\s*\w|[a-z]\d|\d[a-z]", bare)
        sentence = is_prose(text) and len(text.split()) > 1
        if may_be_moves(text) or garbled or (found.has_moves and not sentence and re.search(r"\w", text)):
            raise
        moves = []
    if any(move.text for move in moves):
        found.has_moves = True
    elif is_prose(text) or not moves:
        found.skipped += [line.saying(text)] if re.search(r"\w", text) else []
        return
    found.moves += moves


def sort_lines(text: str, source: str) -> Sorted:
    if (value := json_in(text)) is not None:
        lines = _json_lines(value)
    else:
        lines = numbered_lines(text, source)
        lines = table_columns(lines, _MOVE_COLUMNS, source, holds=rf"{HOLE}|\d\W+\d|pass") or lines
    # Our own records name the players before the result, so there a name is never taken for a move.
    result = next((line.number for line in lines if line.text.lower().startswith("result:")), 0)
    found = Sorted()
    found.pictures = _pictures(lines)
    drawn = {line for picture in found.pictures for line in picture.lines}
    for line in lines:
        try:
            if line not in drawn and not _take_header(found, line, found.is_record and line.number < result):
                _take_moves(found, line)
        except UsageError as error:
            raise UsageError(f"{source}, {line.place}: {error}") from None
    return found
