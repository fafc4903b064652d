"""A round robin of Fox and Geese, with ratings."""

import importlib.util
import itertools
import json
from collections.abc import Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.actor import Actor
from marblegym.agents.names import YARDSTICK_VERSION, AgentLike, load_rivals
from marblegym.envs.rules.arrays import Array
from marblegym.envs.rules.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import csv_text, write_file
from marblegym.envs.support.progress import progress_bar
from marblegym.training.evaluation.conduct import Conduct, failures, warn_of
from marblegym.training.evaluation.duels import (
    PROTOCOL,
    duel_rules,
    is_sampled,
    opening_text,
    play_side,
    seeing,
    side_report,
)
from marblegym.training.evaluation.matches import check_even
from marblegym.training.evaluation.provenance import provenance
from marblegym.training.evaluation.ratings import Series, fit_ratings
from marblegym.training.reports import Elo, Pairing, Standings, Tournament
from marblegym.training.runs.workers import run_tasks

FORMAT_VERSION = 1
MAX_PLAYERS = 64
FILES = "tournament.json", "ratings.csv", "ratings.png"


class _Outcome(NamedTuple):
    pairing: Pairing
    fox_points: Array  # by opening
    conduct: list[Conduct]


def _play_series(fox: Actor, geese: Actor, games: int, seed: int, options: Mapping[str, Any]) -> _Outcome:
    rules, turns = duel_rules(FoxAndGeese.env_id, options)
    played = play_side(fox, geese, rules, "fox", games, seed, turns)
    figures = side_report(played, "fox", is_sampled([played], turns))
    return _Outcome({"fox": fox.name, "geese": geese.name, **figures}, played.points("fox"), played.conduct)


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
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    workers: int | None = 1,
    ray: str | None = None,
    progress: bool = True,
) -> Tournament:
    """Rate Fox and Geese agents in a round robin.

    Args:
        agents: 2 to 64 different agents. Objects that share a name, such as two models, are numbered.
        games: for each pair; an even number, half from each side.
        seed: for the openings and the agents' random choices.
        options: the env's options.
        workers: local processes; None gives one for each core.
        ray: the address of a Ray cluster to use in their place.
        progress: show a progress bar on standard error.

    Returns:
        A dict with the `ratings`, the `cross_table`, and the figures of each of the `series`.
    """
    check_even(games)
    players = [seeing(player, options or {}) for player in load_rivals(agents)]
    names = [player.name for player in players]
    if not 2 <= len(names) <= MAX_PLAYERS:
        raise UsageError(f"a tournament needs 2 to {MAX_PLAYERS} agents, not {len(names)}")
    rules, turns = duel_rules(FoxAndGeese.env_id, options or {})
    for player in players:
        if names.count(player.name) > 1:
            raise UsageError(f"{player.name} is entered twice")
        player.check(rules)
    pairs = list(itertools.permutations(players, 2))
    # A user's agents play first, so that a broken one stops the tournament before the rest is played.
    order = sorted(pairs, key=lambda pair: all(player.always_legal for player in pair))
    tasks = [(*pair, games // 2, seed, dict(options or {})) for pair in order]
    finished: dict[tuple[str, str], _Outcome] = {}
    conduct: dict[str, dict[int, Conduct]] = {name: {} for name in names}
    with progress_bar("tournament", len(tasks), progress) as show:
        for number, outcome in run_tasks(_play_series, tasks, workers, ray):
            fox, geese = order[number]
            if isinstance(outcome, Exception):
                if not isinstance(outcome, UsageError | BrokenProcessPool):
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
    warn_of(failed)
    return {
        "version": FORMAT_VERSION,
        **provenance(rules, PROTOCOL, *players, start=opening_text(rules, turns)),
        "yardstick_version": YARDSTICK_VERSION,
        "seed": seed,
        "games": games,
        "opening_turns": turns,
        **_standings(names, series),
        "series": [outcome.pairing for outcome in series],
        "failures": failed,
    }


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
        from marblegym.training.runs.plots import plot_ratings

        write_file(folder / "ratings.png", plot_ratings(report["ratings"]))
