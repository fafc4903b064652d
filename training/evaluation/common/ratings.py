"""Bradley-Terry ratings on the Elo scale, with a term for the advantage of playing the fox."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Array
from marblegym.training.evaluation.common.statistics import Z

_ELO = 400 / math.log(10)
_PRIOR_DEVIATION = 1000 / _ELO  # keeps the rating of an agent that never loses finite


class Series(NamedTuple):
    fox: int
    geese: int
    fox_points: float  # 1 for a win, a half for a truncation
    games: int


class Ratings(NamedTuple):
    elo: Array  # with mean 0
    margins: Array  # half the width of each 95% interval
    fox_advantage: float
    fox_margin: float


def fit_ratings(players: int, results: Sequence[Series], by_opening: Array | None = None) -> Ratings:
    """The fox wins with the probability sigmoid(its rating - the other's + the advantage).

    `by_opening` has the fox's points (series, openings). Games from one opening depend on each other, so
    the margins are at least those of the sandwich estimator over the openings.
    """
    design = np.zeros((len(results), players + 1))
    for row, series in enumerate(results):
        design[row, [series.fox, series.geese, players]] = 1, -1, 1
    points, games = np.array([(series.fox_points, series.games) for series in results]).T
    prior, strengths = np.eye(players + 1) / _PRIOR_DEVIATION**2, np.zeros(players + 1)
    for _ in range(200):
        expected = 1 / (1 + np.exp(-design @ strengths))
        curvature = design.T * (games * expected * (1 - expected)) @ design + prior
        step = np.linalg.solve(curvature, design.T @ (points - games * expected) - prior @ strengths)
        strengths += step / max(1.0, np.abs(step).max())  # a full Newton step can overshoot
        if np.abs(step).max() < 1e-9:
            break
    centring = np.eye(players + 1)
    centring[:players, :players] -= 1 / players
    elo = _ELO * centring @ strengths
    influence = centring @ np.linalg.inv(curvature)
    variances = np.diag(influence @ centring.T)
    if by_opening is not None:
        errors = by_opening - by_opening.mean(axis=1, keepdims=True)
        variances = np.maximum(variances, ((influence @ design.T @ errors) ** 2).sum(axis=1))
    margins = _ELO * Z * np.sqrt(variances)
    return Ratings(elo[:players], margins[:players], float(elo[players]), float(margins[players]))
