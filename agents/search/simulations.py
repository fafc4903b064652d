"""The loop of a batched search: descend every tree, step all the leaves, and call the network once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marblegym.agents.search import tree
from marblegym.envs.core.arrays import Actions, Array, GameArray, Rewards, Rows, Seeds
from marblegym.envs.core.rules import Rules, outcomes

MAX_SIMULATIONS = 100_000
# Each limit is about 400 MB. Games whose trees would pass either are searched in parts.
NODES_AT_ONCE = 2_000_000
EDGES_AT_ONCE = 16_000_000
_EDGES_FOR_A_NODE = 8  # a first guess
_HEADROOM = 1.5  # for trees that grow wider than their first nodes are
_LEAST_SPREAD = 0.05  # of a node's action values, as a share of the range of values

Evaluate = Callable[[GameArray], tuple[Array, Array]]  # to logits, -inf for illegal actions, and values


class _TooWideError(Exception):
    """Only a search tells how many edges its trees have."""

    def __init__(self, edges: int) -> None:
        self.edges = edges  # that they are on course for


class SearchResult(NamedTuple):
    """What `tree_search` finds for N positions. A finished one has the action 0, no weights, and its result.

    Attributes:
        actions: int64 (N,), the action to play.
        action_weights: float32 (N, actions), the improved policy, which is a target for training.
        values: float32 (N,), for the side that acts.
        visits: int32 (N, actions). A search stops early once it has proved the result.
    """

    actions: Actions
    action_weights: Array
    values: Array
    visits: Array


def fill_rows(found: SearchResult, rows: Rows, part: SearchResult) -> None:
    for column, values in zip(found, part, strict=True):
        column[rows] = values


def blank_result(rules: Rules, count: int) -> SearchResult:
    return SearchResult(
        actions=np.zeros(count, np.int64),
        action_weights=np.zeros((count, rules.num_actions), np.float32),
        values=np.zeros(count, np.float32),
        visits=np.zeros((count, rules.num_actions), np.int32),
    )


class TreeSearch(NamedTuple):
    """The settings of a search. Call it with the roots."""

    rules: Rules
    evaluate: Evaluate
    simulations: int
    explore: bool = False
    puct: bool = False
    discount: float = 1.0
    stall_cost: float = 0.0
    last_rewards: Callable[[GameArray], Rewards | None] = lambda finished: None  # if not just the result

    def __call__(self, roots: GameArray, seeds: Seeds) -> SearchResult:
        """Search unfinished games. A turn limit is no result, so the search looks past it."""
        found = blank_result(self.rules, len(roots))
        by_nodes = NODES_AT_ONCE // (self.simulations + 1)
        by_logits = EDGES_AT_ONCE // self.rules.num_actions  # of one call of the network
        at_once = min(by_nodes, by_logits)
        first = 0
        while first < len(roots):
            part = slice(first, first + at_once)
            games = self.rules.without_turn_limit(roots[part])
            try:
                self._search(games, seeds[part], tuple(column[part] for column in found))
                first += len(games)
            except _TooWideError as error:  # no tree depends on another, so beginning again changes nothing
                at_once = max(1, int(len(games) * EDGES_AT_ONCE / (_HEADROOM * error.edges)))
        return found

    def _evaluate_leaves(self, games: GameArray, sides: Array) -> tuple[Array, Array, Array]:
        """The proof and the value of each leaf, and the logits of the open ones."""
        proofs = np.full(len(games), tree.OPEN, np.int8)
        values = np.empty(len(games), np.float32)
        logits = np.empty((0, 0), np.float32)
        playing = np.flatnonzero(games["ending"] == 0)
        if len(playing) < len(games):
            rows = np.flatnonzero(games["ending"])
            finished = games.take(rows)
            results = outcomes(self.rules, finished)[np.arange(len(rows)), sides[rows]]
            if len(self.rules.players) == 2:
                proofs[rows] = results
            else:  # a result of 0 is a loss, and no draw
                proofs[rows] = 2 * results - 1
            rewards = self.last_rewards(finished)
            values[rows] = results if rewards is None else rewards
            games = games.take(playing)
        if len(playing):
            logits, values[playing] = self.evaluate(games)
        return proofs, values, np.ascontiguousarray(logits, np.float32)

    def _search(self, games: GameArray, seeds: Seeds, found: tuple[Array, ...]) -> None:
        """Grow one tree from each game, by one node in each round, and write the results into `found`."""
        rules = self.rules
        tree_count = len(games)
        tree_size = self.simulations + 1
        least_spread = _LEAST_SPREAD * len(rules.players)  # values span 1 in solitaire, and 2 for two players
        settings = tree.Settings(
            self.simulations, self.explore, self.puct, self.discount, self.stall_cost, least_spread
        )
        trees = np.empty((tree_count, tree_size), tree.NODE)
        edges_for_a_tree = tree_size * _EDGES_FOR_A_NODE + rules.num_actions  # the last leaf may have any
        edges = np.empty(tree_count * edges_for_a_tree, tree.EDGE)
        edges_used = 0
        node_games = np.empty(tree_size * tree_count, games.dtype)  # by node, then by tree
        as_bytes = f"V{games.itemsize}"  # NumPy copies these far faster than it does field by field

        # Where each tree grows next. `tree.grow` fills them in.
        parents = np.empty(tree_count, np.int64)
        actions = np.empty(tree_count, np.int64)
        rows = np.arange(tree_count)  # the trees that still grow
        for number in range(tree_size):
            if number > 0:
                rows = np.flatnonzero(parents != tree.NONE)
                if not len(rows):
                    break
                games = node_games.take(parents[rows] * tree_count + rows)
                rules.play(games, actions[rows])
            node_games.view(as_bytes)[number * tree_count + rows] = games.view(as_bytes)
            sides = rules.to_act(games).astype(np.int8, copy=False)
            proofs, values, logits = self._evaluate_leaves(games, sides)

            expected_edges = edges_used * tree_size // max(number, 1)
            if expected_edges > EDGES_AT_ONCE and tree_count > 1:
                raise _TooWideError(expected_edges)
            if edges_used + logits.size >= len(edges):
                edges = _enlarged(edges[:edges_used], int(_HEADROOM * expected_edges) + logits.size + 1)

            leaves = rows, sides, proofs, values
            choices = parents, actions
            edges_used = tree.grow(trees, edges, edges_used, number, settings, seeds, leaves, logits, choices)
        tree.conclude(trees, edges, settings, seeds, found)  # type: ignore[arg-type]


def _enlarged(edges: Array, size: int) -> Array:
    larger = np.empty(size, tree.EDGE)
    larger[: len(edges)].view(np.uint8)[:] = edges.view(np.uint8)
    return larger
