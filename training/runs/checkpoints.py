"""All that decides how a run goes on, as tensors and plain values, which load without running code."""

import io
import logging
import os
import random
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from marblegym.agents.names import load_actor
from marblegym.envs.adapters.states import States
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import write_file
from marblegym.training.learners.base import Learner
from marblegym.training.runs.run_folder import RunFolder
from marblegym.training.tasks.own_starts import digest_of

FORMAT_VERSION = 2
_KEPT = 3


def _convert(value: Any, to_tensors: bool) -> Any:
    """Arrays to tensors or back: PyTorch's safe loader refuses NumPy's."""
    if isinstance(value, dict):
        return {key: _convert(item, to_tensors) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert(item, to_tensors) for item in value]
    if to_tensors:
        return torch.tensor(value) if isinstance(value, np.ndarray) else value
    return value.cpu().numpy() if isinstance(value, torch.Tensor) else value


def _plain(value: Any) -> Any:
    """A callback's setting as a checkpoint can hold it, or `...` for a live object."""
    if isinstance(value, States):
        return value.positions
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | np.ndarray | np.generic):
        return np.asarray(value).tolist()
    return value if isinstance(value, str | int | None) else ...


def _gpu_of(learner: Learner) -> torch.device | None:
    device = next(iter(learner.parameters().values())).device
    return device if device.type == "cuda" else None


def save(folder: RunFolder, learner: Learner, own: dict[str, Any]) -> None:
    """Between two iterations. `own` is the state of the run loop."""
    task, state, gpu = learner.task, learner.state(), _gpu_of(learner)
    numpy_state: Any = np.random.get_state(legacy=False)
    numpy_state["state"]["key"] = numpy_state["state"]["key"].tolist()
    games = {
        "games": task.simulator.games.view(np.uint8),
        "streams": task.simulator.streams,
        "coach": task.state(),
    }
    state |= {
        "version": FORMAT_VERSION,
        "steps": learner.steps,
        "met": task.watch.met,
        "starts": digest_of(task.own_starts),
        "changes": [
            [name, plain] for name, value in task.changes.items() if (plain := _plain(value)) is not ...
        ],
        "random": {"python": random.getstate(), "numpy": numpy_state, "torch": torch.get_rng_state()},
        "cuda_random": gpu and torch.cuda.get_rng_state(gpu),
        "arrays": _convert(state["arrays"] | games, to_tensors=True),
    }
    saved, archive, path = io.BytesIO(), io.BytesIO(), folder.path / f"checkpoints/{learner.steps:012d}.zip"
    torch.save(state | own, saved)
    with zipfile.ZipFile(archive, "w") as outer:  # for its checksum, which PyTorch does not verify
        outer.writestr("state.pt", saved.getvalue())
    write_file(path, archive.getvalue(), replace=True)
    for older in [other for other in folder.checkpoints() if other <= path][:-_KEPT]:
        older.unlink()


def _newest_whole(paths: list[Path]) -> dict[str, Any]:
    for path in reversed(paths):
        try:
            with zipfile.ZipFile(path) as outer:
                state = dict(torch.load(io.BytesIO(outer.read("state.pt")), "cpu", weights_only=True))
            version = state["version"]
        except Exception as error:
            logging.getLogger("marblegym").warning(
                "%s is damaged (%s); trying the one before", path, type(error).__name__
            )
            continue
        if version not in range(1, FORMAT_VERSION + 1):
            raise UsageError(
                f"{path} has format version {version}, and this marblegym reads up to {FORMAT_VERSION}"
            )
        if version == 1:  # it kept each rollout's mean
            state["sums"] = {key: [sum(means), len(means)] for key, means in state["pending"].items()}
        return state | {"arrays": _convert(state["arrays"], to_tensors=False)}
    raise UsageError(f"every checkpoint in {paths[0].parent} is damaged; delete them to start again")


def restore(folder: RunFolder, learner: Learner, trusted: bool) -> dict[str, Any]:
    """Go back to the newest checkpoint that is whole. Returns it, for the run loop's own state."""
    state, task = _newest_whole(folder.checkpoints()), learner.task
    if state.get("starts", "") != digest_of(task.own_starts):
        raise UsageError(
            f"cannot resume: the positions in {task.settings.starts} have changed since the run began"
        )
    for name, value in state.get("changes", []):
        if name == "opponent":
            load_actor(value, trust=trusted, imports=trusted)
        task.change(name, value)
    simulator, arrays = task.simulator, state["arrays"]
    simulator.games[:], simulator.streams[:] = arrays["games"].view(simulator.games.dtype), arrays["streams"]
    learner.restore(state)
    task.restore(arrays["coach"])
    task.watch.add(state.get("met"))
    random.setstate(state["random"]["python"])
    np.random.set_state(state["random"]["numpy"])
    torch.set_rng_state(state["random"]["torch"])
    if (gpu := _gpu_of(learner)) and state.get("cuda_random") is not None:
        torch.cuda.set_rng_state(state["cuda_random"], gpu)
    return state
