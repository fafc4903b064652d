"""The table of clean wins: positions, fox to move, from which the geese trap it without offering a capture.

Most holes of a flock are no such position, so the table is sparse twice over. A bit for each slot says
whether its flock has any, a word for each such flock says on which holes the fox loses, and a byte for each
of those holes says in how many moves of the flock.
"""

import functools
from typing import NamedTuple

import numpy as np

from marblegym.agents.fox_and_geese.flock_index import BLOCK, FlockIndex, find_slot, flock_index
from marblegym.envs.core.arrays import Array
from marblegym.envs.core.instructions import popcount
from marblegym.envs.core.jit import inline
from marblegym.envs.fox_and_geese.encoding import to_holes
from marblegym.envs.fox_and_geese.kernels import mirrored

UNKNOWN = 255  # in place of a number of rounds
# For BLOCK slots: which have wins, and where their words and bytes begin.
BLOCK_ENTRY = np.dtype([("present", "<u4"), ("first_word", "<u4"), ("first_byte", "<u4")])
_SIZES = np.dtype([("pieces", "<u4"), ("blocks", "<u4"), ("words", "<u4")])


class CleanWins(NamedTuple):
    pieces: int
    flocks: FlockIndex
    blocks: Array
    words: Array  # uint32
    rounds: Array  # uint8
    most_captured: int = 1 << 30  # a search may use the table only for games with so many captures or fewer


def to_bytes(table: CleanWins) -> Array:
    sizes = np.array([(table.pieces, len(table.blocks), len(table.words))], _SIZES)
    return np.concatenate([part.view(np.uint8) for part in (sizes, table.blocks, table.words, table.rounds)])


def from_bytes(data: Array) -> CleanWins:
    pieces, blocks, words = data[: _SIZES.itemsize].view(_SIZES)[0].tolist()
    parts = np.split(data, np.cumsum([_SIZES.itemsize, blocks * BLOCK_ENTRY.itemsize, 4 * words]))
    return CleanWins(pieces, flock_index(pieces), parts[1].view(BLOCK_ENTRY), parts[2].view("<u4"), parts[3])


@functools.cache
def no_table() -> CleanWins:
    """One that fits no flock, of the same type as a mapped one."""
    data = np.zeros(_SIZES.itemsize, np.uint8)
    data.flags.writeable = False
    return from_bytes(data)


@inline
def pack_holes(holes: int, flock: int) -> int:
    """33 holes fit a word of 32 bits without the hole of the flock's first piece, where the fox never is."""
    pieces = to_holes(flock)
    before = (pieces & -pieces) - 1
    return int(holes & before | holes >> 1 & ~before)


@inline
def _unpack_holes(word: int, flock: int) -> int:
    pieces = to_holes(flock)
    before = (pieces & -pieces) - 1
    return int(word & before | (word & ~before) << 1)


@inline
def find_wins(table: CleanWins, flock: int) -> tuple[int, int, bool]:
    """The holes on which the fox loses, where their rounds begin, and whether both are the mirror image's."""
    slot, flipped = find_slot(table.flocks, flock)
    if slot < 0:
        return 0, 0, False
    block, bit = table.blocks[slot // BLOCK], 1 << slot % BLOCK
    if not block.present & bit:
        return 0, 0, False
    word, first = block.first_word + popcount(block.present & (bit - 1)), int(block.first_byte) + 0
    for earlier in range(block.first_word, word):
        first += popcount(table.words[earlier])
    return _unpack_holes(table.words[word], mirrored(flock) if flipped else flock), first, flipped


@inline
def table_rounds(table: CleanWins, flock: int, fox: int) -> int:
    """With the fox to move: the most moves that the flock needs, or UNKNOWN. It ignores the shuttling ban."""
    holes, first, flipped = find_wins(table, flock)
    hole = to_holes(mirrored(fox) if flipped else fox)
    return int(table.rounds[first + popcount(holes & (hole - 1))]) if holes & hole else UNKNOWN
