"""The loop of a batched search: descend every tree, step all the leaves, and call the network once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marblegym.agents.search import tree
from marblegym.envs.core.arrays import Actions, Array, Games, Rewards, Seeds
from marblegym.envs.core.rules import Rules, outcomes

MAX_SIMULATIONS = 100_000
NODES_AT_ONCE = 2_000_000  # about 1 GB at the most; more games are searched in turn
Evaluate = Callable[[Games], tuple[Array, Array]]  # to logits, -inf for illegal actions, and values
_EDGES_FOR_A_NODE = 8  # a first guess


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
    last_rewards: Callable[[Games], Rewards | None] = lambda finished: None  # if not just the result

    def __call__(self, roots: Games, seeds: Seeds) -> SearchResult:
        """Of unfinished games. A turn limit is no result, so the search looks past it."""
        found, at_once = blank_result(self.rules, len(roots)), NODES_AT_ONCE // (self.simulations + 1)
        for first in range(0, len(roots), at_once):
            part = slice(first, first + at_once)
            self._search(
                self.rules.without_turn_limit(roots[part]),
                seeds[part],
                tuple(column[part] for column in found),
            )
        return found

    def _judge(self, games: Games, sides: Array) -> tuple[Array, Array, Array]:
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

    def _search(self, games: Games, seeds: Seeds, found: tuple[Array, ...]) -> None:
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
            proofs, values, logits = self._judge(
                games, sides := rules.to_act(games).astype(np.int8, copy=False)
            )
            if used + logits.size >= len(edges):
                edges, earlier = np.empty(2 * (used + logits.size), tree.EDGE), edges[:used]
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
