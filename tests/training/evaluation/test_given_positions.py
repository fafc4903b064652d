import json

import pytest
from helpers import ROOT

from marblegym.envs import UsageError, load_game
from marblegym.training import dataset, evaluate, load_suite


@pytest.mark.parametrize("name", ["data.npz", "data", "data/test.jsonl"])
@pytest.mark.parametrize("env", ["FoxAndHounds-v0", "SolitaireTriangle-v0"])
def test_eval_plays_our_data_sets(env, name, tmp_path):
    written = dataset(env, 60, tmp_path / name.partition("/")[0])
    rows = written["splits"]["test"] if "/" in name else 60
    report = evaluate("solver", None if name == "data.npz" else env, positions=tmp_path / name)
    assert report["games"] == rows * len(load_game(env).players)


@pytest.mark.parametrize("name", ["hounds.npz", "hounds.jsonl"])
def test_eval_plays_the_data_sets_of_version_1(name):
    folder = ROOT / "tests/released/6045d2f"
    values = [json.loads(line) for line in (folder / "hounds.jsonl").read_text().splitlines()]
    wins = sum((row["value"] > 0) == ("geese" in row["position"]) for row in values)
    options = {"variant": "hounds4"}
    report = evaluate("solver", "FoxGame-v0", opponent="solver", positions=folder / name, options=options)
    hounds = report["sides"]["geese"]
    assert (hounds["games"], hounds["wins"]["count"], hounds["wins"]["interval"]) == (20, wins, None)


def test_eval_plays_a_list_of_positions_for_two(command, tmp_path):
    positions = load_suite("proven").states[:3].positions
    (tmp_path / "mine.txt").write_text("\n".join(positions))
    status, text, _ = command(
        "eval", "greedy", "--env", "Geese-v0", "--positions", tmp_path / "mine.txt", "--json"
    )
    assert (status, json.loads(text)["sides"]["geese"]["games"]) == (0, 3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", "no zip", "not one of our data sets"),
        ("a.jsonl", '{"version": 9, "position": ""}', "line 1: version: this is format version 9"),
        ("a.jsonl", '{"version": 3, "position": "GG/../../.F fox"}', "line 1: .* name that env"),
        ("a.jsonl", "\n", "holds no positions"),
    ],
)
def test_a_bad_data_set_is_refused_with_its_place(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(UsageError, match=cause):
        evaluate("random", "FoxAndHounds-v0", positions=tmp_path / name)
