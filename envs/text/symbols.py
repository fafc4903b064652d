"""What the symbols of a drawing stand for: by its legend, by how many there are, or by their look."""

import contextlib
import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from marblegym.envs.core.rules import Notation
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import collected_notices, notify
from marblegym.envs.support.text import QUOTES

MARBLE, EMPTY, NO_HOLE = "o", ".", "#"
LOOKS = {MARBLE: "ox*+@#1p\u25cf\u25c9\u2b24\u25a0\u26ab", EMPTY: ".0_-\u25cb\u25ef\u25a1\u26aa"}
_WORDS = dict.fromkeys(["empty", "empty hole", "hole"], EMPTY)
_WORDS |= dict.fromkeys(["none", "no hole", "outside"], NO_HOLE)
Roles = dict[str, str]  # from a drawn symbol to ours
Result = TypeVar("Result")


class UnsettledError(UsageError):
    """The symbols have no one meaning. `with_hints` adds the legends that would give them one."""

    def __init__(self, cause: str, counts: Counter[str] | None = None, hints: str = "") -> None:
        super().__init__(cause + hints)
        self.cause, self.counts = cause, counts or Counter()


class Alphabet:
    """A game's own symbols, and the words for them in a legend."""

    def __init__(self, notation: type[Notation]) -> None:
        self.symbols, self.words = notation.symbols, {**notation.symbol_words, **_WORDS}
        word = f"({'|'.join(sorted(self.words, key=len, reverse=True))})s?"
        mark, means = rf"[{QUOTES}]?(\S)[{QUOTES}]?", r"(?:\s*[=:]\s*| (?:is|are|means|for) )(?:an? |the )?"
        either = rf"\b{word}{means}{mark}(?![^\s,;/)])|(?<![^\s,;(]){mark}{means}{word}\b"
        self.legend_entry = re.compile(rf"(?i)(?:{either})[ ,;]*")  # `marble=X`, or `X is a marble`

    def take_legend(self, line: str, legend: Roles) -> str:
        """Move a line's statements of symbols into `legend`, and return what else it holds."""
        for entry in self.legend_entry.finditer(line):
            mark, own = entry[2] or entry[3], self.words[(entry[1] or entry[4]).lower()]
            if (earlier := legend.setdefault(mark, own)) != own:
                raise UsageError(f"{mark!r} is stated to be both {self.word(earlier)} and {self.word(own)}")
        rest = self.legend_entry.sub("", line)
        return "" if rest != line and re.fullmatch(r"(?i)(legend|key|and|[\s#(),;:])*", rest) else rest

    def word(self, own: str) -> str:
        return next((word for word, symbol in self.words.items() if symbol == own), own)

    def legend(self, roles: Roles) -> str:
        return " ".join(f"{self.word(own)}={mark}" for mark, own in roles.items())

    def legends(self, counts: Counter[str]) -> Iterator[str]:
        """Every way to state these symbols. A game with a third piece has one or two, against many."""
        marks = [mark for mark, _ in counts.most_common()]
        for meanings in itertools.permutations(self.symbols + NO_HOLE, len(marks)):
            sizes = Counter(dict(zip(meanings, map(counts.__getitem__, marks), strict=True)))
            if not self.symbols[2:] or 0 < sizes[self.symbols[2]] <= 2 < sizes[self.symbols[0]]:
                yield self.legend(dict(zip(marks, meanings, strict=True)))

    def roles(self, counts: Counter[str], stated: Roles, starting: bool = False) -> Roles:
        """Those stated, and as many others as are plain."""
        own = {symbol.lower(): symbol for symbol in self.symbols if symbol.lower() in counts}
        if not stated and len(own) == len(counts):
            return own
        if self.symbols == MARBLE + EMPTY:
            return _marble_or_empty(counts, stated, starting)
        roles = {mark: symbol for mark, symbol in own.items() if symbol not in stated.values()} | stated
        for mark in [mark for mark in counts if mark not in roles and counts[mark] > 2]:
            symbol = EMPTY if mark in LOOKS[EMPTY] else self.symbols[0]  # many alike are the commonest piece
            roles |= {} if symbol in roles.values() else {mark: symbol}
        return roles

    def report(self, what: str, roles: Roles, stated: Roles) -> None:
        if any(mark not in stated and mark != own.lower() for mark, own in roles.items()):
            notify(f"{what}: read its symbols as {self.legend(roles)}")


alphabet_of = functools.cache(Alphabet)


def _marble_or_empty(counts: Counter[str], known: Roles, starting: bool) -> Roles:
    """No game starts with one marble, so there a lone symbol is the hole."""
    unknown = [mark for mark, _ in counts.most_common() if mark not in known]
    free = [own for own in (MARBLE, EMPTY) if own not in known.values()]
    if len(unknown) == 1 and (len(free) == 1 or (free and starting)):  # one of two draws only the shape
        return known | {unknown[0]: free[-1 if unknown[0] in LOOKS[EMPTY] else 0]}
    if len(unknown) != 2 or len(free) != 2:
        return known
    by_look = [
        (marble, empty)
        for marble, empty in itertools.permutations(unknown)
        if empty == EMPTY or (empty in LOOKS[EMPTY] and marble in LOOKS[MARBLE] and marble + empty != "o0")
    ]
    lone = counts[unknown[1]] == 1 < counts[unknown[0]] and (starting or not by_look)
    return known | dict(zip(unknown if lone else next(iter(by_look), ()), free, strict=False))


def with_hints(read: Callable[[str], Result], text: str, notations: Iterable[type[Notation]]) -> Result:
    """If the symbols are unsettled, the error names just those legends under which `read` succeeds."""
    try:
        return read(text)
    except UnsettledError as error:
        working = []
        for legend in dict.fromkeys(own for n in notations for own in alphabet_of(n).legends(error.counts)):
            with collected_notices(), contextlib.suppress(UsageError):
                read(f"{legend}\n{text}")
                working.append(repr(legend))
        hints = f"; it reads with this legend above the rows: {' or '.join(working)}" if working else ""
        raise UnsettledError(error.cause, error.counts, hints) from None
