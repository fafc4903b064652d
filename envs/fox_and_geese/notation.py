"""Fox and Geese in words: positions and moves both ways, and the state of play."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from marblegym.envs.core.arrays import Games, State, per_game
from marblegym.envs.core.boards import CROSS33
from marblegym.envs.core.notation import (
    Notation,
    bitboards_of,
    count_by_row,
    draws_a_fox,
    listed,
    turn_limit_rule,
    upside_down,
)
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.encoding import MAX_CAPTURED
from marblegym.envs.fox_and_geese.settings import LAYOUTS
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES, one_of, quote, tidy_move, unknown, whole_number

if TYPE_CHECKING:
    from marblegym.envs.fox_and_geese.rules import FoxAndGeese

_BIT_OF_HOLE = 1 << t.SQUARE_OF_HOLE
_HOLE_OF_BIT = {bit: hole for hole, bit in enumerate(_BIT_OF_HOLE.tolist())}
# For each row: its first square, and its symbols for every byte of the flock from that square on.
_FLOCK_ROWS = [
    (int(t.SQUARE_OF_HOLE[holes[0]]), [f"{byte:08b}"[::-1][: len(holes)] for byte in range(256)])
    for holes in CROSS33.rows
]
_WRITTEN_FIELDS = ("flock", "egg", "fox", "phase", "captured", "last_step", "shuttles", "turns", "ending")
_STEP_NAMES = [step.written(CROSS33) for step in t.STEPS]
_MID_TURN = {"huff": t.HUFF, "chain": t.CHAIN}
_MID_TURN_WORDS = {phase: word for word, phase in _MID_TURN.items()}
_ENDINGS: dict[str | None, str] = {
    "nest_robbed": "the fox robbed the nest",
    "fox_trapped": "the fox is trapped",
    "geese_captured": "twelve geese are captured",
    "escaped": "the flock escaped with the egg",
    "geese_blocked": "the flock cannot move",
    "turn_limit": "the turn limit is reached",
    "illegal_action": "an illegal action forfeited the game",
}
_PHASES = ("Geese to move", "Fox to move", "Geese may add a goose", "Fox may capture again")
_CAPTION = re.compile(rf"({'|'.join(_PHASES)}), (\d+)(?: of \d+)? captured( \(last: \S+\))?", re.IGNORECASE)
_WORD = rf"[^\s#{QUOTES}]"
# The side, then its fields: all the rest of that line, and whatever is plainly a field on the next ones.
_FIELDS = rf"\s+\d{_WORD}*(?:[ \t]+{_WORD}+|\s+(?:chain|huff|robbed|no_egg|(?:turns|\w+_last)={_WORD}+))*"
_STATUS = re.compile(rf"(?<!and )(?<!= )(?<!=)(?:geese|fox)(?:{_FIELDS}|(?=\s*\Z))", re.IGNORECASE)


def squares_of(pieces: str, symbol: str) -> int:
    return int(bitboards_of([pieces], symbol, _BIT_OF_HOLE)[0])


def pieces_of(game: State) -> str:
    flock = int(game["flock"])
    digits = "".join([by_byte[flock >> first & 0xFF] for first, by_byte in _FLOCK_ROWS])
    pieces = digits.replace("0", ".").replace("1", "G")
    for symbol, bit in (("E", game["egg"]), ("F", game["fox"])):
        if bit:
            hole = _HOLE_OF_BIT[bit]
            pieces = f"{pieces[:hole]}{symbol}{pieces[hole + 1 :]}"
    return pieces


@functools.lru_cache(maxsize=1024)  # more than there are in our own spelling
def _parse_last_step(field: str) -> tuple[int, int, int]:
    """The side, its last step, and how often it has shuttled."""
    match = re.fullmatch(r"(geese|fox)_last=(.+):([123])", field)
    if not match:
        raise UsageError(
            f"unknown field {quote(field)} in the position; the optional ones look like chain, huff, "
            "geese_last=a3-b3:2, fox_last=d4-d5:1 and turns=12"
        )
    side, step, count = t.SIDES.index(match[1]), tidy_move(match[2]), int(match[3])
    if step not in _STEP_NAMES:
        raise UsageError(f"in {quote(field)}, {quote(step)} is not a step")
    action = _STEP_NAMES.index(step)
    shift = int(t.TARGET[action]) - int(t.ORIGIN[action])
    if side == t.GEESE and (shift == -8 or (shift == 8 and count > 1)):
        raise UsageError(f"{field!r} is impossible: the flock never steps up")
    return side, action, count


def _parse_field(game: dict[str, Any], pieces: str, field: str) -> None:
    name, _, value = field.partition("=")
    if name == "turns" and value.isdecimal() and len(value) <= 9:
        game["turns"] = int(value)
    elif field in _MID_TURN:
        if (side := t.SIDE_OF_PHASE[_MID_TURN[field]]) != t.SIDE_OF_PHASE[game["phase"]]:
            raise UsageError(f"{field!r} needs the {t.SIDES[side]} to act")
        game["phase"] = _MID_TURN[field]
    else:
        side, action, count = _parse_last_step(field)
        if side == t.FOX and t.STEPS[action].target != pieces.index("F"):
            raise UsageError(f"{field!r} does not end where the fox stands")
        game["last_step"][side], game["shuttles"][side] = action, count


def _parse_status(pieces: str, status: list[str], nest_egg: bool) -> dict[str, Any]:
    """The fields of a game that its words of status give."""
    if not status:
        raise UsageError("after its rows, a position needs the side to act and the captures, like 'geese 0'")
    side, *fields = status
    robbed = nest_egg and "E" not in pieces and _may_be_robbed(status)
    _check_pieces(pieces, nest_egg and not robbed)
    if not fields or not fields[0].isdecimal() or len(fields[0]) > 100:
        raise UsageError(f"after {side!r}, a position needs the number of geese captured")
    game = {
        "phase": t.SIDES.index(one_of("side", side, t.SIDES)),
        "captured": whole_number("the number of geese captured", int(fields[0]), 0, MAX_CAPTURED),
        "ending": t.NEST_ROBBED if robbed else t.PLAYING,
        "last_step": [0, 0],
        "shuttles": [0, 0],
        "turns": 0,
    }
    settled = {"robbed": robbed, "no_egg": not nest_egg}
    for field in fields[1:]:
        if not settled.get(field):
            _parse_field(game, pieces, field)
    return game


def _may_be_robbed(status: list[str]) -> bool:
    """Whether the game is under way, and the fox's last action was no step. Only then may the egg be gone."""
    names = {word.partition("=")[0] for word in status}
    return status[0] == "fox" and not names & {"fox_last", "no_egg"} and bool(names & {"turns", "robbed"})


def _check_pieces(pieces: str, has_egg: bool) -> None:
    if pieces.count("F") != 1:
        raise UsageError(f"the position needs exactly one fox (F), not {pieces.count('F')}")
    if has_egg and pieces.count("E") != 1:
        plain = "" if "E" in pieces else "; nest_egg=false plays without one"
        raise UsageError(f"the position needs exactly one egg (E), not {pieces.count('E')}{plain}")


def _with_pieces(pieces: Sequence[str], nest_egg: bool) -> Games:
    """Games with these pieces, and every other field zero. In the plain game, an egg is one more goose."""
    geese, eggs, foxes = (bitboards_of(pieces, symbol, _BIT_OF_HOLE) for symbol in "GEF")
    games = np.zeros(len(pieces), t.GAME)
    games["flock"], games["fox"] = geese | eggs, foxes
    games["egg"] = eggs if nest_egg else 0
    games["last_action"] = -1
    return games


def parse_layout(text: str, nest_egg: bool) -> Games:
    """A layout may be named, or written as the position that it starts."""
    rows, *status = LAYOUTS.get(text, text).split(" ")
    if status not in ([], ["geese", "0"]):
        raise UsageError(f"a layout starts with 'geese 0', not {quote(' '.join(status))}")
    if (pieces := CROSS33.parse_rows(rows, FoxAndGeeseNotation.symbols)) is None:
        raise UsageError(unknown("layout", text, LAYOUTS))
    _check_pieces(pieces, nest_egg)
    return _with_pieces([pieces], nest_egg)


class FoxAndGeeseNotation(Notation):
    rules: "FoxAndGeese"
    symbols = "G.FE"
    symbol_words: ClassVar = {"goose": "G", "geese": "G", "egg": "E", "fox": "F"}

    def pieces(self, game: State) -> str:
        return pieces_of(game)

    def status(self, game: State) -> list[str]:
        """Fields that have their starting value are left out."""
        phase = game["phase"]
        fields = [t.SIDES[t.SIDE_OF_PHASE[phase]], str(game["captured"])]
        if phase in _MID_TURN_WORDS:
            fields.append(_MID_TURN_WORDS[phase])
        for side, name in enumerate(t.SIDES):
            if count := game["shuttles"][side]:
                fields.append(f"{name}_last={_STEP_NAMES[game['last_step'][side]]}:{count}")
        if game["turns"]:
            fields.append(f"turns={game['turns']}")
        elif game["ending"] == t.NEST_ROBBED:
            fields.append("robbed")
        if not self.rules.nest_egg and _may_be_robbed(fields):
            fields.append("no_egg")
        return fields

    def format_positions(self, games: Games) -> list[str]:
        """Python's own numbers are several times quicker to work with than NumPy's."""
        plain_games = per_game({field: games[field] for field in _WRITTEN_FIELDS})
        return [self.format_position(game) for game in plain_games]

    def position(self, pieces: str, status: list[str]) -> Games:
        return self.positions([pieces], [status])

    def positions(self, pieces: Sequence[str], statuses: Sequence[list[str]]) -> Games:
        nest_egg = self.rules.nest_egg
        parsed = [_parse_status(own, status, nest_egg) for own, status in zip(pieces, statuses, strict=True)]
        games = _with_pieces(pieces, nest_egg)
        for field in parsed[0]:
            games[field] = [game[field] for game in parsed]
        return self.rules.judged(games)

    def parse_move(self, move: str) -> list[int]:
        if move in self.move_names:
            return [self.move_names.index(move)]
        if not re.fullmatch(r"\+[a-z]\d+|[a-z]\d+([-x]?[a-z]\d+)+", move):
            raise UsageError(f"{quote(move)} is not a move; write one like c3-c4, d4xd2, +c1 or pass")
        holes = [CROSS33.hole(name) for name in re.findall(r"[-x+]??([a-z]\d+)", move)]
        if len(holes) == 1:
            cause = f"{move[1:]} is not a home hole" if self.rules.huffing else "huffing is off"
            raise UsageError(f"no goose can be added on {move[1:]}: {cause}")
        actions = []
        for origin, target in itertools.pairwise(holes):
            action = int(t.ACTION_BETWEEN[t.SQUARE_OF_HOLE[origin], t.SQUARE_OF_HOLE[target]])
            if action == t.PASS or (action < t.FIRST_CAPTURE and ("x" in move or len(holes) > 2)):
                raise UsageError(
                    f"{move} is neither a step to the next hole in a row or column nor a capture over one"
                )
            actions.append(action)
        return actions

    def how_to_play(self) -> list[str]:
        has_egg = self.rules.nest_egg
        homes = [name.removeprefix("+") for name in self.move_names[t.FIRST_ADDITION :]]
        flock = "the geese (G) and their egg (E)" if has_egg else "the geese (G)"
        piece = "goose or the egg" if has_egg else "goose"
        paragraphs = [
            f"This is Fox and Geese: the fox (F) plays against {flock}. An empty hole is a dot. "
            "The geese begin, and the sides take turns.",
            f"One {piece} steps down, left or right to a neighbouring empty hole, as in c3-c4. "
            "It never steps up or diagonally, and never jumps.",
            f"The fox steps up, down, left or right to a neighbouring empty hole. Or it captures: it jumps "
            f"over a neighbouring {piece} into the empty hole directly beyond, diagonally too, as in d4xd2. "
            "While it can capture again, it acts again: it captures, or stops with pass.",
        ]
        if homes:
            paragraphs.append(
                "Huffing: if the fox steps or passes while it could capture, the geese may add a goose on an "
                f"empty home hole, as in +{homes[0]}, or decline with pass. Then they move as usual. "
                f"The home holes are {listed(homes)}."
            )
        paragraphs.append(
            "Shuttling: after three steps in a row back and forth between two holes, a side may not make "
            "the fourth, unless it has no other move."
        )
        geese_win = "The geese win when the fox has no move."
        fox_wins = (
            f"The fox wins when the geese have no move, or when it has captured {t.CAPTURES_TO_WIN} geese "
            "and they fail to trap it with one last turn."
        )
        if has_egg:
            geese_win += " They also win when five geese and the egg fill rows 6 and 7, the egg in row 7."
            fox_wins += " It wins at once by capturing the egg."
        return [*paragraphs, geese_win, fox_wins, turn_limit_rule(self.rules.max_cycles)]

    def caption(self, game: State) -> str:
        if not game["ending"]:
            of_all = f" of {t.CAPTURES_TO_WIN}" if game["captured"] <= t.CAPTURES_TO_WIN else ""
            return f"{_PHASES[game['phase']]}, {game['captured']}{of_all} captured"
        verdict = {"fox": "Fox wins", "geese": "Geese win", None: "No winner"}[
            self.rules.result(game)["winner"]
        ]
        return f"{verdict}: {_ENDINGS[t.REASONS[game['ending']]]}"

    def event(self, action: int) -> str | None:
        if action <= t.PASS:
            return None
        hole = self.move_names[action][1:]
        return f"The fox was huffed: the geese added a goose on {hole}. It had passed up a capture."

    def notices(self, game: State) -> list[str]:
        found: list[str] = []
        if game["ending"]:
            return found
        if event := self.event(game["last_action"]):
            found.append(event)
        if game["phase"] == t.CHAIN:
            can_huff = self.rules.huffing and game["home"] & ~(game["flock"] | game["fox"])
            price = ", which lets the geese add a goose" if can_huff else ""
            found.append(f"Chain: the fox may capture again, or stop with a pass{price}.")
        elif game["phase"] == t.HUFF:
            found.append(
                "Huff: the fox passed up a capture, so the geese may add a goose on an empty home hole, "
                "or pass. Then they move as usual."
            )
        if (banned := self.rules.banned_step(game)) is not None:
            found.append(
                f"Shuttling: after three steps between two holes, {self.move_names[banned]} is banned."
            )
        if game["captured"] >= t.CAPTURES_TO_WIN and t.SIDE_OF_PHASE[game["phase"]] == t.GEESE:
            found.append(
                "Last turn: twelve geese are captured, and only trapping the fox now saves the flock."
            )
        return found

    def why_illegal(self, game: State, action: int) -> str:
        pieces, names, phase = pieces_of(game), CROSS33.names, game["phase"]
        origin, over, target = self.rules.moves[action]
        side = t.SIDE_OF_PHASE[phase]
        if target is None:
            return "one may pass only to stop a chain or to waive a huff"
        if origin is None and phase != t.HUFF:
            return "a goose may be added only after the fox has passed up a capture"
        if origin is not None:
            if phase == t.HUFF:
                return "the geese must first add a goose or pass"
            if pieces[origin] not in ("GE", "F")[side]:
                whose = "the fox is to move, and it is not" if side else "the geese move, and none is"
                return f"{whose} on {names[origin]}"
            if phase == t.FLOCK_MOVES and over is not None:
                return "the flock never jumps"
            if phase == t.FLOCK_MOVES and CROSS33.cells[target][0] < CROSS33.cells[origin][0]:
                return "the flock never steps backwards"
            if phase == t.CHAIN and over is None:
                return "after a capture the fox must capture again or pass"
            if over is not None and pieces[over] == ".":
                return f"there is nothing on {names[over]} to capture"
        if pieces[target] != ".":
            return f"{names[target]} is not empty"
        return "it would be the fourth step in a row between the same two holes"

    @staticmethod
    def find_status(text: str) -> tuple[re.Match[str], list[str]] | None:
        if caption := _CAPTION.search(text):
            phase = [words.lower() for words in _PHASES].index(" ".join(caption[1].lower().split()))
            mid_turn = [word for word, other in _MID_TURN.items() if other == phase]
            return caption, [t.SIDES[t.SIDE_OF_PHASE[phase]], caption[2], *mid_turn]
        sides = list(_STATUS.finditer(text))
        return (sides[-1], sides[-1][0].lower().split()) if sides else None

    @staticmethod
    def claims(text: str, rows: str) -> bool:
        return draws_a_fox(text, rows)

    def refuse_doubtful(self, pieces: str, status: list[str]) -> None:
        """A game under way may well have the flock at the bottom."""
        rows = CROSS33.format_rows(pieces)
        flock = count_by_row(rows, "GE")
        is_unplayed = status[1:2] in ([], ["0"]) and "turns=" not in "".join(status)
        has_arrived = not sum(flock[:2]) and sum(flock[4:]) >= t.CAPTURES_TO_WIN
        if is_unplayed and has_arrived:
            raise upside_down(rows)

    @staticmethod
    def refuse_doubtful_layout(pieces: str) -> None:
        rows = CROSS33.format_rows(pieces)
        flock = count_by_row(rows, "GE")
        if sum(flock[4:]) > sum(flock[:3]):
            raise upside_down(rows)
