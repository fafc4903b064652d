"""What a user might name in a recipe."""

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

import marblegym  # noqa: F401

PUZZLES = ["cross", "plus"]
SOLITAIRE = "marblegym.envs.solitaire.env:SolitaireEnv"


class Unchanged(gym.Wrapper):
    pass


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class DoubledBatch(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        return observations, 2 * rewards, dones, infos


class DoubledVector(gym.vector.VectorRewardWrapper):
    def rewards(self, rewards):
        return 2 * rewards


class GoesNan(gym.vector.VectorRewardWrapper):
    steps = 0

    def rewards(self, rewards):
        self.steps += 1
        return rewards * (np.nan if self.steps > 20 else 1)


class SeesEndings(gym.vector.VectorWrapper):
    """Counts the marbles of each finished game in two ways."""

    def reset(self, **keywords):
        SeesEndings.marbles = []
        return self.env.reset(**keywords)

    def step(self, actions):
        *outputs, info = self.env.step(actions)
        for row in np.flatnonzero(info.get("_final_info", [])):
            self.marbles.append((info["final_info"]["marbles_left"][row], info["final_obs"][row].sum()))
        return *outputs, info


def doubled(env):
    return Doubled(env)


def doubled_batch(env: VecEnv):
    assert env.num_envs
    return DoubledBatch(env)


def three_steps(env):
    return gym.wrappers.TimeLimit(env, 3)


def inverted(env):
    return gym.wrappers.TransformObservation(env, lambda holes: 1 - holes, env.observation_space)


def next_action(env):
    return gym.wrappers.TransformAction(env, lambda action: (action + 1) % 76, env.action_space)


def puzzles(count, generator):
    return generator.choice(PUZZLES, count).tolist()


def too_few(count, generator):
    return np.array(PUZZLES[:1])


if "Mine-v0" not in gym.registry:
    gym.register("Mine-v0", SOLITAIRE, kwargs={"board": "triangle15"})
    gym.register("MineDoubled-v0", lambda **options: Doubled(gym.make("marblegym/Solitaire-v0", **options)))


class CountsRollouts(BaseCallback):
    rollouts = 0

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        self.rollouts += 1

    def evaluate(self, agent):
        return {"eval/rollouts": self.rollouts}

    def state_dict(self):
        return {"rollouts": self.rollouts}

    def load_state_dict(self, state):
        self.rollouts = state["rollouts"]


class Attending(torch.nn.Module):
    def __init__(self, shape, actions):
        super().__init__()
        self.layer = torch.nn.Linear(shape[0], actions + 1)
        self.register_buffer("mask", torch.tensor([0.0, -torch.inf]))

    def forward(self, observations):
        outputs = self.layer(observations) * self.mask.softmax(0)[0]
        return outputs[:, :-1], outputs[:, -1].tanh()


class Branching(Attending):
    def forward(self, observations):
        return super().forward(observations if observations.sum() > 0 else -observations)


class Renamed(torch.nn.Module):
    def __init__(self, shape, actions):
        super().__init__()
        self.whole = Attending(shape, actions)

    def forward(self, observations):
        return self.whole(observations)
