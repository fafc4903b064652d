"""Making the rows of a benchmark comparable: the same positions, means across seeds, and differences."""

import functools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from marblegym.envs.core.arrays import Flags
from marblegym.envs.ids import rules_of
from marblegym.training.evaluation.common.reports import BenchmarkEntry, Difference, Figure, SuitePositions
from marblegym.training.evaluation.common.statistics import difference_interval, mean_interval, rate

Rows = list[tuple[BenchmarkEntry, str]]  # each with its side


def _packed(flags: Flags) -> str:
    return f"{sum(1 << int(index) for index in np.flatnonzero(flags)):x}"


def _unpacked(number: int, count: int) -> Flags:
    return np.array([number >> index & 1 for index in range(count)], bool)


def suite_positions(won: Flags, met: Flags | None) -> SuitePositions:
    return {"games": len(won), "won": _packed(won), "met": None if met is None else _packed(met)}


def suite_figures(runs: Sequence[SuitePositions]) -> list[Figure]:
    """Each run's, on the positions that none is known to have met. If there are none, on the whole suite."""
    count = runs[0]["games"]
    unmet = ~_unpacked(functools.reduce(operator.or_, (int(run["met"] or "0", 16) for run in runs)), count)
    covered, figures = unmet if unmet.any() else ~unmet, list[Figure]()
    for run in runs:
        share = rate(_unpacked(int(run["won"], 16), count)[covered])
        never_met = run["met"] == "0" or bool(run["met"] and unmet.any())
        figures.append(
            {
                "value": share["rate"],
                "interval": share["interval"],
                "games": int(covered.sum()),
                "never_met": never_met,
            }
        )
    return figures


def across_seeds(figures: list[Figure]) -> Figure:
    if len(figures) == 1:
        return figures[0]
    games = min(figure["games"] for figure in figures)
    values = np.array([figure["value"] for figure in figures])
    mean, *interval = (round(float(number), 4) for number in mean_interval(values, games))
    whole: Figure = {"value": mean, "interval": interval, "games": games}
    if "never_met" in figures[0]:
        whole["never_met"] = all(figure["never_met"] for figure in figures)
    if "met" in figures[0]:
        counts = [figure["met"] for figure in figures]
        whole["met"] = None if None in counts else max(count or 0 for count in counts)
    return whole


def _title(entry: BenchmarkEntry, side: str) -> str:
    """The game and side, with the settings that are not the standard game's."""
    rules = rules_of(entry["env"])
    standard = type(rules)().settings
    changed = [f"{name} {value}" for name, value in entry["rules"].items() if value != standard[name]]
    return ", ".join([rules.title + (f", as the {side}" if side in rules.players else ""), *changed])


def grouped(entries: Sequence[BenchmarkEntry]) -> dict[str, Rows]:
    """By the title of their table, the entries that compare."""
    groups: dict[str, Rows] = {}
    for entry in entries:
        for side in entry["figures"] | entry["exploit"]:
            groups.setdefault(_title(entry, side), []).append((entry, side))
    return groups


def put_on_same_positions(entries: Sequence[BenchmarkEntry]) -> None:
    """Work out the entries' figures for each suite anew, so that a column covers one set of positions."""
    for rows in grouped(entries).values():
        for name in rows[0][0]["runs"][0]["suites"].get(rows[0][1], ()):
            runs = [run["suites"][side][name] for entry, side in rows for run in entry["runs"]]
            figures = iter(suite_figures(runs))
            for entry, side in rows:
                entry["figures"][side][name] = across_seeds([next(figures) for _ in entry["runs"]])


def differences(entries: Sequence[BenchmarkEntry]) -> Iterator[Difference]:
    """Of each row from the first row of its table."""
    for title, ((reference, side), *others) in grouped(entries).items():
        for entry, _ in others:
            for name, figure in entry["figures"].get(side, {}).items():
                base = reference["figures"][side][name]
                yield {
                    "table": title,
                    "method": entry["name"],
                    "reference": reference["name"],
                    "figure": name,
                    "value": round(figure["value"] - base["value"], 4),
                    "interval": difference_interval(figure, base),
                }
