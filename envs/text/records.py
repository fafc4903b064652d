"""Game records: one text format for every game. docs/reading.md describes it."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marblegym.envs.core.actions import refuse_finished
from marblegym.envs.core.arrays import Games
from marblegym.envs.core.registry import DEFAULT_GAME, find_game, known_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import format_setting, options_of, parse_setting
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.terminal import printable
from marblegym.envs.text.headers import note_names
from marblegym.envs.text.history import History
from marblegym.envs.text.lines import report_skipped
from marblegym.envs.text.meant import claims, interpret
from marblegym.envs.text.move_lists import play_list, refuse_hidden_moves, without_titles
from marblegym.envs.text.notices import collected_notices, notices_if_read
from marblegym.envs.text.positions import make_rules, pieces_in, read_position, read_unfinished, split_status
from marblegym.envs.text.record_lines import FORMAT_VERSION, Picture, Sorted, sort_lines

MAX_RECORD_BYTES, _LONGEST_NOTE = 1_000_000, 1000


@dataclass
class GameRecord:
    game: History
    notes: dict[str, str] = field(default_factory=dict)  # who played, and the cause of a forfeit


def format_record(record: GameRecord) -> str:
    game = record.game
    headers = {"game": game.rules.name, **game.rules.settings, "start": game.start_position, **record.notes}
    headers["result"] = game.caption()
    lines = [f"marblegym record {FORMAT_VERSION}"]
    for name, value in headers.items():
        text = printable(" ".join(format_setting(value).split()))
        lines.append(f"{name}: {text[:_LONGEST_NOTE] if name in record.notes else text}")
    return "\n".join([*lines, "", *(f"{n}. {move}" for n, move in enumerate(game.written_moves(), 1)), ""])


def _game_meant(found: Sorted, settings: Mapping[str, Any], setting: History | None) -> type[Rules]:
    if "game" in found.headers:
        return find_game(re.sub(r"[\s-]+", "_", found.headers["game"].lower()))
    shown = [settings.get("start", ""), *(f"{picture.text}\n{picture.caption}" for picture in found.pictures)]
    meant = [game for game in known_games().values() if any(claims(game, text) for text in shown)]
    meant += [type(setting.rules)] if setting and not found.is_record else []
    meant += [known_games()[DEFAULT_GAME], *known_games().values()]
    fitting = (game for game in meant if settings.keys() - {"start"} <= options_of(game.settings_type).keys())
    return next(fitting, meant[0])


def _beginning(found: Sorted, defaults: Mapping[str, Any], setting: History | None) -> tuple[Rules, Games]:
    """The rules and the start. A picture that gives one of them is taken out of `found`."""
    written = {
        name: text for name, text in found.headers.items() if name not in ("game", "result", *note_names())
    }
    first_move = next((move.line.number for move in found.moves if move.text), float("inf"))
    above = [picture for picture in found.pictures if picture.lines[0].number <= first_move]
    for name in [name for name, text in written.items() if not text][: len(above)]:  # drawn below its header
        found.pictures.remove(picture := above.pop(0))
        written[name] = picture.text
    game = _game_meant(found, {**defaults, **written}, setting)
    options = options_of(game.settings_type)
    settings = {
        **defaults,
        **{name: parse_setting(options.get(name), text) for name, text in written.items()},
    }
    start = settings.get("start") if "start" in options else settings.pop("start", None)
    if setting and type(setting.rules) is game and not settings and not found.is_record:
        rules, games = setting.rules, setting.states[0]
    else:
        rules = make_rules(game.name, settings)
        games = rules.start
    if start is not None:
        return rules, rules.start if "start" in options else read_unfinished(rules, start)
    if not above:
        return rules, games
    found.pictures.remove(picture := above[0])
    try:
        text = picture.text
        if claims(type(rules), picture.caption):  # it says who acts
            text += f"\n{picture.caption}"
            found.skipped = [line for line in found.skipped if not picture.caption.startswith(line.text)]
        # Where the text states no board, its picture may.
        fixed = any(options[name].role == "board" for name in settings)
        other, drawn = (rules, read_position(rules, text)) if fixed else interpret(rules, text)
        if other is not rules and settings:
            other = make_rules(game.name, {**other.settings, **settings})
        refuse_finished(other, games := other.start if drawn is None else drawn)
    except UsageError as error:
        raise UsageError(f"the start drawn from {picture.lines[0].place} on: {error}") from None
    return other, games


def _check_picture(picture: Picture, game: History, played: dict[int, int], source: str) -> None:
    """A picture among the moves adds nothing, as long as it shows the game as it stands there."""
    count = max((count for line, count in played.items() if line < picture.lines[0].number), default=0)
    rules, shown = game.rules, None
    with collected_notices(), contextlib.suppress(UsageError):
        rows = split_status(rules.notation_type, picture.text)[0]
        shown = pieces_in(rules.board, rules.notation_type, rows, {}, "position")
    if shown != rules.notation.pieces(game.states[count][0]):
        raise UsageError(
            f"{source}, {picture.lines[0].place}: this is neither a move nor the position that the game has "
            f"reached, {rules.notation.format_position(game.states[count][0])}"
        )


def build_record(
    found: Sorted, source: str, defaults: Mapping[str, Any], setting: History | None
) -> GameRecord:
    if not found.has_moves and not found.is_record:
        raise UsageError(f"{source} holds no moves; write them like d2-d4")
    if defaults and found.is_record:
        raise UsageError(f"{source} names its own board and start, so it takes no options for them")
    try:
        rules, start = _beginning(found, defaults, setting)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    moves, titles = without_titles(rules, found.moves)
    refuse_hidden_moves(rules, found.skipped, moves, source)
    game, played = play_list(rules, start, moves, source)
    for picture in found.pictures:
        _check_picture(picture, game, played, source)
    report_skipped(sorted([*found.skipped, *titles]), source)
    return GameRecord(game, {name: found.headers[name] for name in note_names() if name in found.headers})


def parse_record(
    text: str,
    source: str = "the record",
    defaults: Mapping[str, Any] | None = None,
    setting: History | None = None,
) -> GameRecord:
    """Read and check a record, or a bare list of moves.

    Such a list is played under the options in `defaults`, or else from the start of the game `setting`.
    """
    with notices_if_read():
        return build_record(sort_lines(text, source), source, defaults or {}, setting)


def read_record(
    path: PathLike, defaults: Mapping[str, Any] | None = None, setting: History | None = None
) -> GameRecord:
    return parse_record(read_text(path, MAX_RECORD_BYTES), str(path), defaults, setting)
