"""Sorting the lines of a text into headers, pictures and the rest, which are moves or titles."""

import difflib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from marblegym.envs.core.registry import all_options, known_games
from marblegym.envs.core.settings import FLAGS
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES, tidy, unknown
from marblegym.envs.text.lines import FRAME, HOLE, Line, holds_rows, is_row, is_ruler, without_comment
from marblegym.envs.text.move_lists import names_a_move
from marblegym.envs.text.structured import field_of, json_in, table_lines
from marblegym.envs.text.symbols import alphabet_of

FORMAT_VERSION = 1
_VERSION = re.compile(rf"(?i)[{QUOTES}]?marblegym\s+record\s+([^\s#,;{QUOTES}]+)[\s,;{QUOTES}]*(#.*)?")
_HEADER = re.compile(rf"[\s*{QUOTES}-]*([^\W\d_][\w -]*?)[\s*{QUOTES}]*(?::|=(?!>))(.*)")
_FREE_TEXT = re.compile(r"(?i)result|forfeit|game|board|start|layout|variant|\w+: [a-z]{2,}[-:/_.]\w")
_MOVE_COLUMNS = (("from", "to"), ("jump",), ("move",))


def note_names() -> list[str]:
    return [*(player for game in known_games().values() for player in game.players), "task", "forfeit"]


@dataclass
class Sorted:
    is_record: bool = False  # it has the version line
    headers: dict[str, str] = field(default_factory=dict)
    picture: str = ""  # of the start; without moves, everything but the headers
    later_pictures: list[list[Line]] = field(default_factory=list)
    others: list[Line] = field(default_factory=list)
    first_move: int | None = None  # the number of a line that plainly holds one


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.lower())


def _value(text: str) -> str:
    """Without its comment and quotes. A drawing's own `#` stay."""
    value = re.sub(r"(?<=[^\s/]{2})\s+#(?![#o.]*/).*", "", without_comment(text.strip()))
    return re.sub(r"^(\d+)\s*#.*", r"\1", value).strip().strip(f"{QUOTES},; ")


def _header_on(text: str, strict: bool) -> tuple[str, str] | None:
    """Its name and value. Raises for a mistyped one and, if `strict`, for whatever else has that shape."""
    known = {_key(name): name for name in ("game", *all_options(), *note_names(), "result")}
    if (found := _HEADER.fullmatch(text)) and (name := known.get(_key(found[1]))):
        return name, found[2].strip() if name in (*note_names(), "result") else _value(found[2])
    found = found if found and found[2].strip() else None
    *words, value = (found[1], _value(found[2])) if found else re.split(r"[\s,;]+", _value(text).strip(".*:"))
    label, word = _key("".join(words)), value.lower()
    named = [name for name, option in all_options().items() if word in option.names]
    by_type: dict[Any, bool] = {bool: word in FLAGS, int: word.isdecimal()}
    suited = named + [name for name, option in all_options().items() if by_type.get(option.type)]
    suited += ["goal", "empty"] * bool(re.fullmatch(f"{HOLE}|any", word)) + ["lattice"] * (word == "hex")
    if known.get(label) in suited or (named and label in ("", "the", "position", "puzzle")):
        return known.get(label) or named[0], word
    near = difflib.get_close_matches(label, map(_key, suited), cutoff=0.7 if word.isdecimal() else 0.5)
    if found and value and (named or near or (strict and (suited or found[1].replace("_", "").isalpha()))):
        raise UsageError(unknown("header", found[1].lower(), list(known.values())))
    return None


def _json_lines(value: Any) -> list[Line]:
    """A list of moves, or what `solve --json` and `replay --json` print."""
    labels = {"game": ["game"], "goal": ["goal"], "from": ["start", "position"]}
    fields = {label: field_of(value, names) for label, names in labels.items()}
    texts = [(0, f"{label}: {own}") for label, own in fields.items() if own is not value]
    for number, item in enumerate(own if isinstance(own := field_of(value, ["move"]), list) else [], 1):
        texts.append((number, item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)))
    return [Line(number, " ".join(tidy(text, f"item {number}").split()), "item") for number, text in texts]


def _is_legend(text: str) -> bool:
    return any(alphabet_of(game.notation_type).legend_entry.search(text) for game in known_games().values())


def _take_header(found: Sorted, text: str, before_result: bool) -> bool:
    if version := _VERSION.fullmatch(text):
        if version[1] != str(FORMAT_VERSION):
            raise UsageError(f"the format version is {version[1]}, and this marblegym reads {FORMAT_VERSION}")
        if found.is_record or found.first_move is not None:
            raise UsageError("a second game begins here, and a record holds one game")
        found.is_record = True
        return True
    # Sides label moves too. Our own records name the players before the result, so there a name is no move.
    is_free_text = before_result or _FREE_TEXT.match(text)
    if not is_free_text and (names_a_move(text) or _is_legend(text)):
        return False
    if header := _header_on(text, strict=found.is_record and found.first_move is None):
        if header[0] in found.headers:
            raise UsageError(f"{header[0]!r} must come once; a record holds one game")
        found.headers[header[0]] = header[1]
    return header is not None


def _is_drawn(text: str) -> bool:
    shown = without_comment(text)
    names_holes = names_a_move(shown) or re.search(rf"(?i)\b{HOLE}", shown)
    is_position = holds_rows(shown) and not re.match(r"\s*#[^#]", shown)
    return _is_legend(text) or is_position or (bool(shown.strip()) and is_row(shown) and not names_holes)


def _take_run(found: Sorted, run: list[Line]) -> None:
    """Lines without words are a picture, moves as bare numbers, a key to those numbers, or only a title."""
    rows = [text for _, text, _ in run if not (FRAME.fullmatch(text) or re.match(r"\s*#[^#]*$", text))]
    cells = [re.findall(r"\b\d\d?\b", row) for row in rows]
    numbers, is_wide = [int(number) for row in cells for number in row[1:]], any(row[4:] for row in cells)
    if is_wide and len(set(numbers)) == len(numbers) > 9:
        return
    is_varied = len(set(numbers)) > 3 if is_wide else max(numbers, default=0) > 2
    is_list = is_varied and all(row[1:] for row in cells)
    if any(row.count("/") > 1 or is_ruler(row) for row in rows) or (run[2:] and rows[1:] and not is_list):
        found.later_pictures.append(run)
    else:
        found.others += run
        found.first_move = found.first_move or (run[0].number if is_list else None)


def sort_lines(text: str, source: str, may_lack_moves: bool = True) -> Sorted:
    if re.search(r"(?im)^\s*(\{.*,\s*)?lines\s*=", text):  # a file that declares a game
        return Sorted(headers={name: text for name, option in all_options().items() if option.declared})
    value, found, run, body = json_in(text), Sorted(), list[Line](), text.splitlines()
    holds = rf"{HOLE}|\d\W+\d|pass"
    lines = table_lines(text, source, _MOVE_COLUMNS, holds) if value is None else _json_lines(value)
    result = next((line.number for line in lines if line.text.lower().startswith("result:")), 0)
    for line in [*lines, Line(0, "")]:
        try:
            is_header = _take_header(found, line.text.strip(), found.is_record and line.number < result)
        except UsageError as error:
            raise UsageError(f"{source}, {line.place}: {error}") from None
        says_who_acts = any(game.notation_type.find_status(line.text) for game in known_games().values())
        is_drawn = not is_header and ((run and says_who_acts) or _is_drawn(line.text))
        run += [line] * is_drawn
        if run and (not is_drawn or says_who_acts or line.text.count("/") > 1):
            _take_run(found, run)
            run = []
        if is_header and value is None:
            body[line.number - 1] = ""
        elif not is_drawn and not is_header:
            found.others.append(line)
            found.first_move = found.first_move or (line.number if names_a_move(line.text) else None)
    has_rows = found.later_pictures or any(_is_drawn(line.text) for line in found.others)
    counting = [line.number for line in found.others if re.search(r"(?i)[a-z].*\b\d\d?\b\D+\d", line.text)]
    found.first_move = found.first_move or (counting[0] if counting and not has_rows else None)
    first = found.first_move or len(body)
    above = [picture for picture in found.later_pictures if picture[0].number <= first]
    pictures = ["\n".join(line.text for line in picture) for picture in above]
    if found.first_move is None and not found.is_record and may_lack_moves:
        pictures = [tidy("\n".join(body), source)]
    blank = [name for name, own in found.headers.items() if name in all_options() and not own]
    for name in blank[: len(pictures)]:
        found.headers[name] = pictures.pop(0)  # it is drawn below its header
    found.picture = pictures.pop(0) if pictures and "start" not in found.headers else ""
    del found.later_pictures[: len(above) - len(pictures)]
    return found
