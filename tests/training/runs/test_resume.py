import errno
import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import QUICK, QUICK_SELFPLAY, SELFPLAY, as_flags, read_metrics
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from marblegym.training import train
from marblegym.training.runs.run_folder import RunFolder

OFTEN = {"checkpoint_seconds": 0}
LONG = (
    QUICK
    | OFTEN
    | {"steps": 30_000, "evaluation.stop_when_perfect": False, "learner.final_learning_rate": 0.0}
)


def outcome(run):
    rows = [{k: v for k, v in row.items() if k != "seconds"} for row in read_metrics(run)]
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("seconds")
    assert [event.step for event in logged] == [row["steps"] for row in rows]
    return (run / "policy.safetensors").read_bytes(), rows


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    train("solitaire", run, overrides=LONG, progress=False)
    return outcome(run)


def fill_the_disk(monkeypatch, after):
    """Fails the flush of one write, midway through a run."""
    flush, calls = os.fsync, iter(range(after))

    def failing(descriptor):
        if next(calls, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", failing)


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("geese", QUICK),
        ("solitaire-general", QUICK),
        ("solitaire-taught", QUICK),
        (SELFPLAY, QUICK_SELFPLAY),
        pytest.param("geese-selfplay", QUICK | {"selfplay.ladder": ["greedy"]}, marks=pytest.mark.slow),
        pytest.param("geese-taught", QUICK, marks=pytest.mark.slow),
    ],
)
def test_a_run_stopped_by_a_full_disk_resumes_to_the_same_end(
    recipe, settings, tmp_path, monkeypatch, command
):
    monkeypatch.setattr("marblegym.training.afterstates.opponent_pool._STEPS_PER_SEARCH", 1500)
    settings = (
        settings | OFTEN | {"steps": 4096} | ({} if "solitaire" in str(recipe) else {"evaluation.games": 4})
    )
    train(recipe, tmp_path / "whole", overrides=settings, progress=False)
    with monkeypatch.context() as patch:
        fill_the_disk(patch, after=16)
        status, _, errors = command("train", recipe, "--out", tmp_path / "broken", *as_flags(settings))
    assert (status, errors.count("\n")) == (2, 1)
    assert "No space left on device" in errors
    assert len(list(tmp_path.glob("broken/checkpoints/*"))) == 3
    train(recipe, tmp_path / "broken", overrides=settings, resume=True, progress=False)
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")


def start_and_wait(run, steps):
    arguments = [
        sys.executable,
        "-m",
        "marblegym",
        "train",
        "solitaire",
        "--out",
        run,
        *["--resume"] * (run / "config.toml").exists(),
        *as_flags(LONG),
    ]
    # A shell may have told background jobs to ignore Ctrl-C.
    process = subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(int(path.stem) >= steps for path in run.glob("checkpoints/[0-9]*.zip")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.003)
    return process


@pytest.mark.slow
def test_kill_then_ctrl_c_then_resume(tmp_path, unbroken):
    process = start_and_wait(tmp_path, 3000)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(ValueError, match="another process is training"):
            train("solitaire", tmp_path, overrides=LONG, resume=True)
    finally:
        process.kill()
        process.communicate()
    process = start_and_wait(tmp_path, 12_000)
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert process.returncode == 130
    assert f"marblegym train {tmp_path}/config.toml --out {tmp_path} --resume" in errors
    assert RunFolder(tmp_path).summary() is None
    train(tmp_path / "config.toml", tmp_path, resume=True, progress=False)
    assert outcome(tmp_path) == unbroken


def test_a_damaged_checkpoint_falls_back_and_a_changed_config_is_refused(
    tmp_path, monkeypatch, unbroken, caplog
):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        fill_the_disk(patch, after=150)
        train("solitaire", tmp_path, overrides=LONG, progress=False)
    newest = max(tmp_path.glob("checkpoints/*"))
    data = bytearray(newest.read_bytes())
    data[len(data) // 2] ^= 1
    newest.write_bytes(data)
    with pytest.raises(ValueError, match=r"began with learner\.gamma = 1\.0, not 0\.5"):
        train("solitaire", tmp_path, overrides=LONG | {"learner.gamma": 0.5}, resume=True)
    train("solitaire", tmp_path, overrides=LONG, resume=True, progress=False)
    assert f"{newest} is damaged" in caplog.text
    assert outcome(tmp_path) == unbroken
