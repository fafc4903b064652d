"""The interface between the run loop and an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.networks.policy_file import Weights
from marblegym.envs.support.errors import UsageError
from marblegym.training.learners.settings import LearnerSettings, NetworkSettings
from marblegym.training.tasks.task import Figures, Task


class Setup(NamedTuple):
    task: Task
    settings: LearnerSettings
    network: NetworkSettings
    device: str
    steps: int  # at which the run ends, and so does the learning rate's line
    weights: Weights  # of an earlier policy to begin with, if any
    callbacks: Sequence[Any]


class Learner(ABC):
    """The run loop owns folders, logs, tests and signals. A learner only plays its task and learns."""

    steps = 0  # of the games, so far
    wants_to_stop = False

    def __init__(self, setup: Setup) -> None:
        self.setup, self.task = setup, setup.task

    @abstractmethod
    def iterate(self) -> Iterable[Figures]:
        """Play one rollout and learn from it."""

    @abstractmethod
    def parameters(self) -> dict[str, Tensor]:
        """The network's, by their names in a policy file."""

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """What a policy file must say about the network, beside its kind."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that decides how it goes on, between two iterations. Its "arrays" are NumPy's."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """The task's games are in place again by then."""

    def evaluator(self) -> Evaluator | None:
        """For the run's tests, if its policy file alone cannot play."""
        return None

    def take_weights(self, weights: Weights) -> None:
        for name, tensor in self.parameters().items():
            if name in weights and weights[name].shape != tensor.shape:
                raise UsageError("init_from has other observations or actions than this env")
            if name in weights:
                tensor.data.copy_(torch.tensor(weights[name]))

    def finish(self) -> dict[str, bytes]:
        """Files for the run's folder, by name, beside its policy."""
        return {}
