"""A trained policy on disk: `policy.safetensors` and `policy.json`. Neither can run code."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, NonNegativeInt, PositiveFloat, ValidationError

from marblegym.envs.rules.arrays import Array
from marblegym.envs.rules.text import quote
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_text, write_file

FORMAT_VERSION = 2
MAX_WEIGHT_BYTES = 500_000_000
Weights = dict[str, Array]


class Description(BaseModel):
    version: int = FORMAT_VERSION
    network: Literal["mlp", "afterstate"]
    env: str
    game: str
    rules: dict[str, Any]
    sides: list[str]  # empty for solitaire
    observation: Literal["flat", "planes"] = "flat"
    temperature: PositiveFloat = 1.0  # divides the scores to give probabilities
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


def save_policy(folder: Path, description: Description, weights: Weights) -> None:
    data = safetensors.numpy.save(weights)
    write_file(folder / "policy.safetensors", data, replace=True)
    signed = description.model_copy(update={"sha256": hashlib.sha256(data).hexdigest()})
    write_file(folder / "policy.json", signed.model_dump_json(indent=2) + "\n", replace=True)


def read_policy(folder: Path) -> tuple[Description, Weights]:
    path, weights_path = folder / "policy.json", folder / "policy.safetensors"
    if not path.is_file():
        raise UsageError(f"{folder} holds no policy.json; it is not a run, or the run has not finished")
    text = read_text(path)
    try:
        fields = json.loads(text)
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to describe a policy") from None
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}") from None
    if isinstance(fields, dict) and fields.get("version") not in range(1, FORMAT_VERSION + 1):
        raise UsageError(
            f"{path} has format version {quote(fields.get('version'))}, and this marblegym reads "
            f"up to version {FORMAT_VERSION}"
        )
    try:
        description = Description.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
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
    return description, weights
