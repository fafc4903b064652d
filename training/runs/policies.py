"""Policies at the two ends of a run: the one that `init_from` names, and the one that the run has learnt."""

import importlib.metadata
from pathlib import Path
from typing import Any

from marblegym.agents.names import load_actor
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.networks.layers import layers_of
from marblegym.agents.networks.policy_file import FORMAT_VERSION, Description, Policy, Weights, read_policy
from marblegym.envs.core.rules import difference
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import make_rules
from marblegym.training.learners.base import Learner
from marblegym.training.runs.recipes import Recipe
from marblegym.training.tasks.task import Task


def earlier_policy(name: str) -> Policy:
    shipped = name.lower().startswith("pretrained:")
    if not (shipped or Path(name).is_dir() or Path(name).name.startswith("policy.")):
        raise UsageError(
            f"init_from takes the folder of a finished run, or pretrained:NAME, and {name} is neither"
        )
    if not shipped:
        return read_policy(Path(name) if Path(name).is_dir() else Path(name).parent)
    agent = load_actor(name, imports=False)
    if not isinstance(agent, NetworkAgent):
        raise UsageError(f"init_from takes one policy, not {name}")
    policy: Policy = agent.network.policy
    return policy


def shape_of(policy: Policy) -> dict[str, Any]:
    """The keys of a recipe's `network` that the weights fix."""
    about = policy.description
    kind, prefix = {"mlp": ("mlp", "actor"), "joint": ("mlp", "joint")}.get(
        about.network, (about.network, "scorer")
    )
    layers = [len(bias) for _, bias in layers_of(policy.weights, prefix)[:-1]]
    return {"kind": kind, "features": about.features, "layers": layers}


def first_weights(recipe: Recipe, task: Task) -> Weights:
    """Only the weights carry over, with the count of the suites' positions that they have met."""
    if (name := recipe.run.init_from) is None:
        return {}
    about, weights = policy = earlier_policy(name)
    if how := difference(make_rules(about.game, about.rules), task.rules, ()):
        raise UsageError(f"init_from: {name} was trained {how}")
    for key, value in shape_of(policy).items():
        if getattr(recipe.network, key, value) != value and (key == "kind" or about.network != "module"):
            raise UsageError(
                f"init_from: {name} has network.{key} {value}, not {getattr(recipe.network, key)}"
            )
    if (about.network in ("joint", "module")) != (recipe.learner.learns_from == "search"):
        raise UsageError(
            f"init_from: alphazero and the other algorithms have different networks, so {name} does not fit"
        )
    if about.observation != task.simulator.observation:
        raise UsageError(f"init_from: {name} has other observations than this env")
    task.watch.add(about.met)
    return weights


def learnt_policy(recipe: Recipe, learner: Learner) -> Policy:
    task = learner.task
    description = Description.model_validate(
        {
            "version": FORMAT_VERSION,
            "network": recipe.network.kind,
            "env": recipe.task.base().env_id,
            "game": task.rules.name,
            "rules": task.rules.settings,
            "sides": task.rules.players if len(task.simulator.controlled) == 2 else recipe.task.sides(),
            "observation": task.simulator.observation,
            "recipe": recipe.run.name,
            "resolved_recipe": recipe.as_table(),
            "met": task.watch.met,
            "seed": recipe.task.seed,
            "steps": learner.steps,
            "marblegym": importlib.metadata.version("marblegym"),
            **learner.description(),
        }
    )
    return Policy(
        description, {name: w.detach().cpu().numpy().copy() for name, w in learner.parameters().items()}
    )
