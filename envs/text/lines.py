"""The lines of a text that a person wrote: which are words, comments or a table, and which were skipped."""

import csv
import itertools
import json
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES, quote, tidy
from marblegym.envs.text.notices import notify

YEAR = re.compile(r"(?<!\w)(1[6-9]|20)\d\d(?!\w)")
FRAME = re.compile(r"[\s+|:=_\u2500-\u257f-]+")  # a line of a box or of a table's grid
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_FENCE = re.compile(r"\s*```\w*\s*|sep=.")  # around pasted code, and a spreadsheet's hint
_LISTED_SKIPS, _LATEST_HEADER, _DEEPEST_JSON = 5, 30, 20


class Line(NamedTuple):
    number: int
    text: str
    unit: str = "line"  # or "item", in a JSON list

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"

    def saying(self, text: str) -> "Line":
        return Line(self.number, text, self.unit)


def numbered_lines(text: str, source: str) -> list[Line]:
    """The lines that are not blank, tidied, with their indentation."""
    lines = []
    for number, raw in enumerate(text.splitlines(), 1):
        line = tidy(raw, f"line {number} of {source}")
        if line.strip() and not _FENCE.fullmatch(line):
            lines.append(Line(number, line))
    return lines


def _variety(text: str) -> int:
    """How many different letters there are besides the marble's. One of a wide script counts as two."""
    return sum(1 + (letter > "\u2e7f") for letter in set(text.lower()) - {"o"} if letter.isalpha())


def is_prose(text: str) -> bool:
    """Whether this has words or a date. A row of holes repeats too few symbols for that."""
    return bool((_LETTERS.search(text) and _variety(text) >= 3) or YEAR.search(text))


def has_slashed_rows(text: str, symbols: str) -> bool:
    """Whether rows joined by `/` stand here, and not a date, a path or an address."""
    ours = dict.fromkeys(map(ord, symbols.lower()))
    parts = (text.lower(), *(word for word in text.lower().split() if word.count("/") > 1))
    return any(
        "/" in part
        and not is_prose(part.translate(ours))
        and not re.search(r"(?<![\d/])\d\d?/\d\d?/\d\d(?![\d/])|(?<![^\s])[a-np-z]/[a-np-z](?![^\s/])", part)
        for part in parts
    )


def without_comment(line: str) -> str:
    """`#` begins a comment where words follow it. Among holes it is a symbol like any other."""
    if re.match(r"\s*(//|;|%)\s", line) and is_prose(line):
        return ""
    for mark in re.finditer(r"#+", line):
        rest = line[mark.end() :].partition("#")[0]
        if is_prose(rest) and not re.match(r"(\s+[^\s/]){3}\s|([^\s/])\2|[o./]{2}", rest):
            return line[: mark.start()]
    return line


def report_skipped(lines: Sequence[Line], source: str) -> None:
    if lines:
        named = [f"{line.place} ({quote(line.text.strip())})" for line in lines[:_LISTED_SKIPS]]
        others = [str(line.number) for line in lines[_LISTED_SKIPS:]]
        more = f", and also {', '.join(others[:50])}{' and more' if others[50:] else ''}" if others else ""
        notify(f"{source}: skipped {', '.join(named)}{more}")


def json_in(text: str) -> list[Any] | dict[str, Any] | None:
    """The list or the object that the whole text is, if it is one. Comments and a last comma do no harm."""
    plain = re.sub(r"(?m)^[ \t]*(```|//|# ).*", "", text.lstrip("\ufeff")).strip()
    depths = itertools.accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[\[\]{}]", plain))
    if not plain.startswith(("[", "{")) or max(depths) > _DEEPEST_JSON:
        return None
    try:
        value: list[Any] | dict[str, Any] = json.loads(re.sub(r",(?=\s*[\]}])", "", plain))
    except (ValueError, RecursionError):
        return None
    return value


def _cells(line: Line, separator: str) -> list[str]:
    return [cell.strip(f" \t{QUOTES}") for cell in next(csv.reader([line.text], delimiter=separator))]


def table_columns(
    lines: Sequence[Line], choices: Sequence[Collection[str]], source: str, holds: str
) -> list[Line] | None:
    """If a line heads a table with one of these sets of columns: the lines above it, and then those cells
    of each row, joined by a dash. The first set is taken in which some row matches the pattern `holds`.
    """
    wanted = re.compile("|".join(name for names in choices for name in names), re.IGNORECASE)
    for top, header in enumerate(lines[:_LATEST_HEADER]):
        if not wanted.search(header.text) or header.text.lstrip().startswith("# "):
            continue
        for separator, choice in itertools.product("\t;|,", choices):
            names = [name.lower().removesuffix("s") for name in _cells(header, separator)]
            if len(names) < 2 or not set(choice) <= set(names):
                continue
            columns, body = [names.index(name) for name in choice], lines[top + 1 :]
            samples = [_cells(row, separator) for row in body[:_LATEST_HEADER] if separator in row.text]
            joined = ("-".join(cells[n] for n in columns) for cells in samples if len(cells) > max(columns))
            if any(re.search(holds, text.lower()) for text in joined):
                rows = (_picked(row, separator, names, columns, source) for row in body)
                return [*lines[:top], *(row for row in rows if row.text)]
    return None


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
