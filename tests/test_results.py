"""docs/results.md is the benchmark's output, and the shipped policies still earn it."""

import json
import runpy

import pytest
from helpers import ROOT

from marblegym.agents import load
from marblegym.agents.names import load_actor
from marblegym.training import exploit
from marblegym.training.evaluation.benchmark_files import tables
from marblegym.training.evaluation.protocol import FULL, Measurement, Subject, measure
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.recipes import Recipe
from marblegym.training.runs.unused_settings import unused_settings

MAKER = runpy.run_path(str(ROOT / "docs/make_results.py"))
QUICK_FIGURES = {"unreachable": "suites", "alphabeta:4": "ladder"}
SLOW_FIGURES = {"heldout": "suites", "alphabeta:2": "ladder", "alphabeta:6": "ladder", "proven": "suites"}


def test_the_page_holds_the_reports():
    assert tables(MAKER["entries"]()) in (ROOT / "docs/results.md").read_text(encoding="utf-8")


def is_newest(name):
    return load(f"pretrained:{name}").description == load(f"pretrained:{name[:-3]}").description


def cases():
    for name in MAKER["SHIPPED"]:
        yield pytest.param(name, QUICK_FIGURES, marks=[pytest.mark.slow] * (not is_newest(name)), id=name)
        if is_newest(name):
            yield pytest.param(name, SLOW_FIGURES, marks=pytest.mark.slow, id=f"{name}-more")


@pytest.mark.parametrize(("name", "parts"), list(cases()))
def test_a_shipped_policy_scores_as_published(name, parts):
    """Another processor may round a close choice the other way, and so play some games differently."""
    (entry,) = json.loads(MAKER["report_path"](name).read_text())["entries"]
    subject, (side, figures) = (
        Subject(load_actor(entry["name"]), entry["env"], entry["rules"]),
        next(iter(entry["figures"].items())),
    )
    checked = parts.keys() & figures.keys()
    assert checked
    for key in checked:
        found = measure(subject, Measurement(parts[key], side, key), FULL, 0).result
        assert found["value"] == pytest.approx(
            figures[key]["value"], abs=0.01 if side == "solitaire" else 0.03
        )


@pytest.mark.parametrize("name", MAKER["SHIPPED"])
def test_a_shipped_policy_is_small_and_comes_from_its_committed_recipe(name):
    """A policy that has a successor keeps its recipe in its own file."""
    about = load(f"pretrained:{name}").description
    assert sum(path.stat().st_size for path in (ROOT / "agents/learned/pretrained" / name).iterdir()) < 3e6
    if about.version > 1:
        used, committed = Recipe.model_validate(about.resolved_recipe), load_recipe(about.recipe)
        free = {
            "device": True,
            "version": True,
            "selfplay": {key.removeprefix("selfplay.") for key in unused_settings(used)},
        }
        if is_newest(name):
            assert used.model_dump(exclude=free) == committed.model_dump(exclude=free)


@pytest.mark.slow
def test_the_taught_geese_always_win():
    assert exploit("pretrained:geese-taught", "geese")["always_wins"] is True
