"""Training and evaluation. The second works without the `train` extra."""

from typing import Any

import lazy_loader

from marblegym.envs.support.errors import is_installed, require

_NEED_EXTRA = (
    "AfterstatePolicy",
    "AlphaZero",
    "Curriculum",
    "ExploringStarts",
    "KLENT",
    "PlanesExtractor",
    "SelfPlayPPO",
    "SharedPolicy",
    "make_vec_env",
    "sweep",
    "train",
)
_exported, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """Import on first use, so that evaluation loads no PyTorch."""
    if name in _NEED_EXTRA:
        require("train", name)
    return _exported(name)


def __dir__() -> list[str]:
    return [name for name in __all__ if name not in _NEED_EXTRA or is_installed("train")]
