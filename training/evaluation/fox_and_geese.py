"""Evaluating a Fox and Geese agent on the suite `proven`, whose positions are proved wins for it.

It plays each against `solver`. The report says how many it won, how slowly, and with which move it left the
proof. Without that suite, Fox and Geese is evaluated as any game for two is, in duels.py.
"""

import functools
from typing import NamedTuple, cast

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.core.oracle import verdict
from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.agents.fox_and_geese.solver import prove
from marblegym.agents.names import load_agent
from marblegym.envs.adapters.states import read_games
from marblegym.envs.core.arrays import Array, Flags, GameArray, copy_games, join_games
from marblegym.envs.core.rules import difference, ended_by
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import Played, play_against
from marblegym.training.evaluation.duels import count_endings, evaluate_duel
from marblegym.training.evaluation.positions import SUITE_FOLDER, Suite
from marblegym.training.evaluation.reports import (
    Conversions,
    Evaluation,
    ProvenFigures,
    UnprovedMove,
    provenance,
)
from marblegym.training.evaluation.statistics import never_met, rate, rounded_mean
from marblegym.training.evaluation.task import Request, Task

SUITE_FILE = SUITE_FOLDER / "proven.txt"
SUITE_VERSION = 1


class Won(NamedTuple):
    """Positions in which the side to act has a proved win."""

    games: GameArray
    rounds: Array  # that the proof takes


def read_suite(rules: FoxAndGeese, side: str) -> Won:
    positions = []
    proof_lengths = []
    for line in SUITE_FILE.read_text().splitlines():
        if line.startswith("#"):
            continue
        position, winner, rounds = line.split(";")
        if winner == side:
            positions.append(position)
            proof_lengths.append(int(rounds))
    return Won(read_games(rules, positions), np.array(proof_lengths))


@functools.cache
def proven() -> Suite:
    """The geese's positions come first."""
    rules = FoxAndGeese()
    games = join_games([read_suite(rules, side).games for side in rules.players])
    return Suite("proven", SUITE_VERSION, rules, games, piece_keys)


def evaluate_fox_and_geese(task: Task, request: Request) -> tuple[Evaluation, list[Played]]:
    suite = request.suite
    if suite is None:
        return evaluate_duel(task, request)
    rules = task.rules
    assert isinstance(rules, FoxAndGeese)
    other_choices = request.games, request.positions, request.opponent, task.simulator.starts
    if any(choice is not None for choice in other_choices):
        raise UsageError("the suite proven fixes the positions and the opponent, so give no others")
    if how := difference(suite.rules, rules):
        raise UsageError(f"the suite proven is played {how}")

    figures_by_side = {}
    game_sets = []
    for side in task.sides:
        figures, played = convert(task.agent, rules, side, read_suite(rules, side), request.seed)
        is_won = played.points(side) == 1
        figures["never_met"] = never_met(is_won, suite.rows_of(side), task.agent.met(suite.name))
        figures_by_side[side] = figures
        game_sets.append(played)
    report = {
        **provenance(rules, suite.protocol, start=f"the suite {suite.name}", sides=task.sides),
        "opponent": "solver",
        "suite": suite.name,
        "suite_version": suite.version,
        "proven": figures_by_side,
    }
    return cast(Evaluation, report), game_sets


def convert(agent: Agent, rules: FoxAndGeese, side: str, won: Won, seed: int) -> tuple[ProvenFigures, Played]:
    """Play out won positions against `solver`."""
    seat = rules.players.index(side)
    count = len(won.games)
    played = play_against(rules, won.games, side, agent, load_agent("solver"), seed)
    converted = rules.winners(played.finals) == seat

    # The agent acts first, and a turn in which the nest is robbed is not counted as played.
    turns = played.finals["turns"] - won.games["turns"] + ended_by(rules, played.finals, "nest_robbed")
    rounds_wasted = (turns + 1) // 2 - won.rounds

    unproved_moves = _first_unproved_moves(rules, played, seat)
    unproved_round = np.zeros(count, np.int64)
    for move in unproved_moves:
        unproved_round[move["game"] - 1] = move["round"]
    left_proof = unproved_round > 0

    def figures(among: Flags) -> Conversions:
        return {
            "games": int(among.sum()),
            "converted": rate(converted[among]),
            "kept_proof": rate(converted[among] & ~left_proof[among]),
            "mean_rounds_wasted": rounded_mean(rounds_wasted[among & converted]),
            "mean_first_unproved_move": rounded_mean(unproved_round[among & left_proof]),
        }

    report: ProvenFigures = {
        **figures(np.ones(count, bool)),
        "by_rounds": {str(rounds): figures(won.rounds == rounds) for rounds in np.unique(won.rounds)},
        "never_met": None,
        "endings": count_endings(rules, played.finals),
        "gave_up": unproved_moves,
        "forfeits": played.forfeit_list(),
    }
    return report, played


def _first_unproved_moves(rules: FoxAndGeese, played: Played, seat: int) -> list[UnprovedMove]:
    """Replays the games side by side, each for as long as its proof holds."""
    games = copy_games(played.starts)
    lengths = played.lengths()
    is_proved = np.ones(len(games), bool)
    found: list[UnprovedMove] = []
    for number in range(lengths.max()):
        rows = np.flatnonzero(is_proved & (lengths > number))
        current = games.take(rows)
        agents_rows = rows[rules.to_act(current) == seat]
        rounds = (games["turns"] - played.starts["turns"]) // 2 + 1
        rules.play(current, np.array([played.actions[row][number] for row in rows], np.int64))
        games[rows] = current

        winners = prove(rules, games.take(agents_rows)).winners
        for row, winner in zip(agents_rows.tolist(), winners.tolist(), strict=True):
            if winner == seat:
                continue
            is_proved[row] = False
            value_after = -1 if winner == 1 - seat else np.nan
            found.append(
                {
                    "game": row + 1,
                    "round": int(rounds[row]),
                    "move": rules.notation.move_names[played.actions[row][number]],
                    "verdict": verdict(rules, 1, value_after),
                }
            )
    return sorted(found, key=lambda move: move["game"])
