"""How `greedy` plays solitaire: it keeps the most jumps open."""

from marblegym.agents.core.ties import best_children
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.solitaire.state import PERFECT


def choose(rules: Rules, games: Games, seeds: Seeds) -> Actions:
    rows, actions, after = rules.children(games)
    return actions[best_children(rows, after["choices"] + (after["ending"] == PERFECT), seeds)]
