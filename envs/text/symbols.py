"""What the symbols of a drawing stand for: by its legend, by how many there are, or by their look."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from marblegym.envs.core.notation import Notation
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES
from marblegym.envs.text.notices import notify

MARBLE, EMPTY, NO_HOLE = "o", ".", "#"
MARBLE_LIKE = "x*+@#1p\u25cf\u25c9\u2b24\u25a0\u26ab"
EMPTY_LIKE = ".0_-\u25cb\u25ef\u25a1\u26aa"
_COMMON_WORDS = {"empty": EMPTY, "empty hole": EMPTY, "hole": EMPTY, "none": NO_HOLE, "no hole": NO_HOLE}
Roles = dict[str, str]  # from a drawn symbol to ours
Guess = Callable[[Counter[str], Roles], Roles]


def _no_guess(counts: Counter[str], known: Roles) -> Roles:
    return known


@dataclass(frozen=True)
class Alphabet:
    """A game's own symbols, the words for them in a legend, and how to tell them under other symbols.

    `guess` gets how often each symbol occurs and the roles stated, and returns those and what it can add.
    """

    symbols: str
    words: Mapping[str, str] = field(default_factory=dict)
    guess: Guess = _no_guess

    @functools.cached_property
    def _words(self) -> dict[str, str]:
        return {**self.words, **_COMMON_WORDS, "outside": NO_HOLE}

    @functools.cached_property
    def legend_entry(self) -> re.Pattern[str]:
        """`marble=X`, or `X = marble`."""
        word = f"({'|'.join(sorted(self._words, key=len, reverse=True))})s?"
        mark = rf"[{QUOTES}]?(\S)[{QUOTES}]?"
        either = rf"\b{word} ?= ?{mark}(?![^\s,;/)])|(?<![^\s,;(]){mark} ?= ?(?:an? )?{word}\b"
        return re.compile(rf"(?:{either})[ ,;]*", re.IGNORECASE)

    def take_legend(self, line: str, legend: Roles) -> str:
        """Move a line's statements of symbols into `legend`, and return what else it holds."""
        entries = list(self.legend_entry.finditer(line)) if "=" in line else []
        for entry in entries:
            mark, own = entry[2] or entry[3], self._words[(entry[1] or entry[4]).lower()]
            if legend.setdefault(mark, own) != own:
                raise UsageError(
                    f"{mark!r} is stated to be both {self.word(legend[mark])} and {self.word(own)}"
                )
        rest = self.legend_entry.sub("", line) if entries else line
        return "" if entries and re.fullmatch(r"(?i)[\s#(),;]*((legend|key):?)?[\s(),;]*", rest) else rest

    @staticmethod
    def fold(mark: str, cased: Collection[str]) -> str:
        """Letter case matters only where `cased` has both cases."""
        return next((case for case in (mark, mark.swapcase()) if case in cased), mark.lower())

    def word(self, own: str) -> str:
        return next((word for word, symbol in self._words.items() if symbol == own), own)

    def own_roles(self, marks: Counter[str]) -> Roles:
        return {own.lower(): own for own in self.symbols if own.lower() in marks}

    def legend(self, roles: Roles) -> str:
        return " ".join(f"{self.word(own)}={mark}" for mark, own in roles.items())

    def advice(self, marks: Counter[str]) -> str:
        """How to state the symbols, with the drawing's own as the example."""
        named = [own for own in self.symbols if self.word(own) != own]
        example = dict(zip((mark for mark, _ in marks.most_common()), named, strict=False))
        return f"state them above the rows, in a line like: {self.legend(example)}"

    def report(self, what: str, roles: Roles, stated: Roles) -> None:
        """Say what was guessed, so that a wrong guess is seen."""
        if any(mark not in stated and mark != own.lower() for mark, own in roles.items()):
            notify(f"{what}: read its symbols as {self.legend(roles)}")


def marble_or_empty(counts: Counter[str], known: Roles, starting: bool = False) -> Roles:
    """Tell the two symbols of solitaire apart. No game starts with one marble, so a lone one is the hole."""
    unknown = [mark for mark, _ in counts.most_common() if mark not in known]
    free = [own for own in (MARBLE, EMPTY) if own not in known.values()]
    if len(unknown) == 1 and len(free) == 1:
        return known | {unknown[0]: free[0]}
    if len(unknown) == 1 and len(free) == 2 and starting:  # it draws only the board's shape
        return known | {unknown[0]: EMPTY if unknown[0] in EMPTY_LIKE else MARBLE}
    if len(unknown) != 2 or len(free) != 2:
        return known
    readings = [{unknown[0]: MARBLE, unknown[1]: EMPTY}, {unknown[1]: MARBLE, unknown[0]: EMPTY}]
    by_look = [reading for reading in readings if _looks_right(*reading)]
    if counts[unknown[1]] == 1 < counts[unknown[0]] and (starting or not by_look):
        return known | readings[0]
    return known | (by_look[0] if by_look else {})


def _looks_right(marble: str, empty: str) -> bool:
    if empty == EMPTY:
        return True
    return empty in EMPTY_LIKE and (marble in MARBLE_LIKE or (marble == MARBLE and empty != "0"))


SOLITAIRE = Alphabet(MARBLE + EMPTY, {"marble": MARBLE, "peg": MARBLE}, marble_or_empty)


def _many_or_lone(symbols: str, counts: Counter[str], known: Roles) -> Roles:
    """Our letters keep their meaning. Of other symbols, many alike are our commonest piece, and a lone one
    is the first of the others that is still free."""
    roles = {
        own.lower(): own for own in symbols if own.lower() in counts and own not in known.values()
    } | known
    many = [mark for mark in counts if counts[mark] > 1]
    fits = {EMPTY: [mark for mark in many if mark in EMPTY_LIKE], symbols[0]: many}
    for own in (*fits, *(own for own in symbols if own not in fits)):
        free = [mark for mark in fits.get(own, counts.keys() - many) if mark not in roles]
        if own not in roles.values() and len(free) == 1:
            roles[free[0]] = own
    return roles


@functools.cache
def alphabet_of(notation: type[Notation]) -> Alphabet:
    if notation.symbols == SOLITAIRE.symbols:
        return SOLITAIRE
    guess: Guess = functools.partial(_many_or_lone, notation.symbols) if notation.symbol_words else _no_guess
    return Alphabet(notation.symbols, notation.symbol_words, guess)
