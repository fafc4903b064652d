"""Each kind of network as an ONNX graph, with the inputs and outputs that `OnnxModel` reads."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from marblegym.agents.networks.layers import layers_of
from marblegym.agents.networks.policy_file import Weights
from marblegym.envs.core.arrays import Array
from marblegym.envs.support.errors import UsageError

OPSET, _IR_VERSION = 18, 9
_BATCH = "batch"


def relu_graph(
    source: str, shape: tuple[int, ...], policy: Weights, bounded_values: bool = False
) -> onnx.ModelProto:
    """From the weights of a policy file: a ReLU network from the input `source` to each output."""
    logits, values = layers_of(policy, "actor") or layers_of(policy, "scorer"), layers_of(policy, "critic")
    if joint := layers_of(policy, "joint"):  # the value is its last output, and shares the hidden layers
        weight, bias = joint[-1]
        logits, values = [*joint[:-1], (weight[:, :-1], bias[:-1])], [(weight[:, -1:], bias[-1:])]
    nodes, weights, outputs = [helper.make_node("Flatten", [source], ["flat"])], [], []
    for output, layers in {"logits": logits, "values": values}.items():
        squashed = bounded_values and output == "values"
        signal = f"logits.{len(joint) - 2}.relu" if joint and output == "values" else "flat"
        for number, layer in enumerate(layers):
            stem, last = f"{output}.{number}", number == len(layers) - 1
            names = [f"{stem}.weight", f"{stem}.bias"]
            weights += [numpy_helper.from_array(np.array(a), n) for a, n in zip(layer, names, strict=True)]
            nodes.append(
                helper.make_node("Gemm", [signal, *names], [output if last and not squashed else stem])
            )
            if squashed:
                nodes.append(helper.make_node("Tanh", [stem], [output]))
            if last:
                sizes: list[str | int] = [_BATCH, len(layer[1])]
                outputs.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, sizes))
            else:
                nodes.append(helper.make_node("Relu", [stem], [signal := f"{stem}.relu"]))
    inputs = [helper.make_tensor_value_info(source, onnx.TensorProto.FLOAT, [_BATCH, *shape])]
    return helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, weights),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="marblegym",
    )


@contextlib.contextmanager
def _for_tracing() -> Iterator[None]:
    """A distribution's checks branch on its data, which no graph can hold. And the exporter is chatty."""
    from torch.distributions import Distribution

    validated, silenced = Distribution._validate_args, logging.root.manager.disable
    Distribution.set_default_validate_args(False)
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        Distribution.set_default_validate_args(validated)
        logging.disable(silenced)


def traced_graph(agent: Any, example: Array) -> onnx.ModelProto:
    """Of a PyTorch evaluator, which stays as it is: a copy on the CPU is traced."""
    import copy

    import torch

    from marblegym.agents.networks.torch_module import evaluating

    # A module may keep its last outputs, which cannot be copied while they have gradients.
    with evaluating(agent.module):
        agent.forward(torch.as_tensor(example).to(next(agent.module.parameters(), torch.zeros(0))))
    twin = copy.deepcopy(agent)

    class Exported(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = twin.module.cpu().float()

        def forward(self, observations: torch.Tensor) -> Any:
            return twin.forward(observations)

    exported, inputs = Exported().eval(), (torch.as_tensor(example, dtype=torch.float32),)
    try:
        with _for_tracing(), evaluating(twin.module):
            program = torch.onnx.export(
                exported,
                inputs,
                input_names=["observations"],
                output_names=["logits", "values"][: len(exported(*inputs))],
                dynamic_shapes=({0: torch.export.Dim(_BATCH)},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except Exception as error:
        cause = error.__cause__ or error
        first_line = str(cause).strip().partition("\n")[0]
        raise UsageError(
            f"PyTorch cannot export {agent.name}: {type(cause).__name__}: {first_line}"
        ) from error
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the paths of the user's files
    return model
