"""Whether to use bfloat16, which is several times faster where a device has it and far slower elsewhere."""

from typing import Literal

import torch

Bfloat16 = bool | Literal["auto"]  # a saved model keeps "auto", and so settles it anew on each machine


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def uses_bfloat16(setting: Bfloat16, device: torch.device) -> bool:
    return _has_bfloat16(device.type) if setting == "auto" else setting
