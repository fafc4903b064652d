"""`random`, which plays any game, and `greedy`."""

from collections.abc import Callable

from marblegym.agents.core.actor import Actor
from marblegym.envs.core.actions import random_actions
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.rules import Rules


class Random(Actor):
    name = "random"

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        return random_actions(rules, games, seeds)


class Greedy(Actor):
    """Looks one action ahead, by the game's own measure."""

    name = "greedy"

    def _choice(self, rules: Rules) -> Callable[[Rules, Games, Seeds], Actions]:
        from marblegym.agents.by_game import knowledge_of  # it loads every solver, which `random` can spare

        return knowledge_of(type(rules), "greedy").greedy

    def check(self, rules: Rules, side: str | None = None) -> None:
        self._choice(rules)

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        return self._choice(rules)(rules, games, seeds)
