import pytest

from marblegym.agents import Agent, solve
from marblegym.agents.fox_games.solver import CleanWinOracle
from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.training import exploit


class ByTheTable(Agent):
    def act(self, states):
        rules, games = unwrap(states)
        return CleanWinOracle(rules).best_actions(games)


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


def test_solve_gives_that_proof():
    solution, game = solve("traditional17", budget=1000), load_game("FoxGame-v0", variant="traditional17")
    assert (solution["winner"], solution["rounds"], solution["method"]) == ("geese", 37, "table")
    states = game.start()
    for move in solution["moves"]:
        states = states.step(game.parse_move(move))
    assert (len(solution["moves"]), states.rewards.tolist()) == (73, [[1, -1]])


@pytest.mark.parametrize(
    ("variant", "position"),
    [
        ("traditional15", None),
        ("traditional17", "GGG/GGG/GGGGGGG/G..F..G/G....../.../... geese"),
        ("traditional17", ".GG/GGG/GGGGGGG/G.GF..G/G.....G/.../... fox"),  # a goose can be taken
    ],
)
def test_the_table_proves_nothing_elsewhere(variant, position):
    solution = solve(position, variant=variant, budget=1000)
    assert (solution["winner"], solution["method"]) == (None, "budget spent")
