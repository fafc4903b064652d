"""Judging a Fox and Geese agent: against an opponent, or on the suite `proven` against `solver`."""

from collections import Counter
from typing import cast

import numpy as np

from marblegym.agents.actor import Actor
from marblegym.agents.exact.fox_and_geese import verdict
from marblegym.agents.exact.proofs import prove
from marblegym.agents.names import load_actor
from marblegym.envs.rules.arrays import Array, Flags, copy_games
from marblegym.envs.rules.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.rules.text import one_of
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation import duels
from marblegym.training.evaluation.arena import Played, play_games, seeds_for
from marblegym.training.evaluation.proven_suite import SUITE_VERSION, Won, read_suite
from marblegym.training.evaluation.provenance import provenance
from marblegym.training.evaluation.request import Request
from marblegym.training.evaluation.statistics import never_met, rate
from marblegym.training.evaluation.suites import load_suite
from marblegym.training.reports import Conversions, Evaluation, ProvenFigures, UnprovedMove

_PLAY = 2


def _first_unproved_moves(rules: FoxAndGeese, played: Played, seat: int) -> list[UnprovedMove]:
    """Replays the games side by side, each for as long as its proof holds."""
    games, rows, found = copy_games(played.starts), np.arange(len(played.starts)), list[UnprovedMove]()
    for number in range(max(map(len, played.actions))):
        rows = np.array([row for row in rows if number < len(played.actions[row])], np.int64)
        now, actions = games.take(rows), np.array([played.actions[row][number] for row in rows], np.int64)
        own = np.flatnonzero(rules.to_act(now) == seat)
        rounds = (now["turns"] - played.starts["turns"][rows]) // 2 + 1
        rules.play(now, actions)
        games[rows], winners = now, prove(rules, now.take(own)).winners
        for index, winner in zip(own[winners != seat], winners[winners != seat], strict=True):
            found.append(
                {
                    "game": int(rows[index]) + 1,
                    "round": int(rounds[index]),
                    "move": rules.move_names[actions[index]],
                    "verdict": verdict(seat, seat, winner),
                }
            )
        rows = np.delete(rows, own[winners != seat])
    return sorted(found, key=lambda move: move["game"])


def _mean(values: Array) -> float | None:
    return round(float(values.mean()), 2) if len(values) else None


def convert(agent: Actor, rules: FoxAndGeese, side: str, won: Won, seed: int) -> tuple[ProvenFigures, Played]:
    """Play out won positions against `solver`."""
    agent.check(rules, side)
    seat, solver, count = rules.players.index(side), load_actor("solver"), len(won.games)
    played = play_games(
        rules, won.games, (agent, solver)[:: 1 - 2 * seat], seeds_for(seed, count, _PLAY + seat)
    )
    converted, gave_up = rules.winners(played.finals) == seat, _first_unproved_moves(rules, played, seat)
    # The agent acts first, and a turn in which the nest is robbed is not counted as played.
    turns = played.finals["turns"] - won.games["turns"] + rules.ended_by(played.finals, "nest_robbed")
    wasted, unproved_at = (turns + 1) // 2 - won.rounds, np.zeros(count, np.int64)
    for move in gave_up:
        unproved_at[move["game"] - 1] = move["round"]

    def figures(among: Flags) -> Conversions:
        return {
            "games": int(among.sum()),
            "converted": rate(converted[among]),
            "kept_proof": rate((converted & (unproved_at == 0))[among]),
            "mean_rounds_wasted": _mean(wasted[converted & among]),
            "mean_first_unproved_move": _mean(unproved_at[among & (unproved_at > 0)]),
        }

    report: ProvenFigures = {
        **figures(np.ones(count, bool)),
        "by_rounds": {str(rounds): figures(won.rounds == rounds) for rounds in np.unique(won.rounds)},
        "never_met": None,
        "endings": dict(Counter(rules.results(played.finals)["reason"]).most_common()),
        "gave_up": gave_up,
        "forfeits": played.forfeit_list(),
    }
    return report, played


def judge(request: Request) -> tuple[Evaluation, list[Played]]:
    if request.suite is None:
        return duels.judge(request)
    rules, suite = request.simulator.rules, one_of("suite", request.suite, ["proven"])
    assert isinstance(rules, FoxAndGeese)
    if (request.games, request.positions, request.opponent, request.simulator.starts) != (None,) * 4:
        raise UsageError("the suite proven fixes the positions and the opponent, so give no others")
    if difference := FoxAndGeese().difference(rules):
        raise UsageError(f"the suite proven is played {difference}")
    results = {
        side: convert(request.agent, rules, side, read_suite(rules, side), request.seed)
        for side in duels.sides_of(request)
    }
    for side, (figures, played) in results.items():
        seat = rules.players.index(side)
        first = int(np.argmax(rules.to_act(load_suite(suite).games) == seat))
        figures["never_met"] = never_met(
            rules.winners(played.finals) == seat, request.agent.met(suite), first
        )
    protocol, start = f"{suite}-v{SUITE_VERSION}", f"the suite {suite}"
    report = {
        **provenance(rules, protocol, request.agent, start=start, sides=list(results)),
        "opponent": "solver",
        "suite": suite,
        "suite_version": SUITE_VERSION,
        "proven": {side: figures for side, (figures, _) in results.items()},
    }
    return cast(Evaluation, report), [played for _, played in results.values()]
