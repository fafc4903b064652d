import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from helpers import TWO_PLAYER, run_python
from hypothesis import given, settings
from hypothesis import strategies as st

from marblegym.agents import Oracle, load
from marblegym.envs import FoxAndGeeseBatch, States, UsageError, load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.envs.core.rules import Rules
from marblegym.registration import GYMNASIUM_IDS, PETTINGZOO_IDS
from marblegym.training import make_vec_env

every_id = pytest.mark.parametrize("env_id", [*GYMNASIUM_IDS, *PETTINGZOO_IDS])
both_games = pytest.mark.parametrize("env_id", ["marblegym/SolitaireRandom-v0", TWO_PLAYER])


def wander(game, seed=0, count=12, steps=60):
    """Every position of some random games, finished ones included."""
    seen, agent = [game.start(count, seed)], load("random", seed)
    for _ in range(steps):
        seen.append(seen[-1].step(agent.act(seen[-1])))
    return States.concatenate(seen)


@every_id
@settings(max_examples=2)
@given(seed=st.integers(0, 2**31))
def test_expand_is_step_for_every_legal_action(env_id, seed):
    states = wander(load_game(env_id), seed, count=4, steps=40)
    before = states.positions
    parents, actions, children = states.expand()
    assert np.array_equal((parents, actions), np.nonzero(states.masks()))
    stepped = states[parents].step(actions)
    assert (unwrap(children)[1] == unwrap(stepped)[1]).all()
    assert (unwrap(children)[1] == Rules.children(*unwrap(states))[2]).all()
    assert states.positions == before


@pytest.mark.parametrize("observation", ["flat", "planes"])
def test_states_play_as_the_batch_does(observation):
    batch = FoxAndGeeseBatch(16, opening_turns=3, max_cycles=40, observation=observation)
    step, ended = batch.reset(seed=0), 0
    for _ in range(200):
        states, actions = batch.states, batch.sample_actions()
        assert (states.observe(observation) == step.observations).all()
        assert (states.masks() == step.masks).all()
        assert (states.to_act == step.to_act).all()
        after, step = states.step(actions), batch.step(actions)
        assert (after.rewards == step.rewards).all()
        assert (after.finished == step.terminated | step.truncated).all()
        assert np.array_equal(after[step.finished].observe(observation), step.results["final_obs"])
        ended += len(step.finished)
    assert ended > 20
    assert len(tuple(step)) == 8  # programs unpack it


def test_a_solitaire_game_is_worth_one_if_perfect():
    game = load_game("solitaire-v0")
    states = game.parse([".../.../......./.oo..../......./.../..."] * 2)
    after = states.step([game.parse_move("b4-d4"), game.parse_move("c4-a4")])
    assert (after.rewards.tolist(), after.finished.tolist()) == ([[1], [0]], [True, True])
    assert after.step([0, 0]).positions == after.positions == game.parse(after.positions).positions
    assert Oracle().winnable(after).tolist() == [True, False]


@both_games
def test_keys_are_equal_exactly_when_positions_are(env_id):
    game = load_game(env_id)
    states = wander(game, count=40, steps=120).expand()[2]
    reached_in_several_orders = game.start(1, seed=0)
    for _ in range(4):
        reached_in_several_orders = reached_in_several_orders.expand()[2]
    states = States.concatenate([states[::7], reached_in_several_orders])
    texts = [text.partition(" turns=")[0] for text in states.positions]
    assert len(set(texts)) == len(set(states.keys())) == len(set(zip(texts, states.keys(), strict=True)))
    assert len(set(texts)) < len(texts)


@both_games
def test_symmetric_keys_fold_exactly_the_symmetries(env_id):
    states = wander(load_game(env_id), count=30)
    rules, games = unwrap(states)
    images = [rules.transform(games, symmetry) for symmetry in rules.symmetries()]
    assert len(images) > 1
    assert (states.keys(symmetric=True) == np.min([rules.keys(i, False) for i in images], axis=0)).all()


def test_keys_leave_out_only_the_turn_count_and_fold_only_a_symmetric_layout():
    rows = "GGG/GEG/GGGGGGG/GGG.GGG/GGGGG../G../GGF"
    fields = ["geese 0", "geese 0 turns=9", "geese 60", "fox 0", "geese 0 geese_last=f5-e5:2"]
    keys = load_game(TWO_PLAYER).parse([f"{rows} {field}" for field in fields]).keys()
    assert [key == keys[0] for key in keys] == [True, True, False, False, False]
    assert len(set(keys)) == 4
    lopsided = wander(load_game(TWO_PLAYER, layout="GEG/GGG/GGGGGG./...F.../......./.../..."))
    assert (lopsided.keys(symmetric=True) == lopsided.keys()).all()


@both_games
def test_states_index_copy_and_pickle_like_an_array(env_id):
    states = wander(load_game(env_id), count=3, steps=3)
    texts = np.array(states.positions)
    for rows in (slice(None, None, -2), slice(5, 2), [3, -1, 3], [], np.arange(12) % 3 == 0, np.uint8([1])):
        assert states[rows].positions == texts[rows].tolist()
    assert [state.positions[0] for state in states] == texts.tolist()
    for twin in (copy.copy(states), copy.deepcopy(states), pickle.loads(pickle.dumps(states, 5))):
        assert States.concatenate([twin, states]).expand()[2].positions == states.expand()[2].positions * 2
    empty = states[:0]
    assert [len(part) for part in (empty.step([]), *empty.expand(), empty.masks(), empty.keys())] == [0] * 6


@both_games
def test_no_array_handed_out_can_change_a_state(env_id):
    game = load_game(env_id)
    states = wander(game, count=2, steps=2)
    before = pickle.dumps((states, game.symmetries(), game.start(1, 0)))
    handed_out = [states.masks(), states.observe(), states.to_act, states.finished, states.rewards]
    for array in (*handed_out, states.keys(), states.keys(True), *states.expand()[:2], *game.symmetries()[1]):
        array[...] = 1
    assert pickle.dumps((states, game.symmetries(), game.start(1, 0))) == before


@both_games
@pytest.mark.parametrize(
    "actions",
    [[-1, 0], [0, 10**4], [0], 0, [[0, 0]], [0, [0]], [0.0, 0.0], [True, True], None, "ab", [2**70, 0]],
    ids=repr,
)
def test_bad_actions_raise(env_id, actions):
    with pytest.raises((UsageError, TypeError), match="action"):
        load_game(env_id).start(2).step(actions)


@pytest.mark.parametrize("rows", [2, -3, [0, 2], "flock", 1.0, [[0]], (0, 0), None, [True], 2**70], ids=repr)
def test_bad_rows_raise(rows):
    with pytest.raises(IndexError):
        load_game(TWO_PLAYER).start(2)[rows]


def test_wrong_input_names_the_cause():
    game, plain = load_game(TWO_PLAYER), load_game(TWO_PLAYER, huffing=False)
    for wrong, cause in [
        (
            lambda: game.start(2).step([game.parse_move("a5-b5"), game.parse_move("a5-a4")]),
            "in game 1: the fl",
        ),
        (lambda: States.concatenate([game.start(), plain.start()]), "with huffing False, not True"),
        (lambda: States.concatenate([game.start(), load_game("Solitaire-v0").start()]), "for Marble Solit"),
        (lambda: States.concatenate([]), "at least one"),
        (lambda: game.parse([game.start().positions[0], "ooo"]), "position 1: "),
        (lambda: game.start(-1), "count must be"),
        (lambda: game.start().observe("image"), "flat, planes"),
        (lambda: load_game(TWO_PLAYER, hufing=False), "did you mean 'huffing'"),
        (lambda: load_game(TWO_PLAYER, reward="points"), "option of the env"),
        (lambda: load_game("CartPole-v1"), "not one of marblegym"),
        (lambda: FoxAndGeeseBatch(3).reset(position=game.start(2)), "2 positions for 3 games"),
        (lambda: FoxAndGeeseBatch(1).reset(position=plain.start()), "with huffing False"),
        (lambda: gym.make("marblegym/Fox-v0").reset(options={"states": game.start()}), "only 'position'"),
    ]:
        with pytest.raises(UsageError, match=cause):
            wrong()
    for wrong in (States, lambda: np.asarray(game.start()), lambda: game.parse(3), lambda: game.parse([3])):
        with pytest.raises(TypeError):
            wrong()


@pytest.mark.parametrize("env_id", ["marblegym/SolitaireRandom-v0", "marblegym/Geese-v0"])
@pytest.mark.parametrize("as_text", [False, True])
def test_envs_reset_to_states_or_positions(env_id, as_text):
    seen = wander(load_game(env_id), steps=2)
    states = seen[~seen.finished & (seen.to_act == 0)][-4:]
    given, texts = states.positions if as_text else states, states.positions
    envs, sb3_envs = gym.make_vec(env_id, 4), make_vec_env(env_id, 4)
    assert (envs.reset(options={"position": given})[0] == states.observe()).all()
    kept = envs.states
    envs.step(envs.sample_actions())
    assert kept.positions == states.positions == texts
    envs.reset(options={"position": given, "reset_mask": np.array([False, True, False, True])})
    assert [now == then for now, then in zip(envs.positions, texts, strict=True)] == [False, True] * 2
    sb3_envs.set_options({"position": given})
    assert (sb3_envs.reset() == states.observe()).all()
    assert (gym.make(env_id).reset(options={"position": given[2]})[0] == states.observe()[2]).all()


def test_the_batch_resets_to_unfinished_states_and_knows_its_mirror():
    seen, batch = wander(load_game(TWO_PLAYER), steps=200), FoxAndGeeseBatch(2)
    assert (batch.reset(position=seen[30:32]).masks == seen[30:32].masks()).all()
    with pytest.raises(UsageError, match="position 0 is a finished game"):
        batch.reset(position=seen[seen.finished][:2])
    assert batch.positions == seen[30:32].positions
    assert batch.format_move(batch.symmetries()[1][1][batch.parse_move("a5-b5")]) == "g5-f5"


@pytest.mark.slow
def test_nothing_reads_or_writes_out_of_bounds(tmp_path):
    code = """
        import numpy as np, marblegym
        from marblegym.envs import load_game
        full = "/".join(["oooooooo"] * 7 + ["ooooooo."])
        random = np.random.default_rng(0)
        for game in (
            load_game("Solitaire-v0", board=full, lattice="hex"),
            load_game("FoxAndGeese-v0", layout="GGG/GEG/GGGGGGG/GGG.GGG/GGGGGGG/GG./GGF"),
            load_game("FoxAndGeese-v0"),
        ):
            states = game.start()
            while len(states := states.expand()[2]):
                states = states[random.integers(len(states), size=50)]
                states.keys(True)
                try:
                    states[0].step(random.integers(-5, game.num_actions + 5))
                except ValueError:
                    pass
        print("survived")
    """
    assert run_python(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path)) == "survived"


def every_stage(env_id, seed, **options):
    """All the positions of some random games, their last ones too."""
    random, seen = np.random.default_rng(seed), [load_game(env_id, **options).start(12, seed=seed)]
    while not seen[-1].finished.all():
        playing = seen[-1][~seen[-1].finished]
        seen.append(playing.step((random.random(playing.masks().shape) * playing.masks()).argmax(axis=1)))
    return States.concatenate(seen)


@pytest.mark.parametrize("options", [{}, {"nest_egg": False, "max_cycles": 40}])
def test_our_own_notation_reads_back_silently(options, caplog):
    states = every_stage("FoxAndGeese-v0", 0, **options)
    again = states.game.parse(states.positions)
    assert (again.positions, again.keys().tolist()) == (states.positions, states.keys().tolist())
    assert (again.rewards == states.rewards).all()
    if not options:
        assert any("E" not in text for text in states.positions)
        at_once = states.game.parse(".../.../......./...F.../...E.../.../G.. fox 0")
        at_once = at_once.step(states.game.parse_move("d4xd6"))
        assert states.game.parse(at_once.positions).rewards.tolist() == [[-1, 1]]
    late = ".../.../...F.../GG.G.GG/GGGGGGG/GEG/GG. geese 0"
    assert states.game.parse(late if not options else late.replace("E", "G")).to_act == [0]
    assert not caplog.text


@pytest.mark.parametrize("env_id", ["FoxAndGeese-v0", "SolitaireRandom-v0", "SolitaireHexagon-v0"])
def test_playing_and_transforming_commute(env_id):
    states = every_stage(env_id, 1)
    parents, actions, children = states.expand()
    for number, (_, moved) in enumerate(states.game.symmetries()):
        images, wanted = (
            states.transformed(number)[parents].step(moved[actions]),
            children.transformed(number),
        )
        assert (images.observe() == wanted.observe()).all()
        assert (images.masks() == wanted.masks()).all()
        assert (wanted.masks()[:, moved] == children.masks()).all()
        assert (wanted.rewards == children.rewards).all()
    with pytest.raises(UsageError, match="symmetry must be a whole number from 0 to"):
        states.transformed(12)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Solitaire-v0", {}),
        ("FoxAndGeese-v0", {}),
        ("FoxAndGeese-v0", {"nest_egg": False, "max_cycles": 20}),
        ("Asalto-v0", {}),
    ],
)
def test_many_positions_are_written_and_read_as_each_is_alone(env_id, options):
    states = every_stage(env_id, 0, **options)
    (rules, games), texts = unwrap(states), states.positions
    assert texts == [rules.notation.format_position(game) for game in games]
    alone = States.concatenate([states.game.parse(text) for text in texts])
    assert unwrap(states.game.parse(texts))[1].tobytes() == unwrap(alone)[1].tobytes()
    assert alone.positions == texts


@pytest.mark.parametrize("env_id", ["Solitaire-v0", "FoxAndGeese-v0", "Asalto-v0"])
def test_one_odd_text_in_a_long_list_is_read_or_named(env_id):
    game = load_game(env_id)
    (start,) = game.start().positions
    assert game.parse([start] * 150 + [f" {start.replace('/', ' / ')}\n"]).positions == [start] * 151
    for bad in (start[1:], f"{start} ooo", start + " turns=1" * 2000, None):
        with pytest.raises((UsageError, TypeError), match=r"position 150: |must be text"):
            game.parse([start] * 150 + [bad])


def test_editing_the_symmetries_changes_no_later_answer():
    game = load_game("Solitaire-v0")
    states = game.start().step(game.parse_move("d2-d4"))
    image = states.transformed(1).positions
    game.symmetries()[1][0][:] = 0
    assert states.transformed(1).positions == image
