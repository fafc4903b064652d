"""The PyTorch format: playing a module, and tracing one to ONNX. Only whoever holds a module imports this."""

import contextlib
import copy
import io
import logging
import sys
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import torch
from torch.distributions import Distribution

from marblegym.agents.networks.agent import ObservationEvaluator, checked_scores
from marblegym.agents.networks.onnx_model import BATCH_AXIS, OPSET, Exportable, Graph
from marblegym.envs.core.arrays import Array, Masks
from marblegym.envs.core.rules import OBSERVATIONS, Rules
from marblegym.envs.support.errors import UsageError, require

# Code from these packages need not travel with a module to another machine.
_INSTALLED = {"torch", "stable_baselines3", "sb3_contrib", "marblegym", "__main__"}
_DEFAULT_FLOATS = torch.zeros(0)  # the type and the device for a module without parameters


@contextlib.contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Switch dropout and batch norm to evaluation, and back, since the module may be in mid-training."""
    training_parts = [part for part in module.modules() if part.training]
    if training_parts:
        set_training_mode = getattr(module, "set_training_mode", module.train)  # the former is SB3's
        set_training_mode(False)
    try:
        with torch.no_grad():
            yield
    finally:
        for part in training_parts:
            part.training = True


def named_weights(layers: Mapping[str, Sequence[torch.nn.Module]]) -> dict[str, torch.Tensor]:
    """From the linear layers for each prefix, to their tensors by their names in a policy file."""
    weights: dict[str, torch.Tensor] = {}
    for prefix, own_layers in layers.items():
        for number, layer in enumerate(own_layers):
            weights.update(layer.named_parameters(prefix=f"{prefix}.{number}"))
    return weights


class TorchEvaluator(ObservationEvaluator, Exportable):
    """It holds the module itself, so it plays by the weights of the moment."""

    module: Any

    @abstractmethod
    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Logits, and values if it has them, by nothing but PyTorch, so that it can be traced."""

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        return evaluating(self.module)

    def user_modules(self) -> set[str]:
        names = {type(part).__module__ for part in self.module.modules()} & sys.modules.keys()
        return {name for name in names if name.partition(".")[0] not in _INSTALLED}

    def to_onnx(self, rules: Rules) -> Graph:
        require("export", "exporting a PyTorch model")
        example, _ = rules.observe(rules.start.repeat(2), self.observation(rules))
        return Graph(_traced_graph(self, example), {"q_values": self.gives_q_values})


class ModuleEvaluator(TorchEvaluator):
    """Calls `module(observations)` with a tensor of floats, for logits, or logits and values."""

    def __init__(self, module: torch.nn.Module, name: str | None = None) -> None:
        self.module = module
        self.name = name or type(module).__name__
        self.kinds: tuple[str, ...] = OBSERVATIONS  # those that it may take
        self._kind_by_sizes: dict[tuple[Any, ...], str] = {}

    def with_observation(self, observation: str, fixed: bool = False) -> Self:
        if not fixed:
            return self
        return self.changed(kinds=(observation,), _kind_by_sizes={}, _fitting=None)

    def observation(self, rules: Rules) -> str:
        """A module does not say what it takes, so it is shown the start in each kind."""
        shapes = [rules.observation_high(kind).shape for kind in self.kinds]
        sizes = (rules.num_actions, *shapes)
        if sizes in self._kind_by_sizes:
            return self._kind_by_sizes[sizes]

        faults = []
        for kind in self.kinds:
            observations, masks = rules.observe(rules.start.repeat(2), kind)
            try:
                checked_scores(self.name, self.run(observations, masks), masks)
            except Exception as error:
                faults.append(f"with {kind} {observations.shape[1:]}, {type(error).__name__}: {error}")
            else:
                self._kind_by_sizes[sizes] = kind
                return kind
        game = f"{rules.title} on {rules.board.label}"
        raise UsageError(f"{self.name} fails on the observations of {game}: {'; '.join(faults)}")

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        reply = self.module(observations)
        if isinstance(reply, tuple | list):
            return tuple(part for part in reply if part is not None)
        return (reply,)

    def run(self, observations: Array, masks: Masks) -> Any:
        floats = (parameter for parameter in self.module.parameters() if parameter.is_floating_point())
        like = next(floats, _DEFAULT_FLOATS)
        with evaluating(self.module):
            return self.module(torch.as_tensor(observations, dtype=like.dtype, device=like.device))


# Tracing


@contextlib.contextmanager
def _for_tracing() -> Iterator[None]:
    """A distribution's checks branch on its data, which no graph can hold. And the exporter is chatty."""
    validated = Distribution._validate_args
    silenced_level = logging.root.manager.disable
    Distribution.set_default_validate_args(False)
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        Distribution.set_default_validate_args(validated)
        logging.disable(silenced_level)


def _traced_graph(evaluator: TorchEvaluator, example: Array) -> Any:
    """The `onnx.ModelProto` of an evaluator, which stays as it is: a copy on the CPU is traced."""
    # A module may keep its last outputs, which cannot be copied while they have gradients. This call
    # replaces them with ones that have none.
    like = next(evaluator.module.parameters(), _DEFAULT_FLOATS)
    with evaluating(evaluator.module):
        evaluator.forward(torch.as_tensor(example).to(like))
    copied = copy.deepcopy(evaluator)

    class Traceable(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = copied.module.cpu().float()

        def forward(self, observations: torch.Tensor) -> Any:
            return copied.forward(observations)

    traceable = Traceable().eval()
    observations = torch.as_tensor(example, dtype=torch.float32)
    try:
        with _for_tracing(), evaluating(traceable.network):
            output_count = len(traceable(observations))
            program = torch.onnx.export(
                traceable,
                (observations,),
                input_names=["observations"],
                output_names=["logits", "values"][:output_count],
                dynamic_shapes=({0: torch.export.Dim(BATCH_AXIS)},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except Exception as error:
        cause = error.__cause__ or error
        first_line = str(cause).strip().partition("\n")[0]
        raise UsageError(
            f"PyTorch cannot export {evaluator.name}: {type(cause).__name__}: {first_line}"
        ) from error

    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the paths of the user's files
    return model
