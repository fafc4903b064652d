"""A Stable-Baselines3 model, policy or zip as an evaluator."""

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
from marblegym.agents.networks.observations import observation_with
from marblegym.agents.networks.policy_file import read_policy
from marblegym.agents.networks.tasks import task_of_rules, task_of_run, task_of_space
from marblegym.agents.networks.torch_module import TorchEvaluator, evaluating
from marblegym.envs.adapters.spaces import RESCALED, REWARD, SELF_PLAY
from marblegym.envs.core.arrays import Actions, Array, GameArray, Masks
from marblegym.envs.core.rules import Rules
from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError

_Q_TEMPERATURE = 0.1  # returns span 1 or 2, so at a temperature of 1 every action would look alike
_BFLOAT16_CLOSE_CALL = 1e-2


def _scales_of(name: str, model: Any, policy: Any) -> "_Scales | None":
    """Those of its `VecNormalize`. A model that learnt from rescaled observations cannot play without."""
    wrapper = getattr(model, "_vec_normalize_env", None)
    seen, original = getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
    if wrapper is not None and wrapper.norm_obs and (wrapper.obs_rms.count >= 1 or not model.num_timesteps):
        return _Scales(wrapper.obs_rms, wrapper.epsilon, wrapper.clip_obs)
    if isinstance(seen, np.ndarray):
        rescaled = bool((seen % 1).any() or (seen < 0).any())
    elif wrapper is not None:
        rescaled = wrapper.norm_obs
    elif original is not None or model is policy:  # for a native env, the space tells
        rescaled = getattr(policy.observation_space, RESCALED, original is not None)
    else:
        rescaled = False
    if rescaled:
        raise UsageError(
            f"{name} learnt from rescaled observations, as under VecNormalize, and does not hold the scales. "
            "In Python, load the model with env=VecNormalize.load(FILE, env), and judge or export that model"
        )
    return None


class _Scales(NamedTuple):
    """What `VecNormalize` does to observations, without the env that it wraps."""

    statistics: RunningMeanStd  # goes on changing while the model learns
    epsilon: float
    limit: float

    def rescale(self, observations: Any, convert: Callable[[Array], Any] = np.asarray) -> Any:
        mean, spread = convert(self.statistics.mean), convert(np.sqrt(self.statistics.var + self.epsilon))
        return ((observations - mean) / spread).clip(-self.limit, self.limit)


def _scores(policy: Any, inputs: torch.Tensor, **masks: Masks) -> tuple[torch.Tensor, ...]:
    if hasattr(policy, "q_net"):
        return (policy.q_net(inputs),)
    if hasattr(policy, "quantile_net"):
        return (policy.quantile_net(inputs).mean(dim=1),)
    if hasattr(policy, "logits_and_values"):  # one network gives both
        return tuple(policy.logits_and_values(inputs))
    if hasattr(policy, "get_distribution"):
        return policy.get_distribution(inputs, **masks).distribution.logits, policy.predict_values(inputs)
    return (policy.action_net(policy.extract_features(inputs, policy.features_extractor)),)  # ARS


class Sb3Evaluator(TorchEvaluator):
    """Plays what `predict` gives. For a model that learnt without masks, that may be illegal."""

    plays_by_logits = False
    judges_both_sides = False  # a learner sees only the positions in which it acts

    def __init__(self, model: Any, name: str | None = None, task: TrainingTask | None = None) -> None:
        """`task` is for a model whose space does not hold one."""
        self.name = name or type(model).__name__
        policy: Any = getattr(model, "policy", model)
        if hasattr(policy, "lstm_actor"):
            raise UsageError(
                f"{self.name} is recurrent, and an agent is asked about positions without their history. "
                "An observation holds the whole position, so train a policy without memory"
            )
        if not isinstance(policy.action_space, spaces.Discrete):
            raise UsageError(f"{self.name} has the actions {policy.action_space}, and ours are Discrete")
        self.module, self.takes_masks = policy, "action_masks" in inspect.signature(policy.predict).parameters
        self.masked = self.takes_masks
        self.gives_q_values = hasattr(policy, "q_net") or hasattr(policy, "quantile_net")
        if self.gives_q_values:
            self.temperature = _Q_TEMPERATURE
        if any(getattr(part, "mixed_precision", False) for part in policy.modules()):
            self.close_call = _BFLOAT16_CLOSE_CALL
        self.scales = _scales_of(self.name, model, policy)
        self.met = getattr(model, "met", None)
        if scale := getattr(policy.observation_space, SELF_PLAY, None):
            self.judges_both_sides, self.discount, self.stall_cost = (
                True,
                scale["discount"],
                scale["stall_cost"],
            )
        elif getattr(model, "_last_original_obs", None) is None:  # VecNormalize may have rescaled the rewards
            self.reward = getattr(policy.observation_space, REWARD, None)
            self.gamma = getattr(model, "gamma", 1.0)
        self.task = task_of_space(policy.observation_space) or task
        if self.task is None and not self.scales:
            self.task = self._earlier_task(np.asarray(getattr(model, "_last_obs", None)))

    def _earlier_task(self, last_seen: Array) -> TrainingTask | None:
        """An earlier release wrote no task on the space, but a model's last observations show its side."""
        rules = getattr(getattr(self.module, "afterstates", None), "rules", None)
        side = None
        with contextlib.suppress(UsageError):  # several games fit, or the game's observations are not decoded
            if rules is None and last_seen.ndim == 2 and (fitting := self.task_that_fits()):
                rules = rules_of(*fitting)
            if rules is not None and last_seen.ndim == 2 and len(rules.players) > 1:
                sides = set(rules.to_act(afterstates_for(rules).decode(last_seen)))
                side = rules.players[sides.pop()] if len(sides) == 1 else None
        return None if rules is None else task_of_rules(rules, side)

    def observation(self, rules: Rules) -> str:
        shape, actions = self.module.observation_space.shape, int(self.module.action_space.n)
        return observation_with(self.name, shape, actions, rules)

    def _arguments(self, observations: Array, masks: Masks) -> tuple[Array, dict[str, Masks]]:
        seen = observations if self.scales is None else self.scales.rescale(observations).astype(np.float32)
        return seen, {"action_masks": masks} if self.takes_masks else {}

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if self.scales is not None:
            observations = self.scales.rescale(observations, lambda array: torch.tensor(array).float())
        return _scores(self.module, observations)

    def run(self, observations: Array, masks: Masks) -> Any:
        seen, keywords = self._arguments(observations, masks)
        with evaluating(self.module):
            logits, *values = _scores(self.module, self.module.obs_to_tensor(seen)[0], **keywords)
        return logits, values[0] if values else None

    def best_actions(self, rules: Rules, games: GameArray, logits: Array) -> Actions:
        """A user's own policy may predict otherwise than by its logits."""
        observations, masks = rules.observe(games, self.observation(rules))
        seen, keywords = self._arguments(observations, masks)
        with evaluating(self.module):
            predicted = self.module.predict(seen, deterministic=True, **keywords)[0]
        kept = masks[np.arange(len(games)), predicted] | (not self.masked)
        actions: Array = np.where(kept, predicted, logits.argmax(axis=1))
        return actions


# A model saved by Stable-Baselines3, as an evaluator. Loading unpickles it, so the user must trust it.


def _read_policy(path: Path) -> tuple[Any, dict[str, Any]]:
    """The policy alone: a zip does not name its algorithm, whose `load` would also reseed NumPy."""
    data, weights, _ = load_from_zip_file(path, device="cpu")
    if not data or "policy_class" not in data or "policy" not in weights:
        raise ValueError("it holds no policy")
    kind, settings = data["policy_class"], dict(data.get("policy_kwargs") or {})
    settings.pop("device", None)
    if issubclass(kind, ActorCriticPolicy):
        settings.setdefault("use_sde", data.get("use_sde", False))
    stock = next(base for base in kind.__mro__ if base.__module__.startswith(("stable_base", "sb3_contrib")))
    schedule = [lambda _: 1e-3] * ("lr_schedule" in inspect.signature(stock).parameters)
    with torch.random.fork_rng(devices=[]):  # the first weights are drawn from the user's generator
        policy = kind(data["observation_space"], data["action_space"], *schedule, **settings)
    policy.load_state_dict(weights["policy"])
    policy.set_training_mode(False)
    return policy, data


def zip_evaluator(path: Path) -> Evaluator:
    policy, data = _read_policy(path)
    task = task_of_space(policy.observation_space)
    if task is None and path.name == "model.zip" and path.with_name("policy.json").exists():
        task = task_of_run(read_policy(path.parent).description)
    kept = {key: data.get(key) for key in ("_last_obs", "_last_original_obs", "met")}
    model = SimpleNamespace(policy=policy, gamma=data.get("gamma", 1.0), **kept)
    return Sb3Evaluator(model, str(path), task)
