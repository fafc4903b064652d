"""A whole game, from one of our records or from whatever else a person pastes as one.

People edit records and type bare lists of moves, so both are read in the same lenient way.
"""

import contextlib
import dataclasses
import re
from typing import Literal, NamedTuple

from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.core.registry import DEFAULT_GAME, make_rules
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.terminal import collected_notices, notices_if_read
from marblegym.envs.support.text import quote
from marblegym.envs.text.lines import Line
from marblegym.envs.text.moves import Attempt, find_moves, numberings, play_list
from marblegym.envs.text.positions import pieces_in, read_rules, read_unfinished, split_status
from marblegym.envs.text.problems import (
    Problem,
    Settings,
    TextParts,
    all_notations,
    find_problem,
    note_names,
    split_text,
)
from marblegym.envs.text.symbols import with_hints

MAX_RECORD_BYTES = 1_000_000
# A result with none of these words is not one of our captions, and is not checked.
_RESULT_WORDS = {"left", "move", "win", "winner", "again", "may", "perfect", "excellent", "good"}


class Reading(NamedTuple):
    kind: Literal["record", "moves", "position", "board"]
    record: GameRecord
    notices: list[str]  # skipped lines, and what had to be worked out


@notices_if_read()
def parse_record(text: str, source: str = "the record") -> GameRecord:
    parts = split_text(text, source, may_lack_moves=False)
    return _record(parts, source, {}, None)


@notices_if_read()
def read_record(path: PathLike, options: Settings | None = None, shown: History | None = None) -> GameRecord:
    """A record, or bare moves under the user's `options` or else from the start of the game `shown`."""
    parts = split_text(read_text(path, MAX_RECORD_BYTES), str(path), may_lack_moves=False)
    return _record(parts, str(path), options or {}, shown)


def read_game(text: str, rules: Rules | None = None, start: GameArray | None = None) -> Reading:
    """A record, moves, a position or a board. `rules` and `start` are those of the game on screen."""
    if len(text) > MAX_RECORD_BYTES:
        raise UsageError(f"the text is longer than {MAX_RECORD_BYTES:,} characters")
    shown = History(rules or make_rules(DEFAULT_GAME, {}), start)
    with collected_notices() as notices:
        parts = split_text(text, "the text")
        if parts.is_record or parts.first_move is not None:
            record = _record(parts, "the text", {}, shown)
            return Reading("record" if parts.is_record else "moves", record, notices)

        def read(picture: str) -> Reading:
            problem = find_problem(dataclasses.replace(parts, start_picture=picture), {}, [shown.rules])
            is_position = problem.position or "start" in problem.settings
            return Reading("position" if is_position else "board", GameRecord(_new_game(problem)), notices)

        return with_hints(read, parts.start_picture, all_notations())


def to_copy(game: History) -> str:
    """The position, if that alone reads back as the same game, and otherwise the record."""
    with contextlib.suppress(UsageError):
        back = read_game(game.position).record.game
        if {**back.rules.settings, "start": None} == {**game.rules.settings, "start": None}:
            return back.position
    return format_record(GameRecord(game))


def _new_game(problem: Problem) -> History:
    rules = read_rules(problem.game.name, problem.settings)
    start = None if problem.position is None else read_unfinished(rules, problem.position)
    return History(rules, start)


def _record(parts: TextParts, source: str, options: Settings, shown: History | None) -> GameRecord:
    if parts.is_record:
        if options:
            raise UsageError(f"{source} names its own board and start, so it takes no options for them")
        shown = None
    try:
        starts = _possible_starts(parts, options, shown)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    moves = find_moves(parts.others, source, _telling_holes(starts[0]))
    if not moves and not parts.is_record:
        raise UsageError(f"{source} holds no moves; write them like d2-d4")
    attempt = play_list(starts, moves, source)
    _check_hole_keys(attempt, parts.hole_keys, source)
    for picture in parts.pictures:
        _check_picture(attempt, picture, source)
    _check_result(attempt.game, parts.headers.get("result", ""), source)
    notes = {name: parts.headers[name] for name in note_names() if name in parts.headers}
    return GameRecord(attempt.game, notes)


def _possible_starts(parts: TextParts, options: Settings, shown: History | None) -> list[History]:
    """Bare moves are tried from the start of the game `shown`, and then from ever more usual ones."""
    problem = find_problem(parts, options, [shown.rules] if shown else [])
    stated_start = _new_game(problem)
    if shown is None or problem != Problem(type(shown.rules), {}, None):
        return [stated_start]
    starts = [History(shown.rules, shown.states[0]), History(shown.rules)]
    same_board = {name: value for name, value in shown.rules.settings.items() if name in ("board", "lattice")}
    with contextlib.suppress(UsageError):
        starts.append(_new_game(Problem(problem.game, same_board, None)))
    return [*starts, stated_start]


def _telling_holes(start: History) -> set[str]:
    """The holes that a title may not name: all but the goal, and the start's only empty hole."""
    rules = start.rules
    holes = set(rules.board.names) - {rules.settings.get("goal")}
    pieces = rules.notation.pieces(start.now[0])
    if pieces.count(".") == 1:
        holes.discard(rules.board.names[pieces.index(".")])
    return holes


# Whatever else the text says about the game must agree with its moves.


def _check_hole_keys(attempt: Attempt, keys: dict[Line, list[int]], source: str) -> None:
    ways = numberings(attempt.game.rules.board)
    allowed = [list(numbering) for way, numbering in ways.items() if attempt.way in (way, "")]
    for line, numbers in keys.items():
        if [(number,) for number in numbers] not in allowed:
            raise UsageError(f"{source}, {line.place}: the moves do not fit these numbers of the holes")


def _check_picture(attempt: Attempt, picture: list[Line], source: str) -> None:
    notation = attempt.game.rules.notation
    played = [count for line, count in attempt.actions_by_line.items() if line < picture[0].number]
    state = attempt.game.states[max(played, default=0)][0]
    with collected_notices(), contextlib.suppress(UsageError):
        rows, _ = split_status(type(notation), "\n".join(line.text for line in picture))
        if pieces_in(notation.board, type(notation), rows) == notation.pieces(state):
            return
    reached = notation.format_position(state)
    raise UsageError(f"{source}, {picture[0].place}: this is neither a move nor the position, {reached}")


def _words_of_result(text: str) -> set[str]:
    """In the singular. The count of moves is left out: a start does not say how many went before it."""
    return set(re.findall(r"\w+", re.sub(r", \d+ moves?|s\b", "", text.lower())))


def _check_result(game: History, result: str, source: str) -> None:
    stated = _words_of_result(result)
    true = _words_of_result(game.caption())
    if stated & _RESULT_WORDS and not (stated <= true or true <= stated):
        raise UsageError(
            f"{source} may be cut short: its result is {quote(result)}, but its moves end in "
            f"{game.caption()!r}; to open it as it is, delete the result's line"
        )
