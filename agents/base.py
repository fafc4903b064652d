"""What every agent is."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from marblegym.envs.face import SingleFace, batch_of
from marblegym.envs.rules.base import Rules
from marblegym.envs.rules.bits import random_words
from marblegym.envs.rules.fox_and_geese import FoxAndGeese, side_to_act
from marblegym.envs.rules.fox_tables import SIDES
from marblegym.envs.rules.jit import Array

GAME_TITLES = {"solitaire": "Marble Solitaire", "fox_and_geese": "Fox and Geese"}


class Opinion(NamedTuple):
    probabilities: Array  # float32 (games, actions)
    values: Array  # float32 (games,), for the side that acts


class Agent(ABC):
    """`act` and `name` are public. The other methods are how envs and evaluation drive an agent."""

    name: str
    game: str | None = None  # the only game that it plays, if it does not play both
    deterministic = False  # True if it ignores its seeds
    always_legal = True  # False for a user's code, whose actions are checked
    _generator: np.random.Generator | None = None

    def act(self, env: Any) -> Any:
        """An action for a single env, or an int64 array of them for a vector env or a batch."""
        batch = batch_of(env)
        rows = np.flatnonzero(batch.games["ending"] == 0)
        single = isinstance(getattr(env, "unwrapped", env), SingleFace)
        if single and not len(rows):
            raise ValueError("the game is over, so there is no action to choose")
        actions = np.zeros(batch.size, np.int64)
        if len(rows):
            games = batch.games.take(rows)
            self.check_games(batch.rules, games)
            self._generator = self._generator or np.random.default_rng()
            seeds = random_words(self._generator, len(rows))
            actions[rows] = self.seeing(batch.observation).choose(batch.rules, games, seeds)
        return int(actions[0]) if single else actions

    def seed(self, seed: int | None) -> None:
        self._generator = np.random.default_rng(seed)

    def check(self, rules: Rules, side: str | None = None) -> None:
        """Raise unless the agent can play this game, and this side of it."""
        if self.game not in (None, rules.name):
            raise ValueError(f"{self.name} plays {GAME_TITLES[self.game]}, not {GAME_TITLES[rules.name]}")

    def plays(self, rules: Rules, side: str | None) -> bool:
        try:
            self.check(rules, side)
        except ValueError:
            return False
        return True

    def check_games(self, rules: Rules, games: Array) -> None:
        if not isinstance(rules, FoxAndGeese):
            self.check(rules)
            return
        for side in np.unique(side_to_act(games)):
            self.check(rules, SIDES[side])

    def seeing(self, observation: str) -> "Agent":
        """This agent, set up for an env with that kind of observation."""
        return self

    def guide_for(self, side: int) -> "Agent | None":
        """Whose `opinion` of both sides' positions guides a search for this side, if anyone's."""
        return None

    def opinion(self, rules: Rules, games: Array, least_temperature: float = 0.0) -> Opinion | None:
        """What a trained policy thinks of each unfinished game."""
        return None

    @abstractmethod
    def choose(self, rules: Rules, games: Array, seeds: Array) -> Array:
        """An int64 action for each unfinished game. It depends only on that game and its seed."""

    def __repr__(self) -> str:
        return f"<agent {self.name}>"
