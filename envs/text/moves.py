"""The holes that a move names, by letter or by number."""

import re
from collections import defaultdict

from marblegym.envs.core.boards import Board
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import quote, tidy_move

Numbering = dict[tuple[int, ...], str]  # from one number, or a pair, to the name of a hole


def numberings(board: Board) -> dict[str, Numbering]:
    """The ways in which people number the holes, by their names."""
    ways = defaultdict[str, Numbering](dict)
    for first in (1, 0):
        for hole, (name, cell) in enumerate(zip(board.names, board.cells, strict=True)):
            row, column = cell[0] + first, cell[1] + first
            ways[f"column, then row, from {first}"][(int(f"{column}{row}"),)] = name
            ways[f"numbered in reading order from {first}"][(hole + first,)] = name
            ways[f"pairs of row and column from {first}"][row, column] = name
            ways[f"pairs of column and row from {first}"][column, row] = name
    return ways


def with_names(text: str, numbering: Numbering) -> str:
    def name(found: re.Match[str]) -> str:  # a number that is no hole stays as it is
        return numbering.get(tuple(int(number[:9]) for number in found[0].split(",")), found[0])

    return re.sub(r"\d+(?:\s*,\s*\d+)?" if len(min(numbering)) == 2 else r"\d+", name, text)


def read_move(rules: Rules, text: str) -> list[int]:
    """The actions of one written move. With no game to tell by, holes that are numbers count from 1."""
    if not re.fullmatch(r"\d\d?([-x]\d\d?)+|\+\d\d?", move := tidy_move(text)):
        return rules.notation.parse_move(move)
    readings, errors = {}, []
    for way, numbering in list(numberings(rules.board).items())[:2]:  # single numbers, from 1
        try:
            named = with_names(move, numbering)
            for number in re.findall(r"(?<![a-wyz\d])\d+", named):
                raise UsageError(f"there is no hole {number} on {rules.board.label}")
            readings[named] = rules.notation.parse_move(named)
        except UsageError as error:
            errors.append(f"read as {way}, {error}")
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
