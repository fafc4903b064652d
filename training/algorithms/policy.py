"""The policy of our algorithms: one network from the raw board to logits and a value."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from marblegym.agents.networks.torch_module import evaluating
from marblegym.envs.adapters.spaces import SELF_PLAY
from marblegym.envs.core.arrays import Array, GameArray
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.user_modules import loading
from marblegym.training.algorithms.legal_actions import (
    NO_ACTION,
    chosen_outputs,
    legal_actions,
    picked,
    sample,
    spread_logits,
)
from marblegym.training.sb3.muon import Muon
from marblegym.training.sb3.planes_extractor import PlanesExtractor
from marblegym.training.sb3.precision import Bfloat16, relu_layers, uses_bfloat16

MakeModule = Callable[[tuple[int, ...], int], nn.Module]


class Outputs(NamedTuple):
    """For a table of legal actions (N, slots). An empty slot has the logit ILLEGAL."""

    logits: Tensor  # (N, slots)
    values: Tensor  # (N,), for the side that acts


class LegalLogits(NamedTuple):
    """What a search needs of N games, as arrays."""

    legal: Array  # (N, slots)
    logits: Array  # (N, slots)
    values: Array  # (N,), from -1 to 1


class SharedPolicy(MaskableActorCriticPolicy):
    """ReLU layers that the logits and the value share. It is the "MlpPolicy" of our algorithms.

    It learns in bfloat16 where the processor has that, and works out only the legal actions' logits. It
    predicts in float32. `MaskablePPO` takes it too.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        *,
        bfloat16: Bfloat16 = "auto",
        bounded_values: bool = False,
        module: MakeModule | None = None,
        **kwargs: Any,
    ) -> None:
        """SB3 builds it from `policy_kwargs`.

        Args:
            observation_space: the env's.
            action_space: the env's.
            lr_schedule: the learning rate, by the share of training that is left.
            bfloat16: learn in that precision; "auto" does so on a device that has it.
            bounded_values: keep values from -1 to 1 by a tanh.
            module: makes your own network in place of the layers, from the shape of one observation and the
                number of actions. That network maps observations to logits and values.
            **kwargs: as for `MaskableActorCriticPolicy`. `net_arch` lists the layers' widths, three of 256 by
                default, and the optimizer is Muon.
        """
        self.bfloat16_setting = bfloat16
        self.bounded_values = bounded_values
        self.make_module = module
        kwargs.setdefault("net_arch", [256, 256, 256])
        kwargs.setdefault("activation_fn", nn.ReLU)
        kwargs.setdefault("optimizer_class", Muon)
        if not isinstance(kwargs["net_arch"], list):
            raise UsageError("the logits and the value share their layers, so net_arch is one list of widths")
        if kwargs["activation_fn"] is not nn.ReLU:
            raise UsageError("these layers are ReLU's; for another activation, give a module of your own")
        if kwargs["optimizer_class"] is Muon:
            defaults = {"weight_decay": 0.02, "fused": True, "bfloat16": bfloat16}
            kwargs["optimizer_kwargs"] = defaults | (kwargs.get("optimizer_kwargs") or {})
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        assert isinstance(self.action_space, spaces.Discrete)
        self.num_actions = int(self.action_space.n)
        self.module: nn.Module | None = None
        if self.make_module:
            with loading("the module"):
                self.module = self.make_module(self.observation_space.shape or (), self.num_actions)
        else:
            widths = [self.features_dim, *self.net_arch, self._output_size()]
            self.joint: Any = nn.ModuleList(itertools.starmap(nn.Linear, itertools.pairwise(widths)))
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _output_size(self) -> int:
        """A logit for each action, and then the value."""
        return self.num_actions + 1

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {
            "bfloat16": self.bfloat16_setting,
            "bounded_values": self.bounded_values,
            "module": self.make_module,
        }
        return super()._get_constructor_parameters() | own

    def stored_layers(self) -> dict[str, list[nn.Linear]]:
        """By their prefix in a policy file."""
        return {} if self.module is not None else {"joint": list(self.joint)}

    def stored_settings(self) -> dict[str, Any]:
        """What a policy file says beside its weights."""
        scale = getattr(self.observation_space, SELF_PLAY, {"values_are_returns": True})
        return {"bounded_values": self.bounded_values, **scale}

    def _hidden(self, observations: Tensor, bfloat16: Bfloat16) -> Tensor:
        features = self.features_extractor(observations.float())
        return relu_layers(list(self.joint)[:-1], features, uses_bfloat16(bfloat16, features.device))

    def _value(self, output: Tensor) -> Tensor:
        return output.tanh() if self.bounded_values else output

    def _module_outputs(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        assert self.module is not None
        reply = self.module(observations.float())
        if not isinstance(reply, tuple | list) or len(reply) != 2 or reply[1] is None:
            raise UsageError("a learner needs a module that returns logits and values")
        if reply[0].shape[1:] != (self.num_actions,):
            raise UsageError(f"the module's logits must have the shape (N, {self.num_actions})")
        return reply[0], reply[1].flatten()

    # Learning: the legal actions only, in the quickest arithmetic

    def legal_outputs(self, observations: Tensor, legal: Tensor) -> Outputs:
        if self.module is not None:
            logits, values = self._module_outputs(observations)
            return Outputs(picked(logits, legal), values)
        units = nn.functional.pad(legal, (0, 1), value=self.num_actions)  # and then the value's
        hidden = self._hidden(observations, self.bfloat16_setting)
        outputs = chosen_outputs(self.joint[-1], hidden, units)
        return Outputs(outputs[:, :-1], self._value(outputs[:, -1]))

    def _legal(self, masks: Any, count: int) -> Tensor:
        if masks is None:
            return torch.arange(self.num_actions, device=self.device).expand(count, -1)
        return legal_actions(masks.reshape(count, -1)).to(self.device)

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        legal = self._legal(action_masks, len(obs))
        logits, values = self.legal_outputs(obs, legal)
        log_probs = logits.log_softmax(dim=1)
        slots = logits.argmax(dim=1, keepdim=True) if deterministic else sample(log_probs.exp())
        return legal.gather(1, slots)[:, 0], values[:, None], log_probs.gather(1, slots)[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        legal = self._legal(action_masks, len(obs))
        logits, values = self.legal_outputs(obs, legal)
        log_probs = logits.log_softmax(dim=1)
        played = (log_probs * (legal == actions[:, None])).sum(dim=1)
        entropy = -(log_probs.exp() * log_probs).sum(dim=1)
        return values[:, None], played, entropy

    def _observed(self, rules: Rules, games: GameArray) -> tuple[Tensor, Array]:
        is_flat = len(self.observation_space.shape or ()) == 1
        observations, masks = rules.observe(games, "flat" if is_flat else "planes")
        return torch.as_tensor(observations, device=self.device), masks

    def legal_logits(self, rules: Rules, games: GameArray) -> LegalLogits:
        observations, masks = self._observed(rules, games)
        legal = legal_actions(masks)
        with torch.no_grad():
            logits, values = self.legal_outputs(observations, legal.to(self.device))
        # A diverged network must not lose a legal action here. Its run reports it after the update.
        logits = logits.nan_to_num()
        values = values.nan_to_num().clamp(-1, 1)
        return LegalLogits(legal.numpy(), logits.cpu().numpy(), values.cpu().numpy())

    def evaluate_games(self, rules: Rules, games: GameArray) -> tuple[Array, Array]:
        """For a search: logits (N, actions) that are -inf where illegal, and values from -1 to 1."""
        legal, logits, values = self.legal_logits(rules, games)
        return spread_logits(legal, logits, self.num_actions), values

    def position_values(self, rules: Rules, games: GameArray) -> Array:
        observations, _ = self._observed(rules, games)
        no_actions = torch.full((len(games), 1), NO_ACTION, device=self.device)
        with evaluating(self):
            values = self.legal_outputs(observations, no_actions).values
        finite: Array = values.nan_to_num().cpu().numpy()
        return finite

    # Predicting: every action, in float32, by nothing that ONNX lacks

    def logits_and_values(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        if self.module is not None:
            return self._module_outputs(observations)
        outputs = self.joint[-1](self._hidden(observations, bfloat16=False))
        return outputs[:, : self.num_actions], self._value(outputs[:, self.num_actions])

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(self.logits_and_values(obs)[0].contiguous())
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        return self.logits_and_values(obs)[1][:, None]


class SharedCnnPolicy(SharedPolicy):
    """The "CnnPolicy" of our algorithms, for `observation="planes"`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"features_extractor_class": PlanesExtractor, "net_arch": [], **kwargs})
