"""A user's settings, positions and files of positions, in the games' exact notation.

`drawings` is imported only for a text that is not in that notation already, so that making an env is quick.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from marblegym.envs.core.arrays import GameArray, join_games
from marblegym.envs.core.boards import BOARDS, Board, find_board
from marblegym.envs.core.registry import find_game, make_rules, with_files_read
from marblegym.envs.core.rules import Notation, Rules, refuse_finished
from marblegym.envs.core.settings import Option, options_of
from marblegym.envs.support.errors import UsageError, WrongBoardError, WrongTypeError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.terminal import notices_if_read
from marblegym.envs.support.text import QUOTES, one_of, quote, tidy, unknown
from marblegym.envs.text.leftovers import account_for, name_in
from marblegym.envs.text.lines import (
    Line,
    field_of,
    holds_rows,
    is_row,
    is_ruler,
    json_in,
    table_lines,
    without_comment,
)
from marblegym.envs.text.symbols import Roles, alphabet_of, with_hints

MAX_POSITIONS = 100_000  # in one file
_COLUMNS = ("position", "start", "puzzle", "board")  # of a table, or the keys of a JSON object
# What may stand before an entry of a list, and around it.
_BULLET = r"\(?\d{1,6}(?:[.):]\s+|[.):](?=[a-np-z])|\s+(?:-\s+)?(?=[^\s\d]{3}))|[-*\u2022]\s+(?=\S\S)"
_LABEL = r"from\s|[^\W\d_][\w '-]*[:=](?=.*/)|[a-z ]*(?:\d+|puzzle|position)\s*[:=]"
_AROUND = f" \t,;|[]{QUOTES}"
_NUMBER_OR_RULED_LINE = re.compile(r"(?i)(no\.?)?\(?\d+[.):]?|([=~-])\2\2+")  # between two entries


# One position


def read_position(rules: Rules, text: str) -> GameArray:
    """An array of one game, finished or not."""
    notation = rules.notation
    goals = [rules.settings.get("goal")]

    def read(text: str) -> GameArray:
        rows, status = split_status(type(notation), text)
        pieces = pieces_in(rules.board, type(notation), rows, notation.position_names, "puzzle", goals)
        if rows != rules.board.format_rows(pieces):  # the exact notation is taken at its word
            notation.refuse_doubtful(pieces, status)
        return notation.position(pieces, status)

    return with_hints(read, tidy(text, "a position"), [type(notation)])


def read_unfinished(rules: Rules, text: str) -> GameArray:
    game = read_position(rules, text)
    refuse_finished(rules, game)
    return game


def split_status(notation: type[Notation], text: str) -> tuple[str, list[str]]:
    """The rows, and the words that say who acts and so on."""
    searched = text
    if "#" in text:  # comments become spaces, so that everything else keeps its place
        searched = "\n".join(without_comment(line).ljust(len(line)) for line in text.split("\n"))
    found = notation.find_status(searched)
    if not found:
        return text, []
    match, status = found
    line_ends = "\n" * match[0].count("\n")  # later lines keep their numbers
    rows = text[: match.start()] + line_ends + text[match.end() :]
    return rows.rstrip(" "), status


def pieces_in(
    board: Board,
    notation: type[Notation],
    text: str,
    names: Mapping[str, str] | None = None,
    what: str = "position",
    goals: Collection[object] = (),
) -> str:
    """One symbol for each hole, from exact rows, a drawing, or one of `names`.

    Args:
        names: the rows of each start that has a name, such as a puzzle.
        what: what messages call such a name.
        goals: the holes that a title may mention.
    """
    names = names or {}
    name = name_in(text, f"the {what}", names) if names and "/" not in text else ""
    if pieces := board.parse_rows(names.get(name, text), notation.symbols):
        return pieces
    if name in names or (name.isidentifier() and not is_row(name)):
        rows = names[one_of(what, name, names)]
        its_board = next(other for other in BOARDS.values() if other.parse_rows(rows, notation.symbols))
        raise WrongBoardError(f"the {what} {name!r} is for {its_board.name}, not {board.label}")
    from marblegym.envs.text.drawings import read_drawing, read_pieces

    is_start = bool(names) and "1 marble" not in text  # the caption under our own diagram of a won game
    with notices_if_read():
        drawing = read_drawing(text, "the position", alphabet_of(notation))
        return read_pieces(board, drawing, is_start, goals)


# Settings


def read_settings(game: type[Rules], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings, with their files read and their drawings in the game's own notation."""
    return _with_drawings_read(game, with_files_read(game, settings))


def read_rules(game: str, settings: Mapping[str, Any]) -> Rules:
    """The rules of the game of this name. The settings may hold drawings, but no file is opened for them."""
    try:
        exact = _with_drawings_read(find_game(game), settings)
    except WrongTypeError as error:  # in a text or a request, a wrong type is a wrong value
        raise UsageError(str(error)) from None
    return make_rules(game, exact)


def _with_drawings_read(game: type[Rules], given: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(given)
    notation = game.notation_type
    board: Any = getattr(game, "board", None)  # a game without a fixed board has an option that comes first
    named_holes = [settings[name] for name in ("goal", "empty") if settings.get(name)]
    for name, option in options_of(game.settings_type).items():
        if option.drawn == "board":
            text = tidy(settings.get(name, option.default), name)
            board = _read_board(notation, text, settings.get("lattice"), named_holes)
            settings[name] = board.name
            settings["lattice"] = board.lattice
        elif option.drawn and settings.get(name) is not None:
            settings[name] = _read_start(notation, board, option, tidy(settings[name], name), named_holes)
    return settings


def _read_board(notation: type[Notation], text: str, lattice: object, named_holes: list[object]) -> Board:
    def read(text: str) -> Board:
        is_rectangle = re.fullmatch(r"[o.#/]+", text) and len({len(row) for row in text.split("/")}) == 1
        is_exact = is_rectangle and lattice in ("square", "hex")
        name = name_in(text, "the board", BOARDS)
        if name in BOARDS or is_exact:
            return find_board(name, lattice)
        from marblegym.envs.text.drawings import read_board

        return read_board(text, alphabet_of(notation), lattice, named_holes)

    return with_hints(read, text, [notation])


def _read_start(
    notation: type[Notation], board: Board, option: Option, text: str, named_holes: list[object]
) -> str:
    """The exact text of a layout or a puzzle."""
    usual_goal = [] if board.goal is None else [board.names[board.goal]]

    def read(text: str) -> str:
        rows, status = split_status(notation, text)
        pieces = pieces_in(board, notation, rows, option.names, str(option.drawn), named_holes or usual_goal)
        if rows != board.format_rows(pieces):
            notation.refuse_doubtful_layout(pieces)
        return " ".join([board.format_rows(pieces), *status])

    return with_hints(read, text, [notation])


# Files of positions


@notices_if_read()
def read_positions(path: PathLike, rules: Rules) -> GameArray:
    """The games of a file: positions or names on lines, diagrams over several, a table's column, or JSON."""
    text = read_text(path)
    source = str(path)
    value = json_in(text)
    if value is None:
        rows_or_name = "|".join([r"/.*/", *(f"^{name}$" for name in rules.notation.position_names)])
        lines = table_lines(text, source, [(name,) for name in _COLUMNS], rows_or_name)
        entries = _entries_in_lines(rules, lines, source)
    else:
        entries = list(_entries_in_json(value, source))
    if not entries:
        raise UsageError(f"{path} holds no positions")
    if len(entries) > MAX_POSITIONS:
        raise UsageError(f"{path} holds more than the limit of {MAX_POSITIONS:,} positions")
    games = []
    for entry in entries:
        try:
            games.append(read_unfinished(rules, entry.text))
        except UsageError as error:
            raise UsageError(f"{path}, {entry.place}: {error}") from None
    return join_games(games)


def _listed_in(item: object) -> list[Any]:
    value = field_of(item, _COLUMNS)
    return value if isinstance(value, list) else [value]


def _entries_in_json(value: object, source: str) -> Iterator[Line]:
    for number, item in enumerate(_listed_in(value), 1):
        rows = _listed_in(item)
        if not all(isinstance(row, str) for row in rows):
            raise UsageError(f"{source}, item {number}: {quote(item)} is not a position")
        yield Line(number, "/".join(rows), "item")


def _entries_in_lines(rules: Rules, lines: list[Line], source: str) -> list[Line]:
    found = _PositionList(rules)
    for line in lines:
        if len(found.entries) > MAX_POSITIONS:
            break
        try:
            found.add(line)
        except UsageError as error:
            raise UsageError(f"{source}, {line.place}: {error}") from None
    holes = set(rules.board.names) - {rules.settings.get("goal")}
    account_for(source, found.titles, {}, holes, found.symbols - set("/a"))
    return found.entries


class _PositionList:
    """Sorts the lines of a file into entries, each the text of one position, and titles."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.alphabet = alphabet_of(rules.notation_type)
        self.entries: list[Line] = []
        self.titles: list[Line] = []
        self.symbols: set[str] = set()  # that the rows use
        self.legend = Roles()  # which holds for the entries below it
        self.next_row: int | None = None  # of a diagram that is not yet whole

    def add(self, line: Line) -> None:
        text = self._without_comment(self._without_legend(line.text))
        unspaced = "".join(text.strip(_AROUND).split())
        in_diagram = self.next_row is not None
        if not unspaced or (not in_diagram and self._stands_between_entries(unspaced)):
            return
        is_drawn = "/" not in text and is_row(text)
        says_who_acts = "/" not in text and self.entries and self.rules.notation.find_status(text)
        if says_who_acts or (is_drawn and in_diagram):
            last = self.entries[-1]
            self.entries[-1] = last.with_text(f"{last.text}\n{text.rstrip(',; ')}")
        elif is_drawn:
            self._add_entries(line, text, [text.rstrip(",; ")])
        else:
            self._add_entries(line, text, _entries_on(self.rules, text, may_be_heading=not self.entries))
        if is_row(text) and not is_ruler(text):
            self.symbols |= set(unspaced.lower())
        self.next_row = self._row_after(text) if is_drawn else None

    def _without_legend(self, text: str) -> str:
        """A new statement of a role replaces the earlier one."""
        stated = Roles()
        rest = self.alphabet.take_legend(text, stated)
        kept = {mark: role for mark, role in self.legend.items() if role not in stated.values()}
        self.legend = kept | stated
        return rest

    def _without_comment(self, text: str) -> str:
        """`#` begins a comment, unless it fills out the next row of the board as padding would."""
        board = self.rules.board
        before, first_hash, after = text.partition("#")
        if before.strip(_AROUND) or not first_hash:
            is_whole = before.count("/") == len(board.rows) - 1 or not is_row(before)
            is_set_apart = re.search(r"\S\S\s+$", before)
            return before if is_whole or is_set_apart else without_comment(text)
        holes = board.rows[0] if "/" in text else board.rows[self.next_row or 0]
        indent = board.cells[holes[0]][1]
        first_row = without_comment(text).strip(_AROUND).partition("/")[0]
        fits = re.fullmatch(f"#{{{indent}}}[^#]{{{len(holes)}}}#*", "".join(first_row.split()))
        begins_with_word = re.match(r"#*\s+\S\S", after)
        _, slash, later_rows = after.partition("/")
        all_are_padded = not slash or "#" in later_rows
        return without_comment(text) if fits and all_are_padded and not begins_with_word else ""

    def _stands_between_entries(self, unspaced: str) -> bool:
        board = self.rules.board
        is_row_of_digits = unspaced.isdecimal() and len(unspaced) in (len(board.rows[0]), board.shape[1])
        return bool(_NUMBER_OR_RULED_LINE.fullmatch(unspaced)) and not is_row_of_digits

    def _add_entries(self, line: Line, text: str, entries: list[str]) -> None:
        """Whatever words the line has besides are a title."""
        if not entries:
            self.titles.append(line.with_text(text))
            return
        rest = text.lower()
        for entry in entries:
            rest = rest.replace(entry.lower(), "", 1)
            if self.legend and entry not in self.rules.notation.position_names:
                entry = f"{self.alphabet.legend(self.legend)}\n{entry}"
            self.entries.append(line.with_text(entry))
        if re.search(r"[^\W\d]{2}", rest):
            self.titles.append(line.with_text(rest))

    def _row_after(self, text: str) -> int | None:
        """The row that a diagram needs after this line, or None once it is whole."""
        row = self.next_row or 0
        names_columns = is_ruler(text) or re.fullmatch(r"\s*[a-n](\s+[b-n])*\s*", text)
        if not names_columns:
            row += 1
        return row if row < len(self.rules.board.rows) else None


def _entries_on(rules: Rules, text: str, may_be_heading: bool) -> list[str]:
    """The positions and names on a line. Raises if what else it holds might be one."""
    names = rules.notation.position_names
    height = len(rules.board.rows)
    cells = re.split(r"[,;|\t]", text)
    separates_holes = "/" in text and any(re.fullmatch(r"\s*[^\s\d]\s*", cell) for cell in cells)
    entries = []
    for part in [text] if separates_holes else cells:
        cell = _without_bullet_and_remark(part)
        words = [_as_name(word, names) for word in cell.split()]
        if all(word in names or (height > 1 and word.count("/") == height - 1) for word in words):
            entries += words
            continue
        if holds_rows(cell):
            entries.append(cell)
            continue
        after_label = cell.rpartition(": ")[2].lower().split()
        first_word = after_label[0] if after_label else ""
        likeness = 0.75 if len(words) < 3 else 1  # a longer remark counts only if it begins with a name
        is_near_name = difflib.get_close_matches(first_word, names, cutoff=likeness)
        looks_like_heading = cell == text.strip() and (cell.istitle() or cell.rstrip("s") in _COLUMNS)
        may_be_title = len(cells) > 1 or (may_be_heading and looks_like_heading)
        if cell.isalpha() and (is_near_name or not may_be_title):
            raise UsageError(unknown("puzzle", first_word, names))
        if is_near_name:
            raise UsageError(f"{quote(cell)} may be an entry or a title; put # before a remark or a title")
    if len({entry in names for entry in entries}) > 1:
        raise UsageError("a puzzle's name stands beside a position; head the table's column 'position'")
    return entries


def _without_bullet_and_remark(cell: str) -> str:
    cell = re.sub(r"[(\[][^()\[\]/]*[)\]]\s*$", "", cell).strip(_AROUND)
    return re.sub(rf"(?i)^(?:{_BULLET})?(?:{_LABEL})?", "", cell).strip(_AROUND)


def _as_name(word: str, names: Collection[str]) -> str:
    """The name that a word spells, or else the word."""
    name = word.strip(".*").lower()
    return name if name in names else word
