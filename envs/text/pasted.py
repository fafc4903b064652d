"""Whatever a person pastes, as a game: a record, moves, a position, a name or a drawing."""

from typing import Literal, NamedTuple

from marblegym.envs.core.actions import refuse_finished
from marblegym.envs.core.arrays import Games
from marblegym.envs.core.registry import DEFAULT_GAME, known_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import options_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import tidy
from marblegym.envs.text.history import History
from marblegym.envs.text.lines import is_prose
from marblegym.envs.text.meant import claims, interpret
from marblegym.envs.text.notices import collected_notices, notices_if_read
from marblegym.envs.text.positions import make_rules
from marblegym.envs.text.record_lines import is_plainly_a_game, sort_lines
from marblegym.envs.text.records import MAX_RECORD_BYTES, GameRecord, build_record

_SOURCE = "the text"
Kind = Literal["record", "moves", "position", "board"]


class Reading(NamedTuple):
    kind: Kind
    record: GameRecord
    notices: list[str]  # skipped lines and warnings


def _as_game(text: str, setting: History) -> tuple[Kind, GameRecord]:
    found = sort_lines(text, _SOURCE)
    return "record" if found.is_record else "moves", build_record(found, _SOURCE, {}, setting)


def _as_picture(text: str, rules: Rules) -> tuple[Kind, GameRecord]:
    text = tidy(text, _SOURCE)
    claimants = [game for game in known_games().values() if claims(game, text)]
    meant = sorted(claimants, key=lambda game: game is not type(rules)) or [
        type(rules),
        known_games()[DEFAULT_GAME],
    ]
    errors = []
    for game in dict.fromkeys(meant):
        try:
            with notices_if_read():
                fitting, games = interpret(rules if type(rules) is game else make_rules(game.name, {}), text)
                refuse_finished(fitting, fitting.start if games is None else games)
                return "board" if games is None else "position", GameRecord(History(fitting, games))
        except UsageError as error:
            errors.append(error)
    if len(text.split()) > 1 and all(is_prose(line) and "/" not in line for line in text.split("\n") if line):
        raise UsageError(f"{_SOURCE} holds no moves, no position and no drawing")
    raise errors[0 if claimants else -1]


def _declares_a_game(text: str) -> bool:
    """Such a text may hold what looks like moves."""
    return any(
        game.notation_type.claims(text, "")
        and any(option.declared for option in options_of(game.settings_type).values())
        for game in known_games().values()
    )


def read_game(text: str, rules: Rules | None = None, start: Games | None = None) -> Reading:
    """Bare moves are played under `rules` from `start`, and a position that fits `rules` keeps them.

    A position of another built-in board or of another game brings its own rules, and so does a record.
    """
    if len(text) > MAX_RECORD_BYTES:
        raise UsageError(f"{_SOURCE} is longer than {MAX_RECORD_BYTES:,} characters")
    if not text.strip():
        raise UsageError(f"{_SOURCE} is empty")
    rules = rules or make_rules(DEFAULT_GAME, {})
    with collected_notices() as notices:
        try:
            with notices_if_read():
                kind, record = _as_game(text, History(rules, start))
        except UsageError:
            if is_plainly_a_game(text) and not _declares_a_game(text):
                raise
            kind, record = _as_picture(text, rules)
    return Reading(kind, record, notices)
