import shutil
from pathlib import Path

import pytest

from marblegym.envs.support.files import write_file
from marblegym.training.workers import on_ray
from marblegym.training.workers.on_ray import Changes, UsersCopy, WorkersCopy


@pytest.fixture
def copies(tmp_path):
    for name in ("versions.json", "config.toml", "metrics.csv", "checkpoints/1.zip", "latest/policy.json"):
        write_file(tmp_path / "user" / name, "old")
    user = UsersCopy(tmp_path / "user")
    yield user, WorkersCopy(tmp_path / "worker", user.open())
    user.close()


def test_only_changes_travel_and_only_the_workers_removals_are_repeated(copies):
    user, worker = copies
    write_file(user.path / "notes.txt", "mine")
    write_file(worker.path / "metrics.csv", "new", replace=True)
    write_file(worker.path / "checkpoints/.2.zip.0.partial", "half")
    shutil.rmtree(worker.path / "latest")
    changes = worker.changes()
    assert changes == ({"metrics.csv": b"new"}, {"latest/policy.json"})
    assert worker.changes() == ({}, set())
    user.apply(changes)
    user.apply(changes)  # a message may arrive twice
    assert (user.path / "metrics.csv").read_text() == "new"
    assert (user.path / "notes.txt").exists()
    assert not (user.path / "latest").exists()


def test_the_folder_is_held_until_it_is_closed_however_often_it_was_opened(copies):
    user, _ = copies
    user.open()
    other = UsersCopy(user.path)
    with pytest.raises(ValueError, match="another process is training"):
        other.open()
    user.close()
    assert "config.toml" in other.open()
    other.close()


def test_a_checkpoint_that_is_replaced_during_a_look_is_not_missed(copies, monkeypatch):
    _, worker = copies
    names_in = on_ray._names_in

    def list_and_then_save(folder):
        names = names_in(folder)
        if "checkpoints/1.zip" in names:
            (folder / "checkpoints/1.zip").rename(folder / "checkpoints/2.zip")
        return names

    monkeypatch.setattr(on_ray, "_names_in", list_and_then_save)
    assert worker.changes() == ({"checkpoints/2.zip": b"old"}, {"checkpoints/1.zip"})


def test_a_failed_write_leaves_a_checkpoint_and_no_summary(copies):
    user, _ = copies
    write_file(user.path / "summary.json", "of the shorter run")
    (user.path / "checkpoints/2.zip").mkdir()
    with pytest.raises(OSError, match=r"2\.zip"):
        user.apply(Changes({"summary.json": b"", "checkpoints/2.zip": b""}, ["checkpoints/1.zip"]))
    assert (user.path / "checkpoints/1.zip").exists()
    assert not (user.path / "summary.json").exists()


def test_a_file_that_is_open_elsewhere_is_written_later(copies, monkeypatch):
    user, _ = copies
    replace = Path.replace

    def as_on_windows(path, target):
        if target.name == "metrics.csv":
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        user.apply(Changes({"metrics.csv": b"new", "checkpoints/2.zip": b""}))
    assert (user.path / "checkpoints/2.zip").exists()
    user.apply(Changes({}))
    assert (user.path / "metrics.csv").read_text() == "new"


@pytest.mark.parametrize("changes", [Changes({"../other": b""}), Changes({}, ["../other"])])
def test_a_worker_changes_nothing_outside_its_run(changes, copies, tmp_path):
    write_file(tmp_path / "other", "mine")
    with pytest.raises(ValueError, match="outside its run"):
        copies[0].apply(changes)
    assert (tmp_path / "other").read_text() == "mine"
