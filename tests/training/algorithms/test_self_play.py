"""What holds for each of our algorithms, as for any of SB3's."""

import csv

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
import torch
import users_task
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback, StopTrainingOnMaxEpisodes
from tic_tac_toe import TicTacToe, TicTacToeEnv

import marblegym
from marblegym.agents import Oracle, load, tree_search
from marblegym.envs import load_game
from marblegym.envs.adapters.states import unwrap
from marblegym.training import KLENT, AlphaZero, SelfPlayPPO, evaluate, exploit, export, make_vec_env
from marblegym.training.algorithms.klent import Step, is_small_game, lambda_returns
from marblegym.training.algorithms.legal_actions import chosen_outputs, legal_actions, picked, sample
from marblegym.training.algorithms.self_play_ppo import SelfPlayBuffer

each_algorithm = pytest.mark.parametrize("algorithm", [SelfPlayPPO, KLENT, AlphaZero])
SMALL = "Small-v0"


@pytest.fixture(autouse=True, scope="module")
def _registered():
    marblegym.register(SMALL, "marblegym/FoxGame-v0", variant="hounds4")
    pettingzoo.register("aec", TicTacToe.env_id, TicTacToeEnv)
    yield
    del pettingzoo.aec_registry[TicTacToe.env_id], pettingzoo.aec_registry[SMALL]
    del pettingzoo.parallel_registry[SMALL], gym.registry[SMALL]


def tiny(algorithm, env=SMALL, policy="MlpPolicy", **settings):
    defaults = {"n_steps": 4, "batch_size": 64, "policy_kwargs": {"net_arch": [16]}, "seed": 0}
    defaults |= {"n_envs": 32} if isinstance(env, str) else {}
    defaults |= {"simulations": 4} if algorithm is AlphaZero else {}
    return algorithm(policy, env, **defaults | settings)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).tolist()


@each_algorithm
def test_it_learns_predicts_saves_and_loads_from_an_id(algorithm, tmp_path):
    model = tiny(algorithm, tensorboard_log=str(tmp_path)).learn(256, progress_bar=True)
    assert (
        weights(model) == weights(tiny(algorithm).learn(256)) != weights(tiny(algorithm, seed=1).learn(256))
    )
    assert list(tmp_path.glob(f"{algorithm.__name__}_1/events.*"))
    model.save(tmp_path / "model.zip")
    loaded, states = (
        algorithm.load(tmp_path / "model.zip"),
        load_game(SMALL, opening_turns=2).start(16, seed=0),
    )
    actions = loaded.predict(states.observe(), action_masks=states.masks(), deterministic=True)[0]
    assert states.masks()[np.arange(16), actions].all()
    assert actions.tolist() == load(model).act(states).tolist()
    report = evaluate(load(tmp_path / "model.zip", trust=True), games=4)
    assert (report["rules"]["variant"], set(report["sides"])) == ("hounds4", {"geese", "fox"})
    more = algorithm.load(tmp_path / "model.zip", SMALL, n_envs=32).learn(128, reset_num_timesteps=False)
    assert more.num_timesteps == 384


@each_algorithm
def test_a_search_and_an_export_take_its_values_as_it_learnt_them(algorithm, tmp_path):
    model = tiny(algorithm, gamma=0.9, stall_cost=0.01).learn(128)
    states = load_game(SMALL, opening_turns=1).start(8, seed=0)
    assert states.masks()[np.arange(8), tree_search(states, model, simulations=4).actions].all()
    export(model, tmp_path / "model.onnx")
    live, stored = load(model).network, load(tmp_path / "model.onnx").network
    for network in (live, stored):
        assert (network.discount, network.stall_cost, network.judges_both_sides) == (0.9, 0.01, True)
    np.testing.assert_allclose(live(*unwrap(states)).values, stored(*unwrap(states)).values, atol=1e-5)


@each_algorithm
@pytest.mark.parametrize(
    ("env", "options"),
    [("SolitaireTriangle-v0", {}), ("Geese13-v0", {}), ("Asalto-v0", {"observation": "planes"})],
)
def test_it_takes_any_game_and_varies_its_starts(algorithm, env, options):
    policy = "CnnPolicy" if options else "MlpPolicy"
    model = tiny(algorithm, env, policy, env_kwargs=options, n_steps=1).learn(32)
    assert len(np.unique(model.games.rules.keys(model.games.last_step.before, False))) > 5


@each_algorithm
def test_a_callback_sees_each_step_and_can_stop_it(algorithm):
    assert tiny(algorithm).learn(10**6, StopTrainingOnMaxEpisodes(1)).num_timesteps < 1000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "steps"), [(SelfPlayPPO, 120_000), (KLENT, 120_000), (AlphaZero, 40_000)]
)
def test_it_learns_tic_tac_toe(algorithm, steps):
    settings = {"n_envs": 128, "n_steps": 8, "batch_size": 128, "policy_kwargs": {"net_arch": [64, 64]}}
    model = tiny(algorithm, TicTacToe.env_id, learning_rate=0.005, **settings).learn(steps)
    against_random = {"games": 400, "options": {"opening_turns": 0}}
    trained, untrained = (
        evaluate(agent, TicTacToe.env_id, **against_random)["score"] for agent in (model, "random")
    )
    assert trained["interval"][0] > 0.65 > untrained["interval"][1]


@each_algorithm
def test_its_values_are_for_the_side_that_acts(algorithm):
    """The hounds win hounds4, from nearly anywhere or not at all, so a wrong sign shows at once."""
    settings = {"n_envs": 128, "batch_size": 128, "policy_kwargs": {"net_arch": [64]}, "learning_rate": 0.02}
    model = tiny(algorithm, stall_cost=0, **settings).learn(15_000 if algorithm is AlphaZero else 30_000)
    states = model.games.states
    truth, values = Oracle(states.game).values(states), load(model).network(*unwrap(states)).values
    assert 0.2 < (truth > 0).mean() < 0.8
    assert (np.sign(values) == truth).mean() > 0.8


@pytest.mark.slow
def test_self_play_ppo_proves_a_win_with_its_defaults():
    model = SelfPlayPPO("MlpPolicy", "FoxGame-v0", env_kwargs={"variant": "hounds6"}, seed=0).learn(2_000_000)
    assert exploit(model, "fox", progress=False)["always_wins"] is True


def test_the_buffer_turns_values_where_the_side_changes():
    """A goose moves, and the fox captures twice and wins."""
    buffer = SelfPlayBuffer(3, gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2), "cpu", gae_lambda=0.5)
    buffer.values[:, 0], buffer.rewards[:, 0], buffer.discounts[:, 0] = (0.2, 0.4, 0.6), (0, 0, 1), (-1, 1, 0)
    buffer.compute_returns_and_advantage(torch.tensor([9.0]), np.ones(1))
    assert buffer.returns.ravel() == pytest.approx([-0.6, 0.8, 1.0])


def test_klents_returns_by_hand():
    """A goose moves, and the fox captures twice and wins. Its second capture was a uniform action, or not."""

    def returns(explored):
        columns = (0.2, 0.4, 0.6), (0.1, 0.5, 0.2), (False, False, explored), (0, 0, 1), (-1, 1, 0)
        steps = [Step(None, *(np.array([x]) for x in row), None) for row in zip(*columns, strict=True)]
        return lambda_returns(steps, np.array([9.0]), 0.5)[0].ravel()

    assert returns(False) == pytest.approx([-0.65, 1.0, 1.0])
    assert returns(True) == pytest.approx([-0.45, 0.6, 1.0])


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_klent_fits_symmetric_images_with_their_legal_actions_unless_a_user_wraps_the_env(is_wrapped):
    env = make_vec_env("Solitaire-v0", 8, start="pyramid")
    model = tiny(KLENT, users_task.DoubledBatch(env) if is_wrapped else env, n_steps=32).learn(1)
    choices = [step.choice for step in model.rollout_buffer]
    for choice in choices:
        masks = env.rules.masks(env.rules.load(choice.observations.numpy() @ (1 << np.arange(33))))
        assert legal_actions(masks).sort().values.tolist() == choice.legal.sort().values.tolist()
        assert masks[np.arange(8), choice.actions[:, 0]].all()
    seen = torch.cat([choice.observations for choice in choices])
    assert (len(seen[seen.sum(dim=1) == 16].unique(dim=0)) == 1) == is_wrapped


@pytest.mark.parametrize(("value", "share"), [(0.5, 0), (0.02, 15 / 16), (0.98, 15 / 16)])
def test_klent_drops_only_games_that_look_settled(value, share):
    model = tiny(KLENT, make_vec_env("Solitaire-v0", 32, reward="sparse"), drop_share=1.0, n_steps=1)
    head = model.policy.joint[-1]
    torch.nn.init.zeros_(head.weight)
    torch.nn.init.constant_(head.bias, value / 2)
    (step,) = model.learn(1).rollout_buffer
    assert (step.discounts == 0).mean() == share
    assert step.rewards[step.discounts == 0] == pytest.approx(0.99 * value, abs=1e-4)
    assert not model.ep_info_buffer


def klent_that_shuffles(there_and_back, **settings):
    """Its best actions are these moves, by far, and it values every action at 0.5."""
    env = make_vec_env("FoxGame-v0", 2, side="both", variant="hare")
    model = tiny(KLENT, env, exploration=0.0, n_steps=8, **settings)
    head = model.policy.joint[-1]
    torch.nn.init.zeros_(head.weight)
    torch.nn.init.zeros_(head.bias)
    head.bias.data[env.rules.num_actions] = 0.5
    head.bias.data[[env.parse_move(move) for move in there_and_back]] = 50
    return model


@pytest.mark.parametrize(("stall_cost", "draws"), [(0.0, [3, 7]), (0.005, [])])
def test_klent_counts_a_cycle_of_its_best_actions_as_a_draw_unless_it_is_paid(stall_cost, draws):
    model = klent_that_shuffles(["a2-b2", "b2-a2", "b5-a4", "a4-b5"], stall_cost=stall_cost)
    steps = model.learn(1).rollout_buffer
    assert [number for number, step in enumerate(steps) if not step.discounts.any()] == draws
    assert not any(steps[number].rewards.any() for number in draws)


@pytest.mark.parametrize(
    ("env_id", "options", "is_small"),
    [
        ("FoxGame-v0", {"variant": "hare"}, True),
        ("FoxAndHounds-v0", {}, True),
        ("FoxGame-v0", {"variant": "hounds10"}, False),
        ("Asalto-v0", {}, False),
        ("FoxAndGeese-v0", {}, False),
        ("SolitaireTriangle-v0", {}, False),
    ],
)
def test_which_games_are_small(env_id, options, is_small):
    rules, _ = unwrap(load_game(env_id, **options).start())
    assert is_small_game(rules) == is_small


def test_klent_keeps_the_arguments_that_it_is_given_in_a_small_game(tmp_path):
    tiny(KLENT, gamma=0.5, stall_cost=0.01, learning_rate=0.001).save(tmp_path / "model.zip")
    model = KLENT.load(tmp_path / "model.zip", SMALL, n_envs=8).learn(1)
    assert (model.gamma, model.stall_cost, model.learning_rate) == (0.5, 0.01, 0.001)


@pytest.mark.slow
def test_klent_with_its_defaults_proves_the_narrow_win_of_hare_and_hounds():
    model = KLENT("MlpPolicy", "FoxGame-v0", env_kwargs={"variant": "hare"}, seed=0).learn(1_500_000)
    assert exploit(model, "geese", progress=False)["always_wins"] is True


@pytest.mark.slow
def test_klent_with_its_defaults_plays_the_triangle_perfectly():
    model = KLENT("MlpPolicy", "SolitaireTriangle-v0", seed=0).learn(600_000)
    assert evaluate(model)["grades"]["perfect"] == 1


def test_a_game_that_is_cut_off_keeps_the_other_sides_value_with_its_sign_turned():
    env = make_vec_env("FoxGame-v0", 4, side="both", variant="hounds4")
    model = tiny(SelfPlayPPO, env, max_actions=1, gamma=0.5, stall_cost=0.01, n_steps=1)
    torch.nn.init.zeros_(model.policy.joint[-1].weight)
    torch.nn.init.constant_(model.policy.joint[-1].bias, 0.8)
    model.learn(4)
    assert model.rollout_buffer.returns.ravel() == pytest.approx(0.01 - 0.5 * 0.8)  # the fox began


@pytest.mark.parametrize("algorithm", [SelfPlayPPO, KLENT])
def test_a_users_rewards_and_wrappers_reach_a_learner_without_search(algorithm):
    def returns(wrap):
        model = tiny(algorithm, wrap(make_vec_env("SolitaireTriangle-v0", 32)), seed=0)
        seen = []

        class Rewards(BaseCallback):
            def _on_step(self):
                seen.append(self.locals["rewards"].sum())
                return True

        return weights(model.learn(128, Rewards())), sum(seen)

    (plain, paid), (doubled, paid_twice) = returns(lambda env: env), returns(users_task.DoubledBatch)
    assert paid_twice == pytest.approx(2 * paid)
    assert plain != doubled
    one_env = users_task.Doubled(gym.make("marblegym/Fox-v0", max_cycles=3))
    assert tiny(algorithm, one_env, n_steps=8).learn(8).ep_info_buffer


def test_with_both_sides_a_step_is_one_action_and_pays_its_mover(tmp_path):
    env = make_vec_env(SMALL, 64, 0, env_kwargs={"side": "both"}, monitor_dir=tmp_path)
    env.reset()
    winners = []
    for _ in range(20):
        before, actions = env.states, env.sample_actions()
        _, rewards, dones, infos = env.step(actions)
        after = before.step(actions)
        assert rewards.tolist() == after.rewards[np.arange(64), before.to_act].tolist()
        assert (env.states.keys() == after.keys())[~dones].all()
        winners += [infos[row]["winner"] for row in np.flatnonzero(dones)]
    env.close()
    assert set(winners) == {"geese", "fox"}
    episodes = csv.DictReader((tmp_path / "monitor.csv").read_text().splitlines()[1:])
    assert [float(row["r"]) for row in episodes] == [1 if won == "geese" else -1 for won in winners]


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, DQN])
def test_an_algorithm_that_does_not_turn_values_is_refused_there(algorithm):
    env = make_vec_env(SMALL, 8, side="both")
    tiny(SelfPlayPPO, env).learn(32)
    with pytest.raises(ValueError, match="turn the value's sign"):
        algorithm("MlpPolicy", env, seed=0).learn(64)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: SelfPlayPPO("MlpPolicy", SMALL, gamma=2), "gamma: it should be less than or equal to 1"),
        (lambda: KLENT("MlpPolicy", make_vec_env("Fox-v0"), n_envs=4), "are for an env id"),
        (lambda: AlphaZero("MlpPolicy", make_vec_env("Fox-v0")), "plays both sides"),
        (lambda: make_vec_env("FoxAndGeese-v0"), 'give side="both"'),
        (lambda: make_vec_env("Fox-v0", side="both", opponent="greedy"), "no opponent"),
        (lambda: make_vec_env("Fox-v0", side="both", reward="points"), "what the other loses"),
    ],
)
def test_mistakes_name_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@given(st.integers(0, 2**32), st.integers(1, 20), st.integers(1, 70))
def test_the_legal_outputs_and_their_gradients_are_those_of_the_whole_layer(seed, rows, actions):
    torch.manual_seed(seed)
    masks = torch.rand(rows, actions) < 0.3
    masks[torch.arange(rows), torch.randint(actions, (rows,))] = True
    legal, layer, hidden = (
        legal_actions(masks),
        torch.nn.Linear(19, actions),
        torch.randn(rows, 19, requires_grad=True),
    )
    assert [[a for a in row if a >= 0] for row in legal.tolist()] == [
        row.nonzero()[:, 0].tolist() for row in masks
    ]
    errors, results = torch.randn(legal.shape), []
    for outputs in (chosen_outputs(layer, hidden, legal), picked(layer(hidden), legal)):
        results.append((outputs, *torch.autograd.grad(outputs, (hidden, layer.weight, layer.bias), errors)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_sampling_follows_the_probabilities_and_never_takes_an_empty_slot():
    torch.manual_seed(0)
    slots = sample(torch.tensor([[0.0, 0.25, 0.75, 0.0]]).expand(20_000, -1))
    assert (torch.bincount(slots[:, 0], minlength=4) / 20_000).tolist() == pytest.approx(
        [0, 0.25, 0.75, 0], abs=0.01
    )
