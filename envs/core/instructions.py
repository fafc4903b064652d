"""Machine instructions that Numba has no name for. Each works on any processor."""

import re
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _on_words(count: int, generate: Callable[..., Any]) -> Any:
    """The signature and code of a function from `count` int64 to one."""
    signature = types.int64(*[types.int64] * count)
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
    empty = ir.FunctionType(_WORD, [_WORD])
    return _on_words(1, lambda context, builder, word: builder.asm(empty, "", "=r,0", [word], False))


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
        packed, filled = _WORD(0), 0
        for run in re.finditer("1+", f"{mask:b}"[::-1]):
            moved = builder.lshr(word, _WORD(run.start() - filled))
            packed = builder.or_(packed, builder.and_(moved, _WORD((1 << len(run[0])) - 1 << filled)))
            filled += len(run[0])
        return packed

    return intrinsic(lambda typing_context, bits: _on_words(1, generate))


def flag_storer(width: int) -> Any:
    """A function `(row, offset, bits)` that writes `width` bits as bytes with one vector store."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        flags = builder.bitcast(
            builder.trunc(args[2], ir.IntType(width)), ir.VectorType(ir.IntType(1), width)
        )
        vector = ir.VectorType(ir.IntType(8), width)
        row = context.make_array(signature.args[0])(context, builder, args[0])
        target = builder.bitcast(builder.gep(row.data, [args[1]]), vector.as_pointer())
        builder.store(builder.zext(flags, vector), target, align=1)

    def store(typing_context: Any, row: Any, offset: Any, bits: Any) -> Any:
        if row.layout == "C" and row.dtype.bitwidth == 8:
            return types.void(row, types.int64, types.int64), generate
        return None

    return intrinsic(store)
