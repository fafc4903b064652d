"""Masked PPO with RLlib: solitaire on the triangle, or self-play of Fox and Geese, a policy for each side.

python examples/rllib_ppo.py solitaire|fox-and-geese [ITERATIONS]
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

# Before Ray is imported: it reports no usage, and keeps to this machine's loopback address.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")

import gymnasium as gym
import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env
from torch import nn

from marblegym.envs import fox_and_geese_v0, mask_in_observation
from marblegym.training import evaluate

GAME = sys.argv[1] if len(sys.argv) > 1 else "solitaire"
ITERATIONS = int(sys.argv[2]) if len(sys.argv) > 2 else 30
SOLITAIRE = "marblegym/SolitaireTriangle-v0"


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """For both games, whose observations are dicts of `observation` and `action_mask`."""

    def setup(self):
        inputs = self.observation_space["observation"].shape[0]
        self.actor, self.critic = (
            nn.Sequential(nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, outputs))
            for outputs in (self.action_space.n, 1)
        )

    def logits(self, observation, action_mask):
        return self.actor(observation.float()).masked_fill(action_mask == 0, -1e9)

    def _forward(self, batch, **kwargs):
        return {Columns.ACTION_DIST_INPUTS: self.logits(**batch[Columns.OBS])}

    def compute_values(self, batch, embeddings=None):
        return self.critic(batch[Columns.OBS]["observation"].float()).squeeze(-1)


register_env("solitaire", lambda options: mask_in_observation(gym.make(SOLITAIRE, **options)))
register_env("fox-and-geese", lambda options: PettingZooEnv(fox_and_geese_v0.env(**options)))

# Ray asks the cloud providers' metadata addresses where it runs, unless its home folder has this file.
home = tempfile.TemporaryDirectory()
Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
with mock.patch.dict(os.environ, HOME=home.name, USERPROFILE=home.name):
    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)
torch.set_num_threads(1)
config = (
    PPOConfig()
    # RLlib's check of an env plays an action without the mask, which "raise" would refuse.
    .environment(GAME, env_config={"illegal_action": "raise"}, disable_env_checking=True)
    .env_runners(num_env_runners=0, num_envs_per_env_runner=16)  # 0: play in this process
    .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
    .training(train_batch_size_per_learner=2048, minibatch_size=256, num_epochs=4)
    .training(lr=3e-3, lambda_=0.95, use_kl_loss=False, vf_clip_param=1000)
    .debugging(seed=0)
)
if GAME == "fox-and-geese":
    # Match points tell even a side that always loses which of its games went better.
    config.environment(env_config={"reward": "points", "opening_turns": 4, "illegal_action": "raise"})
    config.multi_agent(policies={"fox_0", "geese_0"}, policy_mapping_fn=lambda agent, *_, **__: agent)
algorithm = config.build_algo()


def agent_of(module: MaskedModule):
    @torch.no_grad()
    def act(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        logits = module.logits(torch.as_tensor(observations), torch.as_tensor(masks))
        return torch.distributions.Categorical(logits=logits).sample().numpy()

    return act


def score(side: str) -> str:
    """Both sides improve, so their returns against each other show little. A fixed opponent shows more."""
    agent = agent_of(algorithm.get_module(f"{side}_0"))
    result = evaluate(agent, f"{side}-v0", opponent="random", games=400)
    return f"{side} {result['score']['rate']:.0%}"


for iteration in range(1, ITERATIONS + 1):
    mean_return = algorithm.train()["env_runners"].get("episode_return_mean")
    if GAME == "solitaire":
        print(f"iteration {iteration:2}: mean return {mean_return:.2f}", flush=True)  # a perfect game earns 2
    elif iteration % 5 == 1 or iteration == ITERATIONS:
        print(f"iteration {iteration:2}: against random, {score('fox')} and {score('geese')}", flush=True)
algorithm.stop()
