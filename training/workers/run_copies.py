"""Keeping a run's folder up to date with its copy on a worker that shares no disk with the user."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import filelock

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import remove_partials, write_file

Files = dict[str, bytes]
_RUN_MARKS = ("versions.json", "config.toml")
_FINISHED_MARK = "summary.json"


class Changes(NamedTuple):
    written: Files
    removed: Collection[str] = ()


def _names_in(folder: Path) -> list[str]:
    """Without the lock and half-written files. Unlike `rglob`, `walk` lets a subfolder vanish meanwhile."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(path.relative_to(folder).as_posix() for path in paths if not path.name.startswith("."))


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


class WorkersCopy:
    def __init__(self, path: Path, files: Files) -> None:
        self.path = path
        for name, content in files.items():
            write_file(path / name, content)
        self._stamps = {name: _stamp(path / name) for name in files}

    def changes(self) -> Changes:
        """Since the last call. The run goes on writing meanwhile."""
        while True:
            # A checkpoint that vanished has a successor, which must not be missed. So look again.
            with contextlib.suppress(FileNotFoundError):
                return self._look()

    def _look(self) -> Changes:
        stamps, written = {}, {}
        for name in _names_in(self.path):
            stamps[name] = _stamp(self.path / name)
            if stamps[name] != self._stamps.get(name):
                written[name] = (self.path / name).read_bytes()
        removed = self._stamps.keys() - stamps.keys()
        self._stamps = stamps
        return Changes(written, removed)


class UsersCopy:
    """It is a run that can be resumed at every moment, because this process may be killed too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = filelock.FileLock(path / ".lock")
        self._unwritten: Files = {}

    def open(self) -> Files:
        """Hold the folder, as a local run does, and return what the run has so far."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise UsageError(f"another process is training in {self.path}") from None
        for folder, _, _ in os.walk(self.path):
            remove_partials(Path(folder))
        self._unwritten = {}
        return {name: (self.path / name).read_bytes() for name in _names_in(self.path)}

    def close(self) -> None:
        self._lock.release(force=True)

    def apply(self, changes: Changes) -> None:
        """Old checkpoints go only once the new ones are here, and the summary is never beside a part."""
        for name in (*changes.written, *changes.removed):
            if not (self.path / name).resolve().is_relative_to(self.path.resolve()):
                raise UsageError(f"a worker returned the file {name!r}, which is outside its run")
        files = {name: content for name, content in self._unwritten.items() if name not in changes.removed}
        files |= changes.written
        summary = files.pop(_FINISHED_MARK, None)
        if summary is not None or _FINISHED_MARK in changes.removed:  # the run has been extended
            self._remove(_FINISHED_MARK)
        self._unwritten = {}
        for name in [mark for mark in _RUN_MARKS if mark in files] + sorted(files.keys() - _RUN_MARKS):
            try:
                write_file(self.path / name, files[name], replace=True)
            except PermissionError:  # Windows does not replace a file that a spreadsheet has open
                if summary is not None or not (self.path / name).exists():
                    raise
                self._unwritten[name] = files[name]
        for name in changes.removed:
            self._remove(name)
        if summary is not None:
            write_file(self.path / _FINISHED_MARK, summary, replace=True)

    def _remove(self, name: str) -> None:
        path = self.path / name
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # unless it is empty now
            path.parent.rmdir()
