"""Many games of Marble Solitaire, with their starts and rewards."""

from collections.abc import Mapping
from typing import Annotated, Any, Unpack

import numpy as np

from marblegym.envs.core.arrays import Actions, Flags, Masks, Observations, Rewards
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import Option
from marblegym.envs.core.simulator import EnvOptions, Simulator
from marblegym.envs.core.starts import Starts
from marblegym.envs.core.threads import in_slices
from marblegym.envs.solitaire import batch_kernels
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.settings import SolitaireSettings
from marblegym.envs.solitaire.starts import RandomSolvable
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import flag, one_of


class SolitaireOptions(SolitaireSettings, EnvOptions, total=False):
    marbles: Annotated[
        int | tuple[int, int] | None,
        Option(None, "a number or (fewest, most): random solvable starts of that size", "start"),
    ]
    held_out: Annotated[bool, Option(False, "with `marbles`: only starts that no training draws", "subset")]
    reward: Annotated[str, Option("dense", 'a little for each jump and 1 for a win, or "sparse"', "env")]


class SolitaireSimulator(Simulator):
    rules_type, options_type = Solitaire, SolitaireOptions
    rules: Solitaire

    def __init__(self, size: int, **options: Unpack[SolitaireOptions]) -> None:
        super().__init__(size, **options)
        dense = one_of("reward", self.options["reward"], ("dense", "sparse")) == "dense"
        self.jump_reward = dense / (len(self.rules.board) - 2)  # clearing a full board earns 1

    @classmethod
    def task_options(cls, rules: Rules, options: Mapping[str, Any]) -> dict[str, Any]:
        if options.get("marbles") is None:
            return dict(rules.settings)
        settings = {name: value for name, value in rules.settings.items() if name != "start"}
        vacant = [
            name
            for name, piece in zip(rules.board.names, rules.notation.pieces(rules.start[0]), strict=True)
            if piece == "."
        ]
        return settings | {"empty": vacant[0] if len(vacant) == 1 else None, "marbles": options["marbles"]}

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
        rewards, ended = np.empty(self.size, np.float32), np.empty(self.size, bool)
        shared = (self.rules.tables, self.jump_reward)
        in_slices(self.threads, batch_kernels.step_all, shared, self.games, actions, rewards, ended)
        return rewards, ended, np.zeros(self.size, bool)

    def advance_one(self, action: int, flat: Observations, mask: Masks) -> tuple[float, bool, bool]:
        return batch_kernels.step_one(self.rules.tables, self.jump_reward, self.games, action, flat, mask)
