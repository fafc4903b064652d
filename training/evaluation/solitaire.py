"""Evaluating a solitaire agent: from the standard start, from random starts, or on a suite."""

import functools
from collections import Counter
from typing import cast

import numpy as np

from marblegym.agents.solitaire.solver import SolitaireSolver
from marblegym.envs.core.arrays import Array, GameArray, Rows, join_games
from marblegym.envs.core.rules import difference, results_of
from marblegym.envs.solitaire.kernels import PERFECT, count_marbles
from marblegym.envs.solitaire.rules import GRADES, STRICT_GRADES, Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import Played, find_blunders, play_games, seeds_for
from marblegym.training.evaluation.positions import SUITES, Suite, given_positions
from marblegym.training.evaluation.reports import Evaluation, SolitaireFigures, provenance
from marblegym.training.evaluation.statistics import never_met, rate
from marblegym.training.evaluation.task import Request, Task


@functools.cache
def _read(name: str) -> Suite:
    """A comment, and then one position on each line."""
    rules, lines = Solitaire(), (SUITES / f"{name}.txt").read_text().splitlines()[1:]
    games = join_games([rules.notation.parse_position(line) for line in lines])
    return Suite(name, 1, rules, games, functools.partial(rules.keys, symmetric=True))


unreachable, heldout = functools.partial(_read, "unreachable"), functools.partial(_read, "heldout")
# Runs are watched and recipes chosen on these, never on a suite.
validation = functools.partial(_read, "unreachable-validation")


# What the oracle says about solitaire games that were played.


NEVER, LOST_AT_START = -1, 0


def first_losing_jumps(played: Played) -> Array | None:
    """For each game, the number of the jump that lost it, counted from 1, or one of the two constants."""
    if (found := find_blunders(played)) is None:
        return None
    # Every jump up to the one that lost the game was a chance to lose it.
    return np.where(
        found.start_values <= 0, LOST_AT_START, np.where(found.blunders[0], found.chances[0], NEVER)
    )


def blunder_report(losing: Array, lengths: Array, sampled: bool) -> SolitaireFigures:
    """A blunder is a jump from a winnable position to a lost one; the rate is among jumps that could be."""
    blunders = losing[losing > LOST_AT_START]
    chances = np.where(losing == NEVER, lengths, losing)
    numbers, counts = np.unique(blunders, return_counts=True)
    return {
        "lost_at_start": int((losing == LOST_AT_START).sum()),
        "blunders": rate(losing > LOST_AT_START, chances, sampled=sampled) if chances.any() else None,
        "mean_first_losing_jump": round(float(blunders.mean()), 2) if len(blunders) else None,
        "first_losing_jump": {str(number): int(count) for number, count in zip(numbers, counts, strict=True)},
    }


# Judging a solitaire agent from the standard start, from random starts, or from given positions.


_STARTS, _PLAY = 1, 2


def _choose_starts(task: Task, request: Request) -> tuple[str, str | None, GameArray]:
    """Their source, the same in words unless it is the standard start, and the starts."""
    rules, games, suite, positions = task.rules, request.games or 1000, request.suite, request.positions
    if sum(choice is not None for choice in (request.games, suite, positions)) > 1:
        raise UsageError("give only one of games, suite and positions: each position is played once")
    if task.options.get("held_out") and (suite is not None or positions is not None):
        raise UsageError("the option held_out would have no effect, because the positions are given")
    if suite is not None:
        if difference(suite.rules, rules):
            raise UsageError(f"the suite {suite.name} is for cross33 with the goal d4")
        return suite.name, f"the suite {suite.name}", suite.games
    if positions is not None:
        return str(positions), f"the positions in {positions}", given_positions(positions, rules)
    if task.simulator.starts is None:
        return "standard", None, rules.start.repeat(games if task.agent.uses_seed(rules, 0) else 1)
    starts = task.simulator.starts(seeds_for(request.seed, games, _STARTS))
    sizes = count_marbles(starts["marbles"])
    kind = "held-out random" if task.simulator.options["held_out"] else "random"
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


def evaluate_task(task: Task, request: Request) -> tuple[Evaluation, list[Played]]:
    agent, rules, seed = task.agent, task.rules, request.seed
    assert isinstance(rules, Solitaire)
    if request.opponent is not None:
        raise UsageError(f"{task.env} is a solitaire game, so it takes no opponent")
    agent.check(rules)
    source, in_words, starts = _choose_starts(task, request)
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
        report["start_is_lost"] = not won and SolitaireSolver(rules, build=False).is_lost(rules.start)
    if source == "random":
        report["held_out"] = task.simulator.options["held_out"]
    if request.suite is not None:
        report["never_met"] = never_met(played.finals["ending"] == PERFECT, agent.met(source))
    return cast(Evaluation, report), [played]
