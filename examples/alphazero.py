"""Your own PyTorch module goes through search, AlphaZero and the benchmark, on a small Fox and Hounds."""

import torch
from torch import nn

from marblegym.agents import tree_search
from marblegym.envs import load_game
from marblegym.training import benchmark, evaluate, train

ENV = "marblegym/FoxGame-v0"
VARIANT = {"variant": "hounds6"}


class Network(nn.Module):
    """From planes to a logit for each action, and a value for the side that acts."""

    def __init__(self, shape, actions):
        super().__init__()
        planes, rows, columns = shape
        self.body = nn.Sequential(nn.Conv2d(planes, 8, 3, padding=1), nn.ReLU(), nn.Flatten())
        self.head = nn.Sequential(nn.Linear(8 * rows * columns, 64), nn.ReLU(), nn.Linear(64, actions + 1))

    def forward(self, planes):
        outputs = self.head(self.body(planes))
        return outputs[:, :-1], outputs[:, -1].tanh()


def report(name, agent):
    fox = evaluate(agent, ENV, games=400, options=VARIANT)["sides"]["fox"]
    print(f"{name}: blunders in {fox['blunders']['rate']:.1%} of its chances as the fox")


torch.manual_seed(0)
game = load_game(ENV, **VARIANT)
shape = game.start().observe("planes").shape[1:]
untrained = Network(shape, game.num_actions)
print("visits at the start:", tree_search(game.start(), untrained, simulations=32).visits.max())
report("untrained", untrained)

settings = {"network.module": "__main__:Network", "env_options": VARIANT | {"observation": "planes"}}
settings |= {"steps": 100_000, "n_envs": 256, "threads": 1, "evaluation.stop_when_proved": None}
run = train("hounds-zero", "runs/my-network", overrides=settings, trust=True)["out"]
report("trained", run)
print(benchmark(f"mcts:16:{run}", quick=True)["entries"][0]["exploit"])
