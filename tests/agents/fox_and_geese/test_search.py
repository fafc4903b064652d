import zlib

import gymnasium as gym
import numpy as np
import pytest

from marblegym.agents import load
from marblegym.agents.fox_and_geese import search
from marblegym.agents.fox_and_geese.heuristic import flock_score
from marblegym.envs.core.history import History
from marblegym.envs.core.simulator import RandomOpenings
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.text.positions import read_unfinished
from marblegym.training import evaluate
from marblegym.training.evaluation.arena import seeds_for

RULES = FoxAndGeese()
SEARCHERS = ["alphabeta:1", "alphabeta:3", "alphabeta:5:0.01", "mcts:100"]


def minimax(game, depth):
    """The score for the geese, with no pruning and no table."""
    side, static = game["phase"][0] & 1, flock_score(game[0])
    if game["ending"][0] or (depth <= 0 and side == 0):
        return static
    _, actions, after = RULES.children(game)
    scores = [
        minimax(after[row : row + 1], depth - ((after["phase"][row] & 1) != side))
        for row, action in enumerate(actions)
        if depth > 0 or RULES.moves[action].over is not None
    ]
    return (min if side else max)(scores + [static] * int(depth <= 0))


@pytest.mark.parametrize(("depth", "count"), [(1, 40), (2, 40), (3, 12), (4, 4)])
@pytest.mark.parametrize("turns", [12, 25])
def test_alphabeta_finds_the_minimax_value(depth, count, turns):
    games = RandomOpenings(RULES, turns)(seeds_for(turns, count))
    scores = search.search(games, seeds_for(0, count), depth)[:, 1] * (1 - 2 * (games["phase"] & 1))
    assert scores.tolist() == [minimax(games[row : row + 1], depth) for row in range(count)]


@pytest.mark.parametrize("name", SEARCHERS)
@pytest.mark.parametrize(
    ("position", "line"),
    [
        (".G./.../......./FG.E.../G....../.G./... fox 3", "a4xc4 c4xe4"),
        ("FGG/.G./..G..../......./...E.../.../... geese 0", "d2-c2"),
        ("F../.../......./......./...G.../G.G/GEG geese 0", "d5-d6"),
    ],
)
def test_searches_take_a_win(name, position, line):
    game, agent = History(RULES, read_unfinished(RULES, position)), load(name)
    for move in line.split():
        assert RULES.notation.move_names[agent.choose(RULES, game.now, seeds_for(0, 1))[0]] == move
        game.play_move(move)
    assert game.is_over


@pytest.mark.parametrize("name", ["alphabeta:4", "mcts:50"])
def test_a_choice_depends_only_on_its_game_and_seed(name):
    games, seeds, agent = RandomOpenings(RULES, 6)(seeds_for(0, 30)), seeds_for(1, 30), load(name)
    together = agent.choose(RULES, games, seeds)
    assert together.tolist() == [
        agent.choose(RULES, games[r : r + 1], seeds[r : r + 1])[0] for r in range(30)
    ]
    assert len(set(agent.choose(RULES, RULES.start.repeat(30), seeds))) > 1


@pytest.mark.parametrize("name", ["alphabeta:2", "mcts:20"])
@pytest.mark.parametrize("env_id", ["marblegym/Fox-v0", "marblegym/Geese-v0"])
@pytest.mark.parametrize("variation", [{}, {"nest_egg": False}, {"huffing": False, "max_cycles": 10}])
def test_searches_are_legal_opponents(name, env_id, variation):
    envs = gym.make_vec(env_id, 8, opponent=name, **variation)
    envs.reset(seed=0)
    infos = [envs.step(envs.sample_actions())[4] for _ in range(150)]
    reasons = {reason for info in infos for reason in info.get("reason", ())} - {None}
    assert reasons
    assert "illegal_action" not in reasons


@pytest.mark.parametrize(
    ("stronger", "weaker"),
    [
        ("alphabeta:2", "greedy"),
        ("alphabeta:4", "alphabeta:2"),
        pytest.param("alphabeta:6", "alphabeta:4", marks=pytest.mark.slow),
    ],
)
def test_deeper_searches_win(stronger, weaker):
    assert evaluate(stronger, opponent=weaker, games=200)["score"]["rate"] >= 0.6


def test_mcts_beats_greedy():
    assert evaluate("mcts:1000", opponent="greedy", games=20)["score"]["interval"][0] > 0.5


def test_searching_geese_play_to_win():
    assert (
        evaluate("alphabeta:4", "Geese-v0", opponent="greedy", games=100)["sides"]["geese"]["wins"]["rate"]
        > 0.8
    )


def searched_by_action(games, depth):
    """(games, actions): by `minimax`, for the side that acts."""
    scores = np.full((len(games), RULES.num_actions), -np.inf)
    rows, actions, after = RULES.children(games)
    for index, (row, side) in enumerate(zip(rows, RULES.to_act(games)[rows], strict=True)):
        child = after[index : index + 1]
        scores[row, actions[index]] = minimax(child, depth - (RULES.to_act(child)[0] != side)) * (
            1 - 2 * int(side)
        )
    return scores


def test_noise_varies_the_choice_and_costs_no_more_than_its_size():
    games = RandomOpenings(RULES, 10)(seeds_for(0, 20))
    scores = searched_by_action(games, 2)
    chosen = np.array([search.search(games, seeds_for(seed, 20), 2, noise=16)[:, 0] for seed in range(20)])
    lost = scores.max(axis=1) - scores[np.arange(20), chosen]
    assert 8 < lost.max() <= 16
    assert (lost == 0).mean() > 0.4


def test_a_node_limit_stops_the_search():
    assert search.search(RULES.start, np.zeros(1, np.int64), 12, limit=1000)[0, 0] == -1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("alphabeta", "DEPTH"),
        ("alphabeta:99", "from 1 to 20"),
        ("alphabeta:4:soon", "SECONDS"),
        ("alphabeta-v1:4", "only version 0"),
        ("mcts:-5", "SIMULATIONS"),
    ],
)
def test_bad_names(name, cause):
    with pytest.raises(ValueError, match=cause):
        load(name)


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("greedy-v0", "19e2234f"),
        ("alphabeta-v0:2", "5f4f6719"),
        ("alphabeta-v0:5", "e49a13df"),
        ("mcts-v0:50", "339a9ebb"),
    ],
)
def test_version_0_of_the_yardstick_never_changes(name, fingerprint):
    """If this fails, the change needs a new version, not a new fingerprint."""
    seeds = np.arange(100)
    games = np.concatenate([RandomOpenings(RULES, turns)(seeds[:50]) for turns in (11, 24)])
    assert f"{zlib.crc32(load(name).choose(RULES, games, seeds).tobytes()):08x}" == fingerprint
