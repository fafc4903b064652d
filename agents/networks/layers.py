"""A ReLU network in compiled code, whose output for a row does not depend on the other rows.

A matrix product adds in an order that varies with the batch, and its rounding then decides between equal
moves. Here each row is added up in one fixed order. Skipping the zeros, which most inputs and activations
are, makes that quick too.
"""

import itertools

import numpy as np

from marblegym.agents.networks.policy_file import Weights
from marblegym.envs.core.arrays import Array
from marblegym.envs.core.jit import kernel
from marblegym.envs.support.errors import UsageError

_ROWS_AT_ONCE = 256  # keeps a layer's inputs and outputs in the cache, and the memory flat


@kernel
def _layer(inputs: Array, weight: Array, bias: Array, active: Array, outputs: Array) -> None:
    """Inputs of zero or less count as zero, which is the ReLU of the layer before."""
    for row in range(len(inputs)):
        signal, total, count = inputs[row], outputs[row], 0
        for index in range(len(signal)):
            active[count] = index
            count += signal[index] > 0
        for unit in range(len(total)):
            total[unit] = bias[unit]
        for at in range(0, count - 3, 4):  # four at a time, to pass over `total` less often
            a, b, c, d = active[at], active[at + 1], active[at + 2], active[at + 3]
            by_a, by_b, by_c, by_d = signal[a], signal[b], signal[c], signal[d]
            for unit in range(len(total)):
                first_two = by_a * weight[a, unit] + by_b * weight[b, unit]
                total[unit] += first_two + (by_c * weight[c, unit] + by_d * weight[d, unit])
        for index in active[count & ~3 : count]:
            by_one = signal[index]
            for unit in range(len(total)):
                total[unit] += by_one * weight[index, unit]


def layers_of(weights: Weights, prefix: str) -> list[tuple[Array, Array]]:
    """Of the layers `PREFIX.0`, `PREFIX.1` and so on: the weight (inputs, outputs) and the bias."""
    stems = itertools.takewhile(
        lambda stem: f"{stem}.bias" in weights, (f"{prefix}.{n}" for n in itertools.count())
    )
    return [
        (np.ascontiguousarray(weights.get(f"{stem}.weight", np.zeros(0)).T), weights[f"{stem}.bias"])
        for stem in stems
    ]


class ReluNetwork:
    """Linear layers `PREFIX.0`, `PREFIX.1`, ... with a ReLU between them. Its inputs are never negative."""

    def __init__(self, weights: Weights, prefix: str, inputs: int, outputs: int) -> None:
        self.layers = layers_of(weights, prefix)
        sizes = itertools.pairwise([(inputs,), *(bias.shape for _, bias in self.layers)])
        fits = all(
            weight.shape == (*before, *after)
            for (weight, _), (before, after) in zip(self.layers, sizes, strict=True)
        )
        if not (fits and self.layers and self.layers[-1][1].shape == (outputs,)):
            raise UsageError(f"the policy's {prefix!r} weights do not fit its description")

    def __call__(self, inputs: Array) -> Array:
        results = np.empty((len(inputs), len(self.layers[-1][1])), np.float32)
        for first in range(0, len(inputs), _ROWS_AT_ONCE):
            signal = inputs[first : first + _ROWS_AT_ONCE].astype(np.float32)
            for weight, bias in self.layers:
                outputs = np.empty((len(signal), len(bias)), np.float32)
                _layer(signal, weight, bias, np.empty(len(weight) + 1, np.uint32), outputs)
                signal = outputs
            results[first : first + _ROWS_AT_ONCE] = signal
        return results
