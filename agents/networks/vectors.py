"""Several floats as one value in a kernel, which the compiler keeps in the processor's vector registers.

Numba's own loops over an array write each running sum back to memory. These functions check no bounds.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model


def _floats_in_a_register() -> int:
    """Cached kernels are keyed on these features too."""
    features = cpu_target.target_context.codegen().magic_tuple()[-1].split(",")
    if "+avx512f" in features:
        return 16
    return 8 if "+avx" in features else 4


WIDTH = 4 * _floats_in_a_register()  # with more, the sums and their products no longer fit the registers
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]  # Numba is untyped
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _VectorType("FloatVector")
_ROW = types.float32[::1]


def _address(context: Any, builder: Any, row: Any, offset: Any) -> Any:
    first = context.make_array(_ROW)(context, builder, row).data
    return builder.bitcast(builder.gep(first, [offset]), _FLOATS.as_pointer())


def _instruction(signature: Any, generate: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, arguments: generate(context, builder, *arguments)


def _load(typing_context: Any, row: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, row: Any, offset: Any) -> Any:
        return builder.load(_address(context, builder, row, offset), align=4)

    return _instruction(_VECTOR(_ROW, types.int64), generate)


def _store(typing_context: Any, row: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, row: Any, offset: Any, vector: Any) -> None:
        builder.store(vector, _address(context, builder, row, offset), align=4)

    return _instruction(types.void(_ROW, types.int64, _VECTOR), generate)


def _add(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, left: Any, right: Any) -> Any:
        return builder.fadd(left, right)

    return _instruction(_VECTOR(_VECTOR, _VECTOR), generate)


def _scale(typing_context: Any, factor: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, factor: Any, vector: Any) -> Any:
        in_first = builder.insert_element(_FLOATS(ir.Undefined), factor, _INDEX(0))
        in_all = builder.shuffle_vector(in_first, in_first, ir.VectorType(_INDEX, WIDTH)(None))
        return builder.fmul(in_all, vector)

    return _instruction(_VECTOR(types.float32, _VECTOR), generate)


def _above_zero(builder: Any, vector: Any) -> Any:
    return builder.fcmp_ordered(">", vector, _FLOATS(None))


def _positives(typing_context: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, vector: Any) -> Any:
        bits = builder.bitcast(_above_zero(builder, vector), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return _instruction(types.int64(_VECTOR), generate)


def _masked(typing_context: Any, vector: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, vector: Any, mask: Any) -> Any:
        return builder.select(_above_zero(builder, mask), vector, _FLOATS([-math.inf] * WIDTH))

    return _instruction(_VECTOR(_VECTOR, _VECTOR), generate)


load = intrinsic(_load)  # (row, offset), from a contiguous float32 row
store = intrinsic(_store)  # (row, offset, vector)
add = intrinsic(_add)
scale = intrinsic(_scale)  # (factor, vector)
positives = intrinsic(_positives)  # one bit for each float that is above zero
masked = intrinsic(_masked)  # (vector, mask): -inf where the mask is not above zero
