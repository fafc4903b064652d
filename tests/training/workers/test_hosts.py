import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import QUICK, as_flags

from marblegym.envs.support.terminal import command_line
from marblegym.training import sweep, train
from marblegym.training.runs.run_folder import RunFolder
from marblegym.training.workers.on_ray import resources_for
from marblegym.training.workers.pool import Needs

ENDLESS = QUICK | {"steps": 10**9, "evaluation.games": 2, "checkpoint_seconds": 10**6}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def session_members(leader):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        found += [stat.parent.name] * (int(session) == leader and state != "Z")
    return found


@pytest.fixture
def launch(tmp_path):
    started = []

    def run(runs, *words):
        arguments = [sys.executable, "-m", "marblegym", *words, "--out", tmp_path / "out", *as_flags(ENDLESS)]
        with (tmp_path / "errors").open("w") as errors:
            started.append(subprocess.Popen(arguments, stderr=errors, start_new_session=True))
        wait_for(lambda: len(list(tmp_path.rglob("metrics.csv"))) == runs)
        assert not list(tmp_path.rglob("checkpoints/*.zip"))
        return started[0]

    yield run
    if session_members(started[0].pid):
        os.killpg(started[0].pid, signal.SIGKILL)


@on_linux
@pytest.mark.slow
def test_sigterm_saves_and_says_how_to_go_on(launch, tmp_path):
    process = launch(1, "train", "fox")
    process.terminate()
    process.terminate()
    assert process.wait() == 143
    assert RunFolder(tmp_path / "out").checkpoints()
    assert f"--out {tmp_path}/out --resume" in (tmp_path / "errors").read_text()


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL] if sys.platform == "linux" else [])
def test_a_stopped_sweep_saves_and_leaves_no_worker(number, launch, tmp_path):
    process = launch(2, "sweep", "fox", "--seeds", "0", "1", "2", "--workers", "2")
    process.send_signal(number)
    status = process.wait()
    if number == signal.SIGTERM:
        assert (status, len(list(tmp_path.rglob("checkpoints/*.zip")))) == (143, 2)
        assert "marblegym sweep fox --seeds 0,1,2 --out" in (tmp_path / "errors").read_text()
    wait_for(lambda: not session_members(process.pid))
    assert len(list(tmp_path.rglob("checkpoints/*.zip"))) == 2
    assert not (tmp_path / "out/default/seed-2").exists()


def test_a_hosts_own_files_do_not_fill_a_folder(tmp_path):
    for name in (".DS_Store", "Thumbs.db", "._anything"):
        (tmp_path / name).touch()
    assert train("solitaire", tmp_path, overrides=QUICK, progress=False)["steps"] == 2048


@pytest.mark.slow
def test_training_goes_on_while_the_metrics_are_open_elsewhere(tmp_path, monkeypatch, caplog):
    replace = Path.replace

    def as_on_windows(path, target):
        if target.name == "metrics.csv" and target.exists():
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    report = sweep("fox", tmp_path, [0], overrides=QUICK | {"evaluation.games": 2})
    assert report["settings"]["default"]["final"]["steps"]["mean"] == 2048
    assert caplog.text.count("metrics.csv is open elsewhere") == 1


def test_commands_are_quoted_for_the_shell():
    words = ["marblegym", "eval", r"C:\runs\a", "my runs\\", "it's&more", ""]
    assert shlex.split(command_line(*words, windows=False)) == words
    assert (
        command_line(*words, windows=True) == r"""marblegym eval C:\runs\a "my runs\\" "it's&more" """ + '""'
    )


def test_a_ray_task_asks_for_what_its_recipe_needs():
    small, large = {"CPU": 2.0}, {"CPU": 8.0, "GPU": 1.0}
    assert resources_for(Needs(4, "cuda"), [small, large]) == {"num_cpus": 4, "num_gpus": 1}
    assert resources_for(Needs(1, "auto"), [small]) == {"num_cpus": 1, "num_gpus": 0}
    with pytest.raises(ValueError, match="1 GPUs, which no node"):
        resources_for(Needs(1, "cuda"), [small])
