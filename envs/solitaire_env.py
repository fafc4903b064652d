"""Marble Solitaire for Gymnasium. docs/solitaire.md lists the options."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from marblegym.envs.rules.solitaire_kernels import step_one
from marblegym.envs.single import SingleEnv, Step
from marblegym.envs.solitaire_batch import SolitaireBatch
from marblegym.envs.vector import VectorEnv


class SolitaireEnv(SingleEnv):
    _batch: SolitaireBatch

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        batch = SolitaireBatch(1, **options)
        super().__init__(batch, render_mode)
        self._holes, self._actions = len(batch.rules.board), batch.rules.num_actions
        self._plain = batch.observation == "flat" and not batch.raises and render_mode != "human"

    def step(self, action: Any) -> Step:
        if not self._plain:
            return super().step(action)
        # The same step in one kernel call, which is several times faster for one game.
        batch = self._batch
        flat, mask = np.empty(self._holes, np.int8), np.empty(self._actions, np.int8)
        reward, ending = step_one(
            batch.rules.tables, batch.jump_reward, batch.games, self._check(action), flat, mask
        )
        if not ending:
            return flat, reward, False, False, {"action_mask": mask}
        self._playing = False
        return flat, reward, True, False, {"action_mask": mask, **batch.rules.result(batch.games[0])}


class SolitaireVectorEnv(VectorEnv):
    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        super().__init__(SolitaireBatch(num_envs, **options), render_mode, autoreset_mode)
