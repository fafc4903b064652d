"""`Evaluator`, the interface of a network, whichever library runs it.

Agents, searches, the page and `export` all take one. Each format of network is a subclass in `networks/`.
"""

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
    """From unfinished games to logits and values."""

    name: str
    policy: Any = None  # the `Policy` that it was made from, if it is one of ours

    # What it learnt
    task: TrainingTask | None = None
    sides: Sequence[str] = ()  # if there is only one, it plays no other
    met: Mapping[str, list[int]] | None = None  # by suite, the positions that its training met, if counted
    masked = True  # False if it learnt without masks, and so plays its best action even if that is illegal
    temperature = 1.0  # divides the logits to give probabilities

    # What its values mean. Those of self-play must be searched under the discount and the cost of an action
    # that they were learnt with. Those of a critic are returns of the env's `reward`, discounted by `gamma`.
    discount = 1.0
    stall_cost = 0.0
    reward: str | None = None
    gamma = 1.0
    judges_both_sides = True  # False if it can value only the positions in which its own side acts

    # How it computes
    trusted = False  # True for our own arithmetic, which neither fails nor rounds otherwise in another batch
    is_deterministic = True
    close_call = 1e-4  # logits nearer than this may change places by rounding
    rows_at_once = 4096

    # What calls have shown
    passed_search_trial = False  # it gives logits, and values of the right size
    _has_values: bool | None = None

    @abstractmethod
    def check(self, rules: Rules) -> None:
        """Raise unless it was made for these rules."""

    @abstractmethod
    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        """Run the network on at most `rows_at_once` games."""

    def __call__(self, rules: Rules, games: GameArray) -> Scores:
        size = self.rows_at_once
        if len(games) <= size:
            return self._scores(rules, games)
        parts = [self._scores(rules, games[first : first + size]) for first in range(0, len(games), size)]
        logits, values = zip(*parts, strict=True)
        if values[0] is None:
            return Scores(np.concatenate(logits), None)
        return Scores(np.concatenate(logits), np.concatenate(values))

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """A context around many calls in a row, which gets the network ready for them once."""
        return contextlib.nullcontext()

    def task_that_fits(self) -> TrainingTask | None:
        """The task that its shapes point to, for a network that does not say what it learnt."""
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
        if not self.masked:
            logits = np.where(rules.masks(games), logits, np.float32(-np.inf))
        return softmax(logits / self.temperature), values

    def with_observation(self, observation: str, fixed: bool = False) -> Self:
        """This network in an env with that kind of observation, or in every env if `fixed`."""
        if fixed:
            raise UsageError(f"{self.name} knows what it observes; observation is for a function or a module")
        return self

    def changed(self, **attributes: Any) -> Self:
        """A copy with these attributes, which shares the weights."""
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def user_modules(self) -> set[str]:
        """The modules of its user-written code, which must travel with it to another machine."""
        return set()
