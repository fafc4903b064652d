"""Rates and means with their 95% confidence intervals, and Bradley-Terry ratings on the Elo scale."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from marblegym.envs.core.arrays import Array, Flags, Rows
from marblegym.training.evaluation.reports import Figure, NeverMet, Rate

# The 97.5% quantiles of the normal distribution, and of Student's for 1 to 12 degrees of freedom.
Z = 1.959964
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179)

_ELO_PER_LOGIT = 400 / math.log(10)
_PRIOR_DEVIATION = 1000 / _ELO_PER_LOGIT  # keeps the rating of an agent that never loses finite
_MOST_NEWTON_STEPS = 200
_CONVERGED_STEP = 1e-9


# Rates and means


class Proportion(float):
    """A metric that is a rate: the share of `trials` that succeeded. A sweep gives it a rate's interval."""

    trials: int

    def __new__(cls, share: float, trials: int = 1) -> Self:
        proportion = super().__new__(cls, share)
        proportion.trials = int(trials)
        return proportion

    @classmethod
    def of(cls, successes: Flags) -> Self:
        return cls(float(np.mean(successes)), len(successes))


def rounded(share: Array | float) -> float:
    """A share as reports give it."""
    return round(float(share), 4)


def rounded_mean(values: Array) -> float | None:
    return round(float(values.mean()), 2) if len(values) else None


def _wilson(
    share: Array | float, trials: Array | float, squared_errors: Array | float
) -> tuple[Array, Array]:
    """With `trials * share * (1 - share)` as the squared errors, this is Wilson's interval."""
    middle = (share * trials + Z * Z / 2) / (trials + Z * Z)
    margin = Z * np.sqrt(squared_errors + Z * Z / 4) / (trials + Z * Z)
    return np.clip(middle - margin, 0, 1), np.clip(middle + margin, 0, 1)


def rate(successes: Array, trials: Array | None = None, *, sampled: bool = True) -> Rate:
    """The share of successes. Each independent sample has one trial, or as many as `trials` gives it.

    The variance is the samples' own, so a draw may count half, and the trials of one sample may depend on
    each other. Unless chance `sampled` them, the share is exact and has no interval.
    """
    if trials is None:
        trials = np.ones(len(successes))
    count = successes.sum().item()
    total = float(trials.sum())
    share = count / total
    squared_errors = float(((successes - share * trials) ** 2).sum())
    low, high = _wilson(share, total, squared_errors)
    interval = [rounded(low), rounded(high)] if sampled else None
    return {"count": count, "rate": rounded(share), "interval": interval}


def never_met(is_won: Flags, suite_rows: Rows, met: set[int] | None) -> NeverMet | None:
    """The wins among those of a suite's rows that training never met. None if nobody counted."""
    if met is None:
        return None
    unmet = is_won[~np.isin(suite_rows, list(met))]
    return {"games": len(unmet), "won": rate(unmet) if len(unmet) else None}


def interval_arms(figure: Figure) -> tuple[float, float]:
    """How far its interval reaches below and above its value."""
    if not figure["interval"]:
        return 0.0, 0.0
    low, high = figure["interval"]
    return abs(figure["value"] - low), abs(high - figure["value"])


def difference_interval(first: Figure, second: Figure) -> list[float] | None:
    """Of the first less the second, by Newcombe's method, which adds the two intervals' arms in squares."""
    if not (first["interval"] or second["interval"]):
        return None
    first_below, first_above = interval_arms(first)
    second_below, second_above = interval_arms(second)
    difference = first["value"] - second["value"]
    low = difference - np.hypot(first_below, second_above)
    high = difference + np.hypot(first_above, second_below)
    return [rounded(low), rounded(high)]


def _student_quantile(freedom: int) -> float:
    if freedom <= len(_STUDENT):
        return _STUDENT[freedom - 1]
    # The first terms of the quantile's expansion are right to three digits here.
    return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)


def mean_interval(samples: Array, trials: Array | int | None = None) -> tuple[Array, Array, Array]:
    """The mean of several runs along the first axis, and the ends of Student's interval.

    Where the figures are rates, `trials` has the number behind each, or one number for all. The interval then
    stays within 0 and 1, and is never narrower than that of all the trials together: a few runs often agree
    by chance.
    """
    runs = len(samples)
    mean = samples.mean(axis=0)
    if runs == 1:
        return mean, mean, mean
    margin = _student_quantile(runs - 1) * samples.std(axis=0, ddof=1) / math.sqrt(runs)
    if trials is None:
        return mean, mean - margin, mean + margin
    # The runs count alike in the mean, so it varies as much as one rate over this many trials.
    pooled_trials = runs**2 / (1 / np.broadcast_to(trials, samples.shape)).sum(axis=0)
    pooled_low, pooled_high = _wilson(mean, pooled_trials, pooled_trials * mean * (1 - mean))
    return mean, np.clip(mean - margin, 0, pooled_low), np.clip(mean + margin, pooled_high, 1)


# Ratings


class Series(NamedTuple):
    """The games of two players, by their numbers, with each on one side."""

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
    # This is a logistic regression, with a weight for each player and a last one for the advantage.
    advantage = players
    design = np.zeros((len(results), players + 1))
    for row, series in enumerate(results):
        design[row, series.fox] = 1
        design[row, series.geese] = -1
        design[row, advantage] = 1
    points = np.array([series.fox_points for series in results], float)
    games = np.array([series.games for series in results], float)
    weights, curvature = _logistic_regression(design, points, games)

    centring = np.eye(players + 1)  # it takes the players' mean from each player's weight
    centring[:players, :players] -= 1 / players
    elo = _ELO_PER_LOGIT * centring @ weights
    influence = centring @ np.linalg.inv(curvature)
    variances = np.diag(influence @ centring.T)
    if by_opening is not None:
        errors = by_opening - by_opening.mean(axis=1, keepdims=True)
        sandwich_variances = ((influence @ design.T @ errors) ** 2).sum(axis=1)
        variances = np.maximum(variances, sandwich_variances)
    margins = _ELO_PER_LOGIT * Z * np.sqrt(variances)
    return Ratings(elo[:players], margins[:players], float(elo[advantage]), float(margins[advantage]))


def _logistic_regression(design: Array, points: Array, games: Array) -> tuple[Array, Array]:
    """By Newton's method: the likeliest weights under a normal prior, and the curvature there."""
    size = design.shape[1]
    prior = np.eye(size) / _PRIOR_DEVIATION**2
    weights = np.zeros(size)
    for _ in range(_MOST_NEWTON_STEPS):
        expected = 1 / (1 + np.exp(-design @ weights))
        gradient = design.T @ (points - games * expected) - prior @ weights
        curvature = design.T * (games * expected * (1 - expected)) @ design + prior
        step = np.linalg.solve(curvature, gradient)
        step_size = np.abs(step).max()
        weights += step / max(1.0, step_size)  # a full step can overshoot
        if step_size < _CONVERGED_STEP:
            break
    return weights, curvature
