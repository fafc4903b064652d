import json

import pytest
from helpers import ROOT

CASES = json.loads((ROOT / "tests/cases/as_typed.json").read_text())["cases"]


def as_parameter(case):
    trains = case["command"][0] == "train" and "expect" in case
    return pytest.param(case, id=case["about"], marks=[pytest.mark.slow] if trains else [])


@pytest.mark.parametrize("case", [as_parameter(case) for case in CASES])
def test_an_input_as_people_type_it(case, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "text" in case:
        (tmp_path / case.get("name", "input.txt")).write_text(case["text"], "utf-8")
    status, out, errors = command(*case["command"], "--json")
    if status == 0:
        report = json.loads(out)
        assert {key: report[key] for key in case["expect"]} == case["expect"]
    else:
        assert status == 2
        assert case.get("refusal_names", "no refusal") in errors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sweep triangle15 --seeds 0-10000", "0-10000 is 10,001 seeds, and a range may have 10,000"),
        ("sweep triangle15 --seeds 9-0", "count down; write 0-9"),
        ("eval greedy --env Solitaire-v0 --option marbles=8,12", "as marbles=[8,12]"),
        ("eval greedy --env Solitaire-v0 --option marbles=8-12", "a number or a range such as [8, 12]"),
        ("replay moves.txt --position empty.txt", "empty.txt is empty"),
    ],
)
def test_an_error_names_the_real_cause(arguments, cause, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "moves.txt").write_text("d2-d4")
    (tmp_path / "empty.txt").write_text("")
    status, _, errors = command(*arguments.split())
    assert status == 2
    assert cause in errors
