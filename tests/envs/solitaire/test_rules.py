import gymnasium as gym
import numpy as np
import pytest
import reference
from helpers import SOLITAIRE_CASES as CASES
from helpers import legal_moves, solitaire_from
from hypothesis import assume, given
from hypothesis import strategies as st

from marblegym.envs.core.boards import BOARDS, find_board
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import results_of
from marblegym.envs.solitaire.rules import PUZZLES, Solitaire
from marblegym.envs.solitaire.starts import expand
from marblegym.envs.text.moves import read_action

FULL_64 = "/".join(["oooooooo"] * 7 + ["ooooooo."])


def play(moves, **settings):
    game = History(solitaire_from(**settings))
    for move in moves.split():
        game.play_move(move)
    return game


def count_paths(rules, depth):
    """Positions after each jump, with the number of ways to reach each."""
    marbles, ways = rules.start["marbles"].copy(), np.ones(1)
    for _ in range(depth):
        yield marbles, ways
        parents, _, children = expand(rules, marbles)
        marbles, merged = np.unique(children, return_inverse=True)
        ways = np.bincount(merged, ways[parents])


@pytest.mark.slow
def test_published_counts_of_sequences_and_positions():
    rules = Solitaire()
    layers = list(count_paths(rules, len(CASES["reachable"])))
    assert [len(marbles) for marbles, _ in layers] == CASES["reachable"]
    assert [ways.sum() for _, ways in layers[:11]] == CASES["sequences"]
    folded = [len(np.unique(rules.canonical(marbles))) for marbles, _ in layers]
    assert folded == CASES["reachable_up_to_symmetry"][:13]


def test_published_counts_of_triangle_games():
    rules, found = solitaire_from(board="triangle15"), dict.fromkeys(CASES["triangle15_from_a1"], 0)
    for marbles, ways in count_paths(rules, 14):
        games = rules.load(marbles)
        results = results_of(rules, games)
        found["games"] += ways[games["ending"] != 0].sum()
        found["one_marble_left"] += ways[results["marbles_left"] == 1].sum()
        found["one_marble_on_a1"] += ways[results["is_success"]].sum()
    assert found == CASES["triangle15_from_a1"]


def test_random_play_leaves_the_published_mean():
    envs = gym.make_vec("marblegym/Solitaire-v0", 200_000)
    envs.reset(seed=0)
    left = np.zeros(envs.num_envs)
    for _ in range(31):
        info = envs.step(envs.sample_actions())[4]
        left = np.where(left == 0, info.get("marbles_left", 0), left)
    assert left.mean() == pytest.approx(CASES["random_play_mean_marbles_left"], abs=0.02)


def test_bergholts_solution_is_perfect_in_18_moves():
    game = play(CASES["bergholt_1912_in_18_moves"])
    result = game.rules.result(game.now[0])
    assert (result["moves"], result["grade"], result["strict_grade"]) == (18, "perfect", "perfect")
    assert " ".join(game.written_moves()) == CASES["bergholt_1912_in_18_moves"]


def test_the_quickest_dead_end():
    assert play(CASES["quickest_dead_end"]).caption() == "26 marbles left, 6 moves: try again"


def test_the_classic_puzzles_are_named_starts():
    assert {name: play("", start=name).position for name in PUZZLES} == CASES["classic_puzzles_ending_on_d4"]


@pytest.mark.parametrize(
    ("board", "jumps", "empty", "goal", "symmetries"),
    [
        ("cross33", 76, "d4", "d4", 8),
        ("cross45", 108, "e5", "e5", 8),
        ("hexagon61", 258, "e5", "e5", 12),
        ("european37", 92, "c1", "e7", 8),
        ("triangle15", 36, "a1", "a1", 6),
    ],
)
def test_named_boards(board, jumps, empty, goal, symmetries):
    rules = solitaire_from(board=board)
    assert len(rules.board) == int(board[-2:])
    assert (rules.num_actions, rules.settings["goal"], len(rules.board.symmetries)) == (
        jumps,
        goal,
        symmetries,
    )
    assert rules.board.names[rules.notation.pieces(rules.start[0]).index(".")] == empty


@pytest.mark.parametrize(
    ("others", "goal", "grades"),
    [
        (0, "c1", ("perfect", "perfect")),
        (0, "any", ("perfect", "perfect")),
        (0, "a1", ("excellent", "good")),
        (1, "c1", ("excellent", "fair")),
        (2, "c1", ("excellent", "fair")),
        (3, "c1", ("good", "fair")),
        (4, "c1", ("good", "failure")),
        (5, "c1", ("good", "failure")),
        (6, "c1", ("try again", "failure")),
    ],
)
def test_both_grading_scales(others, goal, grades):
    game = play("a1-c1", board="oo." + ".o" * others, goal=goal)
    result, columns = game.rules.result(game.now[0]), results_of(game.rules, game.now)
    assert (result["grade"], result["strict_grade"]) == grades
    assert result == {key: column[0] for key, column in columns.items()}


@pytest.mark.parametrize(
    ("board", "lattice"),
    [*((name, None) for name in BOARDS), (FULL_64, "square"), (FULL_64, "hex"), ("oo.oo", None)],
)
@given(seed=st.integers(0, 2**32), crowded=st.floats(0.3, 1))
def test_kernels_agree_with_the_plain_rules(board, lattice, seed, crowded):
    env = gym.make("marblegym/Solitaire-v0", board=board, lattice=lattice).unwrapped
    shape, random = find_board(board, lattice), np.random.default_rng(seed)
    position = shape.format_rows("".join(np.where(random.random(len(shape)) < crowded, "o", ".")))
    plain = reference.Solitaire(shape.cells, shape.lattice == "hex", position)
    assume(plain.legal())
    env.reset(options={"position": position})
    while plain.legal():
        assert legal_moves(env) == plain.legal()
        move = random.choice(plain.legal())
        plain.play(move)
        observation, _, terminated, _, info = env.step(env.parse_move(move))
        assert env.position.replace("/", "") == plain.pieces() == "".join(".o"[bit] for bit in observation)
        assert terminated == (not plain.legal())
    assert (info["moves"], info["marbles_left"]) == (plain.moves, len(plain.marbles))


@pytest.mark.parametrize("board", BOARDS)
@given(seed=st.integers(0, 2**32))
def test_symmetries_commute_with_play(board, seed):
    rules = solitaire_from(board=board, goal="any")
    games = rules.load(np.random.default_rng(seed).integers(0, 1 << 62, 8))
    for symmetry in rules.symmetries():
        rows, actions, after = rules.children(games)
        images = rules.transform(games, symmetry)
        assert (rules.canonical(images["marbles"]) == rules.canonical(games["marbles"])).all()
        images = images.take(rows)
        rules.play(images, symmetry.actions[actions])
        assert (images == rules.transform(after, symmetry)).all()


@pytest.mark.parametrize("text", ["d2-d4", "D2 \u2013 D4", "d2d4", "d2xd4", " d2\u2192d4\n", "d2->d4"])
def test_moves_as_people_type_them(text):
    assert Solitaire().notation.move_names[read_action(Solitaire(), text)] == "d2-d4"


def test_positions_as_people_type_them():
    drawn = "\ufeff\r\n  \u2026\r\n . O .\r\n..ooo..\r\n\r\n...o...\r\n...o...\r\n...\r\n...\r\n"
    assert History(solitaire_from(start=drawn)).position == PUZZLES["cross"]


@pytest.mark.parametrize(
    ("drawing", "lattice", "same_as"),
    [
        ("##ooo/##ooo/ooooooo/ooo.ooo/ooooooo/##ooo/##ooo", "square", "cross33"),
        (
            "    o o o\n    o o o\n" + "o o o o o o o\n" * 2 + "o o o . o o o\n    o o o\n    o o o",
            None,
            "cross33",
        ),
        ("./oo/ooo/oooo/ooooo", "hex", "triangle15"),
        ("    .\n   o o\n  o o o\n o o o o\no o o o o", "hex", "triangle15"),
    ],
)
def test_drawn_boards(drawing, lattice, same_as):
    rules = solitaire_from(board=drawing, lattice=lattice)
    assert rules.notation.move_names == solitaire_from(board=same_as).notation.move_names
    assert solitaire_from(**rules.settings).settings == rules.settings


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"board": "cross34"}, "did you mean 'cross3|cross45"),
        ({"board": "/".join(["o" * 13] * 5)}, "3 to 64 holes"),
        ({"board": "oo." + "#" * 30 + "o"}, "at most 26"),
        ({"board": "oo/o."}, "no three holes in a line"),
        ({"board": "oox.o"}, "holds 'x'"),
        ({"board": "ooo/ooo"}, "no empty hole"),
        ({"board": "o" * 20_000}, "longer than"),
        ({"board": "oo.", "lattice": "round"}, "unknown lattice"),
        ({"empty": "a1"}, "no hole 'a1'"),
        ({"goal": "z9"}, "no hole 'z9'"),
        ({"start": "piramid"}, "did you mean 'pyramid'"),
        ({"start": "cross", "board": "cross45"}, "is for cross33"),
        ({"start": "ooo/ooo"}, "has 2 rows"),
        ({"start": ".../.../......./...o.../......./.../..."}, "finished game"),
        ({"start": ".../.../......./...oo../....../.../..."}, "row 5 of the position has 6 holes"),
    ],
)
def test_bad_settings_name_the_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        solitaire_from(**settings)
