import hashlib

import numpy as np
import pytest
from helpers import QUICK
from stable_baselines3.common.callbacks import BaseCallback

from marblegym.agents import Agent, Oracle, load
from marblegym.agents.core import retrograde
from marblegym.envs import UsageError, load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.envs.support.blocks import as_markdown
from marblegym.training import SelfPlayPPO, benchmark, dataset, evaluate, load_suite, train
from marblegym.training.evaluation.arena import BrokenAgentWarning
from marblegym.training.evaluation.benchmark_report import describe_benchmark
from marblegym.training.evaluation.exact import candidates
from marblegym.training.exports.datasets import _splits
from marblegym.training.runs.run_folder import read_metrics
from marblegym.training.sb3.vec_env import SuiteWatch

FOX_GAME, HARE, HOUNDS6 = "FoxGame-v0", {"variant": "hare"}, {"variant": "hounds6"}
WITH_CHAINS = {
    "start": "G G G G\nG . . G\n. F . #",
    "lines": ["rows", "columns", "a1-c3", "d1-b3"],
    "captures": "optional",
    "too_few_geese": 3,
}
SOLVED = [
    (FOX_GAME, {"variant": "hounds4"}),
    (FOX_GAME, HOUNDS6),
    (FOX_GAME, HARE),
    (FOX_GAME, {"variant": WITH_CHAINS}),
    ("FoxAndHounds-v0", {}),
    ("Solitaire-v0", {}),
    ("SolitaireTriangle-v0", {"empty": "b3", "goal": "any"}),
]


class Dawdler(Agent):
    """It never gives up a win, and puts it off for as long as it can."""

    def act(self, states):
        oracle, (rows, actions, after) = Oracle(states.game), states.expand()
        scores = 1000 * oracle.action_values(states)
        scores[rows, actions] += np.nan_to_num(oracle.distances(after))
        return np.nanargmax(scores, axis=1)


@pytest.mark.parametrize(("env", "options"), SOLVED)
def test_the_solver_is_perfect(env, options):
    report = evaluate("solver", env, suite="exact", options=options)
    assert [report[name]["rate"] for name in ("legal", "accuracy", "converted")] == [1, 1, 1]
    assert (report["mean_actions_wasted"], report["met"]) == (0, 0)
    assert tuple(report["by_side"]) == load_game(env, **options).players


@pytest.mark.parametrize(("env", "options"), SOLVED)
def test_it_has_only_test_positions_in_which_the_choice_matters(env, options):
    game = load_game(env, **options)
    states, oracle = load_suite("exact", game).states, Oracle(game)
    assert len(np.unique(states.keys(symmetric=True))) == len(states)
    assert (_splits(*unwrap(states)) == 2).all()
    assert (np.nanmin(oracle.action_values(states), axis=1) < oracle.values(states)).all()


@pytest.mark.parametrize(
    ("env", "options", "digest"),
    [
        (FOX_GAME, HARE, "baa7e0c56977"),
        ("FoxAndHounds-v0", {}, "1db261a8433e"),
        ("Solitaire-v0", {}, "b3a27562086f"),
    ],
)
def test_version_1_never_changes(env, options, digest):
    suite = load_suite("exact", load_game(env, **options))
    found = hashlib.sha256("\n".join(suite.states.positions).encode()).hexdigest()[:12]
    assert (suite.version, found) == (1, digest)


def test_a_small_games_suite_is_all_of_its_data_sets_that_qualifies(tmp_path):
    dataset(FOX_GAME, "all", tmp_path / "all.npz", options=HARE)
    data, game = np.load(tmp_path / "all.npz"), load_game(FOX_GAME, **HARE)
    qualifies = (data["split"] == "test") & (data["difficulty"] != "trivial")
    assert (load_suite("exact", game).contains(data["position"].tolist()) == qualifies).all()
    by_difficulty = evaluate("greedy", FOX_GAME, suite="exact", options=HARE)["by_difficulty"]
    assert {name: own["positions"] for name, own in by_difficulty.items()} == {
        name: (data["difficulty"][qualifies] == name).sum() for name in ("easy", "medium", "hard")
    }


def test_accuracy_is_the_share_of_actions_that_keep_the_value():
    game = load_game(FOX_GAME, **HOUNDS6)
    states, oracle = load_suite("exact", game).states, Oracle(game)
    first_legal = states.masks().argmax(axis=1)
    keeps = oracle.action_values(states)[np.arange(len(states)), first_legal] == oracle.values(states)
    report = evaluate(lambda _, masks: masks.argmax(axis=1), FOX_GAME, suite="exact", options=HOUNDS6)
    for seat, side in enumerate(game.players):
        assert report["by_side"][side]["accuracy"]["count"] == keeps[states.to_act == seat].sum()
    assert 0 < report["converted"]["count"] < report["accuracy"]["count"] == keeps.sum()
    assert (report["met"], report["not_met"]) == (None, None)


def test_a_dawdler_is_accurate_and_converts_few():
    report = evaluate(Dawdler(), FOX_GAME, suite="exact", options=HARE)
    assert report["accuracy"]["rate"] == 1
    assert report["converted"]["rate"] < 0.2


def test_actions_are_wasted_where_a_dawdler_cannot_stall_for_ever():
    report = evaluate(Dawdler(), FOX_GAME, suite="exact", options=HOUNDS6)
    assert report["converted"]["rate"] == 1
    assert report["mean_actions_wasted"] > 1


def test_reaching_the_turn_limit_in_a_won_position_is_a_blunder():
    options = HARE | {"side": "geese", "opening_turns": 0, "max_cycles": 20}
    for agent, blunders in ((Dawdler(), 1), ("solver", 0)):
        report = evaluate(agent, FOX_GAME, opponent="solver", games=1, options=options)["sides"]["geese"]
        assert (report["truncations"]["count"], report["blunders"]["count"]) == (blunders, blunders)
        assert report["opponent_blunders"] is None


def test_a_win_that_came_too_late_for_the_best_play_is_no_blunder():
    options = HARE | {"side": "geese", "opening_turns": 0, "max_cycles": 5}
    report = evaluate("solver", FOX_GAME, opponent="solver", games=1, options=options)["sides"]["geese"]
    assert (report["truncations"]["count"], report["blunders"]["count"]) == (1, 0)


def test_an_illegal_action_costs_only_its_position():
    class Careless(Agent):
        def act(self, states):
            return np.where(states.to_act == 0, load("solver").act(states), states.masks().argmin(axis=1))

    with pytest.warns(BrokenAgentWarning):
        report = evaluate(Careless(), FOX_GAME, suite="exact", options=HARE)
    figures = [[own[name]["rate"] for name in ("legal", "accuracy")] for own in report["by_side"].values()]
    assert figures == [[1, 1], [0, 0]]


def test_the_command_shows_a_game_up_to_the_blunder(command):
    words = "eval", "random", "--env", FOX_GAME, "--option", "variant=hare", "--suite", "exact"
    status, text, _ = command(*words, "--show")
    assert status == 0
    assert all(part in text for part in ("actions wasted", "Training met 0 of these 60 positions."))


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("FoxAndGeese-v0", {}, "use the suite proven"),
        ("SolitaireEuropean-v0", {}, "too large to solve"),
        ("Solitaire-v0", {"options": {"empty": "c1"}}, "is empty"),
        ("FoxAndHounds-v0", {"opponent": "greedy"}, "give no others"),
        ("FoxAndHounds-v0", {"games": 10}, "give no others"),
        ("FoxAndHounds-v0", {"options": {"max_cycles": 5}}, "max_cycles would have no effect"),
        ("FoxAndHounds-v0", {"options": {"opening_turns": 2}}, "opening_turns would have no effect"),
    ],
)
def test_mistakes_name_the_cause(env, settings, cause):
    with pytest.raises(UsageError, match=cause):
        evaluate("random", env, suite="exact", **settings)


def test_the_benchmark_has_it_with_differences():
    skip = ["ladder", "exploit"]
    report = benchmark(["solver", "random"], FOX_GAME, options=HOUNDS6, quick=True, skip=skip)
    alone = evaluate("random", FOX_GAME, suite="exact", options=HOUNDS6)["by_side"]
    assert len(report["differences"]) == 4
    for side, figures in report["entries"][1]["figures"].items():
        assert {name: own["value"] for name, own in figures.items()} == {
            name: alone[side][name]["rate"] for name in ("accuracy", "converted")
        }
    assert all(own["interval"][1] < 0 for own in report["differences"])
    assert "| met in training |" in as_markdown(describe_benchmark(report))


def test_a_run_draws_its_curve_and_counts_what_it_met(tmp_path):
    suite, seen = load_suite("exact", load_game(FOX_GAME, **HOUNDS6)), []

    class Watch(BaseCallback):
        def _on_step(self):
            step = self.training_env.unwrapped.last_step
            seen.extend(suite.canonical_key(games) for games in (step.before, step.after))
            return True

    overrides = QUICK | {"env_options.variant": "hounds6", "evaluation.exact": True, "evaluation.games": 2}
    summary = train("hounds-selfplay", tmp_path, overrides=overrides, callback=Watch(), progress=False)
    report = evaluate(tmp_path, suite="exact")
    assert 0 < report["met"] == np.isin(suite.keys, np.concatenate(seen)).sum() < report["positions"]
    assert report["not_met"]["positions"] == report["positions"] - report["met"]
    for name in ("accuracy", "converted"):
        assert summary[f"eval/{name}"] == pytest.approx(report[name]["rate"], abs=1e-4)
    assert all(row["trials/eval/accuracy"] == report["positions"] for row in read_metrics(tmp_path))


def test_counting_builds_no_table_and_keeps_nothing_out(monkeypatch):
    monkeypatch.delattr(retrograde, "_start_table")
    monkeypatch.setattr(retrograde, "_found", {})
    model = SelfPlayPPO("MlpPolicy", FOX_GAME, n_envs=32, env_kwargs={"variant": "hounds10"}, seed=0).learn(1)
    pool = candidates(model.games.rules)
    assert model.met[pool.name]
    assert not model.games.suites.reserved(pool.games).any()


def test_training_that_did_not_count_this_suite_is_never_taken_for_having_met_none():
    rules = unwrap(load_game("Solitaire-v0").start())[0]
    watch = SuiteWatch(rules)
    watch.inherit({"heldout": [3], "unreachable": [], "exact-of-another-game": [5]})
    assert watch.met == {"heldout": [3], "unreachable": []}
    watch = SuiteWatch(unwrap(load_game("FoxAndHounds-v0").start())[0])
    watch.replace({})  # as the checkpoints of a release without this suite have it
    assert watch.met is None
