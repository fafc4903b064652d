"""A benchmark's rows, made comparable, as tables, a plot and JSON."""

import functools
import importlib.util
import json
import operator
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.envs.core.arrays import Flags
from marblegym.envs.ids import rules_of
from marblegym.envs.support.blocks import Block, Heading, as_markdown
from marblegym.envs.support.files import write_file
from marblegym.training.evaluation.plots import (
    add_legend,
    panels,
    plain,
    plot_names,
    save_plot,
    style_of,
)
from marblegym.training.evaluation.reports import (
    Benchmark,
    BenchmarkEntry,
    Difference,
    Figure,
    SuitePositions,
    TaskNames,
    task_text,
)
from marblegym.training.evaluation.statistics import difference_interval, mean_interval, rate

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


# A benchmark as tables, a plot and JSON.


FILES = "benchmark.json", "benchmark.md", *plot_names("benchmark")
_UNCOUNTED = "†"


def _columns(rows: Rows) -> dict[str, Figure]:
    return {name: figure for entry, side in rows for name, figure in entry["figures"].get(side, {}).items()}


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    if figure["interval"] is None:
        return "won" if figure["value"] else "not won"
    low, high = (100 * end for end in figure["interval"])
    return f"{figure['value']:.1%} ({low:.1f}-{high:.1f})" + _UNCOUNTED * (figure.get("never_met") is False)


def _verdicts(verdicts: list[str]) -> str:
    return verdicts[0] if len(verdicts) == 1 else ", ".join(f"{n} {v}" for v, n in Counter(verdicts).items())


def _met_cell(accuracy: Figure) -> str:
    return "not counted" if accuracy["met"] is None else f"{accuracy['met']:,}"


def _table(rows: Rows) -> list[list[Any]]:
    columns, exploited = _columns(rows), any(side in entry["exploit"] for entry, side in rows)
    games = {name: max(entry["figures"][side][name]["games"] for entry, side in rows) for name in columns}
    head = ["Agent", "Seeds", *(f"{name} ({games[name]:,})" for name in columns)]
    if "accuracy" in columns:
        head.append("met in training")
    if exploited:
        head.append("exploit")
    lines = [head]
    for entry, side in rows:
        runs, figures = entry["runs"], entry["figures"].get(side, {})
        has_learnt = len(runs) > 1 or runs[0]["training_seed"] is not None
        line = [entry["name"], str(len(runs)) if has_learnt else ""]
        line += [_cell(figures.get(name)) for name in columns]
        if "accuracy" in columns:
            line.append(_met_cell(figures["accuracy"]))
        if exploited:
            line.append(_verdicts(entry["exploit"].get(side, [])))
        lines.append(line)
    return lines


def _difference_table(differences: list[Difference]) -> list[list[Any]]:
    cells: dict[str, dict[str, str]] = {}
    for own in differences:
        ends = (
            " ({:+.1f} to {:+.1f})".format(*(100 * end for end in own["interval"])) if own["interval"] else ""
        )
        cells.setdefault(own["method"], {})[own["figure"]] = f"{100 * own['value']:+.1f}{ends}"
    head = [f"Points above {differences[0]['reference']}", *cells[differences[0]["method"]]]
    return [head, *([method, *row.values()] for method, row in cells.items())]


def tables(entries: Sequence[BenchmarkEntry], differences: Sequence[Difference] = ()) -> list[Block]:
    blocks: list[Block] = [
        f"{entry['name']} failed, and so forfeited, in {forfeits:,} games."
        for entry in entries
        if (forfeits := sum(run["forfeits"] for run in entry["runs"]))
    ]
    for title, rows in grouped(entries).items():
        (entry, side), *_ = rows
        task: TaskNames = {**entry["task"], "sides": [side] if side in entry["task"]["sides"] else ["player"]}
        blocks += [Heading(title), task_text(task), _table(rows)]
        if own := [difference for difference in differences if difference["table"] == title]:
            blocks.append(_difference_table(own))
    figures = (figure for entry in entries for side in entry["figures"].values() for figure in side.values())
    if any(figure.get("never_met") is False for figure in figures):
        blocks.append(f"{_UNCOUNTED} Its training may have met some of these positions.")
    return blocks


def describe_benchmark(report: Benchmark) -> list[Block]:
    skipped = f", without {' and '.join(report['skipped'])}" if report["skipped"] else ""
    return [
        f"Protocol {report['protocol']}{skipped}, marblegym {report['marblegym']}, seed {report['seed']}. "
        "The share of games won, with 95% intervals: across seeds where there are several, and otherwise "
        "over the games. Each heading has the number of games. A suite's column leaves out the positions "
        "that any row is known to have met in training. Where the game is solved, accuracy and converted "
        "are those of the whole suite exact, and the next column counts its positions that training met.",
        *tables(report["entries"], report["differences"]),
    ]


def plot_benchmark(title: str, entries: Sequence[BenchmarkEntry]) -> list[Any]:
    """A panel for each table, with a marker and its interval for each agent."""
    groups = {title: rows for title, rows in grouped(entries).items() if _columns(rows)}
    axes, marks = panels(title, max(1, len(groups)), height=3.4, width=6.0), {}
    agents = list(dict.fromkeys(entry["name"] for entry in entries))
    for axis, (heading, rows) in zip(axes, groups.items(), strict=False):
        names = list(_columns(rows))
        for number, (entry, side) in enumerate(rows):
            figures, shift = entry["figures"].get(side, {}), 0.7 * ((number + 0.5) / len(rows) - 0.5)
            values = [figure["value"] for figure in figures.values()]
            errors = [
                [abs(f["interval"][end] - f["value"]) if f["interval"] else 0 for f in figures.values()]
                for end in (0, 1)
            ]
            places, style = (
                [names.index(name) + shift for name in figures],
                style_of(agents.index(entry["name"])),
            )
            marks[entry["name"]] = axis.errorbar(
                places, values, errors, linestyle="none", markersize=4, **style
            )
        axis.set_xticks(range(len(names)), names, fontsize="small")
        axis.set_title(plain(textwrap.fill(heading[:120], 60)), fontsize="medium")
        axis.set(
            ylim=(-0.03, 1.03),
            xlim=(-0.5, len(names) - 0.5),
            ylabel="share won, or accuracy" if "accuracy" in names else "share won",
        )
    add_legend(axes, marks)
    return axes


def save_benchmark(folder: Path, report: Benchmark) -> None:
    write_file(folder / "benchmark.json", json.dumps(report, indent=2) + "\n")
    write_file(folder / "benchmark.md", as_markdown(describe_benchmark(report)) + "\n")
    if importlib.util.find_spec("matplotlib"):
        save_plot(
            plot_benchmark(f"{report['protocol']}: wins with 95% intervals", report["entries"]),
            folder / "benchmark",
        )
