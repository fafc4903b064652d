"""A user's function as an evaluator."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from marblegym.agents.core.agent import checked_reply
from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.agents.networks.observations import checked_scores
from marblegym.envs.core.arrays import MAX_GAMES, Array, Games
from marblegym.envs.core.rules import Rules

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

    def _scores(self, rules: Rules, games: Games) -> Scores:
        reply = self.function(*rules.observe(games, self.observation)[: 1 + self.takes_masks])
        if _holds_logits(reply):
            masks = rules.masks(games)
            return checked_scores(self.name, reply, masks if self.masked else np.ones_like(masks), games)
        chosen = checked_reply(self.name, reply, rules, games)[:, None] == np.arange(rules.num_actions)
        return Scores(np.where(chosen, np.float32(0), np.float32(-np.inf)), None)

    def user_modules(self) -> set[str]:
        return {self.function.__module__}
