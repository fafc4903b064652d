"""Lists of positions: one on a line, a diagram over several, a table's column, or JSON."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from marblegym.envs.core.actions import refuse_finished
from marblegym.envs.core.arrays import Games, join_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.text import QUOTES, quote, unknown
from marblegym.envs.text.lines import (
    Line,
    has_slashed_rows,
    is_prose,
    json_in,
    numbered_lines,
    report_skipped,
    table_columns,
    without_comment,
)
from marblegym.envs.text.meant import claims
from marblegym.envs.text.notices import notices_if_read
from marblegym.envs.text.positions import read_position
from marblegym.envs.text.symbols import alphabet_of

MAX_POSITIONS = 100_000
_COLUMNS = ("position", "start", "puzzle", "board")
_BULLET = re.compile(
    r"\s*(?:\(?\d{1,6}(?:[.):]\s+|[.):](?=[a-np-z])|\s+(?:-\s+)?(?=[^\s\d]{3}))|[-*\u2022]\s+(?=\S\S))"
)
_LABEL = re.compile(r"(?:from\s|[^\W\d_][\w '-]*[:=])\s*(?=\S)", re.IGNORECASE)
_REMARK = re.compile(r"\s*[(\[]([^()\[\]/]*)[)\]]$")
_OUR_ROW = re.compile(r"[o.]{3}|(?<!\S)[o.] +[o.] +[o.](?!\S)", re.IGNORECASE)
_HEADER = re.compile(r"\s*a(\s*b\s*c|\s*$)|\s+[b-n](\s+[b-n])*\s*$")  # the letters of a diagram's columns
_AROUND = f" \t,;|[]{QUOTES}"


class PositionList:
    """`entries` are texts for the game's own reader, each with its first line."""

    def __init__(self, rules: Rules, source: str) -> None:
        self.rules, self.source = rules, source
        self.board, self.alphabet, self.names = (
            rules.board,
            alphabet_of(rules.notation_type),
            tuple(rules.notation.position_names),
        )
        self.entries: list[Line] = []
        self.skipped: list[Line] = []
        self._legend: dict[str, str] = {}
        self._diagram: list[Line] = []
        self._rows_drawn = 0

    def read(self, text: str, limit: int) -> None:
        lines = self._lines(text)
        clean = re.compile(rf"[{re.escape(self.alphabet.symbols)}]+(/[{re.escape(self.alphabet.symbols)}]+)+")
        for index, line in enumerate(lines):
            try:
                if not self._diagram and not self._legend and clean.fullmatch(line.text):
                    self.entries.append(line)
                else:
                    self._take(line, lines[index + 1 : index + len(self.board.rows)])
            except UsageError as error:
                raise UsageError(f"{self.source}, {line.place}: {error}") from None
            if len(self.entries) > limit:
                raise UsageError(f"{self.source} holds more than the limit of {limit:,} positions")
        self._end_diagram()

    def _lines(self, text: str) -> list[Line]:
        value = json_in(text)
        if value is None:
            lines = numbered_lines(text, self.source)
            holds = "|".join([r"/.*/", *(rf"^{name}$" for name in self.names)])
            return table_columns(lines, [(name,) for name in _COLUMNS], self.source, holds) or lines
        items = self._field(value) if isinstance(value, dict) else value
        for number, item in enumerate(items if isinstance(items, list) else [items], 1):
            entry = self._field(item) if isinstance(item, dict) else item
            if isinstance(entry, list) and all(isinstance(row, str) for row in entry):
                entry = "/".join(entry)
            if not isinstance(entry, str):
                raise UsageError(f"{self.source}, item {number}: {quote(item)} is not a position")
            self.entries.append(Line(number, entry, "item"))
        return []

    @staticmethod
    def _field(fields: dict[str, Any]) -> object:
        named = {name.lower().removesuffix("s"): value for name, value in fields.items()}
        return next((named[name] for name in _COLUMNS if name in named), None)

    def _add(self, line: Line) -> None:
        legend = (
            f"{self.alphabet.legend(self._legend)}\n" if self._legend and line.text not in self.names else ""
        )
        self.entries.append(line.saying(legend + line.text))

    def _end_diagram(self) -> None:
        if self._diagram:
            self._add(self._diagram[0].saying("\n".join(line.text for line in self._diagram)))
        self._diagram, self._rows_drawn = [], 0

    def _completes_diagram(self, line: Line) -> bool:
        """Words that say who acts belong to the diagram that they follow, or end its last row."""
        if "/" in line.text or not is_prose(line.text) or not claims(type(self.rules), line.text):
            return False
        if self._diagram:
            self._diagram.append(line)
            self._end_diagram()
            return True
        if (
            self.entries
            and "\n" in (last := self.entries[-1]).text
            and not is_prose(last.text.split("\n")[-1])
        ):
            self.entries[-1] = last.saying(f"{last.text}\n{line.text}")
            return True
        return False

    def _uncommented(self, text: str) -> str:
        """`#` begins a comment, unless it fills out a row of the board."""
        before, mark, _ = text.partition("#")
        if not mark:
            return without_comment(text)
        row = self.board.rows[0 if "/" in text else self._rows_drawn]
        marks = re.sub(rf"[\s/,;{QUOTES}]", "", before)
        if not marks:
            return without_comment(text) if self._is_padded(text, row) else ""
        complete = (
            len(marks) == (len(self.board) if "/" in before else len(row)) and "/" not in text[len(before) :]
        )
        if complete or self._bare(before).lower() in self.names:
            return before
        return re.sub(r"(?:(?<=[^\s/]{2})|(?<=[a-z] \d))\s+#.*", "", without_comment(text))

    def _is_padded(self, text: str, row: tuple[int, ...]) -> bool:
        """Whether the `#` that begin a line put its first hole in the right column."""
        first, slash, others = without_comment(text).strip(_AROUND).partition("/")
        evenly = len({len(word) == 1 for word in first.split()}) == 1 and not re.match(r"#+\s+\S\S", first)
        marks = "".join(first.split())
        fits = len(marks) - len(marks.lstrip("#")) == self.board.cells[row[0]][1]
        # A position that is commented out has no other padding.
        return evenly and fits and len(marks.replace("#", "")) == len(row) and (not slash or "#" in others)

    def _take(self, line: Line, following: list[Line]) -> None:
        stated: dict[str, str] = {}
        text = self._uncommented(self.alphabet.take_legend(line.text, stated))
        if stated:
            self._end_diagram()
            self._legend = {m: own for m, own in self._legend.items() if own not in stated.values()} | stated
        if not text.strip(_AROUND):
            return
        if self._completes_diagram(line.saying(text)):
            return
        if self._is_row(text, following):
            self._diagram.append(line.saying(text.rstrip(" \t,;")))
            self._rows_drawn += not _HEADER.match(text)
            if self._rows_drawn == len(self.board.rows):
                self._end_diagram()
            return
        self._end_diagram()
        found = list(self._entries_on(text))
        self.skipped += [] if found else [line.saying(text)]
        for entry in found:
            self._add(line.saying(entry))

    def _is_row(self, text: str, following: list[Line]) -> bool:
        plain = text.strip(_AROUND).lower()
        worded = is_prose(plain) and not plain.startswith("abc")
        ours = set(plain) <= set(self.alphabet.symbols.lower())
        if "/" in plain.strip("/") or plain in self.names or (worded and not ours):
            return False
        if self._diagram:
            return True
        marks = "".join(plain.split())
        fits = len(marks) in (len(self.board.rows[0]), self.board.shape[1])
        if re.fullmatch(r"(?:no\.?)?\(?\d+[.):]?", marks) and not (fits and marks.isdecimal()):
            return False  # the number of the diagram below
        rows = [line.text for line in following if "/" not in line.text and not is_prose(line.text)]
        if len(set(marks)) == 1 and marks[0] in "=-_*~":  # a rule, unless the rows below have its symbol
            return fits and marks[0] in "".join(rows)
        is_title = (
            not self.entries
            and not set(marks) & set("o.")
            and len(set(marks)) > 1
            and not set(marks) & set("".join(rows[:2]))
        )
        is_title &= not _HEADER.match(text)
        return not is_title

    def _is_entry(self, text: str) -> bool:
        mangled = "/" in text and _OUR_ROW.search(text) is not None
        return text.lower() in self.names or mangled or has_slashed_rows(text, self.alphabet.symbols)

    def _entries_on(self, text: str) -> Iterator[str]:
        """The positions and names on a line. Raises if what else it holds might be one."""
        cells = [cell for part in re.split(r"[,;|\t]", text) if (cell := self._bare(part))]
        if "/" in text and not all(len(cell) > 1 or cell.isdecimal() for cell in cells):
            cells = [self._bare(text)]  # those were the separators of its holes
        for cell in list(cells):
            words = cell.split()
            whole = (
                word.lower() in self.names or word.count("/") + 1 == len(self.board.rows) > 1
                for word in words
            )
            if len(words) > 1 and all(whole):
                cells[cells.index(cell) : cells.index(cell) + 1] = words
        entries = [cell for cell in cells if self._is_entry(cell)]
        if len({cell.lower() in self.names for cell in entries}) > 1:
            raise UsageError(
                "a puzzle's name stands beside a position, as its label or as another entry; give each "
                "entry a line, or head the table's column 'position'"
            )
        for cell in (cell for cell in cells if cell not in entries):
            self._refuse_if_data(
                cell, alone=len(cells) == 1, bare=cell == re.sub(r"^\d+ ", "", text.strip(_AROUND))
            )
        return (cell.lower() if cell.lower() in self.names else cell for cell in entries)

    def _bare(self, cell: str) -> str:
        """A cell without its quotes, its number, its label, and a remark in brackets."""
        if (remark := _REMARK.search(cell.rstrip())) and not self._near(remark[1]):
            cell = cell[: remark.start()] or cell
        cell = cell.strip(_AROUND)
        for pattern in (_BULLET, _LABEL):
            if (found := pattern.match(cell)) and found[0].strip(" :=").lower() not in self.names:
                rest = cell[found.end() :]
                numbered = pattern is _BULLET or (
                    rest.isalpha() and re.search(r"(?i)\d|puzzle|position", found[0])
                )
                cell = rest if numbered or "/" in rest else cell
        cell = cell.strip(_AROUND)
        return cell.strip(".*") if cell.strip(".*").lower() in self.names else cell

    def _near(self, text: str) -> bool:
        """Whether the first word is a name, or nearly."""
        words = re.findall(r"[^\W_]+", text.lower())
        cutoff = 0.75 if len(words) < 3 else 1
        return bool(words and difflib.get_close_matches(words[0], self.names, cutoff=cutoff))

    def _refuse_if_data(self, cell: str, alone: bool, bare: bool) -> None:
        word = cell.lower()
        heading = (
            bare
            and not self.entries
            and (cell[0].isupper() or word.removesuffix("s") in (*_COLUMNS, "name", "move", "marble"))
        )
        if word.isalpha() and (self._near(word) or (alone and not heading)):
            raise UsageError(unknown("puzzle", word, self.names))
        labelled = ":" in word and word.rpartition(":")[2].strip() in self.names
        if labelled or self._near(word) or re.search(rf"(?<![^\W\d])({_OUR_ROW.pattern})", word):
            raise UsageError(f"{quote(cell)} may be an entry or a title; put # before a remark or a title")


def read_positions(path: PathLike, rules: Rules) -> Games:
    """The games of a file in any form that docs/reading.md lists."""
    found = PositionList(rules, str(path))
    found.read(read_text(path), MAX_POSITIONS)
    if not found.entries:
        raise UsageError(f"{path} holds no positions")
    games = []
    with notices_if_read():
        for entry in found.entries:
            try:
                games.append(read_position(rules, entry.text))
                if games[-1]["ending"][0]:
                    refuse_finished(rules, games[-1])
            except UsageError as error:
                raise UsageError(f"{path}, {entry.place}: {error}") from None
        report_skipped(found.skipped, str(path))
    return join_games(games)
