"""Reading an ONNX file that may come from a stranger: it must hold all of its network, and only that."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt

from marblegym.agents.networks.policy_file import MAX_WEIGHT_BYTES
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.extras import require
from marblegym.envs.support.processes import agent_memory_limit
from marblegym.envs.support.stored_json import read_json, readable_version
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
