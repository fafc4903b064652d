import json

import numpy as np
import pytest
from helpers import QUICK
from PIL import Image

import marblegym
from marblegym.agents.names import load
from marblegym.envs.support.blocks import as_markdown
from marblegym.training import benchmark, evaluate, exploit, match, sweep, tournament
from marblegym.training.evaluation.benchmark_report import across_seeds, describe_benchmark, plot_benchmark
from marblegym.training.evaluation.evaluate import play_evaluation
from marblegym.training.evaluation.statistics import difference_interval, rate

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


@pytest.mark.slow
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
    assert (tmp_path / "out/benchmark.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (tmp_path / "out/benchmark.svg").read_text()
    assert Image.open(tmp_path / "out/benchmark.png").width > 500
    assert "benchmark.json exists already" in command(*arguments)[2]


def test_solitaire_and_a_name_that_stays_text():
    def agent(observations, masks):
        return masks.argmax(axis=1)

    agent.__name__ = "a|b <i>\x1b"
    report = benchmark(agent, skip=["exploit"])
    assert list(report["entries"][0]["figures"]["solitaire"]) == [
        "start",
        "unreachable",
        "heldout",
        "accuracy",
        "converted",
    ]
    markdown = as_markdown(describe_benchmark(report))
    assert r"| a\|b \<i\>" in markdown
    assert all(part in markdown for part in ("unreachable (2,000)", ")†", "not counted", "without exploit"))
    assert "a|b &lt;i&gt;" in report._repr_html_()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"skip": ["ladders"]}, "did you mean 'ladder'"),
        ({"env": "SolitaireRandom-v0"}, "the protocol chooses the starts"),
        ({"move_seconds": 0}, "move_seconds must be"),
        ({"env": "Solitaire-v0"}, "plays games for two"),
        ({"skip": ["ladder", "exploit"], "quick": True}, "nothing to measure"),
    ],
)
def test_mistakes_name_the_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        benchmark("alphabeta:1", **settings)


def test_a_baseline_joins_only_the_game_and_side_that_were_asked_about():
    report = benchmark(["pretrained:fox", "greedy"], quick=True, skip=["exploit"])
    assert [(entry["name"], list(entry["figures"])) for entry in report["entries"]] == [
        ("pretrained:fox", ["fox"]),
        ("greedy", ["fox"]),
    ]


def test_a_column_covers_the_same_positions_in_every_row():
    report = benchmark(["pretrained:solitaire", "solver", "greedy"], skip=["start"])
    learnt, solver, greedy = (entry["figures"]["solitaire"]["heldout"] for entry in report["entries"])
    alone = evaluate("pretrained:solitaire", suite="heldout")["never_met"]
    assert learnt["games"] == solver["games"] == greedy["games"] == alone["games"] < 1000
    assert (learnt["value"], solver["value"]) == (alone["won"]["rate"], 1)
    met = load("pretrained:solitaire").met("heldout")
    played = play_evaluation([load("greedy")], None, None, 0, "heldout", None, None)[1][0]
    assert greedy["value"] == round(np.delete(played.points("player") == 1, list(met)).mean(), 4)


def test_any_agents_are_the_seeds_of_a_method_and_methods_are_compared(command, tmp_path):
    for number in range(3):
        (tmp_path / f"{number}.py").write_text(
            f"def act(seen, masks):\n    return (masks.cumsum(axis=1) <= {number}).sum(axis=1) "
            "* (masks.sum(axis=1) > 3) + masks.argmax(axis=1) * (masks.sum(axis=1) <= 3)\n"
        )
    words = tmp_path, "--group", "searches=alphabeta:3, alphabeta:4", "--env", "Geese-v0", "--quick"
    words += "--skip", "exploit", "--workers", 1, "--move-seconds", "inf", "--trust"
    report = json.loads(command("benchmark", *words, "--json")[1])
    searches, files = report["entries"]
    assert [(e["name"], len(e["runs"])) for e in (searches, files)] == [("searches", 2), (str(tmp_path), 3)]
    gap, means = (
        report["differences"][0],
        [e["figures"]["geese"]["greedy"]["value"] for e in (files, searches)],
    )
    assert (gap["reference"], gap["value"]) == ("searches", pytest.approx(means[0] - means[1]))
    assert gap["interval"][0] < gap["value"] < gap["interval"][1] < 0
    assert "Points above searches" in as_markdown(describe_benchmark(report))


def test_the_seeds_of_a_method_play_one_game():
    with pytest.raises(ValueError, match="must play one game and side"):
        benchmark({"mixed": ["pretrained:fox", "pretrained:solitaire"]}, quick=True)


@pytest.mark.parametrize(("seeds", "spread"), [(1, 0), (3, 0), (3, 0.08)])
def test_the_interval_of_a_difference_covers_it(seeds, spread):
    generator, covered = np.random.default_rng(0), []

    def method(mean):
        shares = [rate(generator.random(200) < own) for own in generator.normal(mean, spread, seeds)]
        return across_seeds([{"value": s["rate"], "interval": s["interval"], "games": 200} for s in shares])

    for _ in range(400):
        low, high = difference_interval(method(0.7), method(0.4))
        covered.append(low <= 0.3 <= high)
    assert 0.93 <= np.mean(covered) <= (0.97 if seeds == 1 else 1)


def test_the_plot_names_each_bar_and_has_only_the_agents_that_were_measured():
    policies = {"geese": "pretrained:geese-taught", "fox": "pretrained:fox"}
    report = benchmark(["random", *policies.values()], quick=True, skip=["exploit"])
    figures = {entry["name"]: entry["figures"] for entry in report["entries"]}
    axes = plot_benchmark("", report["entries"])
    assert [axis.get_title("left") for axis in axes] == ["greedy", "alphabeta:2"] * 2
    for side, axis in [("geese", axes[0]), ("fox", axes[2])]:
        names = [label.get_text() for label in axis.get_yticklabels()]
        assert names == [policies[side], "random"]  # the best first
        bars = axis.patches[1::2]  # each lies on a track
        assert [bar.get_width() for bar in bars] == [figures[name][side]["greedy"]["value"] for name in names]


def test_a_report_with_only_verdicts_is_saved(tmp_path):
    benchmark("random", "Geese-v0", quick=True, skip=["ladder"], out=tmp_path)
    assert "beaten" in (tmp_path / "benchmark.md").read_text()
    assert Image.open(tmp_path / "benchmark.png").width > 500
