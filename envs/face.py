"""The methods that every env adds to its library's interface."""

import copy
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from marblegym.envs.batch import Batch
from marblegym.envs.render.viewer import Viewer
from marblegym.envs.rules.jit import Array


def observation_box(batch: Batch) -> spaces.Box:
    return spaces.Box(0, batch.rules.observation_high(batch.observation).copy(), dtype=np.int8)


def batch_of(env: Any) -> Batch:
    """The games behind any marblegym env, wrapped or not."""
    batch = getattr(getattr(env, "unwrapped", env), "_batch", None)
    if not isinstance(batch, Batch):
        raise TypeError(f"expected a marblegym env, not {type(env).__name__}")
    return batch


class Face:
    _batch: Batch
    _viewer: Viewer

    def parse_move(self, text: str) -> int:
        """The action that a move in notation names."""
        return self._batch.rules.parse_move(text)

    def format_move(self, action: int) -> str:
        return self._batch.rules.format_move(action)

    def symmetries(self) -> list[tuple[Array, Array]]:
        """For each symmetry of the rules, where each hole and each action goes. The identity is first."""
        return list(self._batch.rules.symmetries())

    def close(self, **kwargs: Any) -> None:
        self._viewer.close()

    def __copy__(self) -> Self:
        """Even a shallow copy is an independent game."""
        return copy.deepcopy(self)


class SingleFace(Face):
    @property
    def position(self) -> str:
        """The game as text, which `reset(options={"position": ...})` loads."""
        return self._batch.positions[0]

    def action_masks(self) -> Array:
        """int8 (actions,): 1 for each legal action."""
        mask: Array = self._batch.action_masks()[0]
        return mask

    def render(self) -> Any:
        return self._viewer.render(self._batch.rules, self._batch.games[0])
