"""Training and evaluation. `evaluate`, `match` and `tournament` work without the `train` extra."""

import importlib
from typing import TYPE_CHECKING, Any

from marblegym.envs.extras import require

if TYPE_CHECKING:
    from marblegym.training.afterstate_policy import AfterstatePolicy
    from marblegym.training.evaluation import evaluate
    from marblegym.training.matches import match
    from marblegym.training.sweeps import sweep
    from marblegym.training.tournaments import tournament
    from marblegym.training.trainer import train
    from marblegym.training.vec_env import make_vec_env

__all__ = ["AfterstatePolicy", "evaluate", "make_vec_env", "match", "sweep", "tournament", "train"]
_BASE = {"evaluate": "evaluation", "match": "matches", "tournament": "tournaments"}
_NEED_EXTRA = {
    "AfterstatePolicy": "afterstate_policy",
    "make_vec_env": "vec_env",
    "sweep": "sweeps",
    "train": "trainer",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that evaluation loads no PyTorch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _NEED_EXTRA:
        require("train", name)
    return getattr(importlib.import_module(f"{__name__}.{(_BASE | _NEED_EXTRA)[name]}"), name)
