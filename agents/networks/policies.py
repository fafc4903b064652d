"""Our own policy files as evaluators. They play without PyTorch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marblegym.agents.core.evaluator import Evaluator, Scores, TrainingTask
from marblegym.agents.networks.afterstate_network import AfterstateEvaluator, afterstates_for, require_rules
from marblegym.agents.networks.layers import ReluNetwork
from marblegym.agents.networks.policy_file import Policy
from marblegym.envs.core.arrays import Games
from marblegym.envs.core.registry import full_id, simulator_for
from marblegym.envs.core.rules import Rules
from marblegym.envs.text.positions import make_rules


class MlpEvaluator(Evaluator):
    def __init__(self, name: str, rules: Rules, policy: Policy) -> None:
        self.name, self.rules, self.observation = name, rules, policy.description.observation
        inputs = rules.observation_high(self.observation).size
        self.actor = ReluNetwork(policy.weights, "actor", inputs, rules.num_actions)
        self.critic = ReluNetwork(policy.weights, "critic", inputs, 1)

    def check(self, rules: Rules) -> None:
        require_rules(self.name, self.rules, rules)

    def _scores(self, rules: Rules, games: Games) -> Scores:
        observations, masks = rules.observe(games, self.observation)
        inputs = observations.reshape(len(games), -1)
        return Scores(np.where(masks, self.actor(inputs), np.float32(-np.inf)), self.critic(inputs)[:, 0])


def task_for(env_id: str, rules: Rules, options: Mapping[str, Any]) -> TrainingTask:
    """Of the options that a file gives, only those that set the task are taken: others can name code."""
    simulator_type, preset = simulator_for(env_id, options)
    return TrainingTask(full_id(env_id), simulator_type.task_options(rules, {**preset, **options}))


def policy_evaluator(name: str, policy: Policy) -> Evaluator:
    about, weights = policy
    rules, has_critic = make_rules(about.game, about.rules), "critic.0.bias" in weights
    if about.network == "mlp":
        evaluator: Evaluator = MlpEvaluator(name, rules, policy)
    else:
        afterstates = afterstates_for(rules, about.features, about.folds)
        critic = ReluNetwork(weights, "critic", afterstates.size, 1) if has_critic else None
        evaluator = AfterstateEvaluator(
            name, afterstates, ReluNetwork(weights, "scorer", afterstates.size, 1), critic
        )
    evaluator.task = task_for(about.env, rules, about.env_options)
    evaluator.sides, evaluator.met, evaluator.temperature = about.sides, about.met, about.temperature
    # Value learning fits the positions before and after each action, so it has met both sides'.
    evaluator.is_ours, evaluator.judges_both_sides = True, not has_critic or len(about.sides) == 2
    evaluator.policy = policy
    return evaluator
