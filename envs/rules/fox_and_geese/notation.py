"""Fox and Geese in words: positions and moves both ways, and the state of play."""

import itertools
import re
from collections import Counter

import numpy as np

from marblegym.envs.rules.arrays import Games, Record
from marblegym.envs.rules.base import Move
from marblegym.envs.rules.boards import CROSS33
from marblegym.envs.rules.drawings import sole_name
from marblegym.envs.rules.fox_and_geese import state as t
from marblegym.envs.rules.fox_and_geese.encoding import MAX_CAPTURED
from marblegym.envs.rules.fox_and_geese.settings import LAYOUTS
from marblegym.envs.rules.lines import QUOTES, is_prose, without_comment
from marblegym.envs.rules.symbols import EMPTY_LIKE, Alphabet, Roles
from marblegym.envs.rules.text import one_of, quote, tidy, tidy_move, whole_number
from marblegym.envs.support.errors import UsageError

_SQUARES: list[int] = t.SQUARE_OF_HOLE.tolist()
_STEP_NAMES = [step.written(CROSS33) for step in t.STEPS]
_FIRST_TWO_ROWS, _FIRST_THREE_ROWS, _LAST_THREE_ROWS = (1 << 16) - 1, (1 << 24) - 1, t.BOARD >> 32 << 32
_MID_TURN = {"huff": t.HUFF, "chain": t.CHAIN}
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
_FIELDS = rf"\s+\d{_WORD}*(?:[ \t]+{_WORD}+|\s+(?:chain|huff|robbed|(?:turns|\w+_last)={_WORD}+))*"
_STATUS = re.compile(rf"(?<!and )(?<!= )(?<!=)(?:geese|fox)(?:{_FIELDS}|(?=\s*\Z))", re.IGNORECASE)


def _guess_symbols(counts: Counter[str], known: Roles) -> Roles:
    """Our letters keep their meaning. Of other symbols, many alike are geese, and a lone one is the fox."""
    roles = {
        own.lower(): own for own in "GEF." if own.lower() in counts and own not in known.values()
    } | known
    fits = {
        ".": [mark for mark in counts if mark in EMPTY_LIKE and counts[mark] > 1],
        "G": [mark for mark in counts if counts[mark] > 1],
        "F": [mark for mark in counts if counts[mark] == 1],
        "E": [mark for mark in counts if counts[mark] == 1],
    }
    for own, marks in fits.items():
        if own not in roles.values() and len(free := [mark for mark in marks if mark not in roles]) == 1:
            roles[free[0]] = own
    return roles


ALPHABET = Alphabet("G.FE", {"goose": "G", "geese": "G", "egg": "E", "fox": "F"}, _guess_symbols)


def squares_of(pieces: str, symbols: str) -> int:
    return sum(1 << square for square, piece in zip(_SQUARES, pieces, strict=True) if piece in symbols)


def pieces_of(game: Record) -> str:
    layers = [(symbol, int(game[field])) for symbol, field in (("F", "fox"), ("E", "egg"), ("G", "flock"))]
    return "".join(next((symbol for symbol, on in layers if on >> square & 1), ".") for square in _SQUARES)


def format_status(game: Record) -> str:
    """What follows the rows. Fields that have their starting value are left out."""
    fields = [t.SIDES[t.SIDE_OF_PHASE[game["phase"]]], str(game["captured"])]
    fields += [word for word, phase in _MID_TURN.items() if game["phase"] == phase]
    for side, step, count in zip(t.SIDES, game["last_step"], game["shuttles"], strict=True):
        if count:
            fields.append(f"{side}_last={_STEP_NAMES[step]}:{count}")
    if game["turns"]:
        fields.append(f"turns={game['turns']}")
    return " ".join(fields + ["robbed"] * int(game["ending"] == t.NEST_ROBBED and not game["turns"]))


def parse_pieces(rows: str, nest_egg: bool) -> Games:
    """One game with these pieces, and every other field zero."""
    pieces = CROSS33.parse_rows(rows, ALPHABET)
    for symbol, name in (("F", "fox"), ("E", "egg"))[: 1 + nest_egg]:
        if pieces.count(symbol) != 1:
            plain = "; nest_egg=false plays without one" if symbol == "E" and "E" not in pieces else ""
            raise UsageError(
                f"the position needs exactly one {name} ({symbol}), not {pieces.count(symbol)}{plain}"
            )
    games = np.zeros(1, t.GAME)
    games["flock"], games["fox"] = squares_of(pieces, "GE"), squares_of(pieces, "F")
    games["egg"] = squares_of(pieces, "E") if nest_egg else 0
    games["last_action"] = -1
    return games


def split_status(text: str) -> tuple[str, list[str]]:
    """The rows, and the words that say who acts and so on, as a position or a diagram's caption has them."""
    said = (
        "\n".join(without_comment(line).ljust(len(line)) for line in text.split("\n"))
        if "#" in text
        else text
    )
    if caption := _CAPTION.search(said):
        phase = [words.lower() for words in _PHASES].index(" ".join(caption[1].lower().split()))
        mid_turn = [word for word, other in _MID_TURN.items() if other == phase]
        status, found = [t.SIDES[t.SIDE_OF_PHASE[phase]], caption[2], *mid_turn], caption
    elif sides := list(_STATUS.finditer(said)):
        status, found = sides[-1][0].lower().split(), sides[-1]
    else:
        return text, []
    return text[: found.start()] + "\n" * found[0].count("\n") + text[found.end() :], status


def parse_layout(text: str) -> str:
    """The rows of a layout, which may be named, or written as the position that it starts."""
    name = sole_name(text, "the layout", LAYOUTS) or text.strip().lower()
    if re.fullmatch(r"\w*", name):
        return LAYOUTS[one_of("layout", name, LAYOUTS)]
    rows, status = split_status(text)
    if status not in ([], ["geese", "0"]):
        raise UsageError(f"a layout starts with 'geese 0', not {quote(' '.join(status))}")
    return rows


def is_meant(text: str) -> bool:
    """Whether a text names a layout, says who acts, or draws a fox."""
    lines = [without_comment(line).lower() for line in text.splitlines()]
    rows = "".join(line for line in lines if not is_prose(re.sub("[gef]", "", line)))
    named = any(line.strip() in LAYOUTS for line in lines) or re.search(r"(?i)fox ?=|= ?(a )?fox", text)
    return bool(named or split_status(text)[1] or (rows.count("g") > 2 and "f" in rows))


def why_backwards(game: Record, is_layout: bool = False) -> str | None:
    """Other programs draw the flock at the bottom, moving up. In a game under way it may well be there."""
    flock = int(game["flock"])
    above, below = (flock & _FIRST_THREE_ROWS).bit_count(), (flock & _LAST_THREE_ROWS).bit_count()
    unplayed = not game["turns"] and not game["captured"] and not flock & _FIRST_TWO_ROWS
    if not (below > above if is_layout else unplayed and below >= t.CAPTURES_TO_WIN):
        return None
    turned = "/".join(CROSS33.format_rows(pieces_of(game)).split("/")[::-1])
    return (
        "the flock stands at the bottom, but here it starts at the top and never steps up; "
        f"turned over, these rows are {turned}"
    )


def _shows_robbery(rows: str, status: list[str]) -> bool:
    """The egg is gone, in a game under way whose last action was a capture. Else it was merely left out."""
    fields = {word.partition("=")[0] for word in status}
    just_captured = status[0] == "fox" and "fox_last" not in fields and bool(fields & {"turns", "robbed"})
    return just_captured and "E" not in CROSS33.parse_rows(rows, ALPHABET)


def parse_game(text: str, nest_egg: bool) -> Games:
    rows, status = split_status(tidy(text, "a position"))
    if not status:
        raise UsageError("after its rows, a position needs the side to act and the captures, like 'geese 0'")
    robbed = nest_egg and _shows_robbery(rows, status)
    games = parse_pieces(rows, nest_egg and not robbed)
    games["ending"] = t.NEST_ROBBED if robbed else t.PLAYING
    game, (side, *fields) = games[0], status
    if not fields or not fields[0].isdecimal() or len(fields[0]) > 100:
        raise UsageError(f"after {side!r}, a position needs the number of geese captured")
    game["phase"] = t.SIDES.index(side)
    game["captured"] = whole_number("the number of geese captured", int(fields[0]), 0, MAX_CAPTURED)
    for field in fields[1:]:
        if not (robbed and field == "robbed"):
            _parse_field(game, field)
    return games


def _parse_field(game: Record, field: str) -> None:
    if field in _MID_TURN:
        if (side := t.SIDE_OF_PHASE[_MID_TURN[field]]) != t.SIDE_OF_PHASE[game["phase"]]:
            raise UsageError(f"{field!r} needs the {t.SIDES[side]} to act")
        game["phase"] = _MID_TURN[field]
    elif match := re.fullmatch(r"turns=(\d{1,9})", field):
        game["turns"] = int(match[1])
    elif match := re.fullmatch(r"(geese|fox)_last=(.+):([123])", field):
        side, step, count = t.SIDES.index(match[1]), tidy_move(match[2]), int(match[3])
        if step not in _STEP_NAMES:
            raise UsageError(f"in {quote(field)}, {quote(step)} is not a step")
        action = _STEP_NAMES.index(step)
        shift = int(t.TARGET[action]) - int(t.ORIGIN[action])
        if side == t.FOX and game["fox"] != 1 << int(t.TARGET[action]):
            raise UsageError(f"{field!r} does not end where the fox stands")
        if side == t.GEESE and (shift == -8 or (shift == 8 and count > 1)):
            raise UsageError(f"{field!r} is impossible: the flock never steps up")
        game["last_step"][side], game["shuttles"][side] = action, count
    else:
        raise UsageError(
            f"unknown field {quote(field)} in the position; the optional ones look like chain, huff, "
            "geese_last=a3-b3:2, fox_last=d4-d5:1 and turns=12"
        )


def parse_moves(move_names: tuple[str, ...], text: str, huffing: bool) -> list[int]:
    move = tidy_move(text)
    if move in move_names:
        return [move_names.index(move)]
    if not re.fullmatch(r"\+[a-z]\d+|[a-z]\d+([-x]?[a-z]\d+)+", move):
        raise UsageError(f"{quote(text)} is not a move; write one like c3-c4, d4xd2, +c1 or pass")
    holes = [CROSS33.hole(name) for name in re.findall(r"[-x+]??([a-z]\d+)", move)]
    if len(holes) == 1:
        cause = f"{move[1:]} is not a home hole" if huffing else "huffing is off"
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


def why_illegal(game: Record, move: Move) -> str:
    pieces, names, phase = pieces_of(game), CROSS33.names, game["phase"]
    origin, over, target = move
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


def caption(game: Record, winner: str | None) -> str:
    if not game["ending"]:
        of_all = f" of {t.CAPTURES_TO_WIN}" if game["captured"] <= t.CAPTURES_TO_WIN else ""
        return f"{_PHASES[game['phase']]}, {game['captured']}{of_all} captured"
    verdict = {"fox": "Fox wins", "geese": "Geese win", None: "No winner"}[winner]
    return f"{verdict}: {_ENDINGS[t.REASONS[game['ending']]]}"


def notices(game: Record, move_names: tuple[str, ...], huffing: bool, banned: int | None) -> list[str]:
    found: list[str] = []
    if game["ending"]:
        return found
    if game["last_action"] > t.PASS:
        found.append(f"The fox was huffed: the geese added a goose on {move_names[game['last_action']][1:]}.")
    if game["phase"] == t.CHAIN:
        can_huff = huffing and game["home"] & ~(game["flock"] | game["fox"])
        price = ", which lets the geese add a goose" if can_huff else ""
        found.append(f"Chain: the fox may capture again, or stop with a pass{price}.")
    elif game["phase"] == t.HUFF:
        found.append(
            "Huff: the fox passed up a capture, so the geese may add a goose on an empty home hole, "
            "or pass. Then they move as usual."
        )
    if banned is not None:
        found.append(f"Shuttling: after three steps between two holes, {move_names[banned]} is banned.")
    if game["captured"] >= t.CAPTURES_TO_WIN and t.SIDE_OF_PHASE[game["phase"]] == t.GEESE:
        found.append("Last turn: twelve geese are captured, and only trapping the fox now saves the flock.")
    return found
