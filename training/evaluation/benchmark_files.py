"""A benchmark as Markdown tables, a plot and JSON."""

import importlib.util
import json
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from marblegym.envs.ids import rules_of
from marblegym.envs.support.files import write_file
from marblegym.training.evaluation.common.reports import (
    Benchmark,
    BenchmarkEntry,
    Figure,
    TaskNames,
    task_text,
)

FILES = "benchmark.json", "benchmark.md", "benchmark.png"
_UNCOUNTED = "†"


def _title(entry: BenchmarkEntry, side: str) -> str:
    """The game and side, with the settings that are not the standard game's."""
    rules = rules_of(entry["env"])
    standard = type(rules)().settings
    changed = [f"{name} {value}" for name, value in entry["rules"].items() if value != standard[name]]
    return ", ".join(
        [
            rules.title + (f", as the {side}" if side in rules.players else ""),
            *changed,
        ]
    )


def grouped(entries: Sequence[BenchmarkEntry]) -> dict[str, list[tuple[BenchmarkEntry, str]]]:
    """By title, the entries and sides that compare."""
    groups: dict[str, list[tuple[BenchmarkEntry, str]]] = {}
    for entry in entries:
        for side in entry["figures"] | entry["exploit"]:
            groups.setdefault(_title(entry, side), []).append((entry, side))
    return groups


def _plain(text: str) -> str:
    """A user's text, which must not become markup."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable)


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    if figure["interval"] is None:
        return "won" if figure["value"] else "not won"
    low, high = (100 * end for end in figure["interval"])
    mark = _UNCOUNTED * (figure.get("never_met") is False)
    return f"{figure['value']:.1%} ({low:.1f}-{high:.1f}) of {figure['games']:,}{mark}"


def _verdicts(verdicts: list[str]) -> str:
    return verdicts[0] if len(verdicts) == 1 else ", ".join(f"{n} {v}" for v, n in Counter(verdicts).items())


def _table(rows: list[tuple[BenchmarkEntry, str]]) -> list[str]:
    names = list(dict.fromkeys(name for entry, side in rows for name in entry["figures"].get(side, ())))
    exploited = any(side in entry["exploit"] for entry, side in rows)
    head = ["Agent", "Training seeds", *(f"`{name}`" for name in names), *["`exploit`"] * exploited]
    lines = [head, ["---"] * len(head)]
    for entry, side in rows:
        seeds = sum(run["training_seed"] is not None for run in entry["runs"])
        cells = [_cell(entry["figures"].get(side, {}).get(name)) for name in names]
        verdicts = [_verdicts(entry["exploit"].get(side, []))] * exploited
        lines.append([_plain(entry["name"]), str(seeds or ""), *cells, *verdicts])
    (entry, side), *_ = rows
    task: TaskNames = {**entry["task"], "sides": [side] if side in entry["task"]["sides"] else ["player"]}
    return [_plain(task_text(task)), "", *(f"| {' | '.join(line)} |" for line in lines)]


def tables(entries: Sequence[BenchmarkEntry]) -> str:
    parts = [
        "\n".join([f"### {_plain(title)}", "", *_table(rows)]) for title, rows in grouped(entries).items()
    ]
    if any(_UNCOUNTED in part for part in parts):
        parts.append(
            f"{_UNCOUNTED} Of the whole suite, as nobody counted what its training met, or it met them all."
        )
    for entry in entries:
        if forfeits := sum(run["forfeits"] for run in entry["runs"]):
            parts.insert(0, f"**{_plain(entry['name'])} failed, and so forfeited, in {forfeits:,} games.**")
    return "\n\n".join(parts)


def markdown(report: Benchmark) -> str:
    skipped = f", without {' and '.join(report['skipped'])}" if report["skipped"] else ""
    return (
        f"Protocol `{report['protocol']}`{skipped}, marblegym {report['marblegym']}, seed {report['seed']}. "
        "Wins, with 95% intervals: across training seeds where there are several, and otherwise over the "
        "games. A suite's figure covers the positions that training never met."
        f"\n\n{tables(report['entries'])}\n"
    )


def plot_benchmark(title: str, entries: Sequence[BenchmarkEntry]) -> bytes:
    """A panel for each table, with a marker and its interval for each agent."""
    from marblegym.training.evaluation.common.plots import panels, plain, png

    groups = {title: rows for title, rows in grouped(entries).items() if any(e["figures"] for e, _ in rows)}
    axes = panels(title, max(1, len(groups)), height=4.6, width=6.0)
    for axis, (heading, rows) in zip(axes, groups.items(), strict=False):
        names = list(dict.fromkeys(name for entry, side in rows for name in entry["figures"].get(side, ())))
        for number, (entry, side) in enumerate(rows):
            figures, shift = entry["figures"].get(side, {}), 0.7 * ((number + 0.5) / len(rows) - 0.5)
            values = [figure["value"] for figure in figures.values()]
            errors = [
                [abs(f["interval"][end] - f["value"]) if f["interval"] else 0 for f in figures.values()]
                for end in (0, 1)
            ]
            places, marker = [names.index(name) + shift for name in figures], "os^"[number // 10 % 3]
            axis.errorbar(places, values, errors, fmt=marker, markersize=4, label=plain(entry["name"][-44:]))
        axis.set_xticks(range(len(names)), names, fontsize="small")
        axis.set_title(plain(textwrap.fill(heading[:120], 60)), fontsize="medium")
        axis.set(ylim=(-0.03, 1.03), xlim=(-0.5, len(names) - 0.5), ylabel="share won")
        axis.legend(fontsize="x-small", loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2)
    return png(axes)


def save_benchmark(folder: Path, report: Benchmark) -> None:
    write_file(folder / "benchmark.json", json.dumps(report, indent=2) + "\n")
    write_file(folder / "benchmark.md", markdown(report))
    if importlib.util.find_spec("matplotlib"):
        title = f"{report['protocol']}: wins with 95% intervals"
        write_file(folder / "benchmark.png", plot_benchmark(title, report["entries"]))
