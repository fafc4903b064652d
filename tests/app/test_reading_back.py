"""What marblegym prints of a game reads back as that game."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.cli.common import describe_game, game_text
from marblegym.envs.core.boards import BOARDS
from marblegym.envs.core.history import GameRecord, History, format_record
from marblegym.envs.fox_games.variant import VARIANTS
from marblegym.envs.render.viewer import understood
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import read_rules
from marblegym.envs.text.records import parse_record, read_game, to_copy

MINE = {"start": "GGGG/G..G/.F.#", "lines": ["rows", "columns", "a1-c3"], "captures": "optional"}
GAMES = [
    *(("solitaire", {"board": board}) for board in BOARDS),
    ("solitaire", {"start": "diamond", "goal": "any"}),
    ("solitaire", {"empty": "d1", "goal": "d7"}),
    ("solitaire", {"board": "##ooo/oo.oo/#ooo", "lattice": "hex"}),
    ("solitaire", {"board": "oooo/oooo/oooo", "empty": "a1"}),
    ("fox_and_geese", {}),
    ("fox_and_geese", {"nest_egg": False}),
    ("fox_and_geese", {"layout": "flock12", "huffing": False, "max_cycles": 40}),
    *(("fox_game", {"variant": variant}) for variant in (*VARIANTS, MINE)),
]


def random_game(rules, seed, actions):
    game, random = History(rules), np.random.default_rng(seed)
    while not game.is_over and len(game.actions) < actions:
        game.play(random.choice(np.flatnonzero(rules.masks(game.now)[0])))
    return game


def rules_of(game):
    return game.rules.name, game.rules.settings | {"start": None}


@pytest.mark.parametrize(("name", "options"), GAMES)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32), actions=st.integers(1, 40))
def test_a_printed_game_reads_back(name, options, seed, actions):
    game = random_game(read_rules(name, options), seed, actions)
    report = describe_game(game, None)
    annotated = report | {"verdicts": ["gives up the win"] * len(game.actions)}
    for text in (
        format_record(GameRecord(game)),
        json.dumps(report, indent=2),
        game_text(annotated),
        understood(game.rules, game.states[0]) + game_text(report),
    ):
        back = parse_record(text).game
        assert (rules_of(back), back.actions, back.position) == (rules_of(game), game.actions, game.position)
    assert read_game(to_copy(game)).record.game.position == game.position


@pytest.mark.parametrize("options", [{"goal": "any"}, {"empty": "d1", "goal": "d7"}, {"board": "european37"}])
def test_the_board_as_it_was_understood_keeps_its_goal(options):
    game = History(read_rules("solitaire", options))
    assert (
        read_game(understood(game.rules, game.now)).record.game.rules.settings["goal"]
        == (game.rules.settings["goal"])
    )


@pytest.mark.parametrize("actions", range(1, 40, 3))
def test_a_position_without_an_egg_reads_back(actions):
    game = random_game(read_rules("fox_and_geese", {"nest_egg": False}), 1, actions)
    back = read_game(game.position).record.game
    assert (rules_of(back), back.position) == (rules_of(game), game.position)


def test_a_robbed_nest_is_not_taken_for_a_game_without_an_egg():
    game = parse_record("From .G./.../......./FG.E.../......./.G./... fox 3 turns=9\na4xc4xe4").game
    with pytest.raises(UsageError, match="finished game: nest_robbed"):
        read_game(game.position)


@pytest.mark.parametrize("problem", ["diamond", "cross --goal d1", "triangle15", "hounds4"])
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_solution_replays(problem, flags, command, tmp_path):
    (tmp_path / "solution.txt").write_text(command("solve", *problem.split(), *flags)[1])
    solution = json.loads(command("solve", *problem.split(), "--json")[1])
    replayed = json.loads(command("replay", tmp_path / "solution.txt", "--json")[1])
    assert (replayed["start"], replayed["moves"]) == (solution["position"], solution["moves"])
    assert replayed["result"].get("is_success") or replayed["result"]["winner"] == solution["winner"]
