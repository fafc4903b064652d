"""A network's last layer for the legal actions alone, which are about a tenth of all.

A batch's legal actions stand in a table (N, slots), and the outputs are worked out in the same shape.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from marblegym.envs.core.arrays import Array, Masks
from marblegym.envs.core.jit import kernel, summing_kernel

NO_ACTION = -1  # fills a row of legal actions to the table's width
ILLEGAL = -1e8  # its output. Infinity would make NaN of a product with a probability of 0


@kernel
def _most_legal(masks: Masks) -> int:
    most = 1
    for row in range(len(masks)):
        count = 0
        for action in range(masks.shape[1]):
            count += masks[row, action] != 0
        most = max(most, count)
    return most


@kernel
def _list_legal(masks: Masks, table: Array) -> None:
    """`table` has a spare column, so that the loop needs no branch."""
    for row in range(len(masks)):
        count = np.uint64(0)
        for action in range(masks.shape[1]):
            table[row, count] = action
            count += np.uint64(masks[row, action] != 0)
        table[row, count] = NO_ACTION


def legal_actions(masks: Array | Tensor) -> Tensor:
    """int64 (N, most legal actions), on the CPU: each game's legal actions in rising order."""
    flags = masks.cpu().numpy() if isinstance(masks, Tensor) else np.asarray(masks)
    flags = np.ascontiguousarray(flags if flags.itemsize == 1 else flags != 0).view(np.int8)
    table = np.full((len(flags), _most_legal(flags) + 1), NO_ACTION, np.int64)
    _list_legal(flags, table)
    return torch.from_numpy(table[:, :-1])


@summing_kernel
def _forward(hidden: Array, weight: Array, bias: Array, units: Array, outputs: Array) -> None:
    for row in range(len(units)):
        for slot in range(units.shape[1]):
            unit = units[row, slot]
            total = np.float32(ILLEGAL)
            if unit >= 0:
                total = bias[unit]
                for index in range(hidden.shape[1]):
                    total += hidden[row, index] * weight[unit, index]
            outputs[row, slot] = total


@summing_kernel
def _backward(
    hidden: Array,
    weight: Array,
    units: Array,
    errors: Array,
    hidden_gradient: Array,
    weight_gradient: Array,
    bias_gradient: Array,
) -> None:
    for row in range(len(units)):
        for slot in range(units.shape[1]):
            unit, error = units[row, slot], errors[row, slot]
            if unit >= 0 and error != 0:
                bias_gradient[unit] += error
                for index in range(hidden.shape[1]):
                    hidden_gradient[row, index] += error * weight[unit, index]
                for index in range(hidden.shape[1]):
                    weight_gradient[unit, index] += error * hidden[row, index]


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _ChosenUnits(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, units: Tensor) -> Tensor:
        outputs = torch.empty(units.shape)
        _forward(*_arrays(hidden, weight, bias, units, outputs))
        context.save_for_backward(hidden, weight, units)
        return outputs

    @staticmethod
    def backward(context: Any, errors: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, units = context.saved_tensors
        gradients = torch.zeros(hidden.shape), torch.zeros(weight.shape), torch.zeros(len(weight))
        _backward(*_arrays(hidden, weight, units, errors, *gradients))
        return *gradients, None


def picked(outputs: Tensor, units: Tensor) -> Tensor:
    """`outputs[row, units[row, slot]]`, and ILLEGAL for NO_ACTION."""
    return outputs.gather(1, units.clamp(min=0)).masked_fill(units == NO_ACTION, ILLEGAL)


def chosen_outputs(layer: nn.Linear, hidden: Tensor, units: Tensor) -> Tensor:
    """`picked(layer(hidden), units)`. On a CPU it works out no other unit."""
    if not hidden.is_cpu:
        return picked(layer(hidden), units)
    outputs: Tensor = _ChosenUnits.apply(hidden, layer.weight, layer.bias, units)  # type: ignore[no-untyped-call]
    return outputs


def sample(probabilities: Tensor) -> Tensor:
    """One slot of each row. It is several times quicker than `torch.multinomial`."""
    running = probabilities.cumsum(dim=1)
    thresholds = (1 - torch.rand_like(running[:, -1:])) * running[:, -1:]
    return (running < thresholds).sum(dim=1, keepdim=True)


@kernel
def _spread(legal: Array, by_slot: Array, by_action: Array) -> None:
    for row in range(len(legal)):
        for slot in range(legal.shape[1]):
            if legal[row, slot] != NO_ACTION:
                by_action[row, legal[row, slot]] = by_slot[row, slot]


def spread_logits(legal: Array, logits: Array, num_actions: int) -> Array:
    """From (N, slots) to (N, actions), with -inf for the illegal ones."""
    by_action = np.full((len(legal), num_actions), -np.inf, np.float32)
    _spread(np.ascontiguousarray(legal), np.ascontiguousarray(logits), by_action)
    return by_action
