import numpy as np
import pytest

from marblegym.agents import Oracle
from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap, wrap
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.trainer import make_learner
from marblegym.training.tasks.misjudged import misjudged_positions

GAME = load_game("FoxAndHounds-v0", variant="hounds6")
RULES, _ = unwrap(GAME.start(1))


def perfect_network(wrong_about=None):
    def evaluate(games):
        oracle, states = Oracle(GAME), wrap(RULES, games)
        flipped = np.where(RULES.keys(games, False) == wrong_about, -1, 1)
        return np.nan_to_num(oracle.action_values(states), nan=-np.inf), flipped * oracle.values(states)

    return evaluate


def walk(evaluate, side, width=10_000):
    return misjudged_positions(RULES, evaluate, side, width, np.random.default_rng(0))


@pytest.mark.parametrize("side", [0, 1])
def test_a_perfect_network_misjudges_nothing(side):
    games, errors = walk(perfect_network(), side)
    assert len(games) > 50 and not games["ending"].any()
    assert errors.max() < 1e-3


def test_one_wrong_value_is_found_and_blamed_on_the_way_to_it():
    games, _ = walk(perfect_network(), 1)
    wrong = RULES.keys(games, False)[len(games) // 2]
    games, errors = walk(perfect_network(wrong), 1)
    assert errors[RULES.keys(games, False) == wrong] == pytest.approx(2, abs=1e-3)
    assert 0.01 < errors[0] < 2
    assert (errors < 1e-3).mean() > 0.5


def test_the_side_keeps_to_its_own_actions():
    """The fox wins hounds6, so it is never worse off on the lines of a perfect fox."""
    games, _ = walk(perfect_network(), 1)
    assert (Oracle(GAME).values(wrap(RULES, games)) == 2 * RULES.to_act(games) - 1).all()


def test_that_share_of_the_games_begins_there():
    settings = {"exploring_starts.misjudged_share": 0.5, "exploring_starts.branch_share": 0.0}
    learner = make_learner(load_recipe("hounds-zero", settings))
    learner.task.prepare(learner.network.evaluate, 4096, np.random.default_rng(0))
    starts = learner.task.starts(np.arange(2000))
    assert (
        0.45
        < (learner.rules.keys(starts, False) != learner.rules.keys(learner.rules.start, False)).mean()
        < 0.55
    )
