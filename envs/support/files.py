"""Reading text as people save it and JSON as we store it, and writing files that are whole or absent."""

import contextlib
import csv
import io
import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.terminal import printable_line

PathLike: TypeAlias = str | os.PathLike[str]
Stored = TypeVar("Stored", bound=BaseModel)
MAX_TEXT_BYTES = 10_000_000
_DOS_END_OF_FILE = "\x1a"


# Reading


def read_text(path: PathLike, limit: int = MAX_TEXT_BYTES) -> str:
    """UTF-8 or UTF-16, with or without a BOM, or Windows-1252; any line ends."""
    with Path(path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit:,} bytes")
    import ftfy  # it takes a while, and most processes read no file

    text = ftfy.guess_bytes(data)[0].removeprefix("\ufeff")
    if "\0" in text:
        raise UsageError(f"{path} is not a text file; save it as UTF-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\u00a0", " ").removesuffix(_DOS_END_OF_FILE)


def readable_version(newest: int) -> AfterValidator:
    """For a format's field `version`, which must come first so that its error is the one shown."""

    def check(version: int) -> int:
        if not 1 <= version <= newest:
            raise ValueError(
                f"this is format version {version}, and this marblegym reads up to version {newest}"
            )
        return version

    return AfterValidator(check)


def read_json(model: type[Stored], text: str, source: str) -> Stored:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "not JSON of the right form"
        raise UsageError(f"{source}: {where}: {first['msg'].removeprefix('Value error, ')}") from None


# Writing


def require_new(*paths: PathLike | None) -> None:
    """The rule for all output: nothing is replaced that the same run or sweep did not write.

    Commands call this before their work, so that a refusal wastes none of it.
    """
    wanted = [Path(path) for path in paths if path is not None]
    for path in wanted:
        if os.path.lexists(path):
            raise UsageError(f"{path} exists already; choose another name")
        for folder in path.parents:
            if folder.is_file():
                raise UsageError(f"{folder} is a file, not a folder")


@contextlib.contextmanager
def atomic_writer(path: PathLike, *, replace: bool = False) -> Iterator[IO[Any]]:
    """A binary file that appears only once it is whole and on disk. `replace` is for our own files."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            require_new(path)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_file(path: PathLike, content: str | bytes, *, replace: bool = False) -> None:
    with atomic_writer(path, replace=replace) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextlib.contextmanager
def holding_run_folder(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep every other process from training in it."""
    import filelock  # most processes take no lock

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(f"another process is training in {folder}") from None
    try:
        yield
    finally:
        lock.release()


def remove_partials(folder: Path, name: str = "*") -> None:
    """Clear away what killed writers left. The caller must hold the lock on those files."""
    for path in folder.glob(f".{name}.*.partial"):
        path.unlink(missing_ok=True)


def _csv_cell(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a user's text as a formula."""
    if not isinstance(cell, str):
        return cell
    apostrophe = "'" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else ""
    return apostrophe + printable_line(cell)


def csv_text(rows: Sequence[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow([_csv_cell(cell) for cell in row])
    return text.getvalue()
