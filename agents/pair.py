"""`FOX+GEESE`: an agent for each side of Fox and Geese."""

import copy

import numpy as np

from marblegym.agents.actor import Actor, Opinion
from marblegym.envs.rules.arrays import Actions, Array, Games, Seeds
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.fox_and_geese.rules import FoxAndGeese


class Pair(Actor):
    """One agent for the fox and another for the geese."""

    game = FoxAndGeese.name

    def __init__(self, fox: Actor, geese: Actor) -> None:
        self.name = f"{fox.name}+{geese.name}"
        self.by_side = (geese, fox)
        self.always_legal = fox.always_legal and geese.always_legal

    def check(self, rules: Rules, side: str | None = None) -> None:
        super().check(rules)
        for own_side, agent in zip(rules.players, self.by_side, strict=True):
            if side in (None, own_side):
                agent.check(rules, own_side)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self.by_side[side].uses_seed(rules, side)

    def seeing(self, observation: str) -> Actor:
        twin = copy.copy(self)
        twin.by_side = (self.by_side[0].seeing(observation), self.by_side[1].seeing(observation))
        return twin

    def masked(self) -> Actor:
        return Pair(self.by_side[1].masked(), self.by_side[0].masked())

    def has_opinion(self, rules: Rules, side: str) -> bool:
        return self.by_side[rules.players.index(side)].has_opinion(rules, side)

    def guide_for(self, rules: Rules, side: int) -> Actor | None:
        """The side's own policy if we know that it can judge both sides, and otherwise each for its own."""
        own = self.by_side[side]
        if own.always_legal and (guide := own.guide_for(rules, side)):
            return guide
        return self if all(self.has_opinion(rules, name) for name in rules.players) else None

    def options(self) -> dict[str, float]:
        return self.by_side[1].options() | self.by_side[0].options()

    def met(self, suite: str) -> set[int] | None:
        geese, fox = (agent.met(suite) for agent in self.by_side)
        return None if geese is None or fox is None else geese | fox

    def user_modules(self) -> set[str]:
        return self.by_side[0].user_modules() | self.by_side[1].user_modules()

    def _shares(self, rules: Rules, games: Games) -> list[tuple[Actor, Array]]:
        shares = (np.flatnonzero(rules.to_act(games) == side) for side in range(2))
        return [(agent, rows) for agent, rows in zip(self.by_side, shares, strict=True) if len(rows)]

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        actions = np.empty(len(games), np.int64)
        for agent, rows in self._shares(rules, games):
            actions[rows] = agent.choose(rules, games.take(rows), seeds[rows])
        return actions

    def opinion(self, rules: Rules, games: Games, least_temperature: float = 0.0) -> Opinion | None:
        whole = Opinion.blank(rules, len(games))
        for agent, rows in self._shares(rules, games):
            part = agent.opinion(rules, games.take(rows), least_temperature)
            if part is None:
                return None
            whole.probabilities[rows], whole.values[rows] = part
        return whole
