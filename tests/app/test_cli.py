import json

import pytest
from helpers import QUICK, as_flags

from marblegym.agents.names import PRETRAINED


def test_list(command):
    listing = json.loads(command("list", "--json")[1])
    assert {"marblegym/Solitaire-v0", "marblegym/FoxAndGeese-v0"} <= listing["envs"].keys()
    assert {"solitaire", "fox", "geese"} <= listing["recipes"].keys()
    assert "greedy" in command("list")[1]


def test_train_then_eval(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = command("train", "solitaire", "--seed", 4, "--json", *as_flags(QUICK))
    assert (status, json.loads(out)["seed"]) == (0, 4)
    status, out, _ = command("eval", "runs/solitaire-1", "--show", "--gif", "game.gif")
    assert status == 0
    assert "marbles left" in out
    assert (tmp_path / "game.gif").read_bytes().startswith(b"GIF")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frobnicate", "No such command"),
        ("train", "RECIPE"),
        ("train solitare", "did you mean 'solitaire'"),
        ("train missing.toml", "no recipe file"),
        ("train solitaire --set stpes=1", "did you mean 'steps'"),
        ("train solitaire --resume", "needs --out"),
        ("eval nobody", "unknown agent"),
        ("eval random --env Chess-v0", "unknown env"),
        ("eval random --games 0", "games must be"),
        ("eval random --games many", "--games"),
        ("eval random --positions missing.txt", "missing.txt: No such file"),
        ("eval random --option goal=4", "goal must be text"),
        ("eval random --env Solitaire-v0 --opponent random", "takes no opponent"),
        ("eval random --opponent random --games 3", "must be even"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(command, arguments, cause):
    status, out, errors = command(*arguments.split())
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert cause in errors


@pytest.mark.parametrize("fault", [ValueError, TypeError, ImportError, EOFError])
def test_a_fault_of_ours_keeps_its_traceback(command, monkeypatch, fault):
    def broken(*arguments):
        raise fault("ours")

    monkeypatch.setattr("marblegym.envs.solitaire.rules.Solitaire.fill_samples", broken)
    with pytest.raises(fault, match="ours"):
        command("eval", "random")


@pytest.mark.parametrize("status", [None, 143])
def test_a_signal_gives_its_own_status(command, monkeypatch, status):
    def stopped(*arguments):
        raise type("Stop", (KeyboardInterrupt,), {"exit_status": status} if status else {})

    monkeypatch.setattr("marblegym.envs.solitaire.rules.Solitaire.fill_samples", stopped)
    assert command("eval", "random")[0] == (status or 130)


@pytest.mark.parametrize("text", ["[" * 100_000, '{"version": ' + "9" * 5000 + "}"], ids=["deep", "long"])
def test_a_policy_json_that_python_cannot_hold_gives_one_line(command, tmp_path, text):
    (tmp_path / "policy.json").write_text(text)
    status, _, errors = command("eval", tmp_path)
    assert (status, errors.count("\n")) == (2, 1)
    assert "policy.json" in errors


def test_every_shipped_policy_is_listed(command):
    listed = {name for name in json.loads(command("list", "--json")[1])["agents"] if "pretrained:" in name}
    assert listed == {f"pretrained:{name}" for name in (*PRETRAINED, "NAME-vN")}
