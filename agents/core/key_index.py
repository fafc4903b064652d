"""Numbering position keys in the order in which they come, with a hash table of four bytes for each slot."""

import numpy as np

from marblegym.envs.core.arrays import Array, Keys, Rows
from marblegym.envs.core.bits import GOLDEN
from marblegym.envs.core.instructions import lowest_bit, shift_down
from marblegym.envs.core.jit import inline, kernel

ABSENT = -1
# A slot holds 0, or a key's number plus one. Five bits of its hash above that spare most comparisons of keys.
_NUMBER_BITS = 27
_NUMBER = (1 << _NUMBER_BITS) - 1
_FULLEST, _AHEAD = 0.8, 32


@inline
def _home(slots: Array, key: int) -> int:
    return int(shift_down(key * GOLDEN, 64 - lowest_bit(len(slots))))


@inline
def _tag(key: int) -> int:
    return (key * GOLDEN >> 32 & 31) << _NUMBER_BITS


@inline
def _slot_for(slots: Array, keys: Keys, key: int) -> int:
    """The one that holds the key, or the empty one where it belongs."""
    slot = _home(slots, key)
    while slots[slot] and not (
        slots[slot] & ~_NUMBER == _tag(key) and keys[(slots[slot] & _NUMBER) - 1] == key
    ):
        slot = slot + 1 & len(slots) - 1
    return slot


@kernel
def _add(
    slots: Array, keys: Keys, count: int, wanted: Keys, numbers: Array, new_rows: Rows
) -> tuple[int, int]:
    """Returns how many were new. The second result only keeps the compiler from dropping the early reads."""
    added, touched = 0, 0
    for first in range(0, len(wanted), _AHEAD):
        last = min(first + _AHEAD, len(wanted))
        for row in range(first, last):  # these reads wait for memory together, and not one after another
            touched |= slots[_home(slots, wanted[row])]
        for row in range(first, last):
            slot = _slot_for(slots, keys, wanted[row])
            if not slots[slot]:
                keys[count + added], new_rows[added] = wanted[row], row
                added += 1
                slots[slot] = _tag(wanted[row]) | count + added
            numbers[row] = (slots[slot] & _NUMBER) - 1
    return added, touched


@kernel
def _find(slots: Array, keys: Keys, wanted: Keys, numbers: Array) -> None:
    for row in range(len(wanted)):
        numbers[row] = (slots[_slot_for(slots, keys, wanted[row])] & _NUMBER) - 1


def find_keys(slots: Array, keys: Keys, wanted: Keys) -> Array:
    """The number of each, or ABSENT."""
    numbers = np.empty(len(wanted), np.int32)
    _find(slots, keys, wanted, numbers)
    return numbers


class KeyIndex:
    def __init__(self, capacity: int) -> None:
        # Pages that are never written take no memory.
        self._keys, self.slots, self.count = np.empty(capacity, np.int64), np.zeros(1 << 9, np.uint32), 0

    @property
    def keys(self) -> Keys:
        return self._keys[: self.count]

    def add(self, wanted: Keys) -> tuple[Array, Rows]:
        """The number of each key, and the rows in which new keys first stand."""
        if self.count + len(wanted) > len(self._keys):
            self._keys = np.concatenate([self.keys, np.empty(self.count + len(wanted), np.int64)])
        if self.count + len(wanted) > _FULLEST * (size := len(self.slots)):
            while self.count + len(wanted) > _FULLEST * size:
                size *= 4
            earlier, self.slots, self.count = self.keys, np.zeros(size, np.uint32), 0
            for first in range(0, len(earlier), 1 << 20):
                self.add(earlier[first : first + (1 << 20)])
        numbers, new_rows = np.empty(len(wanted), np.int32), np.empty(len(wanted), np.int64)
        added = _add(self.slots, self._keys, self.count, wanted, numbers, new_rows)[0]
        self.count += added
        return numbers, new_rows[:added]
