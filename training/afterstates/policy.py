"""An SB3 policy that scores the position after each legal action."""

import functools
import itertools
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from marblegym.agents.networks.afterstate_network import afterstates_for
from marblegym.envs.core.arrays import Array, GameArray
from marblegym.envs.core.registry import own_ids
from marblegym.envs.core.rules import Rules
from marblegym.envs.ids import rules_of
from marblegym.envs.support.errors import UsageError
from marblegym.envs.text.positions import read_rules
from marblegym.training.algorithms.legal_actions import ILLEGAL
from marblegym.training.sb3.precision import Bfloat16, relu_layers, uses_bfloat16

_UNFOLDED = "unfolded"  # marks weights that tell a position from its mirror image
_ROWS_AT_ONCE = 2048  # on a CPU, so that the activations stay in its cache


class Scorer(nn.Module):
    """A ReLU network from a position's features to one logit."""

    def __init__(self, inputs: int, layers: list[int], bfloat16: Bfloat16) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in itertools.pairwise([inputs, *layers]))
        self.head = nn.Linear(layers[-1], 1)
        self.bfloat16_setting = bfloat16

    @property
    def mixed_precision(self) -> bool:
        return uses_bfloat16(self.bfloat16_setting, self.head.weight.device)

    def embed(self, features: Array | Tensor) -> Tensor:
        inputs = torch.as_tensor(features, device=self.head.weight.device)
        return relu_layers(self.hidden, inputs, self.mixed_precision)

    def forward(self, features: Array | Tensor) -> Tensor:
        logits: Tensor = self.head(self.embed(features))[:, 0]
        return logits

    @torch.no_grad()
    def logits(self, features: Array) -> Array:
        """`forward` as an array, without gradients."""
        inputs = torch.as_tensor(features, device=self.head.weight.device)
        parts = inputs.split(_ROWS_AT_ONCE) if inputs.is_cpu else [inputs]
        return torch.cat([self(part) for part in parts]).cpu().numpy()


def _default_rules(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> Rules:
    """Those of the first registered env that has these spaces."""
    for env_id, _, _ in own_ids():
        rules = rules_of(env_id)
        same_observations = observations.shape == rules.observation_high("flat").shape
        if same_observations and actions == spaces.Discrete(rules.num_actions):
            return rules
    raise UsageError(
        "AfterstatePolicy needs flat observations, and for other rules policy_kwargs game and rules"
    )


class AfterstatePolicy(MaskableActorCriticPolicy):
    """For `MaskablePPO`. Symmetric positions get the same score.

    It recognises the registered envs by their spaces. For another goal, board or variation give
    `policy_kwargs={"game": "solitaire", "rules": {"goal": "d1"}}`.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        *,
        game: str | None = None,
        rules: dict[str, Any] | None = None,
        features: str = "basic",
        temperature: float = 1.0,
        own_critic: bool = True,
        bfloat16: Bfloat16 = False,
        **kwargs: Any,
    ) -> None:
        """SB3 builds it from `policy_kwargs`.

        Args:
            observation_space: of flat observations.
            action_space: the env's.
            lr_schedule: the learning rate, by the share of training that is left.
            game: "solitaire" or "fox_and_geese", if the spaces alone do not settle the rules.
            rules: that game's settings.
            features: what the network sees of a position: "basic", "extended" or "pieces".
            temperature: divides the scores before sampling.
            own_critic: learn values with a head of their own, which PPO needs. Without, a position is
                worth its best action.
            bfloat16: run the hidden layers in that precision; "auto" does so on a device that has it.
            **kwargs: as for `MaskableActorCriticPolicy`, such as `net_arch`.
        """
        self._own_arguments: dict[str, Any] = {
            "game": game,
            "rules": rules,
            "features": features,
            "temperature": temperature,
            "own_critic": own_critic,
            "bfloat16": bfloat16,
        }
        found = read_rules(game, rules or {}) if game else _default_rules(observation_space, action_space)
        self.afterstates = afterstates_for(found, features)
        self.temperature = temperature
        super().__init__(observation_space, action_space, lr_schedule, **{"net_arch": [256, 256], **kwargs})

    def _build(self, lr_schedule: Schedule) -> None:
        layers = self.net_arch["pi"] if isinstance(self.net_arch, dict) else self.net_arch
        self.scorer = Scorer(self.afterstates.size, layers, self._own_arguments["bfloat16"])
        # Without a critic, a position is worth as much as its best action.
        self.critic = nn.Linear(layers[-1], 1) if self._own_arguments["own_critic"] else None
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        if not self.afterstates.folds:
            destination[prefix + _UNFOLDED] = torch.ones(1)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """Weights without the mark learnt with mirror images folded, whatever the layout."""
        self.afterstates.folds = state_dict.pop(prefix + _UNFOLDED, None) is None
        super()._load_from_state_dict(state_dict, prefix, *others)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._own_arguments

    def _scores(self, observations: Any) -> tuple[Tensor, Tensor]:
        """Logits (games, actions), and values (games, 1)."""
        flags = observations.cpu().numpy()
        if flags.dtype.kind == "f" and (flags != (flags != 0)).any():
            raise UsageError(
                "AfterstatePolicy reads the position from the env's own observations of 0 and 1, and these "
                "have been rescaled; give VecNormalize norm_obs=False"
            )
        games = self.afterstates.decode(flags)
        successors = self.afterstates.successors(games)
        on_device = functools.partial(torch.as_tensor, device=self.device)
        scores = successors.scores(self.scorer(successors.features), on_device)
        logits = torch.full((len(games), self.afterstates.rules.num_actions), ILLEGAL, device=self.device)
        logits[successors.rows, successors.actions] = scores
        if self.critic is not None:
            values = self.critic(self.scorer.embed(self.afterstates.features(games)))
        else:
            best = self.afterstates.value(logits.detach().amax(dim=1, keepdim=True).cpu().numpy())
            values = torch.as_tensor(best, device=self.device)
        return logits, values

    def _distribution(self, logits: Tensor, masks: Any) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(action_logits=logits / self.temperature)
        if masks is not None:
            distribution.apply_masking(masks)
        return distribution

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        self._require_critic()
        logits, values = self._scores(obs)
        distribution = self._distribution(logits, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def _require_critic(self) -> None:
        if self.critic is None:
            raise UsageError(
                "this network was fitted to values and has no critic, so PPO cannot go on from it. It plays "
                "with `predict`; to train it further, give its run as a recipe's init_from"
            )

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        self._require_critic()
        logits, values = self._scores(obs)
        distribution = self._distribution(logits, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self._distribution(self._scores(obs)[0], action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        return self._scores(obs)[1]

    def position_values(self, rules: Rules, games: GameArray) -> Array:
        """For the solitaire player, or for the geese."""
        return self.afterstates.value(self.scorer.logits(self.afterstates.features(games)))

    def stored_layers(self) -> dict[str, list[nn.Linear]]:
        """By their prefixes in a policy file."""
        hidden: list[Any] = list(self.scorer.hidden)
        return {
            "scorer": [*hidden, self.scorer.head],
            "critic": [*hidden, self.critic] if self.critic else [],
        }

    def stored_settings(self) -> dict[str, Any]:
        """What a policy file says beside its weights."""
        afterstates = self.afterstates
        return {
            "temperature": self.temperature,
            "features": afterstates.feature_set,
            "folds": afterstates.folds,
        }
