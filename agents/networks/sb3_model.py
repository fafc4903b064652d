"""The Stable-Baselines3 format: a model, its policy or its zip as an evaluator.

SB3 has no common way to ask a policy for logits, nor a record of what a model learnt. So this file reads
what each algorithm keeps, and what our envs write on their observation space, which a model stores.
"""

import contextlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.save_util import load_from_zip_file

from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.agents.networks.afterstate_network import afterstates_for
from marblegym.agents.networks.agent import observation_that_fits
from marblegym.agents.networks.onnx_model import Graph, afterstate_graph
from marblegym.agents.networks.policy_file import read_policy
from marblegym.agents.networks.tasks import stored_task
from marblegym.agents.networks.torch_module import TorchEvaluator, evaluating, named_weights
from marblegym.envs.adapters.spaces import RESCALED, REWARD, SELF_PLAY, TASK
from marblegym.envs.core.arrays import Actions, Array, GameArray, Masks
from marblegym.envs.core.registry import make_rules
from marblegym.envs.core.rules import Rules
from marblegym.envs.ids import id_for, rules_of
from marblegym.envs.support.errors import UsageError

_Q_TEMPERATURE = 0.1  # returns span 1 or 2, so at a temperature of 1 every action would look alike
_BFLOAT16_CLOSE_CALL = 1e-2
_SB3_PACKAGES = ("stable_baselines3", "sb3_contrib")


class Sb3Evaluator(TorchEvaluator):
    """Plays what `predict` gives. For a model that learnt without masks, that may be illegal."""

    plays_by_logits = False
    judges_both_sides = False  # a learner sees only the positions in which it acts

    def __init__(self, model: Any, name: str | None = None, task: TrainingTask | None = None) -> None:
        """`model` may be a policy alone. `task` is for a model whose space does not hold one."""
        self.name = name or type(model).__name__
        policy: Any = getattr(model, "policy", model)
        if hasattr(policy, "lstm_actor"):
            raise UsageError(
                f"{self.name} is recurrent, and an agent is asked about positions without their history. "
                "An observation holds the whole position, so train a policy without memory"
            )
        if not isinstance(policy.action_space, spaces.Discrete):
            raise UsageError(f"{self.name} has the actions {policy.action_space}, and ours are Discrete")

        self.module = policy
        self.takes_masks = "action_masks" in inspect.signature(policy.predict).parameters
        self.masked = self.takes_masks
        self.gives_q_values = hasattr(policy, "q_net") or hasattr(policy, "quantile_net")
        if self.gives_q_values:
            self.temperature = _Q_TEMPERATURE
        if any(getattr(part, "mixed_precision", False) for part in policy.modules()):
            self.close_call = _BFLOAT16_CLOSE_CALL
        self.scales = _scales_of(self.name, model, policy)
        self.met = getattr(model, "met", None)

        self_play = getattr(policy.observation_space, SELF_PLAY, None)
        may_have_rescaled_rewards = getattr(model, "_last_original_obs", None) is not None  # by VecNormalize
        if self_play:
            self.judges_both_sides = True
            self.discount = self_play["discount"]
            self.stall_cost = self_play["stall_cost"]
        elif not may_have_rescaled_rewards:
            self.reward = getattr(policy.observation_space, REWARD, None)
            self.gamma = getattr(model, "gamma", 1.0)

        self.task = _task_of_space(policy.observation_space) or task
        if self.task is None and not self.scales:
            last_observations = np.asarray(getattr(model, "_last_obs", None))
            self.task = self._earlier_task(last_observations)

    def _earlier_task(self, last_observations: Array) -> TrainingTask | None:
        """An earlier release wrote no task on the space, but a model's last observations show its side."""
        are_flat = last_observations.ndim == 2
        rules = getattr(getattr(self.module, "afterstates", None), "rules", None)
        seat = {}
        with contextlib.suppress(UsageError):  # several games fit, or the game's observations are not decoded
            if rules is None and are_flat:
                fitting = self.task_that_fits()
                rules = None if fitting is None else rules_of(fitting.env, fitting.options)
            if rules is not None and are_flat and len(rules.players) > 1:
                games = afterstates_for(rules).decode(last_observations)
                sides = set(rules.to_act(games))
                if len(sides) == 1:
                    seat = {"side": rules.players[sides.pop()]}
        if rules is None:
            return None
        return TrainingTask(id_for(rules.name, {**rules.settings, **seat}), dict(rules.settings))

    def observation(self, rules: Rules) -> str:
        shape = self.module.observation_space.shape
        return observation_that_fits(self.name, shape, int(self.module.action_space.n), rules)

    def _rescaled(self, observations: Array) -> Array:
        if self.scales is None:
            return observations
        rescaled: Array = self.scales.rescale(observations).astype(np.float32)
        return rescaled

    def _mask_argument(self, masks: Masks) -> dict[str, Masks]:
        return {"action_masks": masks} if self.takes_masks else {}

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if self.scales is not None:
            observations = self.scales.rescale(observations, lambda array: torch.tensor(array).float())
        return _outputs(self.module, observations)

    def run(self, observations: Array, masks: Masks) -> Any:
        with evaluating(self.module):
            inputs, _ = self.module.obs_to_tensor(self._rescaled(observations))
            outputs = _outputs(self.module, inputs, **self._mask_argument(masks))
        return outputs[:2] if len(outputs) > 1 else outputs[0]

    def best_actions(self, rules: Rules, games: GameArray, logits: Array) -> Actions:
        """A user's own policy may predict otherwise than by its logits."""
        observations, masks = rules.observe(games, self.observation(rules))
        with evaluating(self.module):
            predicted, _ = self.module.predict(
                self._rescaled(observations), deterministic=True, **self._mask_argument(masks)
            )
        is_legal = masks[np.arange(len(games)), predicted]
        stands = is_legal | (not self.masked)
        actions: Array = np.where(stands, predicted, logits.argmax(axis=1))
        return actions

    def to_onnx(self, rules: Rules) -> Graph:
        afterstates = getattr(self.module, "afterstates", None)
        if afterstates is None:
            return super().to_onnx(rules)
        # An afterstate policy calls the rules, which cannot be traced. Only its layers go into the graph.
        tensors = named_weights(self.module.stored_layers())
        weights = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        model, notes = afterstate_graph(afterstates, weights)
        return Graph(model, notes | {"temperature": self.module.temperature})


def _outputs(policy: Any, inputs: torch.Tensor, **masks: Masks) -> tuple[torch.Tensor, ...]:
    """Logits or Q-values, and values if the policy has them."""
    if hasattr(policy, "q_net"):  # DQN
        return (policy.q_net(inputs),)
    if hasattr(policy, "quantile_net"):  # QR-DQN
        return (policy.quantile_net(inputs).mean(dim=1),)
    if hasattr(policy, "logits_and_values"):  # ours, in which one network gives both
        return tuple(policy.logits_and_values(inputs))
    if hasattr(policy, "get_distribution"):  # an actor and a critic
        logits = policy.get_distribution(inputs, **masks).distribution.logits
        return logits, policy.predict_values(inputs)
    features = policy.extract_features(inputs, policy.features_extractor)  # ARS
    return (policy.action_net(features),)


def _task_of_space(space: Any) -> TrainingTask | None:
    task = getattr(space, TASK, None)
    if not task:
        return None
    return TrainingTask(id_for(task["game"], task["options"]), task["options"])


# Models that learnt under `VecNormalize`


class _Scales(NamedTuple):
    """What `VecNormalize` does to observations, without the env that it wraps."""

    statistics: RunningMeanStd  # goes on changing while the model learns
    epsilon: float
    limit: float

    def rescale(self, observations: Any, convert: Callable[[Array], Any] = np.asarray) -> Any:
        """`convert` makes an array into whatever the observations are."""
        mean = convert(self.statistics.mean)
        deviation = convert(np.sqrt(self.statistics.var + self.epsilon))
        return ((observations - mean) / deviation).clip(-self.limit, self.limit)


def _scales_of(name: str, model: Any, policy: Any) -> _Scales | None:
    """Those of its `VecNormalize`. A model that learnt from rescaled observations cannot play without."""
    wrapper = getattr(model, "_vec_normalize_env", None)
    if wrapper is not None and wrapper.norm_obs:
        # A fresh wrapper around a trained model does not hold the scales that the model learnt under.
        has_statistics = wrapper.obs_rms.count >= 1
        if has_statistics or not model.num_timesteps:
            return _Scales(wrapper.obs_rms, wrapper.epsilon, wrapper.clip_obs)
    if _learnt_rescaled(model, policy, wrapper):
        raise UsageError(
            f"{name} learnt from rescaled observations, as under VecNormalize, and does not hold the scales. "
            "In Python, load the model with env=VecNormalize.load(FILE, env), and evaluate or export that"
        )
    return None


def _learnt_rescaled(model: Any, policy: Any, wrapper: Any) -> bool:
    """By the best evidence that there is."""
    last_observations = getattr(model, "_last_obs", None)
    if isinstance(last_observations, np.ndarray):  # our own are whole numbers, and never negative
        return bool((last_observations % 1).any() or (last_observations < 0).any())
    if wrapper is not None:
        return bool(wrapper.norm_obs)
    had_wrapper = getattr(model, "_last_original_obs", None) is not None
    if had_wrapper or model is policy:  # for a native env, the space tells
        return bool(getattr(policy.observation_space, RESCALED, had_wrapper))
    return False


# Zips. Reading one unpickles it, so the user must trust it.


def _rebuild_policy(path: Path) -> tuple[Any, dict[str, Any]]:
    """The policy, and the model's attributes.

    A zip does not name its algorithm, whose `load` would also reseed NumPy.
    """
    attributes, weights, _ = load_from_zip_file(path, device="cpu")
    if not attributes or "policy_class" not in attributes or "policy" not in weights:
        raise ValueError("it holds no policy")
    policy_class = attributes["policy_class"]
    arguments = [attributes["observation_space"], attributes["action_space"]]
    sb3_class = next(base for base in policy_class.__mro__ if base.__module__.startswith(_SB3_PACKAGES))
    if "lr_schedule" in inspect.signature(sb3_class).parameters:
        arguments.append(lambda progress: 1e-3)  # any will do, since it never learns

    keywords = dict(attributes.get("policy_kwargs") or {})
    keywords.pop("device", None)
    if issubclass(policy_class, ActorCriticPolicy):
        keywords.setdefault("use_sde", attributes.get("use_sde", False))
    with torch.random.fork_rng(devices=[]):  # drawing the first weights must not advance the user's generator
        policy = policy_class(*arguments, **keywords)
    policy.load_state_dict(weights["policy"])
    policy.set_training_mode(False)
    return policy, attributes


def _task_of_run(folder: Path) -> TrainingTask:
    """For a run's zip, from a release that wrote no task on the space."""
    description = read_policy(folder).description
    rules = make_rules(description.game, description.rules)
    options = stored_task(description.env, rules, description.env_options).options
    if len(description.sides) == 1:
        options["side"] = description.sides[0]
    return TrainingTask(id_for(description.game, options), options)


def read_zip(path: Path) -> Evaluator:
    policy, attributes = _rebuild_policy(path)
    task = _task_of_space(policy.observation_space)
    if task is None and path.name == "model.zip" and path.with_name("policy.json").exists():
        task = _task_of_run(path.parent)
    model = SimpleNamespace(  # all that `Sb3Evaluator` reads of a model
        policy=policy,
        gamma=attributes.get("gamma", 1.0),
        met=attributes.get("met"),
        _last_obs=attributes.get("_last_obs"),
        _last_original_obs=attributes.get("_last_original_obs"),
    )
    return Sb3Evaluator(model, str(path), task)
