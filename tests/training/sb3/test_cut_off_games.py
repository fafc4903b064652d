"""What value iteration makes of games that end before the rules end them."""

import numpy as np
import pytest
import torch
from helpers import QUICK

from marblegym.training.runs.models import build_model
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.trainer import make_task
from marblegym.training.sb3.value_iteration import doubt
from marblegym.training.tasks.wrappers import make_env

PLAIN = QUICK | {"network.precision": "float32"}


def learner_that_always_says(logit, recipe, settings):
    loaded = load_recipe(recipe, PLAIN | settings, trust=True)
    task = make_task(loaded)
    model = build_model(loaded, make_env(task), task)
    torch.nn.init.zeros_(model.policy.scorer.head.weight)
    torch.nn.init.constant_(model.policy.scorer.head.bias, logit)
    task.meet(model.policy)
    model._setup_learn(1)
    return model


@pytest.mark.parametrize(("side", "sign"), [("geese", 1), ("fox", -1)])
def test_a_game_at_the_turn_limit_keeps_its_value_for_the_learners_side(side, sign):
    """The limit falls after the fox's turn, when the geese are to act."""
    settings = {"env_options.max_cycles": 1, "selfplay.side": side, "selfplay.opening_turns": 0}
    settings |= {"selfplay.handicap": 0, "shaping.capture": 0.0, "learner.gamma": 0.5}
    model = learner_that_always_says(2.0, "fox-hunter", settings)
    step = model._play()
    assert step.dones.all()
    assert model._remember(step).rewards == pytest.approx(sign * 0.5 * np.tanh(1.0))


@pytest.mark.parametrize("wrappers", [[], ["gymnasium.wrappers:OrderEnforcing"]])
def test_games_are_dropped_where_the_network_is_sure_and_teach_nothing_new(wrappers):
    settings = {"learner.easy_share": 0.0, "curriculum": False, "wrappers": wrappers}
    assert not learner_that_always_says(1.0, "solitaire-general", settings)._play().dones.any()
    model = learner_that_always_says(20.0, "solitaire-general", settings)
    step = model._play()
    dropped = np.array([info.get("dropped", False) and info["TimeLimit.truncated"] for info in step.infos])
    assert 0.9 < dropped.mean() < 1  # the others are played out, so that a rate can be logged
    remembered = model._remember(step)
    assert (remembered.rewards == remembered.expected)[dropped].all()


def test_doubt():
    assert doubt(np.array([0.0, -2.0, 3.0, -3.0])) == pytest.approx([1, 1, 1 / np.e, 1 / np.e])
