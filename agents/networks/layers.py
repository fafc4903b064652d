"""A ReLU network in compiled code, whose output for a row does not depend on the other rows of the batch.

A matrix product adds in an order that varies with the batch, and its rounding then decides between equal
moves. Here each row is added up in one fixed order, which is the same on every processor. It is quick because
it skips the zeros, and works on a *strip* of `WIDTH` units at a time, whose sums stay in registers.

Numba has no vector type, so the file begins by giving it one. Then come the kernel of a layer, and the class.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from marblegym.envs.core.arrays import Array, Masks
from marblegym.envs.core.bits import lowest_bit
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.support.errors import UsageError

Weights = dict[str, Array]  # by their names in a policy file, such as "actor.0.weight"
Layer = tuple[Array, Array]  # the weight (inputs, outputs) and the bias

_ROWS_AT_ONCE = 128  # keeps a layer's inputs and outputs in the cache, and the memory flat
_CACHE_LINE = 64  # bytes
_NO_MASKS = np.empty((0, 0), np.float32)


# A vector of `WIDTH` floats, and the LLVM instructions on it


def _floats_in_a_register() -> int:
    """Cached kernels are keyed on these features too."""
    _, _, feature_list = cpu_target.target_context.codegen().magic_tuple()
    features = feature_list.split(",")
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
    """What Numba's `intrinsic` wants, from a `generate` that takes its arguments one by one."""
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


# One layer


@inline
def _list_active(signal: Array, active: Array) -> int:
    """List the inputs above zero, which is the ReLU of the layer before. Returns their number."""
    count = 0
    for first in range(0, len(signal), WIDTH):
        bits = positives(load(signal, first))
        while bits:
            active[np.uint64(count)] = first + lowest_bit(bits)  # unsigned, or Numba tests its sign
            count += 1
            bits &= bits - 1  # clears the lowest bit
    return count


@inline
def _product(strip: Array, signal: Array, active: Array, at: int) -> Any:
    """Active input number `at`, times its weights in this strip."""
    index = active[np.uint64(at)]
    return scale(signal[index], load(strip, index * WIDTH))


@inline
def _add_products(total: Any, strip: Array, signal: Array, active: Array, count: int) -> Any:
    """Another order of these additions would change the shipped policies' moves."""
    for at in range(0, count - 3, 4):
        first_two = add(_product(strip, signal, active, at), _product(strip, signal, active, at + 1))
        last_two = add(_product(strip, signal, active, at + 2), _product(strip, signal, active, at + 3))
        total = add(total, add(first_two, last_two))
    in_fours = count & ~3
    for at in range(in_fours, count):
        total = add(total, _product(strip, signal, active, at))
    return total


@kernel
def _layer(
    inputs: Array, strips: Array, bias: Array, masks: Array, active: Array, counts: Array, outputs: Array
) -> None:
    """`masks` are like `outputs`, or empty. `active` and `counts` are room to work in."""
    for row in range(len(inputs)):
        counts[row] = _list_active(inputs[row], active[row])
    for number in range(len(strips)):
        strip = strips[number]
        first = number * WIDTH
        for row in range(len(inputs)):
            total = load(bias, first)
            if not len(masks) or positives(load(masks[row], first)):
                total = _add_products(total, strip, inputs[row], active[row], counts[row])
            if len(masks):
                total = masked(total, load(masks[row], first))
            store(outputs[row], first, total)


# The network


def _whole_strips(units: int) -> int:
    """The number of units, rounded up to a multiple of `WIDTH`."""
    return math.ceil(units / WIDTH) * WIDTH


def _aligned(values: Array) -> Array:
    """A flat copy that begins on a cache line. A vector that lies across two takes twice as long to load."""
    memory = np.empty(values.size + _CACHE_LINE, np.float32)
    bytes_to_next_line = -memory.ctypes.data % _CACHE_LINE
    first = bytes_to_next_line // memory.itemsize
    aligned = memory[first : first + values.size]
    aligned[:] = values.ravel()
    return aligned


def _in_strips(weight: Array, bias: Array) -> tuple[Array, Array]:
    """The weight as (strips, inputs * WIDTH), and the bias. Zeros fill the last strip."""
    inputs = len(weight)
    padding = (0, _whole_strips(len(bias)) - len(bias))
    padded_bias = np.pad(bias, padding).astype(np.float32)
    padded_weight = np.pad(weight, ((0, 0), padding))
    strips = len(padded_bias) // WIDTH
    by_strip = padded_weight.reshape(inputs, strips, WIDTH).swapaxes(0, 1)
    return _aligned(by_strip).reshape(strips, inputs * WIDTH), padded_bias


def _widened(rows: Array, width: int) -> Array:
    """As float32, with zeros at the end of each row."""
    wide = np.zeros((len(rows), width), np.float32)
    wide[:, : rows.shape[1]] = rows
    return wide


def layers_of(weights: Weights, prefix: str) -> list[Layer]:
    """The layers `PREFIX.0`, `PREFIX.1` and so on. A weight that is missing is empty."""
    layers: list[Layer] = []
    while f"{prefix}.{len(layers)}.bias" in weights:
        name = f"{prefix}.{len(layers)}"
        weight = weights.get(f"{name}.weight", np.zeros(0))
        layers.append((np.ascontiguousarray(weight.T), weights[f"{name}.bias"]))
    return layers


def _layers_fit(layers: list[Layer], inputs: int, outputs: int) -> bool:
    """Whether each layer takes what the one before it gives, from `inputs` numbers to `outputs`."""
    shape: tuple[int, ...] = (inputs,)
    for weight, bias in layers:
        if weight.shape != (*shape, *bias.shape):
            return False
        shape = bias.shape
    return bool(layers) and shape == (outputs,)


class ReluNetwork:
    """Linear layers `PREFIX.0`, `PREFIX.1`, ... with a ReLU between them. Its inputs are never negative."""

    def __init__(self, weights: Weights, prefix: str, inputs: int, outputs: int) -> None:
        self.layers = layers_of(weights, prefix)
        if not _layers_fit(self.layers, inputs, outputs):
            raise UsageError(f"the policy's {prefix!r} weights do not fit its description")
        self._inputs = inputs
        self._outputs = outputs
        self._most_inputs = max(len(weight) for weight, _ in self.layers)

    @functools.cached_property
    def _strips(self) -> list[tuple[Array, Array]]:
        return [_in_strips(weight, bias) for weight, bias in self.layers]

    def __getstate__(self) -> dict[str, Any]:
        """Another machine may have strips of another width."""
        return {name: value for name, value in vars(self).items() if name != "_strips"}

    def __call__(self, inputs: Array, masks: Masks | None = None) -> Array:
        """Where the first outputs have `masks`, those with a 0 are -inf, and most of their work is spared."""
        results = np.empty((len(inputs), self._outputs), np.float32)
        for first in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            wanted = _NO_MASKS if masks is None else self._wanted(masks[rows])
            results[rows] = self._forward(inputs[rows], wanted)[:, : self._outputs]
        return results

    def _wanted(self, masks: Masks) -> Array:
        """A mask for every output. Those past the actions, such as a value, are always wanted."""
        wanted = _widened(masks, _whole_strips(self._outputs))
        wanted[:, masks.shape[1] : self._outputs] = 1
        return wanted

    def _forward(self, inputs: Array, wanted: Array) -> Array:
        count = len(inputs)
        active = np.empty((count, self._most_inputs), np.uint32)
        counts = np.empty(count, np.int64)
        signal = _widened(inputs, _whole_strips(self._inputs))
        for depth, (strips, bias) in enumerate(self._strips, 1):
            masks = wanted if depth == len(self._strips) else _NO_MASKS
            outputs = np.empty((count, len(bias)), np.float32)
            _layer(signal, strips, bias, masks, active, counts, outputs)
            signal = outputs
        return signal
