"""What value iteration makes of games that end before the rules end them."""

import numpy as np
import pytest
import torch
from helpers import QUICK

from marblegym.training.runs.assembly import assemble
from marblegym.training.runs.recipe_files import load_recipe

PLAIN = QUICK | {"network.precision": "float32"}


def learner_that_always_says(logit, recipe, settings):
    model = assemble(load_recipe(recipe, PLAIN | settings, trust=True)).model
    torch.nn.init.zeros_(model.policy.scorer.head.weight)
    torch.nn.init.constant_(model.policy.scorer.head.bias, logit)
    model._setup_learn(1)
    return model


def play(model):
    return model._play(model.env, model._init_callback(None))


@pytest.mark.parametrize(("side", "sign"), [("geese", 1), ("fox", -1)])
def test_a_game_at_the_turn_limit_keeps_its_value_for_the_learners_side(side, sign):
    """The limit falls after the fox's turn, when the geese are to act."""
    settings = {"env_options.max_cycles": 1, "selfplay.side": side, "selfplay.opening_turns": 0}
    settings |= {"selfplay.handicap": 0, "shaping.capture": 0.0, "learner.gamma": 0.5}
    model = learner_that_always_says(2.0, "fox-hunter", settings)
    step = play(model)
    assert step.dones.all()
    assert model._remember(step).rewards == pytest.approx(sign * 0.5 * np.tanh(1.0))


@pytest.mark.parametrize("wrappers", [[], ["gymnasium.wrappers:OrderEnforcing"]])
def test_games_are_dropped_where_the_network_is_sure_and_teach_nothing_new(wrappers):
    settings = {"learner.easy_share": 0.0, "curriculum": False, "wrappers": wrappers}
    model = learner_that_always_says(1.0, "solitaire-general", settings)
    assert not play(model).dones.any()
    model = learner_that_always_says(20.0, "solitaire-general", settings)
    step = play(model)
    dropped = np.array([info.get("dropped", False) and info["TimeLimit.truncated"] for info in step.infos])
    assert 0.9 < dropped.mean() < 1  # the others are played out, so that a rate can be logged
    remembered = model._remember(step)
    assert (remembered.rewards == remembered.expected)[dropped].all()


def test_the_surer_the_network_is_either_way_the_more_games_are_dropped():
    def dropped(logit):
        settings = {"learner.easy_share": 0.0, "curriculum": False, "n_envs": 1024, "steps": 8192}
        model = learner_that_always_says(logit, "solitaire-general", settings)
        return play(model).dones.mean()

    assert 0 == dropped(0.0) < dropped(2.5) < dropped(4.0) < dropped(8.0)
    assert dropped(-4.0) == pytest.approx(dropped(4.0), abs=0.05)
