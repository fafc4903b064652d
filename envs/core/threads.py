"""Running a kernel over slices of a batch, on several threads if the user asks for them."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from marblegym.envs.core.arrays import Array

MAX_THREADS = 64
MIN_GAMES_PER_THREAD = 65_536  # below this, waking a thread costs more than it saves


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(MAX_THREADS, "marblegym")


def in_slices(threads: int, work: Callable[..., None], shared: tuple[object, ...], *rows: Array) -> None:
    """Call `work(*shared, *rows)`. Each game has its own random stream, so slicing changes no result."""
    parts = min(threads, len(rows[0]) // MIN_GAMES_PER_THREAD)
    if parts <= 1:
        work(*shared, *rows)
        return
    edges = itertools.pairwise(len(rows[0]) * part // parts for part in range(parts + 1))
    mine, *others = ([array[low:high] for array in rows] for low, high in edges)
    futures = [_pool(os.getpid()).submit(work, *shared, *arrays) for arrays in others]
    work(*shared, *mine)
    for future in futures:
        future.result()
