"""Evaluators that read the env's own observations, a user's function among them."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from marblegym.agents.core.agent import bad_reply, checked_reply
from marblegym.agents.core.evaluator import Evaluator, Scores, TrainingTask
from marblegym.agents.networks.tasks import FittedTask, fitting_tasks, only_fitting_task
from marblegym.envs.core.arrays import MAX_GAMES, Array, GameArray, Masks
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import OBSERVATIONS, Rules
from marblegym.envs.support.errors import UsageError

_HUGE = np.float32(1e30)


def _as_array(output: Any) -> Array:
    """A PyTorch tensor may need gradients, live on a GPU, or have a type that NumPy lacks."""
    return np.asarray(output.detach().cpu().float() if hasattr(output, "detach") else output, np.float32)


@kernel
def _mask(given: Array, allowed: Masks, logits: Array) -> bool:
    """Copy the allowed logits, cut to a finite size, and give the others -inf. Returns whether one is NaN."""
    has_nan, size = False, given.size
    given, allowed, logits = given.reshape(size), allowed.reshape(size), logits.reshape(size)
    for index in range(size):
        has_nan |= (allowed[index] != 0) & (given[index] != given[index])
        logits[index] = min(max(given[index], -_HUGE), _HUGE) if allowed[index] else np.float32(-np.inf)
    return has_nan


def _as_scores(reply: Any, shape: tuple[int, ...]) -> Scores:
    """Raises unless it is logits of this shape, and perhaps a value for each row."""
    parts = reply if isinstance(reply, tuple | list) else (reply, None)
    if len(parts) != 2:
        raise UsageError(f"it must be logits, or logits and values, not {len(parts)} things")
    try:
        logits = _as_array(parts[0])
        values = None if parts[1] is None else _as_array(parts[1])
    except (TypeError, ValueError):
        raise UsageError("logits and values must be arrays of numbers") from None
    if logits.shape != shape:
        raise UsageError(f"logits must have the shape {shape}, not {logits.shape}")
    if values is None:
        return Scores(logits, None)
    count = shape[0]
    is_one_number = count == 1 and values.shape == ()
    if values.shape not in ((count,), (count, 1)) and not is_one_number:
        raise UsageError(f"values must have the shape ({count},) or ({count}, 1), not {values.shape}")
    return Scores(logits, values.flatten())


def checked_scores(name: str, reply: Any, allowed: Masks, games: GameArray | None = None) -> Scores:
    """A network's reply, which is logits or (logits, values), with the other actions ruled out.

    Give the `games` if the highest logit is what it plays. If some rows are bad, the others then stand.
    """
    try:
        given, values = _as_scores(reply, allowed.shape)
    except UsageError as error:
        faults = dict.fromkeys(range(len(allowed)), str(error))
        raise bad_reply(name, np.zeros(len(allowed), np.int64), faults, games) from None
    logits = np.empty(given.shape, np.float32)
    has_nan = _mask(np.ascontiguousarray(given), np.ascontiguousarray(allowed), logits)
    faults = {}
    if values is not None and not np.isfinite(values).all():
        rows = np.flatnonzero(~np.isfinite(values))
        faults |= dict.fromkeys(rows.tolist(), "a value is NaN or infinite")
    if has_nan:
        rows = np.flatnonzero((np.isnan(given) & (allowed != 0)).any(axis=1))
        faults |= dict.fromkeys(rows.tolist(), "the logit of a legal action is NaN")
    if faults:
        raise bad_reply(name, logits.argmax(axis=1), faults, games)
    return Scores(logits, values)


def observation_with(name: str, shape: tuple[Any, ...] | None, actions: Any, rules: Rules) -> str:
    """The kind of observation for a network of these sizes, of which None stands for any."""
    for kind in OBSERVATIONS:
        own = (*rules.observation_high(kind).shape, rules.num_actions)
        wanted = (*(shape or ()), actions)
        if len(own) == len(wanted) and all(size in (None, at) for size, at in zip(wanted, own, strict=True)):
            return kind
    raise UsageError(
        f"{name} has observations {shape} and {actions or 'any number of'} actions, so it was not made for "
        f"this {rules.title} on {rules.board.label}"
    )


class ObservationEvaluator(Evaluator):
    gives_q_values = False  # in place of logits; a position is then worth its best legal one
    plays_by_logits = True  # False if `best_actions` may choose otherwise
    _fitting: list[FittedTask] | None = None

    @abstractmethod
    def observation(self, rules: Rules) -> str:
        """The kind that it takes. Raises if it was not made for these rules."""

    @abstractmethod
    def run(self, observations: Array, masks: Masks) -> Any:
        """Logits, or logits and values."""

    def check(self, rules: Rules) -> None:
        self.observation(rules)

    def task_that_fits(self) -> TrainingTask | None:
        """Raises if several do. Trying them loads every game, so it waits until somebody asks."""
        if self._fitting is None:
            self._fitting = fitting_tasks(self)
        return only_fitting_task(self.name, self._fitting)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        observations, masks = rules.observe(games, self.observation(rules))
        reply = self.run(observations, masks.copy())
        allowed = masks if self.masked else np.ones_like(masks)
        logits, values = checked_scores(self.name, reply, allowed, games if self.plays_by_logits else None)
        return Scores(logits, np.where(masks, logits, -np.inf).max(axis=1) if self.gives_q_values else values)


# A user's function as an evaluator.


Chooser = Callable[[Array, Array], Any] | Callable[[Array], Any]


def accepts(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _holds_logits(reply: Any) -> bool:
    first = reply[0] if isinstance(reply, tuple | list) and len(reply) == 2 else None
    return bool(getattr(first, "ndim", 0) == 2 or (getattr(reply, "ndim", 0) == 2 and reply.shape[1] > 1))


class FunctionEvaluator(Evaluator):
    """Calls `function(observations, masks)`, or `function(observations)`, once for a whole batch.

    It returns an action for each row, or logits, or logits and values.
    """

    is_deterministic, rows_at_once = False, MAX_GAMES

    def __init__(self, function: Chooser, name: str | None = None) -> None:
        self.function, self.takes_masks = function, accepts(function, 2)
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.observation, self.fixed = "flat", False

    def check(self, rules: Rules) -> None:
        """It may play any game."""

    def with_observation(self, observation: str, fixed: bool = False) -> Self:
        return self if self.fixed and not fixed else self.changed(observation=observation, fixed=fixed)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        reply = self.function(*rules.observe(games, self.observation)[: 1 + self.takes_masks])
        if _holds_logits(reply):
            masks = rules.masks(games)
            return checked_scores(self.name, reply, masks if self.masked else np.ones_like(masks), games)
        chosen = checked_reply(self.name, reply, rules, games, games)[:, None] == np.arange(rules.num_actions)
        return Scores(np.where(chosen, np.float32(0), np.float32(-np.inf)), None)

    def user_modules(self) -> set[str]:
        return {self.function.__module__}
