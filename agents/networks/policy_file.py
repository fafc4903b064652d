"""A trained policy on disk: `policy.safetensors` and `policy.json`. Neither can run code."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat

from marblegym.envs.core.arrays import Array
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_text, write_file
from marblegym.envs.support.stored_json import read_json, readable_version

FORMAT_VERSION = 3
MODULE_FILE = "model.onnx"  # beside the policy of a user's own module, whose code it stands in for
MAX_WEIGHT_BYTES = 500_000_000
Weights = dict[str, Array]


class Description(BaseModel):
    version: Annotated[int, readable_version(FORMAT_VERSION)]
    network: Literal["mlp", "afterstate", "joint", "module"]
    env: str
    game: str
    rules: dict[str, Any]
    sides: list[str]  # empty for solitaire
    observation: Literal["flat", "planes"] = "flat"
    temperature: PositiveFloat = 1.0  # divides the scores to give probabilities
    discount: Annotated[float, Field(ge=0, le=1)] = 1.0  # these two are for a search with it
    stall_cost: Annotated[float, Field(ge=0, le=1)] = 0.0
    features: str = "basic"  # of an afterstate network
    folds: bool = True  # whether it sees mirror images as one
    recipe: str = ""
    resolved_recipe: dict[str, Any] | None = None
    met: dict[str, list[NonNegativeInt]] | None = (
        None  # by suite, the positions that training met, if counted
    )
    seed: int = 0
    steps: int = 0
    marblegym: str = ""
    sha256: str = ""  # of the weights, which ties the two files together

    @property
    def env_options(self) -> dict[str, Any]:
        options = (self.resolved_recipe or {}).get("env_options")
        return options if isinstance(options, dict) else {}

    @property
    def gamma(self) -> float:
        learner = (self.resolved_recipe or {}).get("learner")
        gamma = learner.get("gamma") if isinstance(learner, dict) else None
        return float(gamma) if isinstance(gamma, int | float) and 0 <= gamma <= 1 else 1.0


class Policy(NamedTuple):
    description: Description
    weights: Weights


def save_policy(folder: Path, policy: Policy) -> None:
    description, weights = policy
    data = safetensors.numpy.save(weights)
    write_file(folder / "policy.safetensors", data, replace=True)
    signed = description.model_copy(update={"sha256": hashlib.sha256(data).hexdigest()})
    write_file(folder / "policy.json", signed.model_dump_json(indent=2) + "\n", replace=True)


def read_policy(folder: Path) -> Policy:
    path, weights_path = folder / "policy.json", folder / "policy.safetensors"
    if not path.is_file():
        raise UsageError(f"{folder} holds no policy.json; it is not a run, or the run has not finished")
    description = read_json(Description, read_text(path), str(path))
    if weights_path.stat().st_size > MAX_WEIGHT_BYTES:
        raise UsageError(f"{weights_path} is larger than the limit of {MAX_WEIGHT_BYTES:,} bytes")
    data = weights_path.read_bytes()
    if hashlib.sha256(data).hexdigest() != description.sha256:
        raise UsageError(f"{weights_path} is damaged, or does not belong to the policy.json beside it")
    try:
        weights = {name: values.astype(np.float32) for name, values in safetensors.numpy.load(data).items()}
    except safetensors.SafetensorError as error:
        raise UsageError(f"{weights_path} is not a safetensors file: {error}") from None
    if not all(np.isfinite(values).all() for values in weights.values()):
        raise UsageError(f"{weights_path} holds weights that are NaN or infinite, so its training diverged")
    return Policy(description, weights)
