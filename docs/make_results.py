"""Writes the tables and the plot of results.md from the reports in results/, making any that is missing."""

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
# With the parts left out: `exploit` would ask that search about two million positions.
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
    """So that no row passes for learning from the raw board alone."""
    if not agent.startswith("pretrained:"):
        return agent
    about = load(agent).network.policy.description
    is_taught = about.resolved_recipe["learner"]["algorithm"] == "imitation"
    helps = ["features"] * (about.network == "afterstate") + ["labels"] * is_taught
    return agent.removeprefix("pretrained:") + f" ({', '.join(helps)})" * bool(helps)


def entries(names=AGENTS):
    found = [entry for name in names for entry in json.loads(report_path(name).read_text())["entries"]]
    put_on_same_positions(found)
    for entry in found:
        entry["name"] = marked(entry["name"])
    return found


def make_report(name):
    if name not in EXACT:
        return benchmark(name, skip=["exact", *AGENTS[name]], workers=1)
    env, options, agents = EXACT[name]
    return benchmark(agents, env, options=options, skip=set(PARTS) - {"exact"}, workers=1)


def write_tables(marker, rows):
    page = DOCS / "results.md"
    between = re.compile(rf"(?<=<!-- {marker} -->\n).*?(?=\n<!-- end -->)", re.DOTALL)
    page.write_text(between.sub(lambda _: as_markdown(tables(rows)), page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or [*AGENTS, *EXACT]:
        if not report_path(name).exists():
            report_path(name).write_text(json.dumps(make_report(name), indent=1) + "\n")
    if not sys.argv[1:]:
        write_tables("tables", entries())
        write_tables("exact", entries(EXACT))
        plot = plot_benchmark("Wins with 95% intervals", entries())
        (DOCS / "images/benchmark.png").write_bytes(picture(plot))
