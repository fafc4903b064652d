"""From a recipe to an SB3 model, and from the model to a policy that needs no PyTorch."""

import contextlib
import importlib.metadata
from collections.abc import Iterator
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch.distributions import Distribution

from marblegym.agents.learned.policy_file import Description, Weights
from marblegym.envs.rules.base import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.training.runs.init_from import load_source, shape_of, weights_of
from marblegym.training.runs.recipes import Recipe
from marblegym.training.sb3.afterstate_policy import AfterstatePolicy
from marblegym.training.sb3.imitation import Imitation
from marblegym.training.sb3.muon import Muon
from marblegym.training.sb3.value_iteration import ValueIteration
from marblegym.training.tasks.base import Task

# With the settings of the recipe's `learner` that each takes, beside the sizes.
_ALGORITHMS: dict[str, tuple[Any, set[str]]] = {
    "ppo": (MaskablePPO, {"gamma", "gae_lambda", "ent_coef", "clip_range"}),
    "value_iteration": (ValueIteration, {"gamma", "gae_lambda", "easy_share", "exploration"}),
    "imitation": (Imitation, {"ranking", "easy_share", "exploration"}),
}


def check_device(name: str) -> None:
    try:
        if name != "auto":
            torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(f"the device {name!r} is not available: {str(error).splitlines()[0]}") from None


@contextlib.contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """Set the thread count, and skip the checks that PyTorch runs on every action distribution."""
    before = torch.get_num_threads(), Distribution._validate_args
    torch.set_num_threads(threads)
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        Distribution.set_default_validate_args(before[1])


def _policy_settings(recipe: Recipe, rules: Rules) -> dict[str, Any]:
    learner, network = recipe.learner, recipe.network
    bfloat16 = "auto" if network.precision == "auto" else network.precision == "bfloat16"
    optimizer = {"eps": 1e-5, "fused": True, "weight_decay": learner.weight_decay}
    settings = {"net_arch": network.layers, "activation_fn": torch.nn.ReLU}
    if learner.optimizer == "muon":
        settings |= {"optimizer_class": Muon, "optimizer_kwargs": optimizer | {"bfloat16": bfloat16}}
    else:
        adam = torch.optim.AdamW if learner.weight_decay else torch.optim.Adam
        settings |= {"optimizer_class": adam, "optimizer_kwargs": optimizer}
    if network.kind == "afterstate":
        settings |= {
            "game": rules.name,
            "rules": rules.settings,
            "features": network.features,
            "temperature": network.temperature,
            "own_critic": learner.algorithm == "ppo",
            "bfloat16": bfloat16,
        }
    return settings


def build_model(recipe: Recipe, env: VecEnv, task: Task) -> BaseAlgorithm:
    learner, (algorithm, own_keys) = recipe.learner, _ALGORITHMS[recipe.learner.algorithm]
    last_rate = learner.learning_rate if learner.final_learning_rate is None else learner.final_learning_rate
    model: BaseAlgorithm = algorithm(
        AfterstatePolicy if recipe.network.kind == "afterstate" else "MlpPolicy",
        env,
        learning_rate=LinearSchedule(learner.learning_rate, last_rate, 1.0),
        policy_kwargs=_policy_settings(recipe, task.simulator.rules),
        seed=recipe.seed,
        device=recipe.device,
        **learner.model_dump(include={"n_steps", "batch_size", "n_epochs", *own_keys}),
        **({} if algorithm is MaskablePPO else {"reserved": task.watch.reserved, **task.learner_settings()}),
    )
    return model


def _parameters(policy: Any) -> dict[str, torch.Tensor]:
    """By their names in a policy file."""
    if isinstance(policy, AfterstatePolicy):
        networks = {"scorer": [*policy.scorer.hidden, policy.scorer.head]}
        networks["critic"] = [*policy.scorer.hidden, policy.critic] if policy.critic else []
    else:
        networks = {"actor": [*policy.mlp_extractor.policy_net, policy.action_net]}
        networks["critic"] = [*policy.mlp_extractor.value_net, policy.value_net]
    return {
        f"{prefix}.{number}.{name}": tensor
        for prefix, modules in networks.items()
        for number, layer in enumerate(module for module in modules if isinstance(module, torch.nn.Linear))
        for name, tensor in layer.named_parameters()
    }


@torch.no_grad()
def start_from(model: BaseAlgorithm, task: Task, name: str) -> None:
    """Only the weights carry over, with the count of the suites' positions that they have met."""
    source, network = load_source(name), task.recipe.network
    if difference := source.rules.difference(task.simulator.rules, ()):
        raise UsageError(f"init_from: {name} was trained {difference}")
    for key, value in shape_of(source).items():
        if getattr(network, key) != value:
            raise UsageError(f"init_from: {name} has network.{key} {value}, not {getattr(network, key)}")
    weights = weights_of(source)
    for key, tensor in _parameters(model.policy).items():
        if key in weights:
            if (
                weights[key].shape != tensor.shape
                or source.description.observation != task.simulator.observation
            ):
                raise UsageError(f"init_from: {name} has other observations or actions than this env")
            tensor.copy_(torch.tensor(weights[key]))
    task.watch.add(source.description.met)


def export(model: BaseAlgorithm, task: Task) -> tuple[Description, Weights]:
    recipe, rules = task.recipe, task.simulator.rules
    policy: Any = model.policy
    description = Description.model_validate(
        {
            "network": recipe.network.kind,
            "env": recipe.base().env_id,
            "game": rules.name,
            "rules": rules.settings,
            "sides": task.sides,
            "observation": task.simulator.observation,
            "temperature": recipe.network.temperature,
            "features": recipe.network.features,
            "folds": not isinstance(policy, AfterstatePolicy) or policy.afterstates.folds,
            "recipe": recipe.name,
            "resolved_recipe": recipe.model_dump(mode="json", exclude_none=True),
            "met": task.watch.met,
            "seed": recipe.seed,
            "steps": model.num_timesteps,
            "marblegym": importlib.metadata.version("marblegym"),
        }
    )
    return description, {name: w.detach().cpu().numpy().copy() for name, w in _parameters(policy).items()}
