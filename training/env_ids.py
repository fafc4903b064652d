"""From an env id, as users type it, to its games."""

from typing import Any

import gymnasium as gym

from marblegym.envs.batch import Batch
from marblegym.envs.face import batch_of
from marblegym.envs.fox_batch import FoxBatch
from marblegym.envs.rules.notation import unknown

TWO_PLAYER_ID = "marblegym/FoxAndGeese-v0"


def full_id(env_id: str) -> str:
    """The registered id; the `marblegym/` in front and the letter case may be left out."""
    ids = [name for name in gym.registry if name.startswith("marblegym/")] + [TWO_PLAYER_ID]
    wanted = "marblegym/" + env_id.strip().lower().removeprefix("marblegym:").removeprefix("marblegym/")
    for name in ids:
        if name.lower() == wanted:
            return name
    raise ValueError(unknown("env", wanted, ids).replace(repr(wanted), repr(env_id), 1))


def make_batch(env_id: str, size: int, options: dict[str, Any]) -> Batch:
    env_id = full_id(env_id)
    try:
        if env_id == TWO_PLAYER_ID:
            return FoxBatch(size, **options)
        return batch_of(gym.make_vec(env_id, size, **options))
    except TypeError as error:  # these options come from files and flags, where a wrong type is a wrong value
        raise ValueError(str(error)) from None
