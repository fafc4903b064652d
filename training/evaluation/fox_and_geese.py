"""Evaluating a Fox and Geese agent: against an opponent, or on the suite `proven`."""

import functools
from collections import Counter
from typing import NamedTuple, cast

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.core.oracle import verdict
from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.agents.fox_and_geese.solver import prove
from marblegym.agents.names import load_agent
from marblegym.envs.adapters.states import read_games
from marblegym.envs.core.arrays import Array, Flags, GameArray, copy_games, join_games
from marblegym.envs.core.rules import difference, ended_by, results_of
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation import duels
from marblegym.training.evaluation.arena import Played, play_games, seeds_for
from marblegym.training.evaluation.positions import SUITES, Suite
from marblegym.training.evaluation.reports import (
    Conversions,
    Evaluation,
    ProvenFigures,
    UnprovedMove,
    provenance,
)
from marblegym.training.evaluation.statistics import never_met, rate
from marblegym.training.evaluation.task import Request, Task

SUITE_FILE = SUITES / "proven.txt"
SUITE_VERSION = 1


class Won(NamedTuple):
    """Positions in which the side to act has a proved win."""

    games: GameArray
    rounds: Array


def read_suite(rules: FoxAndGeese, side: str) -> Won:
    lines = (line.split(";") for line in SUITE_FILE.read_text().splitlines() if not line.startswith("#"))
    own = [(position, int(rounds)) for position, winner, rounds in lines if winner == side]
    return Won(read_games(rules, [position for position, _ in own]), np.array([rounds for _, rounds in own]))


@functools.cache
def proven() -> Suite:
    """The geese's positions come first."""
    rules = FoxAndGeese()
    games = join_games([read_suite(rules, side).games for side in rules.players])
    return Suite("proven", SUITE_VERSION, rules, games, piece_keys)


# Judging a Fox and Geese agent: against an opponent, or on the suite `proven` against `solver`.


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
                    "move": rules.notation.move_names[actions[index]],
                    "verdict": verdict(rules, 1, -1 if winner == 1 - seat else np.nan),
                }
            )
        rows = np.delete(rows, own[winners != seat])
    return sorted(found, key=lambda move: move["game"])


def _mean(values: Array) -> float | None:
    return round(float(values.mean()), 2) if len(values) else None


def convert(agent: Agent, rules: FoxAndGeese, side: str, won: Won, seed: int) -> tuple[ProvenFigures, Played]:
    """Play out won positions against `solver`."""
    agent.check(rules, side)
    seat, solver, count = rules.players.index(side), load_agent("solver"), len(won.games)
    played = play_games(
        rules, won.games, (agent, solver)[:: 1 - 2 * seat], seeds_for(seed, count, _PLAY + seat)
    )
    converted, gave_up = rules.winners(played.finals) == seat, _first_unproved_moves(rules, played, seat)
    # The agent acts first, and a turn in which the nest is robbed is not counted as played.
    turns = played.finals["turns"] - won.games["turns"] + ended_by(rules, played.finals, "nest_robbed")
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
        "endings": dict(Counter(results_of(rules, played.finals)["reason"]).most_common()),
        "gave_up": gave_up,
        "forfeits": played.forfeit_list(),
    }
    return report, played


def evaluate_task(task: Task, request: Request) -> tuple[Evaluation, list[Played]]:
    if request.suite is None:
        return duels.evaluate_task(task, request)
    agent, rules, suite = task.agent, task.rules, request.suite.name
    assert isinstance(rules, FoxAndGeese)
    if (request.games, request.positions, request.opponent, task.simulator.starts) != (None,) * 4:
        raise UsageError("the suite proven fixes the positions and the opponent, so give no others")
    if how := difference(request.suite.rules, rules):
        raise UsageError(f"the suite proven is played {how}")
    results = {
        side: convert(agent, rules, side, read_suite(rules, side), request.seed) for side in task.sides
    }
    for side, (figures, played) in results.items():
        first = int(np.argmax(rules.to_act(request.suite.games) == rules.players.index(side)))
        figures["never_met"] = never_met(played.points(side) == 1, agent.met(suite), first)
    protocol, start = f"{suite}-v{SUITE_VERSION}", f"the suite {suite}"
    report = {
        **provenance(rules, protocol, start=start, sides=list(results)),
        "opponent": "solver",
        "suite": suite,
        "suite_version": SUITE_VERSION,
        "proven": {side: figures for side, (figures, _) in results.items()},
    }
    return cast(Evaluation, report), [played for _, played in results.values()]
