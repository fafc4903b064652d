"""The holes that a move names, by letter or by number."""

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


def numberings(board: Board) -> dict[str, Numbering]:
    """The ways in which people number the holes, by their names."""
    ways = defaultdict[str, Numbering](dict)
    for first in (1, 0):
        for hole, (name, cell) in enumerate(zip(board.names, board.cells, strict=True)):
            row, column = cell[0] + first, cell[1] + first
            ways[f"column, then row, from {first}"][(int(f"{column}{row}"),)] = name
            ways[f"numbered in reading order from {first}"][(hole + first,)] = name
            ways[f"pairs of row and column from {first}"][row, column] = name
            ways[f"pairs of column and row from {first}"][column, row] = name
    return ways


def with_names(text: str, numbering: Numbering) -> str:
    def name(found: re.Match[str]) -> str:  # a number that is no hole stays as it is
        return numbering.get(tuple(int(number[:9]) for number in found[0].split(",")), found[0])

    return re.sub(r"\d+(?:\s*,\s*\d+)?" if len(min(numbering)) == 2 else r"\d+", name, text)


def read_move(rules: Rules, text: str) -> str:
    """One written move. With no game to tell by, holes that are numbers count from 1."""
    if not re.fullmatch(r"\d\d?([-x]\d\d?)+|\+\d\d?", move := tidy_move(text)):
        return move
    readings, errors = {}, []
    for way, numbering in list(numberings(rules.board).items())[:2]:  # single numbers, from 1
        try:
            named = with_names(move, numbering)
            for number in re.findall(r"(?<![a-wyz\d])\d+", named):
                raise UsageError(f"there is no hole {number} on {rules.board.label}")
            readings[named] = rules.notation.parse_move(named)
        except UsageError as error:
            errors.append(f"read as {way}, {error}")
    if len(readings) != 1:
        cause = f"may be {' or '.join(readings)}" if readings else f"is no move: {'; '.join(errors)}"
        raise UsageError(f"{quote(text)} {cause}")
    return readings.popitem()[0]


def read_action(rules: Rules, text: str) -> int:
    """The one action that `text` names."""
    if len(actions := rules.notation.parse_move(read_move(rules, text))) > 1:
        parts = " ".join(rules.notation.move_names[action] for action in actions)
        raise UsageError(f"{quote(text)} is {len(actions)} actions; give them one at a time: {parts}")
    return actions[0]


_PASS = r"\bpass(?:e[sd])?\b(?! over)"
_NAMES = re.compile(rf"(?:\+\s*)?\b{HOLE}\b|{_PASS}")
_NUMBERS = re.compile(rf"\b\d+\b|{_PASS}")
# A move's own number. Before holes that are numbers too, only its punctuation tells it from them.
_BEFORE = {
    _NAMES: re.compile(r"(?<![\w-])(\d{1,9})(?:-\d+[.:)]|st|nd|rd|th|\b)(?=\D*(?:[a-z]\d|pass))"),
    _NUMBERS: re.compile(r"(?:^\D*?|[,;.|(]\s*|(?<=[\d\])s])\s+|move |jump )(\d{1,9})[.:)](?=.*(\d|pass))"),
}


class _Hole(NamedTuple):
    name: str  # or else `pass` or `+c1`
    before: str  # the text on either side
    after: str


def _uncommented(text: str) -> str:
    text = re.sub(r"(?i)^(\W*[a-z]+\s*)#(?=\d+\W+\w+[^\w\s])", r"\1 ", text)  # as in "Move #1: d2-d4"
    return without_comment(re.split("#| // ", text)[0])


def _plain(text: str) -> str:
    """In lower case, without comments, dates and counts, and with a dash for the `x` of a capture."""
    text = REMARK.sub(" ", _uncommented(text).lower()).replace("_", " ")
    text = re.sub(r"\(([^()]*\d[^\d()]+\d[^()]*)\)", r"[\1]", text)  # round brackets are left to remarks
    return re.sub(r"(?<=\d)(?:\s*x\s*(?=[a-z]?\d)|(?=[a-z]\d))", "-", text).strip()


def _has_two(holes: str, text: str) -> bool:
    return len(set(re.findall(rf"\b{holes}\b", text))) > 1


def names_a_move(text: str) -> bool:
    joined = re.search(rf"\b([a-z]?\d\d?)\s*{JOINER}\s*(?!\1\b)[a-z]?\d\d?\b", _plain(text))
    return bool(joined) or _has_two(HOLE, _plain(text))


def _split_at_numbers(text: str, holes: re.Pattern[str]) -> Iterator[tuple[int | None, str]]:
    """Each move's number, with the text that follows it. Words before the first number go with that."""
    part, number, start = "", None, 0
    for mark in _BEFORE[holes].finditer(text):
        part += text[start : mark.start(1)]
        if holes.search(part):
            yield number, part
            part = ""
        number, start = int(mark[1]), mark.end()
    yield number, part + text[start:]


def _in_order(moves: list[tuple[int | None, Line]], holes: re.Pattern[str], source: str) -> list[Line]:
    """Numbers give the order, as in columns. They may count jumps or rounds, but may leave no move out."""
    numbers = {number for number, _ in moves}
    if numbers == set(range(1, len(numbers) + 1)):
        rows = [list(row) for _, row in itertools.groupby(moves, key=lambda move: move[1].number)]
        places = [(number, column, line) for row in rows for column, (number, line) in enumerate(row)]
        return [line for _, _, line in sorted(places)]
    last, jumps = 1 if moves[0][0] is None else moves[0][0], 0
    for number, line in moves:
        if number is not None:
            if not last <= number <= last + jumps:
                raise UsageError(f"{source}, {line.place}: {number} is neither a hole nor the next number")
            last, jumps = number, 0
        jumps += max(1, len(holes.findall(line.text)) - 1)
    return [line for _, line in moves]


def find_moves(lines: Sequence[Line], source: str, names: Collection[str]) -> list[Line]:
    """The moves in their order. The other lines must be titles that have none of the `names` of holes."""
    texts = {line: _plain(line.text) for line in lines}
    by_letter = any(_has_two(HOLE, text) or re.search(rf"\+{HOLE}", text) for text in texts.values())
    holes, moves, parts = _NAMES if by_letter else _NUMBERS, list[tuple[int | None, Line]](), []
    for line, text in texts.items():
        if _has_two(HOLE if by_letter else r"\d+", text) or re.search(rf"{_PASS}|\+\s*[a-z]?\d", text):
            own = [(number, line.saying(part)) for number, part in _split_at_numbers(text, holes)]
            moves += own
            parts += [part for _, part in own]
        else:
            parts.append(line.saying(_uncommented(line.text)))
    taken = {line: holes.findall(line.text) for _, line in moves}
    account_for(source, parts, taken, names if by_letter else {*names, *map(str, range(100))})
    return _in_order(moves, holes, source)


def _is_tie(gap: str) -> bool:
    """Whether the text between two holes joins them."""
    return bool(re.search(JOINER, gap)) and not re.search(r"[,;.]", gap)


class Attempt:
    """A list as it plays from one start and in one numbering, if it needs any, up to its first fault."""

    def __init__(self, start: History, lines: Sequence[Line], way: str = "") -> None:
        self.game, self.board = History(start.rules, start.now), start.rules.board
        self.way, self.moves, self.fault = way, 0, ""
        self.played: dict[int, int] = {}  # by line, how many actions have been played at its end
        numbering = numberings(self.board).get(way)
        for line in lines:
            try:
                self._play(with_names(line.text, numbering) if numbering else line.text)
            except UsageError as error:
                self.fault = f"{line.place}, move {self.moves + 1}: {way and f'read as {way}, '}{error}"
                return
            self.played[line.number] = len(self.game.actions)

    def _play(self, text: str) -> None:
        names = rf"{_NAMES.pattern}|\d+" if self.way else _NAMES.pattern  # a number that is left is no hole
        gaps = re.split(names, text)
        holes = deque(map(_Hole, re.findall(names, text), gaps, gaps[1:]))
        while holes:
            hole = holes.popleft()
            if hole.name.startswith(("+", "pass")):
                self.game.play_move(read_move(self.game.rules, hole.name.replace(" ", "")[:4]))
            else:
                hole = self._play_from(hole, holes)
                while holes and re.fullmatch(HOLE, holes[0].name) and self._goes_on(hole, holes[0]):
                    hole = self._play_from(hole, holes)
            self.moves += 1

    def _is_filled(self, hole: _Hole) -> bool:
        return self.game.rules.notation.pieces(self.game.now[0])[self.board.hole(hole.name)] != "."

    def _is_jump(self, *holes: _Hole) -> bool:
        """Whether these are the origin, the jumped hole and the target of one."""
        known = [self.board.hole(hole.name) for hole in holes if hole.name in self.board.names]
        return tuple(known) in self.game.rules.moves

    def _goes_on(self, landing: _Hole, hole: _Hole) -> bool:
        """Whether the piece jumps again. A new move begins on a filled hole, and is set off from the last."""
        if self._is_filled(hole):
            return _is_tie(hole.before) and (hole.before == landing.before or "over" in hole.before)
        return _is_tie(hole.before) or not _is_tie(hole.after)

    def _play_from(self, origin: _Hole, holes: deque[_Hole]) -> _Hole:
        """One step or jump, which takes its other holes from `holes`. Returns where it lands."""
        if not holes:
            raise UsageError(f"{origin.name!r} is not a move")
        target = holes.popleft()
        ends_here = _is_tie(target.before) and re.fullmatch(r"[\s,;.]*", target.after)
        may_be_jumped = holes and not ends_here and self._is_filled(target)
        if may_be_jumped and self._is_jump(origin, target, holes[0]):  # d2 over d3 to d4
            target = holes.popleft()
        elif may_be_jumped and self._is_jump(target, origin, holes[0]):  # over d3 from d2 to d4
            origin, target = target, holes.popleft()
        elif re.search(r"\bfrom\b|<", target.before):  # to d4 from d2
            origin, target = target, origin
        self.game.play_move(
            "-".join(self.board.names[self.board.hole(hole.name)] for hole in (origin, target))
        )
        if holes and self._is_jump(origin, holes[0], target) and not _is_tie(holes[0].after):
            holes.popleft()  # d2 to d4, removing d3
        return target


def _attempts(start: History, lines: list[Line]) -> list[Attempt]:
    """In each numbering that the holes may have, with and without a count at the head of each line."""
    text = " ".join(line.text for line in lines)
    if re.search(rf"\b{HOLE}\b", text) or not re.search(r"\d", text):
        return [Attempt(start, lines)]
    lists, heads = [lines], [_NUMBERS.findall(line.text)[0] for line in lines]
    if any(heads == [str(first + n) for n in range(len(lines))] for first in (0, 1)):
        lists.append([line.saying(_NUMBERS.sub("", line.text, count=1)) for line in lines])
    return [Attempt(start, own, way) for way in numberings(start.rules.board) for own in lists]


def play_list(starts: list[History], moves: list[Line], source: str) -> Attempt:
    """From the first start that the moves fit, and in the one numbering under which they are legal."""
    failed = []
    for start in starts:
        attempts = _attempts(start, moves)
        legal = {tuple(own.game.actions): own for own in attempts if not own.fault}
        if len(legal) > 1:
            ways = " or ".join(f"{own.game.written_moves()[0]} ({own.way})" for own in legal.values())
            raise UsageError(f"{source}: the moves may begin {ways}; name the holes by letter")
        for attempt in legal.values():
            if start is not starts[0]:
                notify(f"the moves do not fit the start on screen, so they are played from {start.position}")
            if attempt.way:
                notify(f"{source}: read the holes as {attempt.way}")
            return attempt
        failed += attempts
    farthest = max(failed, key=lambda own: (own.moves, "is illegal" in own.fault))
    tried = ". They were tried from the start on screen, and from the usual one" if starts[1:] else ""
    raise UsageError(f"{source}, {farthest.fault}{tried}")
