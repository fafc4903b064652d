"""A model saved by Stable-Baselines3, as an evaluator. Loading unpickles it, so the user must trust it."""

import inspect
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.networks.policy_file import read_policy
from marblegym.agents.networks.sb3_model import Sb3Evaluator
from marblegym.agents.networks.tasks import task_of_run, task_of_space


def _read_policy(path: Path) -> tuple[Any, dict[str, Any]]:
    """The policy alone: a zip does not name its algorithm, whose `load` would also reseed NumPy."""
    data, weights, _ = load_from_zip_file(path, device="cpu")
    if not data or "policy_class" not in data or "policy" not in weights:
        raise ValueError("it holds no policy")
    kind, settings = data["policy_class"], dict(data.get("policy_kwargs") or {})
    settings.pop("device", None)
    if issubclass(kind, ActorCriticPolicy):
        settings.setdefault("use_sde", data.get("use_sde", False))
    stock = next(base for base in kind.__mro__ if base.__module__.startswith(("stable_base", "sb3_contrib")))
    schedule = [lambda _: 1e-3] * ("lr_schedule" in inspect.signature(stock).parameters)
    with torch.random.fork_rng(devices=[]):  # the first weights are drawn from the user's generator
        policy = kind(data["observation_space"], data["action_space"], *schedule, **settings)
    policy.load_state_dict(weights["policy"])
    policy.set_training_mode(False)
    return policy, data


def zip_evaluator(path: Path) -> Evaluator:
    policy, data = _read_policy(path)
    task = task_of_space(policy.observation_space)
    if task is None and path.name == "model.zip" and path.with_name("policy.json").exists():
        task = task_of_run(read_policy(path.parent).description)
    kept = {key: data.get(key) for key in ("_last_obs", "_last_original_obs", "met")}
    model = SimpleNamespace(policy=policy, gamma=data.get("gamma", 1.0), **kept)
    return Sb3Evaluator(model, str(path), task)
