"""What a pasted text is about.

`split_text` sorts its lines into headers, pictures and the rest. A picture is a drawing, or a position on one
line. From the headers and the picture of the start, `find_problem` works out the game, its settings and the
position, where the text leaves some of them unsaid.
"""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from marblegym.envs.core.history import RECORD_VERSION
from marblegym.envs.core.registry import DEFAULT_GAME, all_options, find_game, known_games
from marblegym.envs.core.rules import Notation, Rules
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
# Headers whose values may look like moves or legends.
_FREE_TEXT_HEADER = re.compile(r"(?i)result|forfeit|game|board|start|layout|variant|\w+: [a-z]{2,}[-:/_.]\w")
_READ_AS = re.compile(r"Read as .* (?:the (goal \w+)(?: hole)?|game (\w+)):")  # above our own diagrams
_VARIANT_FILE = re.compile(
    r'''(?im)^\s*(\{.*,\s*)?((version|lines|captures|\w+_steps)\s*=|start\s*=\s*""")'''
)
_BEFORE_A_NAME = "", "the", "position", "puzzle"
_MOVE_COLUMNS = (("from", "to"), ("jump",), ("move",))
_MOVE_CELL = rf"{HOLE}|\d\W+\d|pass"
_WIDEST_MOVE = 4  # numbers on a line: a count and three holes, or two pairs
_FEWEST_KEY_NUMBERS = 10


def note_names() -> list[str]:
    """The headers of a record that say nothing about its game."""
    players = [player for game in known_games().values() for player in game.players]
    return [*players, "task", "forfeit"]


def all_notations() -> list[type[Notation]]:
    return [game.notation_type for game in known_games().values()]


# The parts of a text


@dataclass
class TextParts:
    is_record: bool = False  # it has the version line
    headers: dict[str, str] = field(default_factory=dict)
    start_picture: str = ""  # in a text without moves, everything but the headers
    pictures: list[list[Line]] = field(default_factory=list)  # the others, which show the game later on
    hole_keys: dict[Line, list[int]] = field(default_factory=dict)  # drawings of the holes' numbers
    others: list[Line] = field(default_factory=list)  # moves and titles
    first_move: int | None = None  # the number of the first line that plainly holds one

    def note_move_on(self, line: Line) -> None:
        if self.first_move is None and line.number > 0:  # the headers of a JSON object are item 0
            self.first_move = line.number


def split_text(text: str, source: str, may_lack_moves: bool = True) -> TextParts:
    if _VARIANT_FILE.search(text):
        return TextParts(headers={name: text for name, option in all_options().items() if option.declared})
    value = json_in(text)
    lines = table_lines(text, source, _MOVE_COLUMNS, _MOVE_CELL) if value is None else _json_lines(value)
    if not lines:
        raise UsageError(f"{source} is empty")
    parts, header_lines = _sort_lines(lines, source)
    body = text.splitlines()  # without the headers
    if value is None:
        for line in header_lines:
            body[line.number - 1] = ""

    has_rows = bool(parts.pictures) or any(_is_drawn(line.text) for line in parts.others)
    if not has_rows:
        for line in parts.others:
            if re.search(r"(?i)[a-z].*\b\d\d?\b\D+\d", line.text):  # a move in words, with numbered holes
                parts.note_move_on(line)

    first_move = parts.first_move or len(body)
    above_moves = [picture for picture in parts.pictures if picture[0].number <= first_move]
    unused = ["\n".join(line.text for line in picture) for picture in above_moves]
    if parts.first_move is None and not parts.is_record and may_lack_moves:
        if has_rows or not parts.headers:
            unused = [tidy("\n".join(body), source)]
            if parts.headers.get("start"):
                raise UsageError(f"{source} has both a start and a drawing; give one of them")
        else:
            titles = [line.with_text(line.text.partition("#")[0]) for line in parts.others]
            account_for(source, titles, {}, re.findall(HOLE, text.lower()))
    for name in parts.headers:
        if unused and name in all_options() and not parts.headers[name]:
            parts.headers[name] = unused.pop(0)  # its value is drawn below it
    if unused and "start" not in parts.headers:
        parts.start_picture = unused.pop(0)
    del parts.pictures[: len(above_moves) - len(unused)]
    return parts


def _json_lines(value: Any) -> list[Line]:
    """Headers and moves, from a JSON list of moves or from what `solve --json` and `replay --json` print."""
    fields = value if isinstance(value, dict) else {}
    if isinstance(fields.get("options"), dict):
        options = fields["options"]
    elif "actions" in fields:  # `replay` draws the game's end as "board"
        options = fields | {"board": None}
    else:
        options = fields
    headers = {name: setting for name, setting in options.items() if name in ("game", *all_options())}
    headers["start"] = fields.get("start") or fields.get("position")
    lines = [_json_line(0, f"{name}: {setting}") for name, setting in headers.items() if setting is not None]
    moves = field_of(value, ["move"])
    if isinstance(moves, list):
        for number, move in enumerate(moves, 1):
            text = move if isinstance(move, str) else json.dumps(move, ensure_ascii=False)
            lines.append(_json_line(number, text))
    return lines


def _json_line(number: int, text: str) -> Line:
    words = tidy(text, f"item {number}").split()
    return Line(number, " ".join(words), "item")


def _sort_lines(lines: list[Line], source: str) -> tuple[TextParts, list[Line]]:
    """The parts, with every picture still among `pictures`, and the lines that were headers."""
    parts = TextParts()
    header_lines = []
    drawn: list[Line] = []  # the lines without words since the last one with some
    result_line = next((line.number for line in lines if line.text.lower().startswith("result:")), 0)
    end = Line(0, "")  # it ends the last picture
    for line in [*lines, end]:
        try:
            is_header = _take_header(parts, line.text.strip(), parts.is_record and line.number < result_line)
        except UsageError as error:
            raise UsageError(f"{source}, {line.place}: {error}") from None
        says_who_acts = any(notation.find_status(line.text) for notation in all_notations())
        is_drawn = not is_header and ((drawn and says_who_acts) or _is_drawn(line.text))
        if is_drawn:
            drawn.append(line)
        ends_picture = not is_drawn or says_who_acts or line.text.count("/") > 1
        if drawn and ends_picture:
            _take_drawn(parts, drawn)
            drawn = []
        if is_header:
            header_lines.append(line)
        elif not is_drawn:
            parts.others.append(line)
            if names_a_move(line.text):
                parts.note_move_on(line)
    return parts, header_lines


def _is_legend(text: str) -> bool:
    return any(alphabet_of(notation).legend_entry.search(text) for notation in all_notations())


def _is_drawn(text: str) -> bool:
    """Whether a line may be part of a picture."""
    shown = without_comment(text)
    is_position = holds_rows(shown) and not re.match(r"\s*#[^#]", shown)
    names_holes = names_a_move(shown) or re.search(rf"(?i)\b{HOLE}", shown)
    is_one_row = bool(shown.strip()) and is_row(shown) and not names_holes
    return _is_legend(text) or is_position or is_one_row


def _take_drawn(parts: TextParts, lines: list[Line]) -> None:
    """Lines without words are a key to the holes' numbers, a picture, moves as bare numbers, or a title."""
    rows = [
        line.text for line in lines if not (FRAME.fullmatch(line.text) or re.match(r"\s*#[^#]*$", line.text))
    ]
    table = [[int(digits) for digits in re.findall(r"\b\d\d?\b", row)] for row in rows]
    numbers = [number for row in table for number in row[1:]]  # the first of a row may count the rows
    is_wide = any(len(row) > _WIDEST_MOVE for row in table)
    # A picture in digits has at most three symbols, and in narrow rows they are 0, 1 and 2.
    is_varied = len(set(numbers)) > 3 if is_wide else max(numbers, default=0) > 2
    is_move_list = is_varied and all(len(row) > 1 for row in table)
    all_differ = len(set(numbers)) == len(numbers) >= _FEWEST_KEY_NUMBERS
    is_plainly_picture = any(row.count("/") > 1 or is_ruler(row) for row in rows)
    is_tall = len(lines) > 2 and len(rows) > 1
    if is_wide and all_differ and re.fullmatch(r"[\d\s|]+", "".join(rows)):
        parts.hole_keys[lines[0]] = [number for row in table for number in row]
    elif is_plainly_picture or (is_tall and not is_move_list):
        parts.pictures.append(lines)
    else:
        parts.others += lines
        if is_move_list:
            parts.note_move_on(lines[0])


# Headers


def _take_header(parts: TextParts, text: str, before_result: bool) -> bool:
    """Whether this line is a header, which is then added to `parts`."""
    if version := _VERSION.fullmatch(text):
        if version[1] != str(RECORD_VERSION):
            raise UsageError(f"the format version is {version[1]}, and this marblegym reads {RECORD_VERSION}")
        if parts.is_record or parts.first_move is not None:
            raise UsageError("a second game begins here, and a record holds one game")
        parts.is_record = True
        return True
    # Sides label moves too. Our own records name the players before the result, so there a name is no move.
    is_free_text = before_result or _FREE_TEXT_HEADER.match(text)
    if not is_free_text and (names_a_move(text) or _is_legend(text)):
        return False
    header = _header_on(text, strict=parts.is_record and parts.first_move is None)
    if header is None:
        return False
    name, value = header
    begins_second_game = name == "game" and parts.first_move
    if parts.headers.get(name, value) != value or begins_second_game:
        raise UsageError(f"{name!r} must come once; a record holds one game")
    parts.headers[name] = value
    return True


def _squeezed(name: str) -> str:
    """So that `Nest Egg` and `nest_egg` are the same."""
    return re.sub(r"[\s_-]+", "", name.lower())


def _header_value(text: str) -> str:
    """Without its comment and quotes. A drawing's own `#` stay."""
    value = without_comment(text.strip())
    value = re.sub(r"(?<=[^\s/]{2})\s+#(?![#o.]*/).*", "", value)
    value = re.sub(r"^(\d+)\s*#.*", r"\1", value)
    return value.strip().strip(f"{QUOTES},; ")


def _header_on(text: str, strict: bool) -> tuple[str, str] | None:
    """Its name and value. Raises for a mistyped one and, if `strict`, for whatever else has that shape."""
    options = all_options()
    notes = (*note_names(), "result")
    known = {_squeezed(name): name for name in ("game", *options, *notes)}
    pair = _HEADER.fullmatch(text)
    if pair and _squeezed(pair[1]) in known:
        name = known[_squeezed(pair[1])]
        return name, pair[2].strip() if name in notes else _header_value(pair[2])

    # A setting may lack its colon, as in "goal d1", and a puzzle's name may stand alone.
    if read_as := _READ_AS.fullmatch(text):
        text = read_as[1] or read_as[2]
        pair = None
    if pair:
        label = _squeezed(pair[1])
        value = _header_value(pair[2]).lower()
    else:
        words = re.split(r"[\s,;]+", _header_value(text).strip(".*:"))
        label = _squeezed("".join(words[:-1]))
        value = words[-1].lower()
    named_by_value = [name for name, option in options.items() if value in option.names]
    is_value = named_by_value or value in FLAGS or re.fullmatch(rf"{HOLE}|\d+|any|hex", value)
    if is_value and known.get(label) in options:
        return known[label], value
    if named_by_value and label in _BEFORE_A_NAME:
        return named_by_value[0], value

    if pair and value:
        is_mistyped = is_value and difflib.get_close_matches(label, map(_squeezed, options), cutoff=0.7)
        looks_like_header = is_value or pair[1].isalpha()
        if named_by_value or is_mistyped or (strict and looks_like_header):
            raise UsageError(unknown("header", pair[1].lower(), list(known.values())))
    return None


# The game, the settings and the position


class Problem(NamedTuple):
    game: type[Rules]
    settings: Settings
    position: str | None  # None for the start


def find_problem(parts: TextParts, given: Settings, shown: Sequence[Rules] = ()) -> Problem:
    """What the headers and the start of a text mean.

    Args:
        given: the user's options, which the headers must agree with.
        shown: the rules of the game on screen, if any, which a bare picture is likely to be meant for.
    """
    options = all_options()
    headers = parts.headers
    stated = {name: parse_setting(options[name], text) for name, text in headers.items() if name in options}
    for name in stated:
        if name in given and str(stated[name]) != str(given[name]):
            raise UsageError(f"the {name} is {given[name]} by the option, but {stated[name]} by the text")
    settings = given | stated
    if stated:
        shown = ()
    named_game = find_game(re.sub(r"[\s-]+", "_", headers["game"].lower())) if "game" in headers else None
    game = named_game or games_for(settings, settings.get("start", ""), shown)[0]

    picture = parts.start_picture
    game_options = options_of(game.settings_type)
    if "start" in settings and "start" not in game_options:
        picture = settings.pop("start")
        if named_game and settings.keys() == game_options.keys():  # all is said, as in our own records
            return Problem(game, settings, picture)
    if not picture.strip():
        return Problem(game, settings, None)

    def read(picture: str) -> Problem:
        candidates = [named_game] if named_game else games_for(settings, picture, shown)
        errors = {}
        for candidate in candidates:
            try:
                with notices_if_read():
                    return _problem_in(candidate, picture, settings, shown)
            except UsageError as error:
                errors[candidate.name] = error
        raise errors.get(DEFAULT_GAME) or _most_telling(list(errors.values()))

    return with_hints(read, picture, all_notations())


def games_for(settings: Mapping[str, Any], picture: str, shown: Sequence[Rules] = ()) -> list[type[Rules]]:
    """The games that may be meant, the likeliest first. Those that lack more of the settings are left out."""
    likely = [*(type(rules) for rules in shown), find_game(DEFAULT_GAME)]
    games = list(dict.fromkeys([*likely, *known_games().values()]))
    lacking = {game: len(settings.keys() - {"start", *options_of(game.settings_type)}) for game in games}
    fitting = [game for game in games if lacking[game] == min(lacking.values())]

    uncommented = [without_comment(line) for line in picture.lower().splitlines()]
    rows = "".join(line for line in uncommented if is_row(line))
    claiming = [game for game in fitting if game.notation_type.claims(picture, rows)]
    claiming += [game for game in fitting if game.notation_type.find_status(picture)]
    if claiming:
        return list(dict.fromkeys(claiming))
    preferred = [game for game in fitting if _has_exactly_these_rows(game, picture.strip())]
    preferred += [game for game in fitting if game in likely]
    return list(dict.fromkeys(preferred)) or fitting


def _has_exactly_these_rows(game: type[Rules], text: str) -> bool:
    board = getattr(game, "board", None)  # which only a game with one board has
    return board is not None and bool(board.parse_rows(text, game.notation_type.symbols))


def _most_telling(errors: list[UsageError]) -> UsageError:
    """The first that says more than that the board is another."""
    return next((error for error in errors if not isinstance(error, WrongBoardError)), errors[0])


def _main_option(options: Mapping[str, Option]) -> tuple[str, Option]:
    """The option that picks a game's board, layout or variant: the first whose values have names."""
    for name, option in options.items():
        if option.names:
            return name, option
    return "", Option(None, "")


def _problem_in(game: type[Rules], picture: str, given: Settings, shown: Sequence[Rules]) -> Problem:
    """A picture as a layout, a position or a board of one game. Settings that it needs are added."""
    options = options_of(game.settings_type)
    main_name, main = _main_option(options)
    is_open = main_name not in given
    # Only what shows carries over from the game on screen: its board and switches, but no goal or limit.
    visible = [
        name
        for name, option in options.items()
        if name == main_name or option.role == "board" or option.type is bool
    ]
    on_screen = [{name: rules.settings[name] for name in visible} for rules in shown if type(rules) is game]

    if main.drawn == "layout" and is_open and not _says_who_acts(game.notation_type, picture):
        kept = on_screen[0] if on_screen else {}
        rules = read_rules(game.name, {**kept, **given, main_name: picture})
        rules.notation.refuse_doubtful_layout(rules.notation.pieces(rules.start[0]))
        return Problem(game, dict(rules.settings), None)

    # The usual settings need only fit. Others must be the only ones that do, or have this very start.
    usual = on_screen if is_open and main.declared else [Settings(), *on_screen]
    others: list[Settings] = [
        {name: not option.default} for name, option in options.items() if option.type is bool
    ]
    if is_open and main.drawn != "layout":
        others += [{main_name: name} for name in main.names]
    fitting: dict[str, Problem] = {}  # by the value of the main option
    errors = []
    for added in usual + others:
        settings = added | given
        try:
            with notices_if_read():
                rules = read_rules(game.name, settings)
                problem = Problem(game, settings, _position_under(rules, picture))
        except UsageError as error:
            errors.append(error)
            continue
        if added in usual or problem.position == rules.notation.format_position(rules.start[0]):
            return problem
        fitting[added.get(main_name, "")] = problem
    if len(fitting) > 1:
        raise UsageError(f"the position fits {' and '.join(fitting)}; write '{main_name}: NAME' above it")
    if fitting:
        (problem,) = fitting.values()
        needed = ", ".join(f"{name}={value}" for name, value in problem.settings.items())
        notify(f"the position fits only {needed}")
        return problem

    fits_no_board = all(isinstance(error, WrongBoardError) for error in errors)
    if fits_no_board and main.drawn == "board" and is_open:
        drawn = read_rules(game.name, {**given, main_name: picture}).settings
        return Problem(game, given | {name: drawn[name] for name in visible}, None)
    raise _most_telling(errors)


def _says_who_acts(notation: type[Notation], picture: str) -> bool:
    _, status = split_status(notation, picture)
    return bool(status)


def _position_under(rules: Rules, picture: str) -> str:
    """The exact position. In a game for two, a picture that does not say who acts can only be the start."""
    notation = rules.notation
    start = rules.start[0]
    lacks_status = notation.status(start) and not _says_who_acts(type(notation), picture)
    if lacks_status and pieces_in(rules.board, type(notation), picture) == notation.pieces(start):
        picture = notation.format_position(start)
    game = read_position(rules, picture)[0]
    notation.refuse_doubtful(notation.pieces(game), notation.status(game))
    return notation.format_position(game)
