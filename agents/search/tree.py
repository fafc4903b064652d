"""The trees of many searches, in flat arrays. Nothing here knows a game.

The method is that of Danihelka, Guez, Schrittwieser and Silver, "Policy improvement by planning with Gumbel"
(2022), with PUCT as an option. Results that the tree proves are passed up, and are not searched again.
A node's values are for the side that acts in it, and so are those of its edges.

The loops over edges choose by arithmetic where they can, as `only_if` does: the trees of a batch differ too
much for a branch to be predicted.
"""

import math
from typing import NamedTuple

import numpy as np

from marblegym.envs.core.arrays import Array, Entry, Seeds
from marblegym.envs.core.bits import lowest_bit, only_if, scramble, shift_down
from marblegym.envs.core.jit import inline, kernel

LOST, DRAWN, WON, OPEN = -1, 0, 1, 2  # what is proved
NONE = -1  # in place of a node or an edge
NODE = np.dtype(
    [
        ("parent", np.int32),
        ("entry", np.int32),  # the edge that leads here
        ("first", np.int32),  # the first of its own edges, which are adjacent
        ("next", np.int32),  # the edge that the next descent takes, or NONE if that is still to be chosen
        ("value", np.float32),  # the network's, or the proved one
        ("count", np.int16),  # of its edges
        ("side", np.int8),
        ("proof", np.int8),
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("prior", np.float32),
        ("q", np.float32),  # 0 until it is tried
        ("weight", np.float32),  # in the improved policy, unscaled
        ("visits", np.int32),
        ("child", np.int32),
        ("action", np.int16),
        ("proof", np.int8),
        ("dropped", np.int8),  # by sequential halving, which is only at the root
    ],
    align=True,
)

# Gumbel's m, c_visit and c_scale in the paper
_CONSIDERED = 16
_VISIT_OFFSET = 50
_Q_SCALE = 0.1
# PUCT
_EXPLORATION = 1.5
_NOISE_SHARE = 0.25

_LEAST_PRIOR = 1e-12
# Each of these outweighs whatever it is added to.
_BEYOND_ANY_LOGIT = 1e4
_BEYOND_ANY_WEIGHT = 1e5
_BEYOND_ANY_LAG = 1e9
_BEYOND_ANY_VISITS = 1e12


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
def _exponential(seed: int, action: int) -> float:
    """An exponential random number for the action. The negative of its logarithm is Gumbel noise."""
    uniform = (shift_down(scramble(seed + action), 12) + 0.5) / (1 << 52)
    return -math.log(uniform)


# Choosing an edge


@inline
def _completed(node: Entry, edges: Array, settings: Settings) -> tuple[float, float, float, int]:
    """The value of an untried action, the best value, the factor from values to logits, and all visits."""
    visits, most_visits = 0, 0
    tried_prior, weighted_q = 0.0, 0.0
    low, high = math.inf, -math.inf
    has_untried = False
    for at in _edges_of(node):
        edge = edges[at]
        is_tried = edge.visits > 0
        visits += edge.visits
        most_visits = max(most_visits, edge.visits)
        has_untried |= not is_tried
        tried_prior += edge.prior * is_tried
        weighted_q += edge.prior * edge.q
        out_of_range = _BEYOND_ANY_LOGIT * (edge.visits == 0)
        low = min(low, edge.q + out_of_range)
        high = max(high, edge.q - out_of_range)

    # The paper's mixed value: the node's own, averaged with those of the actions that were tried.
    untried_q = (node.value + visits * weighted_q / tried_prior) / (1 + visits) if visits else node.value
    if has_untried:
        low = min(low, untried_q)
        high = max(high, untried_q)
    scale = _Q_SCALE * (_VISIT_OFFSET + most_visits) / max(high - low, settings.least_spread)
    return untried_q, high, scale, visits


@inline
def _choose_next(node: Entry, edges: Array, settings: Settings) -> None:
    """The open edge whose share of the visits lags most behind the improved policy, or PUCT's."""
    untried_q, high, scale, visits = _completed(node, edges, settings)
    total_weight = 0.0  # it stays 0 for PUCT, whose weights are its scores
    for at in _edges_of(node):
        edge = edges[at]
        q = edge.q + untried_q * (edge.visits == 0)
        if settings.puct:
            edge.weight = q + _EXPLORATION * edge.prior * math.sqrt(visits + 1) / (1 + edge.visits)
        else:
            edge.weight = edge.prior * _rough_exp(scale * (q - high))
            total_weight += edge.weight

    best, chosen = -math.inf, 0
    for at in _edges_of(node):
        edge = edges[at]
        lag = edge.weight * (1 + visits) - edge.visits * total_weight
        score = lag - _BEYOND_ANY_LAG * (edge.proof != OPEN)
        chosen += only_if(score > best, int(np.int64(at)) - chosen)
        best = max(best, score)
    node.next = chosen


@inline
def _rank_root(root: Entry, edges: Array, settings: Settings, seed: int) -> None:
    """Set each edge's weight to its improved logit, with the root's Gumbel noise if it explores."""
    untried_q, high, scale, _ = _completed(root, edges, settings)
    for at in range(root.first, root.first + root.count):
        edge = edges[at]
        odds = edge.prior / _exponential(seed, edge.action) if settings.explore else edge.prior
        q = edge.q if edge.visits else untried_q
        edge.weight = math.log(odds) + scale * (q - high)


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
def _actions_in_phase(root: Entry, simulations: int, done: int) -> int:
    """Sequential halving: each phase gets an equal share of the simulations, and half as many actions."""
    actions = min(root.count, _CONSIDERED, max(2, simulations // 2))
    phases = 1
    while 1 << phases < actions:
        phases += 1
    share = simulations // phases
    phase_end = max(actions, share // actions * actions)  # each of its actions gets as many visits
    while phase_end <= done and actions > 2:
        actions = max(2, actions // 2)
        phase_end += max(actions, share // actions * actions)
    return int(actions)


@inline
def _choose_at_root(root: Entry, edges: Array, settings: Settings, seed: int, done: int) -> None:
    """Drop the edges that this phase has no room for. Of the others, choose the best of the least visited."""
    live = 0
    open_edges = 0
    for at in _edges_of(root):
        open_edges += edges[at].proof == OPEN
        live += (edges[at].proof == OPEN) & (edges[at].dropped == 0)
    wanted = min(_actions_in_phase(root, settings.simulations, done), open_edges)
    if live != wanted:
        _rank_root(root, edges, settings, seed)
    for _ in range(live - wanted):
        worst = _extreme(root, edges, False, -1)
        edges[worst].dropped = True
    if live < wanted:  # one was refuted
        revived = _extreme(root, edges, True, 1)
        edges[revived].dropped = False

    best, chosen = -math.inf, 0
    for at in _edges_of(root):
        edge = edges[at]
        is_out = (edge.proof != OPEN) | (edge.dropped != 0)
        score = edge.weight - _BEYOND_ANY_WEIGHT * edge.visits - _BEYOND_ANY_VISITS * is_out
        chosen += only_if(score > best, int(np.int64(at)) - chosen)
        best = max(best, score)
    root.next = chosen


# One simulation


@inline
def _expand(node: Entry, edges: Array, first: int, logits: Array) -> None:
    """Give the node an edge for each legal action, from `first` on. The likeliest is to be tried first."""
    end = first
    top_logit, likeliest = np.float32(-np.inf), first
    for offset in range(0, len(logits), 64):
        part = logits[offset : offset + 64]
        legal = 0
        for index in range(len(part)):  # this loop is vectorized
            legal |= int(np.int64(part[index] > -np.inf)) << index
        while legal:
            index = lowest_bit(legal)
            legal &= legal - 1
            edge = edges[np.uint64(end)]
            edge.action = offset + index
            edge.prior = part[np.uint64(index)]  # its logit, until the softmax below
            likeliest += only_if(edge.prior > top_logit, end - likeliest)
            top_logit = max(top_logit, edge.prior)
            end += 1
    node.first = first
    node.count = end - first
    node.next = likeliest

    total = 0.0
    for at in _edges_of(node):
        edge = edges[at]
        edge.prior = math.exp(edge.prior - top_logit) + _LEAST_PRIOR
        edge.q = 0.0
        edge.visits = 0
        edge.child = NONE
        edge.proof = OPEN
        edge.dropped = False
        total += edge.prior
    for at in _edges_of(node):
        edges[at].prior /= total


@inline
def _prove(node: Entry, edges: Array) -> None:
    """A node is proved once one of its edges is won, or none is open."""
    proof, value = LOST, -math.inf
    is_open = False
    for at in range(node.first, node.first + node.count):
        if edges[at].proof == OPEN:
            is_open = True
        else:
            proof = max(proof, edges[at].proof)
            value = max(value, edges[at].q)
    if proof == WON or not is_open:
        node.proof, node.value = proof, value


@inline
def _back_up(nodes: Array, edges: Array, at: int, settings: Settings) -> None:
    """Carry the value and the proof of a new node up to the root, which is node 0."""
    value = nodes[at].value
    while at:
        child = nodes[at]
        edge = edges[child.entry]
        at = child.parent
        node = nodes[at]
        sign = 1 if node.side == child.side else -1  # a side may act twice in a row
        stall_reward = settings.stall_cost * (2 * node.side - 1)
        value = stall_reward + settings.discount * sign * value
        edge.visits += 1
        edge.q += (value - edge.q) / edge.visits
        if child.proof != OPEN:
            edge.proof = sign * child.proof
            edge.q = value
            _prove(node, edges)
        if node.proof != OPEN:
            value = node.value
        node.next = NONE  # to be chosen again if a descent comes here


@inline
def _descend(nodes: Array, edges: Array, settings: Settings) -> int:
    """To the node whose next edge has no child yet."""
    at = child = 0
    while child != NONE:
        at = child
        node = nodes[np.uint64(at)]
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
        noise = _exponential(~seed, edges[at].action) / total
        edges[at].prior += _NOISE_SHARE * (noise - edges[at].prior)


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
    rows, sides, proofs, values = leaves
    parents, actions = choices
    is_root = number == 0
    open_leaves = 0
    for leaf in range(len(rows)):
        row = rows[leaf]
        nodes = trees[row]
        root = nodes[0]
        node = nodes[number]
        node.side = sides[leaf]
        node.proof = proofs[leaf]
        node.value = values[leaf]
        node.count = 0
        if not is_root:
            parent = nodes[parents[row]]
            node.parent = parents[row]
            node.entry = parent.next
            edges[parent.next].child = number
            if math.isnan(node.value):
                node.value = parent.value if parent.side == node.side else -parent.value
        if node.proof == OPEN:
            _expand(node, edges, used, logits[open_leaves])
            used += node.count
            open_leaves += 1
        _back_up(nodes, edges, number, settings)

        if root.proof != OPEN:
            parents[row] = NONE
            continue
        if not settings.puct:
            if is_root:
                _rank_root(root, edges, settings, seeds[row])
            _choose_at_root(root, edges, settings, seeds[row], number)
        elif settings.explore and is_root:
            _add_root_noise(root, edges, seeds[row])
        parents[row] = _descend(nodes, edges, settings)
        actions[row] = edges[nodes[parents[row]].next].action
    return used


# The result


@inline
def _final_logit(edge: Entry, q: float, high: float, scale: float, settings: Settings) -> float:
    """Of a root's edge in the improved policy. A proved win beats all else, and a proved loss nothing."""
    if settings.puct:
        logit = math.log(edge.visits + edge.prior / 100)  # the prior only breaks ties
    else:
        logit = math.log(edge.prior) + scale * (q - high)
    if edge.proof == WON or edge.proof == LOST:
        logit += 3 * _BEYOND_ANY_LOGIT * edge.proof
    return logit


@kernel
def conclude(
    trees: Array, edges: Array, settings: Settings, seeds: Seeds, found: tuple[Array, Array, Array, Array]
) -> None:
    """Fill in each root's action, action weights, value and visits. The two tables must hold zeros."""
    actions, weights, values, visits = found
    for row in range(len(trees)):
        root = trees[row, 0]
        untried_q, high, scale, _ = _completed(root, edges, settings)
        top_logit = -math.inf
        for at in range(root.first, root.first + root.count):
            edge = edges[at]
            q = edge.q if edge.visits else untried_q
            top_logit = max(top_logit, _final_logit(edge, q, high, scale, settings))

        total_weight, weighted_q = 0.0, 0.0
        best = -math.inf
        for at in range(root.first, root.first + root.count):
            edge = edges[at]
            q = edge.q if edge.visits else untried_q
            logit = _final_logit(edge, q, high, scale, settings)
            weight = math.exp(logit - top_logit)
            weights[row, edge.action] = weight
            visits[row, edge.action] = edge.visits
            total_weight += weight
            weighted_q += weight * q

            noise = -math.log(_exponential(seeds[row], edge.action)) if settings.explore else 0.0
            is_passed_over = edge.proof == OPEN and (edge.dropped or not edge.visits)
            score = logit + noise - _BEYOND_ANY_LOGIT * is_passed_over
            if score > best:
                best = score
                actions[row] = edge.action

        for at in range(root.first, root.first + root.count):
            weights[row, edges[at].action] /= total_weight
        values[row] = weighted_q / total_weight if root.proof == OPEN else root.value
