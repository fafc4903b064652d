"""Judging a solitaire agent from the standard start, from random starts, or from given positions."""

from collections import Counter
from typing import cast

import numpy as np

from marblegym.agents.solitaire.expert import SolitaireExpert
from marblegym.envs.core.arrays import Array, Games, Rows
from marblegym.envs.core.rules import difference, results_of
from marblegym.envs.solitaire.notation import GRADES, STRICT_GRADES
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.state import PERFECT, count_marbles
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.common.arena import Played, play_games, seeds_for
from marblegym.training.evaluation.common.given_positions import given_positions
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.reports import Evaluation, SolitaireFigures
from marblegym.training.evaluation.common.statistics import never_met, rate
from marblegym.training.evaluation.common.subject import Request, Subject
from marblegym.training.evaluation.solitaire.blunders import blunder_report, first_losing_jumps

_STARTS, _PLAY = 1, 2


def _choose_starts(subject: Subject, request: Request) -> tuple[str, str | None, Games]:
    """Their source, the same in words unless it is the standard start, and the starts."""
    rules, games, suite, positions = subject.rules, request.games or 1000, request.suite, request.positions
    if sum(choice is not None for choice in (request.games, suite, positions)) > 1:
        raise UsageError("give only one of games, suite and positions: each position is played once")
    if subject.options.get("held_out") and (suite is not None or positions is not None):
        raise UsageError("the option held_out would have no effect, because the positions are given")
    if suite is not None:
        if difference(suite.rules, rules):
            raise UsageError(f"the suite {suite.name} is for cross33 with the goal d4")
        return suite.name, f"the suite {suite.name}", suite.games
    if positions is not None:
        return str(positions), f"the positions in {positions}", given_positions(positions, rules)
    if subject.simulator.starts is None:
        return "standard", None, rules.start.repeat(games if subject.agent.uses_seed(rules, 0) else 1)
    starts = subject.simulator.starts(seeds_for(request.seed, games, _STARTS))
    sizes = count_marbles(starts["marbles"])
    kind = "held-out random" if subject.simulator.options["held_out"] else "random"
    return "random", f"{kind} starts of {sizes.min()} to {sizes.max()} marbles", starts


def _summary(
    rules: Solitaire, played: Played, losing: Array | None, rows: Rows, sampled: bool
) -> SolitaireFigures:
    results = results_of(rules, played.finals.take(rows))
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


def judge(subject: Subject, request: Request) -> tuple[Evaluation, list[Played]]:
    agent, rules, seed = subject.agent, subject.rules, request.seed
    assert isinstance(rules, Solitaire)
    if request.opponent is not None:
        raise UsageError(f"{subject.env} is a solitaire game, so it takes no opponent")
    agent.check(rules)
    source, in_words, starts = _choose_starts(subject, request)
    played = play_games(rules, starts, [agent], seeds_for(seed, len(starts), _PLAY))
    losing = first_losing_jumps(played)
    # Games that chance repeats are fair samples, and a suite was drawn at random too.
    sampled = played.by_chance or source == "random" or request.suite is not None
    rows = np.arange(len(starts) if sampled or request.positions is not None else 1)
    sizes = count_marbles(starts["marbles"])[rows]
    by_marbles = {
        str(size): _summary(rules, played, losing, rows[sizes == size], sampled) for size in np.unique(sizes)
    }
    protocol = "starts-v3" if request.suite is None else f"{source}-v{request.suite.version}"
    report = {
        **provenance(rules, protocol, start=in_words),
        "starts": source,
        **_summary(rules, played, losing, rows, sampled),
        "by_marbles": by_marbles,
        "forfeits": played.forfeit_list(),
        "repeats": len(starts) - len(rows),
    }
    if source == "standard":
        won = (played.finals["ending"] == PERFECT).any()
        report["start_is_lost"] = not won and SolitaireExpert(rules, build=False).is_lost(rules.start)
    if source == "random":
        report["held_out"] = subject.simulator.options["held_out"]
    if request.suite is not None:
        report["never_met"] = never_met(played.finals["ending"] == PERFECT, agent.met(source))
    return cast(Evaluation, report), [played]
