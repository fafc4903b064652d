"""Marble Solitaire for Gymnasium. docs/solitaire.md lists the options."""

from typing import Unpack

from gymnasium.vector import AutoresetMode

from marblegym.envs.adapters.gymnasium_env import SingleEnv
from marblegym.envs.adapters.vector_env import VectorEnv
from marblegym.envs.core.settings import documented_like, lists_options, spells_out
from marblegym.envs.solitaire.simulator import SolitaireOptions, SolitaireSimulator


@lists_options
class SolitaireEnv(SingleEnv):
    """Marble Solitaire: jump marbles over each other until one is left, on the goal.

    ## Action Space

    `Discrete(76)` on the 33-hole cross. An action is one jump. Most are illegal at any moment, so choose
    among those that `info["action_mask"]` or `action_masks()` marks with 1.

    ## Observation Space

    int8, with 1 for each hole that holds a marble, in reading order. `observation="planes"` gives the
    marbles, the empty holes and the goal as (3, rows, columns).

    ## Rewards

    A perfect game earns 1. With `reward="dense"`, the default, each jump earns 1 / (holes - 2) too.
    An illegal action earns -1.

    ## Starting State

    Every hole but one is filled. `marbles` draws a new solvable position at each reset, and `start` or
    `reset(options={"position": ...})` gives a fixed one. To test on random starts that training never
    draws, add `held_out=True`.

    ## Episode End

    It terminates when no jump is left, or on an illegal action, and is never truncated. The last `info` has
    `marbles_left`, `moves`, `grade`, `strict_grade`, `is_success` and `illegal_action`.

    ## Arguments
    """

    simulator_type = SolitaireSimulator

    @spells_out(SolitaireOptions, SingleEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[SolitaireOptions]) -> None:
        super().__init__(render_mode, **options)


@documented_like(SolitaireEnv)
class SolitaireVectorEnv(VectorEnv):
    """Many games of Marble Solitaire, stepped in compiled code. For each of them:"""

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
