"""Trained policies, played without PyTorch."""

from abc import abstractmethod
from collections.abc import Callable, Mapping

import numpy as np

from marblegym.agents.actor import Actor, Home, Opinion, softmax
from marblegym.agents.by_game import afterstates_for
from marblegym.agents.learned.afterstates import CERTAIN, Afterstates
from marblegym.agents.learned.network import Network
from marblegym.agents.learned.policy_file import Description, Weights
from marblegym.envs.ids import simulator_for
from marblegym.envs.rules.arrays import Actions, Array, Games, Seeds
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.registry import make_rules
from marblegym.envs.support.errors import UsageError

Layers = Callable[[Array], Array]


def check_rules(name: str, trained: Rules, rules: Rules) -> None:
    if difference := trained.difference(rules, ("rule",)):
        raise UsageError(f"{name} was trained {difference}")


def check_side(name: str, sides: list[str], side: str | None) -> None:
    if len(sides) == 1 and side not in sides:
        raise UsageError(f"{name} plays only the {sides[0]}; pair it with another as FOX+GEESE")


def counted_positions(met: Mapping[str, list[int]] | None, suite: str) -> set[int] | None:
    return set(met[suite]) if met and suite in met else None


def afterstate_scores(
    afterstates: Afterstates, scorer: Layers, critic: Layers | None, games: Games
) -> tuple[Array, Array]:
    options = afterstates.options(afterstates.timeless(games))
    learnt = scorer(options.features)[:, 0].clip(1 - CERTAIN, CERTAIN - 1)
    logits = np.full((len(games), afterstates.rules.num_actions), -np.inf, np.float32)
    logits[options.rows, options.actions] = np.where(options.finished, options.exact, learnt) * options.signs
    if critic is None:
        return logits, afterstates.value(logits.max(axis=1))
    return logits, critic(afterstates.features(games))[:, 0]


class Policy(Actor):
    """Plays the action with the highest score."""

    def __init__(self, name: str, description: Description) -> None:
        self.name, self.description, self.game = name, description, description.game
        self.rules = make_rules(description.game, description.rules)

    def check(self, rules: Rules, side: str | None = None) -> None:
        super().check(rules)
        check_rules(self.name, self.rules, rules)
        check_side(self.name, self.description.sides, side)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return False

    def met(self, suite: str) -> set[int] | None:
        return counted_positions(self.description.met, suite)

    def home(self) -> Home:
        simulator_type, preset = simulator_for(self.description.env)
        options = preset | (self.description.resolved_recipe or {}).get("env_options", {})
        return Home(self.description.env, simulator_type.task_options(self.rules, options))

    def has_opinion(self, rules: Rules, side: str) -> bool:
        return True

    @abstractmethod
    def scores(self, games: Games) -> tuple[Array, Array]:
        """Logits (games, actions), -inf where illegal, and each game's value."""

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        actions: Actions = self.scores(games)[0].argmax(axis=1)
        return actions

    def opinion(self, rules: Rules, games: Games, least_temperature: float = 0.0) -> Opinion:
        logits, values = self.scores(games)
        return Opinion(softmax(logits / max(least_temperature, self.description.temperature)), values)


class MlpPolicy(Policy):
    def __init__(self, name: str, description: Description, weights: Weights) -> None:
        super().__init__(name, description)
        inputs = self.rules.observation_high(description.observation).size
        self.actor = Network(weights, "actor", inputs, self.rules.num_actions)
        self.critic = Network(weights, "critic", inputs, 1)

    def scores(self, games: Games) -> tuple[Array, Array]:
        observations, masks = self.rules.observe(games, self.description.observation)
        inputs = observations.reshape(len(games), -1)
        return np.where(masks, self.actor(inputs), np.float32(-np.inf)), self.critic(inputs)[:, 0]


class AfterstateScorer(Policy):
    def __init__(self, name: str, description: Description, weights: Weights) -> None:
        super().__init__(name, description)
        self.afterstates = afterstates_for(self.rules, description.features)
        self.afterstates.folds = description.folds
        self.scorer = Network(weights, "scorer", self.afterstates.size, 1)
        self.critic = (
            Network(weights, "critic", self.afterstates.size, 1) if "critic.0.bias" in weights else None
        )

    def guide_for(self, rules: Rules, side: int) -> Actor | None:
        """Value learning fits the positions before and after each action, so it has met both sides'."""
        return self if self.critic is None or len(self.description.sides) == 2 else None

    def expected_values(self, rules: Rules, games: Games) -> Array:
        if self.critic is not None:
            return super().expected_values(rules, games)
        logits = self.scorer(self.afterstates.features(games))[:, 0]
        return self.afterstates.value(logits * self.afterstates.signs(games))

    def scores(self, games: Games) -> tuple[Array, Array]:
        return afterstate_scores(self.afterstates, self.scorer, self.critic, games)


def build_policy(name: str, description: Description, weights: Weights) -> Policy:
    return (MlpPolicy if description.network == "mlp" else AfterstateScorer)(name, description, weights)
