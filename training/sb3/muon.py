"""The Muon optimizer, after Keller Jordan and others (2024). Saved models name it by this module's path.

PyTorch's own works in bfloat16, which is slow on most processors, and takes only matrices, while SB3 wants
one optimizer for the whole policy.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from marblegym.training.sb3.precision import Bfloat16, uses_bfloat16

_QUINTIC = 3.4445, -4.7750, 2.0315  # iterated, it takes every singular value to about 1
_MOMENTUM = 0.9
_ITERATIONS = 5  # with three, solitaire learnt far more slowly
_LIKE_ADAM = 0.2  # Adam's steps have about this size for each weight, so one learning rate suits both


def _orthogonalised(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """Nearly, by Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T, precision).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(precision)
    linear, cubic, quintic = _QUINTIC
    for iteration in range(_ITERATIONS):
        gram = matrix @ matrix.T
        if iteration == 0:
            # Its norm bounds the largest singular value more tightly, so the small ones grow further.
            bound = gram.norm() + 1e-12
            matrix = matrix * bound.rsqrt()
            gram = gram / bound
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


class Muon(torch.optim.AdamW):
    """Weight matrices follow their orthogonalised momentum. Biases and single rows are left to Adam."""

    def __init__(self, params: Iterable[Tensor], bfloat16: Bfloat16 = False, **kwargs: Any) -> None:
        super().__init__(params, **kwargs)
        self.bfloat16_setting = bfloat16

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim == 2 and min(weight.shape) > 1:
                    self._step_matrix(weight, weight.grad, group["lr"], group["weight_decay"])
                    weight.grad = None  # so that Adam passes it over
        super().step()

    def _step_matrix(self, weight: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
            state["step"] = torch.zeros(())  # Adam loads no state without one
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        nesterov = gradient.lerp_(momentum, _MOMENTUM)
        size = rate * _LIKE_ADAM * max(weight.shape) ** 0.5
        precision = torch.bfloat16 if uses_bfloat16(self.bfloat16_setting, weight.device) else torch.float32
        weight.mul_(1 - rate * decay).sub_(_orthogonalised(nesterov, precision), alpha=size)
