"""The tables of clean wins: numbering their positions, building them, and looking positions up."""

import functools
import itertools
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
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.kernels import HOLES, capturing_squares, mirrored, neighbours, to_holes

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


# The table of clean wins: positions, fox to move, from which the geese trap it without offering a capture.
#
# Most holes of a flock are no such position, so the table is sparse twice over. A bit for each slot says
# whether its flock has any, a word for each such flock says on which holes the fox loses, and a byte for each
# of those holes says in how many moves of the flock.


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


# Building a table of clean wins. docs/solving.md explains the method.
#
# A step forward is never undone, so groups are solved from the most advanced back, and those that are equally
# advanced side by side. Within a group, wins spread over sideways steps, one round at a time.


_MAX_THREADS = 4  # each has its own workspace
_QUEUED = 1 << 62  # a spare bit of `_Workspace.open`
_SQUARE_OF_HOLE = np.array([t.SQUARE_OF_HOLE, t.SQUARE_OF_HOLE[t.MIRROR]], np.uint8)  # plain, and flipped


class _Workspace(NamedTuple):
    """By place in the group, unless it says otherwise. The sets are of the fox's squares."""

    flocks: Array
    open: Array  # geese to move: not yet known to win, and next to a square in `quiet`
    quiet: Array  # fox to move: no capture, and not yet known to lose
    rounds: Array  # (places, holes), where the fox loses
    queue: Array  # the places whose `open` has changed in this round
    fresh: Array  # by position in `queue`: where the fox was found to lose in the last round
    spreading: Array  # their places
    offers: Array  # wins by a step forward, as lists: the next offer, a place and a square in one word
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
    """List, by round, the quickest win that a step forward gives on each square."""
    flock, offered = work.flocks[place], 0
    targets = flock << 8 & t.BOARD & ~flock
    while targets:
        target = targets & -targets
        targets ^= target
        holes, at, flipped = find_wins(table, flock ^ target ^ target >> 8)
        while holes:
            square = _SQUARE_OF_HOLE[int(flipped), lowest_bit(holes)]
            known = work.best[square] if offered >> square & 1 else UNKNOWN
            work.best[square] = min(known, table.rounds[at])
            offered |= 1 << square
            holes, at = holes & (holes - 1), at + 1
    offered &= work.open[place]
    while offered:
        square, count = lowest_bit(offered), count + 1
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
    work.open[place] = before & ~squares | _QUEUED * changed
    work.queue[queued] = place  # kept only if the length grows, which spares a branch
    return int(queued + (changed & (before & _QUEUED == 0)))


@inline
def _spread(group: Entry, work: _Workspace, place: int, lost: int, queued: int) -> int:
    """The geese win wherever a sideways step leads here. Such a step can be taken back, so try each."""
    flock = work.flocks[place]
    empty = t.BOARD & ~flock
    pairs = flock & empty >> 1 | empty & flock >> 1  # the left square of a piece and a gap side by side
    while pairs:
        square = lowest_bit(pairs)
        pairs &= pairs - 1
        before, row = flock ^ 3 << square, square >> 3
        if row != group.fold_row:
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
    group, offers, queued = table.flocks.groups[number], 0, 0
    list_flocks(group, work.flocks)
    for rounds in range(UNKNOWN + 1):
        work.first_offer[rounds] = 0
    for place in range(group.size):
        empty = t.BOARD & ~work.flocks[place]
        work.quiet[place] = empty & ~capturing_squares(work.flocks[place])
        work.open[place] = empty & neighbours(work.quiet[place])
        if work.open[place]:
            offers = _collect_offers(table, work, place, offers)
        if work.quiet[place] & ~neighbours(empty):  # trapped already
            work.queue[queued], queued = place, queued + 1
    for rounds in range(UNKNOWN):
        spreading = 0
        for place in work.queue[:queued]:
            work.open[place] &= ~_QUEUED
            lost = work.quiet[place] & ~neighbours(work.open[place])
            work.quiet[place] ^= lost
            work.spreading[spreading], work.fresh[spreading] = place, lost
            spreading += lost != 0
            while lost:
                work.rounds[place, t.HOLE_OF_SQUARE[lowest_bit(lost)]] = rounds
                lost &= lost - 1
        if not spreading and not offers:
            return rounds
        queued, offer = 0, work.first_offer[rounds + 1]
        while offer:
            word = work.offers[offer]
            queued = _win(work, (word & 0xFFFFFFFF) >> 6, 1 << (word & 63), queued)
            offer, offers = word >> 32, offers - 1
        for index in range(spreading):
            queued = _spread(group, work, work.spreading[index], work.fresh[index], queued)
    return UNKNOWN


@kernel
def _pack_group(size: int, work: _Workspace, blocks: Array, words: Array, rounds: Array) -> tuple[int, int]:
    """The group's part of the table, with offsets from its own start. Returns the words and bytes used."""
    word_count = byte_count = 0
    for place in range(size):
        block, flock = blocks[place // BLOCK], work.flocks[place]
        if place % BLOCK == 0:
            block.present, block.first_word, block.first_byte = 0, word_count, byte_count
        holes = to_holes(~flock & ~capturing_squares(flock) & ~work.quiet[place])
        if holes:
            block.present |= 1 << place % BLOCK
            words[word_count], word_count = pack_holes(holes, flock), word_count + 1
        while holes:
            rounds[byte_count], byte_count = work.rounds[place, lowest_bit(holes)], byte_count + 1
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
    groups, own = table.flocks.groups, threading.local()

    def solve(number: int) -> tuple[Array, Array, Array]:
        if not hasattr(own, "work"):
            own.work = _workspace(int(groups["size"].max()) + 1, table.pieces)
        if _solve_group(table, number, own.work) == UNKNOWN:
            raise OverflowError(f"a win of {table.pieces} pieces takes more rounds than a byte holds")
        size = int(groups["size"][number])
        blocks, words = np.empty(-(-size // BLOCK), BLOCK_ENTRY), np.empty(size, "<u4")
        rounds = own.work.offers.view(np.uint8)  # free again, and large enough
        word_count, byte_count = _pack_group(size, own.work, blocks, words, rounds)
        return blocks, words[:word_count], rounds[:byte_count].copy()

    with ThreadPoolExecutor(min(loky.cpu_count(), _MAX_THREADS)) as pool:
        for advance in np.unique(groups["advance"])[::-1]:
            numbers = np.flatnonzero(groups["advance"] == advance).tolist()
            # The largest start first, so that the threads finish together.
            jobs = {n: pool.submit(solve, n) for n in sorted(numbers, key=lambda n: -groups["size"][n])}
            # All must be done before the table's arrays move.
            for blocks, words, rounds in [jobs[number].result() for number in numbers]:
                blocks["first_word"] += len(table.words)
                blocks["first_byte"] += len(table.rounds)
                for array, tail in ((table.blocks, blocks), (table.words, words), (table.rounds, rounds)):
                    _append(array, tail)
            yield float(groups["size"][: numbers[-1] + 1].sum() / groups["size"].sum())


# The table of clean wins for each size of flock, from the cache or built on first use.


FORMAT_VERSION = 1
MAX_PIECES = 27  # five rows hold no more
_MOST_BYTES = 130_000_000  # the table for 15 pieces is the largest
_loaded: dict[Path, CleanWins] = {}
_building = threading.Lock()  # a build takes every core and some hundreds of MB, so threads take turns


def build_table(pieces: int) -> Array:
    from marblegym.envs.support.terminal import progress_bar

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
        if (data := open_table(path, title)) is not None:
            _loaded[path] = from_bytes(data)
        elif build:
            with _building:
                if path not in _loaded:
                    _loaded[path] = from_bytes(open_or_build(path, title, lambda: [build_table(pieces)]))
    return _loaded.get(path) or no_table()
