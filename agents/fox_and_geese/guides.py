"""The priors and values that a search for one side gets, at the positions of both."""

import functools
from collections.abc import Callable

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.evaluator import softmax
from marblegym.agents.fox_and_geese.alphabeta import search
from marblegym.envs.core.arrays import Array, Games
from marblegym.envs.core.rules import Rules, outcomes

Guide = Callable[[Games], tuple[Array, Array]]  # to priors, and values for the side that acts
EXPECTED_DEPTHS = 2, 6
_LEAST_TEMPERATURE = 0.1  # sharper priors would keep the search from ever doubting them
_REPLY_TEMPERATURE = 0.25  # turns the values of the other side's actions into its priors
_EXPECTING_TEMPERATURE = 0.5  # expected replies are few, which leaves simulations for doubtful actions
_POINTS = 4.0  # of the heuristic: an action this much worse is expected e times less often


def _by_side(rules: Rules, side: int, own: Guide, other: Guide) -> Guide:
    def guide(games: Games) -> tuple[Array, Array]:
        priors, values = (
            np.empty((len(games), rules.num_actions), np.float32),
            np.empty(len(games), np.float32),
        )
        for part, rows in ((own, rules.to_act(games) == side), (other, rules.to_act(games) != side)):
            if rows.any():
                priors[rows], values[rows] = part(games.take(np.flatnonzero(rows)))
        return priors, values

    return guide


def _looking_ahead(rules: Rules, side: int, own: Guide) -> Guide:
    """For a network that has acted only for `side`: the other side's turn is tried to its end."""

    def replies(games: Games) -> tuple[Array, Array]:
        rows, actions, after = rules.children(games)
        worth, playing = outcomes(rules, after)[:, 1 - side], np.flatnonzero(after["ending"] == 0)
        signs = np.where(rules.to_act(after)[playing] == side, -1, 1)
        worth[playing] = guide(after.take(playing))[1].clip(-1, 1) * signs
        values = np.full((len(games), rules.num_actions), -np.inf, np.float32)
        values[rows, actions] = worth
        return softmax(values / _REPLY_TEMPERATURE), values.max(axis=1)

    guide = _by_side(rules, side, own, replies)
    return guide


def _searched_priors(rules: Rules, games: Games, depth: int) -> Array:
    rows, actions, after = rules.children(games)
    scores = np.full((len(games), rules.num_actions), -np.inf, np.float32)
    turn_ends = rules.to_act(after) != rules.to_act(games)[rows]
    for part, depth_left, sign in ((turn_ends, depth - 1, -1), (~turn_ends, depth, 1)):
        found = search(after.take(np.flatnonzero(part)), np.zeros(part.sum(), np.int64), depth_left)
        scores[rows[part], actions[part]] = sign * found[:, 1]
    return softmax(scores / _POINTS)


def guide_for(agent: Actor, rules: Rules, side: int, expected_depth: int = 0) -> Guide:
    """With a depth, the other side is expected to play like that search, and not as well as it can."""
    own, other = agent.evaluator(side), agent.evaluator(1 - side)
    assert own is not None
    least = _EXPECTING_TEMPERATURE if expected_depth else _LEAST_TEMPERATURE
    asked: Guide = functools.partial(own.priors_and_values, rules, least_temperature=least)
    if judges_both := own.judges_both_sides and (own is other or own.is_ours):
        guide = asked
    elif other is not own and other is not None and other.has_values(rules):
        guide = _by_side(
            rules, side, asked, functools.partial(other.priors_and_values, rules, least_temperature=least)
        )
    else:
        guide = _looking_ahead(rules, side, asked)

    def expected(games: Games) -> tuple[Array, Array]:
        values = own.expected_values(rules, games) if judges_both else guide(games)[1]
        return _searched_priors(rules, games, expected_depth), values

    return _by_side(rules, side, asked, expected) if expected_depth else guide
