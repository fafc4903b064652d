"""Confidence intervals, all at 95%, and ratings on the Elo scale."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from marblegym.envs.core.arrays import Array, Flags
from marblegym.training.evaluation.reports import Figure, NeverMet, Rate

Z = 1.959964
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179)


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


def _wilson(
    share: Array | float, trials: Array | float, squared_errors: Array | float
) -> tuple[Array, Array]:
    """With `trials * share * (1 - share)` as the squared errors, this is Wilson's interval."""
    middle = (share * trials + Z * Z / 2) / (trials + Z * Z)
    half = Z * np.sqrt(squared_errors + Z * Z / 4) / (trials + Z * Z)
    return np.clip(middle - half, 0, 1), np.clip(middle + half, 0, 1)


def rate(successes: Array, trials: Array | None = None, *, sampled: bool = True) -> Rate:
    """A share, from independent samples that each have from 0 to 1 successes in one trial or in `trials`.

    The variance is the samples' own, so a draw may count half, and the trials of one sample may depend on
    each other. Unless chance `sampled` them, the share is exact and has no interval.
    """
    trials = np.ones(len(successes)) if trials is None else trials
    count, total = successes.sum().item(), float(trials.sum())
    ends = _wilson(count / total, total, float(((successes - count / total * trials) ** 2).sum()))
    interval = [round(float(end), 4) for end in ends] if sampled else None
    return {"count": count, "rate": round(count / total, 4), "interval": interval}


def never_met(won: Flags, met: set[int] | None, first: int = 0) -> NeverMet | None:
    """`won` is for the positions of a suite from number `first` on."""
    if met is None:
        return None
    unmet = won[~np.isin(np.arange(len(won)) + first, list(met))]
    return {"games": len(unmet), "won": rate(unmet) if len(unmet) else None}


def difference_interval(first: Figure, second: Figure) -> list[float] | None:
    """Of the first less the second, by Newcombe's method, which adds the two intervals' arms in squares."""
    if not (first["interval"] or second["interval"]):
        return None
    arms, other = (
        np.abs(np.subtract(own["interval"] or [own["value"]] * 2, own["value"])) for own in (first, second)
    )
    ends = first["value"] - second["value"] + np.hypot(arms, other[::-1]) * (-1, 1)
    return [round(float(end), 4) for end in ends]


def mean_interval(samples: Array, trials: Array | int | None = None) -> tuple[Array, Array, Array]:
    """The mean of several runs along the first axis, and the ends of Student's interval.

    Where the figures are rates, `trials` has the number behind each, or one number for all. The interval then
    stays within 0 and 1, and is never narrower than that of all the trials together: a few runs often agree
    by chance.
    """
    mean, freedom, margin = samples.mean(axis=0), len(samples) - 1, 0.0
    if freedom:
        # Past the table, the first terms of the quantile's expansion are right to three digits.
        expansion = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
        quantile = _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else expansion
        margin = quantile * samples.std(axis=0, ddof=1) / math.sqrt(len(samples))
    if trials is None or not freedom:
        return mean, mean - margin, mean + margin
    # The runs count alike in the mean, so it varies as much as one rate over this many trials.
    pooled = len(samples) ** 2 / (1 / np.broadcast_to(trials, samples.shape)).sum(axis=0)
    low, high = _wilson(mean, pooled, pooled * mean * (1 - mean))
    return mean, np.clip(mean - margin, 0, low), np.clip(mean + margin, high, 1)


# Bradley-Terry ratings on the Elo scale, with a term for the advantage of playing the fox.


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
