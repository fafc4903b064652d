"""Agents made of a user's code, and finding that code by name."""

import copy
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from marblegym.agents.actor import Actor, Opinion
from marblegym.agents.base import Agent, checked_reply
from marblegym.agents.learned.user_network import Scores, checked_scores, holds_logits, opinion_of
from marblegym.envs.rules.arrays import Actions, Array, Games, Seeds
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.states import snapshot
from marblegym.envs.support.errors import UsageError

Chooser = Callable[[Array, Array], Any] | Callable[[Array], Any]


class Model(Protocol):
    """One of Stable-Baselines3, which the base install cannot name."""

    policy: Any

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


def _accepts(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _first_turn(rules: Rules, side: str) -> Games:
    """A position in which this side acts."""
    games = rules.start.repeat(1)
    while rules.players[rules.to_act(games)[0]] != side and not games["ending"][0]:
        rules.play(games, rules.masks(games).argmax(axis=1))
    return games


class FunctionAgent(Actor):
    """Calls `function(observations, masks)`, or `function(observations)`, once for a whole batch.

    It returns an action for each row, or logits, or logits and values.
    """

    always_legal = False

    def __init__(self, function: Chooser, name: str | None = None) -> None:
        self.function, self.takes_masks = function, _accepts(function, 2)
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.observation, self.follows_env = "flat", True
        self._has_values: bool | None = None

    def seeing(self, observation: str) -> Actor:
        twin = copy.copy(self)
        twin.observation = observation if self.follows_env else self.observation
        return twin

    def always_seeing(self, observation: str) -> Actor:
        twin = copy.copy(self)
        twin.observation, twin.follows_env = observation, False
        return twin

    def _reply(self, rules: Rules, games: Games) -> Any:
        return self.function(*rules.observe(games, self.observation)[: 1 + self.takes_masks])

    def _scores(self, rules: Rules, games: Games, reply: Any) -> Scores:
        return checked_scores(self.name, reply, rules.masks(games))

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        reply = self._reply(rules, games)
        if not holds_logits(reply):
            return checked_reply(self.name, reply, rules, games)
        actions: Actions = self._scores(rules, games, reply)[0].argmax(axis=1)
        return actions

    def opinion(self, rules: Rules, games: Games, least_temperature: float = 0.0) -> Opinion | None:
        reply = self._reply(rules, games)
        if not holds_logits(reply):
            return None
        return opinion_of(self._scores(rules, games, reply), max(1.0, least_temperature))

    def has_opinion(self, rules: Rules, side: str) -> bool:
        """Only a call tells. If that fails, the function is let in, so that its failure is reported."""
        if self._has_values is None:
            try:
                self._has_values = self.opinion(rules, _first_turn(rules, side)) is not None
            except Exception:
                return True
        return self._has_values

    def guide_for(self, rules: Rules, side: int) -> Actor | None:
        return self if self.has_opinion(rules, rules.players[side]) else None

    def user_modules(self) -> set[str]:
        return {self.function.__module__}


class SubclassAgent(Actor):
    """Drives a user's subclass of `Agent`."""

    always_legal = False

    def __init__(self, agent: Agent) -> None:
        self.agent, self.name = agent, agent.name

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        self.agent._generator = np.random.default_rng(seeds.view(np.uint64))
        actions: Actions = self.agent.act(snapshot(rules, games))
        return actions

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
    if _is_a(thing, "stable_baselines3.common.base_class", "BaseAlgorithm") or _is_a(
        thing, "stable_baselines3.common.policies", "BasePolicy"
    ):
        from marblegym.agents.learned.sb3_model import Sb3Agent

        return Sb3Agent(thing, name)
    # A module that needs the masks too is called as any other function is, with NumPy's arrays.
    if _is_a(thing, "torch.nn", "Module") and _accepts(thing.forward, 1):
        from marblegym.agents.learned.torch_module import ModuleAgent

        return ModuleAgent(thing, name)
    return FunctionAgent(thing, name) if callable(thing) else None


def look_in_current_folder() -> None:
    """Let imports find the user's modules there, after everything that is installed."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_agent(name: str) -> Agent:
    """`package.module:name`, found on the path or, failing that, in the current folder.

    It names anything that `from_object` takes. A subclass of `Agent` must need no arguments.
    """
    module_name, _, attribute = name.partition(":")
    look_in_current_folder()
    try:
        found: Any = importlib.import_module(module_name)
        for part in attribute.split("."):
            found = getattr(found, part)
        agent = from_object(found, name)
    except Exception as error:
        raise UsageError(f"cannot load the agent {name}: {type(error).__name__}: {error}") from error
    if agent is None:
        raise UsageError(f"the agent {name} is a {type(found).__name__}, not a callable or an SB3 model")
    return agent
