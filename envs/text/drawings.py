"""From the text of a board or a position to its rows of marks, less titles, coordinates and frames."""

import contextlib
import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from marblegym.envs.core.boards import MAX_SIDE, Board
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable
from marblegym.envs.support.text import QUOTES, quote, tidy
from marblegym.envs.text.lines import (
    FRAME,
    HOLE,
    Line,
    holds_rows,
    is_row,
    is_ruler,
    numbered_lines,
    skip_titles,
    without_comment,
)
from marblegym.envs.text.notices import notify
from marblegym.envs.text.spacing import Marks, slanted_columns
from marblegym.envs.text.structured import json_in
from marblegym.envs.text.symbols import Alphabet, Roles, UnsettledError

_MAX_LINES = 200
_LABEL = re.compile(r"\s*(?:from\s|[^\W\d_][\w ]*[:=])\s*", re.IGNORECASE)
_QUOTED = re.compile(rf"[\s\[(]*[{QUOTES}](.*)[{QUOTES}][\s\]),;]*")
_WIRES = re.compile(r"[\s|\\/\u2502]+")  # between the rows of a drawing that joins its holes
_SIDE = "|\u2502\u2551"


class Drawing(NamedTuple):
    what: str  # "the board" or "the position"
    rows: list[Marks]
    lines: list[int]  # on which each row stands
    legend: dict[str, str]  # from a drawn symbol to ours
    lattice: str | None  # where coordinates show it; each mark's place is then its column
    titles: list[Line]
    alphabet: Alphabet

    def skip_titles(self, board: Board, harmless: Collection[object]) -> None:
        marks = {mark for row in self.rows for _, mark in row}
        skip_titles(self.titles, self.what, {name for name in board.names if name not in harmless}, marks)

    def unsettled(self, counts: Counter[str], roles: Roles, own: str) -> UnsettledError:
        unread = [mark for mark, _ in counts.most_common() if mark not in roles]
        if len(counts) > len(own) and len(strays := [m for m in unread if m not in own.lower()]) == 1:
            row = next(n for n, marks in enumerate(self.rows) if strays[0] in dict(marks).values())
            return UnsettledError(f"{self.row_name(row)} holds {strays[0]!r}, one symbol too many", counts)
        return UnsettledError(f"{self.what} does not settle the meaning of {' and '.join(unread)}", counts)

    def row_name(self, row: int) -> str:
        line = self.lines[row]
        aside = f" (line {line})" if line != row + 1 and len(set(self.lines)) > 1 else ""
        return f"row {row + 1} of {self.what}{aside}"


def read_drawing(text: str, what: str, alphabet: Alphabet) -> Drawing:
    legend, lines, matrix = Roles(), [], json_in(text)
    if isinstance(matrix, list) and matrix and all(isinstance(row, str | list) for row in matrix):
        text = "\n".join(row if isinstance(row, str) else " ".join(map(_json_mark, row)) for row in matrix)
    for line in numbered_lines(tidy(text, what), what):
        plain = without_comment(alphabet.take_legend(line.text, legend))
        if (label := _LABEL.match(plain)) and holds_rows(plain[label.end() :]):
            plain = plain[label.end() :]
        if (plain := _unwrapped(plain)).strip():
            lines.append(line.saying(plain))
    if len(lines) > _MAX_LINES:
        raise UsageError(f"{what} has more than {_MAX_LINES} lines")
    lines, titles = _without_words(lines, what, alphabet.symbols + "".join(legend))
    rows = _without_separators([row for line in _without_frame(lines) for row in _split_rows(line)])
    rows, header = _without_coordinates(rows, what)
    if not any(row.text.strip() for row in rows):
        raise UsageError(f"{what} has no row of holes")
    marks, lattice = _placed(header, [row.text for row in rows])
    if max(len(marks), *map(len, marks)) > MAX_SIDE + 2:  # with a border of padding
        raise UsageError(f"{what} is larger than a board, which has at most {MAX_SIDE} rows and columns")
    cased = legend or _lone_small_letter(Counter(mark for row in marks for _, mark in row))
    fold = {mark.swapcase(): mark for mark in cased} | {mark: mark for mark in cased}
    folded = [[(x, fold.get(mark, mark.lower())) for x, mark in row] for row in marks]
    used = {mark for row in folded for _, mark in row}
    for mark in (mark for mark in sorted(used) if printable(mark) != mark):
        raise UsageError(f"{what} holds {mark!r}, which is no visible symbol")
    legend = {mark: own for mark, own in legend.items() if mark in used}
    return Drawing(what, folded, [row.number for row in rows], legend, lattice, titles, alphabet)


def _lone_small_letter(counts: Counter[str]) -> set[str]:
    """Both cases of a letter, where the small one is the only hole among capitals: `OOoOO`."""
    lone = [mark for mark in counts if mark.islower() and counts[mark] == 1 < counts[mark.upper()]]
    return {lone[0], lone[0].upper()} if lone and len(counts.keys() - set("#-")) == 2 else set()


def sole_name(text: str, what: str, names: Collection[str]) -> str | None:
    """The name that is all that the text says, titles and comments aside."""
    lines = [
        line.saying(line.text.partition("#")[0].strip(f" \t{QUOTES}.,"))
        for line in numbered_lines(text, what)
    ]
    named = [line for line in lines if line.text.lower() in names]
    others = [line for line in lines if line.text and line not in named]
    if len(named) != 1 or any(is_row(line.text) or "/" in line.text for line in others):
        return None
    skip_titles(others, what, re.findall(HOLE, text.lower()))
    return named[0].text.lower()


def _json_mark(cell: object) -> str:
    return " " if cell in (None, "") else "-" if cell == -1 else str(int(cell) if cell in (0, 1) else cell)


def _unwrapped(line: str) -> str:
    """A row without the quotes or the brackets that a program printed around it."""
    if quoted := _QUOTED.fullmatch(line):
        return line if re.search(f"[{QUOTES}]", quoted[1]) else quoted[1]
    if bracketed := re.fullmatch(r"\s*\[[\s\[]*+([^\[\]]*)\][\s\],]*", line):
        return " ".join(re.split(r"[\s,]+", bracketed[1].replace("-1", "-").strip()))
    return line


def _symbols_in(lines: Iterable[Line]) -> set[str]:
    return {mark for line in lines for mark in line.text.lower() if not mark.isspace()} - {"/"}


def _without_words(lines: list[Line], what: str, own: str) -> tuple[list[Line], list[Line]]:
    """The rows, and what stands above and below them. Words that might be a row are refused."""
    marks = _symbols_in(line for line in lines if is_row(line.text, own) and not is_ruler(line.text))
    rows = [line for line in lines if is_row(line.text, own + "".join(marks))]
    for line in (titles := [line for line in lines if line not in rows]):
        begins_a_row = set(re.findall(r"(?<!\S)(?=(\S)\1\1|[o.#]{3})\S", line.text.lower())) & {*marks, ""}
        if rows and (rows[0] < line < rows[-1] or begins_a_row or len(_symbols_in([line]) - marks) < 2):
            cause = f"{quote(line.text.strip())} has words among its holes; put # before a comment"
            raise UsageError(f"{line.place} of {what}, {cause}")
    for end in (0, -1):  # a rule under a title, in a character that no row uses
        while len(rows) > 1 and re.fullmatch(r"\s*(([=_*~-])\2\2+|#+)\s*", rows[end].text):
            others = _symbols_in(row for row in rows if row != rows[end])
            if rows[end].text.strip()[0] in others or len(others) < 2 or others & set(_SIDE):
                break
            rows.pop(end)
    return rows, titles


def _without_frame(lines: list[Line]) -> list[Line]:
    """Drop the lines of a box or a table around the holes, and the wires between rows."""
    inner = [line for line in lines if not FRAME.fullmatch(line.text) and not is_ruler(line.text)]
    if inner and all(re.search(f"[{_SIDE}].*[{_SIDE}]", line.text) for line in inner):
        lines = [line for line in lines if not FRAME.fullmatch(line.text)]
        return [line.saying(re.sub(f"[{_SIDE}]", "|", line.text)) for line in lines]
    return [line for line in lines if not _WIRES.fullmatch(line.text)]


def _split_rows(line: Line) -> Iterator[Line]:
    text = line.text
    padded = all(re.fullmatch(r"[^\s/]([^/]*[^\s/])?", row) for row in text.rstrip().split(" / "))
    return (line.saying(row) for row in text.split(" / " if padded else "/") if row.strip())


def _without_separators(rows: list[Line]) -> list[Line]:
    """Turn the commas or bars between cells, and the dashes that join holes, into spaces."""
    body = [row.text for row in rows if not is_ruler(row.text)]
    for mark in ",;|":
        cells = [[cell.strip(f" {QUOTES}") for cell in row.text.split(mark)] for row in rows]
        if all(mark in text for text in body):
            aligned = any(text[0].isspace() for text in body) or any(len(c) > 1 for r in cells for c in r)
            if aligned:
                return [row.saying(row.text.replace(mark, " ")) for row in rows]
            spaced = (" ".join(cell or " " for cell in row) for row in cells)
            return [row.saying(text) for row, text in zip(rows, spaced, strict=True) if text.strip()]
    if all(re.fullmatch(r"\s*(\d\d?\s+)?[^\s-](\s*-+\s*[^\s-])+\s*", text) for text in body):
        return [row.saying(row.text.replace("-", " ")) for row in rows]
    return rows


def _without_coordinates(rows: list[Line], what: str) -> tuple[list[Line], str | None]:
    """The rows with spaces in place of their numbers, and the line above them that names the columns."""
    header, rows = None, rows[:-1] if rows[1:] and is_ruler(rows[-1].text) else rows
    # Above numbered rows, any letters will do: a hex board's first row may begin at any column.
    lettered = len(rows) > 1 and re.fullmatch(r"\s*([a-z]\s+)*[a-z]\s*", rows[0].text)
    if len(rows) > 1 and (is_ruler(rows[0].text) or (lettered and _numbered(rows[1:], True))):
        header, rows = rows[0].text, rows[1:]
    if numbered := _numbered(rows, header is not None):
        rows, upwards = numbered
        if upwards:
            notify(f"{what} numbers its rows from the bottom; here its top row is row 1")
    return rows, header


def _numbered(rows: list[Line], sure: bool) -> tuple[list[Line], bool] | None:
    """The rows less their numbers, if each has the next one, and whether those count upwards."""
    for pattern in (r"\s*(\d\d?)[.:)](?=\s)", r"\s*(\d\d?)(?=\s|$)"):
        found = [match for row in rows if (match := re.match(pattern, row.text))]
        numbers = [int(match[1]) for match in found]
        count, first = len(rows), min(numbers, default=2)
        rising = list(range(first, first + count))
        if first > 1 or numbers not in (rising, rising[::-1]):
            continue
        rests = [" " * match.end() + match.string[match.end() :] for match in found]
        with contextlib.suppress(ValueError):  # the same numbers may stand on the right too
            if count > 3 and [int(rest.rsplit(None, 1)[-1]) for rest in rests if rest.strip()] == numbers:
                rests = [rest.rstrip().rstrip(string.digits) for rest in rests]
        if sure or count > 3 or not re.search(r"\d", "".join(rests)):
            return [row.saying(rest) for row, rest in zip(rows, rests, strict=True)], numbers != rising
    return None


def _marks(text: str) -> Marks:
    marks, x = [], 0
    for mark in text:
        if not mark.isspace():
            marks.append((x, mark))
        x += 2 if unicodedata.east_asian_width(mark) == "W" else 1
    return marks


def _tab_width(texts: list[str]) -> int:
    """A tab between cells is one column. One that only indents is as wide as makes the rows symmetric."""
    for width in () if any("\t" in text.strip() for text in texts) else (2, 4, 8):
        rows = [marks for text in texts if (marks := _marks(text.expandtabs(width)))]
        if len({row[0][0] + row[-1][0] for row in rows}) == 1:
            return width
    return 2


def _placed(header: str | None, texts: list[str]) -> tuple[list[Marks], str | None]:
    """The marks of each row. Where letters name the columns, they fix each mark's column and the lattice."""
    width = _tab_width(texts)
    rows = [_marks(text.expandtabs(width)) for text in texts]
    if header is None:
        return rows, None
    names = _marks(header.expandtabs(width).lower())
    half_column = math.gcd(*(x - names[0][0] for row in (names, *rows) for x, _ in row))
    if slanted := slanted_columns([names, *rows], 2 * half_column):
        tops = {x: (row, mark) for row, marks in reversed(list(enumerate(slanted))) for x, mark in marks}
        if all(ord(mark) - ord("a") == column for column, (_, mark) in tops.items()):
            holes = [[m for m in marks if tops[m[0]][0] != row] for row, marks in enumerate(slanted)]
            return holes[1:], "hex"
    columns = {x: ord(name) for x, name in names}
    if all(x in columns for row in rows for x, _ in row):
        return [[(columns[x], mark) for x, mark in row] for row in rows], "square"
    return rows, None
