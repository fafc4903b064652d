"""Agents made of a user's objects, and finding a user's code by name."""

import importlib.util
import pkgutil
import re
import secrets
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.agent import Agent, checked_reply, unchecked_act
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.networks.function import FunctionEvaluator, accepts
from marblegym.envs.adapters.states import snapshot
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.user_modules import loading as loading

CODE_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


class Model(Protocol):
    """One of Stable-Baselines3, which the base install cannot name."""

    policy: Any

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


class SubclassAgent(Actor):
    """Drives a user's subclass of `Agent`."""

    always_legal = False

    def __init__(self, agent: Agent) -> None:
        self.agent, self.name = agent, agent.name

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        self.agent.generator = np.random.default_rng(seeds.view(np.uint64))
        answer = unchecked_act(self.agent, snapshot(rules, games))
        return checked_reply(self.name, answer, rules, games)

    def user_modules(self) -> set[str]:
        return {type(self.agent).__module__}


def as_actor(agent: Agent) -> Actor:
    return agent if isinstance(agent, Actor) else SubclassAgent(agent)


def _is_a(thing: object, module: str, name: str) -> bool:
    """Whoever holds an instance has imported its library, so this imports nothing."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def from_object(thing: Any, name: str | None = None) -> Agent | None:
    """An `Agent` or its class, an SB3 model or policy, a PyTorch module or a function; None for the rest."""
    if isinstance(thing, type) and issubclass(thing, Agent):
        thing = thing()
    if isinstance(thing, Agent):
        return thing
    sb3 = "stable_baselines3.common"
    if _is_a(thing, f"{sb3}.base_class", "BaseAlgorithm") or _is_a(thing, f"{sb3}.policies", "BasePolicy"):
        from marblegym.agents.networks.sb3_model import Sb3Evaluator

        return NetworkAgent(Sb3Evaluator(thing, name))
    # A module that needs the masks too is called as any other function is, with NumPy's arrays.
    if _is_a(thing, "torch.nn", "Module") and accepts(thing.forward, 1):
        from marblegym.agents.networks.torch_module import ModuleEvaluator

        return NetworkAgent(ModuleEvaluator(thing, name))
    return NetworkAgent(FunctionEvaluator(thing, name)) if callable(thing) else None


def import_callable(name: str, kind: str) -> Any:
    """`package.module:name`, found on the path or, failing that, in the current folder."""
    if not CODE_NAME.fullmatch(name):
        raise UsageError(f"a recipe names its {kind} as module:callable, not as {name!r}")
    with loading(f"the {kind} {name}"):
        found = pkgutil.resolve_name(name)
    if not callable(found):
        raise UsageError(f"the {kind} {name} is a {type(found).__name__}, not a callable")
    return found


def agent_in_file(path: str) -> Agent:
    """What a Python file calls `agent` or `act`, or else its only subclass of `Agent`."""
    name = f"marblegym_agent_{secrets.token_hex(8)}"  # the file's own name may be that of any library
    spec = importlib.util.spec_from_loader(name, loader := SourceFileLoader(name, path))
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(path).resolve().parent))
    with loading(f"the agent {path}"):
        loader.exec_module(module)
        cloudpickle.register_pickle_by_value(module)  # a worker cannot import it by that name
        own = vars(module)
        found = [own[key] for key in ("agent", "act") if key in own][:1] or [
            kind
            for kind in own.values()
            if isinstance(kind, type) and issubclass(kind, Agent) and kind.__module__ == name
        ]
        agent = from_object(found[0], path) if len(found) == 1 else None
    if agent is None:
        raise UsageError(f"{path} must define a function `act`, an `agent`, or exactly one subclass of Agent")
    agent.name = path
    return agent


def import_agent(name: str) -> Agent:
    """It names anything that `from_object` takes. A subclass of `Agent` must need no arguments."""
    with loading(f"the agent {name}"):
        agent = from_object(found := pkgutil.resolve_name(name), name)
    if agent is None:
        raise UsageError(f"the agent {name} is a {type(found).__name__}, not a callable or an SB3 model")
    return agent
