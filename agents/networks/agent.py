"""`NetworkAgent`, which plays any evaluator, and what evaluators of a user's networks have in common.

Those read the env's own observations, and their outputs are checked before anything relies on them. The
simplest of them, a user's function, is here too.
"""

import copy
import inspect
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from marblegym.agents.core.agent import Agent, bad_reply, checked_reply
from marblegym.agents.core.evaluator import Evaluator, Scores, TrainingTask
from marblegym.agents.networks.tasks import FittedTask, fitting_tasks, only_fitting_task
from marblegym.envs.core.arrays import MAX_GAMES, Actions, Array, GameArray, Masks, Seeds
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import OBSERVATIONS, Rules
from marblegym.envs.support.errors import UsageError

MAX_WEIGHT_BYTES = 500_000_000  # of a network's file, in any format
_LARGEST_LOGIT = np.float32(1e30)

# From observations, and perhaps masks, to actions or to logits and values.
Chooser = Callable[[Array, Array], Any] | Callable[[Array], Any]


class NetworkAgent(Agent):
    """Plays the action with the highest logit."""

    def __init__(self, network: Evaluator) -> None:
        self.network = network
        self.name = network.name
        self.trusted = network.trusted

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        network = self.network
        logits = network(rules, games).logits
        actions = network.best_actions(rules, games, logits)
        if len(games) > 1 and network.is_deterministic and not network.trusted:
            # Rounding varies with the batch, so a close call is settled with that game alone.
            second_best, best = np.partition(logits, -2, axis=1)[:, -2:].T
            is_close = best - second_best < network.close_call * (1 + np.abs(best))
            for row in np.flatnonzero(is_close):
                alone = slice(row, row + 1)
                actions[row] = self.choose(rules, games[alone], seeds[alone])[0]
        return actions

    def check(self, rules: Rules, side: str | None = None) -> None:
        self.network.check(rules)
        sides = self.network.sides
        if len(sides) == 1 and side not in sides:
            raise UsageError(f"{self.name} plays only the {sides[0]}; pair it with another as FOX+GEESE")

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return not self.network.is_deterministic

    def training_task(self) -> TrainingTask | None:
        return self.network.task or self.network.task_that_fits()

    def evaluator(self, side: int) -> Evaluator:
        return self.network

    def met(self, suite: str) -> set[int] | None:
        met = self.network.met or {}
        return set(met[suite]) if suite in met else None

    def user_modules(self) -> set[str]:
        return self.network.user_modules()

    def with_evaluators(self, change: Callable[[Evaluator], Evaluator]) -> Agent:
        changed = copy.copy(self)
        changed.network = change(self.network)
        return changed


# Checking a network's outputs


def _as_array(output: Any) -> Array:
    if hasattr(output, "detach"):  # a PyTorch tensor may need gradients, be on a GPU, or be a bfloat16
        output = output.detach().cpu().float()
    return np.asarray(output, np.float32)


def _as_scores(reply: Any, shape: tuple[int, ...]) -> Scores:
    """Raises unless the reply is logits of this shape, and perhaps a value for each row."""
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


@kernel
def _mask_logits(given: Array, allowed: Masks, logits: Array) -> bool:
    """Copy the allowed logits, cut to a finite size, and give the others -inf. Returns whether one is NaN."""
    size = given.size
    given, allowed, logits = given.reshape(size), allowed.reshape(size), logits.reshape(size)
    has_nan = False
    for index in range(size):
        is_nan = given[index] != given[index]
        has_nan |= (allowed[index] != 0) & is_nan
        finite = min(max(given[index], -_LARGEST_LOGIT), _LARGEST_LOGIT)
        logits[index] = finite if allowed[index] else np.float32(-np.inf)
    return has_nan


def checked_scores(name: str, reply: Any, allowed: Masks, games: GameArray | None = None) -> Scores:
    """A network's reply, which is logits or (logits, values), with the other actions ruled out.

    Give the `games` if the network plays its highest logit. Then a bad row forfeits only its own game.
    """
    try:
        given, values = _as_scores(reply, allowed.shape)
    except UsageError as error:
        faults = dict.fromkeys(range(len(allowed)), str(error))
        raise bad_reply(name, np.zeros(len(allowed), np.int64), faults, games) from None
    logits = np.empty(given.shape, np.float32)
    has_nan = _mask_logits(np.ascontiguousarray(given), np.ascontiguousarray(allowed), logits)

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


# Networks of fixed shapes


def observation_that_fits(name: str, shape: tuple[Any, ...] | None, actions: int | None, rules: Rules) -> str:
    """The kind of observation for a network of these sizes. A size of None fits any."""
    network_sizes = (*(shape or ()), actions)
    for kind in OBSERVATIONS:
        env_sizes = (*rules.observation_high(kind).shape, rules.num_actions)
        if len(env_sizes) != len(network_sizes):
            continue
        if all(size in (None, env_size) for size, env_size in zip(network_sizes, env_sizes, strict=True)):
            return kind
    raise UsageError(
        f"{name} has observations {shape} and {actions or 'any number of'} actions, so it was not made for "
        f"this {rules.title} on {rules.board.label}"
    )


class ObservationEvaluator(Evaluator):
    """The base of every format whose network takes the env's observations in one fixed shape."""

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
        if self.gives_q_values:
            values = np.where(masks, logits, -np.inf).max(axis=1)
        return Scores(logits, values)


# A user's function


def accepts(function: Any, count: int) -> bool:
    """Whether it can be called with so many arguments."""
    arguments = [None] * count
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _holds_logits(reply: Any) -> bool:
    """Whether a function's reply is logits, or logits and values, and not actions."""
    if isinstance(reply, tuple | list):
        return len(reply) == 2 and getattr(reply[0], "ndim", 0) == 2
    return bool(getattr(reply, "ndim", 0) == 2 and reply.shape[1] > 1)


class FunctionEvaluator(Evaluator):
    """Calls `function(observations, masks)`, or `function(observations)`, once for a whole batch.

    The function returns an action for each row, or logits, or logits and values.
    """

    is_deterministic = False
    rows_at_once = MAX_GAMES

    def __init__(self, function: Chooser, name: str | None = None) -> None:
        self.function: Callable[..., Any] = function
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.takes_masks = accepts(function, 2)
        self.observation = "flat"
        self.observation_is_fixed = False

    def check(self, rules: Rules) -> None:
        """It may play any game."""

    def with_observation(self, observation: str, fixed: bool = False) -> Self:
        if self.observation_is_fixed and not fixed:
            return self
        return self.changed(observation=observation, observation_is_fixed=fixed)

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        observations, masks = rules.observe(games, self.observation)
        reply = self.function(observations, masks) if self.takes_masks else self.function(observations)
        if _holds_logits(reply):
            # The function may have written to the masks that it was given.
            allowed = rules.masks(games) if self.masked else np.ones_like(masks)
            return checked_scores(self.name, reply, allowed, games)

        actions = checked_reply(self.name, reply, rules, games, question=games)
        is_chosen = actions[:, None] == np.arange(rules.num_actions)
        return Scores(np.where(is_chosen, np.float32(0), np.float32(-np.inf)), None)

    def user_modules(self) -> set[str]:
        return {self.function.__module__}
