"""An offline data set with Minari: record the solver's games, load them back, and replay one.

python examples/minari_dataset.py [GAMES]

The data set goes to ~/.minari/datasets, or to MINARI_DATASETS_PATH. Each run makes a new version of it.
"""

import itertools
import sys

import gymnasium as gym
import minari
import numpy as np

from marblegym.agents import load
from marblegym.envs import numeric_info

GAMES = int(sys.argv[1]) if len(sys.argv) > 1 else 500

# Minari stores infos as arrays, so it needs the same keys in every step. The masks are among them.
env = minari.DataCollector(numeric_info(gym.make("marblegym/SolitaireRandom-v0")), record_infos=True)
solver = load("solver", seed=0)
for seed in range(GAMES):
    env.reset(seed=seed)
    terminated = False
    while not terminated:
        _, _, terminated, _, _ = env.step(solver.act(env))

taken = minari.list_local_datasets()
names = (f"marblegym/solitaire/solver-v{version}" for version in itertools.count())
name = next(name for name in names if name not in taken)
env.create_dataset(name, algorithm_name="solver", description="Solitaire from random solvable starts")
env.close()

dataset = minari.load_dataset(name)
legal = perfect = 0
for episode in dataset:
    # Like the observations, the infos have one row more than the actions: row t is seen before action t.
    masks = episode.infos["action_mask"]
    legal += masks[np.arange(len(episode)), episode.actions].sum()
    perfect += episode.infos["is_success"][-1]
print(f"{name}: {perfect} of {dataset.total_episodes} games are perfect")
print(f"{legal} of {dataset.total_steps} actions are legal by the stored masks")

# The data set remembers its env, and each game its seed.
replay = dataset.recover_environment()
(metadata,) = dataset.storage.get_episode_metadata([0])
observation, _ = replay.reset(seed=int(metadata["seed"]))
seen = [observation]
for action in dataset[0].actions:
    observation, *_ = replay.step(action)
    seen.append(observation)
print(f"the first game replays exactly: {np.array_equal(seen, dataset[0].observations)}")
