import re
import shlex

import pytest
import typer
from helpers import ROOT

from marblegym.cli import app
from marblegym.envs.text.records import parse_record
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
            marks=[pytest.mark.slow] * ("marblegym sweep" in text and language == "sh"),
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
    manual = (ROOT / "docs/training.md").read_text() + (ROOT / "docs/alphazero.md").read_text()
    assert [key for key in all_keys() if key.rpartition(".")[2] not in manual] == []
