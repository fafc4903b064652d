"""Lists of moves: the holes that each line names, whatever words stand between them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import STROKE, quote
from marblegym.envs.text.history import History
from marblegym.envs.text.lines import COUNT, DATE, HOLE, LAST_MOVE, Line, is_row, without_comment
from marblegym.envs.text.moves import NUMBERINGS, PAIRS, with_names
from marblegym.envs.text.notices import notify

_NAMED = re.compile(rf"(?:\+\s*)?\b{HOLE}\b|\bpass(?:e[sd])?\b(?! over)")
_JOINED = re.compile(r"\b([a-z]?\d\d?)\s*(?:-|\b(?:\w*to|over)\b)\s*(?!\1\b)[a-z]?\d\d?\b")
_ORDINAL = re.compile(
    r"(?:^\D*?|[^\w\s-]\s*|[\d\s]\s+|\b(?:move|jump|step|turn)\s*)\b(\d+)(?:-\d+(?=.\s*[a-z]\d))?[.:)](?=.*\w)"
)
_SCORES = "1-0", "0-1"
_DOUBT = re.compile(r"\b(or|not|if|instead|better|undo|variation|alternativ\w+)\b")


class Written(NamedTuple):
    line: Line
    number: int | None  # the one before it
    text: str


class _Attempt(NamedTuple):
    numbering: str
    game: History
    played: dict[int, int]  # by line, how many actions have been played at its end
    moves: int
    fault: str


def plain(text: str) -> str:
    """In lower case, with one kind of dash, and without comments, dates, counts and brackets."""
    text = re.sub(r"(?i)^(\W*[a-z]+\s*)#(?=\d+\W+\w+[^\w\s])", r"\1 ", text)  # as in "Move #1: d2-d4"
    text = LAST_MOVE.sub("", without_comment(text.partition("#")[0])).lower()
    text = COUNT.sub(" ", DATE.sub(" ", text))
    text = re.sub(rf"{STROKE}|(?<=\d)(?:\s*x\s*(?=[a-z]?\d)|(?=[a-z]\d))", "-", text)
    return re.sub(r"[(\[{]([^()\[\]{}]*)[)\]}]|[\[\]]", r" \1 ", re.sub(r"\((\d+)\)", r"\1.", text)).strip()


def names_a_move(text: str) -> bool:
    said = plain(text)
    return bool(_JOINED.search(said)) or len(set(re.findall(rf"\b{HOLE}\b", said))) > 1


def _holds_moves(text: str, lettered: bool) -> bool:
    """Words with one hole are a title, and so are words with numbers in a list that names holes by letter."""
    holes, numbers = re.findall(rf"\b{HOLE}\b", text), re.findall(r"\b\d+\b", text)
    if holes:
        is_half = not holes[1:] and re.search(rf"[+-]{HOLE}|\d-", text)
        return is_row(text) or len(set(holes)) > 1 or bool(is_half)
    if lettered:
        return is_row(text) and bool(_JOINED.search(text)) and text not in _SCORES
    return len(numbers) > 1 or bool(numbers and not re.search(r"[a-z]{2}", text))


def _mistyped(text: str) -> list[str]:
    """Short words around a dash that are not all holes."""
    hole = HOLE if re.search(rf"\b{HOLE}\b", text) else r"\d\d?"
    words = re.findall(r"(?<![\w-])\w{1,3}(?:-\w{1,3})+(?![\w-])", text)
    suspects = (word for word in words if word not in _SCORES and re.search(r"\d|^.-.$", word))
    return [word for word in suspects if not re.fullmatch(rf"{hole}(-{hole})+", word)]


def sort_moves(rules: Rules, lines: Sequence[Line], source: str) -> tuple[list[Written], list[Line]]:
    """The moves in their order, and the other lines."""
    said = {line: text for line in lines if re.search(r"\w", text := plain(line.text))}
    lettered = any(len(set(re.findall(rf"\b{HOLE}\b", text))) > 1 for text in said.values())
    may_pass, moves, titles = any(move.target is None for move in rules.moves), list[Written](), []
    for line, text in said.items():
        is_move = _holds_moves(text, lettered) or (may_pass and "pass" in text and bool(_NAMED.search(text)))
        marks = list(_ORDINAL.finditer(text))
        numbers, starts = [None, *(int(mark[1][:9]) for mark in marks)], [0, *(mark.end() for mark in marks)]
        ends = [*(mark.start(1) for mark in marks), None]
        parts = [Written(line, n, text[a:b]) for n, a, b in zip(numbers, starts, ends, strict=True)]
        wrong = _mistyped(" ".join(part.text for part in parts)) + (_DOUBT.findall(text) if is_move else [])
        for word in wrong or [text] * bool(moves and not is_move and re.fullmatch(r"\w?[a-z]\d\w*", text)):
            raise UsageError(f"{source}, {line.place}: {quote(word)} is not a move; put # before a comment")
        moves += [part for part in parts if is_move and re.search(r"\d|pass", part.text)]
        titles += [] if is_move else [line.saying(without_comment(line.text).strip())]
    order = [move.number for move in moves if move.number is not None]
    if sorted(order) == list(range(1, len(moves) + 1)) and len({move.line for move in moves}) < len(moves):
        return sorted(moves, key=lambda move: move.number or 0), titles  # they are printed in columns
    for before, number in itertools.pairwise(() if lettered else order):
        if number != before + 1:
            raise UsageError(f"{source}: {number} is neither a hole nor the next move's number")
    return moves, titles


def _play(game: History, text: str) -> Iterator[None]:
    """Yields as each move begins. The position tells a jumped hole and a chain from the next move."""
    rules, names, last = game.rules, game.rules.board.names, ""
    jumps = {(names[a or 0], names[b or 0]): names[over] for a, over, b in rules.moves if over is not None}
    found, gaps, at = [name.replace(" ", "") for name in _NAMED.findall(text)], _NAMED.split(text), 0
    tied = [*(re.search(r"-|\b(in)?to\b", gap) and not re.search(r"[,;.]", gap) for gap in gaps[:-1]), False]
    while at < len(found):
        filled = {names[n] for n, piece in enumerate(rules.notation.pieces(game.now[0])) if piece != "."}
        if found[at][0] == "+" or found[at].startswith("pass"):
            yield
            game.play_move(found[at][:4])
            at, last = at + 1, ""
            continue
        goes_on = bool(last and (tied[at] or "over" in gaps[at] or not (tied[at + 1] or found[at] in filled)))
        if not goes_on:
            yield
        origin, target, third = [*[last] * goes_on, *found[at : at + 3], "", ""][:3]
        at += 2 - goes_on
        if not target:
            word = next(word for word in re.findall(r"[^\s,;]+", text)[::-1] if origin in word)
            raise UsageError(f"{quote(word)} is not a move")
        if target in filled and jumps.get((origin, third)) == target:
            target, at = third, at + 1
        elif target in filled and jumps.get((target, third)) == origin:
            origin, target, at = target, third, at + 1
        elif re.search(r"\bfrom\b|<", gaps[at - 1]):
            origin, target = target, origin
        game.play_move(f"{origin}-{target}")
        at += found[at : at + 1] == [jumps.get((origin, target))] and not tied[at + 1]
        last = target if (origin, target) in jumps else ""


def _readings(moves: list[Written]) -> Iterator[tuple[str, list[Written]]]:
    """Each numbering that the holes may have, with and without a count at the head of each line."""
    numeric = [move for move in moves if not _NAMED.search(move.text)]
    heads = [int(re.findall(r"\d+", move.text)[0][:9]) for move in numeric]
    counted = len(numeric) == len(moves) and heads in ([*range(len(heads))], [*range(1, len(heads) + 1)])
    uncounted = [move._replace(text=re.sub(r"\d+", "", move.text, count=1)) for move in moves]
    paired = all(not re.search(r"\d", re.sub(r"\d+\s*,\s*\d+", "", move.text)) for move in numeric)
    for numbering in [*NUMBERINGS, *(PAIRS if paired else ())] if numeric else [""]:
        yield from ((numbering, own) for own in (moves, uncounted)[: 1 + counted])


def _attempts(start: History, moves: list[Written]) -> Iterator[_Attempt]:
    for numbering, own in _readings(moves):
        game, played, count, fault = History(start.rules, start.now), {}, 0, ""
        for line, _, text in own:
            numeric, before = not _NAMED.search(text), count
            try:
                for _ in _play(game, with_names(game.rules.board, text, numbering) if numeric else text):
                    count += 1
            except UsageError as error:
                count = max(count, before + 1)
                fault = f"{line.place}, move {count}: {f'read as {numbering}, ' * numeric}{error}"
                break
            played[line.number] = len(game.actions)
        yield _Attempt(numbering, game, played, count, fault)


def play_list(starts: list[History], moves: list[Written], source: str) -> tuple[History, dict[int, int]]:
    """From the first start that they fit, and in the one numbering under which they are legal."""
    for start in starts:
        legal = {tuple(own.game.actions): own for own in _attempts(start, moves) if not own.fault}
        if len(legal) > 1:
            ways = " or ".join(f"{own.game.written_moves()[0]} ({own.numbering})" for own in legal.values())
            raise UsageError(f"{source}: the moves may begin {ways}; name the holes by letter")
        for numbering, game, played, _, _ in legal.values():
            if start is not starts[0]:
                notify(f"the moves do not fit the start on screen, so they are played from {start.position}")
            if numbering:
                notify(f"{source}: read the holes as {numbering}")
            return game, played
    farthest = max(_attempts(starts[0], moves), key=lambda own: (own.moves, "is illegal" in own.fault))
    tried = ". They were tried from the start on screen, and from the usual one" * bool(starts[1:])
    raise UsageError(f"{source}, {farthest.fault}{tried}")
