"""A class hands in its agents, and some of them are broken."""

import csv
import json
import multiprocessing
import os
import signal

import onnx
import pytest
from helpers import first_legal

from marblegym.agents import load
from marblegym.agents.entrants import Loader
from marblegym.agents.names import load_actor
from marblegym.cli import main
from marblegym.training import BrokenAgentWarning, evaluate, tournament

ACT = "import os, sys, time\ndef act(seen, masks):\n    {}\n    return masks.argmax(axis=1)\n"
SOUND = {
    "Ada Lovelace.py": ACT.format("print('thinking')"),
    "random.py": "from marblegym.agents import Agent\n"
    "class Mine(Agent):\n"
    "    def act(self, states):\n"
    "        return (self.generator.random(states.masks().shape) * states.masks()).argmax(axis=1)\n",
}
BROKEN = {
    "hangs.py": (ACT.format("while True: pass"), "took more than 0.5 seconds for a move"),
    "tires.py": (
        ACT.format("act.calls = n = vars(act).get('calls', 0) + 1; n > 6 and os._exit(3)"),
        "status 3",
    ),
    "exits.py": (ACT.format("sys.exit(1)"), "never made a legal move: SystemExit"),
    "silent.py": (ACT.format("return None"), "never made a legal move"),
    "imports.py": ("import a_library_that_is_missing", "No module named 'a_library_that_is_missing'"),
    "aborts.py": ("import os; os._exit(4)", "status 4"),
    "empty.py": ("", "must define a function `act`"),
    "damaged.onnx": ("not a model", "damaged.onnx"),
    "unfinished/policy.json": ("{", "policy.json"),
}
SETTINGS = ["--games", 4, "--env", "FoxAndHounds-v0", "--trust", "--move-seconds", 0.5]


def hand_in(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = hand_in(tmp_path_factory.mktemp("class"), SOUND | {name: own[0] for name, own in BROKEN.items()})
    out = tmp_path_factory.mktemp("out")
    status = main(list(map(str, ["tournament", folder, "greedy", *SETTINGS, "--out", out])))
    return folder, out, status, json.loads((out / "tournament.json").read_text())


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_entrant_forfeits_and_is_named_with_the_cause(results, name):
    folder, out, status, report = results
    agent = str(folder / name.partition("/")[0])
    (failure,) = (own for own in report["failures"] if own["agent"] == agent)
    assert BROKEN[name][1] in failure["cause"]
    assert (status, failure["forfeits"]) == (1, failure["games"])
    rows = {row["agent"]: row for row in csv.DictReader((out / "ratings.csv").read_text().splitlines())}
    assert (rows[agent]["elo"], rows[agent]["failure"]) == ("", failure["cause"])


def test_the_others_are_rated_as_if_they_were_alone_and_in_one_process(results):
    folder, _, _, report = results
    alone = tournament([*(folder / name for name in SOUND), "greedy"], 4, env="FoxAndHounds-v0")
    assert (report["ratings"], report["series"]) == (alone["ratings"], alone["series"])


def test_a_process_that_ends_between_two_games_only_forfeits():
    agent = Loader(move_seconds=5).one(lambda seen, masks: masks.argmax(axis=1))
    os.kill(agent._process._child.pid, signal.SIGKILL)
    with pytest.warns(BrokenAgentWarning, match="ended with the status -9"):
        assert len(tournament(["greedy", "random", agent], 2)["ratings"]) == 2


def test_the_code_in_a_folder_needs_trust_and_a_wrong_name_stops_all(command, tmp_path):
    folder = hand_in(tmp_path, {"a.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    assert "add --trust" in command("tournament", folder, "greedy", "random")[2]
    assert "did you mean 'greedy'" in command("tournament", folder, "gredy", "random", "--trust")[2]
    assert not (tmp_path / "ran").exists()


def test_classes_of_one_name_are_told_apart(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(hand_in(tmp_path, dict.fromkeys(("ann.py", "bob.py"), SOUND["random.py"])))
    assert set(tournament(["ann:Mine", "bob:Mine"], 2)["cross_table"]) == {"ann:Mine", "bob:Mine"}


def test_one_that_never_moves_is_left_out_in_this_process_too():
    with pytest.warns(BrokenAgentWarning, match="never made a legal move"):
        report = tournament(["greedy", "random", lambda seen, masks: 1 / 0], 2)
    assert report["ratings"] == tournament(["greedy", "random"], 2)["ratings"]


@pytest.mark.slow
def test_the_limit_is_for_one_position_and_not_for_a_batch(tmp_path):
    slow = hand_in(tmp_path, {"slow.py": ACT.format("time.sleep(0.05 * len(masks))")}) / "slow.py"
    task = {"env": "SolitaireRandom-v0", "games": 30, "options": {"marbles": 3}}
    report = evaluate(slow, move_seconds=1, **task)
    assert (report["failures"], report["perfect"]) == ([], evaluate(first_legal, **task)["perfect"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["eval {} --games 2", "match {} greedy", "benchmark {} --quick --skip exploit --workers 1"]
)
def test_the_other_commands_stop_an_onnx_file_that_never_answers(command, tmp_path, line):
    endless = """
        <ir_version: 8, opset_import: ["": 17]>
        endless (float[N, 65] observations) => (float[N, 98] logits) {
            shape = Constant <value = int64[2] {65, 98}> ()
            weights = ConstantOfShape (shape)
            first = MatMul (observations, weights)
            trips = Constant <value = int64 {1000000000000}> ()
            logits = Loop (trips, , first) <body = step (int64 i, bool on, float[N, 98] x)
                    => (bool still, float[N, 98] y) {
                still = Identity (on)
                y = Neg (x)
            }>
        }
    """
    onnx.save(onnx.parser.parse_model(endless), tmp_path / "endless.onnx")
    words = line.format(tmp_path / "endless.onnx").split()
    status, _, errors = command(*words, "--env", "FoxAndHounds-v0", "--move-seconds", 0.3)
    assert (status, "took more than 0.3 seconds" in errors) == (2, True), errors


@pytest.mark.slow
def test_an_agent_that_hangs_at_import_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("marblegym.agents.isolated.START_SECONDS", 1)
    before = set(multiprocessing.active_children())
    with pytest.raises(ValueError, match="took more than 1 seconds to load"):
        evaluate(hand_in(tmp_path, {"a.py": "while True: pass"}) / "a.py", move_seconds=1)
    assert set(multiprocessing.active_children()) <= before


def test_eval_judges_each_agent_of_a_folder(command, tmp_path):
    folder = hand_in(tmp_path, SOUND | {"empty.py": ""})
    status, out, errors = command("eval", folder, *SETTINGS[:-1], "inf", "--json")
    assert [report["agent"] for report in json.loads(out)] == [str(folder / name) for name in SOUND]
    assert (status, "empty.py is not judged" in errors) == (1, True)


def test_a_file_may_not_name_a_python_file_without_trust(tmp_path):
    agent = hand_in(tmp_path, SOUND) / "random.py"
    assert load(agent).name == str(agent)
    with pytest.raises(ValueError, match="--trust"):
        load_actor(str(agent), imports=False)
