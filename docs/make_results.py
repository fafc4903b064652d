"""Writes the tables and the plot of results.md from the reports in results/, making any that is missing.

Given the names of some reports, it only makes those.
"""

import json
import re
import sys
from pathlib import Path

from marblegym.agents import load
from marblegym.envs.support.blocks import as_markdown
from marblegym.training import benchmark
from marblegym.training.evaluation.benchmark_report import plot_benchmark, put_on_same_positions, tables
from marblegym.training.evaluation.benchmarks import PARTS
from marblegym.training.evaluation.plots import picture

DOCS = Path(__file__).parent
SHIPPED = sorted(path.name for path in (DOCS.parent / "agents/networks/pretrained").iterdir())
# Each with the parts to skip. `exploit` would ask alphabeta:6 about two million positions.
BASELINES = {
    "solver": (),
    "alphabeta:6": ("exploit",),
    "alphabeta:4": (),
    "alphabeta:2": (),
    "greedy": (),
    "random": (),
}
AGENTS = {f"pretrained:{name}": () for name in SHIPPED} | BASELINES
# The suite `exact` has a report for each game, so that it can be measured again alone.
YARDSTICK = ["solver", "alphabeta:6", "alphabeta:2", "greedy", "random"]
SOLITAIRE_POLICIES = [f"pretrained:{name}" for name in SHIPPED if name.startswith("solitaire")]
HOUNDS_POLICIES = [f"pretrained:{name}" for name in SHIPPED if name.startswith("hounds")]
EXACT = {
    "exact-solitaire": ("Solitaire-v0", {}, [*SOLITAIRE_POLICIES, "solver", "greedy", "random"]),
    "exact-hounds8": ("FoxGame-v0", {"variant": "hounds8"}, [*HOUNDS_POLICIES, *YARDSTICK]),
    "exact-hare": ("FoxGame-v0", {"variant": "hare"}, YARDSTICK),
}


def report_path(agent):
    return DOCS / "results" / f"{agent.removeprefix('pretrained:').replace(':', '-')}.json"


def marked(agent):
    """A policy's name with the help that it had, so that none passes for learning from the raw board."""
    if not agent.startswith("pretrained:"):
        return agent
    about = load(agent).network.policy.description
    helps = []
    if about.network == "afterstate":
        helps.append("features")
    if about.resolved_recipe["learner"]["algorithm"] == "imitation":
        helps.append("labels")
    name = agent.removeprefix("pretrained:")
    return f"{name} ({', '.join(helps)})" if helps else name


def entries(names=AGENTS):
    found = []
    for name in names:
        found += json.loads(report_path(name).read_text())["entries"]
    put_on_same_positions(found)
    for entry in found:
        entry["name"] = marked(entry["name"])
    return found


def make_report(name):
    if name not in EXACT:
        return benchmark(name, skip=["exact", *AGENTS[name]], workers=1)
    env, options, agents = EXACT[name]
    return benchmark(agents, env, options=options, skip=set(PARTS) - {"exact"}, workers=1)


def write_tables(marker, shown):
    """Replace what stands between that marker of the page and the next end marker."""
    path = DOCS / "results.md"
    marked_part = re.compile(rf"(?<=<!-- {marker} -->\n).*?(?=\n<!-- end -->)", re.DOTALL)
    markdown = as_markdown(tables(shown))
    page = marked_part.sub(lambda _: markdown, path.read_text("utf-8"))
    path.write_text(page, "utf-8")


def draw_picture():
    plot = plot_benchmark("Games won against each opponent or on each suite, with 95% intervals", entries())
    (DOCS / "images/benchmark.png").write_bytes(picture(plot))


if __name__ == "__main__":
    named = sys.argv[1:]
    for name in named or [*AGENTS, *EXACT]:
        if not report_path(name).exists():
            report_path(name).write_text(json.dumps(make_report(name), indent=1) + "\n")
    if not named:
        write_tables("tables", entries())
        write_tables("exact", entries(EXACT))
        draw_picture()
