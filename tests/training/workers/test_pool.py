"""loky replaces a worker that has grown by 300 MB, as one does that imports PyTorch."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from marblegym.training.workers import run_jobs

# One worker stays on the first job. The other starts, grows, is replaced, and gets the last.
PROGRAM = """
import os, sys, time
from pathlib import Path
from marblegym.envs.support.processes import sigterm_raises
from marblegym.training.workers import run_jobs

def job(folder, name):
    Path(folder, f"{name}.part").write_text(str(os.getpid()))
    Path(folder, f"{name}.part").rename(Path(folder, name))
    if name == "grows":
        sys.hoard = b"x" * 400_000_000
        time.sleep(1.5)
    if name.startswith("trains"):
        try:
            with sigterm_raises():
                Path(folder, f"{name}.ready").touch()
                time.sleep(600)
        finally:
            Path(folder, f"{name}.saved").touch()

names = ["trains", "starts", "grows", "trains-later"]
list(run_jobs(job, [(sys.argv[1], name) for name in names], workers=2))
"""


def happens(condition, seconds):
    for _ in range(seconds * 20):
        if condition():
            return True
        time.sleep(0.05)
    return False


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_worker_that_replaced_another_saves_and_stops_with_its_parent(tmp_path, name):
    parent = subprocess.Popen([sys.executable, "-c", PROGRAM, tmp_path], stderr=subprocess.DEVNULL)
    family = [psutil.Process(parent.pid)]
    try:
        assert happens(lambda: len(list(tmp_path.glob("*.ready"))) == 2, 120)
        family += family[0].children()
        assert (tmp_path / "trains-later").read_text() != (tmp_path / "grows").read_text()
        parent.send_signal(getattr(signal, name))
        assert happens(lambda: all(map(has_ended, family)), 20)
        assert len(list(tmp_path.glob("*.saved"))) == 2
    finally:
        for process in family:
            if not has_ended(process):
                process.kill()
        parent.wait()


@pytest.mark.slow
def test_a_script_that_a_job_runs_finds_the_modules_beside_it(tmp_path):
    (tmp_path / "script.py").write_text("import beside")
    (tmp_path / "beside.py").touch()
    jobs = [([sys.executable, tmp_path / "script.py"],)]
    assert list(run_jobs(subprocess.call, jobs, workers=2)) == [(0, 0)]
