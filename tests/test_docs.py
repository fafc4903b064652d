import inspect
import json
import re
import shlex

import pytest
import typer
from helpers import ROOT
from sb3_contrib import MaskablePPO

from marblegym.cli import app
from marblegym.envs.text.records import parse_record
from marblegym.training import KLENT, AlphaZero, SelfPlayPPO
from marblegym.training.algorithms.base import N_ENVS
from marblegym.training.runs.recipes import all_keys

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = (
        (page, re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
        for page in PAGES
    )
    return [
        pytest.param(
            text,
            id=f"{page.stem}-{n}",
            marks=[pytest.mark.slow]
            * (("marblegym sweep" in text and language == "sh") or "learn(2_000_000)" in text),
        )
        for page, texts in found
        for n, text in enumerate(texts, 1)
    ]


def commands(block):
    return [
        shlex.split(line, comments=True)[1:] for line in block.splitlines() if line.startswith("marblegym ")
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("block", blocks("sh"))
def test_quick_commands_run(block, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert commands(block)
    for arguments in commands(block):
        status, _, errors = command(*arguments)
        assert status == 0, errors


@pytest.mark.parametrize("block", blocks("shell"))
def test_slow_commands_parse(block):
    for name, *arguments in commands(block):
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    for target in re.findall(r"^make ([\w-]+)", block, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[`,]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_sample_record_opens():
    (sample,) = re.findall(
        r"```text\n(marblegym record.*?)```", (ROOT / "docs/reading.md").read_text(), re.DOTALL
    )
    assert len(parse_record(sample).game.actions) == 3


def test_the_sample_variant_opens(command, tmp_path):
    (sample,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/fox-games.md").read_text(), re.DOTALL)
    (tmp_path / "mine.toml").write_text(sample)
    assert "Proved by the oracle" in command("solve", "--option", f"variant={tmp_path}/mine.toml")[1]


def test_every_recipe_key_is_documented():
    """But for the arguments that our algorithms only pass on to SB3."""
    manual = (ROOT / "docs/training.md").read_text() + (ROOT / "docs/algorithms.md").read_text()
    documented = set(re.findall(r"`\[?(?:\w+\.)?(\w+)\]?[` ]", manual))
    of_sb3 = inspect.signature(MaskablePPO).parameters
    assert {key.rpartition(".")[2] for key in all_keys()} - documented - of_sb3.keys() == set()


@pytest.mark.parametrize(("column", "algorithm"), list(enumerate([KLENT, SelfPlayPPO, AlphaZero], 1)))
def test_the_table_of_arguments_has_each_default(column, algorithm):
    table = (ROOT / "docs/algorithms.md").read_text().partition("## Arguments")[2].partition("## The")[0]
    rows = [
        [cell.strip(" `") for cell in line.split("|")[1:]]
        for line in table.splitlines()
        if line.startswith("| `")
    ]
    documented = {row[0]: json.loads(row[column].replace(",", "")) for row in rows if row[column]}
    parameters = inspect.signature(algorithm).parameters.values()
    defaults = {own.name: own.default for own in parameters if isinstance(own.default, int | float)}
    assert documented == defaults | {"n_envs": N_ENVS}
