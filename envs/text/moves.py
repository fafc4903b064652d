"""Moves as people write them: finding them on a line, and naming holes that are given as numbers."""

import re
from collections.abc import Callable

from marblegym.envs.core.boards import Board
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import DASH, quote, tidy_move

HOLE = r"[a-z]\d\d?"
JOIN = rf"\s*(?:{DASH}|x)\s*"
LETTERED = rf"(?<![a-z])(?:{HOLE}(?:{JOIN}{HOLE}|{HOLE})+|\+\s*{HOLE}|pass)(?![a-z\d])"
NUMBERED = rf"(?<![a-z\d])(?:\d\d?(?:{JOIN}\d\d?)+|\+\d\d?)(?![a-z\d])"


def _by_column_and_row(board: Board, number: int) -> int | None:
    return board.index.get((number % 10 - 1, number // 10 - 1))


def _in_reading_order(board: Board, number: int) -> int | None:
    return number - 1 if 1 <= number <= len(board) else None


NUMBERINGS: dict[str, Callable[[Board, int], int | None]] = {
    "column, then row from the top": _by_column_and_row,
    "numbered in reading order": _in_reading_order,
}


def is_numbered(move: str) -> bool:
    return re.fullmatch(NUMBERED, move) is not None


def with_names(board: Board, move: str, numbering: str) -> str:
    """A move whose holes are numbers, with their names instead. Any other move stays as it is."""

    def name(digits: re.Match[str]) -> str:
        if (hole := NUMBERINGS[numbering](board, int(digits[0]))) is None:
            raise UsageError(f"there is no hole {digits[0]} on {board.label}")
        return board.names[hole]

    return re.sub(r"\d+", name, move) if is_numbered(move) else move


def read_move(rules: Rules, text: str) -> list[int]:
    """The actions of one written move, which may join several jumps and give its holes as numbers."""
    if not is_numbered(move := tidy_move(text)):
        return rules.notation.parse_move(move)
    readings, errors = {}, []
    for numbering in NUMBERINGS:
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
    actions = read_move(rules, text)
    if len(actions) > 1:
        parts = " ".join(rules.notation.move_names[action] for action in actions)
        raise UsageError(f"{quote(text)} is {len(actions)} actions; give them one at a time: {parts}")
    return actions[0]
