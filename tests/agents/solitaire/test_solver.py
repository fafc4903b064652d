import json

import pytest

from marblegym.agents import solve
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.history import History
from marblegym.envs.solitaire.rules import PUZZLES, Solitaire
from marblegym.training import evaluate

HEXAGON37 = "oooo/ooooo/oooooo/ooo.ooo/#oooooo/##ooooo/###oooo"


@pytest.mark.parametrize(
    "settings",
    [
        *({"board": board} for board in BOARDS),
        *({"start": puzzle} for puzzle in PUZZLES),
        {"goal": "d1"},
        {"empty": "c1", "goal": "c1"},
        {"board": "oooooo/o.oooo/oooooo/oooooo/oooooo/oooooo", "goal": "any"},
    ],
    ids=str,
)
def test_solutions_replay_to_a_perfect_game(settings):
    game, others = History(Solitaire(**settings)), {k: v for k, v in settings.items() if k != "start"}
    answer = solve(settings.get("start"), **others)
    for jump in answer["jumps"]:
        game.play_move(jump)
    assert answer["solvable"] is True
    assert game.caption().endswith("perfect")


def lost_after_four_jumps():
    game = History(Solitaire())
    for move in ("d2-d4", "d5-d3", "f4-d4", "d3-d5"):
        game.play_move(move)
    return game.position


@pytest.mark.parametrize(
    ("position", "settings", "method"),
    [
        (None, {"board": "european37", "empty": "d4", "goal": "d4"}, "position class"),
        (None, {"board": HEXAGON37, "lattice": "hex"}, "position class"),
        (None, {"board": "triangle15", "empty": "b3", "goal": "b3"}, "exhaustion"),
        (".../.../......./o....../......./.../...", {}, "exhaustion"),
        (lost_after_four_jumps(), {}, "oracle"),
    ],
)
def test_impossible_comes_with_its_proof(position, settings, method):
    answer = solve(position, **settings)
    assert (answer["solvable"], answer["method"], answer["jumps"]) == (False, method, [])


def test_a_position_on_a_board_drawn_full():
    assert solve("oo.o", board="oooo", goal="any")["moves"] == ["a1-c1", "d1-b1"]


def test_a_spent_budget_is_unknown_and_never_impossible(command):
    status, out, _ = command("solve", "--board", "cross45", "--budget", 50, "--json")
    assert (status, json.loads(out)["solvable"]) == (0, None)
    assert command("solve", "--board", "cross45", "--budget", 50)[1].startswith("Unknown")
    assert solve(budget=1)["solvable"] is True  # the oracle needs no budget


def test_the_solver_wins_every_held_out_position():
    report = evaluate("solver", suite="heldout")
    assert (report["perfect"]["count"], report["blunders"]["count"]) == (1000, 0)
    assert {size: group["games"] for size, group in report["by_marbles"].items()} == dict.fromkeys(
        ("12", "16", "20", "24"), 250
    )


@pytest.mark.parametrize(
    "name", ["Solitaire45", "SolitaireHexagon", "SolitaireEuropean", "SolitaireTriangle"]
)
def test_the_solver_wins_on_the_other_boards(name):
    assert evaluate("solver", f"{name}-v0", games=2)["perfect"]["rate"] == 1
