"""Building a table of clean wins. docs/solving.md explains the method.

A step forward is never undone, so groups are solved from the most advanced back, and those that are equally
advanced side by side. Within a group, wins spread over sideways steps, one round at a time.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import loky
import numpy as np

from marblegym.agents.fox_and_geese.clean_wins import BLOCK_ENTRY, UNKNOWN, CleanWins, find_wins, pack_holes
from marblegym.agents.fox_and_geese.flock_index import (
    BLOCK,
    RANK,
    flock_index,
    has_slot,
    list_flocks,
    place_in,
    row_of,
)
from marblegym.envs.core.arrays import Array, Entry
from marblegym.envs.core.instructions import lowest_bit
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.encoding import HOLES, to_holes
from marblegym.envs.fox_and_geese.kernels import capturing_squares, mirrored, neighbours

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
