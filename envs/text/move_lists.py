"""Lists of moves, as books and other programs print them."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from marblegym.envs.core.arrays import Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import DASH, QUOTES, quote, tidy_move
from marblegym.envs.text.history import History
from marblegym.envs.text.lines import Line
from marblegym.envs.text.moves import (
    HOLE,
    JOIN,
    LETTERED,
    NUMBERED,
    NUMBERINGS,
    is_numbered,
    with_names,
)
from marblegym.envs.text.notices import notify

_LABEL_WORDS = r"moves?|jumps?|step|turn|round|from|then|and|solution|player|fox|geese|goose"
_TOKEN = re.compile(
    rf"^\d+-\d+[.:)](?=\s*{LETTERED})|(?<![\w-])(?:1-0|0-1)(?![\w-])"  # the numbers of several jumps; a score
    rf"|(?P<bulleted>^\d+)\s+-\s+(?=\d+{DASH}\d)|(?P<move>{LETTERED}|{NUMBERED})"
    rf"|\d{{4}}-\d\d-\d\d|(?P<number>\d++(?!{DASH}\d))"  # a date; a move's number
    rf"|(?<![a-z])(?:{_LABEL_WORDS})(?![a-z])|[\s,;.:*|!?>()\[\]{{}}{QUOTES}\u2010-\u2015\u2022-]+|(?P<stray>.)"
)
_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_BETWEEN_HOLES = rf"[\s,{QUOTES}]+"
_BROKEN_MOVE = re.compile(
    rf"\b{HOLE}(\s*(?!to){DASH}|\s*x\b|x|{HOLE})|\w(?!to){DASH}{HOLE}\b"
    rf"|\b\w\s+{DASH}\s+{HOLE}\b|\b{HOLE}\s+to\s+\w$"
    rf"|^\W*+\d*+\W*+({HOLE}|pass)\b"
)


class Written(NamedTuple):
    line: Line
    text: str  # empty for a number that no move follows
    number: int | None  # the one before it


def _unbracketed(found: re.Match[str]) -> str:
    """Holes in brackets are one piece's path, and words in brackets are a remark."""
    inside = found[1]
    holes = re.split(_BETWEEN_HOLES, inside.strip(f" {QUOTES}"))
    if len(holes) > 1 and all(re.fullmatch(r"[a-z]?\d\d?", hole) for hole in holes):
        return f" {'-'.join(holes)} "
    is_remark = re.search(r"[a-z]{2}", inside) and not re.search(rf"\b{HOLE}|\d{JOIN}\d|\bpass", inside)
    return " " if is_remark else f" {inside} "


def moves_on(line: Line, first: bool) -> list[Written]:
    """Raises for anything but moves, their numbers and labels. The `first` moves may have any label."""
    text = _BRACKETS.sub(_unbracketed, line.text.lower()).strip()
    label, colon, rest = text.partition(":")
    if first and colon and re.search(r"[^\W\d]{2}", label) and not re.search(rf"{LETTERED}|\w-{HOLE}", label):
        text = "".join(re.findall(r"\b\d+$", label.strip())) + f": {rest}"
    written: list[Written] = []
    number = None
    for token in _TOKEN.finditer(text):
        if token["stray"]:
            before = re.split(r"[\s,;]", text[: token.start()])[-1]
            word = before + re.split(r"[\s,;]", text[token.start() :])[0]
            raise UsageError(f"{quote(word.strip(QUOTES) or word)} is not a move")
        if token["move"]:
            written.append(Written(line, token["move"], number))
            number = None
        elif digits := token["number"] or token["bulleted"]:
            written += [] if number is None else [Written(line, "", number)]
            number = int(digits[:9])
    return written + ([] if number is None else [Written(line, "", number)])


def may_be_moves(text: str) -> bool:
    """Whether a line that does not read as moves was still meant as such."""
    return _BROKEN_MOVE.search(text.lower()) is not None


def _is_move(rules: Rules, text: str) -> bool:
    for numbering in NUMBERINGS:
        with contextlib.suppress(UsageError):
            return bool(rules.notation.parse_move(with_names(rules.board, tidy_move(text), numbering)))
    return False


def refuse_hidden_moves(rules: Rules, skipped: Sequence[Line], moves: Sequence[Written], source: str) -> None:
    """A line of words is no title if a move stands among them."""
    numbered = any(is_numbered(move.text) for move in moves)
    for line in skipped:
        text = line.text.lower()
        holes = re.findall(rf"\b{HOLE}\b", text)[:20]
        found = [f"{origin}-{target}" for origin, target in itertools.combinations(holes, 2)]
        found += re.findall(NUMBERED, text) if numbered else []
        if moves and line.number > moves[0].line.number:
            found += re.findall(r"\bpass(?=e[sd]\b|\b)", text)
        for move in (move for move in found if _is_move(rules, move)):
            raise UsageError(
                f"{source}, {line.place}: {quote(line.text)} may mean the move {move}; write the move alone, "
                "or put # before a comment"
            )


def without_titles(rules: Rules, moves: list[Written]) -> tuple[list[Written], list[Line]]:
    """Above moves with dashes, "d4 to d4" or "Score: 3-1" is a title, as long as it is no move."""

    def is_dashed(move: Written) -> bool:
        return not is_numbered(move.text) and "to" not in move.text

    real = [move for move in moves if move.text]
    titles = list(
        itertools.takewhile(lambda move: not is_dashed(move) and not _is_move(rules, move.text), real)
    )
    rest = real[len(titles) :]
    if not rest or not all(map(is_dashed, rest)) or any(move.line == rest[0].line for move in titles):
        return moves, []
    lines = [move.line for move in titles]
    return [move for move in moves if move.line not in lines], lines


def _in_order(moves: list[Written], source: str) -> list[Written]:
    """The moves alone. Those printed in columns are put in the order of their numbers."""
    real = [move for move in moves if move.text]
    numbers = [move.number for move in real if move.number is not None]
    side_by_side = len({move.line for move in real}) < len(real)
    if side_by_side and sorted(numbers) == list(range(1, len(real) + 1)):
        moves = [move for move in moves if not move.text] + sorted(real, key=lambda move: move.number or 0)
    if any(is_numbered(move.text) for move in real):
        # Among holes that are numbers, a number that does not count the moves is a mistyped move.
        counting = [move for move in moves if move.number is not None]
        first = 0 if counting and counting[0].number == 0 else 1
        for expected, move in enumerate(counting, first):
            if not move.text or move.number != expected:
                raise UsageError(
                    f"{source}, {move.line.place}: {move.number} is neither a move nor the next move's number"
                )
    return [move for move in moves if move.text]


def play_list(
    rules: Rules, start: Games | None, moves: list[Written], source: str
) -> tuple[History, dict[int, int]]:
    """The game, and for each line of moves how many actions have been played at its end.

    Holes that are numbers are read in the one numbering under which every move is legal.
    """
    moves = _in_order(moves, source)
    numbered = any(is_numbered(move.text) for move in moves)
    games: dict[str, tuple[History, dict[int, int]]] = {}
    failures: list[tuple[int, str, str]] = []
    for numbering in list(NUMBERINGS)[: None if numbered else 1]:
        game, played = History(rules, start), {}
        for count, move in enumerate(moves, 1):
            try:
                game.play_move(with_names(rules.board, move.text, numbering))
            except UsageError as error:
                how = f"read as {numbering}, " if is_numbered(move.text) else ""
                failures.append((count, f"{source}, {move.line.place}, move {count}", f"{how}{error}"))
                break
            played[move.line.number] = len(game.actions)
        else:
            games[numbering] = game, played
    if not games:
        farthest = [failure for failure in failures if failure[0] == max(failures)[0]]
        raise UsageError(f"{farthest[0][1]}: {'; '.join(dict.fromkeys(cause for *_, cause in farthest))}")
    if len({tuple(game.actions) for game, _ in games.values()}) > 1:
        ways = " or ".join(f"{game.written_moves()[0]} ({name})" for name, (game, _) in games.items())
        raise UsageError(
            f"{source}, {moves[0].line.place}: the moves may begin {ways}; name the holes by letter"
        )
    if numbered:
        notify(f"{source}: read the holes as {next(iter(games))}")
    return next(iter(games.values()))
