"""An agent as envs, searches and evaluation drive it: on bare arrays of games, with a seed for each."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from marblegym.agents.core.agent import Agent, BadReplyError, Reply, illegal_moves
from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError

_MASK_ADVICE = "It learnt without masks; mask=True or --mask plays its best legal action"


class Actor(Agent, ABC):
    """Our own agents are actors. A user's is wrapped in one, so none of these names can clash with theirs."""

    game: type[Rules] | None = None  # where it is judged by default; `check` refuses any other
    always_legal = True  # False for a user's code, whose actions are checked
    parts: tuple["Actor", ...] = ()  # the agents that it is made of

    @abstractmethod
    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        """An action for each unfinished game. It depends only on that game and its seed."""

    def reply(self, rules: Rules, games: Games, seeds: Seeds) -> Reply:
        """`choose`, with the rows that are bad. It raises only if the agent gave no reply."""
        faults: dict[int, str] = {}
        try:
            actions = self.choose(rules, games, seeds)
        except BadReplyError as error:
            # It may answer another question, as when a search asks its network.
            if self.always_legal or error.games is not games:
                raise
            actions, faults = error.reply
        illegal = {} if self.always_legal else illegal_moves(rules, games, actions)
        advised = {row: f"{fault}. {_MASK_ADVICE}" for row, fault in illegal.items()}
        return Reply(actions, advised | faults)

    def choose_legal(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        """`choose`, for a caller that cannot play an illegal action."""
        reply = self.reply(rules, games, seeds)
        if reply.faults:
            raise BadReplyError(reply, games)
        return reply.actions

    def _act(self, rules: Rules, games: Games, observation: str) -> Actions:
        for side in np.unique(rules.to_act(games)):
            self.check(rules, rules.players[side])
        return self.with_observation(observation).choose(
            rules, games, random_words(self.generator, len(games))
        )

    def check(self, rules: Rules, side: str | None = None) -> None:
        """Raise unless the agent can play this game, and this side of it."""
        if self.game and not isinstance(rules, self.game):
            raise UsageError(f"{self.name} plays {self.game.title}, not {rules.title}")

    def plays(self, rules: Rules, side: str | None) -> bool:
        """Whether `check` passes."""
        try:
            self.check(rules, side)
        except UsageError:
            return False
        return True

    def uses_seed(self, rules: Rules, side: int) -> bool:
        """Whether its choice may depend on more than the game."""
        return True

    def task(self) -> TrainingTask | None:
        """Where it is judged, unless the user says otherwise."""
        return None

    def evaluator(self, side: int) -> Evaluator | None:
        """The network that it plays this side by."""
        return None

    def with_evaluators(self, change: Callable[[Evaluator], Evaluator]) -> "Actor":
        if not self.parts:
            return self
        twin = copy.copy(self)
        twin.parts = tuple(part.with_evaluators(change) for part in self.parts)
        return twin

    def with_observation(self, observation: str) -> "Actor":
        return self.with_evaluators(lambda evaluator: evaluator.with_observation(observation))

    def masked(self) -> "Actor":
        """This agent, playing its best legal action even if it learnt without masks."""
        return self.with_evaluators(lambda evaluator: evaluator.changed(masked=True))

    def met(self, suite: str) -> set[int] | None:
        """Which of a suite's positions its training met; None if nobody counted."""
        counts = [part.met(suite) for part in self.parts] or [set() if self.always_legal else None]
        return None if None in counts else {row for rows in counts for row in rows or ()}

    def user_modules(self) -> set[str]:
        return {name for part in self.parts for name in part.user_modules()}
