"""A rate is over all the games played, and its interval covers the true rate as often as it claims."""

import json

import numpy as np
import pytest
from helpers import QUICK, first_legal

from marblegym.envs import load_game
from marblegym.training import benchmark, evaluate, sweep, tournament
from marblegym.training.evaluation.statistics import mean_interval, rate

TRIALS = 1500


def coverage(truth, intervals):
    return np.mean([low <= truth <= high for low, high in intervals])


def test_wilson_intervals():
    assert rate(np.arange(263) < 81)["interval"] == [0.2553, 0.3662]
    assert rate(np.zeros(20))["interval"] == [0.0, 0.1611]


@pytest.mark.parametrize("games", [30, 400])
@pytest.mark.parametrize("chances", [(0.5, 0, 0.5), (0.1, 0, 0.9), (0.2, 0.6, 0.2), (0.5, 0.4, 0.1)])
def test_a_score_with_draws_is_covered(chances, games):
    points = np.random.default_rng(0).choice([0, 0.5, 1], (TRIALS, games), p=chances)
    assert 0.93 < coverage(chances[1] / 2 + chances[2], [rate(row)["interval"] for row in points]) < 0.99


def test_a_rate_of_jumps_is_covered_although_games_differ():
    """Half of the games blunder at once, and the others play 30 safe jumps."""
    blundered = np.random.default_rng(0).random((TRIALS, 200)) < 0.5
    intervals = [rate(row, np.where(row, 1, 30))["interval"] for row in blundered]
    assert 0.93 < coverage(1 / 31, intervals) < 0.99


@pytest.mark.parametrize(("games", "truth"), [(1, 0.8), (8, 0.6), (200, 0.99)])
def test_a_rate_across_seeds_is_covered_and_stays_a_rate(games, truth):
    _, low, high = mean_interval(np.random.default_rng(0).binomial(games, truth, (3, TRIALS)) / games, games)
    assert 0 <= low.min() <= high.max() <= 1
    assert coverage(truth, zip(low, high, strict=True)) > 0.94


def test_repeated_starts_are_fair_samples():
    """Small starts repeat often, and are the ones that get won."""
    options = {"marbles": (2, 7)}
    states = load_game("Solitaire-v0", **options).start(200_000, seed=1)
    while not states.finished.all():
        states = states.step(states.masks().argmax(axis=1))
    truth = states.rewards.mean()
    assert 0.1 < truth < 0.9
    large = evaluate(first_legal, games=20_000, options=options)
    assert (large["games"], large["perfect"]["rate"]) == (20_000, pytest.approx(truth, abs=0.015))
    small = [evaluate(first_legal, games=60, seed=seed, options=options) for seed in range(400)]
    assert 0.92 < coverage(truth, [report["perfect"]["interval"] for report in small]) < 0.98


def test_repeated_games_against_a_random_opponent_are_fair_samples():
    layout = ".../.../......./...F.../...E.../.../G.."
    options = {"layout": layout, "opening_turns": 0, "max_cycles": 1}
    wins = evaluate("greedy", "Fox-v0", opponent="random", games=3000, options=options)["sides"]["fox"]
    # Of the flock's four moves, only the goose's leaves the egg to be taken: every win is the same game.
    assert (wins["games"], wins["wins"]["rate"]) == (3000, pytest.approx(1 / 4, abs=0.03))


def test_where_nothing_is_random_there_is_one_outcome_and_no_interval(command):
    fixed = {"opening_turns": 0, "max_cycles": 20}
    for agent in ("pretrained:solitaire", first_legal):
        report = evaluate(agent, "Solitaire-v0", games=10)
        assert (report["games"], report["perfect"]["interval"], report["blunders"]["interval"]) == (
            1,
            None,
            None,
        )
    duel = evaluate("pretrained:fox", opponent="pretrained:geese", games=6, options=fixed)
    assert (duel["games"], duel["repeats"], duel["score"]["interval"]) == (1, 5, None)
    rated = tournament(["pretrained:geese", first_legal], 4, options=fixed, progress=False)
    assert [rating["interval"] for rating in rated["ratings"]] == [None, None]
    printed = command("eval", "pretrained:solitaire")[1]
    assert "100.0%" in printed
    assert "95%" not in printed
    assert "100.0% (" not in printed


def test_one_game_of_a_random_agent_still_has_an_interval():
    assert evaluate("random", games=1)["perfect"]["interval"] == [0.0, 0.7935]


def test_a_sweeps_rates_have_intervals_within_0_and_1(tmp_path):
    report = sweep(
        "fox", tmp_path, [0, 1], overrides=QUICK | {"steps": 256, "evaluation.games": 8}, progress=False
    )
    for name in ("eval/wins", "eval/truncations"):
        low, high = report["settings"]["default"]["final"][name]["interval"]
        assert 0 <= low < high <= 1


def test_a_start_beside_a_suite_is_refused():
    with pytest.raises(ValueError, match="marbles would have no effect"):
        evaluate("random", suite="heldout", options={"marbles": 5})


@pytest.mark.slow
def test_every_report_names_its_task(command):
    options = {"board": "triangle15", "empty": "a3", "goal": "a3"}
    task = {"board": "triangle15", "start": "o/oo/.oo/oooo/ooooo", "goal": "a3", "sides": ["player"]}
    assert evaluate("random", games=2, options=options)["task"] == task
    assert benchmark("random", options=options, quick=True, progress=False)["entries"][0]["task"] == task
    flags = [word for item in options.items() for word in ("--option", "=".join(item))]
    for name in ("eval", "benchmark"):
        line = "Board triangle15, with the goal a3, as the player, from o/oo/.oo/oooo/ooooo"
        assert line in command(name, "random", *flags)[1]
    for words in (
        ["eval", "random", "--env", "Fox-v0", "--games", 2],
        ["exploit", "random", "--side", "fox"],
    ):
        assert json.loads(command(*words, "--json")[1])["task"]["sides"] == ["fox"]
        assert "Board cross33, as the fox, from " in command(*words)[1]
    assert "from 4 random turns after GEG/" in command("match", "random", "greedy")[1]
