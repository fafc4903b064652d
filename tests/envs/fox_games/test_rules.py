import json
import pickle
import random
import tomllib

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from fox_reference import Reference, name
from gymnasium.utils.env_checker import check_env
from helpers import ROOT
from hypothesis import assume, given
from hypothesis import strategies as st
from pettingzoo.test import api_test, parallel_api_test, seed_test
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from marblegym.envs import FoxGameBatch, States, UsageError, load_game
from marblegym.envs.adapters.states import unwrap

ID = "marblegym/FoxGame-v0"
CASES = json.loads((ROOT / "tests/cases/fox_games.json").read_text())["variants"]


def declared(variant):
    return tomllib.loads((ROOT / f"envs/fox_games/variants/{variant}.toml").read_text())


@pytest.mark.parametrize("variant", CASES)
def test_the_lines_of_play(variant):
    states = load_game(ID, variant=variant).start()
    assert states.positions == [CASES[variant]["start"]]
    assert [len(states := states.expand()[2]) for _ in CASES[variant]["lines_of_play"]] == CASES[variant][
        "lines_of_play"
    ]


@pytest.mark.parametrize(
    ("variant", "lines", "jumps"), [("traditional13", 72, 104), ("traditional17", 52, 76)]
)
def test_the_boards(variant, lines, jumps):
    board = unwrap(load_game(ID, variant=variant).start())[0].board
    assert (len(board.lines(2)), len(board.lines(3))) == (2 * lines, jumps)


def assert_plays_as_the_reference(table, seed, actions=150):
    game, reference, chooser = load_game(ID, variant=table), Reference(table), random.Random(seed)
    states, at, keys = game.start(), reference.start, {}
    for _ in range(actions):
        children = reference.children(at)
        assert states.positions[0].split(" turns=")[0] == reference.text(at)
        assert {game.format_move(action) for action in np.flatnonzero(states.masks())} == children.keys()
        assert keys.setdefault(states.keys()[0], at) == at
        again = game.parse(states.positions)
        assert (again.keys(), again.masks().tolist()) == (states.keys(), states.masks().tolist())
        for number, (_, images) in enumerate(game.symmetries()):
            image = states.transformed(number)
            assert (image.masks()[0, images] == states.masks()[0]).all()
            assert image.keys(symmetric=True) == states.keys(symmetric=True)
        if not children:
            assert states.rewards[0].tolist() == [
                1 if side == reference.winner(at) else -1 for side in game.players
            ]
            return
        move = chooser.choice(sorted(children))
        states, at = states.step(game.parse_move(move)), children[move]


@pytest.mark.parametrize("variant", CASES)
def test_our_variants_play_as_the_reference(variant):
    for seed in range(3):
        assert_plays_as_the_reference(declared(variant), seed)


@st.composite
def variants(draw):
    chooser, (height, width) = (
        random.Random(draw(st.integers())),
        draw(st.sampled_from([(3, 3), (4, 5), (2, 9), (8, 8)])),
    )
    marks = [
        [chooser.choice("GGG.....F" if height < 8 else "GGGGGG........F") for _ in range(width)]
        for _ in range(height)
    ]
    marks[0][0], marks[-1][-1], marks[0][-1] = "G", "F", chooser.choice("#.")
    points = [name((y, x)) for y in range(height) for x in range(width) if marks[y][x] != "#"]
    steps = st.lists(st.sampled_from(["up", "down", "sideways"]), min_size=1, unique=True)
    return {
        "start": "\n".join(map("".join, marks)),
        "lines": ["rows", "columns", *draw(st.sampled_from([[], ["diagonals"], ["a1-b2"]]))],
        "captures": draw(st.sampled_from(["optional", "compulsory", "none"])),
        "first": draw(st.sampled_from(["geese", "fox"])),
        "geese_steps": draw(steps),
        "fox_steps": draw(steps),
        "fortress": chooser.sample(points, draw(st.integers(0, 1))),
        "fox_goal": chooser.sample(points, draw(st.integers(0, 1))),
    }


@given(variants(), st.integers())
def test_random_variants_play_as_the_reference(table, seed):
    assume(not Reference(table).winner(Reference(table).start))
    assert_plays_as_the_reference(table, seed, 60)
    start = load_game(ID, variant=table).start()
    assert States.concatenate([start, pickle.loads(pickle.dumps(start))]).positions == start.positions * 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("variant", CASES)
def test_the_libraries_checkers(variant):
    api_test(pettingzoo.make("aec", ID, variant=variant), 60)
    parallel_api_test(pettingzoo.make("parallel", ID, variant=variant, observation="planes"), 60)
    seed_test(lambda: pettingzoo.make("aec", ID, variant=variant, opening_turns=2), 20)
    check_env(gym.make(ID, variant=variant, side="geese", opponent="greedy"), skip_render_check=True)
    check_for_sb3(gym.make(ID, variant=variant, side="fox"))


def test_a_batch_rewards_the_winner_and_truncates_at_the_limit():
    batch, reasons = FoxGameBatch(200, variant="hounds6", max_cycles=9), set()
    batch.reset(seed=0)
    for _ in range(40):
        step = batch.step(batch.sample_actions())
        for row, winner, reason in zip(
            step.finished, step.results["winner"], step.results["reason"], strict=True
        ):
            assert step.rewards[row].tolist() == {"geese": [1, -1], "fox": [-1, 1], None: [0, 0]}[winner]
            assert step.truncated[row] == (reason == "turn_limit") != step.terminated[row]
            reasons.add(reason)
    assert reasons == {"fox_at_goal", "fox_trapped", "turn_limit"}


def test_the_observations_of_a_chain():
    chain = load_game("Asalto-v0").parse("GGG/GGG/GGGGGGG/......./..GF.../.../F.. fox chain=d5")
    flat, planes = chain.observe()[0], chain.observe("planes")[0]
    assert np.flatnonzero(flat[33:]).tolist() == [23, 30, 33 + 23, 66]
    assert planes.sum(axis=(1, 2)).tolist() == [14, 2, 1, 17, 33, 9]
    assert planes[2, 4, 3] == planes[1, 6, 2] == planes[5, 6, 4] == 1


@pytest.mark.parametrize(
    ("position", "move", "cause"),
    [
        ("GGG/GGG/GGGGGGG/......./..GF.../.../F.. fox", "c7-d7", "compulsory"),
        ("GGG/GGG/GGGGGGG/......./..GF.../.../F.. geese", "c5-c4", "cannot step in that direction"),
        ("GGG/GGG/GGGGGGG/......./..GF.../.../F.. geese", "d3-c4", "along a line"),
        ("GGG/GGG/GGGGGGG/......./..GF.../.../F.. fox chain=c7", "pass", "a chain needs"),
        ("GGG/GGG/GGGGGGG/......./..GF.../.../... fox", "pass", "has 2 F"),
    ],
)
def test_mistakes_name_the_cause(position, move, cause):
    game = load_game("Asalto-v0")
    with pytest.raises(UsageError, match=cause):
        game.parse(position).step(game.parse_move(move))


OCTAGON = tomllib.loads((ROOT / "tests/cases/octagon.toml").read_text())
EVERY_LINE = {"lines": ["rows", "columns", "diagonals"], "captures": "optional"}
LARGEST = {
    "most actions": OCTAGON,
    "most geese": EVERY_LINE | {"start": "F" + "G" * 7 + "/GGGGGGGG" * 6 + "/GGGGGGG."},
    "most foxes": EVERY_LINE | {"start": "G." + "F" * 6 + "/FFFFFFFF" * 7},
    "most columns": EVERY_LINE | {"start": f"{'G.' * 13}/{'..G.' * 6}.F/{'#' * 14}{'.' * 11}F"},
    "most rows": EVERY_LINE | {"start": "G./" * 25 + ".F"},
}


@pytest.mark.slow
@pytest.mark.parametrize("extreme", LARGEST)
def test_the_largest_variants_that_a_file_may_declare_play_as_the_reference(extreme):
    drawing = LARGEST[extreme]["start"].replace("/", "\n")
    assert_plays_as_the_reference(LARGEST[extreme] | {"start": drawing}, seed=0, actions=60)


@pytest.mark.slow
def test_the_last_of_769_actions_ends_a_chain():
    game = load_game(ID, variant=OCTAGON)
    rows = "..../...G../...G..../........./...G....../...F...../......../....../...."
    chain = game.parse(f"{rows} fox chain=e6")
    assert game.parse_move("pass") == 768
    assert chain.masks()[0, 768] == 1
    assert chain.step(768).positions == [f"{rows} geese turns=1"]
