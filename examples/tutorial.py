# %% [markdown]
# # A first lesson in marblegym
#
# You will play a random game, learn a small puzzle with a table, learn it again with a network, and let
# AlphaZero teach itself a game for two. These two small games are solved, so you can check each learner
# against perfect play. It takes a few minutes on a laptop.
#
# To install what it needs, run `pip install ".[train]"` in a clone of marblegym.
#
# ## 1. A random game
#
# On the triangle, a marble jumps over a neighbour into an empty hole, and the neighbour is removed. You win
# if the last marble ends in the ringed hole. Importing `marblegym` registers its envs with Gymnasium.

# %%
import tempfile
from collections import defaultdict

import gymnasium as gym
import numpy as np

import marblegym  # noqa: F401

TRIANGLE = "marblegym/SolitaireTriangle-v0"
env = gym.make(TRIANGLE)
observation, info = env.reset(seed=0)
env.unwrapped.states

# %% [markdown]
# There are 36 jumps, and only a few are legal at a time. An illegal action ends the episode, so always
# choose among those that the action mask marks with 1.

# %%
env.action_space.seed(0)
terminated = False
while not terminated:
    action = env.action_space.sample(info["action_mask"])
    observation, reward, terminated, truncated, info = env.step(action)
print("A random game leaves", info["marbles_left"], "marbles.")
env.unwrapped.states

# %% [markdown]
# ## 2. Q-learning, graded by the oracle
#
# The triangle has only a few thousand positions, so a table can hold a value for every action in each. The
# game has no chance in it, so an update can replace the old value outright. No game earns more than 2, so
# values that begin at 3 make every untried action look best, and the agent explores by itself.

# %%
from marblegym.agents import Oracle

q = defaultdict(lambda: np.full(env.action_space.n, 3.0))


def legal_values(observation, mask):
    return np.where(mask, q[observation.tobytes()], -np.inf)


def best_action(observation, mask):
    return legal_values(observation, mask).argmax()


def learn(episodes):
    for _ in range(episodes):
        observation, info = env.reset()
        terminated = False
        while not terminated:
            action = best_action(observation, info["action_mask"])
            after, reward, terminated, _, info = env.step(action)
            ahead = 0 if terminated else legal_values(after, info["action_mask"]).max()
            q[observation.tobytes()][action] = reward + ahead
            observation = after


# %% [markdown]
# A return tells you how one game went. The oracle tells you more: for any position, it knows which actions
# keep the win. So list every position from which the game can still be won, and count those in which the
# table's choice throws the win away. Such an action is a blunder.

# %%
from marblegym.envs import States, load_game

game = load_game(TRIANGLE)
oracle = Oracle(game)
layers = [game.start()]
while len(layers[-1]):
    parents, actions, children = layers[-1].expand()
    _, distinct = np.unique(children.keys(), return_index=True)
    children = children[distinct]
    layers.append(children[oracle.winnable(children) & ~children.finished])
winnable = States.concatenate(layers)
keeps_the_win = oracle.action_values(winnable) == 1

for episodes in (0, 1_000, 4_000, 15_000):
    learn(episodes)
    choices = list(map(best_action, winnable.observe(), winnable.masks()))
    blunders = 1 - keeps_the_win[np.arange(len(winnable)), choices].mean()
    print(f"After {episodes:,} more games, it blunders in {blunders:.1%} of {len(winnable)} positions.")

# %% [markdown]
# ## 3. MaskablePPO
#
# Larger boards have too many positions for a table, so a network must generalize. `make_vec_env` steps many
# games at once, and hands the masks to Stable-Baselines3. Measure the model with `evaluate`, because
# SB3's plain `evaluate_policy` ignores masks.

# %%
from sb3_contrib import MaskablePPO

from marblegym.training import evaluate, make_vec_env

envs = make_vec_env(TRIANGLE, n_envs=256, seed=0, marbles=(3, 14))  # a new solvable start for every game
model = MaskablePPO("MlpPolicy", envs, n_steps=16, batch_size=512, learning_rate=2e-3, seed=0)
for steps in (0, 200_000):
    report = evaluate(model.learn(steps))
    print(f"After {steps:,} steps, MaskablePPO wins {report['perfect']['rate']:.1%} of random starts.")
report

# %% [markdown]
# ## 4. AlphaZero, checked against perfect play
#
# In Fox and Hounds, four hounds walk down a chessboard and try to trap the fox before it slips past. The
# hounds, which marblegym calls geese, win with perfect play, but one mistake is usually enough to lose.

# %%
hounds = load_game("marblegym/FoxAndHounds-v0")
(distance,) = Oracle(hounds).distances(hounds.start())
print(f"With perfect play, the fox is trapped after {distance:.0f} actions.")
hounds

# %% [markdown]
# The recipe `hounds-zero` knows only the rules. It plays against itself by tree search, and fits its network
# to what the search found. The oracle gives it no labels.

# %%
from marblegym.training import exploit, train

run = tempfile.mkdtemp(prefix="hounds-")
train("hounds-zero", run, seed=0)

# %% [markdown]
# `exploit` plays the network against every reply that a fox can make. If it finds no win for the fox, that
# proves that the hounds always win from the standard start.

# %%
proof = exploit(run, "geese")
print("The hounds always win:", proof["always_wins"])
proof

# %% [markdown]
# Winning from the start is not the same as playing perfectly. After four random turns, against the perfect
# player `solver`, the network still blunders. Searching with it makes that rarer.

# %%
for name, agent in (("The network alone", run), ("With 64 simulations, it", f"mcts:64:{run}")):
    report = evaluate(agent, opponent="solver", games=400)
    blunders = report["sides"]["geese"]["blunders"]["rate"]
    print(f"{name} blunders in {blunders:.1%} of its moves as the hounds.")
report

# %% [markdown]
# ## What to try next
#
# - Give `make_vec_env` the id `marblegym/SolitaireRandom-v0`, and evaluate the model on hard positions
#   with `evaluate(model, suite="unreachable")`.
# - Write your own agent, and enter it in `marblegym tournament`. docs/agents.md shows how.
# - Put your own PyTorch module through search and self-play, as examples/alphazero.py does.
