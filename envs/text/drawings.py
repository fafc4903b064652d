"""From the text of a board or a position to its rows of marks, less titles, coordinates and frames."""

import contextlib
import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable
from marblegym.envs.support.text import QUOTES, quote, tidy
from marblegym.envs.text.lines import (
    FRAME,
    Line,
    has_slashed_rows,
    is_prose,
    json_in,
    numbered_lines,
    report_skipped,
    without_comment,
)
from marblegym.envs.text.notices import notify
from marblegym.envs.text.spacing import Marks, slanted_columns
from marblegym.envs.text.symbols import Alphabet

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

    def row_name(self, row: int) -> str:
        line = self.lines[row]
        aside = f" (line {line})" if line != row + 1 and len(set(self.lines)) > 1 else ""
        return f"row {row + 1} of {self.what}{aside}"


def read_drawing(text: str, what: str, alphabet: Alphabet) -> Drawing:
    legend: dict[str, str] = {}
    lines = []
    for line in _lines_of(tidy(text, what), what):
        plain = without_comment(alphabet.take_legend(line.text, legend))
        if (label := _LABEL.match(plain)) and has_slashed_rows(plain[label.end() :], alphabet.symbols):
            plain = plain[label.end() :]
        if (plain := _unwrapped(plain)).strip():
            lines.append(line.saying(plain))
    if sum(1 + line.text.count("/") for line in lines) > _MAX_LINES:
        raise UsageError(f"{what} has more than {_MAX_LINES} lines and rows")
    lines = _without_words(lines, what, {*alphabet.symbols.lower(), *"".join(legend).lower()})
    rows = _without_separators([row for line in _without_frame(lines) for row in _split_rows(line)])
    rows, header = _without_coordinates(rows, what)
    marks, lattice = _placed(header, [row.text for row in rows])
    cased = legend or _lone_small_letter(Counter(mark for row in marks for _, mark in row))
    folded = [[(x, alphabet.fold(mark, cased)) for x, mark in row] for row in marks]
    used = {mark for row in folded for _, mark in row}
    legend = {mark: own for mark, own in legend.items() if mark in used}
    drawing = Drawing(what, folded, [row.number for row in rows], legend, lattice)
    for row, mark in ((row, mark) for row, marks in enumerate(folded) for _, mark in marks):
        if printable(mark) != mark:
            raise UsageError(f"{drawing.row_name(row)} holds {mark!r}, which is no visible symbol")
    return drawing


def _lone_small_letter(counts: Counter[str]) -> set[str]:
    """Both cases of a letter, where the small one is the only hole among capitals: `OOoOO`."""
    lone = [mark for mark in counts if mark.islower() and counts[mark] == 1 < counts[mark.upper()]]
    return {lone[0], lone[0].upper()} if lone and len(counts.keys() - set("#-")) == 2 else set()


def sole_name(text: str, what: str, names: Collection[str]) -> str | None:
    """The name that is all that the text says, titles and comments aside."""
    lines = [line.saying(line.text.partition("#")[0].strip()) for line in numbered_lines(text, what)]
    words = {line: line.text.strip(f"{QUOTES}.,").lower() for line in lines if line.text}
    named = [line for line, word in words.items() if word in names]
    others = [line for line, word in words.items() if word not in names]
    if len(named) != 1 or not all(is_prose(line.text) and "/" not in line.text for line in others):
        return None
    report_skipped(others, what)
    return words[named[0]]


def _lines_of(text: str, what: str) -> list[Line]:
    rows = json_in(text)
    if isinstance(rows, list) and rows and all(isinstance(row, str | list) for row in rows):
        cells = (row if isinstance(row, str) else " ".join(map(_json_mark, row)) for row in rows)
        text = "\n".join(cells)
    return numbered_lines(text, what)


def _json_mark(cell: object) -> str:
    return " " if cell in (None, "") else "-" if cell == -1 else str(int(cell) if cell in (0, 1) else cell)


def _unwrapped(line: str) -> str:
    """A row without the quotes or the brackets that a program printed around it."""
    if quoted := _QUOTED.fullmatch(line):
        return line if re.search(f"[{QUOTES}]", quoted[1]) else quoted[1]
    if bracketed := re.fullmatch(r"[\s\[]*\[([^\[\]]*)\][\s\],]*", line):
        return " ".join(re.split(r"[\s,]+", bracketed[1].replace("-1", "-").strip()))
    return line


def _symbols_in(text: str) -> set[str]:
    return set("".join(text.lower().replace("/", "").split()))


def _without_words(lines: list[Line], what: str, own: set[str]) -> list[Line]:
    """Drop what stands above and below the rows. Anything that might be a row stays, or is refused."""
    worded = {line for line in lines if is_prose(line.text) and not _is_header(line.text)}
    common = {mark for line in lines if line not in worded for mark in _symbols_in(line.text)}
    for line in list(worded):
        marks = _symbols_in(re.sub(r"^\s*\d\d?\s", "", line.text))
        if marks <= own or (len(marks) <= 3 and (len(marks & common) >= 2 or "/" in line.text)):
            worded.remove(line)
    rows = [line for line in lines if line not in worded]
    if lines and not rows:
        raise UsageError(f"row 1 of {what} should be holes, but {quote(lines[0].text.strip())} is words")
    for end in (0, -1):
        while len(rows) > 1 and _is_rule(rows[end], rows):
            rows.pop(end)
    holes = re.escape("".join((common | own) - set(string.digits if "o" in common else "")))
    row = rf"(?![a-z]+(?!\S))[{holes}]{{3,}}(?!\S)"
    for line in (line for line in lines if line in worded):
        inside = rows and rows[0].number < line.number < rows[-1].number
        if inside or re.search(rf"(?<!\S)(([{holes}])\2\2|{row}|([{holes}][\s/]+){{3}})", line.text.lower()):
            raise UsageError(
                f"line {line.number} of {what}, {quote(line.text.strip())}, has words among its holes; "
                "put # before a comment"
            )
    report_skipped(sorted(set(lines) - set(rows)), what)
    return rows


def _is_rule(line: Line, rows: list[Line]) -> bool:
    """A line that underlines a title, in a character that no row uses."""
    mark, others = line.text.strip()[0], {m for row in rows if row != line for m in _symbols_in(row.text)}
    repeated = set(line.text.strip()) == {mark} and (len(line.text.strip()) >= 3 or mark == "#")
    framed = any(row.text.strip()[0] in _SIDE for row in rows)
    return repeated and not framed and mark in "=-_*~#" and mark not in others and len(others) >= 2


def _without_frame(lines: list[Line]) -> list[Line]:
    """Drop the lines of a box or a table around the holes, and the wires between rows."""
    inner = [line for line in lines if not FRAME.fullmatch(line.text) and not _is_header(line.text)]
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
    body = [row.text for row in rows if not _is_header(row.text)]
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


def _is_header(text: str) -> bool:
    """Whether this names the columns, in rising letters or digits."""
    names = re.sub(rf"[\s,;{_SIDE}]", "", text.lower())
    rising = list(names) == sorted(set(names))
    return rising and (names.startswith("abc") or (len(names) > 3 and names in string.digits))


def _without_coordinates(rows: list[Line], what: str) -> tuple[list[Line], str | None]:
    """The rows with spaces in place of their numbers, and the line above them that names the columns."""
    header = None
    if len(rows) > 1 and _is_header(rows[-1].text):
        rows = rows[:-1]
    # Above numbered rows, any letters will do: a hex board's first row may begin at any column.
    lettered = len(rows) > 1 and re.fullmatch(r"\s*([a-z]\s+)*[a-z]\s*", rows[0].text)
    if len(rows) > 1 and (_is_header(rows[0].text) or (lettered and _numbered(rows[1:], True))):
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
    if any("\t" in text.strip() for text in texts):
        return 2
    for width in (2, 4, 8):
        rows = [marks for text in texts if (marks := _marks(text.expandtabs(width)))]
        if len({row[0][0] + row[-1][0] for row in rows}) == 1:
            return width
    return 2


def _placed(header: str | None, texts: list[str]) -> tuple[list[Marks], str | None]:
    """The marks of each row. Where letters name the columns, they fix each mark's column and the lattice."""
    width = _tab_width(texts) if any("\t" in text for text in texts) else 2
    rows = [_marks(text.expandtabs(width)) for text in texts]
    if header is None:
        return rows, None
    names = _marks(header.expandtabs(width).lower())
    half_column = math.gcd(*(x - names[0][0] for row in (names, *rows) for x, _ in row))
    if slanted := slanted_columns([names, *rows], 2 * half_column):
        tops = {
            column: (row, mark) for row, marks in reversed(list(enumerate(slanted))) for column, mark in marks
        }
        if all(ord(mark) - ord("a") == column for column, (_, mark) in tops.items()):
            holes = [[m for m in marks if tops[m[0]][0] != row] for row, marks in enumerate(slanted)]
            return holes[1:], "hex"
    columns = {x: ord(name) for x, name in names}
    if all(x in columns for row in rows for x, _ in row):
        return [[(columns[x], mark) for x, mark in row] for row in rows], "square"
    return rows, None
