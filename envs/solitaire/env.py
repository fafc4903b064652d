"""Marble Solitaire for Gymnasium: its options, its simulator and its envs."""

from collections.abc import Mapping
from typing import Annotated, Any, Unpack

import numpy as np

from marblegym.envs.adapters.gymnasium_env import SingleEnv, VectorEnv
from marblegym.envs.core.arrays import Actions, Flags, Masks, Observations, Rewards
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import Option
from marblegym.envs.core.simulator import EnvOptions, Simulator, Starts, in_slices
from marblegym.envs.solitaire import kernels
from marblegym.envs.solitaire.rules import Solitaire, SolitaireSettings
from marblegym.envs.solitaire.starts import RandomSolvable
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import flag, one_of

DESCRIPTION = """\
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
`marbles_left`, `moves`, `grade`, `strict_grade`, `is_success` and `illegal_action`."""


class SolitaireOptions(SolitaireSettings, EnvOptions, total=False):
    marbles: Annotated[
        int | tuple[int, int] | None,
        Option(None, "a number or (fewest, most): random solvable starts of that size", "start"),
    ]
    held_out: Annotated[bool, Option(False, "with `marbles`: only starts that no training draws", "subset")]
    reward: Annotated[
        str, Option("dense", '"dense" pays for each jump and for a win, "sparse" only for a win', "env")
    ]


class SolitaireSimulator(Simulator):
    rules_type = Solitaire
    options_type = SolitaireOptions
    description = DESCRIPTION
    rules: Solitaire

    def __init__(self, size: int, **options: Unpack[SolitaireOptions]) -> None:
        super().__init__(size, **options)
        reward = one_of("reward", self.options["reward"], ("dense", "sparse"))
        jumps_to_clear_the_board = len(self.rules.board) - 2
        self.jump_reward = 1 / jumps_to_clear_the_board if reward == "dense" else 0.0

    @classmethod
    def task_options(cls, rules: Rules, options: Mapping[str, Any]) -> dict[str, Any]:
        if options.get("marbles") is None:
            return dict(rules.settings)
        # Random starts replace the fixed one, of which only the empty hole still matters.
        task = {name: value for name, value in rules.settings.items() if name != "start"}
        pieces = rules.notation.pieces(rules.start[0])
        task["empty"] = rules.board.names[pieces.index(".")] if pieces.count(".") == 1 else None
        task["marbles"] = options["marbles"]
        return task

    def make_starts(self) -> Starts | None:
        held_out = flag("held_out", self.options["held_out"])
        if self.options["marbles"] is None:
            if held_out:
                raise UsageError("held_out chooses among random starts, so give marbles too")
            return None
        if self.options["start"] is not None:
            raise UsageError("give either start or marbles, not both")
        return RandomSolvable(self.rules, self.options["marbles"], held_out)

    def advance(self, actions: Actions) -> tuple[Rewards, Flags, Flags]:
        rewards = np.empty(self.size, np.float32)
        ended = np.empty(self.size, bool)
        shared = (self.rules.tables, self.jump_reward)
        in_slices(self.threads, kernels.step_all, shared, self.games, actions, rewards, ended)
        return rewards, ended, np.zeros(self.size, bool)

    def advance_one(self, action: int, flat: Observations, mask: Masks) -> tuple[float, bool, bool]:
        return kernels.step_one(self.rules.tables, self.jump_reward, self.games, action, flat, mask)


class SolitaireEnv(SingleEnv):
    """Marble Solitaire: jump marbles over each other until one is left, on the goal."""

    simulator_type = SolitaireSimulator


class SolitaireVectorEnv(VectorEnv):
    """Many games of Marble Solitaire, stepped in compiled code. For each of them:"""

    simulator_type = SolitaireSimulator
