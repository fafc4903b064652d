"""The holes that a move names, by letter or by number."""

import itertools
import re
from collections.abc import Callable

from marblegym.envs.core.boards import Board
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import quote, tidy_move

Numbering = Callable[..., int | None]  # from a board and one number, or a pair, to a hole


def _digits(first: int) -> Numbering:
    return lambda board, number: board.index.get((number % 10 - first, number // 10 - first))


def _in_order(first: int) -> Numbering:
    return lambda board, number: number - first if 0 <= number - first < len(board) else None


def _pairs(first: int, order: int) -> Numbering:
    return lambda board, *pair: board.index.get(tuple(number - first for number in pair[::order]))


FROM_ONE = {"column, then row from the top": _digits(1), "numbered in reading order": _in_order(1)}
NUMBERINGS = FROM_ONE | {
    "column, then row, from 0": _digits(0),
    "numbered in reading order from 0": _in_order(0),
}
PAIRS = {
    f"pairs of {name} from {first}": _pairs(first, order)
    for (name, order), first in itertools.product([("row and column", 1), ("column and row", -1)], (0, 1))
}


def with_names(board: Board, text: str, numbering: str) -> str:
    def name(found: re.Match[str]) -> str:
        if (hole := (NUMBERINGS | PAIRS)[numbering](board, *map(int, found[0].split(",")))) is None:
            raise UsageError(f"there is no hole {found[0]} on {board.label}")
        return board.names[hole]

    return re.sub(
        r"\b\d{1,9}\s*,\s*\d{1,9}\b" if numbering in PAIRS else r"(?<![a-wyz\d])\d{1,9}(?!\d)", name, text
    )


def read_move(rules: Rules, text: str) -> list[int]:
    """The actions of one written move. With no game to tell by, holes that are numbers count from 1."""
    if not re.fullmatch(r"\d\d?([-x]\d\d?)+|\+\d\d?", move := tidy_move(text)):
        return rules.notation.parse_move(move)
    readings, errors = {}, []
    for numbering in FROM_ONE:
        try:
            named = with_names(rules.board, move, numbering)
            readings[named] = rules.notation.parse_move(named)
        except UsageError as error:
            errors.append(f"read as {numbering}, {error}")
    if len(readings) != 1:
        cause = f"may be {' or '.join(readings)}" if readings else f"is no move: {'; '.join(errors)}"
        raise UsageError(f"{quote(text)} {cause}")
    return readings.popitem()[1]


def read_action(rules: Rules, text: str) -> int:
    """The one action that `text` names."""
    if len(actions := read_move(rules, text)) > 1:
        parts = " ".join(rules.notation.move_names[action] for action in actions)
        raise UsageError(f"{quote(text)} is {len(actions)} actions; give them one at a time: {parts}")
    return actions[0]
