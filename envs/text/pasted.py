"""Whatever a person pastes, as a game: a record, moves, a position, a name or a drawing."""

import contextlib
from typing import Any, Literal, NamedTuple

from marblegym.envs.core.arrays import Games
from marblegym.envs.core.registry import DEFAULT_GAME, known_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.history import History
from marblegym.envs.text.meant import interpret
from marblegym.envs.text.notices import collected_notices
from marblegym.envs.text.positions import make_rules
from marblegym.envs.text.record_lines import sort_lines
from marblegym.envs.text.records import MAX_RECORD_BYTES, GameRecord, beginning, build_record, format_record
from marblegym.envs.text.symbols import with_hints


class Reading(NamedTuple):
    kind: Literal["record", "moves", "position", "board"]
    record: GameRecord
    notices: list[str]  # skipped lines, and what had to be worked out


def read_game(text: str, rules: Rules | None = None, start: Games | None = None) -> Reading:
    """`rules` and `start` are the game on screen, which bare moves and positions may be meant for."""
    if len(text) > MAX_RECORD_BYTES:
        raise UsageError(f"the text is longer than {MAX_RECORD_BYTES:,} characters")
    shown, found = History(rules or make_rules(DEFAULT_GAME, {}), start), sort_lines(text, "the text")
    with collected_notices() as notices:
        if found.is_record or found.first_move is not None:
            record = build_record(found, "the text", {}, shown)
            return Reading("record" if found.is_record else "moves", record, notices)
        if not found.headers and not found.picture.strip():
            raise UsageError("the text is empty")

        def read(picture: str) -> Reading:
            meant = interpret(found.headers, picture, {}, [shown.rules])
            kind: Any = "position" if meant.position or "start" in meant.settings else "board"
            return Reading(kind, GameRecord(beginning(meant)), notices)

        return with_hints(read, found.picture, [game.notation_type for game in known_games().values()])


def to_copy(game: History) -> str:
    """The position, if that alone reads back as the same game, and otherwise the record."""
    with contextlib.suppress(UsageError):
        back = read_game(game.position).record.game
        if {**back.rules.settings, "start": None} == {**game.rules.settings, "start": None}:
            return back.position
    return format_record(GameRecord(game))
