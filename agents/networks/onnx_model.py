"""An ONNX model as an evaluator, run by ONNX Runtime."""

import functools
from typing import Any

import numpy as np

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator, afterstates_for
from marblegym.agents.networks.observations import ObservationEvaluator, observation_with
from marblegym.agents.networks.onnx_file import EVALUATOR_NOTES, open_model
from marblegym.agents.networks.tasks import task_for
from marblegym.envs.core.arrays import Array, Masks
from marblegym.envs.core.registry import stored_id
from marblegym.envs.core.rules import Rules
from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.text.positions import make_rules

_TYPES = {
    f"tensor({name})": np.dtype({"float": "float32", "double": "float64"}.get(name, name))
    for name in ("float", "double", "float16", "int8", "uint8", "int32", "int64", "bool")
}
_MAX_FIXED_BATCH = 65_536


def _sizes(port: Any) -> tuple[int | None, ...]:
    return tuple(size if isinstance(size, int) else None for size in port.shape)


class OnnxModel:
    """Inputs: `observations`, and perhaps `masks`. Outputs: `logits`, and perhaps `values`."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data
        self._session, self.notes = open_model(name, data)
        self.inputs = self._ports(self._session.get_inputs(), "inputs", "observations", "masks")
        self.outputs = self._ports(self._session.get_outputs(), "outputs", "logits", "values")
        self._fixed_batch = (*_sizes(self.inputs[0]), None)[0]
        if self._fixed_batch is not None and not 1 <= self._fixed_batch <= _MAX_FIXED_BATCH:
            raise UsageError(f"{name} must take a batch of any size, or of 1 to {_MAX_FIXED_BATCH:,}")

    def _ports(self, ports: list[Any], kind: str, first: str, second: str) -> list[Any]:
        """By their names if they have ours, and otherwise as the file lists them."""
        if len(ports) not in (1, 2):
            raise UsageError(
                f"{self.name} must have one or two {kind}: {first}, and perhaps {second}. It has {len(ports)}"
            )
        for port in ports:
            if port.type not in _TYPES:
                raise UsageError(f"{self.name}: {port.name} is {port.type}, not a tensor of numbers")
        return sorted(ports, key=lambda port: {first: 0, second: 1}.get(port.name, 0.5))

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxModel, (self.name, self.data)

    def output(self, number: int, features: Array) -> Array:
        return self(features)[number]

    def __call__(self, *arrays: Array) -> list[Array]:
        """A model that takes only one size of batch gets copies of a row to fill it."""
        count, parts = len(arrays[0]), []
        size = self._fixed_batch or count
        for first in range(0, count, size):
            rows = np.arange(first, first + size).clip(max=count - 1)
            feed = {p.name: a[rows].astype(_TYPES[p.type]) for p, a in zip(self.inputs, arrays, strict=False)}
            parts.append(self._session.run([port.name for port in self.outputs], feed))
        whole = [
            np.concatenate([np.atleast_1d(part) for part in column]) for column in zip(*parts, strict=True)
        ]
        return [column[:count] for column in whole] if self._fixed_batch else whole


class OnnxEvaluator(ObservationEvaluator):
    def __init__(self, model: OnnxModel) -> None:
        self.name, self.model, self.gives_q_values = model.name, model, model.notes.q_values

    def observation(self, rules: Rules) -> str:
        actions = (None, *_sizes(self.model.outputs[0]))[-1]
        return observation_with(self.name, _sizes(self.model.inputs[0])[1:], actions, rules)

    def run(self, observations: Array, masks: Masks) -> Any:
        return (*self.model(observations, masks), None)[:2]


def onnx_evaluator(model: OnnxModel) -> Evaluator:
    notes = model.notes
    evaluator: Evaluator = OnnxEvaluator(model)
    if notes.env is not None:
        try:
            rules = rules_of(stored_id(notes.env))
            if notes.rules:
                rules = make_rules(rules.name, notes.rules)
            if notes.features is not None:
                heads = [functools.partial(model.output, number) for number in range(len(model.outputs))]
                evaluator = AfterstateEvaluator(
                    model.name, afterstates_for(rules, notes.features, notes.folds), *heads
                )
            evaluator.task = task_for(
                notes.env, rules, notes.model_dump(include={"marbles"}, exclude_none=True)
            )
        except (UsageError, WrongTypeError) as error:
            raise UsageError(f"{model.name}: in its metadata, {error}") from None
    return evaluator.changed(**notes.model_dump(include=set(EVALUATOR_NOTES)))
