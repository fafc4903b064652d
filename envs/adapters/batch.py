"""Many games for two, with both sides driven by the caller."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marblegym.envs.adapters.methods import BatchMethods, explained
from marblegym.envs.adapters.states import Position
from marblegym.envs.core.arrays import Flags, Masks, Observations, Players, Rewards, Rows
from marblegym.envs.core.simulator import Seed


class BatchStep(NamedTuple):
    """What a step of a two-sided batch returns, for N games. The geese are side 0 and the fox side 1.

    Attributes:
        observations: int8 (N, ...); a game that has just ended shows its new start.
        masks: int8 (N, actions), for the side that acts next.
        to_act: int8 (N,), that side.
        rewards: float32 (N, 2), by side.
        terminated: bool (N,).
        truncated: bool (N,).
        finished: int64 (K,), the games that this step ended.
        results: their last infos as arrays of K, and in "final_obs" their last observations.
    """

    observations: Observations
    masks: Masks
    to_act: Players
    rewards: Rewards
    terminated: Flags
    truncated: Flags
    finished: Rows
    results: dict[str, Any]


class TwoSidedBatch(BatchMethods):
    """Each step plays one action in each game, for whichever side acts there."""

    def __init__(self, num_games: int, **options: Any) -> None:
        """Many games, stepped in compiled code.

        Args:
            num_games: how many, up to 4,194,304.
        """
        self._simulate(num_games, options)
        self.num_games = self._simulator.size
        self.num_actions = self._simulator.rules.num_actions

    def reset(self, seed: Seed = None, position: Position = None) -> BatchStep:
        """Begin new games.

        Args:
            seed: game i gets `seed + i`, or its own entry of a list.
            position: a text, a list of texts or `States`, with one entry or one for each game.

        Returns:
            The first step, with no rewards.
        """
        self._simulator.reset(seed, self._read(position))
        return self._finish(np.zeros(self.num_games, bool))

    def step(self, actions: ArrayLike) -> BatchStep:
        """Play one action in each game. A game that ends restarts in the same step.

        Args:
            actions: one integer for each game.

        Returns:
            Fresh arrays.
        """
        return self._finish(self._simulator.play(self._simulator.check(actions)))

    def _finish(self, was_playing: Flags) -> BatchStep:
        simulator = self._simulator
        rewards, terminated, truncated = simulator.settle(was_playing)
        finished = (terminated | truncated).nonzero()[0]
        ended = simulator.finish(finished)
        results = ended.results
        results["final_obs"] = ended.observations
        to_act = simulator.rules.to_act(simulator.games)
        observations, masks = simulator.observe()
        return BatchStep(
            observations, masks, to_act, rewards, terminated, truncated, finished, explained(results)
        )
