"""The proof, checked from outside: `solver` moves the geese, and the slow reference rules do all else."""

import copy

import pytest
import reference

from marblegym.agents import load, solve
from marblegym.envs import load_game
from marblegym.envs.fox_and_geese.rules import STANDARD_LAYOUT, FoxAndGeese
from marblegym.training.evaluation.fox_and_geese import read_suite

GAME = load_game("FoxAndGeese-v0")


def shuttle_count(steps):
    """Of the last steps, how many went to and fro between two holes."""
    count = len(steps[-1:])
    while count < min(3, len(steps)) and steps[-count - 1] == steps[-count][::-1]:
        count += 1
    return count


def text_of(game):
    pieces = iter(game.pieces())
    rows = "/".join("".join(next(pieces) for _ in range(width)) for width in (3, 3, 7, 7, 7, 3, 3))
    fields = [rows, game.side, str(game.captured), *["huff"] * game.in_huff, *["chain"] * game.in_chain]
    for side, steps in game.history.items():
        fields += [
            f"{side}_last={reference.name(a)}-{reference.name(b)}:{shuttle_count(steps)}"
            for a, b in steps[-1:]
        ]
    return " ".join([*fields, f"turns={game.turns}"])


def after(game, move):
    child = copy.copy(game)
    child.board, child.history = dict(game.board), {side: steps[-3:] for side, steps in game.history.items()}
    child.play(move)
    return child


def walk(start):
    """Every game in which the geese follow `solver`. Gives the endings, the most turns, the positions."""
    solver, layer, endings, turns, positions = load("solver"), {text_of(start): start}, set(), 0, 0
    while layer:
        geese = [text for text, game in layer.items() if game.side == "geese"]
        chosen = dict(zip(geese, map(GAME.format_move, solver.act(GAME.parse(geese))), strict=True))
        children = []
        for text, game in layer.items():
            assert text not in chosen or chosen[text] in game.legal()
            children += [after(game, move) for move in ([chosen[text]] if text in chosen else game.legal())]
        endings |= {child.reason for child in children if child.reason}
        turns, positions = max(turns, *(child.turns for child in children)), positions + len(layer)
        layer = {text_of(child): child for child in children if not child.reason}
    return endings, turns, positions


def begin(rows, side="geese", captured=0, turns=0, steps=()):
    game = reference.FoxAndGeese(f"{rows} {side} {captured}", STANDARD_LAYOUT)
    game.turns, game.history["geese"] = turns, [tuple(map(reference.cell_of, s.split("-"))) for s in steps]
    return game


def assert_proof_holds(start):
    """Returns the rounds that `solve` claims for the geese, if it does."""
    solution = solve(text_of(start), budget=1)
    if solution["winner"] != "geese":
        return None
    endings, turns, _ = walk(start)
    assert endings <= {"fox_trapped", "escaped"}
    assert (turns - start.turns + (start.side == "geese")) // 2 <= solution["rounds"]
    return solution["rounds"]


@pytest.mark.slow
def test_the_geese_win_every_game_from_the_standard_start():
    endings, turns, positions = walk(begin(STANDARD_LAYOUT))
    assert endings <= {"fox_trapped", "escaped"}
    assert turns == 2 * 37 - 1
    assert positions > 100_000


def sample(distance, count):
    rules = FoxAndGeese()
    won = read_suite(rules, "geese")
    return [
        rules.notation.format_position(game).split()[0] for game in won.games[won.rounds == distance][:count]
    ]


SAMPLES = [
    (5, 25),
    (10, 4),
    pytest.param(10, 40, marks=pytest.mark.slow),
    pytest.param(20, 4, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("distance", "count"), SAMPLES)
def test_proofs_hold_up_to_the_turn_limit_and_the_last_capture(distance, count):
    for rows in sample(distance, count):
        last_chance = 600 - (2 * distance - 1)
        assert assert_proof_holds(begin(rows, captured=11, turns=last_chance)) == distance
        assert assert_proof_holds(begin(rows, turns=last_chance + 1)) is None
        assert assert_proof_holds(begin(rows, captured=12)) is None


@pytest.mark.parametrize(("distance", "count"), SAMPLES)
def test_proofs_hold_whatever_the_flock_has_shuttled(distance, count):
    """The quickest move is made the reverse of the last step, so that the ban is in its way."""
    slowed = 0
    for rows in sample(distance, count):
        move = solve(f"{rows} geese 0")["moves"][0]
        back = "-".join(move.split("-")[::-1])
        if move[1] == move[4]:
            for steps in ([back], [move, back], [back, move, back]):
                slowed += assert_proof_holds(begin(rows, steps=steps)) != distance
    assert slowed or count < 10


def test_a_ban_that_meets_the_next_move_counts_while_the_fox_is_to_move():
    rows = ".GG/G../..GGFGG/GGG.GG./G.E.GGG/.../..."  # after e3-e2, f3-e3 wins soonest
    free, banned = (
        assert_proof_holds(begin(rows, "fox", steps=["e3-f3", "f3-e3", "e3-f3"][-count:])) for count in (2, 3)
    )
    assert [free, banned] == [4, 6]
