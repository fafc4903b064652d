"""Moves as people write them: one at a time, or in a list.

Holes are named by letter and row, or by number. For a list, `find_moves` picks out the lines that hold moves
and puts them in order. `play_list` then tries each way to number the holes, and takes the one that is legal.
"""

import itertools
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from marblegym.envs.core.boards import Board
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import notify
from marblegym.envs.support.text import quote, tidy_move
from marblegym.envs.text.leftovers import JOINER, account_for
from marblegym.envs.text.lines import HOLE, REMARK, Line, without_comment

Numbering = dict[tuple[int, ...], str]  # from one number, or a pair, to the name of a hole

_TYPED_NUMBERINGS = ("column, then row, from 1", "numbered in reading order from 1")  # of a single move
_MOST_DIGITS = 9
_PASS = r"\bpass(?:e[sd])?\b(?! over)"
_LETTERED_HOLE = re.compile(rf"(?:\+\s*)?\b{HOLE}\b|{_PASS}")
_NUMBERED_HOLE = re.compile(rf"\b\d+\b|{_PASS}")
# A move's own number, by the kind of holes that follow it. Among numbers, only its punctuation sets it apart.
_MOVE_NUMBER = {
    _LETTERED_HOLE: re.compile(r"(?<![\w-])(\d{1,9})(?:-\d+[.:)]|st|nd|rd|th|\b)(?=\D*(?:[a-z]\d|pass))"),
    _NUMBERED_HOLE: re.compile(
        r"(?:^\D*?|[,;.|(]\s*|(?<=[\d\])s])\s+|move |jump )(\d{1,9})[.:)](?=.*(\d|pass))"
    ),
}


# Holes that are numbers


def numberings(board: Board) -> dict[str, Numbering]:
    """The ways in which people number the holes, by the words that messages use for them."""
    ways = defaultdict[str, Numbering](dict)
    for first in (1, 0):
        for hole, name in enumerate(board.names):
            row, column = (index + first for index in board.cells[hole])
            ways[f"column, then row, from {first}"][(int(f"{column}{row}"),)] = name
            ways[f"numbered in reading order from {first}"][(hole + first,)] = name
            ways[f"pairs of row and column from {first}"][row, column] = name
            ways[f"pairs of column and row from {first}"][column, row] = name
    return ways


def _with_names(text: str, numbering: Numbering) -> str:
    """The text with each hole's name for its number. A number that is no hole stays as it is."""

    def name(found: re.Match[str]) -> str:
        numbers = tuple(int(digits[:_MOST_DIGITS]) for digits in found[0].split(","))
        return numbering.get(numbers, found[0])

    uses_pairs = len(min(numbering)) == 2
    return re.sub(r"\d+(?:\s*,\s*\d+)?" if uses_pairs else r"\d+", name, text)


# One move


def read_move(rules: Rules, text: str) -> str:
    """A typed move in the game's notation. With no game to tell by, holes that are numbers count from 1."""
    move = tidy_move(text)
    if not re.fullmatch(r"\d\d?([-x]\d\d?)+|\+\d\d?", move):
        return move
    ways = numberings(rules.board)
    readings, errors = [], []
    for way in _TYPED_NUMBERINGS:
        named = _with_names(move, ways[way])
        try:
            if unnamed := re.search(r"(?<![a-wyz\d])\d+", named):
                raise UsageError(f"there is no hole {unnamed[0]} on {rules.board.label}")
            rules.notation.parse_move(named)
        except UsageError as error:
            errors.append(f"read as {way}, {error}")
        else:
            readings.append(named)
    if not readings:
        raise UsageError(f"{quote(text)} is no move: {'; '.join(errors)}")
    if len(set(readings)) > 1:
        raise UsageError(f"{quote(text)} may be {' or '.join(readings)}")
    return readings[0]


def read_action(rules: Rules, text: str) -> int:
    """The one action that `text` names."""
    actions = rules.notation.parse_move(read_move(rules, text))
    if len(actions) > 1:
        parts = " ".join(rules.notation.move_names[action] for action in actions)
        raise UsageError(f"{quote(text)} is {len(actions)} actions; give them one at a time: {parts}")
    return actions[0]


# Finding the moves of a list


class _NumberedMove(NamedTuple):
    number: int | None  # as the list gives it
    line: Line  # with only this move's part of the text


def names_a_move(text: str) -> bool:
    """Whether a line joins two holes, or names two by letter."""
    plain = _plain(text)
    joined = re.search(rf"\b([a-z]?\d\d?)\s*{JOINER}\s*(?!\1\b)[a-z]?\d\d?\b", plain)
    return bool(joined) or _has_two(HOLE, plain)


def find_moves(lines: Sequence[Line], source: str, hole_names: Collection[str]) -> list[Line]:
    """The moves in their order. The other lines must be titles that mention none of `hole_names`."""
    texts = {line: _plain(line.text) for line in lines}
    by_letter = any(_has_two(HOLE, text) or re.search(rf"\+{HOLE}", text) for text in texts.values())
    hole = _LETTERED_HOLE if by_letter else _NUMBERED_HOLE
    moves = []
    parts = []  # of every line, for the check of leftovers
    for line, text in texts.items():
        passes_or_adds = re.search(rf"{_PASS}|\+\s*[a-z]?\d", text)
        if passes_or_adds or _has_two(HOLE if by_letter else r"\d+", text):
            for move in _split_at_numbers(line.with_text(text), hole):
                moves.append(move)
                parts.append(move.line)
        else:
            parts.append(line.with_text(_uncommented(line.text)))
    taken = {move.line: hole.findall(move.line.text) for move in moves}
    if not by_letter:
        hole_names = {*hole_names, *map(str, range(100))}  # any number of two digits may be a hole
    account_for(source, parts, taken, hole_names)
    return _in_order(moves, hole, source)


def _uncommented(text: str) -> str:
    text = re.sub(r"(?i)^(\W*[a-z]+\s*)#(?=\d+\W+\w+[^\w\s])", r"\1 ", text)  # as in "Move #1: d2-d4"
    return without_comment(re.split("#| // ", text)[0])


def _plain(text: str) -> str:
    """In lower case, without comments, dates and counts, and with a dash for the `x` of a capture."""
    text = REMARK.sub(" ", _uncommented(text).lower()).replace("_", " ")
    text = re.sub(r"\(([^()]*\d[^\d()]+\d[^()]*)\)", r"[\1]", text)  # round brackets are left to remarks
    return re.sub(r"(?<=\d)(?:\s*x\s*(?=[a-z]?\d)|(?=[a-z]\d))", "-", text).strip()


def _has_two(hole: str, text: str) -> bool:
    return len(set(re.findall(rf"\b{hole}\b", text))) > 1


def _split_at_numbers(line: Line, hole: re.Pattern[str]) -> Iterator[_NumberedMove]:
    """Each move's number, with the text that follows it. Words before the first number go with that."""
    number = None
    part = ""
    position = 0
    for found in _MOVE_NUMBER[hole].finditer(line.text):
        part += line.text[position : found.start(1)]
        if hole.search(part):
            yield _NumberedMove(number, line.with_text(part))
            part = ""
        number = int(found[1])
        position = found.end()
    yield _NumberedMove(number, line.with_text(part + line.text[position:]))


def _in_order(moves: list[_NumberedMove], hole: re.Pattern[str], source: str) -> list[Line]:
    """Numbers give the order, as in columns. They may count jumps or rounds, but may leave no move out."""
    numbers = {move.number for move in moves}
    if numbers == set(range(1, len(numbers) + 1)):
        places = []
        for _, on_one_line in itertools.groupby(moves, key=lambda move: move.line.number):
            places += [(move.number, column, move.line) for column, move in enumerate(on_one_line)]
        return [line for _, _, line in sorted(places)]
    last = 1 if moves[0].number is None else moves[0].number
    jumps = 0  # since the last number
    for number, line in moves:
        if number is not None:
            if not last <= number <= last + jumps:
                raise UsageError(f"{source}, {line.place}: {number} is neither a hole nor the next number")
            last = number
            jumps = 0
        jumps += max(1, len(hole.findall(line.text)) - 1)
    return [move.line for move in moves]


# Playing a list


class _Hole(NamedTuple):
    name: str  # or else `pass` or `+c1`
    before: str  # the text on either side
    after: str


def _joins(gap: str) -> bool:
    """Whether the text between two holes makes them part of one move."""
    return bool(re.search(JOINER, gap)) and not re.search(r"[,;.]", gap)


class Attempt:
    """A list as it plays from one start, up to its first fault. `way` is the holes' numbering, if any."""

    def __init__(self, start: History, lines: Sequence[Line], way: str = "") -> None:
        self.game = History(start.rules, start.now)
        self.board = start.rules.board
        self.way = way
        self.moves_played = 0
        self.actions_by_line: dict[int, int] = {}  # how many have been played at the end of each line
        self.fault = ""
        numbering = numberings(self.board).get(way)
        for line in lines:
            try:
                self._play_line(_with_names(line.text, numbering) if numbering else line.text)
            except UsageError as error:
                reading = f"read as {way}, " if way else ""
                self.fault = f"{line.place}, move {self.moves_played + 1}: {reading}{error}"
                return
            self.actions_by_line[line.number] = len(self.game.actions)

    def _play_line(self, text: str) -> None:
        pattern = _LETTERED_HOLE.pattern
        if self.way:
            pattern += r"|\d+"  # a number that got no name is taken for a hole, and refused as one
        gaps = re.split(pattern, text)
        holes = deque(map(_Hole, re.findall(pattern, text), gaps, gaps[1:]))
        while holes:
            hole = holes.popleft()
            if hole.name.startswith("pass"):
                self.game.play_move("pass")
            elif hole.name.startswith("+"):
                self.game.play_move(read_move(self.game.rules, hole.name))
            else:
                landing = self._play_from(hole, holes)
                while holes and re.fullmatch(HOLE, holes[0].name) and self._jumps_again(landing, holes[0]):
                    landing = self._play_from(landing, holes)
            self.moves_played += 1

    def _is_filled(self, hole: _Hole) -> bool:
        pieces = self.game.rules.notation.pieces(self.game.now[0])
        return pieces[self.board.hole(hole.name)] != "."

    def _is_jump(self, *holes: _Hole) -> bool:
        """Whether these are the origin, the jumped hole and the target of one."""
        known = [self.board.hole(hole.name) for hole in holes if hole.name in self.board.names]
        return tuple(known) in self.game.rules.moves

    def _jumps_again(self, landing: _Hole, following: _Hole) -> bool:
        """Whether the piece goes on. A new move begins on a filled hole, and is set off from the last."""
        is_joined = _joins(following.before)
        if self._is_filled(following):
            return is_joined and (following.before == landing.before or "over" in following.before)
        return is_joined or not _joins(following.after)

    def _play_from(self, origin: _Hole, holes: deque[_Hole]) -> _Hole:
        """One step or jump, which takes its other holes from `holes`. Returns where it lands."""
        if not holes:
            raise UsageError(f"{origin.name!r} is not a move")
        target = holes.popleft()
        ends_here = _joins(target.before) and re.fullmatch(r"[\s,;.]*", target.after)
        may_be_jumped = holes and not ends_here and self._is_filled(target)
        if may_be_jumped and self._is_jump(origin, target, holes[0]):  # d2 over d3 to d4
            target = holes.popleft()
        elif may_be_jumped and self._is_jump(target, origin, holes[0]):  # over d3 from d2 to d4
            origin = target
            target = holes.popleft()
        elif re.search(r"\bfrom\b|<", target.before):  # to d4 from d2
            origin, target = target, origin
        for end in (origin, target):
            self.board.hole(end.name)  # refuses one that the board lacks
        self.game.play_move(f"{origin.name}-{target.name}")
        if holes and self._is_jump(origin, holes[0], target) and not _joins(holes[0].after):
            holes.popleft()  # d2 to d4, removing d3
        return target


def _attempts(start: History, lines: list[Line]) -> list[Attempt]:
    """In each numbering that the holes may have, with and without a count at the head of each line."""
    text = " ".join(line.text for line in lines)
    if re.search(rf"\b{HOLE}\b", text) or not re.search(r"\d", text):
        return [Attempt(start, lines)]
    versions = [lines]
    heads = [_NUMBERED_HOLE.findall(line.text)[0] for line in lines]
    counts = [str(number) for number in range(len(lines) + 1)]
    if heads in (counts[:-1], counts[1:]):  # from 0 or from 1
        versions.append([line.with_text(_NUMBERED_HOLE.sub("", line.text, count=1)) for line in lines])
    return [Attempt(start, version, way) for way in numberings(start.rules.board) for version in versions]


def play_list(starts: list[History], moves: list[Line], source: str) -> Attempt:
    """From the first start that the moves fit, and in the one numbering under which they are legal."""
    failed = []
    for start in starts:
        attempts = _attempts(start, moves)
        by_actions = {tuple(attempt.game.actions): attempt for attempt in attempts if not attempt.fault}
        legal = list(by_actions.values())
        if not legal:
            failed += attempts
            continue
        if len(legal) > 1:
            ways = " or ".join(f"{attempt.game.written_moves()[0]} ({attempt.way})" for attempt in legal)
            raise UsageError(f"{source}: the moves may begin {ways}; name the holes by letter")
        if start is not starts[0]:
            notify(f"the moves do not fit the start on screen, so they are played from {start.position}")
        if legal[0].way:
            notify(f"{source}: read the holes as {legal[0].way}")
        return legal[0]
    farthest = max(failed, key=lambda attempt: (attempt.moves_played, "is illegal" in attempt.fault))
    tried = ". They were tried from the start on screen, and from the usual one" if len(starts) > 1 else ""
    raise UsageError(f"{source}, {farthest.fault}{tried}")
