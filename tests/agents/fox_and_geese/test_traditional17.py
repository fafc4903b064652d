import numba
import numpy as np
import pytest

from marblegym.agents import Agent
from marblegym.agents.fox_and_geese.clean_wins import table_rounds
from marblegym.agents.fox_and_geese.flock_tables import table_for
from marblegym.envs.fox_and_geese.state import SQUARE_OF_HOLE
from marblegym.training import exploit


@numba.njit
def rounds_of(table, flocks, foxes):
    return np.array([table_rounds(table, flocks[row], foxes[row]) for row in range(len(flocks))])


class ByTheTable(Agent):
    def act(self, states):
        rows, actions, after = states.expand()
        seen = after.observe()
        rounds = np.full((len(states), states.game.num_actions), 999)
        rounds[rows, actions] = rounds_of(
            table_for(17), seen[:, :33] @ (1 << SQUARE_OF_HOLE), seen[:, 33:66] @ (1 << SQUARE_OF_HOLE)
        )
        return rounds.argmin(axis=1)


@pytest.mark.slow
def test_the_table_of_clean_wins_wins_every_game_of_traditional17():
    report = exploit(
        ByTheTable(),
        "geese",
        env="FoxGame-v0",
        options={"variant": "traditional17"},
        budget=20_000_000,
        progress=False,
    )
    assert report["always_wins"] is True
