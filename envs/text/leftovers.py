"""The one check of every reading: it is set back against its text, and whatever is left over is refused."""

import re
from collections.abc import Collection, Mapping, Sequence

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import notify
from marblegym.envs.support.text import QUOTES, STROKE, quote
from marblegym.envs.text.lines import HOLE, REMARK, Line, is_row, lines_of

Names = Collection[str]
Taken = Mapping[Line, Sequence[str]]  # what a reading took from each line
JOINER = rf"(?:{STROKE}|\b(?:(?:in|on)?to|over|jumps)\b)"  # between two holes of a move
_MOVE_WORD = re.compile(
    r"(?:mov|remov|captur|tak|plac|us|leav)(?:e[sd]?|ing)|(?:jump|hop|leap|step|play|land|turn|add)(?:s|ed|ing)?"
    r"|(?:peg|marble|piece|hole|position|hound)s?|goose|geese|fox|(?:in|on)?to|from|over|via|at|in|on|of|with|by"
    r"|go(?:es)?|and|then|next|now|first|finally|the|a|it|is|which|empty|start|end|source|target|origin|src|dst"
)
_WORD = re.compile(r"[^\W_]+(?:['\u2019][a-z]+)?")
# What someone may call a hole, in any list: a letter, a number, a number's name, or a slip such as "dd2".
_NAME = re.compile(
    r"\b(?:(?!a (?!to|over)\w\w|i \w\w)(?<!['\u2019])[a-z]|\w{0,2}\d+\w{0,2}|[ivx]{2,4}|zero|one|two|three"
    r"|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty)\b"
)
_NAMES_JOINED = rf"(?!\d+\W+\d)({_NAME.pattern})\s*{JOINER}\s*(?!\1\)){_NAME.pattern}"  # but not "(d4 to d4)"
_MOVE_LIKE = re.compile(rf"{_NAMES_JOINED}|^\W*\w\w\s*{JOINER}\s*\w\w\W*$")
_DOUBT = re.compile(r"\b(or|not|\w+n['\u2019]t|if|instead|better|undo|back|wrong|variation|alternativ\w+)\b")
_RULE = re.compile(
    r"\b(diagonal|lattice|huff|(no|without)( \w+)* egg|to move\b|anywhere|variation|alternativ|instead|undo"
    r"|(dot|circle|star|dash|zero|blank|space)e?s? (is|are|means?|marks?|for|=)|(are|as) (dots|circles)"
    r"|(fox|geese|hounds) (start|begin|\w* ?first)|(end|finish|goal|target).* (top|bottom|corner|edge))"
)
_PIECE = re.compile(r"=|\b(peg|marble|empty|hole|goose|geese|fox|egg)(?! solitaire| and geese)")
_FRAME = re.compile(rf"[\s+|:=_*~#,;\\/\[\]{QUOTES}\u2500-\u257f-]*")
_BRACKETS = re.compile(rf"[(\[{{](?![^)\]}}]*\d\s*{JOINER})[^()\[\]{{}}\0]*[)\]}}]")  # around a remark
_READ = "\0"  # stands where a hole was struck out
_LISTED_TITLES = 5


def _own_words(text: str) -> list[str]:
    """Those that neither speak of moves nor may be holes."""
    return [word for word in _WORD.findall(text) if not (_MOVE_WORD.fullmatch(word) or _NAME.fullmatch(word))]


def _left_of_row(text: str, symbols: Sequence[str]) -> str:
    """Besides its symbols, a row has only spacing and a frame."""
    for symbol in symbols:
        text = text.replace(symbol.lower(), "", 1)
    return re.sub(rf"[\s|,;/\u2502\u2551{QUOTES}-]", "", text)


def _left_of_moves(text: str, holes: Sequence[str]) -> str:
    """Any words may lead up to the moves, stand inside one, or be in brackets. Others must speak of moves."""
    text = re.sub(rf"(?<!\w)({'|'.join(map(re.escape, sorted(set(holes))))})\b", _READ, text)
    lead, *_, tail = text.split(_READ)
    if re.fullmatch(rf"\s*{JOINER}\W*", tail):
        return holes[-1] + tail
    if doubt := _DOUBT.search(text) or _RULE.search(lead):
        return doubt[0]
    text = _BRACKETS.sub(" ", text)
    words = _NAME.findall(text)
    for clause in re.split(r"[,;.]", text[text.index(_READ) :]):
        gaps = clause.split(_READ)
        is_one_move = len(gaps) in (3, 4)
        words += _own_words(f"{gaps[0]} {gaps[-1]}" if is_one_move else clause)
    return str(words[0]) if words else ""


def _is_plain(text: str, holes: Names, symbols: Names) -> bool:
    """A frame, or words that name no hole, symbol or rule and do not have the shape of a move or a row."""
    if _FRAME.fullmatch(text):
        strokes = set(text).difference(" \t|")
        return not strokes or not strokes.issubset(symbols)
    text = text if text.strip().isdecimal() else REMARK.sub(" ", text)
    if not _own_words(text) and re.search(_NAME if _WORD.search(text) else r"[^\s,;()]", text):
        return False
    # A number that follows a word of its own is part of the title, as in "Solution 2".
    text = re.sub(r"\b(\w+)[.:]? \d+\b", lambda found: found[1 if _own_words(found[1]) else 0], text)
    text = re.sub(r"(?<=\w) - (?=\w\w)", " ", text)
    alone = set(re.findall(rf"[^\s,;:=(){QUOTES}]+", text))
    if not _PIECE.search(text):
        alone -= set("0123456789x#-")
    names_one = alone.intersection(symbols) or set(_WORD.findall(text)).intersection(holes)
    has_row = any(len(word) > 2 and set(word[:4]).issubset({*symbols, "."}) for word in alone - {"egg"})
    return not (names_one or (symbols and has_row) or _RULE.search(text) or _MOVE_LIKE.search(text))


def account_for(source: str, lines: list[Line], taken: Taken, holes: Names, symbols: Names = ()) -> None:
    """Refuse the first line that holds more than was `taken` from it, unless it is a plain title.

    A drawing has `symbols`, and a list has none. A title may name neither those nor `holes`, and is told.
    """
    titles, kind = [], "part of the drawing" if symbols else "a move"
    for line in lines:
        text, skipped, place = line.text.lower(), line.text.strip(), f"{source}, {line.place}"
        if taken.get(line):
            if left := _left_of_row(text, taken[line]) if symbols else _left_of_moves(text, taken[line]):
                hint = "it breaks off at a dash" if left.endswith("-") else "put # before a comment"
                raise UsageError(f"{place}: {quote(left)} is not {kind}; {hint}")
            words = [] if symbols else _own_words(_BRACKETS.sub(" ", text))
            skipped = " ".join(word for word in words if not word.startswith("pass"))
        elif not _is_plain(text, holes, symbols):
            raise UsageError(
                f"{place}: {quote(skipped)} may change the meaning, and is not {kind}; put # before it, or "
                f"write it as a {'legend' if symbols else 'move'} or a setting on a line of its own"
            )
        if _WORD.search(skipped):
            titles.append(f"{line.place} ({quote(skipped)})")
    if titles:
        more = f" and {len(titles) - _LISTED_TITLES} more" if titles[_LISTED_TITLES:] else ""
        notify(f"{source}: skipped {', '.join(titles[:_LISTED_TITLES])}{more}")


def name_in(text: str, source: str, names: Names) -> str:
    """The one of `names` that stands among nothing but titles and comments, or else the whole text."""
    lines = [own.saying(own.text.partition("#")[0].strip(f" \t{QUOTES}.,")) for own in lines_of(text, source)]
    named = [line for line in lines if line.text.lower() in names]
    others = [line for line in lines if line.text and line not in named]
    if len(named) != 1 or any(is_row(line.text) or "/" in line.text for line in others):
        return text.strip()
    account_for(source, others, {}, re.findall(HOLE, text.lower()))
    return named[0].text.lower()
