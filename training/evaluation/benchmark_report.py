"""A benchmark's entries, made comparable, and shown as tables and as a plot.

The entries that play one side of one game make a table, with a row for each and a column for each opponent
or suite. All of this works on a stored report too, so results that were measured apart can be shown together.
"""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Flags
from marblegym.envs.ids import rules_of
from marblegym.envs.support.blocks import Block, Heading, as_markdown
from marblegym.envs.support.files import write_file
from marblegym.training.evaluation.plots import can_plot, new_figure, plain, plot_names, save_plot
from marblegym.training.evaluation.reports import (
    Benchmark,
    BenchmarkEntry,
    Difference,
    Figure,
    Rate,
    SuitePositions,
    TaskNames,
    percent_text,
    task_text,
)
from marblegym.training.evaluation.statistics import (
    difference_interval,
    interval_arms,
    mean_interval,
    rate,
    rounded,
)

FILES = "benchmark.json", "benchmark.md", *plot_names("benchmark")
_MAY_HAVE_MET = "†"

# The plot, with sizes in inches
_BAR_COLOUR, _TRACK_COLOUR = "#8fbbdd", "#f0f0f0"
_BAR_THICKNESS = 0.76  # as a share of a row
_ROW_HEIGHT = 0.21
_HEADINGS_HEIGHT = 0.5  # above each table's bars
_COLUMN_WIDTH = 1.25
_NAMES_WIDTH = 2.5
_HEADING_LETTER_WIDTH = 0.095
_LONGEST_NAME = 40
_LONGEST_HEADING = 100


class _Row(NamedTuple):
    """An entry on one of its sides."""

    entry: BenchmarkEntry
    side: str

    @property
    def figures(self) -> dict[str, Figure]:
        """By column."""
        return self.entry["figures"].get(self.side, {})


def _tables_of(entries: Sequence[BenchmarkEntry]) -> dict[str, list[_Row]]:
    """By each table's title, its rows."""
    rows_by_title: dict[str, list[_Row]] = {}
    for entry in entries:
        for side in entry["figures"] | entry["exploit"]:
            rows_by_title.setdefault(_title(entry, side), []).append(_Row(entry, side))
    return rows_by_title


def _title(entry: BenchmarkEntry, side: str) -> str:
    """The game and side, with the settings that are not the standard game's."""
    rules = rules_of(entry["env"])
    standard = type(rules)().settings
    parts = [rules.title]
    if side in rules.players:
        parts.append(f"as the {side}")
    parts += [f"{name} {value}" for name, value in entry["rules"].items() if value != standard[name]]
    return ", ".join(parts)


def _columns(rows: list[_Row]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row.figures))


# Making figures comparable


def figure_of(share: Rate, games: int) -> Figure:
    return {"value": share["rate"], "interval": share["interval"], "games": games}


def _packed(flags: Flags) -> str:
    number = sum(1 << int(index) for index in np.flatnonzero(flags))
    return f"{number:x}"


def _unpacked(text: str, count: int) -> Flags:
    number = int(text, 16)
    return np.array([(number >> index) & 1 for index in range(count)], bool)


def suite_positions(won: Flags, met: Flags | None) -> SuitePositions:
    return {"games": len(won), "won": _packed(won), "met": None if met is None else _packed(met)}


def suite_figures(runs: Sequence[SuitePositions]) -> list[Figure]:
    """Each run's, on the positions that none is known to have met. If there are none, on the whole suite."""
    count = runs[0]["games"]
    met_by_any = np.zeros(count, bool)
    for run in runs:
        if run["met"] is not None:
            met_by_any |= _unpacked(run["met"], count)
    all_are_met = bool(met_by_any.all())
    covered = np.ones(count, bool) if all_are_met else ~met_by_any

    figures = []
    for run in runs:
        won = _unpacked(run["won"], count)[covered]
        figure = figure_of(rate(won), len(won))
        if run["met"] is None:
            figure["never_met"] = False
        else:
            figure["never_met"] = not _unpacked(run["met"], count)[covered].any()
        figures.append(figure)
    return figures


def across_seeds(figures: list[Figure]) -> Figure:
    """The mean of one figure over a method's runs."""
    if len(figures) == 1:
        return figures[0]
    games = min(figure["games"] for figure in figures)
    values = np.array([figure["value"] for figure in figures])
    mean, low, high = mean_interval(values, games)
    combined: Figure = {"value": rounded(mean), "interval": [rounded(low), rounded(high)], "games": games}
    if "never_met" in figures[0]:
        combined["never_met"] = all(figure["never_met"] for figure in figures)
    if "met" in figures[0]:
        counts = [figure["met"] for figure in figures if figure["met"] is not None]
        combined["met"] = max(counts) if len(counts) == len(figures) else None
    return combined


def put_on_same_positions(entries: Sequence[BenchmarkEntry]) -> None:
    """Work out the entries' figures for each suite anew, so that a column covers one set of positions."""
    for rows in _tables_of(entries).values():
        first_run = rows[0].entry["runs"][0]
        for suite in first_run["suites"].get(rows[0].side, {}):
            positions = [run["suites"][row.side][suite] for row in rows for run in row.entry["runs"]]
            figures = iter(suite_figures(positions))
            for row in rows:
                own_figures = list(itertools.islice(figures, len(row.entry["runs"])))
                row.entry["figures"][row.side][suite] = across_seeds(own_figures)


def differences(entries: Sequence[BenchmarkEntry]) -> Iterator[Difference]:
    """Of each row from the first row of its table."""
    for title, rows in _tables_of(entries).items():
        reference = rows[0]
        for row in rows[1:]:
            for column, figure in row.figures.items():
                base = reference.figures[column]
                yield {
                    "table": title,
                    "method": row.entry["name"],
                    "reference": reference.entry["name"],
                    "figure": column,
                    "value": rounded(figure["value"] - base["value"]),
                    "interval": difference_interval(figure, base),
                }


# The tables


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


def tables(entries: Sequence[BenchmarkEntry], all_differences: Sequence[Difference] = ()) -> list[Block]:
    blocks: list[Block] = []
    for entry in entries:
        forfeits = sum(run["forfeits"] for run in entry["runs"])
        if forfeits:
            blocks.append(f"{entry['name']} failed, and so forfeited, in {forfeits:,} games.")
    figures: list[Figure] = []
    for title, rows in _tables_of(entries).items():
        entry, side = rows[0]
        sides = [side] if side in entry["task"]["sides"] else ["player"]  # a game for one goes by its name
        task: TaskNames = {**entry["task"], "sides": sides}
        blocks += [Heading(title), task_text(task), _table(rows)]
        own_differences = [difference for difference in all_differences if difference["table"] == title]
        if own_differences:
            blocks.append(_difference_table(own_differences))
        figures += [figure for row in rows for figure in row.figures.values()]
    if any(_may_have_met(figure) for figure in figures):
        blocks.append(f"{_MAY_HAVE_MET} Its training may have met some of these positions.")
    return blocks


def _may_have_met(figure: Figure) -> bool:
    return figure.get("never_met") is False


def _table(rows: list[_Row]) -> list[list[Any]]:
    columns = _columns(rows)
    has_exploit = any(row.side in row.entry["exploit"] for row in rows)
    head = ["Agent", "Seeds"]
    for column in columns:
        games = max(row.figures[column]["games"] for row in rows if column in row.figures)
        head.append(f"{column} ({games:,})")
    if "accuracy" in columns:
        head.append("met in training")
    if has_exploit:
        head.append("exploit")

    lines = [head]
    for row in rows:
        runs = row.entry["runs"]
        has_seeds = len(runs) > 1 or runs[0]["training_seed"] is not None
        line = [row.entry["name"], str(len(runs)) if has_seeds else ""]
        line += [_cell(row.figures.get(column)) for column in columns]
        if "accuracy" in columns:
            met = row.figures["accuracy"]["met"]
            line.append("not counted" if met is None else f"{met:,}")
        if has_exploit:
            line.append(_verdicts_cell(row.entry["exploit"].get(row.side, [])))
        lines.append(line)
    return lines


def _single_game_text(figure: Figure) -> str:
    """Where nothing is random, a figure has no interval and stands for one game."""
    return "won" if figure["value"] else "not won"


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    if figure["interval"] is None:
        return _single_game_text(figure)
    text = percent_text(figure["value"], figure["interval"])
    return text + _MAY_HAVE_MET if _may_have_met(figure) else text


def _verdicts_cell(verdicts: list[str]) -> str:
    if len(verdicts) == 1:
        return verdicts[0]
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).items())


def _difference_table(own_differences: list[Difference]) -> list[list[Any]]:
    cells_by_method: dict[str, dict[str, str]] = {}
    for difference in own_differences:
        cell = f"{100 * difference['value']:+.1f}"
        if difference["interval"]:
            low, high = difference["interval"]
            cell += f" ({100 * low:+.1f} to {100 * high:+.1f})"
        cells_by_method.setdefault(difference["method"], {})[difference["figure"]] = cell
    first = own_differences[0]
    lines = [[f"Points above {first['reference']}", *cells_by_method[first["method"]]]]
    for method, cells in cells_by_method.items():
        lines.append([method, *cells.values()])
    return lines


# The plot and the files


def plot_benchmark(title: str, entries: Sequence[BenchmarkEntry]) -> list[Any]:
    """The tables one below another, with a bar for each figure. Returns the axes of each column in turn."""
    rows_by_title = {}
    for heading, rows in _tables_of(entries).items():
        measured = [row for row in rows if row.figures]
        if measured:
            rows_by_title[heading] = sorted(measured, key=_mean_value, reverse=True)
    if not rows_by_title:  # only `exploit` was run
        empty = new_figure(title, 0, _HEADINGS_HEIGHT).add_subplot()
        empty.set_axis_off()
        return [empty]

    row_counts = [len(rows) for rows in rows_by_title.values()]
    most_columns = max(len(_columns(rows)) for rows in rows_by_title.values())
    longest_heading = min(max(map(len, rows_by_title)), _LONGEST_HEADING)
    figure = new_figure(
        title,
        width=_NAMES_WIDTH + max(_COLUMN_WIDTH * most_columns, _HEADING_LETTER_WIDTH * longest_heading),
        height=_HEADINGS_HEIGHT * len(row_counts) + _ROW_HEIGHT * sum(row_counts),
    )
    grid = figure.add_gridspec(len(row_counts), most_columns, height_ratios=row_counts)
    axes = []
    for table_number, (heading, rows) in enumerate(rows_by_title.items()):
        for column_number, column in enumerate(_columns(rows)):
            axis = figure.add_subplot(grid[table_number, column_number])
            _draw_column(axis, rows, column)
            if column_number == 0:
                _label_table(axis, heading, rows)
            axes.append(axis)
    return axes


def _mean_value(row: _Row) -> float:
    return float(np.mean([figure["value"] for figure in row.figures.values()]))


def _draw_column(axis: Any, rows: list[_Row], column: str) -> None:
    """Each bar lies on a grey track, which stands for 100%."""
    axis.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xticks=[], yticks=[])
    axis.spines[:].set_visible(False)
    axis.set_title(column, loc="left", fontsize="small", pad=3)
    for place, row in enumerate(rows):
        figure = row.figures.get(column)
        if figure is None:
            continue
        value = figure["value"]
        axis.barh(place, 1, _BAR_THICKNESS, color=_TRACK_COLOUR)
        axis.barh(place, value, _BAR_THICKNESS, color=_BAR_COLOUR)
        below, above = interval_arms(figure)
        axis.hlines(place, value - below, value + above, color="black", linewidth=1.2)
        text = _single_game_text(figure) if figure["interval"] is None else f"{value:.1%}"
        # At the far end of the track from the interval.
        x, alignment = (0.03, "left") if value > 0.5 else (0.97, "right")
        axis.text(x, place, text, ha=alignment, va="center_baseline", fontsize="small")


def _label_table(axis: Any, heading: str, rows: list[_Row]) -> None:
    names = [plain(row.entry["name"][-_LONGEST_NAME:]) for row in rows]
    axis.set_yticks(range(len(rows)), names, fontsize="small")
    axis.tick_params(length=0)
    # The heading runs on over the other columns, so the layout must make room only for its height.
    above_the_title = {
        "xy": (0, 1),
        "xycoords": "axes fraction",
        "xytext": (0, 17),
        "textcoords": "offset points",
    }
    axis.annotate(" ", **above_the_title, fontsize="x-large")
    axis.annotate(plain(heading[:_LONGEST_HEADING]), **above_the_title, fontweight="bold", in_layout=False)


def save_benchmark(folder: Path, report: Benchmark) -> None:
    write_file(folder / "benchmark.json", json.dumps(report, indent=2) + "\n")
    write_file(folder / "benchmark.md", as_markdown(describe_benchmark(report)) + "\n")
    if can_plot():
        title = f"{report['protocol']}: wins and accuracy, with 95% intervals"
        save_plot(plot_benchmark(title, report["entries"]), folder / "benchmark")
