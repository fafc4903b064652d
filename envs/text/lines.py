"""The lines of a text that a person wrote: which are rows of holes, and which are comments."""

import contextlib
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


class Line(NamedTuple):
    number: int
    text: str
    unit: str = "line"  # or "item", in a JSON list

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"

    def saying(self, text: str) -> "Line":
        return Line(self.number, text, self.unit)


def lines_of(text: str, source: str) -> list[Line]:
    """The lines that are not blank, tidied, with their indentation."""
    raws = enumerate(text.splitlines(), 1)
    lines = (Line(number, tidy(raw, f"line {number} of {source}")) for number, raw in raws if raw)
    return [line for line in lines if line.text.strip() and not _FENCE.fullmatch(line.text)]


def is_ruler(text: str) -> bool:
    """Whether this names the columns, in rising letters or digits."""
    names = re.sub(r"[\s,;|\u2502\u2551]", "", text.lower())
    is_counting = names[:3] == "abc" or (len(names) > 3 and names in "0123456789")
    return is_counting and list(names) == sorted(set(names))


def is_row(text: str, symbols: str = "") -> bool:
    """The one test for holes, as opposed to words: a row repeats a few letters, or has only known ones."""
    letters = {letter for letter in text.lower() if letter.isalpha()} - {"o"}
    variety = sum(1 + (letter > "\u2e7f") for letter in letters)  # one of a wide script says as much as two
    are_known = letters <= set(f"gef{symbols.lower()}")
    has_words = variety >= 3 and re.search(r"[^\W\d_]{2}", text) and not are_known
    return is_ruler(text) or not (has_words or re.search(_DATE, text))


def holds_rows(text: str, symbols: str = "") -> bool:
    """Whether rows joined by `/` stand here, perhaps among words."""
    parts = text, *(word for word in text.split() if word.strip("/").count("/") > 1)
    return any("/" in part.replace(" // ", "") and is_row(part, symbols) for part in parts)


def without_comment(line: str) -> str:
    """`#` begins a comment where words follow it. Among holes it is a symbol like any other."""
    if re.match(r"\s*(//|;|%)\s", line) and not is_row(line):
        return ""
    for mark in re.finditer(r"#+", line):
        rest = line[mark.end() :].partition("#")[0]
        if not is_row(rest) and not re.match(r"(\s+[^\s/]){3}\s|([^\s/])\2|[o./]{2}", rest):
            return line[: mark.start()]
    return line


_LATEST_HEADER, _DEEPEST_JSON = 30, 20


def json_in(text: str) -> Any:
    """The list or the object that the whole text is, if it is one. Comments and a last comma do no harm."""
    plain = re.sub(r"(?m)^[ \t]*(```|//|# ).*", "", text.lstrip("\ufeff")).strip()
    depths = itertools.accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[\[\]{}]", plain))
    if not plain.startswith(("[", "{")) or max(depths) > _DEEPEST_JSON:
        return None
    with contextlib.suppress(ValueError):
        return json.loads(re.sub(r",(?=\s*[\]}])", "", plain))
    return None


def field_of(item: object, names: Collection[str]) -> Any:
    """The first of these fields of a JSON object, in any case and number, or else the item itself."""
    fields = {key.lower().rstrip("s"): own for key, own in item.items()} if isinstance(item, dict) else {}
    return next((fields[name] for name in names if name in fields), item)


def _cells(line: Line, separator: str) -> list[str]:
    return [cell.strip(f" \t{QUOTES}") for cell in next(csv.reader([line.text], delimiter=separator))]


def table_lines(text: str, source: str, choices: Sequence[Collection[str]], holds: str) -> list[Line]:
    """The lines, with a table's rows cut down to the first set of columns whose cells match `holds`."""
    for top, header in enumerate((lines := lines_of(text, source))[:_LATEST_HEADER]):
        separators = "" if re.match(r"\s*# ", header.text) else "\t;|,"
        for separator, choice in itertools.product(separators, choices):
            names = [name.lower().removesuffix("s") for name in _cells(header, separator)]
            if len(names) < 2 or not set(choice) <= set(names):
                continue
            columns, body = [names.index(name) for name in choice], lines[top + 1 :]
            samples = [_cells(row, separator) for row in body[:_LATEST_HEADER] if separator in row.text]
            joined = ("-".join(cells[n] for n in columns) for cells in samples if len(cells) > max(columns))
            if any(re.search(holds, text.lower()) for text in joined):
                rows = (_picked(row, separator, names, columns, source) for row in body)
                return [*lines[:top], *(row for row in rows if row.text)]
    return lines


def _picked(row: Line, separator: str, names: list[str], columns: list[int], source: str) -> Line:
    cells = _cells(row, separator)
    if not re.search(r"[^-:]", "".join(cells)) or [cell.lower().removesuffix("s") for cell in cells] == names:
        return row.saying("")  # an empty row, a rule, or the header again
    if any(cells[len(names) :]):
        raise UsageError(f"{source}, {row.place}: there are more cells than the header has names")
    if not any(cells[1:]) and not cells[0].isdecimal():
        return row.saying(cells[0])  # a remark, or a row that lost its other cells
    for column in columns:
        if not "".join(cells[column : column + 1]):
            raise UsageError(f"{source}, {row.place}: the column {names[column]!r} is empty")
    return row.saying("-".join(cells[column] for column in columns))
