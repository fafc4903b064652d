"""The tables of clean wins: positions, fox to move, in which the geese trap it without offering a capture.

There is one table for each size of flock, built on first use and kept in the user's cache. docs/solving.md
explains the method. This file has four parts:

1. Numbering flocks. A *group* is the flocks with the same number of pieces in each row, and a flock's *place*
   in its group is a number with one digit for each row's pattern. One row of each group is *folded*: of a
   pattern and its mirror image it has only the smaller, which nearly halves the table. Only flocks that span
   at most five rows have a *slot*.
2. Looking up. Most positions are no clean win, so the table is sparse twice over. A bit for each slot says
   whether its flock has any, a word for each such flock says on which holes the fox loses, and a byte for
   each of those holes says in how many moves of the flock.
3. Building. A step forward is never undone, so groups are solved from the most advanced back, and those that
   are equally advanced side by side. Within a group, wins spread over sideways steps, one round at a time.
4. The cache.
"""

import functools
import itertools
import math
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import loky
import numpy as np

from marblegym.agents.core.table_cache import announce, cache_folder, in_bytes, open_or_build, open_table
from marblegym.envs.core.arrays import Array, Entry
from marblegym.envs.core.bits import lowest_bit, popcount
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.kernels import HOLES, capturing_squares, mirrored, neighbours, to_holes
from marblegym.envs.support.terminal import progress_bar

FORMAT_VERSION = 1
MAX_PIECES = 27  # five rows hold no more
UNKNOWN = 255  # in place of a number of rounds
ROWS = 7
WINDOW = 5  # the most rows that a flock in a table spans
BLOCK = 32  # slots; each group starts on a multiple of this

_MOST_BYTES = 130_000_000  # the table for 15 pieces is the largest
_MAX_THREADS = 4  # each has its own workspace


# 1. Numbering flocks


_WIDTHS = (3, 3, 7, 7, 7, 3, 3)  # by row
_FIRST_WIDE_ROW = 2
_CODE_SHIFTS = (0, 2, 4, 7, 10, 13, 15)  # of each row's count in `_count_code`
_CODE_BITS = 17
_NARROW, _WIDE, _FOLDED = range(3)  # the kinds of row
_MIRRORED_PATTERN = np.array([int(f"{pattern:07b}"[::-1], 2) for pattern in range(128)], np.uint8)


def _pattern_tables() -> tuple[Array, Array, Array]:
    """A pattern is the seven bits of a row, and its rank counts those of its kind with as many pieces."""
    patterns_by_kind = {
        _NARROW: [pattern << 2 for pattern in range(8)],
        _WIDE: list(range(128)),
        _FOLDED: [pattern for pattern in range(128) if pattern <= _MIRRORED_PATTERN[pattern]],
    }
    patterns = np.zeros((3, 8, math.comb(7, 3)), np.uint8)
    choices = np.zeros((3, 8), np.int64)
    ranks = np.zeros((3, 128), np.uint8)
    for kind, own_patterns in patterns_by_kind.items():
        for pattern in own_patterns:
            pieces = pattern.bit_count()
            rank = choices[kind, pieces]
            ranks[kind, pattern] = rank
            patterns[kind, pieces, rank] = pattern
            choices[kind, pieces] += 1
    return patterns, choices, ranks


# PATTERN[kind, pieces, rank]; CHOICES[kind, pieces] is how many patterns there are; RANK[kind, pattern].
PATTERN, CHOICES, RANK = _pattern_tables()

GROUP = np.dtype(
    [
        ("first", np.int32),  # slot
        ("size", np.int32),
        ("strides", np.int32, ROWS),  # what one rank of each row adds to a place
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


def _row_counts(pieces: int) -> Array:
    """(groups, ROWS): each way to share the pieces among the rows of a window, the most advanced first."""
    but_last_row = itertools.product(*(range(width + 1) for width in _WIDTHS[:-1]))
    counts = np.array([(*first_rows, pieces - sum(first_rows)) for first_rows in but_last_row])
    last_row_fits = (counts[:, -1] >= 0) & (counts[:, -1] <= _WIDTHS[-1])
    is_filled = counts > 0
    empty_above = is_filled.argmax(axis=1)
    empty_below = is_filled[:, ::-1].argmax(axis=1)
    counts = counts[last_row_fits & (ROWS - empty_above - empty_below <= WINDOW)]
    advances = counts @ np.arange(ROWS)
    in_order: Array = counts[np.argsort(-advances, kind="stable")]
    return in_order


@functools.cache
def flock_index(pieces: int) -> FlockIndex:
    counts = _row_counts(pieces)
    groups = np.zeros(len(counts), GROUP)
    groups["counts"] = counts
    groups["advance"] = counts @ np.arange(ROWS)

    # Each group folds the wide row in which that saves most.
    wide_counts = counts[:, _FIRST_WIDE_ROW : _FIRST_WIDE_ROW + 3]
    share_left = CHOICES[_FOLDED, wide_counts] / CHOICES[_WIDE, wide_counts]
    groups["fold_row"] = _FIRST_WIDE_ROW + share_left.argmin(axis=1)
    groups["kinds"] = [_WIDE if width == 7 else _NARROW for width in _WIDTHS]
    groups["kinds"][np.arange(len(groups)), groups["fold_row"]] = _FOLDED

    choices = CHOICES[groups["kinds"], counts]
    groups["strides"] = choices.cumprod(axis=1) // choices
    groups["size"] = choices.prod(axis=1)
    padded_sizes = (groups["size"] + BLOCK - 1) // BLOCK * BLOCK
    groups["first"] = padded_sizes.cumsum() - padded_sizes

    codes = counts @ (1 << np.array(_CODE_SHIFTS))
    group_of = np.full(1 << _CODE_BITS, -1, np.int16)
    group_of[codes] = np.arange(len(groups))
    return FlockIndex(groups, group_of)


@inline
def row_of(flock: int, row: int) -> int:
    return (flock >> 8 * row) & 0x7F


@inline
def _count_code(flock: int) -> int:
    """The counts of pieces in the seven rows, as one number."""
    code = 0
    for row in range(ROWS):
        code |= popcount(row_of(flock, row)) << _CODE_SHIFTS[row]
    return code


@inline
def has_slot(group: Entry, flock: int) -> bool:
    """If not, its mirror image has."""
    pattern = row_of(flock, group.fold_row)
    return bool(pattern <= _MIRRORED_PATTERN[pattern])


@inline
def place_in(group: Entry, flock: int) -> int:
    """Counted from the group's first slot, for a flock that `has_slot`."""
    place = 0
    for row in range(ROWS):
        kind = group.kinds[row] & 3  # the mask spares Numba's test for a negative index
        place += RANK[kind, row_of(flock, row)] * group.strides[row]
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
        stride = group.strides[row]
        kind = group.kinds[row]
        pieces = group.counts[row]
        for rank in range(CHOICES[kind, pieces] - 1, -1, -1):  # rank 0 comes last, since it writes in place
            this_row = np.int64(PATTERN[kind, pieces, rank]) << 8 * row
            for place in range(stride):
                flocks[rank * stride + place] = flocks[place] | this_row


# 2. Looking up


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
    pieces, block_count, word_count = data[: _SIZES.itemsize].view(_SIZES)[0].tolist()
    ends = np.cumsum([_SIZES.itemsize, block_count * BLOCK_ENTRY.itemsize, 4 * word_count])
    _, blocks, words, rounds = np.split(data, ends)
    return CleanWins(pieces, flock_index(pieces), blocks.view(BLOCK_ENTRY), words.view("<u4"), rounds)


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
    earlier_holes = (pieces & -pieces) - 1
    return int((holes & earlier_holes) | (holes >> 1 & ~earlier_holes))


@inline
def _unpack_holes(word: int, flock: int) -> int:
    pieces = to_holes(flock)
    earlier_holes = (pieces & -pieces) - 1
    return int((word & earlier_holes) | (word & ~earlier_holes) << 1)


@inline
def find_wins(table: CleanWins, flock: int) -> tuple[int, int, bool]:
    """The holes on which the fox loses, where their rounds begin, and whether both are the mirror image's."""
    slot, flipped = find_slot(table.flocks, flock)
    if slot < 0:
        return 0, 0, False
    block = table.blocks[slot // BLOCK]
    bit = 1 << slot % BLOCK
    if not block.present & bit:
        return 0, 0, False
    word = block.first_word + popcount(block.present & (bit - 1))
    first_byte = int(np.int64(block.first_byte))
    for earlier in range(block.first_word, word):
        first_byte += popcount(table.words[earlier])
    stored_flock = mirrored(flock) if flipped else flock
    return _unpack_holes(table.words[word], stored_flock), first_byte, flipped


@inline
def table_rounds(table: CleanWins, flock: int, fox: int) -> int:
    """With the fox to move: the most moves that the flock needs, or UNKNOWN. It ignores the shuttling ban."""
    holes, first_byte, flipped = find_wins(table, flock)
    fox_hole = to_holes(mirrored(fox) if flipped else fox)
    if not holes & fox_hole:
        return UNKNOWN
    return int(table.rounds[first_byte + popcount(holes & (fox_hole - 1))])


# 3. Building


_QUEUED = 1 << 62  # a spare bit of `_Workspace.open`
# By whether the flock is flipped, and by hole.
_SQUARE_OF_HOLE = np.array([kernels.SQUARE_OF_HOLE, kernels.SQUARE_OF_HOLE[kernels.MIRROR]], np.uint8)


class _Workspace(NamedTuple):
    """By place in the group, unless it says otherwise. The sets are of the fox's squares."""

    flocks: Array
    open: Array  # geese to move: not yet known to win, and next to a square in `quiet`
    quiet: Array  # fox to move: no capture, and not yet known to lose
    rounds: Array  # (places, holes), where the fox loses
    queue: Array  # the places whose `open` has changed in this round
    fresh: Array  # by position in `queue`: where the fox was found to lose in the last round
    spreading: Array  # their places
    # An *offer* is a win by a step forward, into a group that is solved. Those of a round are a linked list,
    # whose words hold the next offer's number from bit 32, the place from bit 6, and the square.
    offers: Array
    first_offer: Array  # by round
    best: Array  # by square, for one flock


def _workspace(places: int, pieces: int) -> _Workspace:
    return _Workspace(
        flocks=np.empty(places, np.int64),
        open=np.empty(places, np.int64),
        quiet=np.empty(places, np.int64),
        rounds=np.empty((places, HOLES), np.uint8),
        queue=np.empty(places, np.int32),
        fresh=np.empty(places, np.int64),
        spreading=np.empty(places, np.int32),
        offers=np.empty(1 + places * (HOLES - pieces), np.int64),
        first_offer=np.empty(UNKNOWN + 1, np.int64),
        best=np.empty(64, np.uint8),
    )


@inline
def _collect_offers(table: CleanWins, work: _Workspace, place: int, count: int) -> int:
    """List, by round, the quickest win by a step forward on each square. Returns the offers so far."""
    flock = work.flocks[place]
    offered = 0
    targets = (flock << 8) & kernels.BOARD & ~flock
    while targets:
        target = targets & -targets
        targets ^= target
        after = flock ^ target ^ (target >> 8)
        holes, at, flipped = find_wins(table, after)
        while holes:
            square = _SQUARE_OF_HOLE[int(flipped), lowest_bit(holes)]
            known = work.best[square] if offered >> square & 1 else UNKNOWN
            work.best[square] = min(known, table.rounds[at])
            offered |= 1 << square
            holes &= holes - 1
            at += 1

    offered &= work.open[place]
    while offered:
        square = lowest_bit(offered)
        count += 1
        rounds = work.best[square] + 1
        work.offers[count] = work.first_offer[rounds] << 32 | place << 6 | square
        work.first_offer[rounds] = count
        offered &= offered - 1
    return count


@inline
def _win(work: _Workspace, place: int, squares: int, queued: int) -> int:
    """The geese, to move, win with the fox on these squares. Returns the length of the queue."""
    before = work.open[place]
    changed = before & squares != 0
    work.open[place] = (before & ~squares) | (_QUEUED * changed)
    work.queue[queued] = place  # kept only if the length grows, which spares a branch
    is_new = before & _QUEUED == 0
    return int(queued + (changed & is_new))


@inline
def _spread(group: Entry, work: _Workspace, place: int, lost: int, queued: int) -> int:
    """The geese win wherever a sideways step leads here. Such a step can be taken back, so try each."""
    flock = work.flocks[place]
    empty = kernels.BOARD & ~flock
    pairs = (flock & empty >> 1) | (empty & flock >> 1)  # the left square of a piece and a gap side by side
    while pairs:
        square = lowest_bit(pairs)
        pairs &= pairs - 1
        before = flock ^ (0b11 << square)
        row = square >> 3
        if row != group.fold_row:  # then only this row's digit of the place changes
            ranks = RANK[group.kinds[row] & 3]
            moved = np.int64(ranks[row_of(before, row)]) - np.int64(ranks[row_of(flock, row)])
            queued = _win(work, place + moved * group.strides[row], lost, queued)
            continue
        if has_slot(group, before):
            queued = _win(work, place_in(group, before), lost, queued)
        if has_slot(group, mirrored(before)):
            queued = _win(work, place_in(group, mirrored(before)), mirrored(lost), queued)
    return queued


@kernel
def _solve_group(table: CleanWins, number: int, work: _Workspace) -> int:
    """Fill `work.rounds`. Returns the most rounds that were tried."""
    group = table.flocks.groups[number]
    offers = 0
    queued = 0
    list_flocks(group, work.flocks)
    for rounds in range(UNKNOWN + 1):
        work.first_offer[rounds] = 0
    for place in range(group.size):
        empty = kernels.BOARD & ~work.flocks[place]
        work.quiet[place] = empty & ~capturing_squares(work.flocks[place])
        work.open[place] = empty & neighbours(work.quiet[place])
        if work.open[place]:
            offers = _collect_offers(table, work, place, offers)
        if work.quiet[place] & ~neighbours(empty):  # trapped already
            work.queue[queued] = place
            queued += 1

    for rounds in range(UNKNOWN):
        # The fox loses on a square once the geese win on all its neighbours.
        spreading = 0
        for place in work.queue[:queued]:
            work.open[place] &= ~_QUEUED
            lost = work.quiet[place] & ~neighbours(work.open[place])
            work.quiet[place] ^= lost
            work.spreading[spreading] = place
            work.fresh[spreading] = lost
            spreading += lost != 0
            while lost:
                work.rounds[place, kernels.HOLE_OF_SQUARE[lowest_bit(lost)]] = rounds
                lost &= lost - 1
        if not spreading and not offers:
            return rounds

        # The geese win in one more round wherever a step leads to such a loss.
        queued = 0
        offer = work.first_offer[rounds + 1]
        while offer:
            word = work.offers[offer]
            offered_place = (word & 0xFFFFFFFF) >> 6
            square = word & 63
            queued = _win(work, offered_place, 1 << square, queued)
            offer = word >> 32
            offers -= 1
        for index in range(spreading):
            queued = _spread(group, work, work.spreading[index], work.fresh[index], queued)
    return UNKNOWN


@kernel
def _pack_group(size: int, work: _Workspace, blocks: Array, words: Array, rounds: Array) -> tuple[int, int]:
    """The group's part of the table, with offsets from its own start. Returns the words and bytes used."""
    word_count = byte_count = 0
    for place in range(size):
        block = blocks[place // BLOCK]
        flock = work.flocks[place]
        if place % BLOCK == 0:
            block.present = 0
            block.first_word = word_count
            block.first_byte = byte_count
        holes = to_holes(~flock & ~capturing_squares(flock) & ~work.quiet[place])
        if holes:
            block.present |= 1 << place % BLOCK
            words[word_count] = pack_holes(holes, flock)
            word_count += 1
        while holes:
            rounds[byte_count] = work.rounds[place, lowest_bit(holes)]
            byte_count += 1
            holes &= holes - 1
    return word_count, byte_count


def _append(array: Array, tail: Array) -> None:
    """In place: the system can grow a large block without copying it."""
    array.resize(len(array) + len(tail), refcheck=False)
    array[len(array) - len(tail) :] = tail


def empty_table(pieces: int) -> CleanWins:
    return CleanWins(
        pieces, flock_index(pieces), np.empty(0, BLOCK_ENTRY), np.empty(0, "<u4"), np.empty(0, np.uint8)
    )


def fill_table(table: CleanWins) -> Iterator[float]:
    """Solve every group into an `empty_table`, and yield the share that is done."""
    groups = table.flocks.groups
    this_thread = threading.local()

    def solve(number: int) -> tuple[Array, Array, Array]:
        if not hasattr(this_thread, "work"):
            this_thread.work = _workspace(int(groups["size"].max()) + 1, table.pieces)
        work = this_thread.work
        if _solve_group(table, number, work) == UNKNOWN:
            raise OverflowError(f"a win of {table.pieces} pieces takes more rounds than a byte holds")
        size = int(groups["size"][number])
        blocks = np.empty(math.ceil(size / BLOCK), BLOCK_ENTRY)
        words = np.empty(size, "<u4")
        rounds = work.offers.view(np.uint8)  # free again, and large enough
        word_count, byte_count = _pack_group(size, work, blocks, words, rounds)
        return blocks, words[:word_count], rounds[:byte_count].copy()

    with ThreadPoolExecutor(min(loky.cpu_count(), _MAX_THREADS)) as pool:
        for advance in np.unique(groups["advance"])[::-1]:
            numbers = np.flatnonzero(groups["advance"] == advance).tolist()
            # The largest start first, so that the threads finish together.
            largest_first = sorted(numbers, key=lambda number: -groups["size"][number])
            jobs = {number: pool.submit(solve, number) for number in largest_first}
            # All must be done before the table's arrays move.
            results = [jobs[number].result() for number in numbers]
            for blocks, words, rounds in results:
                blocks["first_word"] += len(table.words)
                blocks["first_byte"] += len(table.rounds)
                _append(table.blocks, blocks)
                _append(table.words, words)
                _append(table.rounds, rounds)
            flocks_done = groups["size"][: numbers[-1] + 1].sum()
            yield float(flocks_done / groups["size"].sum())


# 4. The cache


_loaded: dict[Path, CleanWins] = {}
_building = threading.Lock()  # a build takes every core and some hundreds of MB, so threads take turns


def build_table(pieces: int) -> Array:
    announce(f"Fox and Geese with {pieces} pieces", f"up to {in_bytes(_MOST_BYTES)}")
    table = empty_table(pieces)
    with progress_bar(f"Solving Fox and Geese for {pieces} pieces, once", 1) as report:
        for share in fill_table(table):
            report(share, "")
    return to_bytes(table)


def table_for(pieces: int, build: bool = True) -> CleanWins:
    """`no_table` for a size that has none, or whose table is not in the cache and may not be built."""
    path = cache_folder() / f"clean-wins-{pieces}-v{FORMAT_VERSION}.bin"
    if path not in _loaded and 1 <= pieces <= MAX_PIECES:
        title = f"marblegym clean wins {FORMAT_VERSION}, {pieces} pieces"
        data = open_table(path, title)
        if data is not None:
            _loaded[path] = from_bytes(data)
        elif build:
            with _building:
                if path not in _loaded:
                    _loaded[path] = from_bytes(open_or_build(path, title, lambda: [build_table(pieces)]))
    return _loaded.get(path) or no_table()
