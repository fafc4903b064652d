"""Numbering the flocks of one size that lie within five neighbouring rows.

Flocks with the same number of pieces in each row form a *group*. A flock's *slot* is its group's first slot
plus a mixed-radix number of its rows' ranks. Of a flock and its mirror image, only the one whose *fold row*
reads lower has a slot; where that row is symmetric, both have one.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Array, Entry
from marblegym.envs.core.instructions import popcount
from marblegym.envs.core.jit import inline
from marblegym.envs.fox_and_geese.kernels import mirrored

ROWS, WINDOW = 7, 5
BLOCK = 32  # each group starts on a multiple of this
_WIDTHS = (3, 3, 7, 7, 7, 3, 3)
_CODE_SHIFTS = (0, 2, 4, 7, 10, 13, 15)  # of each row's count in `_count_code`
_NARROW, _WIDE, _FOLDED = range(3)
_REVERSED = np.array([int(f"{pattern:07b}"[::-1], 2) for pattern in range(128)], np.uint8)
_PATTERNS = (
    [pattern << 2 for pattern in range(8)],
    list(range(128)),
    [pattern for pattern in range(128) if pattern <= _REVERSED[pattern]],
)
# By kind of row and number of pieces: the patterns, and how many there are. By kind and pattern: its rank.
PATTERN, CHOICES, RANK = (
    np.zeros((3, 8, 35), np.uint8),
    np.zeros((3, 8), np.int64),
    np.zeros((3, 128), np.uint8),
)
for _kind, _patterns in enumerate(_PATTERNS):
    for _pattern in _patterns:
        _pieces = _pattern.bit_count()
        RANK[_kind, _pattern] = CHOICES[_kind, _pieces]
        PATTERN[_kind, _pieces, RANK[_kind, _pattern]] = _pattern
        CHOICES[_kind, _pieces] += 1

GROUP = np.dtype(
    [
        ("first", np.int32),
        ("size", np.int32),
        ("strides", np.int32, ROWS),
        ("kinds", np.int8, ROWS),
        ("counts", np.int8, ROWS),
        ("fold_row", np.int8),
        ("advance", np.int16),  # the sum of the pieces' rows, which every step forward raises by one
    ],
    align=True,
)


class FlockIndex(NamedTuple):
    groups: Array  # the most advanced first
    group_of: Array  # by `_count_code`; -1 for counts that have no group


@functools.cache
def flock_index(pieces: int) -> FlockIndex:
    every = (range(width + 1) for width in _WIDTHS[:-1])
    counts = np.array([(*first, pieces - sum(first)) for first in itertools.product(*every)])
    filled = counts > 0
    span = ROWS - filled.argmax(axis=1) - filled[:, ::-1].argmax(axis=1)
    counts = counts[(counts[:, -1] >= 0) & (counts[:, -1] <= _WIDTHS[-1]) & (span <= WINDOW)]
    counts = counts[np.argsort(-counts @ np.arange(ROWS), kind="stable")]
    groups, wide = np.zeros(len(counts), GROUP), counts[:, 2:5]
    groups["counts"], groups["advance"] = counts, counts @ np.arange(ROWS)
    groups["fold_row"] = 2 + (CHOICES[_FOLDED, wide] / CHOICES[_WIDE, wide]).argmin(axis=1)
    groups["kinds"] = [_WIDE if width == 7 else _NARROW for width in _WIDTHS]
    groups["kinds"][np.arange(len(groups)), groups["fold_row"]] = _FOLDED
    choices = CHOICES[groups["kinds"], counts]
    groups["strides"], groups["size"] = choices.cumprod(axis=1) // choices, choices.prod(axis=1)
    padded = -(-groups["size"] // BLOCK) * BLOCK
    groups["first"] = padded.cumsum() - padded
    group_of = np.full(1 << 17, -1, np.int16)
    group_of[counts @ (1 << np.array(_CODE_SHIFTS))] = np.arange(len(groups))
    return FlockIndex(groups, group_of)


@inline
def row_of(flock: int, row: int) -> int:
    return flock >> 8 * row & 0x7F


@inline
def _count_code(flock: int) -> int:
    code = 0
    for row in range(ROWS):
        code |= popcount(row_of(flock, row)) << _CODE_SHIFTS[row]
    return code


@inline
def has_slot(group: Entry, flock: int) -> bool:
    pattern = row_of(flock, group.fold_row)
    return bool(pattern <= _REVERSED[pattern])


@inline
def place_in(group: Entry, flock: int) -> int:
    """Counted from the group's first slot, for a flock that `has_slot`."""
    place = 0
    for row in range(ROWS):
        place += RANK[group.kinds[row] & 3, row_of(flock, row)] * group.strides[row]
    return place


@inline
def find_slot(index: FlockIndex, flock: int) -> tuple[int, bool]:
    """The slot or -1, and whether it holds the flock's mirror image."""
    number = index.group_of[_count_code(flock)]
    if number < 0:
        return -1, False
    group = index.groups[number]
    flipped = not has_slot(group, flock)
    return group.first + place_in(group, mirrored(flock) if flipped else flock), flipped


@inline
def list_flocks(group: Entry, flocks: Array) -> None:
    """Write the group's flocks in the order of their slots."""
    flocks[0] = 0
    for row in range(ROWS):
        stride, kind, pieces = group.strides[row], group.kinds[row], group.counts[row]
        for rank in range(CHOICES[kind, pieces] - 1, -1, -1):
            for place in range(stride):
                flocks[rank * stride + place] = (
                    flocks[place] | np.int64(PATTERN[kind, pieces, rank]) << 8 * row
                )
