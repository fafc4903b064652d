"""The yardstick `mcts:SIMULATIONS`: tree search for Fox and Geese, with short greedy playouts."""

import math

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.fox_and_geese.heuristic import flock_score, greedy_action, sign_of
from marblegym.envs.core.arrays import Actions, Array, Entry, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels
from marblegym.envs.fox_and_geese.kernels import side_to_act
from marblegym.envs.fox_and_geese.rules import FoxAndGeese

_PLAYOUT_TURNS = 4
_SCORE_SCALE = 600.0  # divides the heuristic's score, before a tanh makes a value of it
_NODE = np.dtype(
    [
        ("parent", np.int32),
        ("first_child", np.int32),  # the children are adjacent
        ("visits", np.int32),
        ("total", np.float32),  # the sum of its values for the geese, which are from -1 to 1
        ("prior", np.float32),
        ("children", np.int16),
        ("action", np.int16),
    ]
)


@inline
def _reset_node(node: Entry, parent: int, action: int, prior: float) -> None:
    node.parent = parent
    node.action = action
    node.prior = prior
    node.visits = 0
    node.total = 0.0
    node.children = 0


@kernel
def _descend(tree: Array, game: GameRow) -> int:
    """Follow the PUCT rule to a leaf, playing its actions on `game`. An untried action counts as average."""
    at = 0
    while tree[at].children:
        node = tree[at]
        sign = sign_of(side_to_act(game))
        average = node.total / node.visits
        exploration = math.sqrt(node.visits)
        best = -math.inf
        for index in range(node.first_child, node.first_child + node.children):
            child = tree[index]
            mean = child.total / child.visits if child.visits else average
            puct_score = sign * mean + exploration * child.prior / (1 + child.visits)
            if puct_score > best:
                at, best = index, puct_score
        kernels.apply(game, tree[at].action)
    return at


@kernel
def _expand(tree: Array, leaf: int, size: int, game: GameRow, seed: int, actions: Array) -> int:
    """Add the leaf's children, starting at a random one so that ties are fair. Returns the new size."""
    count = kernels.list_actions(game, actions)
    tree[leaf].first_child = size
    tree[leaf].children = count
    offset = below(scramble(seed + leaf), count)
    for index in range(count):
        action = actions[(index + offset) % count]
        _reset_node(tree[size + index], leaf, action, 1 / count)
    return size + count


@inline
def _back_up(tree: Array, at: int, value: float) -> None:
    while at >= 0:
        tree[at].visits += 1
        tree[at].total += value
        at = tree[at].parent


@inline
def _value(game: GameRow) -> float:
    return math.tanh(flock_score(game) / _SCORE_SCALE)


@kernel
def _most_visited(tree: Array, side: int) -> int:
    """The root's action with the most visits. Its mean value is too small to do more than break ties."""
    first = tree[0].first_child
    best, best_score = 0, -math.inf
    for index in range(first, first + tree[0].children):
        child = tree[index]
        mean = sign_of(side) * child.total / child.visits if child.visits else child.prior
        score = child.visits + mean / 4
        if score > best_score:
            best, best_score = child.action, score
    return best


@kernel
def _search_with_playouts(
    roots: GameArray, seeds: Seeds, simulations: int, workspace: tuple[Array, ...], chosen: Array
) -> None:
    tree, games, actions = workspace
    for row in range(len(roots)):
        _reset_node(tree[0], -1, 0, 1.0)
        size = 1
        seed = seeds[row]
        for _ in range(simulations):
            games[0] = roots[row]
            game = games[0]
            leaf = _descend(tree, game)
            size = _expand(tree, leaf, size, game, seed, actions)
            last_turn = game.turns + _PLAYOUT_TURNS
            # Stop only before the flock's move, when the fox has had its captures.
            while game.ending == kernels.PLAYING and (
                game.turns < last_turn or game.phase != kernels.FLOCK_MOVES
            ):
                seed = scramble(seed)
                kernels.apply(game, greedy_action(game, seed, actions, games[1:]))
            _back_up(tree, leaf, _value(game))
        chosen[row] = _most_visited(tree, side_to_act(roots[row]))


class PlayoutSearch(Agent):
    game = FoxAndGeese

    def __init__(self, name: str, simulations: int) -> None:
        self.name = name
        self.simulations = simulations

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        tree = np.empty(1 + self.simulations * kernels.MAX_CHOICES, _NODE)
        scratch_games = np.zeros(3, kernels.GAME)  # the one that is played, and two for `greedy_action`
        actions = np.empty(kernels.MAX_CHOICES, np.int16)
        chosen = np.empty(len(games), np.int64)
        _search_with_playouts(games, seeds, self.simulations, (tree, scratch_games, actions), chosen)
        return chosen
