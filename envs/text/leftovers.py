"""The check that a reading has left nothing out.

Each reader notes what it took from each line. `account_for` strikes that out of the text and looks at what is
left. A plain title is skipped, and the user is told. Anything that might change the meaning is refused.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import notify
from marblegym.envs.support.text import QUOTES, STROKE, quote
from marblegym.envs.text.lines import HOLE, REMARK, Line, is_row, lines_of

Names = Collection[str]
Taken = Mapping[Line, Sequence[str]]  # the symbols or the holes that a reading took from each line

JOINER = rf"(?:{STROKE}|\b(?:(?:in|on)?to|over|jumps)\b)"  # between two holes of a move
_WORD = re.compile(r"[^\W_]+(?:['\u2019][a-z]+)?")
# The words with which people describe a move.
_MOVE_WORD = re.compile(
    r"(?:mov|remov|captur|tak|plac|us|leav)(?:e[sd]?|ing)|(?:jump|hop|leap|step|play|land|turn|add)(?:s|ed|ing)?"
    r"|(?:peg|marble|piece|hole|position|hound)s?|goose|geese|fox|(?:in|on)?to|from|over|via|at|in|on|of|with|by"
    r"|go(?:es)?|and|then|next|now|first|finally|the|a|it|is|which|empty|start|end|source|target|origin|src|dst"
)
# What someone may call a hole, in any list: a letter, a number, a number's name, or a slip such as "dd2".
_NAME = re.compile(
    r"\b(?:(?!a (?!to|over)\w\w|i \w\w)(?<!['\u2019])[a-z]|\w{0,2}\d+\w{0,2}|[ivx]{2,4}|zero|one|two|three"
    r"|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty)\b"
)
_NAMES_JOINED = rf"(?!\d+\W+\d)({_NAME.pattern})\s*{JOINER}\s*(?!\1\)){_NAME.pattern}"  # but not "(d4 to d4)"
_MOVE_LIKE = re.compile(rf"{_NAMES_JOINED}|^\W*\w\w\s*{JOINER}\s*\w\w\W*$")
# Words that cast doubt on the move beside them.
_DOUBT = re.compile(r"\b(or|not|\w+n['\u2019]t|if|instead|better|undo|back|wrong|variation|alternativ\w+)\b")
# Words that state a rule, a goal, who begins, or what a symbol means.
_RULE = re.compile(
    r"\b(diagonal|lattice|huff|(no|without)( \w+)* egg|to move\b|anywhere|variation|alternativ|instead|undo"
    r"|(dot|circle|star|dash|zero|blank|space)e?s? (is|are|means?|marks?|for|=)|(are|as) (dots|circles)"
    r"|(fox|geese|hounds) (start|begin|\w* ?first)|(end|finish|goal|target).* (top|bottom|corner|edge))"
)
_SPEAKS_OF_PIECES = re.compile(r"=|\b(peg|marble|empty|hole|goose|geese|fox|egg)(?! solitaire| and geese)")
_ONLY_STROKES = re.compile(rf"[\s+|:=_*~#,;\\/\[\]{QUOTES}\u2500-\u257f-]*")
_BRACKETED_REMARK = re.compile(rf"[(\[{{](?![^)\]}}]*\d\s*{JOINER})[^()\[\]{{}}\0]*[)\]}}]")
_STRUCK_OUT = "\0"  # stands where a hole was read
_MOST_TITLES_TOLD = 5


def account_for(source: str, lines: list[Line], taken: Taken, holes: Names, symbols: Names = ()) -> None:
    """Refuse the first line that holds more than was `taken` from it, unless it is a plain title.

    A drawing has `symbols`, and a list of moves has none. A title may name neither those nor `holes`.
    """
    is_drawing = bool(symbols)
    expected = "part of the drawing" if is_drawing else "a move"
    titles = []
    for line in lines:
        text = line.text.lower()
        place = f"{source}, {line.place}"
        if taken.get(line):
            left = _left_of_row(text, taken[line]) if is_drawing else _left_of_moves(text, taken[line])
            if left:
                hint = "it breaks off at a dash" if left.endswith("-") else "put # before a comment"
                raise UsageError(f"{place}: {quote(left)} is not {expected}; {hint}")
            skipped = "" if is_drawing else _words_beside_moves(text)
        else:
            skipped = line.text.strip()
            if not _is_plain_title(text, holes, symbols):
                raise UsageError(
                    f"{place}: {quote(skipped)} may change the meaning, and is not {expected}; put # before "
                    f"it, or write it as a {'legend' if is_drawing else 'move'} or a setting on a line of "
                    "its own"
                )
        if _WORD.search(skipped):
            titles.append(f"{line.place} ({quote(skipped)})")
    if titles:
        untold = len(titles) - _MOST_TITLES_TOLD
        more = f" and {untold} more" if untold > 0 else ""
        notify(f"{source}: skipped {', '.join(titles[:_MOST_TITLES_TOLD])}{more}")


def name_in(text: str, source: str, names: Names) -> str:
    """The one of `names` that stands among nothing but titles and comments, or else the whole text."""
    named, others = [], []
    for line in lines_of(text, source):
        bare = line.text.partition("#")[0].strip(f" \t{QUOTES}.,")
        if bare.lower() in names:
            named.append(bare.lower())
        elif bare:
            others.append(line.with_text(bare))
    if len(named) != 1 or any(is_row(line.text) or "/" in line.text for line in others):
        return text.strip()
    account_for(source, others, {}, re.findall(HOLE, text.lower()))
    return named[0]


def _other_words(text: str) -> list[str]:
    """The words that neither describe a move nor may be holes."""
    return [word for word in _WORD.findall(text) if not (_MOVE_WORD.fullmatch(word) or _NAME.fullmatch(word))]


def _words_beside_moves(text: str) -> str:
    words = _other_words(_BRACKETED_REMARK.sub(" ", text))
    return " ".join(word for word in words if not word.startswith("pass"))


def _left_of_row(text: str, symbols: Sequence[str]) -> str:
    """What a row holds besides its symbols, spacing and a frame."""
    for symbol in symbols:
        text = text.replace(symbol.lower(), "", 1)
    return re.sub(rf"[\s|,;/\u2502\u2551{QUOTES}-]", "", text)


def _left_of_moves(text: str, holes: Sequence[str]) -> str:
    """The first thing that may not stand on a line of moves, if any.

    Any words may lead up to the moves, stand inside one, or be in brackets. Others must describe moves.
    """
    any_hole = "|".join(re.escape(hole) for hole in sorted(set(holes)))
    text = re.sub(rf"(?<!\w)({any_hole})\b", _STRUCK_OUT, text)
    lead, *_, tail = text.split(_STRUCK_OUT)
    breaks_off = re.fullmatch(rf"\s*{JOINER}\W*", tail)
    if breaks_off:
        return holes[-1] + tail
    doubt = _DOUBT.search(text) or _RULE.search(lead)
    if doubt:
        return doubt[0]
    text = _BRACKETED_REMARK.sub(" ", text)
    strays: list[str] = _NAME.findall(text)
    for clause in re.split(r"[,;.]", text[text.index(_STRUCK_OUT) :]):
        if clause.count(_STRUCK_OUT) in (2, 3):  # one move, perhaps with the hole that it jumps
            before, *_, after = clause.split(_STRUCK_OUT)
            strays += _other_words(f"{before} {after}")
        else:
            strays += _other_words(clause)
    return strays[0] if strays else ""


def _without_title_number(found: re.Match[str]) -> str:
    """A number that follows an ordinary word is part of the title, as in "Solution 2"."""
    word = found[1]
    return word if _other_words(word) else found[0]


def _is_plain_title(text: str, holes: Names, symbols: Names) -> bool:
    """A frame, or words that name no hole, symbol or rule and do not have the shape of a move or a row."""
    if _ONLY_STROKES.fullmatch(text):
        strokes = set(text).difference(" \t|")
        return not strokes or not strokes.issubset(symbols)
    if not text.strip().isdecimal():
        text = REMARK.sub(" ", text)
    if not _other_words(text):
        may_be_holes = _NAME.search(text) if _WORD.search(text) else re.search(r"[^\s,;()]", text)
        if may_be_holes:
            return False
    text = re.sub(r"\b(\w+)[.:]? \d+\b", _without_title_number, text)
    text = re.sub(r"(?<=\w) - (?=\w\w)", " ", text)  # a dash between words joins no holes
    tokens = set(re.findall(rf"[^\s,;:=(){QUOTES}]+", text))
    if not _SPEAKS_OF_PIECES.search(text):
        tokens -= set("0123456789x#-")  # then these are no symbols, as in "7 x 7"
    names_symbol = tokens.intersection(symbols)
    names_hole = set(_WORD.findall(text)).intersection(holes)
    drawn = {*symbols, "."}
    has_row = symbols and any(len(token) > 2 and set(token[:4]) <= drawn for token in tokens - {"egg"})
    return not (names_symbol or names_hole or has_row or _RULE.search(text) or _MOVE_LIKE.search(text))
