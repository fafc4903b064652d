"""The table of clean wins for each size of flock, from the cache or built on first use."""

import threading
from pathlib import Path

from marblegym.agents.core.table_cache import announce, cache_folder, in_bytes, open_or_build, open_table
from marblegym.agents.fox_and_geese.clean_wins import CleanWins, from_bytes, no_table, to_bytes
from marblegym.envs.core.arrays import Array

FORMAT_VERSION = 1
MAX_PIECES = 27  # five rows hold no more
_MOST_BYTES = 130_000_000  # the table for 15 pieces is the largest
_loaded: dict[Path, CleanWins] = {}
_building = threading.Lock()  # a build takes every core and some hundreds of MB, so threads take turns


def build_table(pieces: int) -> Array:
    from marblegym.agents.fox_and_geese.retrograde import empty_table, fill_table
    from marblegym.envs.support.progress import progress_bar

    announce(f"Fox and Geese with {pieces} pieces", f"up to {in_bytes(_MOST_BYTES)}")
    table = empty_table(pieces)
    with progress_bar(f"Solving Fox and Geese for {pieces} pieces, once", 1) as report:
        for share in fill_table(table):
            report(share, "")
    return to_bytes(table)


def table_for(pieces: int, build: bool = True) -> CleanWins:
    """`no_table` for a size that has none, or whose table is not in the cache and may not be built."""
    path = cache_folder() / f"clean-wins-{pieces}-v{FORMAT_VERSION}.bin"
    if path not in _loaded and 1 <= pieces <= MAX_PIECES:
        title = f"marblegym clean wins {FORMAT_VERSION}, {pieces} pieces"
        if (data := open_table(path, title)) is not None:
            _loaded[path] = from_bytes(data)
        elif build:
            with _building:
                if path not in _loaded:
                    _loaded[path] = from_bytes(open_or_build(path, title, lambda: [build_table(pieces)]))
    return _loaded.get(path) or no_table()
