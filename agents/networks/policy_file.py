"""Our own format of a trained policy: `policy.safetensors` and `policy.json`. Neither can run code.

It plays without PyTorch. The description's `network` says which layers the weights hold:

- "mlp": an `actor` and a `critic`, each on the observation.
- "joint": one network, `joint`, whose last output is the value.
- "afterstate": a `scorer` of hand-made features, and perhaps a `critic`.
- "module": a user's own PyTorch module. It plays by the ONNX file beside it, so it has no evaluator here.
"""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator, afterstates_for
from marblegym.agents.networks.agent import MAX_WEIGHT_BYTES
from marblegym.agents.networks.layers import ReluNetwork, Weights, layers_of
from marblegym.agents.networks.onnx_model import Exportable, Graph, afterstate_graph, relu_graph
from marblegym.agents.networks.tasks import require_rules, stored_task
from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.registry import make_rules, simulator_for, stored_id
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import read_json, read_text, readable_version, write_file

FORMAT_VERSION = 4
LATEST_FOLDER = "latest"  # in a run that has not finished: the policy of its last checkpoint
MODULE_FILE = "model.onnx"  # beside the policy of a user's own module, whose code it stands in for


class Improvement(BaseModel):
    """KLENT plays by (Q + beta * logit) / (alpha + beta)."""

    alpha: NonNegativeFloat
    beta: PositiveFloat


class Description(BaseModel):
    """The content of `policy.json`."""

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
    met: dict[str, list[NonNegativeInt]] | None = None  # by suite, the positions that training met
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
        if isinstance(gamma, int | float) and 0 <= gamma <= 1:
            return float(gamma)
        return 1.0


class Policy(NamedTuple):
    description: Description
    weights: Weights


# Writing and reading


def save_policy(folder: Path, policy: Policy) -> None:
    description, weights = policy
    data = safetensors.numpy.save(weights)
    write_file(folder / "policy.safetensors", data, replace=True)
    signed = description.model_copy(update={"sha256": hashlib.sha256(data).hexdigest()})
    write_file(folder / "policy.json", signed.model_dump_json(indent=2) + "\n", replace=True)


def policy_folder(path: Path) -> Path:
    """From a run's folder or a policy's file, to where that policy is."""
    folder = path if path.is_dir() else path.parent
    latest = folder / LATEST_FOLDER
    if (folder / "policy.json").is_file() or not (latest / "policy.json").is_file():
        return folder
    logging.getLogger("marblegym").warning("%s has not finished, so this is its last checkpoint", folder)
    return latest


def read_policy(folder: Path) -> Policy:
    path = folder / "policy.json"
    if not path.is_file():
        raise UsageError(f"{folder} holds no policy.json; it is not a run, or the run has no checkpoint yet")
    description = read_json(Description, read_text(path), str(path))
    return Policy(description, _read_weights(folder / "policy.safetensors", description))


def _read_weights(path: Path, description: Description) -> Weights:
    if path.stat().st_size > MAX_WEIGHT_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_WEIGHT_BYTES:,} bytes")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != description.sha256:
        raise UsageError(f"{path} is damaged, or does not belong to the policy.json beside it")
    try:
        weights = {name: values.astype(np.float32) for name, values in safetensors.numpy.load(data).items()}
    except safetensors.SafetensorError as error:
        raise UsageError(f"{path} is not a safetensors file: {error}") from None

    may_be_infinite = description.network == "module"  # as the buffer of an attention mask is
    for values in weights.values():
        is_unsound = np.isnan(values) if may_be_infinite else ~np.isfinite(values)
        if is_unsound.any():
            raise UsageError(f"{path} holds weights that are NaN or infinite, so its training diverged")
    return weights


# One evaluator for each kind of network


class MlpEvaluator(Evaluator, Exportable):
    def __init__(self, name: str, rules: Rules, policy: Policy) -> None:
        self.name = name
        self.rules = rules
        self.observation = policy.description.observation
        inputs = rules.observation_high(self.observation).size
        self.actor = ReluNetwork(policy.weights, "actor", inputs, rules.num_actions)
        self.critic = ReluNetwork(policy.weights, "critic", inputs, 1)

    def check(self, rules: Rules) -> None:
        require_rules(self.name, self.rules, rules)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        observations, masks = rules.observe(games, self.observation)
        inputs = observations.reshape(len(games), -1)
        return Scores(self.actor(inputs, masks), self.critic(inputs)[:, 0])

    def to_onnx(self, rules: Rules) -> Graph:
        shape = rules.observation_high(self.observation).shape
        return Graph(relu_graph("observations", shape, self.actor.layers, self.critic.layers), {})


class JointEvaluator(Evaluator, Exportable):
    def __init__(self, name: str, rules: Rules, policy: Policy) -> None:
        self.name = name
        self.rules = rules
        self.observation = policy.description.observation
        self.bounded_values = policy.description.bounded_values
        inputs = rules.observation_high(self.observation).size
        self.joint = ReluNetwork(_with_improvement(policy), "joint", inputs, rules.num_actions + 1)

    def check(self, rules: Rules) -> None:
        require_rules(self.name, self.rules, rules)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        observations, masks = rules.observe(games, self.observation)
        outputs = self.joint(observations.reshape(len(games), -1), masks)
        logits = np.ascontiguousarray(outputs[:, :-1])
        values = outputs[:, -1]
        return Scores(logits, np.tanh(values) if self.bounded_values else values)

    def to_onnx(self, rules: Rules) -> Graph:
        hidden_layers = self.joint.layers[:-1]
        weight, bias = self.joint.layers[-1]
        model = relu_graph(
            "observations",
            rules.observation_high(self.observation).shape,
            logit_layers=[*hidden_layers, (weight[:, :-1], bias[:-1])],
            value_layers=[(weight[:, -1:], bias[-1:])],
            share_hidden_layers=True,
            bounded_values=self.bounded_values,
        )
        return Graph(model, {})


def _with_improvement(policy: Policy) -> Weights:
    """KLENT's improved policy is linear in the last layer's outputs, so that layer can give it at once."""
    description, weights = policy
    if description.improvement is None:
        return weights
    alpha, beta = description.improvement.alpha, description.improvement.beta
    last_layer = f"joint.{len(layers_of(weights, 'joint')) - 1}"
    improved = dict(weights)
    for name in weights.keys() & {f"{last_layer}.weight", f"{last_layer}.bias"}:
        actions = len(weights[name]) // 2
        logits, value, advantages = np.split(weights[name], [actions, actions + 1])
        if logits.shape == advantages.shape:  # or else `ReluNetwork` refuses the weights
            improved_logits = (advantages + beta * logits) / (alpha + beta)
            improved[name] = np.concatenate([improved_logits, value])
    return improved


class AfterstatePolicyEvaluator(AfterstateEvaluator, Exportable):
    def __init__(self, name: str, rules: Rules, policy: Policy) -> None:
        description, weights = policy
        afterstates = afterstates_for(rules, description.features, description.folds)
        critic = ReluNetwork(weights, "critic", afterstates.size, 1) if _has_critic(policy) else None
        scorer = ReluNetwork(weights, "scorer", afterstates.size, 1)
        super().__init__(name, afterstates, scorer, critic)

    def to_onnx(self, rules: Rules) -> Graph:
        return afterstate_graph(self.afterstates, self.policy.weights)


_EVALUATORS: dict[str, Callable[[str, Rules, Policy], Evaluator]] = {
    "mlp": MlpEvaluator,
    "joint": JointEvaluator,
    "afterstate": AfterstatePolicyEvaluator,
}


def policy_evaluator(name: str, policy: Policy) -> Evaluator:
    """The policy's network, with all that the description says about it."""
    description = policy.description
    rules = make_rules(description.game, description.rules)
    evaluator = _EVALUATORS[description.network](name, rules, policy)
    evaluator.policy = policy
    evaluator.trusted = True
    evaluator.task = stored_task(description.env, rules, description.env_options)
    evaluator.sides = description.sides
    evaluator.met = description.met
    evaluator.temperature = description.temperature
    evaluator.discount = description.discount
    evaluator.stall_cost = description.stall_cost

    # Values that are not returns were fitted before and after each action, so on both sides' positions.
    values_are_returns = _has_critic(policy) or description.values_are_returns
    evaluator.judges_both_sides = not values_are_returns or len(description.sides) == 2
    if values_are_returns and description.resolved_recipe:
        evaluator.reward = _reward_of(description)
        evaluator.gamma = description.gamma
    return evaluator


def _has_critic(policy: Policy) -> bool:
    return "critic.0.bias" in policy.weights


def _reward_of(description: Description) -> str | None:
    """The env's option `reward` in training, if the env has one."""
    simulator_type, preset = simulator_for(stored_id(description.env), description.env_options)
    option = simulator_type.accepted_options().get("reward")
    if option is None:
        return None
    options = {**preset, **description.env_options}
    return str(options.get("reward", option.default))
