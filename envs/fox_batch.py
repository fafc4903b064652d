"""Many games of Fox and Geese, with both sides driven by the caller."""

from typing import Any, NamedTuple

import numpy as np

from marblegym.envs.batch import Batch, Seed
from marblegym.envs.options import rules_options
from marblegym.envs.rules import fox_batch_kernels
from marblegym.envs.rules.fox_and_geese import FoxAndGeese, side_to_act
from marblegym.envs.rules.jit import Array
from marblegym.envs.rules.notation import one_of
from marblegym.envs.starts import RandomOpenings
from marblegym.envs.threads import in_slices


class FoxBatch(Batch):
    """What every Fox and Geese env is built on."""

    rules: FoxAndGeese

    def __init__(
        self,
        size: int,
        *,
        opening_turns: int = 0,
        reward: str = "win",
        observation: str = "flat",
        illegal_action: str = "terminate",
        threads: int = 1,
        **options: Any,
    ) -> None:
        rules = FoxAndGeese(**rules_options(options, FoxAndGeese, self))
        super().__init__(rules, size, observation, illegal_action, threads)
        self.by_points = one_of("reward", reward, ("win", "points")) == "points"
        openings = RandomOpenings(rules, opening_turns)
        self.starts = openings if openings.turns else None

    def play(self, actions: Array) -> Array:
        """Play checked actions, and return which games were unfinished before them."""
        was_playing = np.empty(self.size, bool)
        in_slices(self.threads, fox_batch_kernels.play_all, (), self.games, actions, was_playing)
        return was_playing

    def settle(self, was_playing: Array) -> tuple[Array, Array, Array]:
        """float32 (games, 2) rewards, terminated and truncated, for the games that have just ended."""
        outputs = np.empty((self.size, 2), np.float32), np.empty(self.size, bool), np.empty(self.size, bool)
        shared = (self.by_points,)
        in_slices(self.threads, fox_batch_kernels.settle_all, shared, self.games, was_playing, *outputs)
        return outputs


class BatchStep(NamedTuple):
    """N is the number of games. Sides are numbered 0 for the geese and 1 for the fox."""

    observations: Array  # int8 (N, ...); a game that has just ended shows its new start
    masks: Array  # int8 (N, actions)
    to_act: Array  # int8 (N,)
    rewards: Array  # float32 (N, 2), by side
    terminated: Array  # bool (N,)
    truncated: Array  # bool (N,)
    finished: Array  # int64 (K,): the games that this step ended
    results: dict[str, Any]  # their last infos, each an array of K


class FoxAndGeeseBatch:
    """The batched two-player interface: each step plays one action for whichever side acts in each game.

    It takes the options of `FoxAndGeese-v0`, and `threads`. A game that ends restarts in the same step.
    """

    def __init__(self, num_games: int, **options: Any) -> None:
        self._batch = FoxBatch(num_games, **options)
        self.num_games = self._batch.size
        self.num_actions = self._batch.rules.num_actions

    def reset(self, seed: Seed = None, position: str | None = None) -> BatchStep:
        self._batch.reset(seed, position)
        return self._finish(np.zeros(self.num_games, bool))

    def step(self, actions: object) -> BatchStep:
        return self._finish(self._batch.play(self._batch.check(actions)))

    def _finish(self, was_playing: Array) -> BatchStep:
        batch = self._batch
        rewards, terminated, truncated = batch.settle(was_playing)
        finished = (terminated | truncated).nonzero()[0]
        results = batch.results(finished)
        batch.restart(finished)
        to_act = side_to_act(batch.games)
        return BatchStep(*batch.observe(), to_act, rewards, terminated, truncated, finished, results)

    def action_masks(self) -> Array:
        return self._batch.action_masks()

    def sample_actions(self) -> Array:
        """A uniform legal action for each game."""
        return self._batch.sample_actions()

    def parse_move(self, text: str) -> int:
        return self._batch.rules.parse_move(text)

    def format_move(self, action: int) -> str:
        return self._batch.rules.format_move(action)

    @property
    def positions(self) -> list[str]:
        return self._batch.positions
