"""Capturing and restoring all that decides how a run goes on, as tensors and plain values."""

import os
import random
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from marblegym.agents.names import load_actor
from marblegym.envs.rules.states import States
from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.own_starts import digest_of
from marblegym.training.tasks.training_rewards import TrainingRewards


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


def capture(model: BaseAlgorithm, env: TrainingRewards) -> dict[str, Any]:
    """Call between an update and the next rollout, when no steps wait to be learnt from."""
    task = env.task
    numpy_state: Any = np.random.get_state(legacy=False)
    numpy_state["state"]["key"] = numpy_state["state"]["key"].tolist()
    arrays = {
        "games": task.simulator.games.view(np.uint8),
        "streams": task.simulator.streams,
        "returns": env.returns,
        "lengths": env.games.lengths,
        "episode_starts": model._last_episode_starts,
        "coach": task.state(),
    }
    return {
        "steps": model.num_timesteps,
        "updates": model._n_updates,
        "met": task.watch.met,
        "starts": digest_of(task.own_starts),
        "changes": [
            [name, plain] for name, value in task.changes.items() if (plain := _plain(value)) is not ...
        ],
        "parameters": model.get_parameters(),
        "random": {"python": random.getstate(), "numpy": numpy_state, "torch": torch.get_rng_state()},
        "cuda_random": torch.cuda.get_rng_state(model.device) if model.device.type == "cuda" else None,
        "arrays": _convert(arrays, to_tensors=True),
    }


def restore(state: dict[str, Any], model: BaseAlgorithm, env: TrainingRewards) -> None:
    task = env.task
    arrays, simulator = _convert(state["arrays"], to_tensors=False), task.simulator
    if state.get("starts", "") != digest_of(task.own_starts):
        raise UsageError(
            f"cannot resume: the positions in {task.recipe.starts} have changed since the run began"
        )
    env.games.resume()
    for name, value in state.get("changes", []):
        if name == "opponent":
            load_actor(value, trust=task.recipe.trusted, imports=task.recipe.trusted)
        task.change(name, value)
    model.set_parameters(state["parameters"])
    model.num_timesteps, model._n_updates = state["steps"], state["updates"]
    simulator.games[:], simulator.streams[:] = arrays["games"].view(simulator.games.dtype), arrays["streams"]
    env.returns[:], env.games.lengths[:] = arrays["returns"], arrays["lengths"]
    env.games.returns[:] = env.returns[0]
    task.restore(arrays["coach"])
    task.watch.add(state.get("met"))
    model._last_obs, model._last_episode_starts = simulator.observe()[0], arrays["episode_starts"]
    random.setstate(state["random"]["python"])
    np.random.set_state(state["random"]["numpy"])
    torch.set_rng_state(state["random"]["torch"])
    if model.device.type == "cuda" and state.get("cuda_random") is not None:
        torch.cuda.set_rng_state(state["cuda_random"], model.device)
