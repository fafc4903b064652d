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
from stable_baselines3.common.vec_env import VecEnvWrapper

from marblegym.agents.names import load_agent
from marblegym.envs.adapters.states import States
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import write_file
from marblegym.training.runs.assembly import Training
from marblegym.training.runs.migrations import CHECKPOINT_VERSION, upgrade_checkpoint
from marblegym.training.runs.policies import module_prefix
from marblegym.training.runs.run_folder import RunFolder
from marblegym.training.sb3.precision import uses_bfloat16
from marblegym.training.sb3.shaping import Shaping

_KEPT = 3  # checkpoints
# SB3 sets these anew in each call of `learn`.
_OF_ONE_CALL = "start_time", "_total_timesteps", "_num_timesteps_at_start", "_last_obs"


def _convert(value: Any, to_tensors: bool) -> Any:
    """Arrays to tensors or back: PyTorch's safe loader refuses NumPy's."""
    if isinstance(value, dict):
        return {key: _convert(item, to_tensors) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert(item, to_tensors) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if to_tensors and isinstance(value, np.ndarray):
        return torch.tensor(value)
    if not to_tensors and isinstance(value, torch.Tensor):
        return value.cpu().numpy()
    return value


def _storable_changes(changes: dict[str, Any]) -> list[list[Any]]:
    """What callbacks have set on the env, by name. A live object, such as an agent, is left out."""
    stored: list[list[Any]] = []
    for name, value in changes.items():
        if isinstance(value, States):
            stored.append([name, value.positions])
        elif isinstance(value, os.PathLike):
            stored.append([name, os.fspath(value)])
        elif isinstance(value, list | tuple | np.ndarray | np.generic):
            stored.append([name, np.asarray(value).tolist()])
        elif isinstance(value, str | int | None):
            stored.append([name, value])
    return stored


def _counters(holder: object) -> dict[str, Any]:
    """The numbers and arrays of any algorithm, or of its replay buffer, of which only the used part."""
    counters: dict[str, Any] = {
        name: value
        for name, value in vars(holder).items()
        if isinstance(value, int | float | np.number | np.ndarray) and name not in _OF_ONE_CALL
    }
    is_partly_used_buffer = "buffer_size" in counters and not counters.get("full", True)
    if is_partly_used_buffer:
        used = counters["pos"] + 1
        return {name: value[:used] if np.ndim(value) else value for name, value in counters.items()}
    return counters


def _set_counters(holder: object, counters: dict[str, Any]) -> None:
    for name, value in counters.items():
        present = getattr(holder, name, None)
        if isinstance(present, np.ndarray) and len(present) > len(value):
            present[: len(value)] = value
        else:
            setattr(holder, name, value)


def _parts(training: Training) -> dict[str, Any]:
    """The callbacks and wrappers that have a `state_dict`, by the names of their classes."""
    parts: list[Any] = list(training.callbacks)
    env = training.env
    while isinstance(env, VecEnvWrapper):
        parts.append(env)
        env = env.venv
    named: dict[str, Any] = {}
    for part in parts:
        if not hasattr(type(part), "state_dict"):
            continue
        name = "Shaping" if isinstance(part, Shaping) else type(part).__name__
        if name in named:
            name = f"{name} {len(named)}"
        named[name] = part
    return named


def _random_states(training: Training) -> dict[str, Any]:
    model = training.model
    numpy_state: Any = np.random.get_state(legacy=False)
    numpy_state["state"]["key"] = numpy_state["state"]["key"].tolist()
    return {
        "python": random.getstate(),
        "numpy": numpy_state,
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state(model.device) if model.device.type == "cuda" else None,
        "action_space": model.action_space.np_random.bit_generator.state,
    }


def _set_random_states(training: Training, states: dict[str, Any]) -> None:
    model = training.model
    random.setstate(states["python"])
    np.random.set_state(states["numpy"])
    torch.set_rng_state(states["torch"])
    if model.device.type == "cuda" and states["cuda"] is not None:
        torch.cuda.set_rng_state(states["cuda"], model.device)
    if "action_space" in states:
        model.action_space.np_random.bit_generator.state = states["action_space"]


def _env_state(training: Training) -> dict[str, Any]:
    games = training.games
    return {
        "games": games.simulator.games.view(np.uint8),
        "streams": games.simulator.streams,
        "lengths": games.lengths,
        "returns": games.returns,
        "met": games.suites.met,
        "changes": _storable_changes(games.changes),
        "starts": training.starts_digest,
    }


def _set_env_state(training: Training, state: dict[str, Any]) -> None:
    recipe = training.recipe
    games = training.games
    simulator = games.simulator
    if state["starts"] != training.starts_digest:
        raise UsageError(f"cannot resume: the positions in {recipe.starts} have changed since the run began")
    training.env.reset()  # for the user's wrappers, which refuse a step before it
    for name, value in state["changes"]:
        if name == "opponent":  # a checkpoint may name code, which takes the user's trust
            load_agent(value, trust=recipe.trusted, imports=recipe.trusted)
        games.set_attr(name, value)
    simulator.games[:] = state["games"].view(simulator.games.dtype)
    simulator.streams[:] = state["streams"]
    games.lengths[:] = state["lengths"]
    games.returns[:] = state["returns"]
    games.suites.replace(state["met"])
    training.model._last_obs = simulator.observe()[0]


def _precision_holders(training: Training) -> list[Any]:
    policy: Any = training.model.policy
    parts = [*policy.modules(), getattr(policy, "optimizer", None)]
    return [part for part in parts if hasattr(part, "bfloat16_setting")]


def _zipped(state: dict[str, Any]) -> bytes:
    """In a zip of our own, for its checksum: PyTorch does not verify its own."""
    saved = io.BytesIO()
    torch.save(state, saved)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as outer:
        outer.writestr("state.pt", saved.getvalue())
    return archive.getvalue()


def save(folder: RunFolder, training: Training, log: dict[str, Any]) -> None:
    """Between two updates. `log` is the state of the run's metrics."""
    model = training.model
    replay_buffer = getattr(model, "replay_buffer", None)
    arrays = {
        "counters": _counters(model),
        "replay_buffer": {} if replay_buffer is None else _counters(replay_buffer),
        "env": _env_state(training),
        "parts": {name: part.state_dict() for name, part in _parts(training).items()},
    }
    bfloat16 = [uses_bfloat16(part.bfloat16_setting, model.device) for part in _precision_holders(training)]
    state = {
        "version": CHECKPOINT_VERSION,
        "parameters": model.get_parameters(),
        "bfloat16": bfloat16,
        "random": _random_states(training),
        **_convert(arrays, to_tensors=True),
        **log,
    }
    path = folder.path / f"checkpoints/{model.num_timesteps:012d}.zip"
    write_file(path, _zipped(state), replace=True)
    so_far = [other for other in folder.checkpoints() if other <= path]
    for older in so_far[:-_KEPT]:
        older.unlink()


def _newest_whole(paths: list[Path]) -> dict[str, Any]:
    for path in reversed(paths):
        try:
            with zipfile.ZipFile(path) as outer:
                saved = io.BytesIO(outer.read("state.pt"))
            state = dict(torch.load(saved, "cpu", weights_only=True))
            version = state["version"]
        except Exception as error:
            log = logging.getLogger("marblegym")
            log.warning("%s is damaged (%s); trying the one before", path, type(error).__name__)
            continue
        if version not in range(1, CHECKPOINT_VERSION + 1):
            raise UsageError(
                f"{path} has format version {version}, and this marblegym reads up to {CHECKPOINT_VERSION}"
            )
        return state
    raise UsageError(f"every checkpoint in {paths[0].parent} is damaged; delete them to start again")


def restore(folder: RunFolder, training: Training) -> dict[str, Any]:
    """Go back to the newest checkpoint that is whole. Returns it, for the state of the run's log."""
    state = _newest_whole(folder.checkpoints())
    model = training.model
    if state["version"] < CHECKPOINT_VERSION:
        state = upgrade_checkpoint(state, module_prefix(model.policy))
    _set_env_state(training, _convert(state["env"], to_tensors=False))
    model.set_parameters(state["parameters"])
    _set_counters(model, _convert(state["counters"], to_tensors=False))
    if state.get("replay_buffer"):
        _set_counters(vars(model)["replay_buffer"], _convert(state["replay_buffer"], to_tensors=False))
    # A run keeps the arithmetic that it began with, also on another machine.
    for part, choice in zip(_precision_holders(training), state.get("bfloat16", ()), strict=False):
        part.bfloat16_setting = choice
    for name, part in _parts(training).items():
        if name in state["parts"]:
            part.load_state_dict(_convert(state["parts"][name], to_tensors=False))
    _set_random_states(training, state["random"])
    return state
