"""The benchmark's protocol: which measurements are made of one agent. A change needs a new version."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marblegym.agents.names import load_actor
from marblegym.envs.core.rules import difference
from marblegym.training.evaluation.by_game import SUITES, judge_of, load_suite
from marblegym.training.evaluation.common.arena import conduct_in
from marblegym.training.evaluation.common.conduct import Conduct
from marblegym.training.evaluation.common.duels import is_sampled, play_side, side_report
from marblegym.training.evaluation.common.reports import Figure, Rate, SuitePositions
from marblegym.training.evaluation.common.subject import OPENING_TURNS, Request, Subject
from marblegym.training.evaluation.comparison import suite_figures, suite_positions
from marblegym.training.evaluation.exploits import play_exploit

PARTS = ("start", "suites", "ladder", "exploit")


class Protocol(NamedTuple):
    name: str
    ladder: tuple[str, ...]
    games: int  # for each side against each rung
    budget: int  # of `exploit`
    tables: bool  # whether a game for two is played against `solver`


FULL = Protocol("benchmark-v3", ("greedy", "alphabeta:2", "alphabeta:4", "alphabeta:6"), 400, 2_000_000, True)
QUICK = Protocol("benchmark-v3-quick", ("greedy", "alphabeta:2"), 40, 20_000, False)
_FROM_THE_START = 100  # games, or one where nothing is random


class Measurement(NamedTuple):
    part: str
    side: str  # or the name of a game for one
    name: str  # the suite or the opponent


class Outcome(NamedTuple):
    result: Figure | str  # the second is a verdict of `exploit`
    conduct: list[Conduct]  # of the agent and its opponents
    positions: SuitePositions | None = None


def measurements(subject: Subject, protocol: Protocol) -> Iterator[Measurement]:
    rules = subject.rules
    suites = [
        name
        for name, (game, load) in SUITES.items()
        if type(rules) is game and not difference(load().rules, rules)
    ]
    for side in subject.sides:
        subject.agent.check(rules, side)
        if len(rules.players) == 1:
            yield Measurement("start", rules.name, "start")
            yield from (Measurement("suites", rules.name, name) for name in suites)
            return
        rivals = [("ladder", rung) for rung in protocol.ladder] + [("start", "solver")] * protocol.tables
        yield from (
            Measurement(part, side, name) for part, name in rivals if load_actor(name).plays(rules, None)
        )
        yield from (Measurement("suites", side, name) for name in suites if protocol.tables)
        yield Measurement("exploit", side, "exploit")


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


def measure(subject: Subject, measurement: Measurement, protocol: Protocol, seed: int) -> Outcome:
    (part, side, name), for_two = measurement, len(subject.rules.players) == 2
    subject = subject._replace(sides=[side]) if for_two else subject
    if part == "exploit":
        found, conduct = play_exploit(subject, None, protocol.budget, seed, progress=False)
        unbeaten = "always wins" if found["always_wins"] else "never loses"
        return Outcome({True: "beaten", False: unbeaten, None: "no win found"}[found["beaten"]], [conduct])
    if part == "suites":
        return _on_suite(subject, name, seed)
    if for_two:
        games, turns = (protocol.games, OPENING_TURNS) if part == "ladder" else (_FROM_THE_START, 0)
        played = play_side(subject, load_actor(name), side, games, seed, turns)
        figures = side_report(played, side, is_sampled([played], turns))
        return Outcome(_figure(figures["wins"], figures["games"]), played.conduct)
    report, rounds = judge_of(subject.rules)(subject, Request(seed, _FROM_THE_START))
    return Outcome(_figure(report["perfect"], report["games"]), conduct_in(rounds))
