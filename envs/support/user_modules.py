"""Running a user's modules, which may lie in the current folder."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

from marblegym.envs.support.errors import UsageError


def look_in_current_folder() -> None:
    """Let imports find the user's modules there, after everything that is installed."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


@contextlib.contextmanager
def loading(what: str) -> Iterator[None]:
    """A user's code, whose failure is their mistake."""
    look_in_current_folder()
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {what}: {type(error).__name__}: {error}") from error


def import_for_ids(module: str) -> None:
    """Importing a module registers its env ids."""
    with loading(f"the module {module}"):
        importlib.import_module(module)
