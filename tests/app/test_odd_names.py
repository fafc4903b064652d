"""A file's name is its owner's text. Whatever bytes it holds, reports and terminals get plain characters."""

import csv
import json
import os
import re
import shutil
import sys

import pytest
from helpers import ROOT, first_legal

from marblegym.agents import load
from marblegym.training import tournament
from marblegym.training.evaluation.tournaments import save_tournament

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
ODD = os.fsdecode(b"caf\xe9\x1b[2J\nend")
SHOWN = r"caf\udce9\x1b[2J\nend"
UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
HOUNDS = "--env", "FoxAndHounds-v0"


def assert_plain(value):
    if isinstance(value, dict):
        assert_plain(list(value.items()))
    elif isinstance(value, list | tuple):
        for part in value:
            assert_plain(part)
    elif isinstance(value, str):
        assert not UNSAFE.search(value)


def assert_files_plain(folder):
    texts = [path for path in folder.iterdir() if path.suffix in (".json", ".csv", ".md", ".txt", ".svg")]
    assert texts
    for path in texts:
        text = path.read_text(encoding="utf-8")
        assert_plain(json.loads(text) if path.suffix == ".json" else text)


@pytest.fixture
def handed_in(tmp_path):
    folder = tmp_path / "class"
    shutil.copytree(ROOT / "agents/networks/pretrained/hounds-zero-v0", folder / ODD)
    return folder


def test_a_tournament_is_saved_whatever_its_entrants_are_called(command, handed_in, tmp_path):
    (handed_in / f"{ODD}.onnx").write_text("damaged")
    (handed_in / f"{ODD}.py").write_text("def act(seen, masks):\n    return masks.argmax(axis=1)\n")
    words = "--games", 2, "--trust", "--workers", 1, "--move-seconds", "inf", "--out", tmp_path / "out"
    status, output, errors = command("tournament", handed_in, "random", *HOUNDS, *words)
    assert status == 1
    assert_plain([output, errors])
    assert_files_plain(tmp_path / "out")
    with (tmp_path / "out/ratings.csv").open(encoding="utf-8") as file:
        names = {row["agent"] for row in csv.DictReader(file)}
    assert names == {"random", *(f"{handed_in}/{SHOWN}{suffix}" for suffix in ("", ".py", ".onnx"))}


@pytest.mark.parametrize("name", ["eval", "match"])
def test_so_are_reports_and_records(name, command, handed_in, tmp_path):
    agents = [handed_in / ODD, "random"] if name == "match" else [handed_in / ODD]
    status, output, errors = command(name, *agents, "--games", 2, "--json", "--records", tmp_path / ODD)
    assert status == 0
    assert_plain([json.loads(output), errors])
    assert_files_plain(tmp_path / ODD)


def test_a_name_that_code_gives_is_spelled_out_in_tables_and_notebooks(tmp_path):
    agent = load(first_legal)
    agent.name = ODD
    report = tournament([agent, "random"], 2, env=HOUNDS[1], progress=False)
    assert SHOWN in report._repr_html_()
    assert_plain(report._repr_html_())
    save_tournament(tmp_path, report)
    assert_plain((tmp_path / "ratings.csv").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_so_is_a_benchmark(command, handed_in, tmp_path):
    folder = handed_in.rename(tmp_path / ODD)
    status, output, errors = command("benchmark", folder, "--quick", "--out", tmp_path / "out")
    assert status == 0
    assert_plain([output, errors])
    assert_files_plain(tmp_path / "out")
