"""The interface of a network, whichever library runs it."""

import contextlib
import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, GameArray
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError


class TrainingTask(NamedTuple):
    env: str
    options: dict[str, Any]  # as `Simulator.task_options` gives them


class Scores(NamedTuple):
    logits: Array  # float32 (games, actions), -inf where the network may not play
    values: Array | None  # float32 (games,), for the side that acts


def softmax(logits: Array) -> Array:
    weights: Array = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


class Evaluator(ABC):
    """From unfinished games to logits and values. Agents, searches, the page and `export` all take one."""

    name: str
    task: TrainingTask | None = None
    policy: Any = None  # the `Policy` that it was made from, if it is one of ours
    sides: Sequence[str] = ()  # if there is only one, it plays no other
    met: Mapping[str, list[int]] | None = None  # by suite, the positions that its training met, if counted
    temperature = 1.0  # divides the logits to give probabilities
    discount, stall_cost = 1.0, 0.0  # under which its values were learnt, and so must be searched
    # If its values are returns: the env's option `reward` that paid them, and their discount.
    reward: str | None = None
    gamma = 1.0
    masked = True  # False if it learnt without masks, and so plays its best action even if that is illegal
    judges_both_sides = True  # False if it has seen only the positions in which its own side acts
    is_ours = False  # our own arithmetic, which neither fails nor rounds differently in another batch
    is_deterministic = True
    close_call = 1e-4  # logits nearer than this may change places by rounding
    rows_at_once = 4096
    passed_search_trial = False  # its replies were seen to be logits, and values of the right size
    _has_values: bool | None = None

    @abstractmethod
    def check(self, rules: Rules) -> None:
        """Raise unless it was made for these rules."""

    @abstractmethod
    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        """Of at most `rows_at_once` games."""

    def __call__(self, rules: Rules, games: GameArray) -> Scores:
        if len(games) <= self.rows_at_once:
            return self._scores(rules, games)
        firsts = range(0, len(games), self.rows_at_once)
        logits, values = zip(
            *(self._scores(rules, games[at : at + self.rows_at_once]) for at in firsts), strict=True
        )
        return Scores(np.concatenate(logits), None if values[0] is None else np.concatenate(values))

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """Around many calls in a row, to get ready for them once."""
        return contextlib.nullcontext()

    def task_that_fits(self) -> TrainingTask | None:
        """For a network that does not say what it learnt."""
        return None

    def best_actions(self, rules: Rules, games: GameArray, logits: Array) -> Actions:
        actions: Actions = logits.argmax(axis=1)
        return actions

    def has_values(self, rules: Rules) -> bool:
        """Only a call tells. If that fails it counts as having them, so that its failure gets reported."""
        if self._has_values is None:
            with contextlib.suppress(Exception):
                self._has_values = self(rules, rules.start).values is not None
        return self._has_values is not False

    def priors_and_values(self, rules: Rules, games: GameArray) -> tuple[Array, Array]:
        """The probability of each legal action, and each game's value."""
        logits, values = self(rules, games)
        if values is None:
            raise UsageError(f"{self.name} gives no values")
        legal = logits if self.masked else np.where(rules.masks(games), logits, np.float32(-np.inf))
        return softmax(legal / self.temperature), values

    def with_observation(self, observation: str, fixed: bool = False) -> Self:
        """For an env with that kind of observation. If `fixed`, for every env."""
        if fixed:
            raise UsageError(f"{self.name} knows what it observes; observation is for a function or a module")
        return self

    def changed(self, **attributes: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(attributes)
        return twin

    def user_modules(self) -> set[str]:
        """The modules of its user-written code, which must travel with it to another machine."""
        return set()
