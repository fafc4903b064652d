"""Finding the positions that a network misjudges on the lines of its own play, in any game for two."""

from collections import deque

import numpy as np

from marblegym.agents.search.simulations import Evaluate
from marblegym.envs.core.arrays import Actions, Array, Games, Rows, join_games
from marblegym.envs.core.rules import Rules, outcomes

_DEPTH = 120
_REMEMBERED_ACTIONS = 8  # positions this recent count as less even, or the beam would fill with shuffling
_NOISE = 0.05  # on a value, which keeps the beam varied
_BLAME = 0.8  # the share of a position's error that falls on the position before it
_LEAST_ERROR = 1e-6  # so that errors can serve as weights


def _judge(rules: Rules, evaluate: Evaluate, side: int, games: Games) -> tuple[Array, Actions]:
    """Each game's value for `side`, and the network's action in it."""
    values, actions = outcomes(rules, games)[:, side], np.zeros(len(games), np.int64)
    if len(rows := np.flatnonzero(games["ending"] == 0)):
        logits, own = evaluate(playing := games.take(rows))
        values[rows] = np.where(rules.to_act(playing) == side, own, -own)
        actions[rows] = logits.argmax(axis=1)
    return values, actions


def _successors(rules: Rules, side: int, games: Games, actions: Actions) -> tuple[Rows, Games]:
    """By its action where `side` acts, and by every action elsewhere. First come their parents' rows."""
    is_own = rules.to_act(games) == side
    own, others = np.flatnonzero(is_own), np.flatnonzero(~is_own)
    rules.play(moved := games.take(own), actions[own])
    rows, _, replies = rules.children(games.take(others))
    return np.append(own, others[rows]), join_games([moved, replies])


def misjudged_positions(
    rules: Rules, evaluate: Evaluate, side: int, width: int, random: np.random.Generator
) -> tuple[Games, Array]:
    """The positions of a beam from the start, and how far each one's value is from that of what follows.

    The network acts for `side`, and every reply is tried. The beam keeps the most even positions, so it
    follows the replies that trouble a network which is winning, and those that give a losing one a chance.
    """
    layers, errors, parents = list[Games](), list[Array](), list[Rows]()
    recent = deque([np.empty(0, np.int64)], _REMEMBERED_ACTIONS)
    games = rules.without_turn_limit(rules.start)
    values, actions = _judge(rules, evaluate, side, games)
    while len(games) and len(layers) < _DEPTH:
        sources, after = _successors(rules, side, games, actions)
        keys, distinct, twins = np.unique(rules.keys(after, False), return_index=True, return_inverse=True)
        after, worst = after.take(distinct), np.ones_like(values)
        next_values, next_actions = _judge(rules, evaluate, side, after)
        np.minimum.at(worst, sources, next_values[twins])
        layers.append(games)
        errors.append(np.abs(values - worst) + _LEAST_ERROR)

        noise = random.normal(size=len(keys)) + 2 * np.isin(keys, np.concatenate(recent))
        order = np.argsort(np.abs(next_values) + _NOISE * noise)
        kept = order[after["ending"][order] == 0][:width]
        games, values, actions = after.take(kept), next_values[kept], next_actions[kept]
        parents.append(sources[distinct[kept]])
        recent.append(keys)
    for number in reversed(range(len(layers) - 1)):
        np.maximum.at(errors[number], parents[number], _BLAME * errors[number + 1])
    return join_games(layers), np.concatenate(errors)
