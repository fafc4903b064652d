"""Monte Carlo tree search for Fox and Geese, with short playouts or with a trained guide."""

import math

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.fox_and_geese.greedy import greedy_action
from marblegym.agents.fox_and_geese.guides import Guide, guide_for
from marblegym.agents.fox_and_geese.heuristic import flock_score
from marblegym.envs.core.arrays import Actions, Array, Entry, Games, Seeds, State
from marblegym.envs.core.bits import below, scramble
from marblegym.envs.core.jit import inline, kernel
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import kernels as fox
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.kernels import side_to_act
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.support.errors import UsageError

MAX_SIMULATIONS = 100_000
DEFAULT_NUDGE, MAX_NUDGE = 6.0, 50.0
_EXPLORATION, _GUIDED_EXPLORATION = 1.0, 6.0
_PLAYOUT_TURNS = 4
_SCORE_SCALE = 600.0
_NODES_AT_ONCE = 10_000_000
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
def _descend(tree: Array, game: State, exploration: float) -> int:
    """Follow the PUCT rule to a leaf, playing its actions on `game`. An untried action counts as average."""
    at = 0
    while tree[at].children:
        node, sign = tree[at], 1 - 2 * side_to_act(game)
        average, reach, best = node.total / node.visits, exploration * math.sqrt(node.visits), -math.inf
        for index in range(node.first_child, node.first_child + node.children):
            child = tree[index]
            mean = child.total / child.visits if child.visits else average
            puct_score = sign * mean + reach * child.prior / (1 + child.visits)
            if puct_score > best:
                at, best = index, puct_score
        fox.apply(game, tree[at].action)
    return at


@kernel
def _expand(tree: Array, leaf: int, size: int, game: State, priors: Array, seed: int, actions: Array) -> int:
    """Add the leaf's children, starting at a random one so that ties are fair. Returns the new size."""
    count = fox.list_actions(game, actions)
    tree[leaf].first_child, tree[leaf].children = size, count
    offset = below(scramble(seed + leaf), count)
    for index in range(count):
        action = actions[(index + offset) % count]
        _plant(tree[size + index], leaf, action, priors[action] if len(priors) else 1 / count)
    return size + count


@inline
def _back_up(tree: Array, at: int, value: float) -> None:
    while at >= 0:
        tree[at].visits += 1
        tree[at].total += value
        at = tree[at].parent


@inline
def _value(game: State) -> float:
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
    roots: Games, seeds: Seeds, count: int, workspace: tuple[Array, ...], chosen: Array
) -> None:
    tree, games, actions, no_priors = workspace
    for row in range(len(roots)):
        _plant(tree[0], -1, 0, 1.0)
        size, seed = 1, seeds[row]
        for _ in range(count):
            games[0] = roots[row]
            game = games[0]
            leaf = _descend(tree, game, _EXPLORATION)
            size = _expand(tree, leaf, size, game, no_priors, seed, actions)
            last_turn = game.turns + _PLAYOUT_TURNS
            # Stop only before the flock's move, when the fox has had its captures.
            while game.ending == t.PLAYING and (game.turns < last_turn or game.phase != t.FLOCK_MOVES):
                seed = scramble(seed)
                fox.apply(game, greedy_action(game, seed, actions, games[1:]))
            _back_up(tree, leaf, _value(game))
        chosen[row] = _most_visited(tree, side_to_act(roots[row]))


@kernel
def _descend_all(trees: Array, games: Games, leaves: Array, exploration: float) -> None:
    for row in range(len(games)):
        leaves[row] = _descend(trees[row], games[row], exploration)


@kernel
def _grow_all(
    trees: Array,
    sizes: Array,
    leaves: Array,
    games: Games,
    evaluated: tuple[Array, Array],
    seeds: Seeds,
    actions: Array,
) -> None:
    """`evaluated` has a row for each unfinished game, with its value for the side that acts."""
    (priors, values), asked = evaluated, 0
    for row in range(len(games)):
        game, tree = games[row], trees[row]
        if game.ending != t.PLAYING:
            _back_up(tree, leaves[row], _value(game))
            continue
        sizes[row] = _expand(tree, leaves[row], sizes[row], game, priors[asked], seeds[row], actions)
        _back_up(tree, leaves[row], max(-1.0, min(1.0, values[asked])) * (1 - 2 * side_to_act(game)))
        asked += 1


def _nudge_forward(priors: Array, games: Games, nudge: float) -> None:
    """A guide cannot see the clock, and may shuffle. So steps forward gain weight as the limit nears."""
    urgency = np.exp(nudge * (games["turns"] / games["max_turns"]) ** 2 * (games["phase"] == t.FLOCK_MOVES))
    priors[:, 3 * t.STEPS_EACH_WAY : t.FIRST_CAPTURE] *= urgency[:, None]
    priors /= priors.sum(axis=1, keepdims=True)


class Mcts(Actor):
    game = FoxAndGeese

    def __init__(
        self,
        name: str,
        simulations: int,
        guide: Actor | None = None,
        nudge: float = DEFAULT_NUDGE,
        expect: int = 0,
    ) -> None:
        self.name, self.simulations, self.nudge = name, simulations, nudge
        self.parts = (guide,) if guide else ()
        self.expect = expect  # the depth of search that the other side is expected to play like, if any
        self._capacity = 1 + simulations * fox.MAX_CHOICES
        self.always_legal = guide is None or guide.always_legal

    def check(self, rules: Rules, side: str | None = None) -> None:
        super().check(rules)
        for guide in self.parts:
            guide.check(rules, side)
            networks = (guide.evaluator(seat) for seat, name in enumerate(t.SIDES) if side in (None, name))
            if not all(network and network.has_values(rules) for network in networks):
                raise UsageError(
                    f"{guide.name} cannot guide a search; that takes a trained policy, or a network "
                    "that gives logits and values"
                )

    def options(self) -> dict[str, float]:
        return {"nudge": self.nudge} | ({"expect": self.expect} if self.expect else {}) if self.parts else {}

    def choose(self, rules: Rules, games: Games, seeds: Seeds) -> Actions:
        chosen, actions = np.empty(len(games), np.int64), np.empty(fox.MAX_CHOICES, np.int16)
        if not self.parts:
            workspace = np.empty(self._capacity, _NODE), np.zeros(3, t.GAME), actions, np.empty(0, np.float32)
            _search_with_playouts(games, seeds, self.simulations, workspace, chosen)
            return chosen
        at_once = max(1, _NODES_AT_ONCE // self._capacity)
        for side in np.unique(rules.to_act(games)).tolist():
            rows = np.flatnonzero(rules.to_act(games) == side)
            guide = guide_for(self.parts[0], rules, side, self.expect)
            for first in range(0, len(rows), at_once):
                part = rows[first : first + at_once]
                chosen[part] = self._guided(guide, rules, games.take(part), seeds[part], actions)
        return chosen

    def _guided(self, guide: Guide, rules: Rules, roots: Games, seeds: Seeds, actions: Array) -> list[int]:
        """One simulation in every game at a time, so that the guide sees batches. One side acts in all."""
        trees, sizes = np.empty((len(roots), self._capacity), _NODE), np.ones(len(roots), np.int64)
        trees[:, 0] = (-1, 0, 0, 0.0, 1.0, 0, 0)
        rows, leaves = np.arange(len(roots)), np.empty(len(roots), np.int64)
        for _ in range(self.simulations):
            games = roots.take(rows)
            _descend_all(trees, games, leaves, _GUIDED_EXPLORATION)
            unfinished = games.take(np.flatnonzero(games["ending"] == t.PLAYING))
            asked = unfinished if len(unfinished) else rules.start
            priors, values = guide(asked)
            if rules.to_act(roots)[0] == t.GEESE:
                _nudge_forward(priors, asked, self.nudge)
            _grow_all(trees, sizes, leaves, games, (priors, values), seeds, actions)
        return [_most_visited(tree, side) for tree, side in zip(trees, rules.to_act(roots), strict=True)]
