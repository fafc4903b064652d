"""Marble Solitaire for Gymnasium. docs/solitaire.md lists the options."""

from typing import Any

from gymnasium.vector import AutoresetMode
from numpy import dtype, empty

from marblegym.envs.rules.solitaire_batch_kernels import step_one
from marblegym.envs.single import SingleEnv, Step
from marblegym.envs.solitaire_batch import SolitaireBatch
from marblegym.envs.vector import VectorEnv

_INT8 = dtype("int8")


class SolitaireEnv(SingleEnv):
    _batch: SolitaireBatch

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        batch = SolitaireBatch(1, **options)
        super().__init__(batch, render_mode)
        self._plain = batch.observation == "flat" and not batch.raises and render_mode != "human"
        self._holes, self._actions = len(batch.rules.board), batch.rules.num_actions

    def step(self, action: Any) -> Step:
        if not self._plain:
            return super().step(action)
        # The same step in one kernel call, which is several times faster for one game.
        if not (type(action) is int and self._playing and 0 <= action < self._actions):
            action = self._check(action)
        batch, flat, mask = self._batch, empty(self._holes, _INT8), empty(self._actions, _INT8)
        reward, ending = step_one(batch.rules.tables, batch.jump_reward, batch.games, action, flat, mask)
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
