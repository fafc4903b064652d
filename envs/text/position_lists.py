"""Lists of positions: one on a line, a diagram over several, a table's column, or JSON."""

import difflib
import re
from collections.abc import Iterator

from marblegym.envs.core.arrays import GameArray, join_games
from marblegym.envs.core.boards import Board
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.text import QUOTES, quote, unknown
from marblegym.envs.text.leftovers import account_for
from marblegym.envs.text.lines import Line, holds_rows, is_row, is_ruler, without_comment
from marblegym.envs.text.notices import notices_if_read
from marblegym.envs.text.positions import read_unfinished
from marblegym.envs.text.structured import field_of, json_in, table_lines
from marblegym.envs.text.symbols import Roles, alphabet_of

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
