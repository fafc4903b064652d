"""A PyTorch module as an evaluator. Only whoever already holds one imports this."""

import contextlib
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import torch

from marblegym.agents.networks.observations import ObservationEvaluator, checked_scores
from marblegym.envs.core.arrays import Array, Masks
from marblegym.envs.core.rules import OBSERVATIONS, Rules
from marblegym.envs.support.errors import UsageError

_INSTALLED = {"torch", "stable_baselines3", "sb3_contrib", "marblegym", "__main__"}
_FLOATS = torch.zeros(0)  # what a module without parameters gets


@contextlib.contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Switch dropout and batch norm to evaluation, and back, since the module may be in mid-training."""
    if training := [part for part in module.modules() if part.training]:
        getattr(module, "set_training_mode", module.train)(False)
    try:
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.training = True


def named_weights(layers: Mapping[str, Sequence[torch.nn.Module]]) -> dict[str, torch.Tensor]:
    """From the linear layers for each prefix, to their tensors by their names in a policy file."""
    return {
        f"{prefix}.{number}.{name}": tensor
        for prefix, own in layers.items()
        for number, layer in enumerate(own)
        for name, tensor in layer.named_parameters()
    }


class TorchEvaluator(ObservationEvaluator):
    """It holds the module itself, so it plays by the weights of the moment."""

    module: Any

    @abstractmethod
    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Logits, and values if it has them, by nothing but PyTorch, so that it can be exported."""

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        return evaluating(self.module)

    def user_modules(self) -> set[str]:
        names = {type(part).__module__ for part in self.module.modules()} & sys.modules.keys()
        return {name for name in names if name.partition(".")[0] not in _INSTALLED}


class ModuleEvaluator(TorchEvaluator):
    """Calls `module(observations)` with a tensor of floats, for logits, or logits and values."""

    def __init__(self, module: torch.nn.Module, name: str | None = None) -> None:
        self.module, self.name = module, name or type(module).__name__
        self.kinds: tuple[str, ...] = OBSERVATIONS
        self._found: dict[tuple[Any, ...], str] = {}

    def with_observation(self, observation: str, fixed: bool = False) -> Self:
        return self.changed(kinds=(observation,), _found={}, _fitting=None) if fixed else self

    def observation(self, rules: Rules) -> str:
        """A module does not say what it takes, so it is shown the start in each kind."""
        sizes, faults = (rules.num_actions, *(rules.observation_high(kind).shape for kind in self.kinds)), []
        if sizes in self._found:
            return self._found[sizes]
        for kind in self.kinds:
            observations, masks = rules.observe(rules.start.repeat(2), kind)
            try:
                checked_scores(self.name, self.run(observations, masks), masks)
                return self._found.setdefault(sizes, kind)
            except Exception as error:
                faults.append(f"with {kind} {observations.shape[1:]}, {type(error).__name__}: {error}")
        game = f"{rules.title} on {rules.board.label}"
        raise UsageError(f"{self.name} fails on the observations of {game}: {'; '.join(faults)}")

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        reply = self.module(observations)
        return (
            tuple(part for part in reply if part is not None) if isinstance(reply, tuple | list) else (reply,)
        )

    def run(self, observations: Array, masks: Masks) -> Any:
        like = next((p for p in self.module.parameters() if p.is_floating_point()), _FLOATS)
        with evaluating(self.module):
            return self.module(torch.as_tensor(observations, dtype=like.dtype, device=like.device))
