import json

import numpy as np
import pytest
from helpers import QUICK
from PIL import Image

import marblegym
from marblegym.training import benchmark, evaluate, exploit, match, sweep, tournament
from marblegym.training.evaluation.benchmark_files import markdown

PAIR = "pretrained:fox-v2+pretrained:geese-v1"


def test_every_report_says_how_to_repeat_it():
    options = {"huffing": False}
    for report in (
        evaluate("greedy", opponent="random", games=2, options=options),
        exploit("greedy", options=options),
        match("greedy", "random", options=options),
        tournament(["greedy", "random"], 2, options=options),
        benchmark("greedy", "Fox-v0", quick=True, options=options)["entries"][0],
    ):
        assert (report["marblegym"], report["rules"]["huffing"]) == (marblegym.__version__, False)
        assert "-v" in report["protocol"]


def test_a_sweep_gets_intervals_across_its_seeds(tmp_path, command):
    sweep("fox", tmp_path / "sweep", [0, 1, 2], overrides=QUICK | {"evaluation.games": 2}, progress=False)
    arguments = (
        "benchmark",
        tmp_path / "sweep",
        "greedy",
        "--env",
        "Fox-v0",
        "--quick",
        "--out",
        tmp_path / "out",
    )
    status, text, _ = command(*arguments, "--workers", 1)
    report = json.loads((tmp_path / "out/benchmark.json").read_text())
    trained, baseline = report["entries"]
    values = [run["figures"]["fox"]["greedy"]["value"] for run in trained["runs"]]
    high = np.mean(values) + 4.303 * np.std(values, ddof=1) / 3**0.5
    assert high - 1e-4 <= trained["figures"]["fox"]["greedy"]["interval"][1] < high + 0.1
    assert [run["training_seed"] for run in trained["runs"]] == [0, 1, 2]
    alone = evaluate("greedy", "Fox-v0", opponent="alphabeta:2", games=40)["sides"]["fox"]["wins"]
    assert baseline["figures"]["fox"]["alphabeta:2"]["interval"] == alone["interval"]
    assert (status, text.strip()) == (0, (tmp_path / "out/benchmark.md").read_text().strip())
    assert "3 beaten" in text
    assert Image.open(tmp_path / "out/benchmark.png").width > 500
    assert "benchmark.json exists already" in command(*arguments)[2]


def test_solitaire_and_a_name_that_stays_text():
    def agent(observations, masks):
        return masks.argmax(axis=1)

    agent.__name__ = "a|b <i>\x1b"
    report = benchmark(agent, skip=["exploit"])
    assert list(report["entries"][0]["figures"]["solitaire"]) == ["start", "unreachable", "heldout"]
    assert r"| a\|b \<i\>" in markdown(report)
    assert "of 2,000†" in markdown(report)
    assert "without exploit" in markdown(report)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"skip": ["ladders"]}, "did you mean 'ladder'"),
        ({"env": "SolitaireRandom-v0"}, "the protocol chooses the starts"),
        ({"env": "Solitaire-v0"}, "plays games for two"),
        ({"skip": ["ladder", "exploit"], "quick": True}, "nothing to measure"),
    ],
)
def test_mistakes_name_the_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        benchmark("alphabeta:1", **settings)
