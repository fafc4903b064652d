"""`mcts:SIMULATIONS:POLICY`: the agent that searches with another agent's networks as its guide.

A search wants logits, and values on the scale of the game's results. So this file tries a network on a few
positions to refuse one that gives something else, converts a critic's returns, and asks each side's network
about that side's positions. Without a network, random playouts stand in.
"""

import functools
from collections.abc import Callable

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.core.evaluator import Evaluator, Scores, TrainingTask
from marblegym.agents.search.simulations import Evaluate, SearchResult, TreeSearch, blank_result, fill_rows
from marblegym.envs.core.arrays import Actions, Array, Flags, GameArray, Masks, Seeds, copy_games
from marblegym.envs.core.bits import scramble_all
from marblegym.envs.core.registry import first_game_for_two
from marblegym.envs.core.rules import Rules, outcomes, positions_of_random_games
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.solitaire.kernels import count_marbles
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.support.errors import UsageError

_LONGEST_LINE = 200  # actions; a game that is played out for longer counts as a draw
_LEAST_TEMPERATURE = 0.25  # sharper priors would keep the search from ever doubting them
_LEAST_DISCOUNT = 1e-6  # of a win; float32 returns hold nothing of a smaller one
_TRIAL_ACTIONS = 16
_ROUNDING = 0.01  # of a sum of probabilities in bfloat16
# A critic overshoots a little, which is cut off. With dense rewards or shaping, a game pays up to 2.
_LARGEST_VALUE = 1.5
_LARGEST_RETURN = 2.5


class SearchAgent(Agent):
    def __init__(self, name: str, simulations: int, guide: Agent) -> None:
        self.name = name
        self.simulations = simulations
        self.parts = (guide,)
        self.trusted = guide.trusted
        self.game = first_game_for_two()  # for a network that does not say what it learnt

    @property
    def guide(self) -> Agent:
        return self.parts[0]

    def check(self, rules: Rules, side: str | None = None) -> None:
        self.guide.check(rules, side)
        for player, player_name in enumerate(rules.players):
            if side not in (None, player_name):
                continue
            network = self.guide.evaluator(player)
            if network is None or not network.has_values(rules):
                raise UsageError(
                    f"{self.guide.name} cannot guide a search; that takes a trained policy, or a network "
                    "that gives logits and values"
                )
            check_guide(network, rules, player)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self.guide.uses_seed(rules, side)

    def training_task(self) -> TrainingTask | None:
        return self.guide.training_task()

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        return self.search(rules, games, seeds).actions

    def search(
        self, rules: Rules, games: GameArray, seeds: Seeds, explore: bool = False, puct: bool = False
    ) -> SearchResult:
        found = blank_result(rules, len(games))
        sides = rules.to_act(games)
        for side in np.unique(sides).tolist():
            rows = np.flatnonzero(sides == side)
            network = self.guide.evaluator(side)
            assert network is not None
            evaluate = _guide_for_side(self.guide, rules, side)
            search = TreeSearch(
                rules, evaluate, self.simulations, explore, puct, network.discount, network.stall_cost
            )
            with network.in_use():
                if _has_critic(network) and len(rules.players) == 1 and not explore:
                    # A critic values its policy's sampled play, and may doubt a line that the policy wins by.
                    # With no opponent, playing that line out is a proof.
                    won, first_actions = _wins_alone(rules, evaluate, games.take(rows))
                    proved_rows = rows[won]
                    winning_actions = first_actions[won]
                    found.actions[proved_rows] = winning_actions
                    found.values[proved_rows] = 1
                    found.action_weights[proved_rows, winning_actions] = 1
                    found.visits[proved_rows, winning_actions] = 1
                    rows = rows[~won]
                fill_rows(found, rows, search(games.take(rows), seeds[rows]))
        return found


def _has_critic(network: Evaluator) -> bool:
    """Earlier files name no reward, but they do say that a critic has seen only its own side."""
    return network.reward is not None or not network.judges_both_sides


def _wins_alone(rules: Rules, evaluate: Evaluate, roots: GameArray) -> tuple[Flags, Actions]:
    """Which games of one player are won by always playing the highest logit, and the first such action."""
    games = copy_games(roots)
    logits, _ = evaluate(games)
    first_actions = logits.argmax(axis=1)
    actions = first_actions.copy()
    for _ in range(_LONGEST_LINE):
        rules.play(games, actions)
        playing = np.flatnonzero(games["ending"] == 0)
        if not len(playing):
            break
        logits, _ = evaluate(games.take(playing))
        actions[playing] = logits.argmax(axis=1)
    return rules.winners(games) == 0, first_actions


# Asking the networks


def _guide_for_side(agent: Agent, rules: Rules, side: int) -> Evaluate:
    """For the trees in whose roots `side` acts.

    The other side's positions go to its own network if it has one, or else to this side's if that can value
    them. Failing both, they get no network.
    """
    other_side = len(rules.players) - 1 - side
    own_network = agent.evaluator(side)
    other_network = agent.evaluator(other_side)
    assert own_network is not None
    evaluate_own = _with_network(rules, own_network, side)
    if other_network is not None and other_network is not own_network and other_network.has_values(rules):
        evaluate_other = _with_network(rules, other_network, other_side)
    elif own_network.judges_both_sides or len(rules.players) == 1:
        return evaluate_own
    else:
        evaluate_other = functools.partial(_without_network, rules)

    def evaluate(games: GameArray) -> tuple[Array, Array]:
        logits = np.empty((len(games), rules.num_actions), np.float32)
        values = np.empty(len(games), np.float32)
        is_own = rules.to_act(games) == side
        for evaluate_side, is_chosen in ((evaluate_own, is_own), (evaluate_other, ~is_own)):
            rows = np.flatnonzero(is_chosen)
            if len(rows):
                logits[rows], values[rows] = evaluate_side(games.take(rows))
        return logits, values

    return evaluate


def _with_network(rules: Rules, network: Evaluator, side: int) -> Evaluate:
    check_guide(network, rules, side)
    temperature = max(network.temperature, _LEAST_TEMPERATURE)
    convert_returns = _CONVERSIONS.get((type(rules), network.reward))

    def evaluate(games: GameArray) -> tuple[Array, Array]:
        logits, values = network(rules, games)
        if values is None:
            raise UsageError(f"{network.name} gives no values")
        if convert_returns is not None:
            values = convert_returns(network, rules, games, values)
        if not network.masked:
            logits = np.where(rules.masks(games), logits, np.float32(-np.inf))
        if temperature != 1:
            logits = logits / temperature
        return logits, values.clip(-1, 1)

    return evaluate


def _without_network(rules: Rules, games: GameArray) -> tuple[Array, Array]:
    """No action is preferred, and a value of NaN stands for that of the position before."""
    return _uniform_logits(rules, games), np.full(len(games), np.nan)


def _uniform_logits(rules: Rules, games: GameArray) -> Array:
    return np.where(rules.masks(games), np.float32(0), np.float32(-np.inf))


class Playouts(Evaluator):
    """Values each position by one random game from it, which the seed and that position decide."""

    name = "playouts"
    trusted = True

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def check(self, rules: Rules) -> None:
        """It plays any game."""

    def _scores(self, rules: Rules, games: GameArray) -> Scores:
        streams = rules.keys(games, False) ^ self.seed
        scramble_all(streams)
        played = copy_games(games)
        actions = np.empty(len(games), np.int64)
        for _ in range(_LONGEST_LINE):
            if played["ending"].all():
                break
            rules.fill_samples(played, streams, actions)
            rules.play(played, actions)
        values = outcomes(rules, played)[np.arange(len(games)), rules.to_act(games)]
        return Scores(_uniform_logits(rules, games), values)


# From a critic's returns to the game's results


def _solitaire_values(critic: Evaluator, rules: Rules, games: GameArray, returns: Array) -> Array:
    """1 for the return of a perfect game from that position, and 0 for that of any lost one.

    Every win takes one jump for each marble but the last, so the marbles tell what its jumps earn, and by how
    much its last reward is discounted.
    """
    holes = len(rules.board)
    jump_reward = 1 / (holes - 2) if critic.reward == "dense" else 0.0
    discounts = critic.gamma ** np.arange(holes, dtype=np.float64)
    last_jumps = count_marbles(games["marbles"]) - 2  # counted from 0
    paid_for_jumps = jump_reward * discounts.cumsum()[last_jumps]
    chances: Array = (returns - paid_for_jumps) / np.maximum(discounts[last_jumps], _LEAST_DISCOUNT)
    return chances.clip(0, 1)


# By game and by the env's option `reward`. Under any other reward, returns are the game's results already.
_CONVERSIONS: dict[tuple[type[Rules], str | None], Callable[[Evaluator, Rules, GameArray, Array], Array]] = {
    (Solitaire, "dense"): _solitaire_values,
    (Solitaire, "sparse"): _solitaire_values,
}
_NOT_ABOUT_WINNING = {(FoxAndGeese, "points")}


# Trying a network before it guides a search


def check_guide(network: Evaluator, rules: Rules, side: int) -> None:
    """Raise if a search would misread what the network says about this side's positions."""
    if network.passed_search_trial or (network.trusted and network.reward is None):
        return
    if (type(rules), network.reward) in _NOT_ABOUT_WINNING:
        raise UsageError(
            f"{network.name} cannot guide a search: it learnt with reward={network.reward!r}, so its values "
            "do not tell who wins. Train it with the default reward"
        )
    trial = _trial(network, rules, side)
    if trial is None:
        return

    masks, scores = trial
    if _are_probabilities(scores.logits, masks):
        raise UsageError(
            f"{network.name} gives probabilities, and a search takes logits; leave out its softmax, or "
            "return their logarithms"
        )
    if scores.values is not None:
        furthest = scores.values[np.abs(scores.values).argmax()]
        largest = _LARGEST_VALUE if network.reward is None else _LARGEST_RETURN
        if abs(furthest) > largest:
            raise UsageError(
                f"{network.name} gives the value {furthest:.3g}, and a search takes values from "
                f"{1 - len(rules.players)} for a loss to 1 for a win; bring them to that scale, or train it "
                "with rewards on that scale"
            )
    network.passed_search_trial = True


def gives_probabilities(network: Evaluator, rules: Rules, side: int) -> bool:
    """Whether what it gives in place of logits has been through a softmax already."""
    if network.trusted:
        return False
    trial = _trial(network, rules, side)
    if trial is None:
        return False
    masks, scores = trial
    return _are_probabilities(scores.logits, masks)


@functools.lru_cache(maxsize=16)
def _trial_positions(rules: Rules) -> GameArray:
    """The opening of one random game. It is always the same, so no refusal depends on what is searched."""
    start = rules.without_turn_limit(rules.start)
    return positions_of_random_games(rules, start, _TRIAL_ACTIONS, np.random.default_rng(0))


def _trial(network: Evaluator, rules: Rules, side: int) -> tuple[Masks, Scores] | None:
    """The masks of some positions of this side, and what the network says about them unmasked."""
    games = _trial_positions(rules)
    games = games.take(np.flatnonzero(rules.to_act(games) == side))
    if not len(games):
        return None
    unmasked = network.changed(masked=False)
    try:
        return rules.masks(games), unmasked(rules, games)
    except Exception:  # the caller's own calls report a failure, as they do for any agent
        return None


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
