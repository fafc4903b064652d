"""Marble Solitaire for Gymnasium. docs/solitaire.md lists the options."""

from typing import Any, Unpack

from gymnasium.vector import AutoresetMode
from numpy import dtype, empty

from marblegym.envs.adapters.gymnasium_env import SingleEnv, Step
from marblegym.envs.adapters.illegal_actions import explained
from marblegym.envs.adapters.vector_env import VectorEnv
from marblegym.envs.core.settings import spells_out
from marblegym.envs.solitaire.batch_kernels import step_one
from marblegym.envs.solitaire.simulator import SolitaireOptions, SolitaireSimulator

_INT8 = dtype("int8")


class SolitaireEnv(SingleEnv):
    """Marble Solitaire. An action is one jump."""

    simulator_type = SolitaireSimulator
    _simulator: SolitaireSimulator

    @spells_out(SolitaireOptions, SingleEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[SolitaireOptions]) -> None:
        super().__init__(render_mode, **options)
        simulator = self._simulator
        self._plain = simulator.observation == "flat" and not simulator.raises and render_mode != "human"
        self._holes, self._actions = len(simulator.rules.board), simulator.rules.num_actions

    def step(self, action: Any) -> Step:
        if not self._plain:
            return super().step(action)
        # The same step in one kernel call, which is several times faster for one game.
        if not (type(action) is int and self._playing and 0 <= action < self._actions):
            action = self._check(action)
        simulator, flat, mask = self._simulator, empty(self._holes, _INT8), empty(self._actions, _INT8)
        reward, ending = step_one(
            simulator.rules.tables, simulator.jump_reward, simulator.games, action, flat, mask
        )
        if not ending:
            return flat, reward, False, False, {"action_mask": mask}
        self._playing = False
        return (
            flat,
            reward,
            True,
            False,
            {"action_mask": mask, **explained(simulator.rules.result(simulator.games[0]))},
        )


class SolitaireVectorEnv(VectorEnv):
    """Many games of Marble Solitaire."""

    simulator_type = SolitaireSimulator

    @spells_out(SolitaireOptions, VectorEnv.__init__)
    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Unpack[SolitaireOptions],
    ) -> None:
        super().__init__(num_envs, render_mode, autoreset_mode, **options)
