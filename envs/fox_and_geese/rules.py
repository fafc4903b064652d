"""Fox and Geese under one variation: its settings, its notation, and its `Rules` around the kernels.

A position is written as its rows, the side to act, the number of geese captured, and then the fields that
differ from the start's: `chain` or `huff`, each side's last step, and `turns`.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, TypedDict, Unpack

import numpy as np

from marblegym.envs.core.arrays import (
    Actions,
    Array,
    GameArray,
    GameRow,
    Keys,
    Masks,
    Observations,
    Players,
    Rows,
    Seeds,
    copy_games,
    per_game,
    place_words,
)
from marblegym.envs.core.boards import CROSS33, Move
from marblegym.envs.core.rules import (
    MAX_CYCLES,
    Notation,
    Rules,
    Symmetry,
    bitboards_of,
    count_by_row,
    draws_a_fox,
    images_of,
    listed,
    refuse_finished,
    symmetry_of,
    turn_limit_rule,
    upside_down,
)
from marblegym.envs.core.settings import Option, options_of, with_defaults
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.kernels import MAX_CAPTURED
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import QUOTES, flag, one_of, quote, tidy_move, unknown, whole_number

STANDARD_LAYOUT = "GEG/GGG/GGGGGGG/G..F..G/G.....G/.../..."
LAYOUTS = {
    "standard": STANDARD_LAYOUT,
    "flock13": "GEG/GGG/GGGGGGG/...F.../......./.../...",
    "flock12": "G.G/GEG/GGGGGGG/...F.../......./.../...",
}

_REASONS = np.array(kernels.REASONS, object)
_WINNERS = np.array([*kernels.SIDES, None], object)  # NOBODY is -1
_BIT_OF_HOLE = 1 << kernels.SQUARE_OF_HOLE
_HOLE_OF_BIT = {bit: hole for hole, bit in enumerate(_BIT_OF_HOLE.tolist())}
# For each row: its first square, and its symbols for every byte of the flock from that square on.
_FLOCK_ROWS = [
    (int(kernels.SQUARE_OF_HOLE[holes[0]]), [f"{byte:08b}"[::-1][: len(holes)] for byte in range(256)])
    for holes in CROSS33.rows
]
_WRITTEN_FIELDS = ("flock", "egg", "fox", "phase", "captured", "last_step", "shuttles", "turns", "ending")
_STEP_NAMES = [step.written(CROSS33) for step in kernels.STEPS]
_MID_TURN = {"huff": kernels.HUFF, "chain": kernels.CHAIN}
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
_RESULTS = {"fox": "Fox wins", "geese": "Geese win", None: "No winner"}

# For finding the status in what people paste: a diagram's caption, or the words after a position's rows.
_CAPTION = re.compile(rf"({'|'.join(_PHASES)}), (\d+)(?: of \d+)? captured( \(last: \S+\))?", re.IGNORECASE)
_WORD = rf"[^\s#{QUOTES}]"
# The side, then its fields: all the rest of that line, and whatever is plainly a field on the next ones.
_FIELDS = rf"\s+\d{_WORD}*(?:[ \t]+{_WORD}+|\s+(?:chain|huff|robbed|no_egg|(?:turns|\w+_last)={_WORD}+))*"
_STATUS = re.compile(rf"(?<!and )(?<!= )(?<!=)(?:geese|fox)(?:{_FIELDS}|(?=\s*\Z))", re.IGNORECASE)


class FoxAndGeeseSettings(TypedDict, total=False):
    layout: Annotated[
        str,
        Option(
            STANDARD_LAYOUT,
            '"flock13", "flock12", or the rows of a start, whose geese mark the home holes',
            "rule",
            "layout",
            LAYOUTS,
        ),
    ]
    nest_egg: Annotated[bool, Option(True, "False makes the egg one more goose")]
    huffing: Annotated[bool, Option(True, "False lets the fox pass up captures freely")]
    max_cycles: Annotated[int, Option(300, "turns of each side before a truncation", "limit")]


# Reading and writing positions


def squares_of(pieces: str, symbol: str) -> int:
    return int(bitboards_of([pieces], symbol, _BIT_OF_HOLE)[0])


def pieces_of(game: GameRow) -> str:
    flock = int(game["flock"])
    digits = "".join([by_byte[flock >> first & 0xFF] for first, by_byte in _FLOCK_ROWS])
    pieces = digits.replace("0", ".").replace("1", "G")
    for symbol, bit in (("E", game["egg"]), ("F", game["fox"])):
        if bit:
            hole = _HOLE_OF_BIT[bit]
            pieces = f"{pieces[:hole]}{symbol}{pieces[hole + 1 :]}"
    return pieces


def parse_layout(text: str, nest_egg: bool) -> GameArray:
    """A layout may be named, or written as the position that it starts."""
    rows, *status = LAYOUTS.get(text, text).split(" ")
    if status not in ([], ["geese", "0"]):
        raise UsageError(f"a layout starts with 'geese 0', not {quote(' '.join(status))}")
    pieces = CROSS33.parse_rows(rows, FoxAndGeeseNotation.symbols)
    if pieces is None:
        raise UsageError(unknown("layout", text, LAYOUTS))
    _check_pieces(pieces, nest_egg)
    return _with_pieces([pieces], nest_egg)


def _with_pieces(pieces: Sequence[str], nest_egg: bool) -> GameArray:
    """Games with these pieces, and every other field zero. In the plain game, an egg is one more goose."""
    geese, eggs, foxes = (bitboards_of(pieces, symbol, _BIT_OF_HOLE) for symbol in "GEF")
    games = np.zeros(len(pieces), kernels.GAME)
    games["flock"] = geese | eggs
    games["fox"] = foxes
    games["egg"] = eggs if nest_egg else 0
    games["last_action"] = -1
    return games


def _check_pieces(pieces: str, has_egg: bool) -> None:
    if pieces.count("F") != 1:
        raise UsageError(f"the position needs exactly one fox (F), not {pieces.count('F')}")
    if has_egg and pieces.count("E") != 1:
        plain = "" if "E" in pieces else "; nest_egg=false plays without one"
        raise UsageError(f"the position needs exactly one egg (E), not {pieces.count('E')}{plain}")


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
        "phase": kernels.SIDES.index(one_of("side", side, kernels.SIDES)),
        "captured": whole_number("the number of geese captured", int(fields[0]), 0, MAX_CAPTURED),
        "ending": kernels.NEST_ROBBED if robbed else kernels.PLAYING,
        "last_step": [0, 0],
        "shuttles": [0, 0],
        "turns": 0,
    }
    already_known = {"robbed": robbed, "no_egg": not nest_egg}
    for field in fields[1:]:
        if not already_known.get(field):
            _parse_field(game, pieces, field)
    return game


def _may_be_robbed(status: list[str]) -> bool:
    """Whether the game is under way, and the fox's last action was no step. Only then may the egg be gone."""
    names = {word.partition("=")[0] for word in status}
    if status[0] != "fox" or "fox_last" in names or "no_egg" in names:
        return False
    return "turns" in names or "robbed" in names


def _parse_field(game: dict[str, Any], pieces: str, field: str) -> None:
    """Put one optional field into `game`."""
    name, _, value = field.partition("=")
    if name == "turns" and value.isdecimal() and len(value) <= 9:  # so that it fits an int32
        game["turns"] = int(value)
    elif field in _MID_TURN:
        phase = _MID_TURN[field]
        side = kernels.SIDE_OF_PHASE[phase]
        if side != kernels.SIDE_OF_PHASE[game["phase"]]:
            raise UsageError(f"{field!r} needs the {kernels.SIDES[side]} to act")
        game["phase"] = phase
    else:
        side, action, count = _parse_last_step(field)
        if side == kernels.FOX and kernels.STEPS[action].target != pieces.index("F"):
            raise UsageError(f"{field!r} does not end where the fox stands")
        game["last_step"][side] = action
        game["shuttles"][side] = count


@functools.lru_cache(maxsize=1024)  # more than there are in our own spelling
def _parse_last_step(field: str) -> tuple[int, int, int]:
    """The side, its last step, and how often it has shuttled."""
    match = re.fullmatch(r"(geese|fox)_last=(.+):([123])", field)
    if not match:
        raise UsageError(
            f"unknown field {quote(field)} in the position; the optional ones look like chain, huff, "
            "geese_last=a3-b3:2, fox_last=d4-d5:1 and turns=12"
        )
    side = kernels.SIDES.index(match[1])
    step = tidy_move(match[2])
    count = int(match[3])
    if step not in _STEP_NAMES:
        raise UsageError(f"in {quote(field)}, {quote(step)} is not a step")
    action = _STEP_NAMES.index(step)
    shift = int(kernels.TARGET[action]) - int(kernels.ORIGIN[action])
    has_stepped_up = shift == -8 or (shift == 8 and count > 1)  # a shuttle went the other way before
    if side == kernels.GEESE and has_stepped_up:
        raise UsageError(f"{field!r} is impossible: the flock never steps up")
    return side, action, count


class FoxAndGeeseNotation(Notation):
    rules: "FoxAndGeese"
    symbols = "G.FE"
    symbol_words: ClassVar = {"goose": "G", "geese": "G", "egg": "E", "fox": "F"}

    def pieces(self, game: GameRow) -> str:
        return pieces_of(game)

    def status(self, game: GameRow) -> list[str]:
        """Fields that have their starting value are left out."""
        phase = game["phase"]
        fields = [kernels.SIDES[kernels.SIDE_OF_PHASE[phase]], str(game["captured"])]
        if phase in _MID_TURN_WORDS:
            fields.append(_MID_TURN_WORDS[phase])
        for side, name in enumerate(kernels.SIDES):
            count = game["shuttles"][side]
            if count:
                fields.append(f"{name}_last={_STEP_NAMES[game['last_step'][side]]}:{count}")
        if game["turns"]:
            fields.append(f"turns={game['turns']}")
        elif game["ending"] == kernels.NEST_ROBBED:
            fields.append("robbed")
        if not self.rules.nest_egg and _may_be_robbed(fields):
            fields.append("no_egg")
        return fields

    def format_positions(self, games: GameArray) -> list[str]:
        """Python's own numbers are several times quicker to work with than NumPy's."""
        plain_games = per_game({field: games[field] for field in _WRITTEN_FIELDS})
        return [self.format_position(game) for game in plain_games]

    def position(self, pieces: str, status: list[str]) -> GameArray:
        return self.positions([pieces], [status])

    def positions(self, pieces: Sequence[str], statuses: Sequence[list[str]]) -> GameArray:
        nest_egg = self.rules.nest_egg
        parsed = [_parse_status(own, status, nest_egg) for own, status in zip(pieces, statuses, strict=True)]
        games = _with_pieces(pieces, nest_egg)
        for field in parsed[0]:
            games[field] = [game[field] for game in parsed]
        return self.rules.with_endings(games)

    def parse_move(self, move: str) -> list[int]:
        if move in self.move_names:
            return [self.move_names.index(move)]
        if not re.fullmatch(r"\+[a-z]\d+|[a-z]\d+([-x]?[a-z]\d+)+", move):
            raise UsageError(f"{quote(move)} is not a move; write one like c3-c4, d4xd2, +c1 or pass")
        holes = [CROSS33.hole(name) for name in re.findall(r"[-x+]??([a-z]\d+)", move)]
        if len(holes) == 1:
            cause = f"{move[1:]} is not a home hole" if self.rules.huffing else "huffing is off"
            raise UsageError(f"no goose can be added on {move[1:]}: {cause}")
        must_capture = "x" in move or len(holes) > 2
        actions = []
        for origin, target in itertools.pairwise(holes):
            action = int(
                kernels.ACTION_BETWEEN[kernels.SQUARE_OF_HOLE[origin], kernels.SQUARE_OF_HOLE[target]]
            )
            if action == kernels.PASS or (action < kernels.FIRST_CAPTURE and must_capture):
                raise UsageError(
                    f"{move} is neither a step to the next hole in a row or column nor a capture over one"
                )
            actions.append(action)
        return actions

    def how_to_play(self) -> list[str]:
        has_egg = self.rules.nest_egg
        homes = [name.removeprefix("+") for name in self.move_names[kernels.FIRST_ADDITION :]]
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
            f"The fox wins when the geese have no move, or when it has captured {kernels.CAPTURES_TO_WIN} "
            "geese and they fail to trap it with one last turn."
        )
        if has_egg:
            geese_win += " They also win when five geese and the egg fill rows 6 and 7, the egg in row 7."
            fox_wins += " It wins at once by capturing the egg."
        return [*paragraphs, geese_win, fox_wins, turn_limit_rule(self.rules.max_cycles)]

    def caption(self, game: GameRow) -> str:
        if game["ending"]:
            winner = self.rules.result(game)["winner"]
            reason = kernels.REASONS[game["ending"]]
            return f"{_RESULTS[winner]}: {_ENDINGS[reason]}"
        of_all = f" of {kernels.CAPTURES_TO_WIN}" if game["captured"] <= kernels.CAPTURES_TO_WIN else ""
        return f"{_PHASES[game['phase']]}, {game['captured']}{of_all} captured"

    def event(self, action: int) -> str | None:
        if action <= kernels.PASS:
            return None
        hole = self.move_names[action][1:]
        return f"The fox was huffed: the geese added a goose on {hole}. It had passed up a capture."

    def notices(self, game: GameRow) -> list[str]:
        found: list[str] = []
        if game["ending"]:
            return found
        event = self.event(game["last_action"])
        if event:
            found.append(event)
        if game["phase"] == kernels.CHAIN:
            can_huff = self.rules.huffing and game["home"] & ~(game["flock"] | game["fox"])
            price = ", which lets the geese add a goose" if can_huff else ""
            found.append(f"Chain: the fox may capture again, or stop with a pass{price}.")
        elif game["phase"] == kernels.HUFF:
            found.append(
                "Huff: the fox passed up a capture, so the geese may add a goose on an empty home hole, "
                "or pass. Then they move as usual."
            )
        banned = self.rules.banned_step(game)
        if banned is not None:
            found.append(
                f"Shuttling: after three steps between two holes, {self.move_names[banned]} is banned."
            )
        if (
            game["captured"] >= kernels.CAPTURES_TO_WIN
            and kernels.SIDE_OF_PHASE[game["phase"]] == kernels.GEESE
        ):
            found.append(
                "Last turn: twelve geese are captured, and only trapping the fox now saves the flock."
            )
        return found

    def why_illegal(self, game: GameRow, action: int) -> str:
        pieces = pieces_of(game)
        names = CROSS33.names
        phase = game["phase"]
        origin, over, target = self.rules.moves[action]
        side = kernels.SIDE_OF_PHASE[phase]
        if target is None:
            return "one may pass only to stop a chain or to waive a huff"
        if origin is None and phase != kernels.HUFF:
            return "a goose may be added only after the fox has passed up a capture"
        if origin is not None:
            if phase == kernels.HUFF:
                return "the geese must first add a goose or pass"
            if side == kernels.FOX and pieces[origin] != "F":
                return f"the fox is to move, and it is not on {names[origin]}"
            if side == kernels.GEESE and pieces[origin] not in "GE":
                return f"the geese move, and none is on {names[origin]}"
            if phase == kernels.FLOCK_MOVES and over is not None:
                return "the flock never jumps"
            if phase == kernels.FLOCK_MOVES and CROSS33.cells[target][0] < CROSS33.cells[origin][0]:
                return "the flock never steps backwards"
            if phase == kernels.CHAIN and over is None:
                return "after a capture the fox must capture again or pass"
            if over is not None and pieces[over] == ".":
                return f"there is nothing on {names[over]} to capture"
        if pieces[target] != ".":
            return f"{names[target]} is not empty"
        return "it would be the fourth step in a row between the same two holes"

    @staticmethod
    def find_status(text: str) -> tuple[re.Match[str], list[str]] | None:
        caption = _CAPTION.search(text)
        if caption:
            phase_in_words = " ".join(caption[1].lower().split())
            phase = [words.lower() for words in _PHASES].index(phase_in_words)
            side = kernels.SIDE_OF_PHASE[phase]
            status = [kernels.SIDES[side], caption[2]]
            if phase in _MID_TURN_WORDS:
                status.append(_MID_TURN_WORDS[phase])
            return caption, status
        matches = list(_STATUS.finditer(text))
        if not matches:
            return None
        last = matches[-1]
        return last, last[0].lower().split()

    @staticmethod
    def claims(text: str, rows: str) -> bool:
        return draws_a_fox(text, rows)

    def refuse_doubtful(self, pieces: str, status: list[str]) -> None:
        """A game under way may well have the flock at the bottom."""
        rows = CROSS33.format_rows(pieces)
        flock = count_by_row(rows, "GE")
        is_unplayed = status[1:2] in ([], ["0"]) and "turns=" not in "".join(status)
        has_arrived = not sum(flock[:2]) and sum(flock[4:]) >= kernels.CAPTURES_TO_WIN
        if is_unplayed and has_arrived:
            raise upside_down(rows)

    @staticmethod
    def refuse_doubtful_layout(pieces: str) -> None:
        rows = CROSS33.format_rows(pieces)
        flock = count_by_row(rows, "GE")
        if sum(flock[4:]) > sum(flock[:3]):
            raise upside_down(rows)


class FoxAndGeese(Rules):
    name = "fox_and_geese"
    title = "Fox and Geese"
    env_id = "marblegym/FoxAndGeese-v0"
    players = kernels.SIDES
    reasons = kernels.REASONS
    settings_type = FoxAndGeeseSettings
    notation_type = FoxAndGeeseNotation
    board = CROSS33

    def __init__(self, **settings: Unpack[FoxAndGeeseSettings]) -> None:
        given = with_defaults(options_of(FoxAndGeeseSettings), settings)
        self.nest_egg = flag("nest_egg", given["nest_egg"])
        self.huffing = flag("huffing", given["huffing"])
        self.max_cycles = whole_number("max_cycles", given["max_cycles"], 1, MAX_CYCLES)
        start = parse_layout(given["layout"], self.nest_egg)
        pieces = pieces_of(start[0])
        home_holes = []
        self._home = 0
        if self.huffing:
            home_holes = [hole for hole, piece in enumerate(pieces) if piece == "G"]
            self._home = squares_of(pieces, "G")
        # The flock has a forward direction, so only the left-right mirror can keep the rules.
        self.is_symmetric = sorted(kernels.MIRROR[hole] for hole in home_holes) == home_holes
        additions = [Move(target=hole) for hole in home_holes]
        self.moves = (*kernels.FIXED_MOVES, *additions)
        self.start = self.with_endings(start)
        refuse_finished(self, self.start)
        self.settings = {
            "layout": CROSS33.format_rows(pieces),
            "nest_egg": self.nest_egg,
            "huffing": self.huffing,
            "max_cycles": self.max_cycles,
        }

    def with_endings(self, games: GameArray) -> GameArray:
        """Games that have only their pieces and status, with what follows from them under these rules."""
        games["home"] = self._home
        games["max_turns"] = 2 * self.max_cycles
        kernels.decide_endings(games)
        mid_turn_rows = (games["phase"] >= kernels.HUFF).nonzero()[0]
        if len(mid_turn_rows):
            self._check_mid_turn(games.take(mid_turn_rows))
        return games

    def _check_mid_turn(self, games: GameArray) -> None:
        """In play, a huff or a chain arises only where there is more to do than to pass."""
        only_pass = self.masks(games).sum(axis=1) == 1
        if only_pass.any():
            phase = games["phase"][only_pass][0]
            missing = "an empty home hole" if phase == kernels.HUFF else "a capture for the fox"
            raise UsageError(f"the position is in the middle of a turn, which needs {missing}")

    def keys(self, games: GameArray, symmetric: bool) -> Keys:
        keys = np.empty(len(games), np.int64)
        kernels.fill_keys(games, symmetric and self.is_symmetric, keys)
        return keys

    def symmetries(self) -> list[Symmetry]:
        symmetries = super().symmetries()
        if self.is_symmetric:
            symmetries.append(symmetry_of(self, tuple(kernels.MIRROR.tolist())))
        return symmetries

    def transform(self, games: GameArray, symmetry: Symmetry) -> GameArray:
        images = games.copy()
        for field in ("flock", "egg", "fox"):
            filled = games[field][:, None] >> kernels.SQUARE_OF_HOLE & 1
            images[field] = (filled << kernels.SQUARE_OF_HOLE[symmetry.holes]).sum(axis=1)
        images["last_step"] = np.where(games["shuttles"] > 0, symmetry.actions[games["last_step"]], 0)
        images["last_action"] = images_of(games["last_action"], symmetry.actions)
        kernels.decide_endings(images)
        return images

    def without_turn_limit(self, games: GameArray) -> GameArray:
        untimed = copy_games(games)
        untimed["max_turns"] = np.iinfo(np.int32).max
        truncated = untimed["ending"] == kernels.TURN_LIMIT
        if truncated.any():
            untimed["ending"][truncated] = kernels.PLAYING
            kernels.decide_endings(untimed)
        return untimed

    def observation_high(self, observation: str) -> Array:
        return kernels.FLAT_HIGH if observation == "flat" else kernels.PLANES_HIGH

    def encode(self, games: GameArray, observations: Observations, masks: Masks) -> None:
        encoder = kernels.encode_flat if observations.ndim == 2 else kernels.encode_planes
        encoder(games, observations, masks)

    def play(self, games: GameArray, actions: Actions) -> None:
        kernels.play_all(games, actions, np.empty(len(games), bool))

    def fill_samples(self, games: GameArray, streams: Seeds, actions: Actions) -> None:
        kernels.sample_all(games, streams, actions)

    def to_act(self, games: GameArray) -> Players:
        sides: Players = games["phase"] & 1
        return sides

    def fill_successors(self, games: GameArray, actions: Actions, after: GameArray) -> bool:
        return kernels.successors(len(self.moves), games, actions, after)

    def children(self, games: GameArray) -> tuple[Rows, Actions, GameArray]:
        count = kernels.count_children(games)
        parents = np.empty(count, np.int64)
        actions = np.empty(count, np.int64)
        children = np.empty(count, kernels.GAME)
        kernels.expand_all(games, parents, actions, children)
        return parents, actions, children

    def openings(self, turns: int, seeds: Seeds) -> GameArray:
        games = np.zeros(len(seeds), kernels.GAME)
        kernels.open_all(self.start, turns, seeds, games)
        return games

    def winners(self, games: GameArray) -> Players:
        winners = np.empty(len(games), np.int8)
        kernels.winners_all(games, winners)
        return winners

    def results(self, games: GameArray, rows: Rows, places: Rows, length: int) -> dict[str, Any]:
        scores = np.zeros((2, length), np.int64)
        forfeits = np.zeros(length, bool)
        endings = np.empty((2, len(rows)), np.int64)  # the winner and the reason
        kernels.report_rows(games, rows, places, scores, forfeits, endings)
        return {
            "winner": place_words(_WINNERS.take(endings[0]), places, length),
            "reason": place_words(_REASONS.take(endings[1]), places, length),
            "score": {"fox": scores[kernels.FOX], "geese": scores[kernels.GEESE]},
            "illegal_action": forfeits,
        }

    def banned_step(self, game: GameRow) -> int | None:
        """The step that only the shuttling rule forbids just now, if there is one."""
        pair = np.array([game, game])  # the second has not shuttled
        pair["shuttles"][1] = 0
        kernels.decide_endings(pair)
        masks = self.masks(pair)
        banned = np.flatnonzero(masks[0] != masks[1])
        return int(banned[0]) if len(banned) else None
