"""Only what users type goes through the lenient reader. What a release stored is read exactly."""

import ast

import pytest
from helpers import ROOT

from marblegym.envs.core.registry import make_rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import read_rules

# Each module that may import the reader, with the text of a user's that it takes.
EDGES = {
    "envs/ids.py": "the options beside an id",
    "envs/adapters/methods.py": "the options of an env",
    "envs/adapters/states.py": "positions and moves, for States and for reset",
    "agents/solving.py": "the position and the settings of solve",
    "training/afterstates/policy.py": "the rules in policy_kwargs",
    "training/evaluation/exploits.py": "the position of exploit",
    "training/evaluation/positions.py": "a file of positions",
    "training/runs/assembly.py": "a recipe's file of starts",
    "app/cli/common.py": "a flag that is a drawing or a file's name",
    "app/cli/evaluating.py": "the position of exploit, to show how it was read",
    "app/cli/playing.py": "settings, positions and records",
    "app/cli/terminal.py": "typed moves",
    "app/web/api.py": "what is typed or pasted into the page",
}
DRAWN_CROSS = "  xxx\n  xxx\nxxxxxxx\nxxx.xxx\nxxxxxxx\n  xxx\n  xxx"


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_only_the_edges_import_the_reader():
    importers = set()
    for folder in ("app", "envs", "agents", "training"):
        for path in (ROOT / folder).rglob("*.py"):
            imports_reader = any(name.startswith("marblegym.envs.text") for name in imported_names(path))
            if imports_reader and path.parent != ROOT / "envs" / "text":
                importers.add(path.relative_to(ROOT).as_posix())
    assert importers == set(EDGES)


@pytest.mark.parametrize(
    ("game", "typed"),
    [
        ("solitaire", {"board": DRAWN_CROSS}),
        ("solitaire", {"board": "x x . / x x x / x x x"}),
        ("solitaire", {"start": "Cross"}),
        ("fox_and_geese", {"layout": "g e g/g g g/g g g g g g g/. . . f . . ./. . . . . . ./. . ./. . ."}),
    ],
)
def test_stored_rules_are_exact_whatever_the_user_typed(game, typed):
    rules = read_rules(game, typed)
    assert make_rules(game, rules.settings).settings == rules.settings
    with pytest.raises(UsageError):
        make_rules(game, typed)


@pytest.mark.parametrize(
    ("game", "stored", "cause"),
    [
        ("solitaire", {"board": "cros33"}, "did you mean 'cross33'"),
        ("solitaire", {"board": None}, "board must be text"),
        ("solitaire", {"start": 5}, "start must be text"),
        ("fox_and_geese", {"layout": ["GGG"]}, "layout must be text"),
    ],
)
def test_damaged_stored_rules_are_refused_with_their_cause(game, stored, cause):
    with pytest.raises(UsageError, match=cause):
        make_rules(game, stored)
