"""Kernels check no bounds, so a user's actions are checked here before they reach one."""

import numpy as np

from marblegym.envs.core.arrays import Actions, Array, Games, Seeds
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import quote


@kernel
def _largest_unsigned(numbers: Array) -> int:
    """Read as unsigned, a negative number is huge, so one comparison checks both ends of a range."""
    largest = np.uint64(0)
    for index in range(len(numbers)):
        largest = max(largest, np.uint64(numbers[index]))
    return int(min(largest, np.uint64(1 << 62)))


def check_action(rules: Rules, action: object) -> int:
    if isinstance(action, np.ndarray) and action.shape == ():
        action = action[()]
    if isinstance(action, bool) or not isinstance(action, int | np.integer):
        raise WrongTypeError(f"an action must be one integer, not {quote(action)}")
    if not 0 <= action < len(rules.moves):
        raise UsageError(f"action {action} is outside the action space 0 to {len(rules.moves) - 1}")
    return int(action)


def check_actions(rules: Rules, actions: object, count: int) -> Actions:
    """`actions` as the int64 array that kernels may index with."""
    try:
        array = np.asarray(actions)
    except ValueError:
        raise UsageError(f"actions must be {count:,} integers, not {quote(actions)}") from None
    if array.dtype.kind not in "iu" and array.size:
        raise WrongTypeError(f"actions must be integers, not {array.dtype}")
    if array.shape != (count,):
        raise UsageError(f"actions must have the shape ({count},), not {array.shape}")
    plain = np.ascontiguousarray(array, np.int64)
    if count and _largest_unsigned(plain) >= len(rules.moves):
        row = int(plain.view(np.uint64).argmax())
        raise UsageError(
            f"action {array[row]} for game {row} is outside the action space 0 to {len(rules.moves) - 1}"
        )
    return plain


def refuse_illegal(rules: Rules, games: Games, actions: Actions) -> None:
    """Raise for the first illegal action in an unfinished game."""
    legal = rules.masks(games)[np.arange(len(games)), actions]
    for row in np.flatnonzero((legal == 0) & (games["ending"] == 0))[:1]:
        where = f" in game {row}" if len(games) > 1 else ""
        reason = rules.notation.why_illegal(games[row], actions[row])
        raise UsageError(f"{rules.notation.move_names[actions[row]]} is illegal{where}: {reason}")


def refuse_finished(rules: Rules, games: Games) -> None:
    for row in np.flatnonzero(games["ending"])[:1]:
        which = f"position {row}" if len(games) > 1 else "the position"
        raise UsageError(f"{which} is a finished game: {rules.notation.why_finished(games[row])}")


def random_actions(rules: Rules, games: Games, seeds: Seeds) -> Actions:
    """A uniform legal action for each game, and 0 for a finished one."""
    actions = np.empty(len(games), np.int64)
    rules.fill_samples(games, seeds.copy(), actions)
    return actions
