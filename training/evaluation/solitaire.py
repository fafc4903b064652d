"""Evaluating a solitaire agent from the standard start, random starts, given positions or a suite.

The report has the share of perfect games and the grades, in all and by the number of marbles at the start.
Where there is an oracle, it also says which jump lost each game.
"""

import functools
from collections import Counter
from typing import NamedTuple, cast

import numpy as np

from marblegym.agents.solitaire.solver import SolitaireSolver
from marblegym.envs.core.arrays import Array, GameArray, Rows, join_games
from marblegym.envs.core.rules import difference, results_of
from marblegym.envs.solitaire.kernels import PERFECT, count_marbles
from marblegym.envs.solitaire.rules import GRADES, STRICT_GRADES, Solitaire
from marblegym.envs.support.errors import UsageError
from marblegym.training.evaluation.arena import (
    FOR_STARTS,
    Played,
    find_blunders,
    play_games,
    play_seeds,
    seeds_for,
)
from marblegym.training.evaluation.positions import SUITE_FOLDER, Suite, given_positions
from marblegym.training.evaluation.reports import Evaluation, SolitaireFigures, provenance
from marblegym.training.evaluation.statistics import never_met, rate, rounded_mean
from marblegym.training.evaluation.task import DEFAULT_GAMES, Request, Task

SUITE_VERSION = 1
_PROTOCOL = "starts-v3"
# In place of the number of the jump that lost a game
_NEVER_LOST, _LOST_AT_START = -1, 0


# The suites


@functools.cache
def _read_suite(name: str) -> Suite:
    rules = Solitaire()
    _comment, *lines = (SUITE_FOLDER / f"{name}.txt").read_text().splitlines()
    games = join_games([rules.notation.parse_position(line) for line in lines])
    return Suite(name, SUITE_VERSION, rules, games, functools.partial(rules.keys, symmetric=True))


def unreachable() -> Suite:
    return _read_suite("unreachable")


def heldout() -> Suite:
    return _read_suite("heldout")


def validation() -> Suite:
    """Runs are watched and recipes chosen on these positions, never on the two suites above."""
    return _read_suite("unreachable-validation")


# The evaluation


class _Starts(NamedTuple):
    games: GameArray
    source: str  # "standard", "random", or the name of a suite or a file
    in_words: str | None = None  # None for the standard start


def _choose_starts(task: Task, request: Request) -> _Starts:
    rules = task.rules
    suite = request.suite
    positions = request.positions
    if sum(choice is not None for choice in (request.games, suite, positions)) > 1:
        raise UsageError("give only one of games, suite and positions: each position is played once")
    if task.options.get("held_out") and (suite is not None or positions is not None):
        raise UsageError("the option held_out would have no effect, because the positions are given")
    if suite is not None:
        if difference(suite.rules, rules):
            raise UsageError(f"the suite {suite.name} is for cross33 with the goal d4")
        return _Starts(suite.games, suite.name, f"the suite {suite.name}")
    if positions is not None:
        return _Starts(given_positions(positions, rules), str(positions), f"the positions in {positions}")

    count = request.games or DEFAULT_GAMES
    if task.simulator.starts is None:
        if not task.agent.uses_seed(rules, 0):  # it would play the same game each time
            count = 1
        return _Starts(rules.start.repeat(count), "standard")
    games = task.simulator.starts(seeds_for(request.seed, count, FOR_STARTS))
    sizes = count_marbles(games["marbles"])
    kind = "held-out random" if task.simulator.options["held_out"] else "random"
    return _Starts(games, "random", f"{kind} starts of {sizes.min()} to {sizes.max()} marbles")


def evaluate_solitaire(task: Task, request: Request) -> tuple[Evaluation, list[Played]]:
    rules = task.rules
    suite = request.suite
    assert isinstance(rules, Solitaire)
    if request.opponent is not None:
        raise UsageError(f"{task.env} is a solitaire game, so it takes no opponent")
    task.agent.check(rules)
    starts = _choose_starts(task, request)
    played = play_games(rules, starts.games, [task.agent], play_seeds(request.seed, len(starts.games)))
    losing_jumps = _first_losing_jumps(played)

    # Games that chance repeats are fair samples, and a suite was drawn at random too.
    sampled = played.by_chance or starts.source == "random" or suite is not None
    count = len(starts.games) if sampled or request.positions is not None else 1
    sizes = count_marbles(starts.games["marbles"])[:count]
    by_marbles = {}
    for size in np.unique(sizes):
        by_marbles[str(size)] = _figures(played, losing_jumps, np.flatnonzero(sizes == size), sampled)
    report = {
        **provenance(rules, suite.protocol if suite else _PROTOCOL, start=starts.in_words),
        "starts": starts.source,
        **_figures(played, losing_jumps, np.arange(count), sampled),
        "by_marbles": by_marbles,
        "forfeits": played.forfeit_list(),
        "repeats": len(starts.games) - count,
    }
    is_won = played.finals["ending"] == PERFECT
    if starts.source == "standard":
        report["start_is_lost"] = not is_won.any() and SolitaireSolver(rules, build=False).is_lost(
            rules.start
        )
    if starts.source == "random":
        report["held_out"] = task.simulator.options["held_out"]
    if suite is not None:
        report["never_met"] = never_met(is_won, np.arange(count), task.agent.met(suite.name))
    return cast(Evaluation, report), [played]


def _first_losing_jumps(played: Played) -> Array | None:
    """For each game, the number of the jump that lost it, counted from 1. None without an oracle."""
    found = find_blunders(played)
    if found is None:
        return None
    # Every jump up to the one that lost the game was a chance to lose it.
    numbers = np.where(found.blunders[0], found.chances[0], _NEVER_LOST)
    numbers[found.start_values <= 0] = _LOST_AT_START
    return numbers


def _figures(played: Played, losing_jumps: Array | None, rows: Rows, sampled: bool) -> SolitaireFigures:
    """Of the games in these rows."""
    results = results_of(played.rules, played.finals.take(rows))
    grades = Counter(results["grade"])
    strict_grades = Counter(results["strict_grade"])
    figures: SolitaireFigures = {
        "games": len(rows),
        "perfect": rate(results["is_success"], sampled=sampled),
        "mean_marbles_left": round(float(results["marbles_left"].mean()), 3),
        "grades": {grade: grades[grade] for grade in GRADES.tolist()},
        "strict_grades": {grade: strict_grades[grade] for grade in STRICT_GRADES.tolist()},
    }
    if losing_jumps is not None:
        lengths = np.array([len(played.actions[row]) for row in rows])
        figures.update(_blunder_figures(losing_jumps[rows], lengths, sampled))
    return figures


def _blunder_figures(losing_jumps: Array, lengths: Array, sampled: bool) -> SolitaireFigures:
    """A blunder is a jump from a winnable position to a lost one; the rate is among jumps that could be."""
    blundered = losing_jumps > _LOST_AT_START
    chances = np.where(losing_jumps == _NEVER_LOST, lengths, losing_jumps)
    numbers, counts = np.unique(losing_jumps[blundered], return_counts=True)
    return {
        "lost_at_start": int((losing_jumps == _LOST_AT_START).sum()),
        "blunders": rate(blundered, chances, sampled=sampled) if chances.any() else None,
        "mean_first_losing_jump": rounded_mean(losing_jumps[blundered]),
        "first_losing_jump": {str(number): int(count) for number, count in zip(numbers, counts, strict=True)},
    }
