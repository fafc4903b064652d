"""Judging a solitaire agent from the standard start, from random starts, or from given positions."""

from collections import Counter
from typing import cast

import numpy as np

from marblegym.envs.rules.arrays import Array, Games, Rows
from marblegym.envs.rules.solitaire.notation import GRADES, STRICT_GRADES
from marblegym.envs.rules.solitaire.rules import Solitaire
from marblegym.envs.rules.solitaire.state import PERFECT, count_marbles
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import Played, play_games, seeds_for
from marblegym.training.evaluation.blunders import blunder_report, first_losing_jumps
from marblegym.training.evaluation.positions import read_positions
from marblegym.training.evaluation.provenance import provenance
from marblegym.training.evaluation.request import Request
from marblegym.training.evaluation.statistics import never_met, rate
from marblegym.training.evaluation.suites import load_suite
from marblegym.training.reports import Evaluation, SolitaireFigures

_STARTS, _PLAY = 1, 2


def _choose_starts(request: Request, rules: Solitaire) -> tuple[str, Games]:
    games, suite, positions, simulator = request.games, request.suite, request.positions, request.simulator
    if sum(choice is not None for choice in (games, suite, positions)) > 1:
        raise UsageError("give only one of games, suite and positions: each position is played once")
    if suite is not None:
        if not rules.is_centre_game:
            raise UsageError(f"the suite {suite} is for cross33 with the goal d4")
        return suite, load_suite(suite).games
    if positions is not None:
        return str(positions), read_positions(positions, rules)
    if simulator.starts is not None:
        return "random", simulator.starts(seeds_for(request.seed, games or 1000, _STARTS))
    # A greedy policy repeats one game from a fixed start, so more games would be no more evidence.
    return "standard", rules.start.repeat(games or 1000 if request.agent.uses_seed(rules, 0) else 1)


def _start_text(request: Request, source: str, starts: Games) -> str | None:
    if source == "random":
        sizes = count_marbles(starts["marbles"])
        return f"random starts of {sizes.min()} to {sizes.max()} marbles"
    if request.positions is not None:
        return f"the positions in {source}"
    return request.suite and f"the suite {source}"


def _summary(
    rules: Solitaire, played: Played, losing: Array | None, rows: Rows, sampled: bool
) -> SolitaireFigures:
    results = rules.results(played.finals.take(rows))
    grades, strict_grades = Counter(results["grade"]), Counter(results["strict_grade"])
    figures: SolitaireFigures = {
        "games": len(rows),
        "perfect": rate(results["is_success"], sampled=sampled),
        "mean_marbles_left": round(float(results["marbles_left"].mean()), 3),
        "grades": {grade: grades[grade] for grade in GRADES.tolist()},
        "strict_grades": {grade: strict_grades[grade] for grade in STRICT_GRADES.tolist()},
    }
    if losing is not None:
        lengths = np.array([len(played.actions[row]) for row in rows])
        figures.update(blunder_report(losing[rows], lengths, sampled))
    return figures


def judge(request: Request) -> tuple[Evaluation, list[Played]]:
    agent, rules, seed = request.agent, request.simulator.rules, request.seed
    assert isinstance(rules, Solitaire)
    if request.opponent is not None:
        raise UsageError(f"{request.env_id} is a solitaire game, so it takes no opponent")
    agent.check(rules)
    source, starts = _choose_starts(request, rules)
    played = play_games(rules, starts, [agent], seeds_for(seed, len(starts), _PLAY))
    losing = first_losing_jumps(rules, played) if rules.is_centre_game else None
    # Games that chance repeats are fair samples, and a suite was drawn at random too.
    sampled = played.by_chance or source == "random" or request.suite is not None
    rows = np.arange(len(starts) if sampled or request.positions is not None else 1)
    sizes = count_marbles(starts["marbles"])[rows]
    by_marbles = {
        str(size): _summary(rules, played, losing, rows[sizes == size], sampled) for size in np.unique(sizes)
    }
    protocol = "starts-v3" if request.suite is None else f"{source}-v{load_suite(source).version}"
    report = {
        **provenance(rules, protocol, agent, start=_start_text(request, source, starts)),
        "starts": source,
        **_summary(rules, played, losing, rows, sampled),
        "by_marbles": by_marbles,
        "forfeits": played.forfeit_list(),
        "repeats": len(starts) - len(rows),
    }
    if request.suite is not None:
        report["never_met"] = never_met(played.finals["ending"] == PERFECT, agent.met(source))
    return cast(Evaluation, report), [played]
