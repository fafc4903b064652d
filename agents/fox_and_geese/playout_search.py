"""The yardstick `mcts:SIMULATIONS`: tree search for Fox and Geese, with short greedy playouts."""

import math

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.fox_and_geese.heuristic import flock_score, greedy_action
from marblegym.envs.core.arrays import Actions, Array, Entry, GameArray, GameRow, Seeds
from marblegym.envs.core.bits import below, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels as fox
from marblegym.envs.fox_and_geese import kernels as t
from marblegym.envs.fox_and_geese.kernels import side_to_act
from marblegym.envs.fox_and_geese.rules import FoxAndGeese

_PLAYOUT_TURNS = 4
_SCORE_SCALE = 600.0
# The children of a node are adjacent. `total` sums values for the geese, from -1 to 1.
_NODE = np.dtype(
    [
        *((name, np.int32) for name in ("parent", "first_child", "visits")),
        *((name, np.float32) for name in ("total", "prior")),
        *((name, np.int16) for name in ("children", "action")),
    ]
)


@inline
def _plant(node: Entry, parent: int, action: int, prior: float) -> None:
    node.parent, node.action, node.prior = parent, action, prior
    node.visits, node.total, node.children = 0, 0.0, 0


@kernel
def _descend(tree: Array, game: GameRow) -> int:
    """Follow the PUCT rule to a leaf, playing its actions on `game`. An untried action counts as average."""
    at = 0
    while tree[at].children:
        node, sign = tree[at], 1 - 2 * side_to_act(game)
        average, reach, best = node.total / node.visits, math.sqrt(node.visits), -math.inf
        for index in range(node.first_child, node.first_child + node.children):
            child = tree[index]
            mean = child.total / child.visits if child.visits else average
            puct_score = sign * mean + reach * child.prior / (1 + child.visits)
            if puct_score > best:
                at, best = index, puct_score
        fox.apply(game, tree[at].action)
    return at


@kernel
def _expand(tree: Array, leaf: int, size: int, game: GameRow, seed: int, actions: Array) -> int:
    """Add the leaf's children, starting at a random one so that ties are fair. Returns the new size."""
    count = fox.list_actions(game, actions)
    tree[leaf].first_child, tree[leaf].children = size, count
    offset = below(scramble(seed + leaf), count)
    for index in range(count):
        action = actions[(index + offset) % count]
        _plant(tree[size + index], leaf, action, 1 / count)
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
    first, best, most = tree[0].first_child, 0, -math.inf
    for index in range(first, first + tree[0].children):
        child = tree[index]
        mean = (1 - 2 * side) * child.total / child.visits if child.visits else child.prior
        if child.visits + mean / 4 > most:
            best, most = child.action, child.visits + mean / 4
    return best


@kernel
def _search_with_playouts(
    roots: GameArray, seeds: Seeds, count: int, workspace: tuple[Array, ...], chosen: Array
) -> None:
    tree, games, actions = workspace
    for row in range(len(roots)):
        _plant(tree[0], -1, 0, 1.0)
        size, seed = 1, seeds[row]
        for _ in range(count):
            games[0] = roots[row]
            game = games[0]
            leaf = _descend(tree, game)
            size = _expand(tree, leaf, size, game, seed, actions)
            last_turn = game.turns + _PLAYOUT_TURNS
            # Stop only before the flock's move, when the fox has had its captures.
            while game.ending == t.PLAYING and (game.turns < last_turn or game.phase != t.FLOCK_MOVES):
                seed = scramble(seed)
                fox.apply(game, greedy_action(game, seed, actions, games[1:]))
            _back_up(tree, leaf, _value(game))
        chosen[row] = _most_visited(tree, side_to_act(roots[row]))


class PlayoutSearch(Agent):
    game = FoxAndGeese

    def __init__(self, name: str, simulations: int) -> None:
        self.name, self.simulations = name, simulations

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        chosen, tree = np.empty(len(games), np.int64), np.empty(1 + self.simulations * fox.MAX_CHOICES, _NODE)
        workspace = tree, np.zeros(3, t.GAME), np.empty(fox.MAX_CHOICES, np.int16)
        _search_with_playouts(games, seeds, self.simulations, workspace, chosen)
        return chosen
