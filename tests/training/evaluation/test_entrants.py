"""A class hands in its agents, and some of them are broken."""

import contextlib
import csv
import json
import os
import signal
import subprocess
import sys
import time
import warnings

import onnx
import psutil
import pytest
from helpers import first_legal

from marblegym.agents import Agent, load
from marblegym.agents.entrants import Loader
from marblegym.agents.names import load_agent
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
NOTE_ID = """import os, pathlib, subprocess, sys, time
def note(process_id):
    pathlib.Path(__file__).with_name(f"{process_id}.pid").touch()
note(os.getpid())
"""
# One child leaves the process group, and another is orphaned too.
HAS_CHILDREN = """
NAP = [sys.executable, "-c", "import time; time.sleep(600)"]
note(subprocess.Popen(NAP).pid)
note(subprocess.Popen(NAP, start_new_session=True).pid)
if sys.platform == "linux":
    START = f"import subprocess as s; print(s.Popen({NAP}, stdout=s.DEVNULL, start_new_session=True).pid)"
    note(int(subprocess.check_output([sys.executable, "-c", START])))
"""
FAMILY = 3 + (sys.platform == "linux")


def wait_for(condition, seconds):
    for _ in range(seconds * 20):
        if condition():
            return
        time.sleep(0.05)


def survivors(folder, count):
    """Of the processes that were noted there, those that do not end. They are killed."""
    noted = [int(path.stem) for path in folder.glob("*.pid")]
    assert len(noted) == count

    def living():
        found = []
        for number in noted:
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(number).status() != psutil.STATUS_ZOMBIE:
                    found.append(number)
        return found

    wait_for(lambda: not living(), 15)
    left = living()
    for number in left:
        psutil.Process(number).kill()
    return left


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


@pytest.mark.slow
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_entrant_forfeits_and_is_named_with_the_cause(results, name):
    folder, out, status, report = results
    agent = str(folder / name.partition("/")[0])
    (failure,) = (own for own in report["failures"] if own["agent"] == agent)
    assert BROKEN[name][1] in failure["cause"]
    assert (status, failure["forfeits"]) == (1, failure["games"])
    rows = {row["agent"]: row for row in csv.DictReader((out / "ratings.csv").read_text().splitlines())}
    assert (rows[agent]["elo"], rows[agent]["failure"]) == ("", failure["cause"])


@pytest.mark.slow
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
    monkeypatch.setattr("marblegym.agents.entrants.START_SECONDS", 1)
    with pytest.raises(ValueError, match="took more than 1 seconds to load"):
        evaluate(hand_in(tmp_path, {"a.py": NOTE_ID + "while True: pass"}) / "a.py", move_seconds=1)
    assert survivors(tmp_path, 1) == []


@pytest.mark.slow
def test_a_slow_agent_plays_the_same_games_under_any_limit(monkeypatch):
    monkeypatch.setattr("marblegym.agents.entrants.PATIENCE_SECONDS", 0.1, raising=False)

    class Dreamer(Agent):
        def __init__(self, nap):
            self.nap = nap

        def act(self, states):
            time.sleep(self.nap * len(states))
            return (self.generator.random(states.masks().shape) * states.masks()).argmax(axis=1)

    task = {"env": "SolitaireRandom-v0", "games": 60, "options": {"marbles": 6}}
    assert evaluate(Dreamer(0.02), move_seconds=0.5, **task) == evaluate(Dreamer(0), **task)


@pytest.mark.slow
def test_a_hang_in_a_large_batch_is_found_long_before_the_batchs_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr("marblegym.agents.entrants.PATIENCE_SECONDS", 0.1)
    agent = hand_in(tmp_path, {"a.py": NOTE_ID + ACT.format("time.sleep(10**6)")}) / "a.py"
    with pytest.raises(ValueError, match=r"took more than 0\.5 seconds for a move"):
        evaluate(agent, "Solitaire-v0", games=20_000, move_seconds=0.5)
    assert survivors(tmp_path, 2) == []


@pytest.mark.slow
def test_in_its_own_process_too_an_agent_gets_one_try(tmp_path):
    slips = "act.calls = vars(act).get('calls', 0) + 1\n    if act.calls == 2: return masks.argmin(axis=1)"
    agent = hand_in(tmp_path, {"a.py": ACT.format(slips)}) / "a.py"
    with pytest.warns(BrokenAgentWarning, match="forfeited 100 of its 100 games.* is illegal"):
        evaluate(agent, "Solitaire-v0", games=100, move_seconds=5)


@pytest.mark.slow
def test_a_crash_is_not_forgiven_by_a_new_process(tmp_path):
    crashes = "len(masks) > 1 and os._exit(3)"
    agent = hand_in(tmp_path, {"a.py": ACT.format(crashes)}) / "a.py"
    with pytest.raises(ValueError, match="ended with the status 3"):
        evaluate(agent, "Solitaire-v0", games=4, move_seconds=5)


@pytest.mark.slow
@pytest.mark.parametrize("compiles", [10**9, 1], ids=["in one move", "in every move"])
def test_an_agent_that_keeps_compiling_runs_out_of_time(tmp_path, compiles):
    busy = f"import numba\n    for _ in range({compiles}): numba.njit(lambda: 1)(); time.sleep(0.5)"
    agent = Loader(move_seconds=0.1).one(hand_in(tmp_path, {"a.py": ACT.format(busy)}) / "a.py")
    agent._process._compile_seconds = 3
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            evaluate(agent, "Solitaire-v0", games=1)
            told = str(caught[-1].message)
        except ValueError as error:
            told = str(error)
    assert "took more than 0.1 seconds for a move" in told


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["time.sleep(600)", "os._exit(1)"])
def test_an_entrants_children_end_with_it(tmp_path, ending):
    agent = hand_in(tmp_path, {"a.py": NOTE_ID + HAS_CHILDREN + ACT.format(ending)}) / "a.py"
    with pytest.raises(ValueError, match="never made a legal move"):
        evaluate(agent, "Solitaire-v0", games=1, move_seconds=0.5)
    assert survivors(tmp_path, FAMILY) == []


@pytest.mark.slow
def test_an_entrant_in_compiled_code_ends_when_its_parent_is_killed(tmp_path):
    spins = """
import numba
@numba.njit("int64(int64)")
def spin(number):
    while number:
        number = number * 3 % 7
    return number
def act(seen):
    pathlib.Path(__file__).with_name("spinning").touch()
    spin(1)
"""
    agent = hand_in(tmp_path, {"a.py": NOTE_ID + HAS_CHILDREN + spins}) / "a.py"
    words = ["eval", agent, "--env", "Solitaire-v0", "--games", "1", "--move-seconds", "600"]
    with subprocess.Popen([sys.executable, "-m", "marblegym", *words]) as parent:
        wait_for((tmp_path / "spinning").exists, 120)
        parent.kill()
    assert survivors(tmp_path, FAMILY) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hoards.py", "delegates.py"])
def test_an_entrant_that_takes_too_much_memory_forfeits(tmp_path, monkeypatch, name):
    monkeypatch.setenv("MARBLEGYM_AGENT_GB", "0.5")
    hoard = "import time; hoard = b'x' * 10**9; time.sleep(3)"
    delegate = f"import subprocess; subprocess.run([sys.executable, '-c', {hoard!r}])"
    hand_in(tmp_path, {"hoards.py": ACT.format(hoard), "delegates.py": ACT.format(delegate)})
    with pytest.raises(ValueError, match=r"it used more than 0\.5 GB of memory"):
        evaluate(tmp_path / name, "Solitaire-v0", games=1, move_seconds=60)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", ["60", "inf"])
@pytest.mark.parametrize(
    "one", ["ReduceMax <keepdims = 0> (observations)", "Constant <value = float {1}> ()"]
)
def test_an_onnx_file_has_a_memory_limit_in_any_process(tmp_path, monkeypatch, one, seconds):
    monkeypatch.setenv("MARBLEGYM_AGENT_GB", "0.4")
    hoards = """
        <ir_version: 8, opset_import: ["": 17]>
        hoards (float[N, 65] observations) => (float[N, 98] logits) {
            shape = Constant <value = int64[2] {65, 98}> ()
            weights = ConstantOfShape (shape)
            first = MatMul (observations, weights)
            one = ONE
            size = Constant <value = int64[1] {125000000}> ()
            many = Expand (one, size)
            more = Sin (many)
            both = Mul (many, more)
            total = ReduceSum <keepdims = 0> (both)
            logits = Add (first, total)
        }
    """
    onnx.save(onnx.parser.parse_model(hoards.replace("ONE", one)), tmp_path / "hoards.onnx")
    words = ["eval", tmp_path / "hoards.onnx", "--env", "FoxAndHounds-v0", "--games", "2"]
    words += ["--option", "max_cycles=3", "--move-seconds", seconds]
    finished = subprocess.run([sys.executable, "-m", "marblegym", *words], capture_output=True, text=True)
    assert (finished.returncode, "memory" in finished.stderr) == (2, True), finished.stderr


@pytest.mark.parametrize("limit", ["0", "lots", "nan"])
def test_a_wrong_memory_limit_is_refused(monkeypatch, limit):
    monkeypatch.setenv("MARBLEGYM_AGENT_GB", limit)
    with pytest.raises(ValueError, match="MARBLEGYM_AGENT_GB must be a number above 0"):
        evaluate(first_legal, games=1, move_seconds=1)


@pytest.mark.slow
def test_a_module_in_the_current_folder_is_not_run(tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    hand_in(tmp_path, dict.fromkeys(["random.py", "pickle.py", "signal.py", "psutil.py"], trap))
    program = (
        "from marblegym.training import evaluate, tournament\n"
        "evaluate(lambda seen, masks: masks.argmax(axis=1), games=1, move_seconds=30)\n"
        "tournament(['random', 'greedy'], 2, env='FoxAndHounds-v0', workers=2)\n"
    )
    # Like the `marblegym` command, a script elsewhere does not have that folder on its path.
    script = hand_in(tmp_path, {"bin/marking.py": program}) / "bin/marking.py"
    finished = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert not (tmp_path / "ran").exists()
    assert finished.returncode == 0, finished.stderr


def test_eval_evaluates_each_agent_of_a_folder(command, tmp_path):
    folder = hand_in(tmp_path, SOUND | {"empty.py": ""})
    status, out, errors = command("eval", folder, *SETTINGS[:-1], "inf", "--json")
    assert [report["agent"] for report in json.loads(out)] == [str(folder / name) for name in SOUND]
    assert (status, "empty.py is not evaluated" in errors) == (1, True)


def test_a_file_may_not_name_a_python_file_without_trust(tmp_path):
    agent = hand_in(tmp_path, SOUND) / "random.py"
    assert load(agent).name == str(agent)
    with pytest.raises(ValueError, match="--trust"):
        load_agent(str(agent), imports=False)
