"""Whether to use bfloat16, which is several times faster where a device has it and far slower elsewhere."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor, nn

Bfloat16 = bool | Literal["auto"]  # a saved model keeps "auto", and so settles it anew on each machine
_BLOCK = 512  # PyTorch compiles a bfloat16 kernel for each new shape, so batches are padded to a few sizes


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def uses_bfloat16(setting: Bfloat16, device: torch.device) -> bool:
    return _has_bfloat16(device.type) if setting == "auto" else setting


def relu_layers(layers: Iterable[Any], inputs: Tensor, bfloat16: bool) -> Tensor:
    """The float32 output of linear layers with a ReLU after each. Their own weights stay in float32."""
    precision = torch.float32
    padding = 0
    if bfloat16:
        precision = torch.bfloat16
        block = _BLOCK if len(inputs) > _BLOCK else _BLOCK // 8
        padding = -len(inputs) % block
    if padding:
        inputs = nn.functional.pad(inputs, (0, 0, 0, padding))
    signal = inputs.to(precision)
    for layer in layers:
        signal = nn.functional.linear(signal, layer.weight.to(precision), layer.bias.to(precision)).relu_()
    if padding:
        signal = signal[:-padding]
    return signal.float()
