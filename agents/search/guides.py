"""What guides a search: a network's logits and its values on the scale of the results, or random games."""

import functools
from collections.abc import Callable

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.core.evaluator import Evaluator, Scores
from marblegym.agents.search.simulations import Evaluate
from marblegym.envs.core.arrays import Array, GameArray, Masks, copy_games, join_games
from marblegym.envs.core.bits import random_words, scramble_all
from marblegym.envs.core.rules import Rules, outcomes, random_actions
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.kernels import count_marbles
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError

_LEAST_DISCOUNT = 1e-6  # of a win; float32 returns hold nothing of a smaller one


def _solitaire_values(critic: Evaluator, rules: Rules, games: GameArray, returns: Array) -> Array:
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
_CONVERSIONS: dict[tuple[type[Rules], str | None], Callable[[Evaluator, Rules, GameArray, Array], Array]] = {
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


def values_of_returns(critic: Evaluator, rules: Rules, games: GameArray, returns: Array) -> Array:
    convert = _CONVERSIONS.get((type(rules), critic.reward))
    return returns if convert is None else convert(critic, rules, games, returns)


# What a search asks of a network: logits, and values on the scale of the game's results.


_LEAST_TEMPERATURE = 0.25  # sharper priors would keep the search from ever doubting them
_TRIAL_ACTIONS = 16
_ROUNDING = 0.01  # of a sum of probabilities in bfloat16
# A critic overshoots a little, which is cut off. With dense rewards or shaping, a game pays up to 2.
_LARGEST_VALUE, _LARGEST_RETURN = 1.5, 2.5


@functools.lru_cache(maxsize=16)
def _trial_positions(rules: Rules) -> GameArray:
    """The opening of one random game. It is always the same, so no refusal depends on what is searched."""
    game = copy_games(rules.without_turn_limit(rules.start))
    seen: list[GameArray] = []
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

    def evaluate(games: GameArray) -> tuple[Array, Array]:
        logits, values = network(rules, games)
        if values is None:
            raise UsageError(f"{network.name} gives no values")
        values = values_of_returns(network, rules, games, values)
        if not network.masked:
            logits = np.where(rules.masks(games), logits, np.float32(-np.inf))
        return logits if temperature == 1 else logits / temperature, values.clip(-1, 1)

    return evaluate


def _without_network(rules: Rules, games: GameArray) -> tuple[Array, Array]:
    """No action is preferred, and the value stays that of the position before."""
    return np.where(rules.masks(games), np.float32(0), np.float32(-np.inf)), np.full(len(games), np.nan)


def guide_for_side(agent: Agent, rules: Rules, side: int) -> Evaluate:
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

    def evaluate(games: GameArray) -> tuple[Array, Array]:
        logits = np.empty((len(games), rules.num_actions), np.float32)
        values = np.empty(len(games), np.float32)
        is_own = rules.to_act(games) == side
        for ask, rows in ((ask_own, is_own), (ask_other, ~is_own)):
            if rows.any():
                logits[rows], values[rows] = ask(games.take(np.flatnonzero(rows)))
        return logits, values

    return evaluate


# Values from random games, for a search without a network.


_LONGEST = 200  # actions; a game that lasts longer counts as a draw


class Playouts(Evaluator):
    """One random game from each position, which the seed and that position decide."""

    name, is_ours = "playouts", True

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def check(self, rules: Rules) -> None:
        """It plays any game."""

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        scramble_all(streams := rules.keys(games, False) ^ self.seed)
        played, actions = copy_games(games), np.empty(len(games), np.int64)
        for _ in range(_LONGEST):
            if played["ending"].all():
                break
            rules.fill_samples(played, streams, actions)
            rules.play(played, actions)
        logits = np.where(rules.masks(games), np.float32(0), np.float32(-np.inf))
        return Scores(logits, outcomes(rules, played)[np.arange(len(games)), rules.to_act(games)])
