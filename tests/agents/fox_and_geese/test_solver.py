import copy
import io
import json
import re

import numpy as np
import pytest
import reference
from helpers import TWO_PLAYER

from marblegym.agents import load, solve
from marblegym.agents.core.oracle import verdict
from marblegym.envs import UsageError, load_game
from marblegym.envs.fox_and_geese.rules import STANDARD_LAYOUT, FoxAndGeese
from marblegym.training import evaluate
from marblegym.training.evaluation.fox_and_geese import read_suite

START = f"{STANDARD_LAYOUT} geese 0"
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("layout", "first_moves"),
    [
        ("standard", {"b3-b4": 37, "f3-f4": 37, "a5-b5": 37, "g5-f5": 37, "a4-b4": 39, "g4-f4": 39}),
        pytest.param("flock13", dict.fromkeys(["a3-a4", "b3-b4", "f3-f4", "g3-g4"], 55), marks=slow),
        pytest.param(
            "flock12",
            dict.fromkeys(["a3-a4", "b3-b4", "f3-f4", "g3-g4"], 71) | {"c1-d1": 73, "e1-d1": 73},
            marks=slow,
        ),
    ],
)
def test_the_geese_win_each_start(layout, first_moves):
    solution, game = solve(layout), load_game(TWO_PLAYER, layout=layout)
    assert (solution["winner"], solution["rounds"], solution["method"]) == (
        "geese",
        min(first_moves.values()),
        "table",
    )
    states = game.start()
    _, actions, children = states.expand()
    replies = {
        game.format_move(a): solve(p, layout=layout, budget=1)
        for a, p in zip(actions, children.positions, strict=True)
    }
    assert {move: reply["rounds"] + 1 for move, reply in replies.items() if reply["winner"]} == first_moves
    left = solution["rounds"]
    for number, move in enumerate(solution["moves"]):
        banned = re.search(r"fox_last=\S+:3", states.positions[0])
        states = states.step(game.parse_move(move))
        if number % 2:  # the fox gives up no round, unless its ban rules out the longest resistance
            rounds = solve(states.positions[0], layout=layout, budget=1)["rounds"]
            assert rounds == left - 1 or (banned and rounds < left)
            left = rounds
    assert (states.rewards.tolist(), left) == ([[1, -1]], 1)


@pytest.mark.parametrize("settings", [{"nest_egg": False}, {"huffing": False}, {"max_cycles": 37}])
def test_one_table_serves_every_variation(settings):
    assert solve(START, **settings)["rounds"] == solve(**settings)["rounds"] == 37


def test_without_a_proof_it_says_unknown():
    unknown = solve(START, max_cycles=36, budget=20_000)
    assert (unknown["winner"], unknown["rounds"], unknown["moves"]) == (None, None, [])


def test_a_pending_huff_is_waived_or_used():
    rows = "G.G/GEG/GGGGGGG/G..F..G/G.....G/.../..."  # with d1 filled, the standard flock
    solution = solve(f"{rows} geese 1 huff", layout=rows.replace("G.G", "GGG"))
    assert solution["winner"] == "geese"
    assert solution["moves"][0] in ("+d1", "pass")
    assert solution["rounds"] <= 37


def fox_wins_within(game, rounds):
    """By the reference rules alone."""
    if game.reason:
        return game.reason in ("nest_robbed", "geese_captured", "geese_blocked")
    if game.side == "fox" and not game.in_chain and (rounds := rounds - 1) < 0:
        return False

    def outcome(move):
        child = copy.deepcopy(game)
        child.play(move)
        return fox_wins_within(child, rounds)

    return (any if game.side == "fox" else all)(map(outcome, game.legal()))


@slow
def test_the_foxs_forced_wins_hold_under_the_reference_rules():
    rules = FoxAndGeese()
    won = read_suite(rules, "fox")
    for row in [*np.flatnonzero(won.rounds == 2)[:12], *np.flatnonzero(won.rounds == 3)[:4]]:
        text = " ".join(rules.notation.format_position(won.games[row]).split()[:3])
        solution, game = solve(text), reference.FoxAndGeese(text, STANDARD_LAYOUT)
        assert (solution["winner"], solution["method"]) == ("fox", "search")
        assert fox_wins_within(game, solution["rounds"])
        assert not fox_wins_within(game, solution["rounds"] - 1)


def test_the_solver_takes_the_foxs_win_and_resists_longest():
    game, solver = load_game(TWO_PLAYER), load("solver")
    robbery = ".G./.../......./FG.E.../......./.G./... fox 3"
    assert [solve(robbery)[key] for key in ("winner", "rounds", "moves")] == ["fox", 1, ["a4xc4xe4"]]
    assert game.format_move(solver.act(game.parse(robbery))[0]) == "a4xc4"
    report = evaluate(solver, "Geese-v0", opponent=solver, games=1, options={"opening_turns": 0})
    assert (report["sides"]["geese"]["endings"], report["sides"]["geese"]["mean_turns"]) == (
        {"fox_trapped": 1},
        73,
    )


def test_leaving_the_table_is_never_called_a_loss():
    rules, won, unknown, lost = FoxAndGeese(), 1, np.nan, -1
    assert [verdict(rules, won, after) for after in (won, unknown, lost)] == [
        "proved",
        "gives up the proof",
        "losing",
    ]
    assert [verdict(rules, lost, lost), verdict(rules, unknown, unknown)] == ["already lost", "unknown"]


def test_annotations_and_hints_give_the_same_verdicts(command, tmp_path, monkeypatch):
    (tmp_path / "game.txt").write_text("marblegym record 1\ngame: fox_and_geese\n\ng5-f5 d4-e4 g4-f4")
    annotated = json.loads(command("replay", tmp_path / "game.txt", "--annotate", "--json")[1])
    assert annotated["verdicts"] == ["proved", "already lost", "proved"]  # the last by a deeper look
    (tmp_path / "game.txt").write_text("marblegym record 1\ngame: fox_and_geese\nlayout: flock12\n\nc3-c4")
    annotated = json.loads(command("replay", tmp_path / "game.txt", "--annotate", "--json")[1])
    assert annotated["verdicts"] == ["gives up the proof"]
    monkeypatch.setattr("sys.stdin", io.StringIO("prove\nhint\n"))
    assert command("play", "geese")[1].count("keeps the proof: the geese win within 37 moves.") == 2


def test_the_command(command):
    assert (
        json.loads(command("solve", START.lower(), "--option", "huffing=false", "--json")[1])["rounds"] == 37
    )
    assert "the geese win within 37 moves" in command("solve", "standard")[1]
    assert "within 37 moves" in command("solve", STANDARD_LAYOUT)[1]
    assert "unknown setting 'board'" in command("solve", START, "--board", "cross45")[2]
    with pytest.raises(UsageError, match="did you mean 'flock13'"):
        solve(layout="flok13")
