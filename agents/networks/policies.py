"""Our own policy files as evaluators. They play without PyTorch."""

import numpy as np

from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator, afterstates_for, require_rules
from marblegym.agents.networks.layers import ReluNetwork, layers_of
from marblegym.agents.networks.policy_file import Description, Policy, Weights
from marblegym.agents.networks.tasks import task_for
from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.registry import make_rules, simulator_for, stored_id
from marblegym.envs.core.rules import Rules


def playing_weights(policy: Policy) -> Weights:
    """KLENT's improved policy is linear in its last layer's outputs, so that layer can give it at once."""
    about, weights = policy
    if about.improvement is None:
        return weights
    alpha, beta = about.improvement.alpha, about.improvement.beta
    last = f"joint.{len(layers_of(weights, 'joint')) - 1}"
    folded = dict(weights)
    for name in weights.keys() & {f"{last}.weight", f"{last}.bias"}:
        actions = len(weights[name]) // 2
        logits, value, advantages = np.split(weights[name], [actions, actions + 1])
        if logits.shape == advantages.shape:  # or else the network refuses the weights
            folded[name] = np.concatenate([(advantages + beta * logits) / (alpha + beta), value])
    return folded


class MlpEvaluator(Evaluator):
    def __init__(self, name: str, rules: Rules, policy: Policy) -> None:
        self.name, self.rules, self.observation = name, rules, policy.description.observation
        inputs = rules.observation_high(self.observation).size
        joint = policy.description.network == "joint"  # its last output is the value
        self.bounded_values, weights = joint and policy.description.bounded_values, playing_weights(policy)
        if joint:
            self.actor = ReluNetwork(weights, "joint", inputs, rules.num_actions + 1)
        else:
            self.actor = ReluNetwork(weights, "actor", inputs, rules.num_actions)
        self.critic = None if joint else ReluNetwork(weights, "critic", inputs, 1)

    def check(self, rules: Rules) -> None:
        require_rules(self.name, self.rules, rules)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        observations, masks = rules.observe(games, self.observation)
        inputs = observations.reshape(len(games), -1)
        outputs = self.actor(inputs, masks)
        logits = np.ascontiguousarray(outputs[:, : rules.num_actions])
        values = outputs[:, -1] if self.critic is None else self.critic(inputs)[:, 0]
        return Scores(logits, np.tanh(values) if self.bounded_values else values)


def _reward_of(about: Description) -> str | None:
    """The env's option `reward` in training, if it has one."""
    simulator_type, preset = simulator_for(stored_id(about.env), about.env_options)
    option = simulator_type.accepted_options().get("reward")
    return None if option is None else str({**preset, **about.env_options}.get("reward", option.default))


def policy_evaluator(name: str, policy: Policy) -> Evaluator:
    about, weights = policy
    rules, has_critic = make_rules(about.game, about.rules), "critic.0.bias" in weights
    if about.network != "afterstate":
        evaluator: Evaluator = MlpEvaluator(name, rules, policy)
    else:
        afterstates = afterstates_for(rules, about.features, about.folds)
        critic = ReluNetwork(weights, "critic", afterstates.size, 1) if has_critic else None
        evaluator = AfterstateEvaluator(
            name, afterstates, ReluNetwork(weights, "scorer", afterstates.size, 1), critic
        )
    has_returns = has_critic or about.values_are_returns
    evaluator.task = task_for(about.env, rules, about.env_options)
    evaluator.sides, evaluator.met, evaluator.temperature = about.sides, about.met, about.temperature
    # Value learning fits the positions before and after each action, so it has met both sides'.
    evaluator.is_ours, evaluator.judges_both_sides = True, not has_returns or len(about.sides) == 2
    evaluator.policy, evaluator.discount, evaluator.stall_cost = policy, about.discount, about.stall_cost
    if has_returns and about.resolved_recipe:
        evaluator.reward, evaluator.gamma = _reward_of(about), about.gamma
    return evaluator
