"""A text's headers, pictures and moves, and the game, rules and start that it is meant for."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from marblegym.envs.core.history import RECORD_VERSION
from marblegym.envs.core.registry import DEFAULT_GAME, all_options, find_game, known_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import FLAGS, Option, options_of, parse_setting
from marblegym.envs.support.errors import UsageError, WrongBoardError
from marblegym.envs.support.terminal import notices_if_read, notify
from marblegym.envs.support.text import QUOTES, tidy, unknown
from marblegym.envs.text.leftovers import account_for
from marblegym.envs.text.lines import (
    FRAME,
    HOLE,
    Line,
    field_of,
    holds_rows,
    is_row,
    is_ruler,
    json_in,
    table_lines,
    without_comment,
)
from marblegym.envs.text.moves import names_a_move
from marblegym.envs.text.positions import pieces_in, read_position, read_rules, split_status
from marblegym.envs.text.symbols import alphabet_of, with_hints

Settings = dict[str, Any]
_VERSION = re.compile(rf"(?i)[{QUOTES}]?marblegym\s+record\s+([^\s#,;{QUOTES}]+)[\s,;{QUOTES}]*(#.*)?")
_HEADER = re.compile(rf"[\s*{QUOTES}-]*([^\W\d_][\w -]*?)[\s*{QUOTES}]*(?::|=(?!>))(.*)")
_FREE_TEXT = re.compile(r"(?i)result|forfeit|game|board|start|layout|variant|\w+: [a-z]{2,}[-:/_.]\w")
_DECLARATION = re.compile(r'''(?im)^\s*(\{.*,\s*)?((version|lines|captures|\w+_steps)\s*=|start\s*=\s*""")''')
_BEFORE_A_NAME = "", "the", "position", "puzzle"
_MOVE_COLUMNS = (("from", "to"), ("jump",), ("move",))


def note_names() -> list[str]:
    return [*(player for game in known_games().values() for player in game.players), "task", "forfeit"]


@dataclass
class Sorted:
    is_record: bool = False  # it has the version line
    headers: dict[str, str] = field(default_factory=dict)
    picture: str = ""  # of the start; without moves, everything but the headers
    later_pictures: list[list[Line]] = field(default_factory=list)
    keys: dict[Line, list[int]] = field(default_factory=dict)  # drawings of the holes' numbers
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
    if goal_or_variant := re.fullmatch(r"Read as .* (?:the (goal \w+)(?: hole)?|game (\w+)):", text):
        text, found = goal_or_variant[1] or goal_or_variant[2], None
    *words, value = (found[1], _value(found[2])) if found else re.split(r"[\s,;]+", _value(text).strip(".*:"))
    label, word = _key("".join(words)), value.lower()
    named = [name for name, option in all_options().items() if word in option.names]
    is_value = named or word in FLAGS or re.fullmatch(rf"{HOLE}|\d+|any|hex", word)
    if (is_value and known.get(label) in all_options()) or (named and label in _BEFORE_A_NAME):
        return known.get(label) or named[0], word
    is_near = is_value and difflib.get_close_matches(label, map(_key, all_options()), cutoff=0.7)
    if found and value and (named or is_near or (strict and (is_value or found[1].isalpha()))):
        raise UsageError(unknown("header", found[1].lower(), list(known.values())))
    return None


def _json_lines(value: Any) -> list[Line]:
    """A list of moves, or what `solve --json` and `replay --json` print."""
    fields = value if isinstance(value, dict) else {}
    usual = fields | {"board": None} if "actions" in fields else fields  # there `replay` draws the end
    options = fields["options"] if isinstance(fields.get("options"), dict) else usual
    headers = {name: own for name, own in options.items() if name in ("game", *all_options())}
    headers |= {"start": fields.get("start") or fields.get("position")}
    texts = [(0, f"{name}: {own}") for name, own in headers.items() if own is not None]
    for number, item in enumerate(own if isinstance(own := field_of(value, ["move"]), list) else [], 1):
        texts.append((number, item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)))
    return [Line(number, " ".join(tidy(text, f"item {number}").split()), "item") for number, text in texts]


def _is_legend(text: str) -> bool:
    return any(alphabet_of(game.notation_type).legend_entry.search(text) for game in known_games().values())


def _take_header(found: Sorted, text: str, before_result: bool) -> bool:
    if version := _VERSION.fullmatch(text):
        if version[1] != str(RECORD_VERSION):
            raise UsageError(f"the format version is {version[1]}, and this marblegym reads {RECORD_VERSION}")
        if found.is_record or found.first_move is not None:
            raise UsageError("a second game begins here, and a record holds one game")
        found.is_record = True
        return True
    # Sides label moves too. Our own records name the players before the result, so there a name is no move.
    is_free_text = before_result or _FREE_TEXT.match(text)
    if not is_free_text and (names_a_move(text) or _is_legend(text)):
        return False
    header = _header_on(text, strict=found.is_record and found.first_move is None)
    if header and (found.headers.setdefault(*header) != header[1] or (found.first_move and "game" in header)):
        raise UsageError(f"{header[0]!r} must come once; a record holds one game")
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
    is_varied = len(set(numbers)) > 3 if is_wide else max(numbers, default=0) > 2
    is_list = is_varied and all(row[1:] for row in cells)
    if is_wide and len(set(numbers)) == len(numbers) > 9 and re.fullmatch(r"[\d\s|]+", "".join(rows)):
        found.keys[run[0]] = [int(number) for row in cells for number in row]
    elif any(row.count("/") > 1 or is_ruler(row) for row in rows) or (run[2:] and rows[1:] and not is_list):
        found.later_pictures.append(run)
    else:
        found.others += run
        found.first_move = found.first_move or (run[0].number if is_list else None)


def sort_lines(text: str, source: str, may_lack_moves: bool = True) -> Sorted:
    if _DECLARATION.search(text):
        return Sorted(headers={name: text for name, option in all_options().items() if option.declared})
    value, found, run, body = json_in(text), Sorted(), list[Line](), text.splitlines()
    holds = rf"{HOLE}|\d\W+\d|pass"
    lines = table_lines(text, source, _MOVE_COLUMNS, holds) if value is None else _json_lines(value)
    if not lines:
        raise UsageError(f"{source} is empty")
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
        pictures = [tidy("\n".join(body), source)] if has_rows or not found.headers else []
        if pictures and found.headers.get("start"):
            raise UsageError(f"{source} has both a start and a drawing; give one of them")
        titles = [] if pictures else [line.saying(line.text.partition("#")[0]) for line in found.others]
        account_for(source, titles, {}, re.findall(HOLE, text.lower()))
    blank = [name for name, own in found.headers.items() if name in all_options() and not own]
    for name in blank[: len(pictures)]:
        found.headers[name] = pictures.pop(0)  # it is drawn below its header
    found.picture = pictures.pop(0) if pictures and "start" not in found.headers else ""
    del found.later_pictures[: len(above) - len(pictures)]
    return found


class Problem(NamedTuple):
    game: type[Rules]
    settings: Settings
    position: str | None  # None for the start


def games_for(settings: Mapping[str, Any], picture: str, shown: Sequence[Rules] = ()) -> list[type[Rules]]:
    """The likeliest first: those that a picture points to, and else those that have the settings."""
    rows = "".join(filter(is_row, map(without_comment, picture.lower().splitlines())))
    likely = [*(type(rules) for rules in shown), find_game(DEFAULT_GAME)]
    games = list(dict.fromkeys([*likely, *known_games().values()]))
    lacking = {game: len(settings.keys() - {"start", *options_of(game.settings_type)}) for game in games}
    fitting = [game for game in games if lacking[game] == min(lacking.values())]
    claimants = [game for game in fitting if game.notation_type.claims(picture, rows)]
    claimants += [game for game in fitting if game.notation_type.find_status(picture)]
    boards = {game: game.board for game in fitting if hasattr(game, "board")}  # of those that have only one
    exact = [game for game in boards if boards[game].parse_rows(picture.strip(), game.notation_type.symbols)]
    return [*dict.fromkeys(claimants or exact + [game for game in fitting if game in likely] or fitting)]


def _position(rules: Rules, picture: str) -> str:
    """A picture that does not say who acts can only be the start."""
    notation, start = rules.notation, rules.start[0]
    if notation.status(start) and not split_status(type(notation), picture)[1]:
        pieces = pieces_in(rules.board, type(notation), picture, {}, "position", ())
        picture = notation.format_position(start) if pieces == notation.pieces(start) else picture
    game = read_position(rules, picture)[0]
    notation.refuse_doubtful(notation.pieces(game), notation.status(game))
    return notation.format_position(game)


def _in_game(game: type[Rules], picture: str, given: Settings, shown: Sequence[Rules]) -> Problem:
    """Only what shows carries over from the game on screen: its board and switches, but no goal or limit."""
    options = options_of(game.settings_type)
    key, option = next((own for own in options.items() if own[1].names), ("", Option(None, "")))
    lasting = [n for n, own in options.items() if n == key or own.role == "board" or own.type is bool]
    kept = [{name: rules.settings[name] for name in lasting} for rules in shown if type(rules) is game]
    if option.drawn == "layout" and key not in given and not split_status(game.notation_type, picture)[1]:
        rules = read_rules(game.name, {**(kept[0] if kept else {}), **given, key: picture})
        rules.notation.refuse_doubtful_layout(rules.notation.pieces(rules.start[0]))
        return Problem(game, dict(rules.settings), None)
    others: list[Settings] = [{name: not own.default} for name, own in options.items() if own.type is bool]
    others += [{key: name} for name in option.names if key not in given and option.drawn != "layout"]
    fits, errors = dict[str, Problem](), list[UsageError]()
    usual = [Settings()] * (key in given or not option.declared) + kept
    for extra in usual + others:
        try:
            with notices_if_read():
                rules = read_rules(game.name, extra | given)
                meant = fits[extra.get(key, "")] = Problem(game, extra | given, _position(rules, picture))
            if extra in usual or meant.position == rules.notation.format_position(rules.start[0]):
                return meant
        except UsageError as error:
            errors.append(error)
    if len(fits) > 1:
        raise UsageError(f"the position fits {' and '.join(fits)}; write '{key}: NAME' above it")
    for meant in fits.values():
        notify(f"the position fits only {', '.join(f'{name}={own}' for name, own in meant.settings.items())}")
        return meant
    fits_no_board = all(isinstance(error, WrongBoardError) for error in errors)
    if fits_no_board and option.drawn == "board" and key not in given:
        drawn = read_rules(game.name, {**given, key: picture}).settings
        return Problem(game, given | {name: drawn[name] for name in lasting}, None)
    raise min(errors, key=lambda error: isinstance(error, WrongBoardError))


def interpret(headers: dict[str, str], picture: str, given: Settings, shown: Sequence[Rules] = ()) -> Problem:
    """From the headers of a text and the picture of its start, if any, under the options that are `given`."""
    options = all_options()
    stated = {name: parse_setting(options[name], text) for name, text in headers.items() if name in options}
    for name in (name for name in stated.keys() & given.keys() if str(stated[name]) != str(given[name])):
        raise UsageError(f"the {name} is {given[name]} by the option, but {stated[name]} by the text")
    settings, shown = given | stated, () if stated else shown
    named = [find_game(re.sub(r"[\s-]+", "_", headers["game"].lower()))] if "game" in headers else []
    game = (named or games_for(settings, settings.get("start", ""), shown))[0]
    if "start" in settings and "start" not in options_of(game.settings_type):
        picture = settings.pop("start")
        if named and settings.keys() == options_of(game.settings_type).keys():  # as our records have it
            return Problem(game, settings, picture)

    def read(text: str) -> Problem:
        errors = {}
        for kind in named or games_for(settings, text, shown):
            try:
                with notices_if_read():
                    return _in_game(kind, text, settings, shown)
            except UsageError as error:
                errors[kind.name] = error
        raise errors.get(DEFAULT_GAME) or min(errors.values(), key=lambda e: isinstance(e, WrongBoardError))

    notations = [kind.notation_type for kind in known_games().values()]
    return with_hints(read, picture, notations) if picture.strip() else Problem(game, settings, None)
