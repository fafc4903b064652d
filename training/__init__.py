"""Training and evaluation. Only `make_vec_env` and `train` need the `train` extra."""

import importlib
from typing import TYPE_CHECKING, Any

from marblegym.envs.extras import require

if TYPE_CHECKING:
    from marblegym.training.evaluation import evaluate
    from marblegym.training.matches import match
    from marblegym.training.tournaments import tournament
    from marblegym.training.trainer import train
    from marblegym.training.vec_env import make_vec_env

__all__ = ["evaluate", "make_vec_env", "match", "tournament", "train"]
_MODULES = {
    "evaluate": "evaluation",
    "make_vec_env": "vec_env",
    "match": "matches",
    "tournament": "tournaments",
    "train": "trainer",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that evaluation loads no PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("make_vec_env", "train"):
        require("train", name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
