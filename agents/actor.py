"""An agent as envs, searches and evaluation drive it: on bare arrays of games, with a seed for each."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from marblegym.agents.base import Agent
from marblegym.envs.rules.arrays import Actions, Array, Games, Seeds
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.bits import random_words
from marblegym.envs.rules.registry import GAMES
from marblegym.envs.support.errors import UsageError


class Opinion(NamedTuple):
    probabilities: Array  # float32 (games, actions)
    values: Array  # float32 (games,), for the side that acts

    @classmethod
    def blank(cls, rules: Rules, count: int) -> "Opinion":
        return cls(np.empty((count, rules.num_actions), np.float32), np.empty(count, np.float32))


class Home(NamedTuple):
    """Where an agent was trained."""

    env: str
    settings: dict[str, Any]  # of the rules


def softmax(logits: Array) -> Array:
    weights: Array = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


class Actor(Agent, ABC):
    """Our own agents are actors. A user's is wrapped in one, so none of these names can clash with theirs."""

    game: str | None = None  # the only game that it plays, if it does not play them all
    always_legal = True  # False for a user's code, whose actions are checked

    @abstractmethod
    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        """An action for each unfinished game. It depends only on that game and its seed."""

    def choose_legal(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        """`choose`, for a caller that cannot play an illegal action."""
        actions = self.choose(rules, games, seeds)
        if not self.always_legal:
            try:
                rules.refuse_illegal(games, actions)
            except UsageError as error:
                raise UsageError(
                    f"{error}. It learnt without masks; mask=True or --mask plays its best legal action"
                ) from None
        return actions

    def masked(self) -> "Actor":
        """This agent, playing its best legal action even if it learnt without masks."""
        return self

    def _act(self, rules: Rules, games: Games, observation: str) -> Actions:
        self.check_games(rules, games)
        return self.seeing(observation).choose(rules, games, random_words(self.generator, len(games)))

    def check(self, rules: Rules, side: str | None = None) -> None:
        """Raise unless the agent can play this game, and this side of it."""
        if self.game not in (None, rules.name):
            raise UsageError(f"{self.name} plays {GAMES[self.game].title}, not {rules.title}")

    def plays(self, rules: Rules, side: str | None) -> bool:
        """Whether `check` passes."""
        try:
            self.check(rules, side)
        except UsageError:
            return False
        return True

    def check_games(self, rules: Rules, games: Games) -> None:
        """`check` for whoever acts in these games."""
        for side in np.unique(rules.to_act(games)):
            self.check(rules, rules.players[side])

    def uses_seed(self, rules: Rules, side: int) -> bool:
        """Whether its choice may depend on more than the game."""
        return True

    def seeing(self, observation: str) -> "Actor":
        """This agent, set up for an env with that kind of observation."""
        return self

    def always_seeing(self, observation: str) -> "Actor":
        """This agent with that kind of observation, whatever the env's."""
        raise UsageError(f"{self.name} knows what it observes; observation is for a function or a module")

    def home(self) -> Home | None:
        return None

    def has_opinion(self, rules: Rules, side: str) -> bool:
        """Whether `opinion` gives one where this side acts."""
        return False

    def guide_for(self, rules: Rules, side: int) -> "Actor | None":
        """Whose `opinion` of both sides' positions guides a search for this side, if anyone's."""
        return None

    def opinion(self, rules: Rules, games: Games, least_temperature: float = 0.0) -> Opinion | None:
        """What a network thinks of each unfinished game."""
        return None

    def expected_values(self, rules: Rules, games: Games) -> Array:
        """A guide's value of each game for the side that acts, if that plays as it did in training."""
        opinion = self.opinion(rules, games)
        assert opinion is not None
        return opinion.values

    def options(self) -> dict[str, float]:
        """What shapes its play and may not show in its name, for reports."""
        return {}

    def met(self, suite: str) -> set[int] | None:
        """Which of a suite's positions its training met; None if nobody counted."""
        return set() if self.always_legal else None

    def user_modules(self) -> set[str]:
        """The modules of its user-written code, which must travel with it to another machine."""
        return set()
