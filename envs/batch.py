"""Many games of one kind, with their random streams. Every env is a thin adapter over one of these."""

import contextlib
import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from marblegym.envs.rules import bits
from marblegym.envs.rules.base import OBSERVATIONS, Rules
from marblegym.envs.rules.jit import Array, kernel
from marblegym.envs.rules.notation import one_of, quote, whole_number
from marblegym.envs.starts import Starts
from marblegym.envs.threads import MAX_THREADS, in_slices

MAX_GAMES = 1 << 22
_BYTES_PER_STEP, _LARGEST_KEPT_BLOCK = 1024, 31 << 20
_NO_SNAPSHOT = contextlib.nullcontext()
Seed = int | Sequence[int | None] | None


@kernel
def _put(games: Array, rows: Array, fresh: Array) -> None:
    for index in range(len(rows)):
        games[rows[index]] = fresh[min(index, len(fresh) - 1)]


class Batch:
    def __init__(self, rules: Rules, size: int, observation: str, illegal_action: str, threads: int) -> None:
        self.rules = rules
        self.size = whole_number("num_envs", size, 1, MAX_GAMES)
        self.observation = one_of("observation", observation, OBSERVATIONS)
        self.raises = one_of("illegal_action", illegal_action, ("terminate", "raise")) == "raise"
        self.threads = whole_number("threads", threads, 1, MAX_THREADS)
        self.starts: Starts | None = None  # None: always `rules.start`
        self.games = np.zeros(self.size, rules.start.dtype)
        self.every_row = np.arange(self.size)
        _put(self.games, self.every_row, rules.start)
        # Once it has freed one block this large, glibc keeps a step's arrays mapped from step to step.
        # Otherwise large batches can spend most of their time on page faults.
        np.empty(min(self.size * _BYTES_PER_STEP, _LARGEST_KEPT_BLOCK), np.uint8)
        # Row 0 drives starts and opponents and row 1 `sample_actions`, so that sampling changes no game.
        self.streams = bits.random_words(np.random.default_rng(), 2 * self.size).reshape(2, -1)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def reset(self, seed: Seed = None, position: str | None = None, rows: Array | None = None) -> None:
        """Seed and restart the games in `rows`. Game i gets `seed + i`. An error changes nothing."""
        rows = self.every_row if rows is None else rows
        loaded = None if position is None else self.rules.parse_position(position)
        with self.undone_on_error(seed is not None or loaded is not None):
            self._seed(seed, rows)
            self.restart(rows, loaded)

    def undone_on_error(self, may_fail: bool) -> contextlib.AbstractContextManager[None]:
        return self._snapshot() if may_fail else _NO_SNAPSHOT

    @contextlib.contextmanager
    def _snapshot(self) -> Iterator[None]:
        before = self.games.copy(), self.streams.copy()
        try:
            yield
        except BaseException:
            self.games[:], self.streams[:] = before
            raise

    def _seed(self, seed: Seed, rows: Array) -> None:
        if seed is None:
            return
        if isinstance(seed, Sequence) and not isinstance(seed, str):
            if len(seed) != self.size:
                raise ValueError(f"got {len(seed)} seeds for {self.size} games")
            rows = np.array([row for row in rows if seed[row] is not None], np.int64)
            words = np.array([_seed_word(seed[row]) for row in rows], np.int64)
        else:
            words = _seed_word(seed) + rows
        for stream in self.streams:
            bits.scramble_all(words)
            stream[rows] = words

    def draw(self, rows: Array) -> Array:
        """The next random word of each of these games."""
        words = np.empty(len(rows), np.int64)
        bits.draw_rows(self.streams[0], rows, words)
        return words

    def restart(self, rows: Array, position: Array | None = None) -> None:
        if position is None:
            position = self.rules.start if self.starts is None else self.starts(self.draw(rows))
        _put(self.games, rows, position)

    def check(self, actions: object) -> Array:
        checked = self.rules.check_actions(actions, self.size)
        if self.raises:
            self.rules.refuse_illegal(self.games, checked)
        return checked

    def observe(self) -> tuple[Array, Array]:
        observations, masks = self.rules.blank_observations(self.size, self.observation)
        in_slices(self.threads, self.rules.encode, (), self.games, observations, masks)
        return observations, masks

    def action_masks(self) -> Array:
        """int8 (games, actions): 1 for each legal action."""
        return self.rules.masks(self.games)

    def sample_actions(self) -> Array:
        """int64 (games,): a uniform legal action for each game."""
        actions = np.empty(self.size, np.int64)
        in_slices(self.threads, self.rules.fill_samples, (), self.games, self.streams[1], actions)
        return actions

    def results(self, rows: Array) -> dict[str, Any]:
        """The last infos of these games, as arrays."""
        return self.rules.results(self.games, rows)

    @property
    def positions(self) -> list[str]:
        return [self.rules.format_position(game) for game in self.games]


class LearnerBatch(Batch, ABC):
    """A batch with one learner in each game, as Gymnasium and SB3 expect."""

    @abstractmethod
    def advance(self, actions: Array) -> tuple[Array, Array, Array]:
        """Play checked actions, skipping finished games: float32 rewards, terminated, truncated."""


def _seed_word(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"a seed must be a whole number from 0 up, not {quote(seed)}")
    return bits.signed(int(seed))
