"""Fox and Geese positions as text, both ways."""

import re

import numpy as np

from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.base import Move
from marblegym.envs.rules.boards import CROSS33
from marblegym.envs.rules.fox_encoding import MAX_CAPTURED
from marblegym.envs.rules.jit import Array, Record
from marblegym.envs.rules.notation import quote, tidy, tidy_move, whole_number


def move_name(move: Move) -> str:
    if move.target is None:
        return "pass"
    if move.origin is None:
        return f"+{CROSS33.names[move.target]}"
    return f"{CROSS33.names[move.origin]}{'-' if move.over is None else 'x'}{CROSS33.names[move.target]}"


_SQUARES: list[int] = t.SQUARE_OF_HOLE.tolist()
_STEP_NAMES = [move_name(step) for step in t.STEPS]
_MID_TURN = {"huff": t.HUFF, "chain": t.CHAIN}


def squares_of(pieces: str, symbols: str) -> int:
    return sum(1 << square for square, piece in zip(_SQUARES, pieces, strict=True) if piece in symbols)


def pieces_of(game: Record) -> str:
    layers = [(symbol, int(game[field])) for symbol, field in (("F", "fox"), ("E", "egg"), ("G", "flock"))]
    return "".join(next((symbol for symbol, on in layers if on >> square & 1), ".") for square in _SQUARES)


def format_status(game: Record) -> str:
    """What follows the rows. Fields that have their starting value are left out."""
    fields = [t.SIDES[game["phase"] & 1], str(game["captured"])]
    fields += [word for word, phase in _MID_TURN.items() if game["phase"] == phase]
    for side, step, count in zip(t.SIDES, game["last_step"], game["shuttles"], strict=True):
        if count:
            fields.append(f"{side}_last={_STEP_NAMES[step]}:{count}")
    if game["turns"]:
        fields.append(f"turns={game['turns']}")
    return " ".join(fields)


def parse_pieces(rows: str, nest_egg: bool) -> Array:
    """One game with these pieces, and every other field zero."""
    pieces = CROSS33.parse_rows(rows, "GEF.")
    for symbol, name in (("F", "fox"), ("E", "egg"))[: 1 + nest_egg]:
        if pieces.count(symbol) != 1:
            raise ValueError(f"the position needs exactly one {name} ({symbol}), not {pieces.count(symbol)}")
    games = np.zeros(1, t.GAME)
    games["flock"], games["fox"] = squares_of(pieces, "GE"), squares_of(pieces, "F")
    games["egg"] = squares_of(pieces, "E") if nest_egg else 0
    games["last_action"] = -1
    return games


def parse_game(text: str, nest_egg: bool) -> Array:
    parts = re.split(r"(?i)(geese|fox)(?!\S)", tidy(text, "a position"), maxsplit=1)
    if len(parts) != 3:
        raise ValueError("after its rows, a position needs the side to act and the captures, like 'geese 0'")
    games = parse_pieces(parts[0], nest_egg)
    game, side, fields = games[0], parts[1].lower(), parts[2].lower().split()
    if not fields or not fields[0].isdecimal():
        raise ValueError(f"after {side!r}, a position needs the number of geese captured")
    game["phase"] = t.SIDES.index(side)
    game["captured"] = whole_number("the number of geese captured", int(fields[0]), 0, MAX_CAPTURED)
    for field in fields[1:]:
        _parse_field(game, field)
    return games


def _parse_field(game: Record, field: str) -> None:
    if field in _MID_TURN:
        if _MID_TURN[field] & 1 != game["phase"] & 1:
            raise ValueError(f"{field!r} needs the {t.SIDES[_MID_TURN[field] & 1]} to act")
        game["phase"] = _MID_TURN[field]
    elif match := re.fullmatch(r"turns=(\d{1,9})", field):
        game["turns"] = int(match[1])
    elif match := re.fullmatch(r"(geese|fox)_last=(.+):([123])", field):
        side, step, count = t.SIDES.index(match[1]), tidy_move(match[2]), int(match[3])
        if step not in _STEP_NAMES:
            raise ValueError(f"in {quote(field)}, {quote(step)} is not a step")
        action = _STEP_NAMES.index(step)
        shift = int(t.TARGET[action]) - int(t.ORIGIN[action])
        if side == t.FOX and game["fox"] != 1 << int(t.TARGET[action]):
            raise ValueError(f"{field!r} does not end where the fox stands")
        if side == t.GEESE and (shift == -8 or (shift == 8 and count > 1)):
            raise ValueError(f"{field!r} is impossible: the flock never steps up")
        game["last_step"][side], game["shuttles"][side] = action, count
    else:
        raise ValueError(
            f"unknown field {quote(field)} in the position; the optional ones look like chain, huff, "
            "geese_last=a3-b3:2, fox_last=d4-d5:1 and turns=12"
        )
