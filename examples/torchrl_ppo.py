"""Masked PPO with TorchRL: 64 games of solitaire on the triangle, stepped together in compiled code.

python examples/torchrl_ppo.py [ITERATIONS]
"""

import sys

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import Compose, DTypeCastTransform, ExplorationType, GymWrapper, RewardSum, TransformedEnv
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from marblegym.envs import mask_in_observation

ITERATIONS = int(sys.argv[1]) if len(sys.argv) > 1 else 30
GAMES, BATCH, EPOCHS, MINIBATCHES = 64, 2048, 4, 4

torch.set_num_threads(1)
torch.manual_seed(0)
# TorchRL restarts finished games itself, so autoreset is off.
games = gym.make_vec(
    "marblegym/SolitaireTriangle-v0", GAMES, autoreset_mode="Disabled", illegal_action="raise"
)
env = TransformedEnv(
    GymWrapper(mask_in_observation(games), categorical_action_encoding=True),
    Compose(
        DTypeCastTransform(torch.int8, torch.float32, in_keys=["observation"]),
        DTypeCastTransform(torch.int8, torch.bool, in_keys=["action_mask"]),
        RewardSum(),
    ),
)
env.set_seed(0)

holes = games.single_observation_space.shape[0]
actions = int(games.single_action_space.n)
actor = ProbabilisticActor(
    TensorDictModule(MLP(holes, actions, num_cells=[128, 128]), ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    default_interaction_type=ExplorationType.RANDOM,
    return_log_prob=True,
)
critic = ValueOperator(MLP(holes, 1, num_cells=[128, 128]))
estimate_advantages = GAE(gamma=1.0, lmbda=0.95, value_network=critic, average_gae=True)
ppo = ClipPPOLoss(actor, critic)
optimizer = torch.optim.Adam(ppo.parameters(), lr=2e-3)

collector = Collector(
    env, actor, frames_per_batch=BATCH, total_frames=ITERATIONS * BATCH, auto_register_policy_transforms=True
)
for iteration, batch in enumerate(collector, 1):
    returns = batch["next", "episode_reward"][batch["next", "done"]]
    print(f"iteration {iteration:2}: mean return {returns.mean():.2f}", flush=True)  # a perfect game earns 2
    with torch.no_grad():
        steps = estimate_advantages(batch).reshape(-1)
    for _ in range(EPOCHS):
        for rows in torch.randperm(BATCH).chunk(MINIBATCHES):
            losses = ppo(steps[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
collector.shutdown()
