"""What a user's networks have in common, whichever library runs them: logits and values in, a move out."""

import copy
from abc import abstractmethod
from typing import Any

import numpy as np

from marblegym.agents.actor import Actor, Home, Opinion, softmax
from marblegym.envs.ids import own_ids, rules_of
from marblegym.envs.rules.arrays import Actions, Array, Games, Masks, Seeds
from marblegym.envs.rules.base import OBSERVATIONS, Rules
from marblegym.envs.support.errors import UsageError

Scores = tuple[Array, Array | None]  # logits (games, actions), -inf where illegal, and perhaps values
_ROWS_AT_ONCE = 4096
_HUGE = np.float32(1e30)


def _as_array(output: Any) -> Array:
    """A PyTorch tensor may need gradients, live on a GPU, or have a type that NumPy lacks."""
    return np.asarray(output.detach().cpu().float() if hasattr(output, "detach") else output, np.float32)


def holds_logits(reply: Any) -> bool:
    """Whether a reply is logits, alone or with values, and not one action for each game."""
    first = reply[0] if isinstance(reply, tuple | list) and len(reply) == 2 else None
    return bool(getattr(first, "ndim", 0) == 2 or (getattr(reply, "ndim", 0) == 2 and reply.shape[1] > 1))


def checked_scores(name: str, reply: Any, masks: Masks) -> Scores:
    """A network's reply, which is logits or (logits, values), with the illegal actions ruled out."""

    def bad(fault: str) -> UsageError:
        return UsageError(f"the agent {name} gave a bad reply: {fault}")

    parts = reply if isinstance(reply, tuple | list) else (reply, None)
    if len(parts) != 2:
        raise bad(f"it must be logits, or logits and values, not {len(parts)} things")
    try:
        logits, values = _as_array(parts[0]), None if parts[1] is None else _as_array(parts[1])
    except (TypeError, ValueError):
        raise bad("logits and values must be arrays of numbers") from None
    if logits.shape != masks.shape:
        raise bad(f"logits must have the shape {masks.shape}, not {logits.shape}")
    logits = np.where(masks, logits.clip(-_HUGE, _HUGE), np.float32(-np.inf))
    if np.isnan(logits).any():
        raise bad("the logit of a legal action is NaN")
    if values is None:
        return logits, None
    if values.shape not in ((len(masks),), (len(masks), 1), *[()] * (len(masks) == 1)):
        raise bad(f"values must have the shape ({len(masks)},) or ({len(masks)}, 1), not {values.shape}")
    if not np.isfinite(values).all():
        raise bad("a value is NaN or infinite")
    return logits, values.flatten()


def opinion_of(scores: Scores, temperature: float) -> Opinion | None:
    logits, values = scores
    return None if values is None else Opinion(softmax(logits / temperature), values)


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


class UserNetwork(Actor):
    """Plays the legal action with the highest logit."""

    always_legal = False
    temperature = 1.0  # divides the logits to give probabilities
    close_call = 1e-4  # logits nearer than this may change places by rounding
    has_values = True
    judges_both_sides = True
    trained_in: Home | None = None
    masks_logits = True  # False if it learnt without masks, and so plays its best action even if illegal

    def masked(self) -> Actor:
        twin = copy.copy(self)
        twin.masks_logits = True
        return twin

    @abstractmethod
    def observation(self, rules: Rules) -> str:
        """The kind that it takes. Raises if it was not made for these rules."""

    @abstractmethod
    def run(self, observations: Array, masks: Masks) -> Any:
        """Logits, or logits and values."""

    def check(self, rules: Rules, side: str | None = None) -> None:
        self.observation(rules)

    def home(self) -> Home | None:
        plainest_first = sorted(own_ids().items(), key=lambda entry: len(entry[1]))
        fitting = (Home(env_id, {}) for env_id, _ in plainest_first if self.plays(rules_of(env_id), None))
        return self.trained_in or next(fitting, None)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return False

    def has_opinion(self, rules: Rules, side: str) -> bool:
        return self.plays(rules, side) and self.has_values

    def guide_for(self, rules: Rules, side: int) -> Actor | None:
        return self if self.judges_both_sides and self.has_opinion(rules, rules.players[side]) else None

    def _batch_scores(self, rules: Rules, games: Games) -> Scores:
        observations, masks = rules.observe(games, self.observation(rules))
        allowed = masks if self.masks_logits else np.ones_like(masks)
        return checked_scores(self.name, self.run(observations, masks.copy()), allowed)

    def scores(self, rules: Rules, games: Games) -> Scores:
        firsts = range(0, len(games), _ROWS_AT_ONCE)
        parts = [self._batch_scores(rules, games[first : first + _ROWS_AT_ONCE]) for first in firsts]
        values = [part for _, part in parts if part is not None]
        return np.concatenate([logits for logits, _ in parts]), np.concatenate(values) if values else None

    def pick(self, rules: Rules, games: Games, logits: Array | None = None) -> Actions:
        """The actions for one batch, whose logits may be known already."""
        actions: Actions = (self.scores(rules, games)[0] if logits is None else logits).argmax(axis=1)
        return actions

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        if len(games) == 1:
            return self.pick(rules, games)
        logits = self.scores(rules, games)[0]
        actions = self.pick(rules, games, logits)
        # Rounding varies with the batch, so a close call is settled with that game alone.
        second, best = np.partition(logits, -2, axis=1)[:, -2:].T
        for row in np.flatnonzero(best - second < self.close_call * (1 + np.abs(best))):
            actions[row] = self.pick(rules, games[row : row + 1])[0]
        return actions

    def opinion(self, rules: Rules, games: Games, least_temperature: float = 0.0) -> Opinion | None:
        logits, values = self.scores(rules, games)
        legal = np.where(rules.masks(games), logits, np.float32(-np.inf))
        return opinion_of((legal, values), max(least_temperature, self.temperature))
