"""Telling from random games, in about a second, that a game has too many positions to solve."""

import math

import numpy as np

from marblegym.envs.core.actions import random_actions
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import Rules

_ACTIONS = 64


def estimate_widths(rules: Rules, most: int) -> list[float]:
    """From below, the number of positions after each number of actions. It stops at one that passes `most`.

    The fewer random games meet in one position, the more positions there are. This is Chao's estimator.
    """
    generator, games = np.random.default_rng(0), rules.start.repeat(int(15 * math.sqrt(most)))
    widths = [1.0]
    while len(widths) <= _ACTIONS and widths[-1] <= most and not games["ending"].all():
        games = rules.without_turn_limit(games.take(np.flatnonzero(games["ending"] == 0)))
        rules.play(games, random_actions(rules, games, random_words(generator, len(games))))
        counts = np.unique(rules.keys(games, True), return_counts=True)[1]
        once, twice = int((counts == 1).sum()), int((counts == 2).sum())
        widths.append(len(counts) + once * (once - 1) / (2 * (twice + 3)))
    return widths
