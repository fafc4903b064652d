import json
import re
import shutil

import numpy as np
import pytest
from helpers import ROOT

from marblegym.agents import Oracle
from marblegym.agents.core import retrograde, solver
from marblegym.envs import UsageError, load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.training import dataset, load_suite
from marblegym.training.exports.datasets import _splits

CASES = ROOT / "tests/cases"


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


def read_lines(path):
    return [json.loads(line, parse_constant=pytest.fail) for line in path.read_text().splitlines()]


def assert_labels_are_the_oracles(rows, game, missing_value=-2, missing_distance=-1):
    states, oracle = game.parse([row["position"] for row in rows]), Oracle(game)
    for name, wanted in {
        "observation": states.observe(),
        "mask": states.masks(),
        "value": oracle.values(states),
        "distance": np.nan_to_num(oracle.distances(states), nan=missing_distance),
        "action_values": np.nan_to_num(oracle.action_values(states), nan=missing_value),
    }.items():
        np.testing.assert_array_equal(np.array([row[name] for row in rows], float), wanted)


def test_json_lines_have_a_file_for_each_split_and_no_null(tmp_path):
    report = dataset("SolitaireTriangle-v0", 300, tmp_path / "data")
    files = {path.name: path for path in tmp_path.rglob("*")}
    assert files.keys() == {"data", "train.jsonl", "validation.jsonl", "test.jsonl"}
    for split, count in report["splits"].items():
        assert "null" not in files[f"{split}.jsonl"].read_text()
        rows = read_lines(files[f"{split}.jsonl"])
        assert [(row["version"], row["split"]) for row in rows] == [(3, split)] * count
        assert_labels_are_the_oracles(rows, load_game("SolitaireTriangle-v0"))


def test_json_lines_have_the_prompt_and_the_moves_by_name(tmp_path):
    dataset("FoxGame-v0", 100, tmp_path / "data", options={"variant": "hare"})
    rows, game = read_lines(tmp_path / "data/train.jsonl"), load_game("FoxGame-v0", variant="hare")
    states = game.parse([row["position"] for row in rows])
    assert [row["prompt"] for row in rows] == states.prompts()
    for row, values in zip(rows, Oracle(game).action_values(states), strict=True):
        legal = np.flatnonzero(~np.isnan(values))
        assert row["moves"] == [game.format_move(action) for action in legal]
        assert row["move_values"] == values[legal].tolist()


def test_all_of_a_small_games_positions(command, tmp_path):
    flags = "--positions", "all", "--option", "variant=hare", "--out", tmp_path / "all.npz"
    assert command("dataset", "FoxGame-v0", *flags)[0] == 0
    game = load_game("FoxGame-v0", variant="hare")
    states, reached = game.start(), set()
    while len(states):
        keys, rows = np.unique(states.keys(symmetric=True), return_index=True)
        states = states[rows[[key not in reached for key in keys]]]
        states = states[~states.finished]
        reached |= set(states.keys(symmetric=True))
        states = states.expand()[2]
    written = game.parse(np.load(tmp_path / "all.npz")["position"].tolist())
    assert sorted(written.keys(symmetric=True)) == sorted(reached)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ("FoxAndHounds-v0", "more than 1,000 positions"),
        ("FoxAndGeese-v0", "more than 1,000 positions"),
        ("SolitaireRandom-v0", "draws its starts"),
    ],
)
def test_all_is_refused_where_it_would_not_be_all(env, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("marblegym.training.exports.datasets.MAX_POSITIONS", 1000)
    with pytest.raises(UsageError, match=cause):
        dataset(env, "all", tmp_path / "all.npz")


def test_the_splits_hold_across_seeds(command, tmp_path):
    def rows(name, seed):
        flags = "--positions", 500, "--seed", seed, "--difficulty", "easy", "--option", "variant=hounds6"
        assert command("dataset", "FoxGame-v0", "--out", tmp_path / name, *flags)[0] == 0
        return [row for path in sorted((tmp_path / name).iterdir()) for row in read_lines(path)]

    first, again, other = rows("a", 0), rows("b-v1.2", 0), rows("c", 1)
    assert first == again != other
    assert {row["difficulty"] for row in first} == {"easy"}
    splits = {row["position"]: row["split"] for row in first}
    shared = [row for row in other if row["position"] in splits]
    assert shared and all(splits[row["position"]] == row["split"] for row in shared)


def test_files_of_version_1_still_hold_positions_with_their_labels():
    with np.load(CASES / "hounds-v1.npz") as data:
        game = load_game(str(data["env"]), **json.loads(str(data["rules"])))
        columns = {name: column for name, column in data.items() if column.ndim}
    stored = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    for rows in (stored, read_lines(CASES / "hounds-v1.jsonl")):
        assert_labels_are_the_oracles(rows, game, np.nan, np.nan)


@pytest.fixture(scope="module")
def hugging_face(tmp_path_factory):
    """The library reads these settings when it is imported. Online, it would report each load."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hugging-face")))
        import datasets

        assert datasets.config.HF_HUB_OFFLINE
        yield datasets


def run_the_manuals_block(about):
    blocks = re.findall(r"(?ms)^```py\n(.*?)^```", (ROOT / "docs/oracle.md").read_text())
    (code,) = (block for block in blocks if about in block)
    exec(code, names := {})
    return names["data"]


@pytest.mark.libraries
@pytest.mark.parametrize(("env", "count"), [("FoxAndHounds-v0", 5000), ("SolitaireTriangle-v0", 2)])
@pytest.mark.usefixtures("hugging_face")
def test_hugging_face_loads_every_label_into_its_split(env, count, tmp_path, monkeypatch):
    """Two positions leave a split empty."""
    monkeypatch.chdir(tmp_path)
    report = dataset(env, count, "solitaire")
    data = run_the_manuals_block("load_dataset")
    assert data.num_rows == {split: rows for split, rows in report["splits"].items() if rows}
    for split, rows in data.items():
        assert set(rows["split"]) == {split}
        assert_labels_are_the_oracles(rows.to_list(), load_game(env))


@pytest.mark.libraries
@pytest.mark.usefixtures("hugging_face")
def test_hugging_face_loads_version_1_as_the_manual_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = read_lines(shutil.copy(CASES / "hounds-v1.jsonl", tmp_path / "old.jsonl"))
    data = run_the_manuals_block("from_list")
    assert {split: part.to_list() for split, part in data.items()} == {
        split: [row for row in rows if row["split"] == split] for split in {row["split"] for row in rows}
    }


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MARBLEGYM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(retrograde, "_found", {})
    return tmp_path / "cache"


def test_a_large_table_is_not_built_unasked(empty_cache, command, tmp_path):
    flags = "--positions", 40, "--option", "goal=d1", "--out", tmp_path / "data.npz"
    status, _, errors = command("dataset", "Solitaire-v0", *flags)
    assert status == 2
    assert f"(large_table=True) tries it, with a table of up to 1.5 GB in {empty_cache}" in errors
    assert not list(tmp_path.glob("*.npz")) + list(empty_cache.glob("*.bin"))


def test_a_large_table_says_its_size_before_it_is_built(empty_cache, command, tmp_path, monkeypatch, caplog):
    """Here `hounds8` counts as large."""
    for module in (retrograde, solver):
        monkeypatch.setattr(module, "QUICK_POSITIONS", 100_000)
    solve = retrograde.solve_reachable

    def solve_once_announced(rules, roots, limit, known, report):
        report(0)
        assert re.search(rf"It will take \d+ MB to 1.5 GB in {re.escape(str(empty_cache))}", caplog.text)
        return solve(rules, roots, limit, known, report)

    monkeypatch.setattr(retrograde, "solve_reachable", solve_once_announced)
    arguments = "dataset", "FoxAndHounds-v0", "--positions", 40, "--out"
    assert command(*arguments, tmp_path / "a.npz")[0] == 2
    assert command(*arguments, tmp_path / "b.npz", "--large-table")[0] == 0
    assert caplog.text.count("It will take") == 1
    retrograde._found.clear()
    assert command(*arguments, tmp_path / "c.npz")[0] == 0  # the table is in the cache now


@pytest.mark.parametrize("name", ["heldout", "unreachable", "proven"])
def test_the_suites_are_only_for_testing(name):
    assert (_splits(*unwrap(load_suite(name).states.transformed(1))) == 2).all()


@pytest.mark.parametrize(
    ("env", "out", "cause"),
    [
        ("SolitaireTriangle-v0", "a.npz", "found only 1,"),
        ("Asalto-v0", "a.npz", "too large"),
        ("Solitaire-v0", "a.csv", "name a .npz file, or a folder"),
        ("Solitaire-v0", "a.jsonl", "a .jsonl file for each split"),
    ],
)
def test_what_cannot_be_done_writes_nothing(env, out, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        dataset(env, 5000, tmp_path / out)
    assert not list(tmp_path.iterdir())
