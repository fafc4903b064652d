"""From the returns that a critic learnt under an env's rewards to the values that a search takes."""

from collections.abc import Callable

import numpy as np

from marblegym.agents.core.evaluator import Evaluator
from marblegym.envs.core.arrays import Array, Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.state import count_marbles
from marblegym.envs.support.errors import UsageError

_LEAST_DISCOUNT = 1e-6  # of a win; float32 returns hold nothing of a smaller one


def _solitaire_values(critic: Evaluator, rules: Rules, games: Games, returns: Array) -> Array:
    """1 for the return of a perfect game from that position, and 0 for that of any lost one.

    Every win takes one jump for each marble but the last, so the marbles tell what its jumps earn, and by how
    much its last reward is discounted.
    """
    jump_reward = (critic.reward == "dense") / (len(rules.board) - 2)
    discounts = critic.gamma ** np.arange(len(rules.board), dtype=np.float64)
    last_jumps = count_marbles(games["marbles"]) - 2
    for_jumps = jump_reward * discounts.cumsum()[last_jumps]
    chances: Array = (returns - for_jumps) / np.maximum(discounts[last_jumps], _LEAST_DISCOUNT)
    return chances.clip(0, 1)


# Under any other reward, returns are the game's results already.
_CONVERSIONS: dict[tuple[type[Rules], str | None], Callable[[Evaluator, Rules, Games, Array], Array]] = {
    (Solitaire, "dense"): _solitaire_values,
    (Solitaire, "sparse"): _solitaire_values,
}
_NOT_ABOUT_WINNING = {(FoxAndGeese, "points")}


def check_returns(critic: Evaluator, rules: Rules) -> None:
    if (type(rules), critic.reward) in _NOT_ABOUT_WINNING:
        raise UsageError(
            f"{critic.name} cannot guide a search: it learnt with reward={critic.reward!r}, so its values do "
            "not tell who wins. Train it with the default reward"
        )


def values_of_returns(critic: Evaluator, rules: Rules, games: Games, returns: Array) -> Array:
    convert = _CONVERSIONS.get((type(rules), critic.reward))
    return returns if convert is None else convert(critic, rules, games, returns)
