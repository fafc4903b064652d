"""The trees of many searches, in flat arrays. Nothing here knows a game.

The method is that of Danihelka, Guez, Schrittwieser and Silver, "Policy improvement by planning with Gumbel"
(2022), with PUCT as an option. Results that the tree proves are passed up, and are not searched again.
A node's values are for the side that acts in it, and so are those of its edges.
"""

import math
from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Array, Entry, Seeds
from marblegym.envs.core.bits import lowest_bit, only_if, scramble, shift_down
from marblegym.envs.core.jit import inline, kernel

LOST, DRAWN, WON, OPEN = -1, 0, 1, 2  # what is proved
NONE = -1
NODE = np.dtype(
    [
        *((name, np.int32) for name in ("parent", "entry", "first", "next")),  # the last three are edges
        ("value", np.float32),  # the network's, or the proved one
        ("count", np.int16),  # of its edges
        *((name, np.int8) for name in ("side", "proof")),
    ],
    align=True,
)
EDGE = np.dtype(
    [
        *(
            (name, np.float32) for name in ("prior", "q", "weight")
        ),  # the last is the improved policy's, unscaled
        *((name, np.int32) for name in ("visits", "child")),
        ("action", np.int16),
        *((name, np.int8) for name in ("proof", "dropped")),  # sequential halving drops edges of the root
    ],
    align=True,
)
_CONSIDERED, _VISIT_OFFSET, _Q_SCALE, _EXPLORATION, _NOISE_SHARE = 16, 50, 0.1, 1.5, 0.25
_LEAST_PRIOR, _PROVED = 1e-12, 1e4


class Settings(NamedTuple):
    simulations: int
    explore: bool
    puct: bool
    discount: float
    stall_cost: float  # what player 0 pays the other for each action
    least_spread: float  # of a node's action values, when they are scaled to 0..1


@inline
def _edges_of(node: Entry) -> range:
    """Unsigned, which spares each look-up the test for a negative index."""
    return range(np.uint64(node.first), np.uint64(node.first + node.count))


@inline
def _rough_exp(power: float) -> float:
    """For a power of 0 or less: (1 + power / 64) to the 64th."""
    result = max(0.0, 1 + power / 64)
    for _ in range(6):
        result *= result
    return result


@inline
def _completed(node: Entry, edges: Array, settings: Settings) -> tuple[float, float, float, int]:
    """The value of an untried action, the best value, the factor from values to logits, and all visits."""
    visits, most, mass, weighted, low, high = 0, 0, 0.0, 0.0, math.inf, -math.inf
    untried = False
    for at in _edges_of(node):  # without branches, which would be mispredicted
        edge = edges[at]
        tried, away = edge.visits > 0, _PROVED * (edge.visits == 0)
        visits, most, untried = visits + edge.visits, max(most, edge.visits), untried | (not tried)
        mass, weighted = mass + edge.prior * tried, weighted + edge.prior * edge.q
        low, high = min(low, edge.q + away), max(high, edge.q - away)
    mixed = (node.value + visits * weighted / mass) / (1 + visits) if visits else node.value
    if untried:
        low, high = min(low, mixed), max(high, mixed)
    return mixed, high, _Q_SCALE * (_VISIT_OFFSET + most) / max(high - low, settings.least_spread), visits


@inline
def _choose_next(node: Entry, edges: Array, settings: Settings) -> None:
    """The open edge whose share of the visits lags most behind the improved policy, or PUCT's."""
    mixed, high, scale, visits = _completed(node, edges, settings)
    total, best, chosen = 0.0, -math.inf, 0
    for at in _edges_of(node):
        edge = edges[at]
        q = edge.q + mixed * (edge.visits == 0)  # an untried edge has a q of 0
        if settings.puct:
            edge.weight = q + _EXPLORATION * edge.prior * math.sqrt(visits + 1) / (1 + edge.visits)
        else:
            edge.weight = edge.prior * _rough_exp(scale * (q - high))
            total += edge.weight
    for at in _edges_of(node):
        edge = edges[at]
        score = edge.weight * (1 + visits) - edge.visits * total - 1e9 * (edge.proof != OPEN)
        chosen += only_if(score > best, int(np.int64(at)) - chosen)
        best = max(best, score)
    node.next = chosen


@inline
def _exponential(seed: int, action: int) -> float:
    return -math.log((shift_down(scramble(seed + action), 12) + 0.5) / (1 << 52))


@inline
def _rank_root(root: Entry, edges: Array, settings: Settings, seed: int) -> None:
    """Set each edge's weight to its improved logit, with the root's Gumbel noise if it explores."""
    mixed, high, scale, _ = _completed(root, edges, settings)
    for at in range(root.first, root.first + root.count):
        edge = edges[at]
        odds = edge.prior / _exponential(seed, edge.action) if settings.explore else edge.prior
        edge.weight = math.log(odds) + scale * ((edge.q if edge.visits else mixed) - high)


@inline
def _extreme(root: Entry, edges: Array, dropped: bool, sign: int) -> int:
    """The open edge of greatest, or least, weight among those that are dropped or not."""
    found = NONE
    for at in range(root.first, root.first + root.count):
        is_candidate = edges[at].dropped == dropped and edges[at].proof == OPEN
        if is_candidate and (found == NONE or sign * edges[at].weight > sign * edges[found].weight):
            found = at
    return found


@inline
def _choose_at_root(root: Entry, edges: Array, settings: Settings, seed: int, done: int) -> None:
    """Sequential halving: each phase gets an equal share of the simulations, and half as many actions."""
    wanted = min(root.count, _CONSIDERED, max(2, settings.simulations // 2))
    phases = 1
    while 1 << phases < wanted:
        phases += 1
    spent = max(wanted, settings.simulations // phases // wanted * wanted)
    while spent <= done and wanted > 2:
        wanted = max(2, wanted // 2)
        spent += max(wanted, settings.simulations // phases // wanted * wanted)
    live = 0
    open_edges = 0
    for at in _edges_of(root):
        open_edges += edges[at].proof == OPEN
        live += (edges[at].proof == OPEN) & (edges[at].dropped == 0)
    wanted = min(wanted, open_edges)
    if live != wanted:
        _rank_root(root, edges, settings, seed)
    for _ in range(live - wanted):
        worst = _extreme(root, edges, False, -1)
        edges[worst].dropped = True
    if live < wanted:  # one was refuted
        revived = _extreme(root, edges, True, 1)
        edges[revived].dropped = False
    best, chosen = -math.inf, 0
    for at in _edges_of(root):  # the least visited, and among those the best
        edge = edges[at]
        score = edge.weight - 1e5 * edge.visits - 1e12 * ((edge.proof != OPEN) | (edge.dropped != 0))
        chosen += only_if(score > best, int(np.int64(at)) - chosen)
        best = max(best, score)
    root.next = chosen


@inline
def _expand(node: Entry, edges: Array, first: int, logits: Array) -> None:
    end, top, total, chosen = first, np.float32(-np.inf), 0.0, first
    for offset in range(0, len(logits), 64):  # the first loop is vectorized
        part, legal = logits[offset : offset + 64], 0
        for index in range(len(part)):
            legal |= int(np.int64(part[index] > -np.inf)) << index
        while legal:
            edge, index = edges[np.uint64(end)], lowest_bit(legal)
            edge.action, edge.prior = offset + index, part[np.uint64(index)]
            chosen, top = chosen + only_if(edge.prior > top, end - chosen), max(top, edge.prior)
            end, legal = end + 1, legal & legal - 1
    node.first, node.count, node.next = first, end - first, chosen
    for at in _edges_of(node):
        edge = edges[at]
        edge.prior = math.exp(edge.prior - top) + _LEAST_PRIOR
        edge.q, edge.visits, edge.child, edge.proof, edge.dropped = 0.0, 0, NONE, OPEN, False
        total += edge.prior
    for at in _edges_of(node):
        edges[at].prior /= total


@inline
def _prove(node: Entry, edges: Array) -> None:
    proof, value, is_open = LOST, -math.inf, False
    for at in range(node.first, node.first + node.count):
        if edges[at].proof == OPEN:
            is_open = True
        else:
            proof, value = max(proof, edges[at].proof), max(value, edges[at].q)
    if proof == WON or not is_open:
        node.proof, node.value = proof, value


@inline
def _back_up(nodes: Array, edges: Array, at: int, settings: Settings) -> None:
    value = nodes[at].value
    while at:
        child = nodes[at]
        at, edge = child.parent, edges[child.entry]
        node = nodes[at]
        sign = 1 if node.side == child.side else -1  # a side may act twice in a row
        value = settings.stall_cost * (2 * node.side - 1) + settings.discount * sign * value
        edge.visits += 1
        edge.q += (value - edge.q) / edge.visits
        if child.proof != OPEN:
            edge.proof, edge.q = sign * child.proof, value
            _prove(node, edges)
        if node.proof != OPEN:
            value = node.value
        node.next = NONE  # to be chosen again if a descent comes here


@inline
def _descend(nodes: Array, edges: Array, settings: Settings) -> int:
    """To the node whose next edge has no child yet."""
    at = child = 0
    while child != NONE:
        at, node = child, nodes[np.uint64(child)]
        if node.next == NONE:
            _choose_next(node, edges, settings)
        child = edges[np.uint64(node.next)].child
    return at


@inline
def _add_root_noise(root: Entry, edges: Array, seed: int) -> None:
    """PUCT explores by Dirichlet noise. Normalised exponentials are the flat kind."""
    total = 0.0
    for at in range(root.first, root.first + root.count):
        total += _exponential(~seed, edges[at].action)
    for at in range(root.first, root.first + root.count):
        edges[at].prior += _NOISE_SHARE * (_exponential(~seed, edges[at].action) / total - edges[at].prior)


@kernel
def grow(
    trees: Array,
    edges: Array,
    used: int,
    number: int,
    settings: Settings,
    seeds: Seeds,
    leaves: tuple[Array, Array, Array, Array],
    logits: Array,
    choices: tuple[Array, Array],
) -> int:
    """Give some trees their node `number`, back its value up, and choose where each grows next.

    `leaves` has the tree, the side, the proof and the value of each new node. A value of NaN stands for its
    parent's. `logits` has a row for each open one. `choices` gets the next parent and action of each tree,
    with NONE for one that is proved. Returns the number of edges in use.
    """
    (rows, sides, proofs, values), (parents, actions), asked = leaves, choices, 0
    for leaf in range(len(rows)):
        row = rows[leaf]
        nodes = trees[row]
        node, root = nodes[number], nodes[0]
        node.side, node.proof, node.value, node.count = sides[leaf], proofs[leaf], values[leaf], 0
        if number:
            parent = nodes[parents[row]]
            node.parent, node.entry, edges[parent.next].child = parents[row], parent.next, number
            if math.isnan(node.value):
                node.value = parent.value if parent.side == node.side else -parent.value
        if node.proof == OPEN:
            _expand(node, edges, used, logits[asked])
            used, asked = used + node.count, asked + 1
        _back_up(nodes, edges, number, settings)
        if root.proof != OPEN:
            parents[row] = NONE
            continue
        if not settings.puct:
            if not number:
                _rank_root(root, edges, settings, seeds[row])
            _choose_at_root(root, edges, settings, seeds[row], number)
        elif settings.explore and not number:
            _add_root_noise(root, edges, seeds[row])
        parents[row] = _descend(nodes, edges, settings)
        actions[row] = edges[nodes[parents[row]].next].action
    return used


@kernel
def conclude(
    trees: Array, edges: Array, settings: Settings, seeds: Seeds, found: tuple[Array, Array, Array, Array]
) -> None:
    """Fill in each root's action, action weights, value and visits. The two tables must hold zeros."""
    actions, weights, values, visits = found
    for row in range(len(trees)):
        root = trees[row, 0]
        mixed, high, scale, _ = _completed(root, edges, settings)
        top, best, total, value = -math.inf, -math.inf, 0.0, 0.0
        for stage in range(2):  # the first finds the greatest logit
            for at in range(root.first, root.first + root.count):
                edge = edges[at]
                q = edge.q if edge.visits else mixed
                logit = (
                    math.log(edge.visits + edge.prior / 100)
                    if settings.puct
                    else math.log(edge.prior) + scale * (q - high)
                )
                if edge.proof == WON or edge.proof == LOST:
                    logit += 3 * _PROVED * edge.proof
                top = max(top, logit)
                if stage:
                    weight = math.exp(logit - top)
                    weights[row, edge.action], visits[row, edge.action] = weight, edge.visits
                    total, value = total + weight, value + weight * q
                    noise = -math.log(_exponential(seeds[row], edge.action)) if settings.explore else 0.0
                    score = (
                        logit + noise - _PROVED * (edge.proof == OPEN and (edge.dropped or not edge.visits))
                    )
                    if score > best:
                        actions[row], best = edge.action, score
        for at in range(root.first, root.first + root.count):
            weights[row, edges[at].action] /= total
        values[row] = value / total if root.proof == OPEN else root.value
