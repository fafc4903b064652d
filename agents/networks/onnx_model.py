"""The ONNX format: opening a file safely, playing it, and building a graph from a policy's layers.

A file may come from a stranger. So it is checked for whatever could read other files, and ONNX Runtime runs
it within a limit on memory. `export` stores what it knows about a network in the metadata, as `Notes`.
The libraries are an extra, and are imported where they are used.
"""

import contextlib
import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from marblegym.agents.core.afterstates import Afterstates
from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator, afterstates_for
from marblegym.agents.networks.agent import MAX_WEIGHT_BYTES, ObservationEvaluator, observation_that_fits
from marblegym.agents.networks.layers import Layer, Weights, layers_of
from marblegym.agents.networks.tasks import stored_task
from marblegym.envs.core.arrays import Array, Masks
from marblegym.envs.core.registry import make_rules, stored_id
from marblegym.envs.core.rules import Rules
from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError, WrongTypeError, require
from marblegym.envs.support.files import read_json, readable_version
from marblegym.envs.support.processes import agent_memory_limit
from marblegym.envs.support.text import quote

FORMAT_VERSION = 4  # of the notes
METADATA_KEY = "marblegym"
OPSET = 18
BATCH_AXIS = "batch"
# The notes that are attributes of an `Evaluator`, under the same names.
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

_IR_VERSION = 9
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")  # ONNX Runtime's own has operators that open files
_OPERATORS_THAT_OPEN_FILES = ("StringNormalizer",)  # those of the locale that it names
_LOG_ONLY_FATAL = 4
_MAX_FIXED_BATCH = 65_536
_TENSOR_TYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int8)": np.int8,
    "tensor(uint8)": np.uint8,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
}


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


# Opening a file


def _read_file(path: Path) -> bytes:
    if not path.is_file():
        raise UsageError(f"{path} is not a file")
    if path.stat().st_size > MAX_WEIGHT_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_WEIGHT_BYTES:,} bytes")
    return path.read_bytes()


def _all_parts(model: Any) -> Iterator[Any]:
    """Every protobuf message in a model, since tensors also hide in attributes, subgraphs and functions."""
    waiting = [model]
    while waiting:
        message = waiting.pop()
        yield message
        for field in message.DESCRIPTOR.fields:
            if field.message_type is None:
                continue
            value = getattr(message, field.name)
            is_list = not hasattr(value, "DESCRIPTOR")
            if is_list:
                waiting.extend(value)
            elif message.HasField(field.name):
                waiting.append(value)


def _refuse_file_access(name: str, model: Any) -> None:
    import onnx

    for part in _all_parts(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise UsageError(
                f"{name} keeps weights in another file, and a model may not read other files; export it as "
                "one file (in PyTorch, with external_data=False)"
            )
        if not isinstance(part, onnx.NodeProto):
            continue
        if part.domain not in _STANDARD_DOMAINS or part.op_type in _OPERATORS_THAT_OPEN_FILES:
            operator = quote(f"{part.domain}.{part.op_type}".lstrip("."))
            raise UsageError(
                f"{name} uses the operator {operator}; only standard ones that read no files are allowed"
            )


def _checked_model(name: str, data: bytes) -> tuple[bytes, Notes]:
    """The model with nothing left in it but what was checked, and its notes."""
    import onnx

    try:
        model = onnx.ModelProto.FromString(data)
    except Exception:  # which kind depends on the implementation of protobuf
        model = onnx.ModelProto()
    if not model.graph.output:
        raise UsageError(f"{name} is not an ONNX model, or is damaged")
    _refuse_file_access(name, model)
    text = next((entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), "{}")
    notes = read_json(Notes, text, f"the metadata of {name}")

    # ONNX Runtime can take settings from the metadata, and may know fields that the check above does not.
    model.ClearField("metadata_props")
    model.DiscardUnknownFields()
    return model.SerializeToString(), notes


@functools.cache
def _limit_memory() -> None:
    """The tensors of all our sessions come from one arena, which refuses to grow past the limit."""
    import onnxruntime

    arena = onnxruntime.OrtArenaCfg({"max_mem": agent_memory_limit()})
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    with contextlib.suppress(RuntimeError):  # the user has registered an arena of their own
        onnxruntime.create_and_register_allocator(device, arena)


def _start_session(name: str, checked_model: bytes) -> Any:
    """ONNX Runtime is given the checked bytes, and never a path."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _LOG_ONLY_FATAL
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.add_session_config_entry("session.use_env_allocators", "1")
    onnxruntime.disable_telemetry_events()
    _limit_memory()
    try:
        return onnxruntime.InferenceSession(
            checked_model,
            options,
            providers=["CPUExecutionProvider"],
            enable_fallback=False,
            disabled_optimizers=["ConstantFolding"],  # it computes outside the arena
        )
    except Exception as error:
        raise UsageError(f"ONNX Runtime cannot load {name}: {error}") from None


# Playing it


def _sizes(port: Any) -> tuple[int | None, ...]:
    """The shape of an input or an output, with None for each size that is free."""
    return tuple(size if isinstance(size, int) else None for size in port.shape)


class OnnxModel:
    """A running graph. Inputs: `observations`, and perhaps `masks`. Outputs: `logits`, perhaps `values`."""

    def __init__(self, name: str, data: bytes) -> None:
        require("onnx", "an ONNX model")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        self.name = name
        self.data = data
        checked_model, self.notes = _checked_model(name, data)
        self._session = _start_session(name, checked_model)
        self.inputs = self._in_order(self._session.get_inputs(), "inputs", "observations", "masks")
        self.outputs = self._in_order(self._session.get_outputs(), "outputs", "logits", "values")

        input_sizes = _sizes(self.inputs[0])
        self._fixed_batch = input_sizes[0] if input_sizes else None
        if self._fixed_batch is not None and not 1 <= self._fixed_batch <= _MAX_FIXED_BATCH:
            raise UsageError(f"{name} must take a batch of any size, or of 1 to {_MAX_FIXED_BATCH:,}")

    def _in_order(self, ports: list[Any], kind: str, first: str, second: str) -> list[Any]:
        """Inputs or outputs by their names if they have ours, and otherwise as the file lists them."""
        if len(ports) not in (1, 2):
            raise UsageError(
                f"{self.name} must have one or two {kind}: {first}, and perhaps {second}. It has {len(ports)}"
            )
        for port in ports:
            if port.type not in _TENSOR_TYPES:
                raise UsageError(f"{self.name}: {port.name} is {port.type}, not a tensor of numbers")
        is_reversed = ports[0].name == second or ports[-1].name == first
        return ports[::-1] if is_reversed else ports

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxModel, (self.name, self.data)

    def __call__(self, *arrays: Array) -> list[Array]:
        """The outputs. An array for which the graph has no input is left out."""
        count = len(arrays[0])
        batch_size = self._fixed_batch or count
        output_names = [port.name for port in self.outputs]
        batches = []
        for first in range(0, count, batch_size):
            # Copies of the last row fill a batch of fixed size.
            rows = np.arange(first, first + batch_size).clip(max=count - 1)
            feed = {
                port.name: array[rows].astype(_TENSOR_TYPES[port.type])
                for port, array in zip(self.inputs, arrays, strict=False)
            }
            batches.append(self._session.run(output_names, feed))

        outputs = []
        for parts in zip(*batches, strict=True):
            output = np.concatenate([np.atleast_1d(part) for part in parts])
            outputs.append(output[:count] if self._fixed_batch else output)
        return outputs

    def output(self, number: int, features: Array) -> Array:
        return self(features)[number]


class OnnxEvaluator(ObservationEvaluator):
    def __init__(self, model: OnnxModel) -> None:
        self.name = model.name
        self.model = model
        self.gives_q_values = model.notes.q_values

    def observation(self, rules: Rules) -> str:
        observation_shape = _sizes(self.model.inputs[0])[1:]
        logit_sizes = _sizes(self.model.outputs[0])
        actions = logit_sizes[-1] if logit_sizes else None
        return observation_that_fits(self.name, observation_shape, actions, rules)

    def run(self, observations: Array, masks: Masks) -> Any:
        outputs = self.model(observations, masks)
        return outputs if len(outputs) == 2 else outputs[0]


def onnx_evaluator(model: OnnxModel) -> Evaluator:
    """The model's network, with all that the notes say about it."""
    notes = model.notes
    evaluator: Evaluator = OnnxEvaluator(model)
    if notes.env is not None:
        try:
            rules = rules_of(stored_id(notes.env))
            if notes.rules:
                rules = make_rules(rules.name, notes.rules)
            if notes.features is not None:
                afterstates = afterstates_for(rules, notes.features, notes.folds)
                heads = [functools.partial(model.output, number) for number in range(len(model.outputs))]
                evaluator = AfterstateEvaluator(model.name, afterstates, *heads)
            starts = {} if notes.marbles is None else {"marbles": notes.marbles}
            evaluator.task = stored_task(notes.env, rules, starts)
        except (UsageError, WrongTypeError) as error:
            raise UsageError(f"{model.name}: in its metadata, {error}") from None
    return evaluator.changed(**notes.model_dump(include=set(EVALUATOR_NOTES)))


def read_onnx(name: str, path: Path) -> Evaluator:
    return onnx_evaluator(OnnxModel(name, _read_file(path)))


# Building a graph


class Graph(NamedTuple):
    model: Any  # an `onnx.ModelProto`, with the inputs and outputs that `OnnxModel` reads
    notes: dict[str, Any]  # the `Notes` that only this format knows


class Exportable(ABC):
    """The second base of an `Evaluator` that `export` takes."""

    @abstractmethod
    def to_onnx(self, rules: Rules) -> Graph:
        """The network as it plays under these rules."""


def relu_graph(
    input_name: str,
    shape: tuple[int, ...],
    logit_layers: list[Layer],
    value_layers: list[Layer],
    share_hidden_layers: bool = False,
    bounded_values: bool = False,
) -> Any:
    """Linear layers with a ReLU between them, from one input to `logits`, and perhaps to `values`.

    With `share_hidden_layers`, the value layers take what the last layer of the logits takes. With
    `bounded_values`, they end in a tanh.
    """
    from onnx import TensorProto, helper, numpy_helper

    nodes = [helper.make_node("Flatten", [input_name], ["flat"])]
    weights = []
    outputs = []

    def add_linear(layer: Layer, layer_name: str, source: str, result: str) -> None:
        weight, bias = layer
        weight_name, bias_name = f"{layer_name}.weight", f"{layer_name}.bias"
        weights.append(numpy_helper.from_array(np.array(weight), weight_name))
        weights.append(numpy_helper.from_array(np.array(bias), bias_name))
        nodes.append(helper.make_node("Gemm", [source, weight_name, bias_name], [result]))

    def add_output(output: str, layers: list[Layer], source: str, ends_in_tanh: bool) -> str:
        """Returns the name of what its last layer takes."""
        for number, layer in enumerate(layers[:-1]):
            layer_name = f"{output}.{number}"
            add_linear(layer, layer_name, source, result=layer_name)
            source = f"{layer_name}.relu"
            nodes.append(helper.make_node("Relu", [layer_name], [source]))

        last_name = f"{output}.{len(layers) - 1}"
        if ends_in_tanh:
            add_linear(layers[-1], last_name, source, result=last_name)
            nodes.append(helper.make_node("Tanh", [last_name], [output]))
        else:
            add_linear(layers[-1], last_name, source, result=output)
        _, last_bias = layers[-1]
        outputs.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, [BATCH_AXIS, len(last_bias)]))
        return source

    last_hidden = add_output("logits", logit_layers, "flat", ends_in_tanh=False)
    if value_layers:
        add_output("values", value_layers, last_hidden if share_hidden_layers else "flat", bounded_values)

    inputs = [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, [BATCH_AXIS, *shape])]
    return helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, weights),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="marblegym",
    )


def afterstate_graph(afterstates: Afterstates, weights: Weights) -> Graph:
    """Of an afterstate network. Its input is the features, which marblegym works out when it plays."""
    scorer, critic = layers_of(weights, "scorer"), layers_of(weights, "critic")
    model = relu_graph("features", (afterstates.size,), scorer, critic)
    return Graph(model, {"features": afterstates.feature_set, "folds": afterstates.folds})
