"""Large tables that are built on first use, checksummed, and mapped from the user's cache folder."""

import contextlib
import logging
import os
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from marblegym.envs.core.arrays import Array
from marblegym.envs.support.files import atomic_writer, remove_partials

_HEADER_BYTES = 64  # a title, then a CRC-32 of the table
_CHECKSUM_BYTES = 4
log = logging.getLogger("marblegym")


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("MARBLEGYM_CACHE") or platformdirs.user_cache_dir("marblegym"))


def in_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def announce(game: str, size: str) -> None:
    """Before a large table is built, so that the user can stop it."""
    log.warning("building a table for %s, once. It will take %s in %s", game, size, cache_folder())


def _header(title: str, parts: Sequence[Array]) -> bytes:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part.data, checksum)
    padded_title = f"{title}\n".encode().ljust(_HEADER_BYTES - _CHECKSUM_BYTES)
    return padded_title + checksum.to_bytes(_CHECKSUM_BYTES)


def open_table(path: Path, title: str) -> Array | None:
    """The bytes of the table, if its file is whole. They are mapped, so that processes share them."""
    with contextlib.suppress(OSError, ValueError):
        whole = np.asarray(np.memmap(path, np.uint8, "r"))
        header, table = whole[:_HEADER_BYTES], whole[_HEADER_BYTES:]
        if header.tobytes() == _header(title, [table]):
            return table
    return None


def open_or_build(path: Path, title: str, build: Callable[[], Sequence[Array]]) -> Array:
    """The parts that `build` gives, end to end, as read-only bytes.

    One process builds while the others wait; with no writable folder, each builds.
    """
    import filelock

    table = open_table(path, title)
    if table is not None:
        return table

    parts: Sequence[Array] = ()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            table = open_table(path, title)  # another process may have built it meanwhile
            if table is None:
                remove_partials(path.parent, path.name)
                parts = build()
                with atomic_writer(path, replace=True) as file:
                    file.writelines([_header(title, parts), *(part.data for part in parts)])
                parts = ()  # so that the table is not in memory twice
                table = open_table(path, title)
    except OSError as error:
        log.warning(
            "cannot keep %s in %s (%s), so each process builds it", path.name, path.parent, error.strerror
        )
    if table is None:
        parts = parts or build()
        table = np.concatenate([part.view(np.uint8) for part in parts])
        table.flags.writeable = False  # like the mapped file, so that one compiled look-up serves both
    return table
