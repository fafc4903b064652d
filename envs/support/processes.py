"""What the processes that we start have in common."""

import os
import threading
import time
from collections.abc import Callable


def child_environment() -> dict[str, str]:
    """One thread each, unless the user says otherwise, or they would fight over the cores."""
    return {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ}


def when_orphaned(parent: int, stop: Callable[[], None]) -> None:
    """In a child: a parent that is killed outright cannot tell it to stop."""

    def watch() -> None:
        while True:  # a job may finish without acting on the first call
            time.sleep(1)
            if os.getppid() != parent:
                stop()

    threading.Thread(target=watch, daemon=True).start()
