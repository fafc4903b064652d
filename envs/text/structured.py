"""Texts that a program or a spreadsheet wrote: JSON, and tables."""

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES
from marblegym.envs.text.lines import Line, lines_of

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
