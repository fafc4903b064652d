"""A PyTorch network from the env's own observations to logits and a value: ours, or the user's module."""

import itertools
import math
import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.networks.policy_file import MODULE_FILE
from marblegym.agents.networks.torch_module import ModuleEvaluator
from marblegym.agents.user_code import import_callable, loading
from marblegym.envs.core.arrays import Array, Games
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.extras import require
from marblegym.training.exports.export import export
from marblegym.training.learners.base import Setup
from marblegym.training.learners.settings import MlpSettings, ModuleSettings


class JointMlp(nn.Module):
    """The last output is the value, before a tanh."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.joint = nn.ModuleList(itertools.starmap(nn.Linear, itertools.pairwise(sizes)))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        signal = self.joint[0](observations.flatten(1))
        for number in range(1, len(self.joint)):
            signal = self.joint[number](signal.relu_())
        return signal[:, :-1], signal[:, -1].tanh()


class RawNetwork:
    def __init__(self, setup: Setup) -> None:
        self.task, self.rules, self.observation = (
            setup.task,
            setup.task.rules,
            setup.task.simulator.observation,
        )
        self.device = (
            ("cuda" if torch.cuda.is_available() else "cpu") if setup.device == "auto" else setup.device
        )
        shape, actions = self.rules.observation_high(self.observation).shape, self.rules.num_actions
        if isinstance(setup.network, ModuleSettings):
            require("export", "a run with your own module")
            make, self.kind = import_callable(setup.network.module, "module"), "module"
            with loading(f"the module {setup.network.module}"):
                self.module: nn.Module = make(shape, actions).to(self.device)
        else:
            assert isinstance(setup.network, MlpSettings)
            self.module, self.kind = (
                JointMlp([math.prod(shape), *setup.network.layers, actions + 1]).to(self.device),
                "joint",
            )
        if not self.evaluator().has_values(self.rules):
            raise UsageError("alphazero needs a module that returns logits and values")
        self.evaluator().check(self.rules)

    def evaluator(self) -> Evaluator:
        return ModuleEvaluator(self.module).with_observation(self.observation, fixed=True)

    def evaluate(self, games: Games) -> tuple[Array, Array]:
        observations, masks = self.rules.observe(games, self.observation)
        with torch.no_grad():
            logits, values = self.module(torch.as_tensor(observations, device=self.device).float())
            allowed = torch.as_tensor(masks, device=self.device).view(torch.bool)
            # A diverged network must not lose a legal action here. The run loop reports it after the update.
            logits = torch.where(allowed, logits.nan_to_num(), -torch.inf)
            return logits.cpu().numpy(), values.flatten().nan_to_num().clamp(-1, 1).cpu().numpy()

    def files(self, discount: float, stall_cost: float) -> dict[str, bytes]:
        """A user's module is also saved as ONNX, so that its run plays without that code."""
        if self.kind != "module":
            return {}
        agent = NetworkAgent(self.evaluator().changed(discount=discount, stall_cost=stall_cost))
        with tempfile.TemporaryDirectory() as folder:
            export(
                agent,
                path := Path(folder, MODULE_FILE),
                self.task.settings.base().env_id,
                options=self.rules.settings,
            )
            return {MODULE_FILE: path.read_bytes()}
