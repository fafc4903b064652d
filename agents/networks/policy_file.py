"""A trained policy on disk: `policy.safetensors` and `policy.json`. Neither can run code."""

import hashlib
import logging
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from marblegym.envs.core.arrays import Array
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_json, read_text, readable_version, write_file

FORMAT_VERSION = 4
LATEST_FOLDER = "latest"  # in a run that has not finished: the policy of its last checkpoint
MODULE_FILE = "model.onnx"  # beside the policy of a user's own module, whose code it stands in for
MAX_WEIGHT_BYTES = 500_000_000
Weights = dict[str, Array]


class Improvement(BaseModel):
    """KLENT plays by (Q + beta * logit) / (alpha + beta)."""

    alpha: NonNegativeFloat
    beta: PositiveFloat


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
    bounded_values: bool = True  # whether those of a joint network pass through a tanh
    values_are_returns: bool = False  # of the env's rewards, as a critic's always are
    improvement: Improvement | None = None  # if a joint network's last outputs are the actions' advantages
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


def policy_folder(path: Path) -> Path:
    """From a run's folder or a policy's file, to where that policy is."""
    folder = path if path.is_dir() else path.parent
    if (folder / "policy.json").is_file() or not (folder / LATEST_FOLDER / "policy.json").is_file():
        return folder
    logging.getLogger("marblegym").warning("%s has not finished, so this is its last checkpoint", folder)
    return folder / LATEST_FOLDER


def read_policy(folder: Path) -> Policy:
    path, weights_path = folder / "policy.json", folder / "policy.safetensors"
    if not path.is_file():
        raise UsageError(f"{folder} holds no policy.json; it is not a run, or the run has no checkpoint yet")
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
    # A user's module may keep infinity in a buffer, as an attention mask does.
    is_sound = (lambda values: ~np.isnan(values)) if description.network == "module" else np.isfinite
    if not all(is_sound(values).all() for values in weights.values()):
        raise UsageError(f"{weights_path} holds weights that are NaN or infinite, so its training diverged")
    return Policy(description, weights)
