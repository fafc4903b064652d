"""Gymnasium's `np_random`, as the source of the random streams that the kernels draw from."""

import copy
from collections.abc import Sequence

import numpy as np
from gymnasium.utils import seeding

from marblegym.envs.core.arrays import Games, Rows
from marblegym.envs.core.simulator import Seed, Simulator
from marblegym.envs.support.errors import WrongTypeError
from marblegym.envs.support.text import quote

_UNKNOWN_SEED = -1  # Gymnasium's word for a generator that no one integer gives


def _draw_seed(generator: np.random.Generator) -> int:
    return int(generator.integers(1 << 63))


class SeededByGenerator:
    """For a Gymnasium env, single or vector. It goes before Gymnasium's class among the bases."""

    _simulator: Simulator
    _np_random: np.random.Generator | None
    _np_random_seed: int | None
    _generator_assigned = False

    @property
    def np_random(self) -> np.random.Generator:
        """Assign a generator, and it decides starts and opponents until a `reset` with a seed."""
        assert self._np_random is not None
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise WrongTypeError(f"np_random must be a numpy.random.Generator, not {quote(generator)}")
        self._np_random, self._np_random_seed, self._generator_assigned = generator, _UNKNOWN_SEED, True
        # Games in progress follow at once. From a copy, so that assigning a saved generator rewinds exactly.
        self._simulator.seed(_draw_seed(copy.deepcopy(generator)))

    def _seed_from_entropy(self) -> None:
        """So that `np_random_seed` replays the games of an env that is never given a seed."""
        self._np_random, self._np_random_seed = seeding.np_random()
        self._simulator.seed(self._np_random_seed)

    def _reset_games(self, seed: Seed, position: Games | None, rows: Rows | None = None) -> None:
        if seed is None and self._generator_assigned:
            self._simulator.reset(_draw_seed(copy.deepcopy(self.np_random)), position, rows)
            _draw_seed(self.np_random)  # only now, because a refused reset changes nothing
            return
        self._simulator.reset(seed, position, rows)
        if seed is None:
            return
        if not isinstance(seed, Sequence):
            self._np_random, self._np_random_seed = seeding.np_random(int(seed))
        elif given := [int(own) for own in seed if own is not None]:
            self._np_random, self._np_random_seed = np.random.default_rng(given), _UNKNOWN_SEED
        self._generator_assigned = False
