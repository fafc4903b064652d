"""Bit tricks and random numbers for kernels.

Every bitboard is a signed 64-bit integer: Numba turns `uint64` mixed with `int64` into a float.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from marblegym.envs.rules.jit import Array, inline, kernel


def signed(value: int) -> int:
    """The signed 64-bit integer with the same bits."""
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


GOLDEN = signed(0x9E3779B97F4A7C15)
_MIX_FIRST, _MIX_SECOND = signed(0xBF58476D1CE4E5B9), signed(0x94D049BB133111EB)
_EACH_BYTE = 0x0101010101010101
_TOP_OF_EACH_BYTE = signed(0x8080808080808080)
_NTH_BIT_OF_BYTE = np.array(
    [([bit for bit in range(8) if byte >> bit & 1] + [0] * 8)[:8] for byte in range(256)], np.uint8
)


def _popcount(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.int64), generate


def _shift_down(typing_context: Any, bits: Any, places: Any) -> Any:
    signature = types.int64(types.int64, types.int64)
    return signature, lambda context, builder, signature, args: builder.lshr(*args)


def _store_eight_flags(typing_context: Any, row: Any, offset: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        flags = builder.bitcast(builder.trunc(args[2], ir.IntType(8)), ir.VectorType(ir.IntType(1), 8))
        eight_bytes = ir.VectorType(ir.IntType(8), 8)
        address = builder.gep(context.make_array(row)(context, builder, args[0]).data, [args[1]])
        target = builder.bitcast(address, eight_bytes.as_pointer())
        builder.store(builder.zext(flags, eight_bytes), target, align=1)

    if row.layout == "C" and row.dtype.bitwidth == 8:
        return types.void(row, types.int64, types.int64), generate
    return None


# Single machine instructions that Numba has no name for.
popcount = intrinsic(_popcount)
lowest_bit = intrinsic(_lowest_bit)
shift_down = intrinsic(_shift_down)  # `>>` that fills with zeros, not with the sign
store_eight_flags = intrinsic(_store_eight_flags)


@inline
def spread(bits: int, count: int, row: Array, offset: int) -> None:
    """Write the low `count` bits into `row` as bytes; the last store overlaps so as not to overrun."""
    if count < 8:
        for index in range(count):
            row[offset + index] = bits >> index & 1
        return
    done = 0
    while done < count - 8:
        store_eight_flags(row, offset + done, bits >> done)
        done += 8
    store_eight_flags(row, offset + count - 8, bits >> (count - 8))


@inline
def gather(row: Array, offset: int, count: int) -> int:
    """The inverse of `spread`."""
    bits = 0
    for index in range(count):
        bits |= (row[offset + index] != 0) << index
    return bits


@inline
def nth_bit(bits: int, rank: int) -> int:
    """The index of set bit number `rank`, without a branch to mispredict.

    One multiplication puts a running count of bits in each byte, and one subtraction compares all
    eight counts with `rank`, which finds the byte that holds the bit.
    """
    pairs = bits - (shift_down(bits, 1) & 0x5555555555555555)
    nibbles = (pairs & 0x3333333333333333) + (shift_down(pairs, 2) & 0x3333333333333333)
    running = ((nibbles + shift_down(nibbles, 4)) & 0x0F0F0F0F0F0F0F0F) * _EACH_BYTE
    shift = 8 * popcount(((rank * _EACH_BYTE | _TOP_OF_EACH_BYTE) - running) & _TOP_OF_EACH_BYTE) & 63
    before = (running << 8) >> shift & 0xFF
    return int(shift + _NTH_BIT_OF_BYTE[bits >> shift & 0xFF, (rank - before) & 7])


@inline
def scramble(seed: int) -> int:
    """The next random word after `seed` (SplitMix64)."""
    word = seed + GOLDEN
    word = (word ^ shift_down(word, 30)) * _MIX_FIRST
    word = (word ^ shift_down(word, 27)) * _MIX_SECOND
    return int(word ^ shift_down(word, 31))


@inline
def below(word: int, bound: int) -> int:
    """Scale a random word to `range(bound)` by a multiplication, which is cheaper than a division."""
    return int(shift_down(word, 32) * bound >> 32)


@inline
def draw(streams: Array, row: int) -> int:
    """Advance one game's random stream and return its next word."""
    streams[row] += GOLDEN
    return scramble(streams[row])


@kernel
def draw_rows(streams: Array, rows: Array, words: Array) -> None:
    for index in range(len(rows)):
        words[index] = draw(streams, rows[index])


@kernel
def scramble_all(words: Array) -> None:
    for index in range(len(words)):
        words[index] = scramble(words[index])


def random_words(generator: np.random.Generator, count: int) -> Array:
    """One seed for each of `count` games."""
    return generator.integers(-(1 << 63), 1 << 63, count, dtype=np.int64)
