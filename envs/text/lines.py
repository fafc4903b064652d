"""The lines of a user's text: which are rows of holes or comments, and those of a table or of JSON."""

import csv
import itertools
import json
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES, tidy

HOLE = r"[a-z]\d\d?"
_DATE = r"(?<![\w/])(\d\d?[/.]\d\d?[/.])?(1[6-9]|20)\d\d(-\d\d-\d\d)?([ t]\d\d(:\d\d)+)?(?![\w/])"
_COUNTED = r"(?:move|jump|marble|peg|hole|turn|captured|geese)s?\b(?! (?:\w*to|over|the|peg|hole|\d))"
_COUNT = rf"\b\d+[ -]{_COUNTED}|(?<=.)\b\d+ left\b|\d+ of \d+"
# No move, despite its digits: the last move in a caption or a position, a count, or a date.
REMARK = re.compile(rf"\(last: \S+\)|_last=\S+|chain=\S+|{_COUNT}|(?<!\d[ ,-]){_DATE}(?![ ,-]+\d)")
FRAME = re.compile(r"[\s+|:=_\u2500-\u257f-]+")  # a line of a box or of a table's grid
_FENCE = re.compile(r"\s*```\w*\s*|sep=.")  # around pasted code, and a spreadsheet's hint
_MORE_HOLES = re.compile(r"(\s+[^\s/]){3}\s|([^\s/])\2|[o./]{2}")  # spaced symbols, a repeated one, or ours
_FIRST_WIDE_LETTER = "\u2e80"  # where the East Asian scripts begin
_FEWEST_LETTERS_OF_WORDS = 3

_SEPARATORS = "\t;|,"  # of a table's cells, in the order in which they are tried
_LINES_SAMPLED = 30  # in looking for a table's header, and for what its columns hold
_DEEPEST_JSON = 20


class Line(NamedTuple):
    number: int
    text: str
    unit: str = "line"  # or "item", in a JSON list

    @property
    def place(self) -> str:
        """Where it stands, for a message."""
        return f"{self.unit} {self.number}"

    def with_text(self, text: str) -> "Line":
        return Line(self.number, text, self.unit)


def lines_of(text: str, source: str) -> list[Line]:
    """The lines that are not blank, tidied, with their indentation. Messages call the text `source`."""
    lines = []
    for number, raw in enumerate(text.splitlines(), 1):
        tidied = tidy(raw, f"line {number} of {source}") if raw else ""
        if tidied.strip() and not _FENCE.fullmatch(tidied):
            lines.append(Line(number, tidied))
    return lines


# Rows of holes, and comments


def is_ruler(text: str) -> bool:
    """Whether this names the columns of a drawing, in rising letters or digits."""
    names = re.sub(r"[\s,;|\u2502\u2551]", "", text.lower())
    is_counting = names.startswith("abc") or (len(names) > 3 and names in "0123456789")
    return is_counting and list(names) == sorted(set(names))


def is_row(text: str, symbols: str = "") -> bool:
    """The one test for holes, as opposed to words: a row repeats a few letters, or has only known ones."""
    letters = {letter for letter in text.lower() if letter.isalpha()} - {"o"}
    # A letter of a wide script says as much as two of ours.
    variety = sum(2 if letter >= _FIRST_WIDE_LETTER else 1 for letter in letters)
    are_pieces = letters <= set(f"gef{symbols.lower()}")
    has_words = variety >= _FEWEST_LETTERS_OF_WORDS and re.search(r"[^\W\d_]{2}", text) and not are_pieces
    return is_ruler(text) or not (has_words or re.search(_DATE, text))


def holds_rows(text: str, symbols: str = "") -> bool:
    """Whether rows joined by `/` stand here, perhaps among words."""
    slashed_words = [word for word in text.split() if word.strip("/").count("/") > 1]
    return any("/" in part.replace(" // ", "") and is_row(part, symbols) for part in [text, *slashed_words])


def without_comment(line: str) -> str:
    """`#` begins a comment where words follow it. Among holes it is a symbol like any other."""
    if re.match(r"\s*(//|;|%)\s", line) and not is_row(line):
        return ""
    for hashes in re.finditer(r"#+", line):
        following = line[hashes.end() :].partition("#")[0]
        if not is_row(following) and not _MORE_HOLES.match(following):
            return line[: hashes.start()]
    return line


# JSON


def json_in(text: str) -> Any:
    """The list or the object that the whole text is, or else None. Comments and a last comma do no harm."""
    plain = re.sub(r"(?m)^[ \t]*(```|//|# ).*", "", text.lstrip("\ufeff")).strip()
    if not plain.startswith(("[", "{")):
        return None
    brackets = re.findall(r"[\[\]{}]", plain)
    depths = itertools.accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    if max(depths) > _DEEPEST_JSON:
        return None
    try:
        return json.loads(re.sub(r",(?=\s*[\]}])", "", plain))
    except ValueError:
        return None


def field_of(item: object, names: Collection[str]) -> Any:
    """The first of these fields of a JSON object, in any case, singular or plural; or else the item."""
    if not isinstance(item, dict):
        return item
    fields = {key.lower().rstrip("s"): value for key, value in item.items()}
    return next((fields[name] for name in names if name in fields), item)


# Tables


class _Table(NamedTuple):
    separator: str
    names: list[str]  # of all its columns
    wanted: list[int]  # the columns to read

    def has_cells_like(self, pattern: str, rows: list[Line]) -> bool:
        """Whether the wanted cells of any of these rows match."""
        for row in rows:
            cells = _cells(row, self.separator) if self.separator in row.text else []
            if len(cells) > max(self.wanted) and re.search(pattern, self._joined(cells).lower()):
                return True
        return False

    def wanted_text(self, row: Line, source: str) -> str:
        """The wanted cells of a row, joined by dashes."""
        cells = _cells(row, self.separator)
        is_blank_or_rule = not re.search(r"[^-:]", "".join(cells))
        if is_blank_or_rule or _column_names(cells) == self.names:
            return ""
        if any(cells[len(self.names) :]):
            raise UsageError(f"{source}, {row.place}: there are more cells than the header has names")
        if not any(cells[1:]) and not cells[0].isdecimal():
            return cells[0]  # a remark, or a row that lost its other cells
        for column in self.wanted:
            if column >= len(cells) or not cells[column]:
                raise UsageError(f"{source}, {row.place}: the column {self.names[column]!r} is empty")
        return self._joined(cells)

    def _joined(self, cells: list[str]) -> str:
        return "-".join(cells[column] for column in self.wanted)


def _cells(line: Line, separator: str) -> list[str]:
    cells = next(csv.reader([line.text], delimiter=separator))
    return [cell.strip(f" \t{QUOTES}") for cell in cells]


def _column_names(cells: list[str]) -> list[str]:
    return [cell.lower().removesuffix("s") for cell in cells]


def table_lines(text: str, source: str, choices: Sequence[Collection[str]], pattern: str) -> list[Line]:
    """The lines of a text. If it holds a table, each of its rows is cut down to the wanted columns.

    Those are the first of the `choices` that the header names, and whose cells match `pattern`.
    """
    lines = lines_of(text, source)
    for top, header in enumerate(lines[:_LINES_SAMPLED]):
        if re.match(r"\s*# ", header.text):
            continue
        for separator, choice in itertools.product(_SEPARATORS, choices):
            names = _column_names(_cells(header, separator))
            if len(names) < 2 or not set(choice) <= set(names):
                continue
            table = _Table(separator, names, [names.index(name) for name in choice])
            body = lines[top + 1 :]
            if table.has_cells_like(pattern, body[:_LINES_SAMPLED]):
                rows = [row.with_text(table.wanted_text(row, source)) for row in body]
                return lines[:top] + [row for row in rows if row.text]
    return lines
