"""No command replaces a file that it did not write, and what it prints is its own."""

import json
import subprocess
import sys

import pytest
from helpers import QUICK, ROOT, as_flags
from PIL import Image

from marblegym.training import benchmark, sweep, train

TINY = QUICK | {"steps": 256, "evaluation.games": 2}
TOURNAMENT = "tournament", "random", "greedy", "--games", 2, "--workers", 1, "--out", "."
BENCHMARK = "benchmark", "random", "--quick", "--workers", 1, "--out", "."
SWEEP = "sweep", "fox", "--seeds", 0, "--workers", 1, *as_flags(TINY), "--out", "."


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("notes.txt", ("eval", "random", "--games", 1, "--gif", "notes.txt")),
        ("notes.txt", ("eval", "random", "--positions", "notes.txt", "--gif", "notes.txt")),
        ("notes.txt", ("replay", ROOT / "tests/cases/record-v1.txt", "--gif", "notes.txt")),
        ("notes.txt", ("play", "--load", "notes.txt", "--save", "notes.txt", "--watch", "random")),
        ("ratings.csv", TOURNAMENT),
        ("ratings.png", TOURNAMENT),
        ("benchmark.md", BENCHMARK),
        ("benchmark.png", BENCHMARK),
        ("sweep.json", SWEEP),
        ("sweep.csv", SWEEP),
        ("curves.png", SWEEP),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_users_file_is_never_replaced(name, words, tmp_path, command):
    (tmp_path / name).write_text("cross" if "--positions" in words else "d2-d4")
    before = contents(tmp_path)
    status, _, errors = command(*words)
    assert (status, f"{name} exists already" in errors) == (2, True)
    assert contents(tmp_path) == before


def test_resume_takes_only_a_run(tmp_path):
    train("fox", "run", overrides=TINY, progress=False)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.toml").write_bytes((tmp_path / "run/config.toml").read_bytes())
    (tmp_path / "mine/model.zip").write_text("a month of training")
    before = contents(tmp_path)
    for out in ("mine", "rnu"):
        with pytest.raises(ValueError, match=f"{out} holds no run to resume"):
            train("run/config.toml", out, resume=True)
    assert contents(tmp_path) == before


def test_a_resume_keeps_what_a_user_logged_beside_it(tmp_path):
    train("fox", "run", overrides=TINY, progress=False)
    (tmp_path / "run/tensorboard/mine").write_text("mine")
    train("fox", "run", overrides=TINY | {"steps": 512}, resume=True, progress=False)
    assert (tmp_path / "run/tensorboard/mine").exists()


@pytest.mark.slow
def test_a_second_sweep_adds_to_the_first(tmp_path):
    sweep("fox", "out", [0, 1], overrides=TINY, progress=False)
    assert sweep("fox", "out", [2], overrides=TINY, progress=False)["settings"]["default"]["runs"] == 3
    (entry,) = benchmark("out", quick=True, skip=["exploit"], progress=False)["entries"]
    assert [run["training_seed"] for run in entry["runs"]] == [0, 1, 2]
    wider = sweep("fox", "out", [0], overrides=TINY, grid={"learner.gamma": [0.5]}, progress=False)
    assert {label: point["runs"] for label, point in wider["settings"].items()} == {
        "default": 3,
        "learner.gamma=0.5": 1,
    }
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="cannot share a report"):
        sweep("fox", "out", [3], overrides=TINY | {"learner.n_epochs": 1})
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_what_an_agent_prints_stays_out_of_the_result(tmp_path):
    (tmp_path / "chatty.py").write_text(
        "import os\nprint('loading')\ndef act(seen, masks):\n"
        "    print('thinking')\n    os.write(1, b'hard')\n    return masks.argmax(axis=1)\n"
    )
    words = "tournament chatty:act random --games 2 --workers 2 --option max_cycles=4 --json"
    done = subprocess.run([sys.executable, "-m", "marblegym", *words.split()], capture_output=True, text=True)
    assert json.loads(done.stdout)["failures"] == []
    assert all(word in done.stderr for word in ("loading", "thinking", "hard"))


@pytest.mark.parametrize(
    "words", [TOURNAMENT[:-1], BENCHMARK[:-1], ("match", "random", "greedy", "--records")]
)
def test_control_characters_in_a_folders_name_are_spelled_out(words, command):
    status, out, errors = command(*words, "a\x1b[2Jb")
    assert (status, "\x1b" in out + errors, r"a\x1b[2Jb" in errors) == (0, False, True)


def test_a_gif_is_written_while_it_is_drawn(tmp_path, command, monkeypatch):
    """So that a long game takes no more memory than a short one."""
    sizes, quantize = [], Image.Image.quantize

    def watched(image, *arguments, **keywords):
        sizes.append(sum(path.stat().st_size for path in tmp_path.iterdir()))
        return quantize(image, *arguments, **keywords)

    monkeypatch.setattr(Image.Image, "quantize", watched)
    report = json.loads(
        command("replay", ROOT / "tests/cases/record-v1.txt", "--gif", "game.gif", "--json")[1]
    )
    assert sizes[-1] > 0.9 * (tmp_path / "game.gif").stat().st_size
    assert Image.open("game.gif").n_frames == len(report["actions"]) + 1
