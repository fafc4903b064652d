"""Agents made of a user's code, and pairs of agents."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.base import Agent, Opinion
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.fox_and_geese import side_to_act
from marblegym.envs.rules.fox_tables import SIDES
from marblegym.envs.rules.jit import Array

Chooser = Callable[[Array, Array], Any]


class FunctionAgent(Agent):
    """Calls `function(observations, masks)` once for a whole batch; it returns one action for each row."""

    always_legal = False

    def __init__(self, function: Chooser, name: str | None = None, observation: str = "flat") -> None:
        self.function, self.observation = function, observation
        self.name = name or str(getattr(function, "__name__", type(function).__name__))

    def seeing(self, observation: str) -> Agent:
        return FunctionAgent(self.function, self.name, observation)

    def choose(self, rules: Rules, games: Array, seeds: Array) -> Array:
        reply = self.function(*rules.observe(games, self.observation))
        try:
            actions = rules.check_actions(np.atleast_1d(reply), len(games))
            rules.refuse_illegal(games, actions)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the agent {self.name} gave a bad reply: {error}") from None
        return actions


def import_function(name: str) -> Chooser:
    """`package.module:callable`, found on the path or, failing that, in the current folder."""
    module_name, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found: Any = importlib.import_module(module_name)
        for part in attribute.split("."):
            found = getattr(found, part)
    except Exception as error:
        raise ValueError(f"cannot load the agent {name}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise ValueError(f"the agent {name} is a {type(found).__name__}, not a callable")
    function: Chooser = found
    return function


class Pair(Agent):
    """One agent for the fox and another for the geese."""

    game = "fox_and_geese"

    def __init__(self, fox: Agent, geese: Agent) -> None:
        self.name = f"{fox.name}+{geese.name}"
        self.by_side = (geese, fox)
        self.always_legal = fox.always_legal and geese.always_legal

    def check(self, rules: Rules, side: str | None = None) -> None:
        super().check(rules)
        for own_side, agent in zip(SIDES, self.by_side, strict=True):
            if side in (None, own_side):
                agent.check(rules, own_side)

    def seeing(self, observation: str) -> Agent:
        return Pair(*(agent.seeing(observation) for agent in reversed(self.by_side)))

    def guide_for(self, side: int) -> Agent | None:
        """The side's own policy if it can judge both sides, and otherwise each policy for its own."""
        both_trained = all(hasattr(agent, "description") for agent in self.by_side)
        return self.by_side[side].guide_for(side) or (self if both_trained else None)

    def _shares(self, games: Array) -> list[tuple[Agent, Array]]:
        shares = (np.flatnonzero(side_to_act(games) == side) for side in range(2))
        return [(agent, rows) for agent, rows in zip(self.by_side, shares, strict=True) if len(rows)]

    def choose(self, rules: Rules, games: Array, seeds: Array) -> Array:
        actions = np.empty(len(games), np.int64)
        for agent, rows in self._shares(games):
            actions[rows] = agent.choose(rules, games.take(rows), seeds[rows])
        return actions

    def opinion(self, rules: Rules, games: Array, least_temperature: float = 0.0) -> Opinion | None:
        whole = Opinion(
            np.empty((len(games), rules.num_actions), np.float32), np.empty(len(games), np.float32)
        )
        for agent, rows in self._shares(games):
            part = agent.opinion(rules, games.take(rows), least_temperature)
            if part is None:
                return None
            whole.probabilities[rows], whole.values[rows] = part
        return whole


def modules_of(agent: object) -> set[str]:
    """The names of the modules that hold an agent's user-written code."""
    if isinstance(agent, Pair):
        return modules_of(agent.by_side[0]) | modules_of(agent.by_side[1])
    return {agent.function.__module__} if isinstance(agent, FunctionAgent) else set()
