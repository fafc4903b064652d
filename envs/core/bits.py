"""Bit tricks and random numbers for kernels.

A bitboard has one bit for each hole. It is a signed 64-bit integer, because Numba turns `uint64` mixed with
`int64` into a float. The functions that Numba lacks are intrinsics, which emit LLVM instructions.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from marblegym.envs.core.arrays import Array, Rows, Seeds
from marblegym.envs.core.jit import inline, kernel


def signed(value: int) -> int:
    """The signed 64-bit integer with the same low bits."""
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


def bitboard(holes: Iterable[int]) -> int:
    return signed(sum(1 << hole for hole in holes))


def _set_bits_of_bytes() -> Array:
    """By byte and rank: the index of that set bit."""
    indices = np.zeros((256, 8), np.uint8)
    for byte in range(256):
        set_bits = [bit for bit in range(8) if byte >> bit & 1]
        indices[byte, : len(set_bits)] = set_bits
    return indices


GOLDEN = signed(0x9E3779B97F4A7C15)  # SplitMix64's increment; the next two are its multipliers
_MIX_FIRST = signed(0xBF58476D1CE4E5B9)
_MIX_SECOND = signed(0x94D049BB133111EB)
_LCG_MULTIPLIER = signed(0xD1342543DE82EF95)
_EACH_BYTE = 0x0101010101010101
_TOP_OF_EACH_BYTE = signed(0x8080808080808080)
_NTH_BIT_OF_BYTE = _set_bits_of_bytes()
_WORD = ir.IntType(64)


# Intrinsics


def _on_words(count: int, generate: Callable[..., Any]) -> Any:
    """The signature and code of a function from `count` int64 to one."""
    argument_types = [types.int64] * count
    signature = types.int64(*argument_types)
    return signature, lambda context, builder, _, words: generate(context, builder, *words)


def _has_bmi2(context: Any) -> bool:
    _, processor, features = context.codegen().magic_tuple()
    return "+bmi2" in features and processor not in ("znver1", "znver2")  # these emulate it slowly


def _call_bmi2(builder: Any, name: str, *words: Any) -> Any:
    kind = ir.FunctionType(_WORD, [_WORD, _WORD])
    return builder.call(builder.module.declare_intrinsic(f"llvm.x86.bmi.{name}.64", fnty=kind), words)


def _popcount(typing_context: Any, bits: Any) -> Any:
    return _on_words(1, lambda context, builder, word: builder.ctpop(word))


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    return _on_words(1, lambda context, builder, word: builder.cttz(word, ir.IntType(1)(0)))


def _shift_down(typing_context: Any, bits: Any, places: Any) -> Any:
    return _on_words(2, lambda context, builder, word, by: builder.lshr(word, by))


def _opaque(typing_context: Any, bits: Any) -> Any:
    """Empty inline assembly, which returns its argument in the same register."""
    function_type = ir.FunctionType(_WORD, [_WORD])
    return _on_words(1, lambda context, builder, word: builder.asm(function_type, "", "=r,0", [word], False))


def _can_deposit(typing_context: Any) -> Any:
    return _on_words(0, lambda context, builder: _WORD(int(_has_bmi2(context))))


def _deposit(typing_context: Any, bits: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, *words: Any) -> Any:
        return _call_bmi2(builder, "pdep", *words) if _has_bmi2(context) else _WORD(ir.Undefined)

    return _on_words(2, generate)


popcount = intrinsic(_popcount)
lowest_bit = intrinsic(_lowest_bit)  # 64 for no bit
shift_down = intrinsic(_shift_down)  # `>>` that fills with zeros, not with the sign
opaque = intrinsic(_opaque)  # the same value, about which the optimiser may assume nothing
can_deposit = intrinsic(_can_deposit)  # a constant, so a branch on it costs nothing
deposit = intrinsic(_deposit)  # spreads low bits over the set bits of `places`; needs `can_deposit()`


def packer(mask: int) -> Any:
    """A function that moves the bits under `mask` together, in their order."""

    def generate(context: Any, builder: Any, word: Any) -> Any:
        if _has_bmi2(context):
            return _call_bmi2(builder, "pext", word, _WORD(mask))
        # Without that instruction, each run of ones in the mask is shifted into place.
        packed = _WORD(0)
        filled = 0
        lowest_first = f"{mask:b}"[::-1]
        for run in re.finditer("1+", lowest_first):
            length = len(run[0])
            destination = ((1 << length) - 1) << filled
            moved = builder.lshr(word, _WORD(run.start() - filled))
            packed = builder.or_(packed, builder.and_(moved, _WORD(destination)))
            filled += length
        return packed

    return intrinsic(lambda typing_context, bits: _on_words(1, generate))


def _flag_storer(width: int) -> Any:
    """A function `(row, offset, bits)` that writes `width` bits as bytes with one vector store."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, offset, bits = arguments
        low_bits = builder.trunc(bits, ir.IntType(width))
        flags = builder.bitcast(low_bits, ir.VectorType(ir.IntType(1), width))
        byte_vector = ir.VectorType(ir.IntType(8), width)
        array = context.make_array(signature.args[0])(context, builder, row)
        target = builder.bitcast(builder.gep(array.data, [offset]), byte_vector.as_pointer())
        builder.store(builder.zext(flags, byte_vector), target, align=1)

    def store(typing_context: Any, row: Any, offset: Any, bits: Any) -> Any:
        if row.layout == "C" and row.dtype.bitwidth == 8:
            return types.void(row, types.int64, types.int64), generate
        return None

    return intrinsic(store)


_store_8 = _flag_storer(8)
_store_16 = _flag_storer(16)
_store_32 = _flag_storer(32)


def _union_by_bytes(typing_context: Any, by_byte: Any, bits: Any, byte_count: Any) -> Any:
    """`by_byte` is int64 (8, 256, words), in a record. Each row is loaded as one vector."""
    _, byte_values, words = by_byte.shape
    row_type = ir.VectorType(_WORD, words)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, remaining, _ = arguments
        data = context.make_array(by_byte)(context, builder, table).data
        union = ir.Constant(row_type, None)
        for byte in range(byte_count.literal_value):
            value = builder.and_(builder.lshr(remaining, _WORD(8 * byte)), _WORD(0xFF))
            offset = builder.mul(builder.add(value, _WORD(byte * byte_values)), _WORD(words))
            row = builder.bitcast(builder.gep(data, [offset]), row_type.as_pointer())
            union = builder.or_(union, builder.load(row, align=8))
        parts = [builder.extract_element(union, _WORD(word)) for word in range(words)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(types.int64, words)(by_byte, types.int64, byte_count), generate


# The OR of `by_byte[byte, that byte of bits]` over the lowest bytes, as a tuple of words
union_by_bytes = intrinsic(prefer_literal=True)(_union_by_bytes)


# Bits


@inline
def only_if(condition: bool, bits: int) -> int:
    """`bits` or 0, without a branch: games in a batch differ too much for branches to be predicted."""
    return int(bits & opaque(-int(condition)))


@inline
def spread(bits: int, count: int, row: Array, offset: int) -> None:
    """Write up to 64 low bits into `row` as bytes. Two stores overlap, so as not to overrun."""
    if count >= 32:
        _store_32(row, offset, bits)
        _store_32(row, offset + count - 32, bits >> (count - 32))
    elif count >= 16:
        _store_16(row, offset, bits)
        _store_16(row, offset + count - 16, bits >> (count - 16))
    elif count >= 8:
        _store_8(row, offset, bits)
        _store_8(row, offset + count - 8, bits >> (count - 8))
    else:
        for index in range(count):
            row[offset + index] = bits >> index & 1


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

    Where the processor has no instruction for it, one multiplication puts a running count of bits in each
    byte, and one subtraction compares all eight counts with `rank`, which finds the byte that holds the bit.
    """
    if can_deposit():
        return int(lowest_bit(deposit(1 << (rank & 63), bits)) & 63)
    in_pairs = bits - (shift_down(bits, 1) & 0x5555555555555555)
    in_nibbles = (in_pairs & 0x3333333333333333) + (shift_down(in_pairs, 2) & 0x3333333333333333)
    in_bytes = (in_nibbles + shift_down(in_nibbles, 4)) & 0x0F0F0F0F0F0F0F0F
    running = in_bytes * _EACH_BYTE
    bytes_before = ((rank * _EACH_BYTE | _TOP_OF_EACH_BYTE) - running) & _TOP_OF_EACH_BYTE
    shift = (8 * popcount(bytes_before)) & 63
    bits_before = (running << 8) >> shift & 0xFF
    byte = bits >> shift & 0xFF
    return int(shift + _NTH_BIT_OF_BYTE[byte, (rank - bits_before) & 7])


# Random numbers. A "word" is 64 random bits, and a "stream" is one game's state of the generator.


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
def draw(streams: Seeds, row: int) -> int:
    """Advance one game's random stream and return its next word."""
    streams[row] += GOLDEN
    return scramble(streams[row])


@inline
def quick_word(word: int) -> int:
    """The next one of a linear congruential generator. Only the high half is good, which `below` uses."""
    return word * _LCG_MULTIPLIER + 1


@inline
def draw_quickly(streams: Seeds, row: int) -> int:
    """Like `draw`, with `quick_word`."""
    streams[row] = quick_word(streams[row])
    return int(streams[row])


@kernel
def draw_rows(streams: Seeds, rows: Rows, words: Array) -> None:
    for index in range(len(rows)):
        words[index] = draw(streams, rows[index])


@kernel
def scramble_all(words: Array) -> None:
    for index in range(len(words)):
        words[index] = scramble(words[index])


def random_words(generator: np.random.Generator, count: int) -> Array:
    """One seed for each of `count` games."""
    return generator.integers(-(1 << 63), 1 << 63, count, dtype=np.int64)
