"""What a search asks of a network: logits, and values on the scale of the game's results."""

import functools

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.agents.networks.returns import check_returns, values_of_returns
from marblegym.agents.search.simulations import Evaluate
from marblegym.envs.core.actions import random_actions
from marblegym.envs.core.arrays import Array, Games, Masks, copy_games, join_games
from marblegym.envs.core.bits import random_words
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError

_LEAST_TEMPERATURE = 0.25  # sharper priors would keep the search from ever doubting them
_TRIAL_ACTIONS = 16
_ROUNDING = 0.01  # of a sum of probabilities in bfloat16
# A critic overshoots a little, which is cut off. With dense rewards or shaping, a game pays up to 2.
_LARGEST_VALUE, _LARGEST_RETURN = 1.5, 2.5


@functools.lru_cache(maxsize=16)
def _trial_positions(rules: Rules) -> Games:
    """The opening of one random game. It is always the same, so no refusal depends on what is searched."""
    game = copy_games(rules.without_turn_limit(rules.start))
    seen: list[Games] = []
    generator = np.random.default_rng(0)
    while len(seen) < _TRIAL_ACTIONS and not game["ending"][0]:
        seen.append(copy_games(game))
        rules.play(game, random_actions(rules, game, random_words(generator, 1)))
    return join_games(seen)


def _are_probabilities(outputs: Array, masks: Masks) -> bool:
    """Whether every row is a distribution over all actions, or one that was masked before or afterwards."""
    legal = np.where(masks, outputs, 0)
    legal_sums = legal.sum(axis=1)
    illegal_sums = np.where(masks, 0, outputs).clip(min=0).sum(axis=1)
    if (legal < 0).any() or not legal_sums.any():
        return False
    sums_to_one = np.abs(legal_sums + illegal_sums - 1) <= _ROUNDING
    is_masked = (illegal_sums == 0) & (legal_sums <= 1 + _ROUNDING)
    return bool((sums_to_one | is_masked).all())


def _trial(network: Evaluator, rules: Rules, side: int) -> tuple[Masks, Scores] | None:
    """What the network says, unmasked, about some positions of this side."""
    games = _trial_positions(rules)
    games = games.take(np.flatnonzero(rules.to_act(games) == side))
    if not len(games):
        return None
    try:
        return rules.masks(games), network.changed(masked=False)(rules, games)
    except Exception:  # the caller's own calls report a failure, as they do for any agent
        return None


def gives_probabilities(network: Evaluator, rules: Rules, side: int) -> bool:
    """Whether what it gives in place of logits has been through a softmax already."""
    if network.is_ours or (trial := _trial(network, rules, side)) is None:
        return False
    masks, (outputs, _) = trial
    return _are_probabilities(outputs, masks)


def check_guide(network: Evaluator, rules: Rules, side: int) -> None:
    """Raise if a search would misread what the network says about this side's positions."""
    if network.passed_search_trial or (network.is_ours and network.reward is None):
        return
    check_returns(network, rules)
    if (trial := _trial(network, rules, side)) is None:
        return
    masks, (outputs, values) = trial
    if _are_probabilities(outputs, masks):
        raise UsageError(
            f"{network.name} gives probabilities, and a search takes logits; leave out its softmax, or "
            "return their logarithms"
        )
    furthest = 0.0 if values is None else values[np.abs(values).argmax()]
    if abs(furthest) > (_LARGEST_VALUE if network.reward is None else _LARGEST_RETURN):
        raise UsageError(
            f"{network.name} gives the value {furthest:.3g}, and a search takes values from "
            f"{1 - len(rules.players)} for a loss to 1 for a win; bring them to that scale, or train it with "
            "rewards on that scale"
        )
    network.passed_search_trial = True


def _asking(rules: Rules, network: Evaluator | None, side: int) -> Evaluate:
    if network is None:
        return functools.partial(_without_network, rules)
    check_guide(network, rules, side)
    temperature = max(network.temperature, _LEAST_TEMPERATURE)

    def evaluate(games: Games) -> tuple[Array, Array]:
        logits, values = network(rules, games)
        if values is None:
            raise UsageError(f"{network.name} gives no values")
        values = values_of_returns(network, rules, games, values)
        if not network.masked:
            logits = np.where(rules.masks(games), logits, np.float32(-np.inf))
        return logits if temperature == 1 else logits / temperature, values.clip(-1, 1)

    return evaluate


def _without_network(rules: Rules, games: Games) -> tuple[Array, Array]:
    """No action is preferred, and the value stays that of the position before."""
    return np.where(rules.masks(games), np.float32(0), np.float32(-np.inf)), np.full(len(games), np.nan)


def guide_for_side(agent: Actor, rules: Rules, side: int) -> Evaluate:
    """A network that has acted for only one side is not asked about the other's positions."""
    other_side = len(rules.players) - 1 - side
    own, other = agent.evaluator(side), agent.evaluator(other_side)
    assert own is not None
    ask_own = _asking(rules, own, side)
    if other is own or other is None or not other.has_values(rules):
        if own.judges_both_sides or len(rules.players) == 1:
            return ask_own
        other = None
    ask_other = _asking(rules, other, other_side)

    def evaluate(games: Games) -> tuple[Array, Array]:
        logits = np.empty((len(games), rules.num_actions), np.float32)
        values = np.empty(len(games), np.float32)
        is_own = rules.to_act(games) == side
        for ask, rows in ((ask_own, is_own), (ask_other, ~is_own)):
            if rows.any():
                logits[rows], values[rows] = ask(games.take(np.flatnonzero(rows)))
        return logits, values

    return evaluate
