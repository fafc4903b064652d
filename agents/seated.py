"""`Fox-v0` and `Geese-v0`: one side of Fox and Geese, with an opponent seated on the other."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from marblegym.agents.baselines import Random
from marblegym.agents.names import AgentLike, load
from marblegym.envs.batch import LearnerBatch
from marblegym.envs.fox_batch import FoxBatch
from marblegym.envs.rules import fox_kernels
from marblegym.envs.rules import fox_tables as t
from marblegym.envs.rules.bits import draw
from marblegym.envs.rules.jit import Array, kernel
from marblegym.envs.rules.notation import one_of
from marblegym.envs.single import SingleEnv
from marblegym.envs.threads import in_slices
from marblegym.envs.vector import VectorEnv

_START_ATTEMPTS = 100


@kernel
def _gather_waiting(games: Array, sides: Array, candidates: Array, rows: Array, waiting: Array) -> int:
    """Copy out those of `candidates` in which the opponent is to act."""
    count = 0
    for row in candidates:
        if games[row].ending == t.PLAYING and games[row].phase & 1 != sides[row]:
            rows[count], waiting[count] = row, games[row]
            count += 1
    return count


@kernel
def _apply_rows(games: Array, rows: Array, actions: Array) -> None:
    for index in range(len(rows)):
        fox_kernels.play(games[rows[index]], actions[index])


@kernel
def _step_against_random(
    games: Array, actions: Array, sides: Array, streams: Array, was_playing: Array
) -> None:
    """`play` and `_reply` in one pass."""
    for row in range(len(games)):
        game = games[row]
        was_playing[row] = game.ending == t.PLAYING
        if was_playing[row]:
            fox_kernels.play(game, actions[row])
            while game.ending == t.PLAYING and game.phase & 1 != sides[row]:
                fox_kernels.apply(game, fox_kernels.random_action(game, draw(streams, row)))


class SeatedBatch(FoxBatch, LearnerBatch):
    """A learner's step spans the opponent's whole reply, so the learner sees every loss."""

    def __init__(self, size: int, *, side: str, opponent: AgentLike = "random", **options: Any) -> None:
        super().__init__(size, **options)
        learner = t.SIDES.index(one_of("side", side, t.SIDES))
        self.sides = np.full(self.size, learner, np.int8)
        self.opponent = load(opponent).seeing(self.observation)
        self.opponent.check(self.rules, t.SIDES[1 - learner])

    def opponent_actions(self, rows: Array, games: Array) -> Array:
        return self.opponent.choose(self.rules, games, self.draw(rows))

    def _reply(self, rows: Array) -> None:
        while len(rows):
            found, waiting = np.empty(len(rows), np.int64), np.empty(len(rows), t.GAME)
            count = _gather_waiting(self.games, self.sides, rows, found, waiting)
            rows = found[:count]
            if count:
                _apply_rows(self.games, rows, self.opponent_actions(rows, waiting[:count]))

    def restart(self, rows: Array, position: Array | None = None) -> None:
        """The opponent may act first. A start from which it wins at once is drawn again."""
        for _ in range(_START_ATTEMPTS if position is None else 1):
            with self.undone_on_error(not self.opponent.always_legal):
                super().restart(rows, position)
                self._reply(rows)
            rows = rows[self.games["ending"][rows] != t.PLAYING]
            if not len(rows):
                return
        reason = t.REASONS[self.games["ending"][rows[0]]]
        raise ValueError(f"from this position the opponent ends the game before the learner acts: {reason}")

    def advance(self, actions: Array) -> tuple[Array, Array, Array]:
        if type(self.opponent) is Random:
            was_playing = np.empty(self.size, bool)
            rows = self.games, actions, self.sides, self.streams[0], was_playing
            in_slices(self.threads, _step_against_random, (), *rows)
        else:
            with self.undone_on_error(not self.opponent.always_legal):
                was_playing = self.play(actions)
                self._reply(self.every_row)
        rewards, terminated, truncated = self.settle(was_playing)
        return np.where(self.sides, rewards[:, t.FOX], rewards[:, t.GEESE]), terminated, truncated


class SeatedEnv(SingleEnv):
    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(SeatedBatch(1, **options), render_mode)


class SeatedVectorEnv(VectorEnv):
    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        super().__init__(SeatedBatch(num_envs, **options), render_mode, autoreset_mode)
