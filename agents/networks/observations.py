"""Evaluators that read the env's own observations, and the checks on what a user's network replies."""

from abc import abstractmethod
from typing import Any

import numpy as np

from marblegym.agents.core.evaluator import Evaluator, Scores, TrainingTask
from marblegym.agents.networks.tasks import FittedTask, fitting_tasks, only_fitting_task
from marblegym.envs.core.arrays import Array, Games, Masks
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


def checked_scores(name: str, reply: Any, allowed: Masks) -> Scores:
    """A network's reply, which is logits or (logits, values), with the other actions ruled out."""

    def bad(fault: str) -> UsageError:
        return UsageError(f"the agent {name} gave a bad reply: {fault}")

    parts, count = reply if isinstance(reply, tuple | list) else (reply, None), len(allowed)
    if len(parts) != 2:
        raise bad(f"it must be logits, or logits and values, not {len(parts)} things")
    try:
        logits, values = _as_array(parts[0]), None if parts[1] is None else _as_array(parts[1])
    except (TypeError, ValueError):
        raise bad("logits and values must be arrays of numbers") from None
    if logits.shape != allowed.shape:
        raise bad(f"logits must have the shape {allowed.shape}, not {logits.shape}")
    if _mask(
        given := np.ascontiguousarray(logits), np.ascontiguousarray(allowed), logits := np.empty_like(given)
    ):
        raise bad("the logit of a legal action is NaN")
    if values is None:
        return Scores(logits, None)
    if values.shape not in ((count,), (count, 1), *[()] * (count == 1)):
        raise bad(f"values must have the shape ({count},) or ({count}, 1), not {values.shape}")
    if not np.isfinite(values).all():
        raise bad("a value is NaN or infinite")
    return Scores(logits, values.flatten())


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

    def _scores(self, rules: Rules, games: Games) -> Scores:
        observations, masks = rules.observe(games, self.observation(rules))
        reply = self.run(observations, masks.copy())
        logits, values = checked_scores(self.name, reply, masks if self.masked else np.ones_like(masks))
        return Scores(logits, np.where(masks, logits, -np.inf).max(axis=1) if self.gives_q_values else values)
