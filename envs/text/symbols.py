"""What the symbols of a drawing stand for: by its legend, by how many there are, or by their look.

A mark is a character as the user drew it. Its role is the game's own symbol for the same thing.
"""

import contextlib
import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from marblegym.envs.core.rules import Notation
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import collected_notices, notify
from marblegym.envs.support.text import QUOTES

Roles = dict[str, str]  # by mark
Result = TypeVar("Result")

MARBLE, EMPTY, NO_HOLE = "o", ".", "#"
LOOKS_FILLED = "ox*+@#1p\u25cf\u25c9\u2b24\u25a0\u26ab"
LOOKS_EMPTY = ".0_-\u25cb\u25ef\u25a1\u26aa"
_LEGEND_WORDS = {
    "empty": EMPTY,
    "empty hole": EMPTY,
    "hole": EMPTY,
    "none": NO_HOLE,
    "no hole": NO_HOLE,
    "outside": NO_HOLE,
}
_MOST_FOXES = 2  # a mark that is drawn more often is the flock, or the empty hole
_is_reading = ContextVar("is_reading", default=False)  # inside `with_hints`


class UnsettledError(UsageError):
    """The symbols have no one meaning. `with_hints` adds the legends that would give them one."""

    def __init__(self, cause: str, counts: Counter[str] | None = None, hints: str = "") -> None:
        super().__init__(cause + hints)
        self.cause = cause
        self.counts = counts or Counter()  # of each mark


class Alphabet:
    """A game's own symbols, and the words for them in a legend."""

    def __init__(self, notation: type[Notation]) -> None:
        self.symbols = notation.symbols
        self.words = {**notation.symbol_words, **_LEGEND_WORDS}
        longest_first = sorted(self.words, key=len, reverse=True)
        word = f"({'|'.join(longest_first)})s?"
        mark = rf"[{QUOTES}]?(\S)[{QUOTES}]?"
        means = r"(?:\s*[=:]\s*| (?:is|are|means|for) )(?:an? |the )?"
        word_first = rf"\b{word}{means}{mark}(?![^\s,;/)])"  # marble=X
        mark_first = rf"(?<![^\s,;(]){mark}{means}{word}\b"  # X is a marble
        self.legend_entry = re.compile(rf"(?i)(?:{word_first}|{mark_first})[ ,;]*")

    def take_legend(self, line: str, legend: Roles) -> str:
        """Move a line's statements of symbols into `legend`, and return what else it holds."""
        for entry in self.legend_entry.finditer(line):
            word = entry[1] or entry[4]
            mark = entry[2] or entry[3]
            role = self.words[word.lower()]
            earlier = legend.setdefault(mark, role)
            if earlier != role:
                raise UsageError(f"{mark!r} is stated to be both {self.word(earlier)} and {self.word(role)}")
        rest = self.legend_entry.sub("", line)
        is_only_legend = rest != line and re.fullmatch(r"(?i)(legend|key|and|[\s#(),;:])*", rest)
        return "" if is_only_legend else rest

    def word(self, role: str) -> str:
        return next((word for word, symbol in self.words.items() if symbol == role), role)

    def legend(self, roles: Roles) -> str:
        return " ".join(f"{self.word(role)}={mark}" for mark, role in roles.items())

    def legends(self, counts: Counter[str]) -> Iterator[str]:
        """Every likely legend for these marks."""
        marks = [mark for mark, _ in counts.most_common()]
        for meanings in itertools.permutations(self.symbols + NO_HOLE, len(marks)):
            roles = dict(zip(marks, meanings, strict=True))
            if self._has_likely_numbers(counts, roles):
                yield self.legend(roles)

    def _has_likely_numbers(self, counts: Counter[str], roles: Roles) -> bool:
        """A game with a third symbol has one or two of that piece, against many of the first."""
        if len(self.symbols) < 3:
            return True
        flock, fox = self.symbols[0], self.symbols[2]
        sizes = Counter({role: counts[mark] for mark, role in roles.items()})
        return 0 < sizes[fox] <= _MOST_FOXES < sizes[flock]

    def roles(self, counts: Counter[str], stated: Roles, is_start: bool = False) -> Roles:
        """The roles that are stated, and as many others as are plain."""
        ours = {symbol.lower(): symbol for symbol in self.symbols if symbol.lower() in counts}
        if not stated and len(ours) == len(counts):
            return ours
        if self.symbols == MARBLE + EMPTY:
            return stated | _marble_or_empty(counts, stated, is_start)
        roles = {mark: symbol for mark, symbol in ours.items() if symbol not in stated.values()} | stated
        for mark, count in counts.items():
            if mark not in roles and count > _MOST_FOXES:
                role = EMPTY if mark in LOOKS_EMPTY else self.symbols[0]
                if role not in roles.values():
                    roles[mark] = role
        return roles

    def report(self, what: str, roles: Roles, stated: Roles) -> None:
        """Tell the user the roles, if any of them was worked out."""
        if any(mark not in stated and mark != role.lower() for mark, role in roles.items()):
            notify(f"{what}: read its symbols as {self.legend(roles)}")


alphabet_of = functools.cache(Alphabet)


def _marble_or_empty(counts: Counter[str], stated: Roles, is_start: bool) -> Roles:
    """In solitaire, the roles of the marks that are not stated, if they are plain."""
    unknown = [mark for mark, _ in counts.most_common() if mark not in stated]
    free = [role for role in (MARBLE, EMPTY) if role not in stated.values()]
    if len(unknown) == 1 and len(free) == 1:
        return {unknown[0]: free[0]}
    if len(unknown) == 1 and free and is_start:  # it draws only the board's shape
        return {unknown[0]: EMPTY if unknown[0] in LOOKS_EMPTY else MARBLE}
    if len(unknown) != 2 or len(free) != 2:
        return {}
    common, rare = unknown
    by_look = _roles_by_look(common, rare) or _roles_by_look(rare, common)
    # No game starts with one marble, so there a lone mark is the empty hole.
    is_lone = counts[rare] == 1 < counts[common]
    if is_lone and (is_start or not by_look):
        return {common: MARBLE, rare: EMPTY}
    return by_look


def _roles_by_look(marble: str, empty: str) -> Roles:
    """These roles, if the marks look like them. `o` and `0` look too much alike."""
    looks_right = empty in LOOKS_EMPTY and marble in LOOKS_FILLED and (marble, empty) != ("o", "0")
    return {marble: MARBLE, empty: EMPTY} if empty == EMPTY or looks_right else {}


def with_hints(read: Callable[[str], Result], text: str, notations: Iterable[type[Notation]]) -> Result:
    """`read(text)`. If the symbols are unsettled, the error names the legends under which it succeeds.

    Where one reading calls another, only the outermost tries legends, since its hints are the ones shown.
    """
    if _is_reading.get():
        return read(text)
    token = _is_reading.set(True)
    try:
        return read(text)
    except UnsettledError as error:
        legends: list[str] = []
        for notation in notations:
            legends += alphabet_of(notation).legends(error.counts)
        working = []
        for legend in dict.fromkeys(legends):
            with collected_notices(), contextlib.suppress(UsageError):
                read(f"{legend}\n{text}")
                working.append(repr(legend))
        hints = f"; it reads with this legend above the rows: {' or '.join(working)}" if working else ""
        raise UnsettledError(error.cause, error.counts, hints) from None
    finally:
        _is_reading.reset(token)
