"""Game records, in one text format for every game, and whatever else a person pastes as a game."""

import contextlib
import re
from typing import Any, Literal, NamedTuple

from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.core.registry import DEFAULT_GAME, known_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.terminal import collected_notices, notices_if_read
from marblegym.envs.support.text import quote
from marblegym.envs.text.moves import Attempt, find_moves, numberings, play_list
from marblegym.envs.text.positions import pieces_in, read_rules, read_unfinished, split_status
from marblegym.envs.text.problems import Problem, Settings, Sorted, interpret, note_names, sort_lines
from marblegym.envs.text.symbols import with_hints

MAX_RECORD_BYTES, _LONGEST_NOTE = 1_000_000, 1000
_RESULT_WORDS = {"left", "move", "win", "winner", "again", "may", "perfect", "excellent", "good"}


def _beginning(meant: Problem) -> History:
    rules = read_rules(meant.game.name, meant.settings)
    return History(rules, None if meant.position is None else read_unfinished(rules, meant.position))


def _check(attempt: Attempt, found: Sorted, source: str) -> None:
    """A key to the numbers, a picture among the moves and the result must all agree with the moves."""
    game, notation = attempt.game, attempt.game.rules.notation
    keys = [list(own) for way, own in numberings(notation.board).items() if attempt.way in (way, "")]
    for line, numbers in found.keys.items():
        if [(number,) for number in numbers] not in keys:
            raise UsageError(f"{source}, {line.place}: the moves do not fit these numbers of the holes")
    for picture in found.later_pictures:
        actions = [count for line, count in attempt.played.items() if line < picture[0].number]
        state = game.states[max(actions, default=0)][0]
        with collected_notices(), contextlib.suppress(UsageError):
            rows = split_status(type(notation), "\n".join(line.text for line in picture))[0]
            if pieces_in(notation.board, type(notation), rows, {}, "position", ()) == notation.pieces(state):
                continue
        reached = notation.format_position(state)
        raise UsageError(f"{source}, {picture[0].place}: this is neither a move nor the position, {reached}")
    # The count of moves is left out, because a start does not say how many went before it.
    texts = (result := found.headers.get("result", "")), game.caption()
    said, true = (set(re.findall(r"\w+", re.sub(r", \d+ moves?|s\b", "", own.lower()))) for own in texts)
    if said & _RESULT_WORDS and not (said <= true or true <= said):
        raise UsageError(
            f"{source} may be cut short: its result is {quote(result)}, but its moves end in "
            f"{game.caption()!r}; to open it as it is, delete the result's line"
        )


def _record(found: Sorted, source: str, defaults: Settings, shown: History | None) -> GameRecord:
    """Bare moves are played from the start of the game `shown`, or else from a usual one that they fit."""
    if defaults and found.is_record:
        raise UsageError(f"{source} names its own board and start, so it takes no options for them")
    current = [shown.rules] if shown and not found.is_record else []
    try:
        starts = [_beginning(meant := interpret(found.headers, found.picture, defaults, current))]
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    if shown and meant == Problem(type(shown.rules), {}, None) and current:
        own = {name: value for name, value in shown.rules.settings.items() if name in ("board", "lattice")}
        starts = [History(shown.rules, shown.states[0]), History(shown.rules), *starts]
        with contextlib.suppress(UsageError):
            starts.insert(2, _beginning(Problem(meant.game, own, None)))
    rules = starts[0].rules
    pieces, names = rules.notation.pieces(starts[0].now[0]), rules.board.names
    harmless = {rules.settings.get("goal"), pieces.count(".") == 1 and names[pieces.index(".")]}
    moves = find_moves(found.others, source, set(names) - harmless)
    if not moves and not found.is_record:
        raise UsageError(f"{source} holds no moves; write them like d2-d4")
    attempt = play_list(starts, moves, source)
    _check(attempt, found, source)
    notes = {name: found.headers[name] for name in note_names() if name in found.headers}
    return GameRecord(attempt.game, notes)


@notices_if_read()
def parse_record(text: str, source: str = "the record") -> GameRecord:
    return _record(sort_lines(text, source, may_lack_moves=False), source, {}, None)


@notices_if_read()
def read_record(path: PathLike, defaults: Settings | None = None, shown: History | None = None) -> GameRecord:
    """A record, or bare moves under the options in `defaults` or else from the start of `shown`."""
    found = sort_lines(read_text(path, MAX_RECORD_BYTES), str(path), may_lack_moves=False)
    return _record(found, str(path), defaults or {}, shown)


class Reading(NamedTuple):
    kind: Literal["record", "moves", "position", "board"]
    record: GameRecord
    notices: list[str]  # skipped lines, and what had to be worked out


def read_game(text: str, rules: Rules | None = None, start: GameArray | None = None) -> Reading:
    """`rules` and `start` are the game on screen, which bare moves and positions may be meant for."""
    if len(text) > MAX_RECORD_BYTES:
        raise UsageError(f"the text is longer than {MAX_RECORD_BYTES:,} characters")
    with collected_notices() as notices:
        shown, found = History(rules or read_rules(DEFAULT_GAME, {}), start), sort_lines(text, "the text")
        if found.is_record or found.first_move is not None:
            record = _record(found, "the text", {}, shown)
            return Reading("record" if found.is_record else "moves", record, notices)

        def read(picture: str) -> Reading:
            meant = interpret(found.headers, picture, {}, [shown.rules])
            kind: Any = "position" if meant.position or "start" in meant.settings else "board"
            return Reading(kind, GameRecord(_beginning(meant)), notices)

        return with_hints(read, found.picture, [game.notation_type for game in known_games().values()])


def to_copy(game: History) -> str:
    """The position, if that alone reads back as the same game, and otherwise the record."""
    with contextlib.suppress(UsageError):
        back = read_game(game.position).record.game
        if {**back.rules.settings, "start": None} == {**game.rules.settings, "start": None}:
            return back.position
    return format_record(GameRecord(game))
