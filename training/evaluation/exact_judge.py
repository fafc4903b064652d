"""Grading an agent on the suite `exact`: whether its action keeps the value, and whether it then wins."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.annotations import annotate
from marblegym.agents.names import load_actor
from marblegym.envs.core.arrays import Array, Flags, Games
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.arena import Played, play_games, seeds_for
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.reports import Evaluation, ExactFigures, ExactSide
from marblegym.training.evaluation.common.statistics import rate
from marblegym.training.evaluation.exact_suite import DIFFICULTIES, ExactSuite

_PLAY = 2


class Grades(NamedTuple):
    """For each position."""

    difficulties: Array
    is_won: Flags
    legal: Flags
    accurate: Flags
    converted: Flags
    wasted: Array  # where it is converted, the actions of both sides beyond the oracle's distance
    met: Flags  # by training, as far as anyone counted

    def among(self, flags: Flags) -> "Grades":
        return Grades(*(column[flags] for column in self))


def joined(parts: Sequence[Grades]) -> Grades:
    return Grades(*map(np.concatenate, zip(*parts, strict=True)))


def rows_of(suite: ExactSuite, side: str) -> Array:
    return np.flatnonzero(suite.rules.to_act(suite.games) == suite.rules.players.index(side))


def is_counted(agent: Actor, suite: ExactSuite) -> bool:
    """Whether anyone counted which positions the agent's training met."""
    return agent.met(suite.counted_as) is not None


def grade(
    agent: Actor, suite: ExactSuite, side: str, seed: int, play_on: bool = True
) -> tuple[Grades, Played]:
    """On the positions in which that side acts. Without `play_on`, only one action is asked for in each.

    A game stops as soon as the agent has no win in hand, since `solver` never gives one back.
    """
    rules, rows, seat = suite.rules, rows_of(suite, side), suite.rules.players.index(side)
    agent.check(rules, side)

    def goes_on(games: Games) -> Flags:
        holds_win: Flags = suite.oracle.winners(games) == seat
        return holds_win & play_on

    players = [agent if name == side else load_actor("solver") for name in rules.players]
    starts = suite.games.take(rows)
    played = play_games(rules, starts, players, seeds_for(seed, len(rows), _PLAY + seat), goes_on)
    lengths = np.array([len(actions) for actions in played.actions])
    legal = lengths > 0
    first_actions = np.array([actions[0] for actions in played.actions if actions], np.int64)
    accurate = legal.copy()
    accurate[legal] = ~annotate(suite.oracle, starts.take(np.flatnonzero(legal)), first_actions).blunders
    grades = Grades(
        difficulties=suite.difficulties[rows],
        is_won=suite.is_won[rows],
        legal=legal,
        accurate=accurate,
        converted=rules.winners(played.finals) == seat,
        wasted=lengths - suite.distances[rows],
        met=np.isin(suite.chosen[rows], list(agent.met(suite.counted_as) or ())),
    )
    return grades, played


def _figures(grades: Grades) -> ExactFigures:
    won, wasted = grades.among(grades.is_won), grades.wasted[grades.converted]
    return {
        "positions": len(grades.legal),
        "legal": rate(grades.legal),
        "accuracy": rate(grades.accurate),
        "won_positions": len(won.legal),
        "converted": rate(won.converted) if len(won.legal) else None,
        "mean_actions_wasted": round(float(wasted.mean()), 2) if len(wasted) else None,
    }


def _summary(grades: Grades, counted: bool) -> ExactSide:
    unmet = grades.among(~grades.met)
    return {
        **_figures(grades),
        "by_difficulty": {
            DIFFICULTIES[level]: _figures(grades.among(grades.difficulties == level))
            for level in np.unique(grades.difficulties)
        },
        "met": int(grades.met.sum()) if counted else None,
        "not_met": _figures(unmet) if counted and len(unmet.met) else None,
    }


def sides_with_positions(suite: ExactSuite, sides: Sequence[str]) -> list[str]:
    """Those of `sides` that act somewhere in the suite. It raises if none does."""
    found = [side for side in sides if len(rows_of(suite, side))]
    if not found:
        raise UsageError(f"the suite exact has no position in which the choice matters for the {sides[0]}")
    return found


def judge(
    agent: Actor, suite: ExactSuite, sides: Sequence[str], seed: int
) -> tuple[Evaluation, list[Played]]:
    results = {side: grade(agent, suite, side, seed) for side in sides_with_positions(suite, sides)}
    by_side = {side: grades for side, (grades, _) in results.items()}
    counted, protocol = is_counted(agent, suite), f"{suite.name}-v{suite.version}"
    report = {
        **provenance(suite.rules, protocol, start=f"the suite {suite.name}", sides=list(results)),
        "suite": suite.name,
        "suite_version": suite.version,
        **_summary(joined(list(by_side.values())), counted),
        "by_side": {side: _summary(grades, counted) for side, grades in by_side.items()},
    }
    return cast(Evaluation, report), [played for _, played in results.values()]
