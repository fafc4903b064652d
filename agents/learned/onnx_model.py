"""An ONNX model as an agent, run by ONNX Runtime."""

from typing import Any

import numpy as np

from marblegym.agents.actor import Home
from marblegym.agents.by_game import afterstates_for
from marblegym.agents.learned.onnx_file import open_model
from marblegym.agents.learned.policies import afterstate_scores, check_rules, check_side, counted_positions
from marblegym.agents.learned.user_network import Scores, UserNetwork, checked_scores, observation_with
from marblegym.envs.ids import full_id, rules_of, simulator_for
from marblegym.envs.rules.arrays import Array, Games, Masks
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.registry import make_rules
from marblegym.envs.support.errors import UsageError, WrongTypeError

_TYPES = {
    f"tensor({name})": np.dtype({"float": "float32", "double": "float64"}.get(name, name))
    for name in ("float", "double", "float16", "int8", "uint8", "int32", "int64", "bool")
}
_MAX_FIXED_BATCH = 65_536


def _sizes(port: Any) -> tuple[int | None, ...]:
    return tuple(size if isinstance(size, int) else None for size in port.shape)


def _in_order(ports: list[Any], first: str, second: str) -> list[Any]:
    """By their names if they have ours, and otherwise as the file lists them."""
    return sorted(ports, key=lambda port: {first: 0, second: 1}.get(port.name, 0.5))


class OnnxAgent(UserNetwork):
    """Inputs: `observations`, and perhaps `masks`. Outputs: `logits`, and perhaps `values`."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data
        self.session, self.notes = session, notes = open_model(name, data)
        self.inputs = _in_order(session.get_inputs(), "observations", "masks")
        self.outputs = _in_order(session.get_outputs(), "logits", "values")
        self._check_ports()
        self.temperature, self.judges_both_sides = notes.temperature, notes.judges_both_sides
        self.has_values = len(self.outputs) == 2 or notes.q_values or notes.features is not None
        self.afterstates, self.masks_logits = None, notes.masked
        if notes.env is not None:
            try:
                # Only the settings of the rules: an env's other options can name code to import.
                rules = (
                    make_rules(rules_of(notes.env).name, notes.rules) if notes.rules else rules_of(notes.env)
                )
                simulator_type, preset = simulator_for(notes.env)
                options = simulator_type.task_options(
                    rules, {"marbles": notes.marbles or preset.get("marbles")}
                )
                self.trained_in = Home(full_id(notes.env), options if notes.rules else {})
                if notes.features is not None:
                    self.afterstates = afterstates_for(rules, notes.features)
                    self.afterstates.folds = notes.folds
            except (UsageError, WrongTypeError) as error:
                raise UsageError(f"{name}: in its metadata, {error}") from None

    def _check_ports(self) -> None:
        for ports, wanted in (
            (self.inputs, "inputs: observations, and perhaps masks"),
            (self.outputs, "outputs: logits, and perhaps values"),
        ):
            if len(ports) not in (1, 2):
                raise UsageError(f"{self.name} must have one or two {wanted}. It has {len(ports)}")
            for port in ports:
                if port.type not in _TYPES:
                    raise UsageError(f"{self.name}: {port.name} is {port.type}, not a tensor of numbers")
        self.fixed_batch = (*_sizes(self.inputs[0]), None)[0]
        if self.fixed_batch is not None and not 1 <= self.fixed_batch <= _MAX_FIXED_BATCH:
            raise UsageError(f"{self.name} must take a batch of any size, or of 1 to {_MAX_FIXED_BATCH:,}")

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            OnnxAgent,
            (self.name, self.data),
            {"_generator": self._generator, "masks_logits": self.masks_logits},
        )

    def met(self, suite: str) -> set[int] | None:
        return counted_positions(self.notes.met, suite)

    def check(self, rules: Rules, side: str | None = None) -> None:
        super().check(rules)
        check_side(self.name, self.notes.sides, side)

    def observation(self, rules: Rules) -> str:
        if self.afterstates is not None:
            check_rules(self.name, self.afterstates.rules, rules)
            return "flat"
        actions = (None, *_sizes(self.outputs[0]))[-1]
        return observation_with(self.name, _sizes(self.inputs[0])[1:], actions, rules)

    def _call(self, *arrays: Array) -> list[Array]:
        """A model that takes only one size of batch gets copies of a row to fill it."""
        count, parts = len(arrays[0]), []
        size = self.fixed_batch or count
        for first in range(0, count, size):
            rows = np.arange(first, first + size).clip(max=count - 1)
            feed = {p.name: a[rows].astype(_TYPES[p.type]) for p, a in zip(self.inputs, arrays, strict=False)}
            parts.append(self.session.run([port.name for port in self.outputs], feed))
        whole = [
            np.concatenate([np.atleast_1d(part) for part in column]) for column in zip(*parts, strict=True)
        ]
        return [column[:count] for column in whole] if self.fixed_batch else whole

    def run(self, observations: Array, masks: Masks) -> Any:
        logits, *values = self._call(observations, masks)
        if self.notes.q_values and logits.shape == masks.shape:
            values = [np.where(masks, logits, -np.inf).max(axis=1)]
        return logits, values[0] if values else None

    def _batch_scores(self, rules: Rules, games: Games) -> Scores:
        if self.afterstates is None:
            return super()._batch_scores(rules, games)
        critic = (lambda features: self._call(features)[1]) if len(self.outputs) == 2 else None
        reply = afterstate_scores(self.afterstates, lambda features: self._call(features)[0], critic, games)
        return checked_scores(self.name, reply, rules.masks(games))
