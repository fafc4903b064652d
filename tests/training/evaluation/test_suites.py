import numpy as np
import pytest
from draw_suites import draw_unreachable, is_reachable
from helpers import QUICK, ROOT
from stable_baselines3.common.callbacks import BaseCallback

from marblegym.agents import Oracle, load
from marblegym.envs import load_game
from marblegym.training import evaluate, load_suite, train
from marblegym.training.evaluation.solitaire import validation


def test_unreachable_is_what_its_method_draws():
    for name, text in draw_unreachable().items():
        assert (ROOT / f"training/evaluation/suites/{name}.txt").read_text().partition("\n")[2] == text
    suite = load_suite("unreachable")
    assert Oracle().winnable(suite.states).all()
    assert len(np.unique(suite.states.keys(symmetric=True))) == 2000
    assert not suite.contains(validation().states).any()


def test_what_standard_games_reach_is_reachable_and_never_in_the_suite():
    states, random = load_game("Solitaire-v0").start(500), np.random.default_rng(0)
    while len(states := states[~states.finished]):
        assert is_reachable(Oracle(), states.keys()).all()
        assert not load_suite("unreachable").contains(states).any()
        states = states.step((random.random(states.masks().shape) * states.masks()).argmax(axis=1))
    assert not is_reachable(Oracle(), load_suite("unreachable").games["marbles"]).any()


def test_membership_holds_for_images_and_whatever_piece_is_the_egg():
    def mirrored(text):
        rows, *rest = text.split()
        return " ".join(["/".join(row[::-1] for row in rows.split("/")), *rest])

    for name in ("heldout", "unreachable", "proven"):
        suite = load_suite(name)
        assert suite.contains([mirrored(text) for text in suite.states[:50].positions]).all()
        assert not suite.contains(suite.states[:50].expand()[2]).any()
    text = load_suite("proven").states.positions[0].replace("E", "G").replace("G", "E", 1)
    assert load_suite("proven").contains([text, text.replace("geese", "fox")]).tolist() == [True, False]


def test_a_run_counts_what_it_met_and_the_headline_leaves_that_out(tmp_path, command):
    (tmp_path / "leak.txt").write_text("\n".join(load_suite("unreachable").states[[3, 700, 1999]].positions))
    train("solitaire", tmp_path / "run", overrides=QUICK | {"starts": tmp_path / "leak.txt"}, progress=False)
    about = load(tmp_path / "run").network.policy.description
    assert (about.met["unreachable"], about.resolved_recipe["learner"]["n_steps"]) == ([3, 700, 1999], 8)
    assert (
        "of the 1,997 positions that training never met"
        in command("eval", tmp_path / "run", "--suite", "unreachable")[1]
    )


def test_what_an_agent_of_unknown_training_met_is_unknown():
    assert evaluate(lambda _, masks: masks.argmax(axis=1), suite="heldout")["never_met"] is None
    assert evaluate("greedy", suite="heldout")["never_met"]["games"] == 1000


@pytest.mark.parametrize("recipe", ["geese", "fox"])
def test_a_run_counts_proven_positions_of_either_side(recipe, tmp_path):
    class Leak(BaseCallback):
        def _on_step(self):
            self.training_env.set_attr("start", load_suite("proven").states[[5, 1100]])
            return True

    train(
        recipe,
        tmp_path,
        overrides=QUICK | {"steps": 8192, "evaluation.games": 2},
        callback=Leak(),
        progress=False,
    )
    met = set(load(tmp_path).network.policy.description.met["proven"])
    assert {5, 1100} <= met
    assert len(met) < 20  # a few of the fox's positions are those of ordinary games
