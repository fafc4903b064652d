import numpy as np
import pettingzoo
import pytest
import reference
from helpers import FOX_CASES, TWO_PLAYER, legal_moves
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from marblegym.envs.core.boards import CROSS33
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import results_of
from marblegym.envs.fox_and_geese.kernels import decode_flat
from marblegym.envs.fox_and_geese.rules import STANDARD_LAYOUT, FoxAndGeese
from marblegym.envs.text.moves import read_action
from marblegym.envs.text.positions import read_unfinished

VARIATIONS = [
    {},
    {"nest_egg": False},
    {"huffing": False},
    {"nest_egg": False, "huffing": False, "max_cycles": 9},
    {"layout": "GGG/GGE/GGGGG../......./......./.F./..."},
]


@pytest.mark.parametrize("case", FOX_CASES["cases"], ids=lambda case: case["shows"])
def test_worked_cases(case):
    env = pettingzoo.make("aec", TWO_PLAYER)
    env.reset(options={"position": case["position"]})
    for move in case["play"]:
        env.step(env.parse_move(move))
    assert env.position.split()[0] == case["rows"]
    if "legal" in case:
        assert (env.agent_selection, legal_moves(env)) == (f"{case['acts']}_0", case["legal"])
        return
    for agent, info in env.infos.items():
        assert all(info[key] == case[key] for key in ("winner", "reason", "score"))
        assert env.rewards[agent] == (1 if agent.startswith(case["winner"]) else -1)


def test_counts_of_action_sequences():
    rules = FoxAndGeese()
    games, counts = rules.start, [1]
    for _ in range(8):
        games = rules.children(games)[2]
        counts.append(len(games))
    counts.append(sum(np.count_nonzero(rules.masks(part)) for part in np.array_split(games, 16)))
    assert counts == FOX_CASES["sequences"]


def random_position(random):
    pieces = np.where(random.random(33) < random.uniform(0.05, 0.8), "G", ".")
    pieces[random.choice(33, 2, replace=False)] = "F", "E"
    return f"{CROSS33.format_rows(''.join(pieces))} {random.choice(['fox', 'geese'])} {random.integers(12)}"


def random_games(rules, seed):
    """Each state of a random game in which both sides like to shuttle."""
    random, game = np.random.default_rng(seed), History(rules)
    while not game.is_over:
        yield game.now
        legal = np.flatnonzero(rules.masks(game.now)[0])
        undoing = [a for a in legal for b in game.actions[-2:-1] if rules.moves[a] == rules.moves[b][::-1]]
        game.play(undoing[0] if undoing and random.random() < 0.7 else random.choice(legal))


@pytest.mark.parametrize("variation", VARIATIONS, ids=str)
@settings(max_examples=60)
@given(seed=st.integers(0, 2**32), from_start=st.booleans())
def test_kernels_agree_with_the_plain_rules(variation, seed, from_start):
    random, rules = np.random.default_rng(seed), {"layout": STANDARD_LAYOUT, "max_cycles": 60, **variation}
    position = f"{rules['layout']} geese 0" if from_start else random_position(random)
    env, plain, played = (
        pettingzoo.make("aec", TWO_PLAYER, **rules),
        reference.FoxAndGeese(position, **rules),
        [],
    )
    try:
        env.reset(options={"position": position})
    except ValueError as error:
        assume("finished game" not in str(error))
        raise
    while not plain.reason:
        assert (env.agent_selection, legal_moves(env)) == (f"{plain.side}_0", plain.legal())
        back = "-".join(played[-2].split("-")[::-1]) if len(played) > 1 else None
        played.append(
            back if back in plain.legal() and random.random() < 0.7 else random.choice(plain.legal())
        )
        plain.play(played[-1])
        env.step(env.parse_move(played[-1]))
        assert env.position.split()[0].replace("/", "") == plain.pieces()
    assert (env.infos["fox_0"]["reason"], env.infos["fox_0"]["score"]) == (plain.reason, plain.score())
    assert env.truncations["fox_0"] == (not env.terminations["fox_0"]) == (plain.reason == "turn_limit")


@pytest.mark.parametrize("variation", VARIATIONS, ids=str)
@settings(max_examples=6)
@given(seed=st.integers(0, 2**32))
def test_every_state_survives_text_and_the_observation(variation, seed):
    rules = FoxAndGeese(**variation)
    for games in random_games(rules, seed):
        expected = games.copy()
        expected["last_action"] = -1
        assert read_unfinished(rules, rules.notation.format_position(games[0])) == expected
        decoded, expected["turns"] = rules.start.copy(), 0
        decode_flat(rules.observe(games)[0], decoded)
        assert decoded == expected


@settings(max_examples=6)
@given(seed=st.integers(0, 2**32))
def test_exactly_the_unmasked_actions_are_accepted_and_mirror(seed):
    rules = FoxAndGeese(max_cycles=40)
    mirror, actions = rules.symmetries()[1], np.arange(rules.num_actions)
    for game in random_games(rules, seed):
        tried = game.repeat(rules.num_actions)
        images = rules.transform(tried, mirror)
        rules.play(tried, actions)
        rules.play(images, mirror.actions)
        assert (results_of(rules, tried)["illegal_action"] == (rules.masks(game)[0] == 0)).all()
        assert (images == rules.transform(tried, mirror)).all()


def test_planes_tell_apart_all_that_flat_observations_do():
    rules = FoxAndGeese()
    games = np.concatenate([game for seed in range(10) for game in random_games(rules, seed)])
    flat, planes = (rules.observe(games, kind)[0].reshape(len(games), -1) for kind in ("flat", "planes"))
    assert len(np.unique(flat, axis=0)) == len(np.unique(planes, axis=0)) > 300


@pytest.mark.parametrize("variation", VARIATIONS, ids=str)
def test_every_action_can_be_legal(variation):
    rules, random = FoxAndGeese(**variation), np.random.default_rng(0)
    seen = np.zeros(rules.num_actions, bool)
    for _ in range(3000):
        try:
            games = read_unfinished(rules, random_position(random))
        except ValueError:
            continue
        seen |= rules.masks(np.concatenate([games, rules.children(games)[2]])).any(axis=0)
    assert seen.all()
    assert [read_action(rules, name) for name in rules.notation.move_names] == list(range(rules.num_actions))


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        (STANDARD_LAYOUT, "side to act"),
        (f"{STANDARD_LAYOUT} geese", "number of geese captured"),
        (f"{STANDARD_LAYOUT} geese 999", "from 0 to 60"),
        (f"{STANDARD_LAYOUT.replace('F', '.')} geese 0", "one fox"),
        (f"{STANDARD_LAYOUT.replace('E', 'F')} geese 0", "one fox"),
        (f"{STANDARD_LAYOUT.replace('G', 'E', 1)} geese 0", "one egg"),
        (f"{STANDARD_LAYOUT} fox 12", "finished game: geese_captured"),
        (f"{STANDARD_LAYOUT} geese 0 turns=600", "finished game: turn_limit"),
        ("FGG/G../..G..../......./...E.../.../... fox 0", "finished game: fox_trapped"),
        (f"{STANDARD_LAYOUT} geese 0 chain", "needs the fox to act"),
        (f"{STANDARD_LAYOUT} fox 0 chain", "needs a capture"),
        (f"{STANDARD_LAYOUT} geese 0 huff", "needs an empty home hole"),
        (f"{STANDARD_LAYOUT} geese 0 fox_last=a4-b4:3", "where the fox stands"),
        (f"{STANDARD_LAYOUT} geese 0 geese_last=a4-a3:3", "never steps up"),
        (f"{STANDARD_LAYOUT} geese 0 loud", "unknown field"),
    ],
)
def test_bad_positions_name_the_cause(position, cause):
    with pytest.raises(ValueError, match=cause):
        read_unfinished(FoxAndGeese(), position)


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        ("d4-d5", "none is on d4"),
        ("a3-b3", "b3 is not empty"),
        ("a5-a4", "never steps backwards"),
        ("c3xc5", "never jumps"),
        ("pass", "only to stop a chain"),
        ("+c1", "passed up a capture"),
        ("+d4", "not a home hole"),
        ("a4-b5", "neither a step"),
        ("a5-b5 d4xd6", "nothing on d5"),
        ("c3-c4 d4-d5 a5-b5", "first add a goose"),
        ("a5-b5 d4-d5 b5-a5 d5-d6 a5-b5 d6-d7 b5-a5", "fourth step"),
    ],
)
def test_illegal_moves_are_explained(moves, cause):
    game, (*opening, last) = History(FoxAndGeese()), moves.split()
    for move in opening:
        game.play_move(move)
    with pytest.raises(ValueError, match=cause):
        game.play_move(last)
