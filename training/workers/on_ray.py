"""Running independent tasks on a Ray cluster."""

import contextlib
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.extras import require
from marblegym.envs.support.signals import sigterm_raises
from marblegym.training.workers.pool import ATTEMPTS, Needs, Outcomes, Result, outcome_of


def resources_for(needs: Needs, nodes: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """What a task asks for. Ray would wait for ever for more than any node has."""
    gpus = int(
        needs.device.startswith("cuda") or (needs.device == "auto" and any(n.get("GPU") for n in nodes))
    )
    # A cluster that scales on demand has no CPUs at first.
    working = [node for node in nodes if node.get("CPU")]
    if working and not any(node["CPU"] >= needs.cpus and node.get("GPU", 0) >= gpus for node in working):
        raise UsageError(
            f"the recipe's threads and device ask for {needs.cpus} CPUs and {gpus} GPUs, "
            "which no node of the cluster has"
        )
    return {"num_cpus": needs.cpus, "num_gpus": gpus}


def on_ray(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], address: str, needs: Sequence[Needs]
) -> Outcomes[Result]:
    require("ray", "--ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    _check_reachable(address)
    connected = ray.is_initialized()
    if not connected:
        with contextlib.redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    pending: dict[Any, int] = {}
    try:
        for name in {name for need in needs for name in need.modules}:  # the cluster need not see our disk
            ray.cloudpickle.register_pickle_by_value(sys.modules[name])  # type: ignore[no-untyped-call]
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        asks = [resources_for(need, nodes) for need in needs]
        # A worker keeps its memory on the GPU, so it is replaced after one task. 0 sets no limit.
        remote = ray.remote(max_retries=ATTEMPTS - 1, max_calls=int(any(ask["num_gpus"] for ask in asks)))(
            function
        )
        for number, task in enumerate(tasks):
            pending[remote.options(**asks[number]).remote(*task)] = number
        with sigterm_raises():
            while pending:
                for done in ray.wait(list(pending), timeout=1)[0]:  # signals are handled between waits
                    outcome = outcome_of(ray.get, done)
                    yield pending.pop(done), getattr(outcome, "cause", outcome)  # type: ignore[misc]
    finally:
        for unfinished in pending:
            ray.cancel(unfinished, force=True)
        if not connected:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray would go on trying a wrong address for many minutes."""
    import socket

    host, _, port = address.removeprefix("ray://").rpartition(":")
    if address == "auto":
        return
    if not host or not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"a Ray address is HOST:PORT, ray://HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise UsageError(f"no Ray cluster answers at {address}: {error}") from None
