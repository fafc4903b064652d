"""The solver's parts against a plain search of every game, which shares no code with them."""

import functools
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.agents import load, solve
from marblegym.agents.by_game import solver_for
from marblegym.agents.solitaire import search, solver
from marblegym.agents.solitaire.problem import Problem
from marblegym.agents.solitaire.refutations import (
    OPTIMAL,
    PagodaFinder,
    counts_refute,
    new_program,
    optimise,
    refutes,
)
from marblegym.agents.solving import Oracle
from marblegym.envs.core.history import History
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError

DIAMOND41 = "####o/###ooo/##ooooo/#ooooooo/oooo.oooo/#ooooooo/##ooooo/###ooo/####o"
SMALL_BOARDS = ["triangle15", "oooo/o.oo/oooo/oooo", "oooo/o.oo/oooo", "ooooo.oo"]
FULL_64 = "/".join(["oooooooo"] * 7 + ["ooooooo."])


def fewest_moves(rules, start):
    lines = [[1 << hole for hole in line] for line in rules.board.lines(3)]

    @functools.cache
    def rest(marbles, landed):
        if marbles.bit_count() == 1:
            return 0 if rules.goal is None or marbles == 1 << rules.goal else math.inf
        legal = [(a, b, c) for a, b, c in lines if marbles & (a | b | c) == a | b]
        return min(((a != landed) + rest(marbles ^ a ^ b ^ c, c) for a, b, c in legal), default=math.inf)

    return rest(start % (1 << 64), 0)


@st.composite
def positions(draw, boards=(*SMALL_BOARDS, "cross33", FULL_64), most=9):
    """Of the right class: jumps are taken back from a last marble, some of them through other marbles."""
    board = draw(st.sampled_from(boards))
    shape = Solitaire(board=board).board
    last = draw(st.sampled_from([len(shape) - 1, *range(len(shape))]))
    marbles, lines = 1 << last, [[1 << hole for hole in line] for line in shape.lines(3)]
    for _ in range(draw(st.integers(2, most))):
        wild = draw(st.integers(0, 5)) == 0
        ways = [a | b | c for a, b, c in lines if marbles & (a | b | c) in ((0, b, c) if wild else (c,))]
        marbles ^= draw(st.sampled_from(ways or [0]))
    rules = Solitaire(board=board, goal=draw(st.sampled_from(["any", shape.names[last]])))
    return rules, rules.load(np.array([marbles], np.uint64).view(np.int64))


def moves_of(rules, game, found):
    line = History(rules, game, found.actions)
    return len(line.written_moves()) if line.caption().endswith("perfect") else math.inf


@settings(max_examples=60)
@given(positions(), st.booleans())
def test_the_fewest_moves_are_those_of_a_plain_search(position, exhaustive_only):
    rules, game = position
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_CHAIN_WIDTH", 1)  # which leaves the work to the proof
        if exhaustive_only:
            patch.setattr(search, "_QUICK_WIDTHS", ())
        found = search.Search(rules, game, 1_000_000).shortest_solution()
    expected = fewest_moves(rules, int(game["marbles"][0]))
    assert moves_of(rules, game, found) == expected
    assert (found.solvable, found.shortest) == (expected < math.inf,) * 2


@given(positions(), st.integers(1, 300))
def test_a_small_budget_claims_nothing_false(position, budget):
    rules, game = position
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_CHAIN_WIDTH", 2)
        found = search.Search(rules, game, budget).shortest_solution()
    expected, moves = fewest_moves(rules, int(game["marbles"][0])), moves_of(rules, game, found)
    assert found.solvable in (None, expected < math.inf)
    assert (moves < math.inf) == bool(found.solvable)
    assert moves == expected or not found.shortest


@settings(max_examples=60)
@given(positions(most=11))
def test_counts_and_pagodas_refute_only_lost_positions(position):
    rules, game = position
    problem = Problem(rules, int(game["marbles"][0]))
    if problem.endings and fewest_moves(rules, problem.start) < math.inf:
        ends = problem.sources[1] ^ problem.all_holes
        assert not counts_refute(problem, problem.sources[0], ends, 1000)[0]
        assert PagodaFinder(problem, ends).find(problem.start) is None


def test_a_pagoda_is_found_where_one_exists():
    rules = Solitaire(board=DIAMOND41, empty="e1", goal="e3")
    marbles = rules.children(rules.start)[2]["marbles"]  # after the only first jump
    problem = Problem(rules, int(marbles[0]))
    pagoda = PagodaFinder(problem, np.array([1 << rules.goal])).find(problem.start)
    assert all(pagoda[a] + pagoda[b] >= pagoda[c] for a, b, c in rules.board.lines(3))
    assert problem.filled(marbles)[0] @ pagoda < pagoda[rules.goal]


def test_a_refutation_is_checked_without_trusting_the_tableau():
    program, scratch = new_program(np.array([[1, 2], [-1, -1]]), np.ones(2)), np.empty(2, np.int64)
    program.lower[2:] = 5, -2  # x + 2y >= 5 and x + y <= 2
    broken = optimise(program)
    assert refutes(program, broken, 64, scratch)
    program.lower[3] = -3
    assert not refutes(program, broken, 64, scratch)
    assert optimise(program) == OPTIMAL
    assert program.values[:2].tolist() == pytest.approx([0, 2.5])


@pytest.mark.parametrize(
    ("settings", "moves"),
    [
        ({"board": "triangle15", "empty": "a1", "goal": "any"}, 10),
        ({"board": "triangle15", "empty": "a3", "goal": "any"}, 9),
        pytest.param({}, 18, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_known_shortest_games_are_proved(settings, moves):
    answer, game = solve(fewest_moves=True, **settings), History(Solitaire(**settings))
    for move in answer["moves"]:
        game.play_move(move)
    assert game.caption().endswith(f"{moves} moves: perfect")
    assert (len(answer["moves"]), answer["proved_shortest"]) == (moves, True)


def test_the_ordinary_answer_has_long_chains_and_claims_no_proof():
    answer = solve()
    assert 18 <= len(answer["moves"]) <= 21
    assert answer["proved_shortest"] is False


def test_the_command_says_whether_it_proved_the_shortest(command):
    assert "Proved shortest" in command("solve", "--board", "triangle15", "--fewest-moves")[1]
    assert "Not proved shortest" in command("solve", "--goal", "d1", "--fewest-moves", "--budget", 20_000)[1]
    assert command("solve", "standard", "--fewest-moves")[0] == 2
    with pytest.raises(UsageError, match="fewest_moves"):
        solve(fewest_moves="no")


@pytest.mark.parametrize(("board", "empty", "goal"), [("cross45", "e1", "e1"), (DIAMOND41, "d2", "f8")])
def test_jump_counts_settle_what_is_too_large_to_search(board, empty, goal):
    answer = solve(board=board, empty=empty, goal=goal)
    assert (answer["solvable"], answer["method"]) == (False, "jump counts")


def test_a_goal_left_behind_is_named_with_the_holes_that_would_do(command):
    _, out, _ = command("solve", "--empty", "c1")
    assert "The goal is still d4" in out
    assert "can end on c1, c4, f4, c7;" in out
    report = json.loads(command("solve", "--empty", "c1", "--budget", 5, "--json")[1])
    assert (report["can_end_on"], report["might_end_on"]) == ([], ["c1", "c4", "f4", "c7"])
    assert "any other hole either" in command("solve", "--board", "european37", "--empty", "d4")[1]


def test_the_command_shows_what_it_read(command):
    status, out, shown = command("solve", "--board", "oo.o", "--goal", "b1", "--json")
    assert (status, json.loads(out)["moves"]) == (0, ["a1-c1", "d1-b1"])
    assert shown.startswith("Read as")
    assert "b1" in shown
    assert "Read as" not in command("solve", "cross")[2]


def test_a_position_in_a_file_is_read_with_one_notice(command, tmp_path, caplog):
    (tmp_path / "p.txt").write_text("My puzzle\n.../.../......./oo...../......./.../...\n")
    assert "can end on c4;" in command("solve", tmp_path / "p.txt")[1]
    assert caplog.text.count("skipped line 1") == 1


def test_the_agent_does_not_remember_its_way(monkeypatch):
    monkeypatch.setattr(solver, "_REMEMBERED_POSITIONS", 5)
    rules, seeds = Solitaire(board="cross45"), np.zeros(1, np.int64)
    line, veteran = History(rules), solver_for(rules)
    for move in ("e7-e5", "c6-e6", "e5-e7", "e3-e5"):
        line.play_move(move)
    while not line.is_over:
        action = veteran.choose(line.now, seeds)[0]
        assert action == solver_for(rules).choose(line.now, seeds)[0]
        line.play(action)
    assert line.caption().endswith("perfect")
    assert veteran._first_jump.cache_info().currsize == 5


def test_the_agent_keeps_few_solvers():
    agent = load("solver")
    for goal in Solitaire(board="triangle15").board.names:
        rules = Solitaire(board="triangle15", goal=goal)
        agent.choose(rules, rules.start, np.zeros(1, np.int64))
    assert len(agent._solvers) == 8


@pytest.mark.slow
def test_a_diamond_problem_that_narrow_beams_miss():
    settings = {"board": DIAMOND41, "empty": "e3", "goal": "e7"}
    game = History(Solitaire(**settings))
    for move in solve(**settings)["moves"]:
        game.play_move(move)
    assert game.caption().endswith("perfect")


@pytest.mark.slow
def test_the_search_from_both_ends_agrees_with_the_oracle(monkeypatch):
    monkeypatch.setattr(Solitaire, "is_centre_game", False)
    monkeypatch.setattr(search, "_QUICK_WIDTHS", ())
    rules, generator, seen = Solitaire(), np.random.default_rng(0), set()
    for _ in range(60):
        game = rules.start
        for _ in range(generator.integers(8, 14)):
            children = rules.children(game)[2]
            game = children[generator.integers(len(children), size=1)] if len(children) else game
        found = search.Search(rules, game, 3_000_000).any_solution()
        assert found.solvable == Oracle().winnable(game["marbles"])[0]
        seen.add((found.solvable, found.method))
    assert {(solvable, "exhaustion with pagoda functions") for solvable in (True, False)} <= seen


@pytest.mark.slow
def test_jump_counts_refute_many_lost_positions_and_no_others():
    rules, generator = Solitaire(), np.random.default_rng(0)
    games, oracle, lost, refuted = rules.start, Oracle(), 0, 0
    for _ in range(24):
        children = rules.children(games)[2]
        children = children[generator.permutation(len(children))]
        winnable = oracle.winnable(children["marbles"])
        for game, alive in zip(children["marbles"][:40].tolist(), winnable, strict=False):
            ends = np.array([1 << rules.goal])
            verdict = counts_refute(Problem(rules, game), np.array([game]), ends, 2000)[0]
            assert not (alive and verdict)
            lost, refuted = lost + (not alive), refuted + verdict
        games = children[winnable][:40]
    assert refuted > lost / 2 > 50
