import json

import numpy as np
import pytest
from draw_suites import draw_proven

from marblegym.agents.names import load_agent
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.training import evaluate
from marblegym.training.evaluation.fox_and_geese import SUITE_FILE, Won, convert, read_suite


@pytest.mark.slow
def test_the_suite_is_the_one_that_its_method_draws():
    assert draw_proven() == SUITE_FILE.read_text().partition("\n")[2]


def test_the_solver_converts_every_position_of_the_geese(command):
    report = json.loads(command("eval", "solver", "--suite", "proven", "--env", "Geese-v0", "--json")[1])
    geese = report["proven"]["geese"]
    assert {rounds: group["games"] for rounds, group in geese["by_rounds"].items()} == dict.fromkeys(
        ["5", "10", "20", "35"], 250
    )
    assert (geese["converted"]["rate"], geese["kept_proof"]["rate"], geese["gave_up"]) == (1, 1, [])
    assert geese["mean_rounds_wasted"] <= 0


@pytest.mark.slow
def test_the_solver_converts_every_position_of_the_fox(command):
    fox = evaluate("solver", "Fox-v0", suite="proven")["proven"]["fox"]
    assert (fox["games"], fox["converted"]["rate"], fox["kept_proof"]["rate"]) == (250, 1, 1)
    assert "gave up the proof" in command("eval", "pretrained:fox", "--suite", "proven")[1]


@pytest.mark.slow
def test_wasted_rounds_and_the_move_that_gave_up_the_proof():
    rules = FoxAndGeese(max_cycles=6)
    won = read_suite(rules, "geese")
    report, played = convert(
        load_agent("alphabeta:2"), rules, "geese", Won(won.games[:12], won.rounds[:12]), 0
    )
    converted = rules.winners(played.finals) == 0
    assert 0 < converted.sum() == report["converted"]["count"] < 12
    lengths = np.array([played.game(row).sides().count("geese") for row in range(12)])
    assert report["mean_rounds_wasted"] == round((lengths[converted] - 5).mean(), 2)
    assert {move["game"] - 1 for move in report["gave_up"]} >= set(np.flatnonzero(~converted))
    for move in report["gave_up"]:
        assert (
            rules.notation.move_names[played.actions[move["game"] - 1][2 * move["round"] - 2]] == move["move"]
        )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"opponent": "random"}, "fixes the positions and the opponent"),
        ({"options": {"huffing": False}}, "played with huffing True"),
        ({"env": "Solitaire-v0"}, "is for Fox and Geese"),
        ({"suite": "prove"}, "did you mean 'proven'"),
    ],
)
def test_the_suite_is_fixed(settings, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate("random", **{"suite": "proven", **settings})
