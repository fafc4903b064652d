"""A round robin in a game for two, with ratings."""

import importlib.util
import itertools
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.names import YARDSTICK_VERSION, AgentLike, load_rivals
from marblegym.envs.core.arrays import Array
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import csv_text, write_file
from marblegym.envs.support.progress import progress_bar
from marblegym.training.evaluation.common.conduct import Conduct, failures, warn_of
from marblegym.training.evaluation.common.duels import (
    PROTOCOL,
    check_even,
    is_sampled,
    opening_text,
    play_side,
    side_report,
)
from marblegym.training.evaluation.common.provenance import provenance
from marblegym.training.evaluation.common.ratings import Series, fit_ratings
from marblegym.training.evaluation.common.reports import Elo, Pairing, Standings, Tournament
from marblegym.training.evaluation.common.subject import Subject, rivals_in
from marblegym.training.workers.pool import Needs, run_jobs

FORMAT_VERSION = 1
MAX_PLAYERS = 64
FILES = "tournament.json", "ratings.csv", "ratings.png"


class _Outcome(NamedTuple):
    pairing: Pairing
    fox_points: Array  # by opening
    conduct: list[Conduct]


def _play_series(fox: Subject, geese: Actor, games: int, seed: int) -> _Outcome:
    """Reports call the second player of any game the fox."""
    side, turns = fox.rules.players[1], fox.opening_turns
    played = play_side(fox, geese, side, games, seed, turns)
    figures = side_report(played, side, is_sampled([played], turns))
    return _Outcome(
        {"fox": fox.agent.name, "geese": geese.name, **figures}, played.points(side), played.conduct
    )


def _standings(names: list[str], series: list[_Outcome]) -> Standings:
    results = [
        Series(names.index(pairing["fox"]), names.index(pairing["geese"]), float(points.sum()), len(points))
        for pairing, points, _ in series
    ]
    fitted = fit_ratings(len(names), results, np.array([outcome.fox_points for outcome in series]))
    shares = {(r.fox, r.geese): r.fox_points / r.games for r in results}
    sampled = any(outcome.pairing["wins"]["interval"] for outcome in series)
    ranking = sorted(range(len(names)), key=lambda player: -fitted.elo[player])

    def with_interval(elo: float, margin: float) -> Elo:
        return {
            "elo": round(elo),
            "interval": [round(elo - margin), round(elo + margin)] if sampled else None,
        }

    return {
        "ratings": [{"agent": names[p], **with_interval(fitted.elo[p], fitted.margins[p])} for p in ranking],
        "fox_advantage": with_interval(fitted.fox_advantage, fitted.fox_margin),
        "cross_table": {
            names[p]: {names[q]: round((shares[p, q] + 1 - shares[q, p]) / 2, 4) for q in ranking if q != p}
            for p in ranking
        },
    }


def tournament(
    agents: Sequence[AgentLike],
    games: int = 100,
    *,
    env: str | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    workers: int | None = 1,
    ray: str | None = None,
    progress: bool = True,
) -> Tournament:
    """Rate agents in a round robin.

    Args:
        agents: 2 to 64 different agents. Objects that share a name, such as two models, are numbered.
        games: for each pair; an even number, half from each side.
        env: the id of a game for two; by default, where the agents were trained, or else Fox and Geese.
        seed: for the openings and the agents' random choices.
        options: the env's options.
        workers: local processes; None gives one for each core.
        ray: the address of a Ray cluster to use in their place.
        progress: show a progress bar on standard error.

    Returns:
        A dict with the `ratings`, the `cross_table`, and the figures of each of the `series`.
    """
    check_even(games)
    players = load_rivals(agents)
    names = [player.name for player in players]
    if not 2 <= len(names) <= MAX_PLAYERS:
        raise UsageError(f"a tournament needs 2 to {MAX_PLAYERS} agents, not {len(names)}")
    for name in (name for name in names if names.count(name) > 1):
        raise UsageError(f"{name} is entered twice")
    subjects = dict(zip(names, rivals_in(players, env, options), strict=True))
    pairs, first = list(itertools.permutations(players, 2)), subjects[names[0]]
    # A user's agents play first, so that a broken one stops the tournament before the rest is played.
    order = sorted(pairs, key=lambda pair: all(player.always_legal for player in pair))
    tasks = [(subjects[fox.name], geese, games // 2, seed) for fox, geese in order]
    needs = [Needs(modules=fox.user_modules() | geese.user_modules()) for fox, geese in order]
    finished: dict[tuple[str, str], _Outcome] = {}
    conduct: dict[str, dict[int, Conduct]] = {name: {} for name in names}
    with progress_bar("tournament", len(tasks), progress) as show:
        for number, outcome in run_jobs(_play_series, tasks, workers, ray, needs):
            fox, geese = order[number]
            if isinstance(outcome, Exception):
                if not isinstance(outcome, UsageError | BrokenExecutor):
                    raise outcome
                raise UsageError(f"{fox.name} against {geese.name} failed: {outcome}") from outcome
            finished[fox.name, geese.name] = outcome
            for seat in outcome.conduct:
                conduct[seat.agent][number] = seat
                if len(conduct[seat.agent]) == 2 * (len(players) - 1):
                    failures(conduct[seat.agent].values())
            show(len(finished), "")
    series = [finished[fox.name, geese.name] for fox, geese in pairs]
    failed = failures(own[number] for own in conduct.values() for number in sorted(own))
    report: Tournament = {
        "version": FORMAT_VERSION,
        **provenance(first.rules, PROTOCOL, start=opening_text(first)),
        "yardstick_version": YARDSTICK_VERSION,
        "seed": seed,
        "games": games,
        "opening_turns": first.opening_turns,
        **_standings(names, series),
        "series": [outcome.pairing for outcome in series],
        "failures": failed,
    }

    warn_of(failed)
    return report


def save_tournament(folder: Path, report: Tournament) -> None:
    names = [rating["agent"] for rating in report["ratings"]]
    rows = [
        [
            r["agent"],
            r["elo"],
            *(r["interval"] or ("", "")),
            *(report["cross_table"][r["agent"]].get(name, "") for name in names),
        ]
        for r in report["ratings"]
    ]
    write_file(folder / "tournament.json", json.dumps(report, indent=2) + "\n")
    write_file(folder / "ratings.csv", csv_text([["agent", "elo", "low", "high", *names], *rows]))
    if importlib.util.find_spec("matplotlib"):
        from marblegym.training.evaluation.common.plots import plot_ratings

        write_file(folder / "ratings.png", plot_ratings(report["ratings"]))
