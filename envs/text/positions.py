"""The door to the reader for positions and settings. Our own notation passes without loading the rest."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from marblegym.envs.core.arrays import GameArray, join_games
from marblegym.envs.core.boards import BOARDS, Board, find_board
from marblegym.envs.core.registry import find_game, with_files_read
from marblegym.envs.core.rules import Notation, Rules, refuse_finished
from marblegym.envs.core.settings import options_of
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

Names = Mapping[str, str]


def split_status(notation: type[Notation], text: str) -> tuple[str, list[str]]:
    """The rows, and the words that say who acts and so on."""
    lines = (without_comment(line).ljust(len(line)) for line in text.split("\n"))
    if not (found := notation.find_status("\n".join(lines) if "#" in text else text)):
        return text, []
    place, status = found
    return (text[: place.start()] + "\n" * place[0].count("\n") + text[place.end() :]).rstrip(" "), status


def pieces_in(board: Board, kind: type[Notation], rows: str, names: Names, what: str, goals: Any) -> str:
    """One symbol for each hole, from rows, a drawing, or one of `names`. A title may name the `goals`."""
    name = name_in(rows, f"the {what}", names) if names and "/" not in rows else ""
    if pieces := board.parse_rows(names.get(name, rows), kind.symbols):
        return pieces
    if name in names or (name.isidentifier() and not is_row(name)):
        rows = names[one_of(what, name, names)]
        home = next(own for own in BOARDS.values() if own.parse_rows(rows, kind.symbols))
        raise WrongBoardError(f"the {what} {name!r} is for {home.name}, not {board.label}")
    from marblegym.envs.text.drawings import read_drawing, read_pieces

    with notices_if_read():
        drawing = read_drawing(rows, "the position", alphabet_of(kind))
        return read_pieces(board, drawing, bool(names) and "1 marble" not in rows, goals)


def read_position(rules: Rules, text: str) -> GameArray:
    """An array of one game, finished or not."""
    notation, goal = rules.notation, [rules.settings.get("goal")]

    def read(text: str) -> GameArray:
        rows, status = split_status(type(notation), text)
        pieces = pieces_in(rules.board, type(notation), rows, notation.position_names, "puzzle", goal)
        if rows != rules.board.format_rows(pieces):  # stored files are in our notation, and must open
            notation.refuse_doubtful(pieces, status)
        return notation.position(pieces, status)

    return with_hints(read, tidy(text, "a position"), [type(notation)])


def read_unfinished(rules: Rules, text: str) -> GameArray:
    refuse_finished(rules, games := read_position(rules, text))
    return games


def read_settings(game: type[Rules], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings, with their files read and their drawings in the game's own notation."""
    return _with_drawings_read(game, with_files_read(game, settings))


def _with_drawings_read(game: type[Rules], settings: Mapping[str, Any]) -> dict[str, Any]:
    own, notation = dict(settings), game.notation_type
    board, harmless = getattr(game, "board", None), [own[name] for name in ("goal", "empty") if own.get(name)]

    def read_board(text: str) -> Board:
        rectangle = re.fullmatch(r"[o.#/]+", text) and len(set(map(len, text.split("/")))) == 1
        name = name_in(text, "the board", BOARDS)
        if name in BOARDS or (rectangle and own.get("lattice") in ("square", "hex")):
            return find_board(name, own.get("lattice"))
        from marblegym.envs.text import drawings

        return drawings.read_board(text, alphabet_of(notation), own.get("lattice"), harmless)

    def read_rows(text: str) -> str:
        assert board is not None
        rows, status = split_status(notation, text)
        goal = harmless or [name for hole, name in enumerate(board.names) if hole == board.goal]
        pieces = pieces_in(board, notation, rows, option.names, str(option.drawn), goal)
        if rows != board.format_rows(pieces):
            notation.refuse_doubtful_layout(pieces)
        return " ".join([board.format_rows(pieces), *status])

    for name, option in options_of(game.settings_type).items():
        if option.drawn == "board":
            board = with_hints(read_board, tidy(own.get(name, option.default), name), [notation])
            own |= {name: board.name, "lattice": board.lattice}
        elif option.drawn and own.get(name) is not None:
            own[name] = with_hints(read_rows, tidy(own[name], name), [notation])
    return own


def read_rules(game: str, settings: Mapping[str, Any]) -> Rules:
    """From what a file or a user says; it inverts `rules.name` and `rules.settings`."""
    try:
        return find_game(game)(**_with_drawings_read(find_game(game), settings))
    except WrongTypeError as error:  # in a file, a wrong type is a wrong value
        raise UsageError(str(error)) from None


MAX_POSITIONS = 100_000
_COLUMNS = ("position", "start", "puzzle", "board")
_BULLET = r"\(?\d{1,6}(?:[.):]\s+|[.):](?=[a-np-z])|\s+(?:-\s+)?(?=[^\s\d]{3}))|[-*\u2022]\s+(?=\S\S)"
_LABEL = r"from\s|[^\W\d_][\w '-]*[:=](?=.*/)|[a-z ]*(?:\d+|puzzle|position)\s*[:=]"
_AROUND = f" \t,;|[]{QUOTES}"


def _in_json(value: object, source: str) -> Iterator[Line]:
    for number, item in enumerate(own if isinstance(own := field_of(value, _COLUMNS), list) else [own], 1):
        rows = own if isinstance(own := field_of(item, _COLUMNS), list) else [own]
        if not all(isinstance(row, str) for row in rows):
            raise UsageError(f"{source}, item {number}: {quote(item)} is not a position")
        yield Line(number, "/".join(rows), "item")


def _uncommented(board: Board, text: str, row: int) -> str:
    """`#` begins a comment, unless it fills out this row of the board as others would."""
    (before, mark, after), holes = text.partition("#"), board.rows[0 if "/" in text else row]
    if before.strip(_AROUND) or not mark:
        is_whole = before.count("/") == len(board.rows) - 1 or not is_row(before)
        return before if is_whole or re.search(r"\S\S\s+$", before) else without_comment(text)
    marks = "".join(without_comment(text).strip(_AROUND).partition("/")[0].split())
    fits = re.fullmatch(f"#{{{board.cells[holes[0]][1]}}}[^#]{{{len(holes)}}}#*", marks)
    is_padded = not re.match(r"#*\s+\S\S", after) and ("/" not in after or "#" in after.partition("/")[2])
    return without_comment(text) if fits and is_padded else ""


def _entries_on(rules: Rules, text: str, first: bool) -> list[str]:
    """The positions and names on a line. Raises if what else it holds might be one."""
    names, entries, cells = rules.notation.position_names, [], re.split(r"[,;|\t]", text)
    separates_holes = "/" in text and any(re.fullmatch(r"\s*[^\s\d]\s*", cell) for cell in cells)
    for whole in [text] if separates_holes else cells:
        cell = re.sub(r"[(\[][^()\[\]/]*[)\]]\s*$", "", whole).strip(_AROUND)
        cell = re.sub(rf"(?i)^(?:{_BULLET})?(?:{_LABEL})?", "", cell).strip(_AROUND)
        words = [own if (own := word.strip(".*").lower()) in names else word for word in cell.split()]
        is_heading = first and cell == text.strip() and (cell.istitle() or cell.rstrip("s") in _COLUMNS)
        word = "".join(cell.rpartition(": ")[2].lower().split()[:1])
        is_near = difflib.get_close_matches(word, names, cutoff=0.75 if len(words) < 3 else 1)
        if all(word in names or word.count("/") + 1 == len(rules.board.rows) > 1 for word in words):
            entries += words
        elif holds_rows(cell):
            entries.append(cell)
        elif cell.isalpha() and (is_near or not (cells[1:] or is_heading)):
            raise UsageError(unknown("puzzle", word, names))
        elif is_near:
            raise UsageError(f"{quote(cell)} may be an entry or a title; put # before a remark or a title")
    if len({entry in names for entry in entries}) > 1:
        raise UsageError("a puzzle's name stands beside a position; head the table's column 'position'")
    return entries


def _in_lines(rules: Rules, lines: list[Line], source: str) -> list[Line]:
    board, names, alphabet = rules.board, rules.notation.position_names, alphabet_of(rules.notation_type)
    entries, titles, legend, marks = list[Line](), list[Line](), Roles(), set[str]()
    row: int | None = None  # the next one of a diagram that is not yet whole
    for line in lines:
        if len(entries) > MAX_POSITIONS:
            break
        try:
            text = _uncommented(board, alphabet.take_legend(line.text, stated := Roles()), row or 0)
            legend = {mark: own for mark, own in legend.items() if own not in stated.values()} | stated
            head, bare = f"{alphabet.legend(legend)}\n" * bool(legend), "".join(text.strip(_AROUND).split())
            is_digits = bare.isdecimal() and len(bare) in (len(board.rows[0]), board.shape[1])
            is_between = re.fullmatch(r"(?i)(no\.?)?\(?\d+[.):]?|([=~-])\2\2+", bare) and not is_digits
            if not bare or (row is None and is_between):
                continue
            is_drawn = "/" not in text and is_row(text)
            says_who_acts = "/" not in text and entries and rules.notation.find_status(text)
            if says_who_acts or (is_drawn and row is not None):
                entries[-1] = entries[-1].saying(f"{entries[-1].text}\n{text.rstrip(',; ')}")
            else:
                found = [text.rstrip(",; ")] if is_drawn else _entries_on(rules, text, first=not entries)
                entries += [line.saying(entry if entry in names else head + entry) for entry in found]
                rest = text.lower() if found else text
                for entry in found:
                    rest = rest.replace(entry.lower(), "", 1)
                titles += [line.saying(rest)] if not found or re.search(r"[^\W\d]{2}", rest) else []
        except UsageError as error:
            raise UsageError(f"{source}, {line.place}: {error}") from None
        marks |= set(bare.lower()) if is_row(text) and not is_ruler(text) else set()
        is_header = is_ruler(text) or re.fullmatch(r"\s*[a-n](\s+[b-n])*\s*", text)
        row = after if is_drawn and (after := (row or 0) + (not is_header)) < len(board.rows) else None
    account_for(source, titles, {}, set(board.names) - {rules.settings.get("goal")}, marks - set("/a"))
    return entries


@notices_if_read()
def read_positions(path: PathLike, rules: Rules) -> GameArray:
    """The games of a file in any form that docs/reading.md lists."""
    text, source, games = read_text(path), str(path), []
    if (value := json_in(text)) is None:
        holds = "|".join([r"/.*/", *(f"^{name}$" for name in rules.notation.position_names)])
        entries = _in_lines(rules, table_lines(text, source, [(name,) for name in _COLUMNS], holds), source)
    else:
        entries = list(_in_json(value, source))
    if not 0 < len(entries) <= MAX_POSITIONS:
        amount = f"more than the limit of {MAX_POSITIONS:,}" if entries else "no"
        raise UsageError(f"{path} holds {amount} positions")
    for entry in entries:
        try:
            games.append(read_unfinished(rules, entry.text))
        except UsageError as error:
            raise UsageError(f"{path}, {entry.place}: {error}") from None
    return join_games(games)
