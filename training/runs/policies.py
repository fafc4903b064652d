"""Policies at the two ends of a run: the one that `init_from` names, and the one that the run has learnt."""

import importlib.metadata
import io
import tempfile
from pathlib import Path
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import Tensor, nn

from marblegym.agents.core.agent import Agent
from marblegym.agents.names import load_agent
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.networks.layers import layers_of
from marblegym.agents.networks.policy_file import (
    FORMAT_VERSION,
    MODULE_FILE,
    Description,
    Policy,
    policy_evaluator,
    policy_folder,
    read_policy,
    save_policy,
)
from marblegym.agents.networks.torch_module import named_weights
from marblegym.envs.core.registry import make_rules
from marblegym.envs.core.rules import difference
from marblegym.envs.support.errors import UsageError, require
from marblegym.envs.support.files import write_file
from marblegym.training.exports.export import export
from marblegym.training.runs.assembly import Training

# For each kind of network in a policy file, the prefix of its first layers.
_PREFIXES = {"mlp": "actor", "joint": "joint", "afterstate": "scorer"}


def _stored_layers(policy: Any) -> dict[str, list[nn.Linear]]:
    """By their prefixes in a policy file. Empty for a network that only its own code can play."""
    if not isinstance(getattr(policy, "features_extractor", None), FlattenExtractor):
        return {}
    if type(policy).__module__.startswith("marblegym."):
        layers: dict[str, list[nn.Linear]] = policy.stored_layers()
        return layers
    if type(policy) is not MaskableActorCriticPolicy or policy.activation_fn is not nn.ReLU:
        return {}
    towers = {
        "actor": [*policy.mlp_extractor.policy_net, policy.action_net],
        "critic": [*policy.mlp_extractor.value_net, policy.value_net],
    }
    return {name: [part for part in tower if isinstance(part, nn.Linear)] for name, tower in towers.items()}


def _kind(policy: Any) -> str:
    """As a policy file names it."""
    layers = _stored_layers(policy)
    return next((kind for kind, prefix in _PREFIXES.items() if prefix in layers), "module")


def module_prefix(policy: Any) -> str:
    """What the policy's `state_dict` puts before the names of a user's own module."""
    return "module." if getattr(policy, "module", None) is not None else ""


def _stored_tensors(policy: Any) -> dict[str, Tensor]:
    """By their names in a policy file."""
    layers = _stored_layers(policy)
    if layers:
        return named_weights(layers)
    return {name.removeprefix(module_prefix(policy)): tensor for name, tensor in policy.state_dict().items()}


def earlier_policy(name: str) -> Policy:
    shipped = name.lower().startswith("pretrained:")
    if not (shipped or Path(name).is_dir() or Path(name).name.startswith("policy.")):
        raise UsageError(f"init_from takes the folder of a run, or pretrained:NAME, and {name} is neither")
    if not shipped:
        return read_policy(policy_folder(Path(name)))
    agent = load_agent(name, imports=False)
    if not isinstance(agent, NetworkAgent):
        raise UsageError(f"init_from takes one policy, not {name}")
    policy: Policy = agent.network.policy
    return policy


def shape_of(policy: Policy) -> dict[str, Any]:
    """The keys of a recipe's `network` that the weights fix."""
    about = policy.description
    kind = "shared" if about.network == "joint" else about.network
    layers = layers_of(policy.weights, _PREFIXES.get(about.network, "scorer"))
    hidden_widths = [len(bias) for _, bias in layers[:-1]]
    return {"kind": kind, "features": about.features, "layers": hidden_widths}


def _require_same_network(name: str, policy: Policy, training: Training) -> None:
    about = policy.description
    games = training.games
    how = difference(make_rules(about.game, about.rules), games.rules, ())
    if how:
        raise UsageError(f"init_from: {name} was trained {how}")
    if about.network != _kind(training.model.policy):
        raise UsageError(f"init_from: {name} and this run have different networks")
    shape = {} if about.network == "module" else shape_of(policy)
    for key, value in shape.items():
        wanted = training.recipe.network.get(key, value)
        if wanted != value:
            raise UsageError(f"init_from: {name} has network.{key} {value}, not {wanted}")
    if about.observation != games.simulator.observation:
        raise UsageError(f"init_from: {name} has other observations than this env")


def load_first_weights(training: Training) -> None:
    """Only the weights carry over from `init_from`, with the count of the suites' positions that they met."""
    name = training.recipe.init_from
    if name is None:
        return
    policy = earlier_policy(name)
    _require_same_network(name, policy, training)
    about, weights = policy
    tensors = _stored_tensors(training.model.policy)
    for key in sorted(tensors.keys() ^ weights.keys()):
        if not (about.network == "afterstate" and key.startswith("critic.")):  # which only PPO has
            where = "lacks" if key in tensors else "has"
            raise UsageError(f"init_from: {name} {where} the weights {key!r}, unlike this run's network")
    for key in tensors.keys() & weights.keys():
        if weights[key].shape != tensors[key].shape:
            raise UsageError(
                f"init_from: {key!r} has the shape {weights[key].shape} in {name}, and "
                f"{tuple(tensors[key].shape)} here; these are different networks"
            )
        tensors[key].data.copy_(torch.tensor(weights[key]))
    training.games.suites.inherit(about.met)


def _learnt_policy(training: Training) -> Policy:
    recipe = training.recipe
    model = training.model
    games = training.games
    policy: Any = model.policy
    about = {
        "version": FORMAT_VERSION,
        "network": _kind(policy),
        "env": recipe.base()[0],
        "game": games.rules.name,
        "rules": games.rules.settings,
        "sides": training.sides,
        "observation": games.simulator.observation,
        "recipe": recipe.name,
        "resolved_recipe": recipe.as_table(),
        "met": games.suites.met,
        "seed": recipe.seed,
        "steps": model.num_timesteps,
        "marblegym": importlib.metadata.version("marblegym"),
        **(policy.stored_settings() if hasattr(policy, "stored_settings") else {}),
    }
    weights = {
        name: tensor.detach().float().cpu().numpy().copy() for name, tensor in _stored_tensors(policy).items()
    }
    return Policy(Description.model_validate(about), weights)


def current_agent(training: Training) -> Agent:
    """As its folder will play."""
    if _kind(training.model.policy) == "module":
        return load_agent(training.model)
    return NetworkAgent(policy_evaluator(training.recipe.name, _learnt_policy(training)))


def _as_onnx(training: Training) -> bytes:
    require("export", "a run with a network of your own")
    # Checkpoints fall at any time, so writing one must not change the run's random numbers.
    with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
        path = Path(folder, MODULE_FILE)
        export(training.model, path)
        return path.read_bytes()


def require_publishable(training: Training) -> None:
    """Before training, and not after it."""
    if _kind(training.model.policy) == "module":
        try:
            _as_onnx(training)
        except UsageError as error:
            raise UsageError(
                f"a run saves your own network as ONNX, to play without your code: {error}"
            ) from error


def publish(training: Training, folder: Path, with_zip: bool = False) -> None:
    """The weights go first, so that they are kept if an export fails."""
    policy = _learnt_policy(training)
    (folder / MODULE_FILE).unlink(missing_ok=True)
    save_policy(folder, policy)
    if with_zip:
        archive = io.BytesIO()
        training.model.save(archive)
        write_file(folder / "model.zip", archive.getvalue(), replace=True)
    if policy.description.network == "module":
        write_file(folder / MODULE_FILE, _as_onnx(training), replace=True)
