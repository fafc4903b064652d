"""The lines of a text that a person wrote: which are rows or comments, and which may be skipped."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES, quote, tidy
from marblegym.envs.text.notices import notify

HOLE = r"[a-z]\d\d?"
DATE = re.compile(r"(?<![\w/])(\d\d?[/.]\d\d?[/.])?(1[6-9]|20)\d\d(-\d\d-\d\d)?(?![\w/])")
LAST_MOVE = re.compile(
    r"\(last: \S+\)|_last=\S+|chain=\S+"
)  # in a caption or a position, and not to be played
COUNT = re.compile(
    r"\b\d+[ -](?:move|jump|marble|peg|hole|turn|captured|left|geese)s?\b(?! (?:\w*to|over|\d))|\d+ of \d+"
)
FRAME = re.compile(r"[\s+|:=_\u2500-\u257f-]+")  # a line of a box or of a table's grid
_FENCE = re.compile(r"\s*```\w*\s*|sep=.")  # around pasted code, and a spreadsheet's hint
_RULE_WORDS = re.compile(
    r"\b(diagonal|lattice|huff|(no|without)( \w+)* egg|to move\b|anywhere|variation|alternativ|instead|undo"
    r"|(dot|circle|star|dash|zero|blank|space)e?s? (is|are|means?|marks?|for|=)|(are|as) (dots|circles)"
    r"|(fox|geese|hounds) (start|begin|\w* ?first)|(end|finish|goal|target).* (top|bottom|corner|edge))"
)
_PIECE_WORDS = re.compile(r"=|\b(peg|marble|empty|hole|goose|geese|fox|egg)(?! solitaire| and geese)")
_LISTED_SKIPS = 5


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
    raws = enumerate(text.splitlines(), 1)
    lines = (Line(number, tidy(raw, f"line {number} of {source}")) for number, raw in raws if raw)
    return [line for line in lines if line.text.strip() and not _FENCE.fullmatch(line.text)]


def is_ruler(text: str) -> bool:
    """Whether this names the columns, in rising letters or digits."""
    names = re.sub(r"[\s,;|\u2502\u2551]", "", text.lower())
    return list(names) == sorted(set(names)) and (
        names[:3] == "abc" or (len(names) > 3 and names in "0123456789")
    )


def is_row(text: str, symbols: str = "") -> bool:
    """The one test for holes, as opposed to words: a row repeats a few letters, or has only known ones."""
    letters = {letter for letter in text.lower() if letter.isalpha()} - {"o"}
    variety = sum(1 + (letter > "\u2e7f") for letter in letters)  # one of a wide script says as much as two
    has_words = (
        variety >= 3 and re.search(r"[^\W\d_]{2}", text) and not letters <= set(f"gef{symbols.lower()}")
    )
    return is_ruler(text) or not (has_words or DATE.search(text))


def holds_rows(text: str, symbols: str = "") -> bool:
    """Whether rows joined by `/` stand here, perhaps among words."""
    parts = text, *(word for word in text.split() if word.count("/") > 1)
    return any("/" in part and is_row(part, symbols) for part in parts)


def without_comment(line: str) -> str:
    """`#` begins a comment where words follow it. Among holes it is a symbol like any other."""
    if re.match(r"\s*(//|;|%)\s", line) and not is_row(line):
        return ""
    for mark in re.finditer(r"#+", line):
        rest = line[mark.end() :].partition("#")[0]
        if not is_row(rest) and not re.match(r"(\s+[^\s/]){3}\s|([^\s/])\2|[o./]{2}", rest):
            return line[: mark.start()]
    return line


def skip_titles(
    lines: Sequence[Line], source: str, holes: Collection[str], marks: Collection[str] = ()
) -> None:
    """Words are skipped only if they cannot matter: they name no rule, and none of these holes or symbols."""
    for line in lines:
        text = re.sub(r"(?<=\w) - (?=\w)", " ", COUNT.sub("", LAST_MOVE.sub("", line.text).lower()))
        unremarkable = "" if _PIECE_WORDS.search(text) else "0123456789x#-"
        alone = set(re.findall(rf"[^\s,;:=(){QUOTES}]+", text)).intersection(marks).difference(unremarkable)
        if alone or set(re.findall(rf"\b{HOLE}\b", text)).intersection(holes) or _RULE_WORDS.search(text):
            raise UsageError(
                f"{source}, {line.place}: {quote(line.text.strip())} may change the meaning; write it as a "
                f"{'legend' if alone else 'move or a setting'} on a line of its own, or put # before it"
            )
    if lines:
        listed = ", ".join(f"{line.place} ({quote(line.text.strip())})" for line in lines[:_LISTED_SKIPS])
        notify(
            f"{source}: skipped {listed}"
            + f" and {len(lines) - _LISTED_SKIPS} more" * bool(lines[_LISTED_SKIPS:])
        )
