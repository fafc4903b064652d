"""docs/results.md is the benchmark's output, and the shipped policies still earn it."""

import json
import runpy

import pytest
import tomli_w
from helpers import ROOT

from marblegym.agents import load
from marblegym.agents.names import load_agent
from marblegym.envs.support.blocks import as_markdown
from marblegym.training import exploit
from marblegym.training.evaluation.benchmark_report import tables
from marblegym.training.evaluation.benchmarks import FULL, Measurement, measure
from marblegym.training.evaluation.task import choose_task
from marblegym.training.runs.recipe_files import load_recipe

MAKER = runpy.run_path(str(ROOT / "docs/make_results.py"))
# The figures that are measured again, each with its part of the protocol.
PARTS = {
    **dict.fromkeys(["unreachable", "heldout", "proven"], "suites"),
    **dict.fromkeys(["alphabeta:2", "alphabeta:4", "alphabeta:6"], "ladder"),
}


@pytest.mark.parametrize("reports", ["AGENTS", "EXACT"])
def test_the_page_holds_the_reports(reports):
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert as_markdown(tables(MAKER["entries"](MAKER[reports]))) in page


@pytest.mark.slow
@pytest.mark.parametrize("name", MAKER["HOUNDS_POLICIES"] + MAKER["SOLITAIRE_POLICIES"])
def test_a_shipped_policy_is_as_accurate_as_published(name):
    stored = (json.loads(MAKER["report_path"](report).read_text()) for report in MAKER["EXACT"])
    (entry,) = (entry for report in stored for entry in report["entries"] if entry["name"] == name)
    task = choose_task(load_agent(name), None, None)
    for side, figures in entry["figures"].items():
        found = measure(task, Measurement("exact", side, "accuracy"), FULL, 0).result
        assert found["value"] == pytest.approx(figures["accuracy"]["value"], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", MAKER["SHIPPED"])
def test_a_shipped_policy_scores_as_published(name):
    """Another processor may round a close choice the other way, and so play some games differently."""
    (entry,) = json.loads(MAKER["report_path"](name).read_text())["entries"]
    task = choose_task(load_agent(entry["name"]), None, None)
    side, figures = next(iter(entry["runs"][0]["figures"].items()))
    checked = PARTS.keys() & figures.keys()
    assert checked
    for key in checked:
        found = measure(task, Measurement(PARTS[key], side, key), FULL, 0).result
        assert found["value"] == pytest.approx(
            figures[key]["value"], abs=0.01 if side == "solitaire" else 0.03
        )


@pytest.mark.parametrize("name", MAKER["SHIPPED"])
def test_a_shipped_policy_is_small_and_comes_from_its_committed_recipe(name, tmp_path):
    about = load(f"pretrained:{name}").network.policy.description
    assert sum(path.stat().st_size for path in (ROOT / "agents/networks/pretrained" / name).iterdir()) < 3e6
    (tmp_path / "used.toml").write_text(tomli_w.dumps(about.resolved_recipe))
    machine = {"device": "cpu", "threads": 1}
    used, committed = (
        load_recipe(name, machine).as_table() for name in (tmp_path / "used.toml", about.recipe)
    )
    for table in (used, committed):
        table["network"].pop("precision")  # the machine's choice too
    assert used == committed


@pytest.mark.slow
def test_the_taught_geese_always_win():
    assert exploit("pretrained:geese-taught", "geese")["always_wins"] is True
