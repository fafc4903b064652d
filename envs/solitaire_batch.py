"""Many games of Marble Solitaire, with their starts and rewards."""

from typing import Any

import numpy as np

from marblegym.envs.batch import LearnerBatch
from marblegym.envs.options import rules_options
from marblegym.envs.rules import solitaire_batch_kernels
from marblegym.envs.rules.jit import Array
from marblegym.envs.rules.notation import one_of
from marblegym.envs.rules.solitaire import Solitaire
from marblegym.envs.starts import RandomSolvable
from marblegym.envs.threads import in_slices


class SolitaireBatch(LearnerBatch):
    rules: Solitaire

    def __init__(
        self,
        size: int,
        *,
        marbles: int | tuple[int, int] | None = None,
        reward: str = "dense",
        observation: str = "flat",
        illegal_action: str = "terminate",
        threads: int = 1,
        **options: Any,
    ) -> None:
        rules = Solitaire(**rules_options(options, Solitaire, self))
        super().__init__(rules, size, observation, illegal_action, threads)
        dense = one_of("reward", reward, ("dense", "sparse")) == "dense"
        self.jump_reward = dense / (len(rules.board) - 2)  # clearing a full board earns 1
        if marbles is not None:
            if options.get("start") is not None:
                raise ValueError("give either start or marbles, not both")
            self.starts = RandomSolvable(rules, marbles)

    def advance(self, actions: Array) -> tuple[Array, Array, Array]:
        rewards, ended = np.empty(self.size, np.float32), np.empty(self.size, bool)
        shared = (self.rules.tables, self.jump_reward)
        in_slices(self.threads, solitaire_batch_kernels.step_all, shared, self.games, actions, rewards, ended)
        return rewards, ended, np.zeros(self.size, bool)
