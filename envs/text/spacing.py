"""From where marks stand on their lines to the columns of a board, at any spacing."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection

from marblegym.envs.core.boards import DIRECTIONS, Cell
from marblegym.envs.support.errors import UsageError

Marks = list[tuple[int, str]]  # one row: where each symbol stands


def is_connected(cells: Collection[Cell], lattice: str) -> bool:
    left = set(cells)
    frontier = [left.pop()] if left else []
    while frontier:
        row, column = frontier.pop()
        reached = left & {(row + down, column + right) for down, right in DIRECTIONS[lattice]}
        left -= reached
        frontier += reached
    return len(cells) > 2 and not left


def _gaps(row: Marks) -> list[int]:
    return [after - before for (before, _), (after, _) in itertools.pairwise(row)]


def _pitch(rows: list[Marks]) -> int:
    """The distance between neighbours in a row, or 0 if no row has two marks."""
    return math.gcd(*(gap for row in rows for gap in _gaps(row)))


def slanted_columns(rows: list[Marks], pitch: int = 0) -> list[Marks] | None:
    """The columns, from 0, of rows that are each shifted by half a column; None if they are not."""
    pitch, filled = pitch or _pitch(rows), [(number, row[0][0]) for number, row in enumerate(rows) if row]
    if pitch < 2 or len(filled) < 2:
        return None
    first, origin = filled[0]
    shifts = [{(x - origin) % pitch for number, x in filled if (number - first) % 2 == odd} for odd in (0, 1)]
    # An odd pitch has no exact half, and either neighbour of it will do.
    if shifts[0] != {0} or shifts[1] not in ({pitch // 2}, {pitch - pitch // 2}):
        return None
    columns = [
        [((x - origin) // pitch + (number - first + 1) // 2, mark) for x, mark in row]
        for number, row in enumerate(rows)
    ]
    left = min(row[0][0] for row in columns if row)
    return [[(column - left, mark) for column, mark in row] for row in columns]


def straight_columns(rows: list[Marks], lattice: str, row_name: Callable[[int], str]) -> list[Marks]:
    """The columns of rows whose marks stand above one another."""
    starts = {number: row[0][0] for number, row in enumerate(rows) if row}
    pitch = _pitch(rows) or math.gcd(*(x - min(starts.values()) for x in starts.values())) or 1
    usual = Counter(x % pitch for number, x in starts.items() for _ in rows[number]).most_common(1)[0][0]
    uneven = [number for number, x in starts.items() if x % pitch != usual]
    columns = [[(x // pitch, mark) for x, mark in row] for row in rows]
    # One slip in a spaced drawing makes every other space look like a missing hole.
    gaps = Counter(gap for row in columns for gap in _gaps(row)).most_common(1)
    if gaps and (gap := gaps[0][0]) > 1 and not is_connected(cells_of(columns), lattice):
        uneven += [number for number, row in enumerate(columns) if any(other % gap for other in _gaps(row))]
    if uneven:
        raise UsageError(
            f"{row_name(uneven[0])} is not spaced like the others, so its holes fall between columns"
        )
    return columns


def cells_of(rows: list[Marks]) -> dict[Cell, str]:
    return {(number, column): mark for number, row in enumerate(rows) for column, mark in row}
