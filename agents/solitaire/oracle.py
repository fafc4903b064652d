"""Exact answers for the centre game on `cross33`.

A position can be won exactly when its complement is reachable from the standard start, so one table of
the reachable positions answers everything.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.core.oracle import GameOracle, Verdicts
from marblegym.agents.core.table_cache import announce, cache_folder, in_bytes, open_or_build
from marblegym.envs.adapters.states import States, games_under, read_games
from marblegym.envs.core.arrays import Array, Bitboards, GameArray
from marblegym.envs.core.bits import bitboard, lowest_bit, popcount
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.solitaire.kernels import canonical, count_marbles, image, jump_table, legal_word
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import expand
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import progress_bar

_HOLES = 33
_SYMMETRIES = 8
_ACTION_WORDS = 2  # of 64 bits, for the 76 jumps
_TABLE_BYTES = 1 << 26  # a bit for each slot
_WIDEST_LAYER = 4_000_000


def _class_masks() -> Array:
    """Four sets of holes that every jump touches an even number of times.

    Colour the diagonals 0, 1, 2 in turn: a jump changes one hole of each colour, so the parity of the
    marbles on any two colours never changes. These four parities are the position's *class*.
    """
    cells = Solitaire().board.cells
    masks = []
    for slope in (1, -1):
        colours = [(row + slope * column) % 3 for row, column in cells]
        for left_out in (0, 1):
            masks.append(bitboard(hole for hole, colour in enumerate(colours) if colour != left_out))
    return np.array(masks)


@inline
def _slot(marbles: int) -> int:
    """Within one class the other holes decide c1, d1, c2 and d2, so 29 bits name a position."""
    return (marbles >> 5) << 1 | (marbles >> 2 & 1)


@inline
def _is_seen(seen: Array, slot: int) -> int:
    return int(seen[slot >> 3] >> (slot & 7) & 1)


@kernel
def _next_layer(tables: Array, flips: Array, images: Array, layer: Array, seen: Array, found: Array) -> int:
    """Mark the layer's children in `seen`, and list the new ones in `found`. Returns their number.

    `flips` has each jump's images, so a child's images take one XOR each.
    """
    board = jump_table(tables)
    count = 0
    for marbles in layer:
        for symmetry in range(_SYMMETRIES):
            images[symmetry] = image(board, marbles, symmetry)
        for word in range(_ACTION_WORDS):
            legal = legal_word(board, marbles, word)
            while legal:
                action = 64 * word + lowest_bit(legal)
                legal &= legal - 1
                child = marbles ^ flips[action, 0]
                for symmetry in range(1, _SYMMETRIES):
                    child = min(child, images[symmetry] ^ flips[action, symmetry])
                slot = _slot(child)
                found[count] = child  # kept only if the count grows, which spares a branch
                count += 1 - _is_seen(seen, slot)
                seen[slot >> 3] |= 1 << (slot & 7)
    return count


def fill_table(seen: Array) -> Iterator[int]:
    """Mark every reachable position up to symmetry, and yield how many there are after each jump."""
    rules = Solitaire()
    flips = np.stack([rules.tables[0]["flips"][symmetry.actions] for symmetry in rules.symmetries()], axis=1)
    images = np.empty(_SYMMETRIES, np.int64)
    found = np.empty(_WIDEST_LAYER, np.int64)
    layer = rules.start["marbles"].copy()
    slot = _slot(int(layer[0]))
    seen[slot >> 3] |= 1 << (slot & 7)
    while len(layer):
        yield len(layer)
        count = _next_layer(rules.tables, flips, images, layer, seen, found)
        # Sorted parents have children close together in the table, which keeps it in the cache.
        layer = np.sort(found[:count])


@kernel
def _look_up(
    tables: Array, classes: Array, start: int, seen: Array, marbles: Bitboards, answers: Array
) -> None:
    for row in range(len(marbles)):
        complement = ~marbles[row] & tables[0].all_holes
        other_class = 0
        for holes in classes:
            other_class |= popcount((complement ^ start) & holes) & 1
        slot = _slot(canonical(jump_table(tables), complement))
        answers[row] = not other_class and _is_seen(seen, slot)


def _build_table() -> Array:
    announce("the centre game on cross33", in_bytes(_TABLE_BYTES))
    table = np.zeros(_TABLE_BYTES, np.uint8)
    with progress_bar("Building the solitaire oracle, once", _HOLES - 1) as report:
        for done, _ in enumerate(fill_table(table), 1):
            report(done, "")
    return table


@functools.cache
def load_table(folder: Path) -> Array:
    return open_or_build(folder / "cross33-oracle-v1.bin", "marblegym oracle 1", lambda: [_build_table()])


class CentreOracle(GameOracle):
    """Whether a position on `cross33` can still end with one marble on d4."""

    rules: Solitaire

    def __init__(self) -> None:
        self.rules = Solitaire()
        self._classes = _class_masks()
        self._table = load_table(cache_folder())

    def _evaluate_unfinished(self, games: GameArray) -> Verdicts:
        won = self.winnable(games["marbles"])
        return Verdicts(won, np.where(won, count_marbles(games["marbles"]) - 1, np.nan))

    def winnable(self, positions: Any) -> Array:
        marbles = self._bitboards(positions)
        start = self.rules.start["marbles"][0]
        answers = np.empty(len(marbles), bool)
        _look_up(self.rules.tables, self._classes, start, self._table, marbles, answers)
        return answers

    def safe_jumps(self, positions: Any) -> Array:
        marbles = self._bitboards(positions)
        rows, actions, children = expand(self.rules, marbles)
        safe = np.zeros((len(marbles), self.rules.num_actions), bool)
        safe[rows, actions] = self.winnable(children)
        return safe

    def _bitboards(self, positions: Any) -> Array:
        if isinstance(positions, States):
            return games_under(self.rules, positions)["marbles"].copy()
        array = np.atleast_1d(positions)
        if array.dtype.kind == "U" or array.size == 0:
            return read_games(self.rules, array.ravel().tolist())["marbles"].copy()
        if array.ndim == 2 and array.shape[1] == _HOLES and np.isin(array, (0, 1)).all():
            packed: Array = array.astype(np.int64) @ (1 << np.arange(_HOLES))
            return packed
        are_words = array.ndim == 1 and array.dtype in (np.int64, np.uint64)
        if are_words and array.min() >= 0 and array.max() < 1 << _HOLES:
            return np.ascontiguousarray(array, np.int64)
        raise UsageError(
            "positions must be texts, (N, 33) zeros and ones, or int64 bitboards below 2**33, "
            f"not {array.dtype} {array.shape}"
        )


@functools.cache
def winning_layers() -> tuple[Array, ...]:
    """After each number of jumps, the positions of some perfect centre game, up to symmetry and sorted."""
    oracle = CentreOracle()
    rules = oracle.rules
    layers = [rules.start["marbles"].copy()]
    while True:
        _, _, children = expand(rules, layers[-1])
        if not len(children):
            return tuple(layers)
        layer = np.sort(rules.canonical(children[oracle.winnable(children)]))
        is_first = np.diff(layer, prepend=-1) != 0
        layers.append(layer[is_first])
