"""The benchmark's protocol: which measurements are made of one agent. A change needs a new version."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from marblegym.agents.actor import Actor
from marblegym.agents.names import load_actor
from marblegym.envs.ids import make_simulator
from marblegym.envs.rules.base import Rules
from marblegym.training.evaluation.arena import conduct_in
from marblegym.training.evaluation.conduct import Conduct
from marblegym.training.evaluation.duels import OPENING_TURNS, is_sampled, play_side, seeing, side_report
from marblegym.training.evaluation.evaluate import play_evaluation
from marblegym.training.evaluation.exploits import play_exploit
from marblegym.training.reports import Figure, NeverMet, Rate

PARTS = ("start", "suites", "ladder", "exploit")


class Protocol(NamedTuple):
    name: str
    ladder: tuple[str, ...]
    games: int  # for each side against each rung
    budget: int  # of `exploit`
    tables: bool  # whether it plays against `solver`


FULL = Protocol("benchmark-v2", ("greedy", "alphabeta:2", "alphabeta:4", "alphabeta:6"), 400, 2_000_000, True)
QUICK = Protocol("benchmark-v2-quick", ("greedy", "alphabeta:2"), 40, 20_000, False)
_FROM_THE_START = 100  # games, or one where nothing is random


class Measurement(NamedTuple):
    part: str
    side: str
    name: str  # the suite or the opponent


class Subject(NamedTuple):
    agent: Actor
    env: str
    options: Mapping[str, Any]

    @property
    def rules(self) -> Rules:
        return make_simulator(self.env, 1, dict(self.options)).rules


class Outcome(NamedTuple):
    result: Figure | str  # the second is a verdict of `exploit`
    conduct: list[Conduct]  # of the agent and its opponents


def _figure(share: Rate, games: int) -> Figure:
    return {"value": share["rate"], "interval": share["interval"], "games": games}


def _suite_figure(share: Rate, games: int, unmet: NeverMet | None) -> Figure:
    if unmet and unmet["won"]:
        return {**_figure(unmet["won"], unmet["games"]), "never_met": True}
    return {**_figure(share, games), "never_met": False}


def solitaire_measurements(subject: Subject, protocol: Protocol) -> list[Measurement]:
    rules: Any = subject.rules
    suites = ("unreachable", "heldout") if rules.is_centre_game else ()
    return [
        Measurement("start", "solitaire", "start"),
        *(Measurement("suites", "solitaire", s) for s in suites),
    ]


def duel_measurements(subject: Subject, protocol: Protocol) -> list[Measurement]:
    rules, found = subject.rules, []
    for side in make_simulator(subject.env, 1, dict(subject.options)).controlled:
        if subject.agent.plays(rules, side):
            found += [Measurement("ladder", side, rung) for rung in protocol.ladder]
            if protocol.tables:
                found += [Measurement("start", side, "solver")]
                found += [Measurement("suites", side, "proven")] * (not type(rules)().difference(rules))
            found += [Measurement("exploit", side, "exploit")]
    return found


def _verdict(subject: Subject, side: str, budget: int, seed: int) -> Outcome:
    options = {**subject.rules.settings, **{k: v for k, v in subject.options.items() if k == "observation"}}
    report, conduct = play_exploit(subject.agent, side, None, budget, seed, options, progress=False)
    if report["beaten"] is None:
        return Outcome("no win found", [conduct])
    verdict = "beaten" if report["beaten"] else "always wins" if report["always_wins"] else "never loses"
    return Outcome(verdict, [conduct])


def measure(subject: Subject, measurement: Measurement, protocol: Protocol, seed: int) -> Outcome:
    (part, side, name), rules = measurement, subject.rules
    if part == "exploit":
        return _verdict(subject, side, protocol.budget, seed)
    if part != "suites" and len(rules.players) == 2:
        games, turns = (protocol.games, OPENING_TURNS) if part == "ladder" else (_FROM_THE_START, 0)
        agent = seeing(subject.agent, subject.options)
        played = play_side(agent, load_actor(name), rules, side, games, seed, turns)
        figures = side_report(played, side, is_sampled([played], turns))
        return Outcome(_figure(figures["wins"], figures["games"]), played.conduct)
    report, rounds = play_evaluation(
        subject.agent,
        subject.env,
        None,
        games=_FROM_THE_START if part == "start" else None,
        seed=seed,
        suite=name if part == "suites" else None,
        positions=None,
        options=subject.options,
        side=side,
    )
    if "proven" in report:
        own = report["proven"][side]
        return Outcome(_suite_figure(own["converted"], own["games"], own["never_met"]), conduct_in(rounds))
    perfect = report["perfect"], report["games"]
    figure = _suite_figure(*perfect, report["never_met"]) if part == "suites" else _figure(*perfect)
    return Outcome(figure, conduct_in(rounds))
