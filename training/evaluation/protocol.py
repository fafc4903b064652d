"""The benchmark's protocol: which measurements are made of one agent. A change needs a new version."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from marblegym.agents.names import load_actor
from marblegym.envs.core.rules import difference
from marblegym.training.evaluation.by_game import SUITES, judge_of, load_suite
from marblegym.training.evaluation.common.arena import conduct_in
from marblegym.training.evaluation.common.conduct import Conduct
from marblegym.training.evaluation.common.duels import is_sampled, play_side, side_report
from marblegym.training.evaluation.common.reports import Figure, Rate, SuitePositions
from marblegym.training.evaluation.common.statistics import rate
from marblegym.training.evaluation.common.subject import OPENING_TURNS, Request, Subject
from marblegym.training.evaluation.comparison import suite_figures, suite_positions
from marblegym.training.evaluation.exact_judge import grade, is_counted, rows_of
from marblegym.training.evaluation.exact_suite import ExactSuite, exact_suite, find_exact_suite
from marblegym.training.evaluation.exploits import play_exploit

PARTS = ("start", "suites", "exact", "ladder", "exploit")


class Protocol(NamedTuple):
    name: str
    ladder: tuple[str, ...]
    games: int  # for each side against each rung
    budget: int  # of `exploit`
    tables: bool  # whether a game for two is played against `solver`, and large tables are built


FULL = Protocol("benchmark-v4", ("greedy", "alphabeta:2", "alphabeta:4", "alphabeta:6"), 400, 2_000_000, True)
QUICK = Protocol("benchmark-v4-quick", ("greedy", "alphabeta:2"), 40, 20_000, False)
_FROM_THE_START = 100  # games, or one where nothing is random


class Measurement(NamedTuple):
    part: str
    side: str  # or the name of a game for one
    name: str  # the suite or the opponent, or a figure of `exact`


class Outcome(NamedTuple):
    result: Figure | str  # the second is a verdict of `exploit`
    conduct: list[Conduct]  # of the agent and its opponents
    positions: SuitePositions | None = None


def _exact_steps(suite: ExactSuite | None, side: str, heading: str) -> Iterator[Measurement]:
    """Only the figures for which that side has positions."""
    if suite is None:
        return
    rows = rows_of(suite, side)
    if len(rows):
        yield Measurement("exact", heading, "accuracy")
    if suite.is_won[rows].any():
        yield Measurement("exact", heading, "converted")


def _steps(subject: Subject, protocol: Protocol, skipped: Collection[str]) -> Iterator[Measurement]:
    rules = subject.rules
    suites = [
        name
        for name, (game, load) in SUITES.items()
        if type(rules) is game and not difference(load().rules, rules)
    ]
    exact = None if "exact" in skipped else find_exact_suite(rules, build=protocol.tables)
    for side in subject.sides:
        subject.agent.check(rules, side)
        if len(rules.players) == 1:
            yield Measurement("start", rules.name, "start")
            yield from (Measurement("suites", rules.name, name) for name in suites)
            yield from _exact_steps(exact, side, rules.name)
            return
        rivals = [("ladder", rung) for rung in protocol.ladder] + [("start", "solver")] * protocol.tables
        yield from (
            Measurement(part, side, name) for part, name in rivals if load_actor(name).plays(rules, None)
        )
        yield from (Measurement("suites", side, name) for name in suites if protocol.tables)
        yield from _exact_steps(exact, side, side)
        yield Measurement("exploit", side, "exploit")


def measurements(subject: Subject, protocol: Protocol, skipped: Collection[str]) -> list[Measurement]:
    return [step for step in _steps(subject, protocol, skipped) if step.part not in skipped]


def _figure(share: Rate, games: int) -> Figure:
    return {"value": share["rate"], "interval": share["interval"], "games": games}


def _on_suite(subject: Subject, name: str, seed: int) -> Outcome:
    suite, rules = load_suite(name), subject.rules
    (played,), seat = (
        judge_of(rules)(subject, Request(seed, suite=suite))[1],
        rules.players.index(subject.sides[0]),
    )
    own, met = np.flatnonzero(rules.to_act(suite.games) == seat), subject.agent.met(name)
    positions = suite_positions(
        rules.winners(played.finals) == seat, None if met is None else np.isin(own, list(met))
    )
    return Outcome(suite_figures([positions])[0], played.conduct, positions)


def _on_exact(subject: Subject, name: str, seed: int) -> Outcome:
    """Every row has the whole suite: in a small game, training meets too much of it to leave that out."""
    suite, plays_on = exact_suite(subject.rules), name == "converted"
    grades, played = grade(subject.agent, suite, subject.sides[0], seed, plays_on)
    if plays_on:
        grades = grades.among(grades.is_won)
    successes = grades.converted if plays_on else grades.accurate
    figure = _figure(rate(successes), len(successes))
    figure["met"] = int(grades.met.sum()) if is_counted(subject.agent, suite) else None
    return Outcome(figure, played.conduct)


def measure(subject: Subject, measurement: Measurement, protocol: Protocol, seed: int) -> Outcome:
    (part, side, name), for_two = measurement, len(subject.rules.players) == 2
    subject = subject._replace(sides=[side]) if for_two else subject
    if part == "exploit":
        found, conduct = play_exploit(subject, None, protocol.budget, seed, progress=False)
        unbeaten = "always wins" if found["always_wins"] else "never loses"
        return Outcome({True: "beaten", False: unbeaten, None: "no win found"}[found["beaten"]], [conduct])
    if part == "suites":
        return _on_suite(subject, name, seed)
    if part == "exact":
        return _on_exact(subject, name, seed)
    if for_two:
        games, turns = (protocol.games, OPENING_TURNS) if part == "ladder" else (_FROM_THE_START, 0)
        played = play_side(subject, load_actor(name), side, games, seed, turns)
        figures = side_report(played, side, is_sampled([played], turns))
        return Outcome(_figure(figures["wins"], figures["games"]), played.conduct)
    report, rounds = judge_of(subject.rules)(subject, Request(seed, _FROM_THE_START))
    return Outcome(_figure(report["perfect"], report["games"]), conduct_in(rounds))
