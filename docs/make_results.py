"""Writes the tables and the plot of results.md from the reports in results/, making any that is missing."""

import json
import re
import sys
from pathlib import Path

from marblegym.agents import load
from marblegym.envs.support.blocks import as_markdown
from marblegym.training import benchmark
from marblegym.training.evaluation.benchmark_files import plot_benchmark, tables
from marblegym.training.evaluation.common.plots import picture
from marblegym.training.evaluation.comparison import put_on_same_positions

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


def entries():
    found = [entry for agent in AGENTS for entry in json.loads(report_path(agent).read_text())["entries"]]
    put_on_same_positions(found)
    for entry in found:
        entry["name"] = marked(entry["name"])
    return found


if __name__ == "__main__":
    for name in sys.argv[1:] or AGENTS:
        if not report_path(name).exists():
            report = benchmark(name, skip=AGENTS[name], workers=1)
            report_path(name).write_text(json.dumps(report, indent=1) + "\n")
    if not sys.argv[1:]:
        page = DOCS / "results.md"
        between = r"(?<=<!-- tables -->\n).*(?=\n<!-- end -->)"
        page.write_text(
            re.sub(
                between, lambda _: as_markdown(tables(entries())), page.read_text("utf-8"), flags=re.DOTALL
            ),
            "utf-8",
        )
        (DOCS / "images/benchmark.png").write_bytes(
            picture(plot_benchmark("Wins with 95% intervals", entries()))
        )
