"""The benchmark's protocol: which measurements are made of one agent. A change needs a new version."""

from collections.abc import Iterator
from typing import NamedTuple

from marblegym.agents.names import load_actor
from marblegym.envs.core.rules import difference
from marblegym.training.evaluation.by_game import SUITES, judge_of, load_suite
from marblegym.training.evaluation.common.arena import conduct_in
from marblegym.training.evaluation.common.conduct import Conduct
from marblegym.training.evaluation.common.duels import is_sampled, play_side, side_report
from marblegym.training.evaluation.common.reports import Figure, NeverMet, Rate
from marblegym.training.evaluation.common.subject import OPENING_TURNS, Request, Subject
from marblegym.training.evaluation.exploits import play_exploit

PARTS = ("start", "suites", "ladder", "exploit")


class Protocol(NamedTuple):
    name: str
    ladder: tuple[str, ...]
    games: int  # for each side against each rung
    budget: int  # of `exploit`
    tables: bool  # whether a game for two is played against `solver`


FULL = Protocol("benchmark-v2", ("greedy", "alphabeta:2", "alphabeta:4", "alphabeta:6"), 400, 2_000_000, True)
QUICK = Protocol("benchmark-v2-quick", ("greedy", "alphabeta:2"), 40, 20_000, False)
_FROM_THE_START = 100  # games, or one where nothing is random


class Measurement(NamedTuple):
    part: str
    side: str  # or the name of a game for one
    name: str  # the suite or the opponent


class Outcome(NamedTuple):
    result: Figure | str  # the second is a verdict of `exploit`
    conduct: list[Conduct]  # of the agent and its opponents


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


def _suite_figure(share: Rate, games: int, unmet: NeverMet | None) -> Figure:
    if unmet and unmet["won"]:
        return {**_figure(unmet["won"], unmet["games"]), "never_met": True}
    return {**_figure(share, games), "never_met": False}


def measure(subject: Subject, measurement: Measurement, protocol: Protocol, seed: int) -> Outcome:
    (part, side, name), for_two = measurement, len(subject.rules.players) == 2
    subject = subject._replace(sides=[side]) if for_two else subject
    if part == "exploit":
        found, conduct = play_exploit(subject, None, protocol.budget, seed, progress=False)
        unbeaten = "always wins" if found["always_wins"] else "never loses"
        return Outcome({True: "beaten", False: unbeaten, None: "no win found"}[found["beaten"]], [conduct])
    if part != "suites" and for_two:
        games, turns = (protocol.games, OPENING_TURNS) if part == "ladder" else (_FROM_THE_START, 0)
        played = play_side(subject, load_actor(name), side, games, seed, turns)
        figures = side_report(played, side, is_sampled([played], turns))
        return Outcome(_figure(figures["wins"], figures["games"]), played.conduct)
    request = Request(seed, suite=load_suite(name)) if part == "suites" else Request(seed, _FROM_THE_START)
    report, rounds = judge_of(subject.rules)(subject, request)
    if for_two:
        own = report["proven"][side]
        return Outcome(_suite_figure(own["converted"], own["games"], own["never_met"]), conduct_in(rounds))
    perfect = report["perfect"], report["games"]
    figure = _suite_figure(*perfect, report["never_met"]) if part == "suites" else _figure(*perfect)
    return Outcome(figure, conduct_in(rounds))
