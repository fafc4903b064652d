"""Masked PPO in one file, in the style of CleanRL: the geese learn to beat a random fox.

python examples/cleanrl_ppo.py [ITERATIONS]
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

from marblegym.training import evaluate

ITERATIONS = int(sys.argv[1]) if len(sys.argv) > 1 else 60
ENV_ID = "marblegym/Geese-v0"
GAMES, STEPS, EPOCHS, MINIBATCHES = 128, 32, 4, 4
GAMMA, LAMBDA, CLIP, ENTROPY = 0.99, 0.95, 0.2, 0.01

torch.set_num_threads(1)
torch.manual_seed(0)
# With SameStep every step is a real one: a game that ends shows its next start, with that start's mask.
envs = gym.make_vec(ENV_ID, GAMES, autoreset_mode="SameStep", illegal_action="raise")


def network(outputs: int) -> nn.Module:
    inputs = envs.single_observation_space.shape[0]
    return nn.Sequential(
        nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, outputs)
    )


actor, critic = network(envs.single_action_space.n), network(1)
parameters = [*actor.parameters(), *critic.parameters()]
optimizer = torch.optim.Adam(parameters, lr=2e-3, eps=1e-5)


def policy(observations, masks) -> Categorical:
    logits = actor(torch.as_tensor(observations).float())
    return Categorical(logits=logits.masked_fill(torch.as_tensor(masks) == 0, -1e9))


def value(observations) -> torch.Tensor:
    return critic(torch.as_tensor(observations).float()).squeeze(-1)


@torch.no_grad()
def collect(observations: np.ndarray, masks: np.ndarray) -> tuple[list[torch.Tensor], np.ndarray, np.ndarray]:
    """STEPS steps of each game with their advantages, and the observations and masks to go on from."""
    steps = []
    for _ in range(STEPS):
        choices = policy(observations, masks)
        actions = choices.sample()
        after, rewards, terminated, truncated, info = envs.step(actions.numpy())
        if truncated.any():  # a game that was cut off would have gone on earning
            rewards[truncated] += GAMMA * value(np.stack(info["final_obs"][truncated])).numpy()
        steps.append(
            (observations, masks, actions, choices.log_prob(actions), rewards, ~(terminated | truncated))
        )
        observations, masks = after, info["action_mask"]
    columns = [torch.as_tensor(np.stack(column)) for column in zip(*steps, strict=True)]
    seen, seen_masks, played, log_probs, rewards, going = columns

    values = torch.cat([value(seen), value(observations)[None]])
    advantages = torch.zeros_like(values)
    for t in reversed(range(STEPS)):
        future = values[t + 1] + LAMBDA * advantages[t + 1]
        advantages[t] = rewards[t] + GAMMA * going[t] * future - values[t]
    returns = advantages + values
    batch = [seen, seen_masks, played, log_probs, advantages[:-1], returns[:-1]]
    return [column.flatten(0, 1) for column in batch], observations, masks


def learn(observations, masks, actions, old_log_probs, advantages, returns) -> None:
    choices = policy(observations, masks)  # the same masks as in play, or the ratio means nothing
    ratio = (choices.log_prob(actions) - old_log_probs).exp()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
    loss = -gain - ENTROPY * choices.entropy() + 0.5 * (value(observations) - returns).square()
    optimizer.zero_grad()
    loss.mean().backward()
    nn.utils.clip_grad_norm_(parameters, 0.5)
    optimizer.step()


@torch.no_grad()
def agent(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return policy(observations, masks).sample().numpy()


def report(iteration: int) -> None:
    result = evaluate(agent, ENV_ID, games=400, opponent="random")
    print(f"iteration {iteration:2}: scores {result['score']['rate']:.0%} against random", flush=True)


observations, info = envs.reset(seed=0)
masks = info["action_mask"]
report(0)
for iteration in range(1, ITERATIONS + 1):
    batch, observations, masks = collect(observations, masks)
    for _ in range(EPOCHS):
        for rows in torch.randperm(GAMES * STEPS).chunk(MINIBATCHES):
            learn(*(column[rows] for column in batch))
    if iteration % 10 == 0 or iteration == ITERATIONS:
        report(iteration)
