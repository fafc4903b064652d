"""An ONNX file, which may come from a stranger, as an evaluator."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator, afterstates_for
from marblegym.agents.networks.observations import ObservationEvaluator, observation_with
from marblegym.agents.networks.policy_file import MAX_WEIGHT_BYTES
from marblegym.agents.networks.tasks import task_for
from marblegym.envs.core.arrays import Array, Masks
from marblegym.envs.core.registry import make_rules, stored_id
from marblegym.envs.core.rules import Rules
from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError, WrongTypeError, require
from marblegym.envs.support.files import read_json, readable_version
from marblegym.envs.support.processes import agent_memory_limit
from marblegym.envs.support.text import quote

FORMAT_VERSION = 4
METADATA_KEY = "marblegym"
# Named as its attributes are.
EVALUATOR_NOTES = (
    "sides",
    "met",
    "temperature",
    "masked",
    "judges_both_sides",
    "discount",
    "stall_cost",
    "reward",
    "gamma",
)
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")  # ONNX Runtime's own has operators that open files
_OPENS_FILES = ("StringNormalizer",)  # those of the locale that it names


class Notes(BaseModel):
    """What `export` knew about a network. A file from elsewhere gets the defaults."""

    version: Annotated[int, readable_version(FORMAT_VERSION)] = FORMAT_VERSION
    env: str | None = None
    rules: dict[str, Any] = {}
    marbles: int | list[int] | None = None  # of the random starts that it learnt from
    masked: bool = True  # False if it learnt without masks, and plays its highest logit even if illegal
    sides: list[str] = []  # if there is one, it plays no other
    temperature: float = Field(1.0, ge=1e-6, le=1e6)
    q_values: bool = False  # the logits are Q-values, and a position is worth its best legal one
    judges_both_sides: bool = True
    features: str | None = None  # of an afterstate network, which takes them in place of observations
    discount: float = Field(1.0, ge=0, le=1)
    stall_cost: float = Field(0.0, ge=0, le=1)
    reward: str | None = None  # the env's option under which its values were learnt, if they are returns
    gamma: float = Field(1.0, ge=0, le=1)
    folds: bool = True
    met: dict[str, list[NonNegativeInt]] | None = None


def _messages(model: Any) -> Iterator[Any]:
    """Every part of a model, since tensors also hide in attributes, subgraphs and functions."""
    waiting = [model]
    while waiting:
        yield (message := waiting.pop())
        for field in message.DESCRIPTOR.fields:
            if field.message_type is None:
                continue
            value = getattr(message, field.name)
            if not hasattr(value, "DESCRIPTOR"):
                waiting += value
            elif message.HasField(field.name):
                waiting.append(value)


def _refuse_reaching_out(name: str, model: Any) -> None:
    import onnx

    for part in _messages(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise UsageError(
                f"{name} keeps weights in another file, and a model may not read other files; export it as "
                "one file (in PyTorch, with external_data=False)"
            )
        if isinstance(part, onnx.NodeProto) and (
            part.domain not in _STANDARD_DOMAINS or part.op_type in _OPENS_FILES
        ):
            operator = quote(f"{part.domain}.{part.op_type}".lstrip("."))
            raise UsageError(
                f"{name} uses the operator {operator}; only standard ones that read no files are allowed"
            )


def read_model(path: Path) -> bytes:
    if not path.is_file():
        raise UsageError(f"{path} is not a file")
    if path.stat().st_size > MAX_WEIGHT_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_WEIGHT_BYTES:,} bytes")
    return path.read_bytes()


@functools.cache
def _limit_memory() -> None:
    """The tensors of all our sessions come from one arena, which refuses to grow past the limit."""
    import onnxruntime

    arena = onnxruntime.OrtArenaCfg({"max_mem": agent_memory_limit()})
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    with contextlib.suppress(RuntimeError):  # the user has registered an arena of their own
        onnxruntime.create_and_register_allocator(device, arena)


def open_model(name: str, data: bytes) -> tuple[Any, Notes]:
    """An ONNX Runtime session, which is given the checked graph and never a path."""
    require("onnx", "an ONNX model")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnx
    import onnxruntime

    try:
        model = onnx.ModelProto.FromString(data)
    except Exception:  # which kind depends on the implementation of protobuf
        model = onnx.ModelProto()
    if not model.graph.output:
        raise UsageError(f"{name} is not an ONNX model, or is damaged")
    _refuse_reaching_out(name, model)
    text = next((entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), "{}")
    notes = read_json(Notes, text, f"the metadata of {name}")
    # ONNX Runtime can take settings from the metadata, and may know fields that the check above does not.
    model.ClearField("metadata_props")
    model.DiscardUnknownFields()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.add_session_config_entry("session.use_env_allocators", "1")
    onnxruntime.disable_telemetry_events()
    _limit_memory()
    try:
        providers = ["CPUExecutionProvider"]
        return onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers,
            enable_fallback=False,
            disabled_optimizers=["ConstantFolding"],  # it computes outside the arena
        ), notes
    except Exception as error:
        raise UsageError(f"ONNX Runtime cannot load {name}: {error}") from None


# An ONNX model as an evaluator, run by ONNX Runtime.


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
