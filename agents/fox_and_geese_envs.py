"""`Fox-v0` and `Geese-v0`: one side of Fox and Geese, with an opponent seated on the other."""

from collections.abc import Callable
from typing import Annotated, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode

from marblegym.agents.baselines import Random
from marblegym.agents.names import AgentLike, load_actor
from marblegym.envs.adapters.gymnasium_env import SingleEnv
from marblegym.envs.adapters.vector_env import VectorEnv
from marblegym.envs.rules.arrays import Actions, Array, Flags, Games, Rewards, Rows, Seeds
from marblegym.envs.rules.bits import draw
from marblegym.envs.rules.fox_and_geese import kernels
from marblegym.envs.rules.fox_and_geese import state as t
from marblegym.envs.rules.fox_and_geese.kernels import side_to_act
from marblegym.envs.rules.jit import kernel
from marblegym.envs.rules.settings import Option, spells_out
from marblegym.envs.rules.text import one_of
from marblegym.envs.simulators.fox_and_geese import FoxAndGeeseOptions, FoxAndGeeseSimulator
from marblegym.envs.simulators.threads import in_slices
from marblegym.envs.support.errors import UsageError

_START_ATTEMPTS = 100


@kernel
def _gather_waiting(games: Games, sides: Array, candidates: Rows, rows: Rows, waiting: Games) -> int:
    """Copy out those of `candidates` in which the opponent is to act."""
    count = 0
    for row in candidates:
        if games[row].ending == t.PLAYING and side_to_act(games[row]) != sides[row]:
            rows[count], waiting[count] = row, games[row]
            count += 1
    return count


@kernel
def _apply_rows(games: Games, rows: Rows, actions: Actions) -> None:
    for index in range(len(rows)):
        kernels.play(games[rows[index]], actions[index])


@kernel
def _step_against_random(
    games: Games, actions: Actions, sides: Array, streams: Seeds, was_playing: Array
) -> None:
    """`play` and `_reply` in one pass."""
    for row in range(len(games)):
        game = games[row]
        was_playing[row] = game.ending == t.PLAYING
        if was_playing[row]:
            kernels.play(game, actions[row])
            while game.ending == t.PLAYING and side_to_act(game) != sides[row]:
                kernels.apply(game, kernels.random_action(game, draw(streams, row)))


class SeatedOptions(FoxAndGeeseOptions, total=False):
    side: Annotated[str, Option("fox", 'the learner\'s side, "fox" or "geese"; the id sets it', "env")]
    opponent: Annotated[AgentLike, Option("random", "any agent, or what `load` takes", "env")]


class SeatedSimulator(FoxAndGeeseSimulator):
    """A learner's step spans the opponent's whole reply, so the learner sees every loss."""

    options_type = SeatedOptions
    onlooker: Callable[[Games], None] | None = None  # is shown every position in which the opponent acts

    def __init__(self, size: int, **options: Unpack[SeatedOptions]) -> None:
        super().__init__(size, **options)  # type: ignore[misc]  # `options_type` says what is accepted
        self.controlled = (one_of("side", self.options["side"], t.SIDES),)
        learner = t.SIDES.index(self.controlled[0])
        self.sides = np.full(self.size, learner, np.int8)
        self.opponent = load_actor(self.options["opponent"]).seeing(self.observation)
        self.opponent.check(self.rules, t.SIDES[1 - learner])

    def opponent_actions(self, rows: Rows, games: Games) -> Array:
        return self.opponent.choose_legal(self.rules, games, self.draw(rows))

    def _reply(self, rows: Rows) -> None:
        while len(rows):
            found, waiting = np.empty(len(rows), np.int64), np.empty(len(rows), t.GAME)
            count = _gather_waiting(self.games, self.sides, rows, found, waiting)
            rows = found[:count]
            if count:
                if self.onlooker:
                    self.onlooker(waiting[:count])
                _apply_rows(self.games, rows, self.opponent_actions(rows, waiting[:count]))

    def restart(self, rows: Rows, position: Games | None = None) -> None:
        """The opponent may act first. A start from which it wins at once is drawn again."""
        for _ in range(_START_ATTEMPTS if position is None else 1):
            with self.undone_on_error(not self.opponent.always_legal):
                super().restart(rows, position)
                self._reply(rows)
            rows = rows[self.games["ending"][rows] != t.PLAYING]
            if not len(rows):
                return
        reason = t.REASONS[self.games["ending"][rows[0]]]
        raise UsageError(f"from this position the opponent ends the game before the learner acts: {reason}")

    def advance(self, actions: Actions) -> tuple[Rewards, Flags, Flags]:
        if type(self.opponent) is Random and not self.onlooker:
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
    """One side of Fox and Geese. A step includes the opponent's whole reply."""

    simulator_type = SeatedSimulator

    @spells_out(SeatedOptions, SingleEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[SeatedOptions]) -> None:
        super().__init__(render_mode, **options)


class SeatedVectorEnv(VectorEnv):
    """One side of many games of Fox and Geese, against one opponent."""

    simulator_type = SeatedSimulator

    @spells_out(SeatedOptions, VectorEnv.__init__)
    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Unpack[SeatedOptions],
    ) -> None:
        super().__init__(num_envs, render_mode, autoreset_mode, **options)
