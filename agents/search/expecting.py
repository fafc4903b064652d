"""A guide that expects the other side to play like a shallow search, and not as well as it can."""

import numpy as np

from marblegym.agents.actor import Actor, Opinion, softmax
from marblegym.agents.search.alphabeta import search
from marblegym.envs.rules.arrays import Actions, Array, Games, Seeds
from marblegym.envs.rules.base import Rules

DEPTHS = 2, 6
_POINTS = 4.0  # of the heuristic: an action this much worse is expected e times less often
_OWN_TEMPERATURE = 0.5  # the replies are few, which leaves simulations for actions that the network doubts


def _searched_scores(rules: Rules, games: Games, depth: int) -> Array:
    """(games, actions): each action's score for the mover at that depth, and -inf if it is illegal."""
    rows, actions, after = rules.children(games)
    scores = np.full((len(games), rules.num_actions), -np.inf, np.float32)
    turn_ends = rules.to_act(after) != rules.to_act(games)[rows]
    for part, depth_left, sign in ((turn_ends, depth - 1, -1), (~turn_ends, depth, 1)):
        found = search(after.take(np.flatnonzero(part)), np.zeros(part.sum(), np.int64), depth_left)
        scores[rows[part], actions[part]] = sign * found[:, 1]
    return scores


class ExpectingGuide(Actor):
    """The network values every position, and the search gives the other side's probabilities."""

    def __init__(self, guide: Actor, side: int, depth: int) -> None:
        self.name, self.guide, self.side, self.depth = guide.name, guide, side, depth

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        return self.guide.choose(rules, games, seeds)

    def opinion(self, rules: Rules, games: Games, least_temperature: float = 0.0) -> Opinion:
        whole, own = Opinion.blank(rules, len(games)), rules.to_act(games) == self.side
        if own.any():
            temperature = max(least_temperature, _OWN_TEMPERATURE)
            part = self.guide.opinion(rules, games.take(np.flatnonzero(own)), temperature)
            assert part is not None
            whole.probabilities[own], whole.values[own] = part
        if not own.all():
            theirs = games.take(np.flatnonzero(~own))
            whole.probabilities[~own] = softmax(_searched_scores(rules, theirs, self.depth) / _POINTS)
            whole.values[~own] = self.guide.expected_values(rules, theirs)
        return whole
