"""`FOX+GEESE`: an agent for each side of a game for two."""

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.agent import Reply
from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.agents.networks.tasks import shared_task
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError


class Pair(Actor):
    def __init__(self, fox: Actor, geese: Actor) -> None:
        self.name, self.parts = f"{fox.name}+{geese.name}", (geese, fox)
        self.always_legal = fox.always_legal and geese.always_legal

    def check(self, rules: Rules, side: str | None = None) -> None:
        if len(rules.players) != 2:
            raise UsageError(f"{self.name} plays a game for two, not {rules.title}")
        for own_side, agent in zip(rules.players, self.parts, strict=True):
            if side in (None, own_side):
                agent.check(rules, own_side)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self.parts[side].uses_seed(rules, side)

    def task(self) -> TrainingTask | None:
        return shared_task({part.name: part.task() for part in self.parts})

    def evaluator(self, side: int) -> Evaluator | None:
        return self.parts[side].evaluator(side)

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        actions = np.empty(len(games), np.int64)
        for side, agent in enumerate(self.parts):
            if len(rows := np.flatnonzero(rules.to_act(games) == side)):
                actions[rows] = agent.choose(rules, games.take(rows), seeds[rows])
        return actions

    def reply(self, rules: Rules, games: Games, seeds: Seeds) -> Reply:
        actions = np.empty(len(games), np.int64)
        faults: dict[int, str] = {}
        for side, agent in enumerate(self.parts):
            if len(rows := np.flatnonzero(rules.to_act(games) == side)):
                actions[rows], own_faults = agent.reply(rules, games.take(rows), seeds[rows])
                faults |= {int(rows[row]): fault for row, fault in own_faults.items()}
        return Reply(actions, faults)
