"""A round robin of Fox and Geese, with ratings."""

import csv
import importlib.util
import io
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from marblegym.agents.base import Agent
from marblegym.agents.names import YARDSTICK_VERSION, AgentLike, load
from marblegym.envs.files import write_file
from marblegym.envs.progress import progress_bar
from marblegym.training.duels import duel_rules, play_side, side_report
from marblegym.training.matches import check_even
from marblegym.training.ratings import Series, fit_ratings
from marblegym.training.workers import run_tasks

FORMAT_VERSION = 1
MAX_PLAYERS = 64


def _play_series(
    fox: Agent, geese: Agent, games: int, seed: int, options: Mapping[str, Any]
) -> dict[str, Any]:
    rules, turns = duel_rules(options)
    played = play_side(fox, geese, rules, "fox", games, seed, turns)
    return {"fox": fox.name, "geese": geese.name, **side_report(played, "fox")}


def _standings(names: list[str], series: list[dict[str, Any]]) -> dict[str, Any]:
    results = [
        Series(
            names.index(s["fox"]),
            names.index(s["geese"]),
            s["wins"]["count"] + s["truncations"]["count"] / 2,
            s["games"],
        )
        for s in series
    ]
    fitted, shares = (
        fit_ratings(len(names), results),
        {(r.fox, r.geese): r.fox_points / r.games for r in results},
    )
    ranking = sorted(range(len(names)), key=lambda player: -fitted.elo[player])

    def with_interval(elo: float, margin: float) -> dict[str, Any]:
        return {"elo": round(elo), "interval": [round(elo - margin), round(elo + margin)]}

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
) -> dict[str, Any]:
    """Each pair plays `games` games, half from each side. `workers=None` uses every core."""
    check_even(games)
    players = [load(agent) for agent in agents]
    names = [player.name for player in players]
    if not 2 <= len(names) <= MAX_PLAYERS:
        raise ValueError(f"a tournament needs 2 to {MAX_PLAYERS} agents, not {len(names)}")
    rules, turns = duel_rules(options or {})
    for player in players:
        if names.count(player.name) > 1:
            raise ValueError(f"{player.name} is entered twice")
        player.check(rules)
    tasks = [(*pair, games // 2, seed, dict(options or {})) for pair in itertools.permutations(players, 2)]
    finished: dict[int, dict[str, Any]] = {}
    with progress_bar("tournament", len(tasks), progress) as report:
        for number, outcome in run_tasks(_play_series, tasks, workers, ray):
            if isinstance(outcome, Exception):
                fox, geese = tasks[number][:2]
                raise ValueError(f"{fox.name} against {geese.name} failed: {outcome}") from outcome
            finished[number] = outcome
            report(len(finished), "")
    series = [finished[number] for number in range(len(tasks))]
    head = {"version": FORMAT_VERSION, "yardstick_version": YARDSTICK_VERSION, "seed": seed, "games": games}
    return {**head, "opening_turns": turns, **_standings(names, series), "series": series}


def csv_text(rows: Sequence[Sequence[object]]) -> str:
    """A leading apostrophe keeps a spreadsheet from running a user's text as a formula."""
    text = io.StringIO()
    risky = ("=", "+", "-", "@", "\t", "\r")
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(risky) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def save_tournament(folder: Path, report: dict[str, Any]) -> None:
    names = [rating["agent"] for rating in report["ratings"]]
    rows = [
        [
            r["agent"],
            r["elo"],
            *r["interval"],
            *(report["cross_table"][r["agent"]].get(name, "") for name in names),
        ]
        for r in report["ratings"]
    ]
    write_file(folder / "tournament.json", json.dumps(report, indent=2) + "\n")
    write_file(folder / "ratings.csv", csv_text([["agent", "elo", "low", "high", *names], *rows]))
    if importlib.util.find_spec("matplotlib"):
        from marblegym.training.plots import plot_ratings

        plot_ratings(folder / "ratings.png", report["ratings"])
