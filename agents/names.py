"""Agents by name."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from marblegym.agents.base import Agent
from marblegym.agents.baselines import Greedy, Random
from marblegym.agents.custom import Chooser, FunctionAgent, Pair, import_function
from marblegym.envs.files import PathLike
from marblegym.envs.rules.notation import quote, unknown

AgentLike: TypeAlias = PathLike | Agent | Chooser
AGENTS = {
    "random": "a uniform legal action",
    "greedy": "looks one action ahead",
    "RUN_FOLDER": "the policy that `marblegym train` left there",
    "package.module:callable": "your function from observations and masks to actions",
    "FOX+GEESE": "one agent for each side",
}


def load(agent: AgentLike, seed: int | None = None) -> Agent:
    """An agent from its name, a run folder, or a function of observations and masks."""
    if isinstance(agent, Agent):
        if seed is not None:
            agent.seed(seed)
        return agent
    if isinstance(agent, os.PathLike):
        loaded = _from_path(Path(agent))
    elif isinstance(agent, str):
        loaded = _from_name(agent.strip())
    elif callable(agent):
        loaded = FunctionAgent(agent)
    else:
        raise TypeError(f"an agent is a name, a folder or a callable, not {quote(agent)}")
    loaded.seed(seed)
    return loaded


def _from_path(path: Path) -> Agent:
    # Imported here because pydantic would slow the start of every env that has an opponent.
    from marblegym.agents.policies import build_policy
    from marblegym.agents.policy_file import read_policy

    if not path.exists():
        raise ValueError(f"there is no agent at {path}")
    return build_policy(str(path), *read_policy(path if path.is_dir() else path.parent))


def _from_name(name: str) -> Agent:
    plain = {"random": Random, "greedy": Greedy}
    if name.lower() in plain:
        return plain[name.lower()]()
    if name and Path(name).exists():
        return _from_path(Path(name))
    if name.count("+") == 1:
        return Pair(*(_from_name(part.strip()) for part in name.split("+")))
    if re.fullmatch(r"[^\W\d][\w.]*:[^\W\d][\w.]*", name):
        return FunctionAgent(import_function(name), name)
    if "/" in name or os.sep in name:
        raise ValueError(f"there is no agent at {name}")
    raise ValueError(unknown("agent", name, AGENTS))
