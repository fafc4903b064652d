"""The loop of a batched search: descend every tree, step all the leaves, and call the network once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marblegym.agents.search import tree
from marblegym.envs.core.arrays import Actions, Array, GameArray, Rewards, Rows, Seeds
from marblegym.envs.core.rules import Rules, outcomes

MAX_SIMULATIONS = 100_000
# Each limit is about 400 MB. Games whose trees would pass either are searched in parts.
NODES_AT_ONCE, EDGES_AT_ONCE = 2_000_000, 16_000_000
Evaluate = Callable[[GameArray], tuple[Array, Array]]  # to logits, -inf for illegal actions, and values
_EDGES_FOR_A_NODE = 8  # a first guess
_HEADROOM = 1.5  # for trees that grow wider than their first nodes are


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
    for column, own in zip(found, part, strict=True):
        column[rows] = own


def blank_result(rules: Rules, count: int) -> SearchResult:
    table = count, rules.num_actions
    return SearchResult(
        np.zeros(count, np.int64),
        np.zeros(table, np.float32),
        np.zeros(count, np.float32),
        np.zeros(table, np.int32),
    )


class TreeSearch(NamedTuple):
    rules: Rules
    evaluate: Evaluate
    simulations: int
    explore: bool = False
    puct: bool = False
    discount: float = 1.0
    stall_cost: float = 0.0
    last_rewards: Callable[[GameArray], Rewards | None] = lambda finished: None  # if not just the result

    def __call__(self, roots: GameArray, seeds: Seeds) -> SearchResult:
        """Of unfinished games. A turn limit is no result, so the search looks past it."""
        found, first = blank_result(self.rules, len(roots)), 0
        by_nodes = NODES_AT_ONCE // (self.simulations + 1)
        by_logits = EDGES_AT_ONCE // self.rules.num_actions  # of one call of the network
        at_once = min(by_nodes, by_logits)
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
        proofs, values = np.full(len(games), tree.OPEN, np.int8), np.empty(len(games), np.float32)
        playing, logits = np.flatnonzero(games["ending"] == 0), np.empty((0, 0), np.float32)
        if len(playing) < len(games):
            rows = np.flatnonzero(games["ending"])
            results = outcomes(self.rules, finished := games.take(rows))[np.arange(len(rows)), sides[rows]]
            rewards, games = self.last_rewards(finished), games.take(playing)
            proofs[rows] = results if len(self.rules.players) == 2 else 2 * results - 1
            values[rows] = results if rewards is None else rewards
        if len(playing):
            logits, values[playing] = self.evaluate(games)
        return proofs, values, np.ascontiguousarray(logits, np.float32)

    def _search(self, games: GameArray, seeds: Seeds, found: tuple[Array, ...]) -> None:
        rules, count, size = self.rules, len(games), self.simulations + 1
        spread = 0.05 * len(rules.players)  # a twentieth of the range of values
        settings = tree.Settings(
            self.simulations, self.explore, self.puct, self.discount, self.stall_cost, spread
        )
        trees, edges, used = (
            np.empty((count, size), tree.NODE),
            np.empty(count * size * _EDGES_FOR_A_NODE, tree.EDGE),
            0,
        )
        states, whole = np.empty(size * count, games.dtype), f"V{games.itemsize}"  # by node, then by tree
        rows, parents, actions = np.arange(count), np.empty(count, np.int64), np.empty(count, np.int64)
        for number in range(size):
            if number:
                if not len(rows := np.flatnonzero(parents != tree.NONE)):
                    break
                games = states.take(parents[rows] * count + rows)
                rules.play(games, actions[rows])
            states.view(whole)[number * count + rows] = games.view(whole)
            proofs, values, logits = self._evaluate_leaves(
                games, sides := rules.to_act(games).astype(np.int8, copy=False)
            )
            expected = used * size // max(number, 1)
            if expected > EDGES_AT_ONCE and count > 1:
                raise _TooWideError(expected)
            if used + logits.size >= len(edges):
                earlier = edges[:used]
                edges = np.empty(int(_HEADROOM * expected) + logits.size + 1, tree.EDGE)
                edges[:used].view(np.uint8)[:] = earlier.view(np.uint8)
            used = tree.grow(
                trees,
                edges,
                used,
                number,
                settings,
                seeds,
                (rows, sides, proofs, values),
                logits,
                (parents, actions),
            )
        tree.conclude(trees, edges, settings, seeds, found)  # type: ignore[arg-type]
