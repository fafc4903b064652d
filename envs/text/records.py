"""Game records: one text format for every game. docs/reading.md describes it."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marblegym.envs.core.settings import format_setting
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike, read_text
from marblegym.envs.support.terminal import printable
from marblegym.envs.support.text import quote
from marblegym.envs.text.history import History
from marblegym.envs.text.lines import skip_titles
from marblegym.envs.text.meant import Meant, interpret
from marblegym.envs.text.move_lists import play_list, sort_moves
from marblegym.envs.text.notices import collected_notices, notices_if_read
from marblegym.envs.text.positions import make_rules, pieces_in, read_unfinished, split_status
from marblegym.envs.text.record_lines import FORMAT_VERSION, Sorted, note_names, sort_lines

MAX_RECORD_BYTES, _LONGEST_NOTE = 1_000_000, 1000
_RESULT_WORDS = {"left", "move", "win", "winner", "again", "may", "perfect", "excellent", "good"}


@dataclass
class GameRecord:
    game: History
    notes: dict[str, str] = field(default_factory=dict)  # who played, a puzzle's task, the cause of a forfeit


def format_record(record: GameRecord) -> str:
    game = record.game
    headers = {"game": game.rules.name, **game.rules.settings, "start": game.start_position, **record.notes}
    headers["result"] = game.caption()
    lines = [f"marblegym record {FORMAT_VERSION}"]
    for name, value in headers.items():
        text = printable(" ".join(format_setting(value).split()))
        lines.append(f"{name}: {text[:_LONGEST_NOTE] if name in record.notes else text}")
    return "\n".join([*lines, "", *(f"{n}. {move}" for n, move in enumerate(game.written_moves(), 1)), ""])


def beginning(meant: Meant) -> History:
    rules = make_rules(meant.game.name, meant.settings)
    return History(rules, None if meant.position is None else read_unfinished(rules, meant.position))


def _check(game: History, played: dict[int, int], found: Sorted, source: str) -> None:
    """A picture among the moves, and the result, add nothing as long as they agree with the moves."""
    notation = game.rules.notation
    for picture in found.later_pictures:
        state = game.states[max((n for line, n in played.items() if line < picture[0].number), default=0)][0]
        with collected_notices(), contextlib.suppress(UsageError):
            rows = split_status(type(notation), "\n".join(line.text for line in picture))[0]
            if pieces_in(game.rules.board, type(notation), rows, {}, "position", ()) == notation.pieces(
                state
            ):
                continue
        raise UsageError(
            f"{source}, {picture[0].place}: this is neither a move nor the position that the game has "
            f"reached, {notation.format_position(state)}"
        )
    # The count of moves is left out, because a start does not say how many went before it.
    texts = (result := found.headers.get("result", "")), game.caption()
    said, true = (set(re.findall(r"\w+", re.sub(r", \d+ moves?|s\b", "", own.lower()))) for own in texts)
    if said & _RESULT_WORDS and not (said <= true or true <= said):
        raise UsageError(
            f"{source} may be cut short: its result is {quote(result)}, but its moves end in "
            f"{game.caption()!r}; to open it as it is, delete the result's line"
        )


def build_record(
    found: Sorted, source: str, defaults: Mapping[str, Any], shown: History | None
) -> GameRecord:
    """Bare moves are played from the start of the game `shown`, or else from a usual one that they fit."""
    if defaults and found.is_record:
        raise UsageError(f"{source} names its own board and start, so it takes no options for them")
    current = [shown.rules] if shown and not found.is_record else []
    try:
        starts = [beginning(meant := interpret(found.headers, found.picture, dict(defaults), current))]
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    if shown and meant == Meant(type(shown.rules), {}, None) and current:
        own = {
            name: shown.rules.settings[name] for name in ("board", "lattice") if name in shown.rules.settings
        }
        with contextlib.suppress(UsageError):
            starts.insert(0, beginning(Meant(meant.game, own, None)))
        starts = [History(shown.rules, shown.states[0]), History(shown.rules), *starts]
    moves, titles = sort_moves(starts[0].rules, found.others, source)
    if not moves and not found.is_record:
        raise UsageError(f"{source} holds no moves; write them like d2-d4")
    game, played = play_list(starts, moves, source)
    _check(game, played, found, source)
    pieces, names = game.rules.notation.pieces(game.states[0][0]), game.rules.board.names
    harmless = {game.rules.settings.get("goal"), pieces.count(".") == 1 and names[pieces.index(".")]}
    skip_titles(titles, source, set(names) - harmless)
    return GameRecord(game, {name: found.headers[name] for name in note_names() if name in found.headers})


def parse_record(
    text: str,
    source: str = "the record",
    defaults: Mapping[str, Any] | None = None,
    setting: History | None = None,
) -> GameRecord:
    """A record, or bare moves under the options in `defaults` or else from the start of `setting`."""
    with notices_if_read():
        return build_record(sort_lines(text, source, may_lack_moves=False), source, defaults or {}, setting)


def read_record(
    path: PathLike, defaults: Mapping[str, Any] | None = None, setting: History | None = None
) -> GameRecord:
    return parse_record(read_text(path, MAX_RECORD_BYTES), str(path), defaults, setting)
