"""Judging a solitaire agent from the standard start, from random starts, or from given positions."""

from collections import Counter
from typing import Any

import numpy as np

from marblegym.agents.base import Agent
from marblegym.envs.files import PathLike
from marblegym.envs.rules.jit import Array
from marblegym.envs.rules.notation import one_of
from marblegym.envs.rules.solitaire import GRADES, STRICT_GRADES, Solitaire, count_marbles
from marblegym.envs.solitaire_batch import SolitaireBatch
from marblegym.training.arena import Played, play_games, seeds_for
from marblegym.training.blunders import blunder_report, first_losing_jumps
from marblegym.training.heldout import SUITE_FILE
from marblegym.training.positions import read_positions
from marblegym.training.statistics import rate

_STARTS, _PLAY = 1, 2


def _choose_starts(
    agent: Agent,
    batch: SolitaireBatch,
    games: int | None,
    seed: int,
    suite: str | None,
    positions: PathLike | None,
) -> tuple[str, Array]:
    if sum(choice is not None for choice in (games, suite, positions)) > 1:
        raise ValueError("give only one of games, suite and positions: each position is played once")
    if suite is not None:
        if not batch.rules.is_centre_game:
            raise ValueError("the suite heldout is for cross33 with the goal d4")
        return one_of("suite", suite, ["heldout"]), read_positions(SUITE_FILE, batch.rules)
    if positions is not None:
        return str(positions), read_positions(positions, batch.rules)
    if batch.starts is not None:
        return "random", batch.starts(seeds_for(seed, games or 1000, _STARTS))
    # A greedy policy repeats one game from a fixed start, so more games would be no more evidence.
    return "standard", batch.rules.start.repeat(1 if agent.deterministic else games or 1000)


def _summary(rules: Solitaire, played: Played, losing: Array | None, rows: Array) -> dict[str, Any]:
    results = rules.results(played.finals.take(rows))
    grades, strict_grades = Counter(results["grade"]), Counter(results["strict_grade"])
    return {
        "games": len(rows),
        "perfect": rate(int(results["is_success"].sum()), len(rows)),
        "mean_marbles_left": round(float(results["marbles_left"].mean()), 3),
        "grades": {grade: grades[grade] for grade in GRADES.tolist()},
        "strict_grades": {grade: strict_grades[grade] for grade in STRICT_GRADES.tolist()},
        **(
            {}
            if losing is None
            else blunder_report(losing[rows], np.array([len(played.actions[r]) for r in rows]))
        ),
    }


def judge_solitaire(
    agent: Agent,
    batch: SolitaireBatch,
    games: int | None,
    seed: int,
    suite: str | None,
    positions: PathLike | None,
) -> tuple[dict[str, Any], Played]:
    rules = batch.rules
    agent.check(rules)
    source, starts = _choose_starts(agent, batch, games, seed, suite, positions)
    played = play_games(rules, starts, [agent], seeds_for(seed, len(starts), _PLAY))
    losing = first_losing_jumps(rules, played) if rules.is_centre_game else None
    rows = np.arange(len(starts))
    if source == "standard" and not agent.always_legal and len(set(map(tuple, played.actions))) == 1:
        rows = rows[:1]  # a user's agent turned out to repeat one game too
    sizes = count_marbles(starts["marbles"])[rows]
    by_marbles = {
        str(size): _summary(rules, played, losing, rows[sizes == size]) for size in np.unique(sizes)
    }
    report = {"starts": source, **_summary(rules, played, losing, rows), "by_marbles": by_marbles}
    return {**report, "forfeits": played.forfeit_list()}, played
