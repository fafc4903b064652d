"""One side of a fox game, with an opponent seated on the other."""

from typing import Unpack

from gymnasium.vector import AutoresetMode

from marblegym.agents.seated.base import Seated, SeatOptions
from marblegym.envs.adapters.gymnasium_env import SingleEnv, VectorEnv
from marblegym.envs.core.arrays import Array, Entry, GameArray, GameRow, Masks, Observations, Rows, Seeds
from marblegym.envs.core.bits import draw, quick_word
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.settings import documented_like, spells_out
from marblegym.envs.core.simulator import in_slices
from marblegym.envs.fox_games import kernels
from marblegym.envs.fox_games import kernels as t
from marblegym.envs.fox_games.batch_kernels import encode_one
from marblegym.envs.fox_games.env import FoxGameAEC, FoxGameOptions, FoxGameSimulator


@inline
def _reply(table: Entry, game: GameRow, side: int, streams: Seeds, row: int) -> None:
    """It makes the same choices as the agent `random`."""
    while game.ending == t.PLAYING and game.side != side:
        kernels.apply(table, game, kernels.random_action(game, quick_word(draw(streams, row))))


@kernel
def _reply_at_random(tables: Array, games: GameArray, sides: Array, streams: Seeds, rows: Rows) -> None:
    for index in range(len(rows)):
        row = rows[index]
        _reply(tables[0], games[row], sides[row], streams, row)


@kernel
def _one_round_against_random(
    tables: Array,
    games: GameArray,
    action: int,
    sides: Array,
    streams: Array,
    flat: Observations,
    mask: Masks,
) -> bool:
    table, game = tables[0], games[0]
    kernels.play(table, game, action)
    _reply(table, game, sides[0], streams[0], 0)
    encode_one(table, game, flat, mask)
    return bool(game.ending != t.PLAYING)


class OneSideOptions(FoxGameOptions, SeatOptions, total=False):
    pass


class OneSideSimulator(Seated, FoxGameSimulator):
    options_type = OneSideOptions

    def reply(self, rows: Rows) -> None:
        if not self.faces_random():
            super().reply(rows)
            return
        shared = self.rules.tables, self.games, self.sides, self.streams[0]
        in_slices(self.threads, _reply_at_random, shared, rows)

    def play_one_round(self, action: int, flat: Observations, mask: Masks) -> bool:
        if not self.faces_random():
            return super().play_one_round(action, flat, mask)
        tables = self.rules.tables
        return _one_round_against_random(tables, self.games, action, self.sides, self.streams, flat, mask)


@documented_like(FoxGameAEC)
class FoxGameEnv(SingleEnv):
    """One side of a fox game. A step includes the opponent's whole reply."""

    simulator_type = OneSideSimulator

    @spells_out(OneSideOptions, SingleEnv.__init__)
    def __init__(self, render_mode: str | None = None, **options: Unpack[OneSideOptions]) -> None:
        super().__init__(render_mode, **options)


@documented_like(FoxGameAEC)
class FoxGameVectorEnv(VectorEnv):
    """One side of many fox games, against one opponent."""

    simulator_type = OneSideSimulator

    @spells_out(OneSideOptions, VectorEnv.__init__)
    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Unpack[OneSideOptions],
    ) -> None:
        super().__init__(num_envs, render_mode, autoreset_mode, **options)
