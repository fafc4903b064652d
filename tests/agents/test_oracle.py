import json

import numpy as np
import pytest
from fox_reference import SMALL, Position, Reference

from marblegym.agents import Oracle, load, solve
from marblegym.agents.by_game import solver_for
from marblegym.agents.core.retrograde import TooLargeError, solve_reachable
from marblegym.agents.core.solver import main_line
from marblegym.agents.fox_games.search import geese_scores, search
from marblegym.envs import UsageError, load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.training import evaluate, exploit


@pytest.mark.parametrize(
    ("size", "value", "distance", "positions"),
    [
        (4, -1, 8, 114),
        (6, 1, 25, 10_357),
        (8, -1, 44, 895_280),
        pytest.param(10, -1, 72, None, marks=pytest.mark.slow),
    ],
)
def test_the_known_results_of_fox_and_hounds(size, value, distance, positions, tmp_path, monkeypatch):
    monkeypatch.setenv("MARBLEGYM_CACHE", str(tmp_path))
    game = load_game("FoxGame-v0", variant=f"hounds{size}", max_cycles=1)
    oracle = Oracle(game)
    assert (oracle.values(game.start()), oracle.distances(game.start())) == (value, distance)
    assert positions in (None, len(oracle._oracle.tables[0].keys))
    for table in tmp_path.glob("*.bin"):
        table.unlink()


@pytest.mark.slow
@pytest.mark.parametrize("captures", ["optional", "compulsory"])
def test_repetition_and_chains_as_the_reference_solves_them(captures):
    table = SMALL | {"captures": captures}
    game, reference = load_game("FoxGame-v0", variant=table), Reference(table)
    solved, oracle = reference.solve(reference.start), Oracle(game)
    some = list(solved)[::7]
    states = game.parse([reference.text(at) for at in some])
    assert {value for value, _ in solved.values()} == {-1, 0, 1}
    assert any(at.chain for at in some)
    assert oracle.values(states).tolist() == [solved[at][0] for at in some]
    np.testing.assert_array_equal(oracle.distances(states), np.array([solved[at][1] for at in some], float))
    actions, playing = oracle.action_values(states), ~states.finished
    assert (np.isnan(actions) == (states.masks() == 0)).all()
    assert (np.nanmax(actions[playing], axis=1) == oracle.values(states)[playing]).all()


def test_positions_that_the_start_never_reaches_are_solved_later():
    table = {
        "start": "G.G\n...\n.F.\n...",
        "lines": ["rows", "columns"],
        "captures": "none",
        "geese_steps": ["down"],
    }
    game, reference = load_game("FoxGame-v0", variant=table), Reference(table)
    oracle = Oracle(game)
    for geese in ({(0, 1), (0, 0)}, {(0, 1), (1, 1)}, {(0, 1), (0, 0)}):
        solved = reference.solve(Position(frozenset(geese), frozenset({(3, 0)}), "geese"))
        assert oracle.distances([reference.text(at) for at in solved]).tolist() == [
            d for _, d in solved.values()
        ]


@pytest.mark.parametrize(
    ("empty", "goal"), [("a1", "a1"), ("a1", "c5"), ("b3", "any"), ("b3", "b3"), ("a2", "a1")]
)
def test_the_triangle_agrees_with_the_search(empty, goal):
    game = load_game("SolitaireTriangle-v0", empty=empty, goal=goal)
    solvable = solve(board="triangle15", empty=empty, goal=goal)["solvable"]
    assert Oracle(game).winnable(game.start())[0] == solvable
    report = evaluate("solver", "SolitaireTriangle-v0", games=2, options={"empty": empty, "goal": goal})
    assert (report["perfect"]["rate"], report["start_is_lost"]) == (solvable, not solvable)


def test_the_centre_game_has_values_too(command):
    start = load_game("Solitaire-v0").start()
    assert (Oracle().values(start), Oracle(start.game).distances(start)) == (1, 31)
    assert np.nansum(Oracle().action_values(start)) == 4
    assert "No agent can win" in command("eval", "greedy", "--games", 2, "--option", "empty=c1")[1]


@pytest.mark.parametrize("env_id", ["FoxGame-v0", "Asalto-v0", "Solitaire45-v0", "SolitaireEuropean-v0"])
def test_a_large_game_is_refused_before_any_walk(env_id, monkeypatch):
    monkeypatch.delattr("marblegym.agents.core.retrograde.solve_reachable")
    with pytest.raises(UsageError, match="too large to solve: the limit is 100,000,000"):
        Oracle(load_game(env_id))


def test_the_walk_stops_at_its_limit():
    with pytest.raises(TooLargeError):
        solve_reachable(*unwrap(load_game("FoxGame-v0", variant="hounds6").start()), 10_000)


def test_the_solvers_hounds_always_win_and_never_blunder(command):
    assert exploit("solver", "geese", env="FoxAndHounds-v0", progress=False)["always_wins"] is True
    sides = evaluate("solver", "FoxAndHounds-v0", opponent="greedy", games=40)["sides"]
    assert [side["blunders"]["count"] for side in sides.values()] == [0, 0]
    assert sides["fox"]["opponent_blunders"]["rate"] > 0
    assert (
        "Blunder rate as the fox" in command("eval", "random", "--env", "FoxAndHounds-v0", "--games", 20)[1]
    )
    assert json.loads(command("solve", "hounds8", "--json")[1])["rounds"] == 22


@pytest.mark.slow
def test_a_draw_and_a_short_win_in_a_large_variant():
    reference = Reference(SMALL)
    drawn = next(at for at, (value, _) in reference.solve(reference.start).items() if not value)
    assert [solve(reference.text(drawn), variant=SMALL)[key] for key in ("winner", "method")] == [
        None,
        "oracle",
    ]
    found = solve(".../.G./..GFG../......./......./G../... fox", variant="traditional13")
    assert (found["winner"], found["rounds"], found["method"]) == ("fox", 1, "search")
    assert solve("asalto", budget=1000)["method"] == "budget spent"


def test_alphabeta_scores_as_minimax():
    rules, games = unwrap(load_game("Halatafl-v0", opening_turns=9).start(12, seed=0))

    def minimax(game, depth, ply=0):
        if game["ending"][0] or not depth:
            score = int(geese_scores(rules, game)[0])
            return score - ply * np.sign(score) * bool(game["ending"][0])
        after, side = rules.children(game)[2], game["side"][0]
        return (min if side else max)(
            minimax(after[n : n + 1], depth - (after["side"][n] != side), ply + 1) for n in range(len(after))
        )

    scores = search(rules, games, np.arange(12), 3)[:, 1] * (1 - 2 * games["side"])
    assert scores.tolist() == [minimax(games[row : row + 1], 3) for row in range(12)]


def test_a_deeper_search_is_stronger():
    for env_id in ("FoxGame-v0", "Halatafl-v0", "FoxAndHounds-v0"):
        for strong, weak in (("greedy", "random"), ("alphabeta:4", "greedy")):
            assert evaluate(strong, env_id, opponent=weak, games=60)["score"]["interval"][0] > 0.5, (
                env_id,
                strong,
            )


def test_the_proof_of_the_printed_game_survives_a_capture():
    game = load_game("FoxAndGeese13-v0")
    oracle, fox, states = Oracle(game), load("solver"), game.start()
    for move in ("e3-e4", "a3-a4", "c3-c4", "a4-b4", "d3-c3", "e2-e3"):
        assert oracle.action_values(states)[0, game.parse_move(move)] == 1
        states = states.step(game.parse_move(move))
        while states.to_act[0] == 1:
            states = states.step(fox.act(states))
    assert oracle.values(states) == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_after_a_proved_move_every_reply_is_won_too_and_sooner(seed):
    game, chooser = load_game("FoxAndGeese13-v0"), np.random.default_rng(seed)
    oracle, states = Oracle(game), game.start()
    for _ in range(60):
        children = states.expand()[2]
        values = oracle.values(children) * np.where(children.to_act, -1, 1)
        sooner = oracle.distances(children) + (children.to_act != states.to_act) <= oracle.distances(states)
        assert (values == 1).all() and sooner.all() if states.to_act[0] else ((values == 1) & sooner).any()
        if (states := children[chooser.choice(np.flatnonzero(values == 1))]).finished[0]:
            break


def test_a_truncated_position_is_worth_what_it_is_without_the_limit():
    text = ".G/G./F./.. fox turns=2"
    limited = load_game("FoxGame-v0", variant="hounds4", max_cycles=1)
    oracle, untimed = Oracle(limited), Oracle(load_game("FoxGame-v0", variant="hounds4"))
    assert limited.parse(text).finished[0]
    assert (oracle.values(text), oracle.distances(text)) == (1, 3)
    np.testing.assert_array_equal(oracle.action_values(text), untimed.action_values(text))
    solution = solve(text, variant="hounds4", max_cycles=1)
    assert (solution["winner"], solution["rounds"], solution["method"]) == ("fox", 2, "oracle")


def test_the_move_that_reaches_the_turn_limit_gives_up_no_win():
    rules, start = unwrap(load_game("FoxGame-v0", variant="hounds4", max_cycles=1).start())
    solver = solver_for(rules)
    line = main_line(solver.best_oracle, start)
    assert solver.verdicts(line) == ["already lost", "proved"]


def test_a_truncated_position_of_the_printed_game_has_no_proof():
    game = load_game("FoxAndGeese-v0", max_cycles=1)
    truncated = game.parse(f"{game.start().positions[0]} turns=2")
    assert np.isnan([Oracle(game).values(truncated), Oracle(game).distances(truncated)]).all()
    rules, games = unwrap(truncated)
    assert (rules.masks(rules.without_turn_limit(games)) == game.start().masks()).all()
