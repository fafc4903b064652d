import json

import numpy as np
import pytest

from marblegym.agents import Oracle
from marblegym.envs import UsageError, load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.training import dataset, load_suite
from marblegym.training.exports.datasets import _splits


@pytest.mark.parametrize(
    ("env", "count"), [("FoxAndHounds-v0", 3000), ("Solitaire-v0", 3000), ("FoxAndGeese13-v0", 20)]
)
def test_the_labels_are_the_oracles_and_no_image_comes_twice(env, count, tmp_path):
    report, game = dataset(env, count, tmp_path / "data.npz"), load_game(env)
    data, oracle = np.load(tmp_path / "data.npz"), Oracle(game)
    states = game.parse(data["position"].tolist())
    assert len(np.unique(states.keys(symmetric=True))) == count == sum(report["splits"].values())
    assert (data["version"], data["env"]) == (1, f"marblegym/{env}")
    for name, wanted in {
        "observation": states.observe(),
        "mask": states.masks(),
        "value": oracle.values(states),
        "distance": oracle.distances(states),
        "action_values": oracle.action_values(states),
    }.items():
        np.testing.assert_array_equal(data[name], wanted)
    best = (data["action_values"] >= data["value"][:, None]).sum(axis=1) / data["mask"].sum(axis=1)
    assert ((best == 1) == (data["difficulty"] == "trivial")).all()
    assert ((best < 0.25) == (data["difficulty"] == "hard")).all()
    assert min(report["difficulties"].values()) > count // 40


def test_json_lines_are_strict_and_the_splits_hold_across_seeds(command, tmp_path):
    def rows(name, seed):
        flags = "--positions", 500, "--seed", seed, "--difficulty", "easy", "--option", "variant=hounds6"
        assert command("dataset", "FoxGame-v0", "--out", tmp_path / name, *flags)[0] == 0
        return [
            json.loads(line, parse_constant=pytest.fail)
            for line in (tmp_path / name).read_text().splitlines()
        ]

    first, again, other = rows("a.jsonl", 0), rows("b.jsonl", 0), rows("c.jsonl", 1)
    assert first == again != other
    assert {row["difficulty"] for row in first} == {"easy"}
    splits = {row["position"]: row["split"] for row in first}
    shared = [row for row in other if row["position"] in splits]
    assert shared and all(splits[row["position"]] == row["split"] for row in shared)


@pytest.mark.parametrize("name", ["heldout", "unreachable", "proven"])
def test_the_suites_are_only_for_testing(name):
    assert (_splits(*unwrap(load_suite(name).states.transformed(1))) == 2).all()


@pytest.mark.parametrize(
    ("env", "out", "cause"),
    [
        ("SolitaireTriangle-v0", "a.npz", "found only 1,"),
        ("Asalto-v0", "a.npz", "too large"),
        ("Solitaire-v0", "a.csv", "must end"),
    ],
)
def test_what_cannot_be_done_writes_nothing(env, out, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        dataset(env, 5000, tmp_path / out)
    assert not list(tmp_path.iterdir())
