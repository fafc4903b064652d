"""A model saved by Stable-Baselines3, as an agent. Loading one unpickles it, so the user must trust it."""

import inspect
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from marblegym.agents.actor import Actor
from marblegym.agents.custom import look_in_current_folder
from marblegym.agents.learned.policies import build_policy
from marblegym.agents.learned.policy_file import read_policy
from marblegym.envs.spaces import TASK
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.extras import require


def _read_policy(path: Path) -> tuple[Any, dict[str, Any]]:
    """The policy alone: a zip does not name its algorithm, whose `load` would also reseed NumPy."""
    import torch
    from stable_baselines3.common.policies import ActorCriticPolicy
    from stable_baselines3.common.save_util import load_from_zip_file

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


def load_zip(path: Path, trust: bool) -> Actor:
    if not trust:
        raise UsageError(
            f"loading {path} can run code hidden in it; if you trust it, add --trust (trust=True)"
        )
    require("train", "an SB3 model")
    from marblegym.agents.learned.sb3_model import Sb3Agent

    look_in_current_folder()  # for the module of the user's own policy
    try:
        policy, data = _read_policy(path)
    except Exception as error:
        raise UsageError(f"cannot load {path} as an SB3 model: {type(error).__name__}: {error}") from error
    space = policy.observation_space
    if not hasattr(space, TASK) and path.name == "model.zip" and path.with_name("policy.json").exists():
        run = build_policy(str(path), *read_policy(path.parent))  # of a release whose zips had no task
        side = {"side": run.description.sides[0]} if len(run.description.sides) == 1 else {}
        setattr(space, TASK, {"game": run.rules.name, "options": run.home().settings | side})
    last_seen = {key: data.get(key) for key in ("_last_obs", "_last_original_obs")}
    return Sb3Agent(SimpleNamespace(policy=policy, **last_seen), str(path))
