"""Gumbel AlphaZero for Fox and Hounds on Pgx, mctx and Optax. A rollout and its updates are one XLA program.

It has what helps marblegym's: starts one random action off a game in progress, a discount, TD(λ) over the
search's values, a floor under the spread of action values, Muon, and bfloat16 where the processor has it.
"""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
import optax
import pgx_hounds as hounds
import torch

from marblegym.agents import Agent
from marblegym.training.sb3.precision import uses_bfloat16

HAS_BFLOAT16 = uses_bfloat16("auto", torch.device("cpu"))
ILLEGAL = -1e9
HOUND_LOGITS, FOX_LOGITS = 2 * hounds.SQUARES, 4  # for each square and direction, and for each direction


class Settings(NamedTuple):
    games: int = 256
    rollout_steps: int = 16
    simulations: int = 8
    layers: tuple[int, ...] = (128, 128, 128)
    precision: type = jnp.bfloat16 if HAS_BFLOAT16 else jnp.float32
    batch_size: int = 512
    epochs: int = 1
    learning_rate: float = 8e-3
    final_learning_rate: float = 1e-3
    falling_steps: int = 1_000_000  # the rate falls over the second half of these, and then stays
    weight_decay: float = 0.02
    discount: float = 0.95
    trace: float = 0.9
    value_weight: float = 4.0
    least_spread: float = 0.1
    branch_share: float = 0.95


TUNED = Settings()


class Examples(NamedTuple):
    positions: hounds.Position
    action_weights: jax.Array
    values: jax.Array


class Learner(NamedTuple):
    weights: list
    optimizer_state: optax.OptState
    positions: hounds.Position


def network(settings, weights, positions):
    """Logits for the 8 actions, and the value for the side that acts."""
    hidden = jax.vmap(hounds.observe)(positions)
    for matrix, bias in weights:
        inputs, matrix = hidden.astype(settings.precision), matrix.astype(settings.precision)
        outputs = jnp.dot(inputs, matrix, preferred_element_type=jnp.float32) + bias
        hidden = jax.nn.relu(outputs)
    logits = jnp.take_along_axis(outputs, _logit_columns(positions), axis=1, mode="promise_in_bounds")
    return jnp.where(jax.vmap(hounds.legal_actions)(positions), logits, ILLEGAL), jnp.tanh(outputs[:, -1])


@jax.vmap
def _logit_columns(position):
    """A hound's logits belong to its square, which is easier to learn than its place in the order."""
    actions = jnp.arange(hounds.ACTIONS)
    sources, _ = hounds.move_of(position, actions)
    by_square = 2 * hounds.square_of(sources) + actions % 2
    return jnp.where(position.side == hounds.FOX, HOUND_LOGITS + actions % FOX_LOGITS, by_square)


def search(evaluate, key, roots, simulations, discount=1.0, **options):
    """`evaluate` gives positions' logits and values, and the options are mctx's."""

    def expand(_, key, actions, parents):
        children = jax.vmap(hounds.play)(parents, actions)
        logits, values = evaluate(children)
        is_over = jax.vmap(hounds.is_over)(children)
        step = mctx.RecurrentFnOutput(
            reward=jnp.where(is_over, discount, 0.0),
            discount=jnp.where(is_over, 0.0, -discount),
            prior_logits=logits,
            value=jnp.where(is_over, 0.0, values),
        )
        return step, children

    logits, values = evaluate(roots)
    root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=roots)
    illegal = ~jax.vmap(hounds.legal_actions)(roots)
    return mctx.gumbel_muzero_policy(None, key, root, expand, simulations, illegal, **options)


def _where(flags, chosen, others):
    return jax.tree.map(functools.partial(jnp.where, flags), chosen, others)


def _take(arrays, rows):
    return jax.tree.map(lambda array: array[rows], arrays)


def _starts(settings, key, in_progress):
    for_rows, for_actions, for_share = jax.random.split(key, 3)
    parents = _take(in_progress, jax.random.randint(for_rows, (settings.games,), 0, settings.games))
    actions = hounds.random_actions(for_actions, jax.vmap(hounds.legal_actions)(parents))
    branches = jax.vmap(hounds.play)(parents, actions)
    is_branch = jax.random.bernoulli(for_share, settings.branch_share, (settings.games,))
    return _where(is_branch & ~jax.vmap(hounds.is_over)(branches), branches, hounds.Position())


def _value_targets(settings, values, ended):
    """(steps, games): TD(λ) over the search's values. Where nothing follows, the search's value stands."""

    def look_back(later, step):
        value, has_won = step
        ahead = settings.discount * jnp.where(has_won, 1.0, -later)
        target = value + settings.trace * (ahead - value)
        return target, target

    beyond = -values[-1] / settings.discount
    return jax.lax.scan(look_back, beyond, (values, ended), reverse=True)[1]


def _rollout(settings, weights, positions, key):
    evaluate = functools.partial(network, settings, weights)
    qtransform = functools.partial(mctx.qtransform_completed_by_mix_value, epsilon=settings.least_spread)

    def act(positions, key):
        for_search, for_starts = jax.random.split(key)
        found = search(
            evaluate,
            for_search,
            positions,
            settings.simulations,
            settings.discount,
            qtransform=qtransform,
        )
        # The improved policy's value. The mean over the visits counts the poor actions that were tried.
        tree = found.search_tree
        summary, raw_values = tree.summary(), tree.raw_values[:, :1]
        action_values = jnp.where(summary.visit_counts > 0, summary.qvalues, raw_values)
        values = (found.action_weights * action_values).sum(axis=1)

        after = jax.vmap(hounds.play)(positions, found.action)
        ended = jax.vmap(hounds.is_over)(after)
        following = _where(ended, _starts(settings, for_starts, positions), after)
        return following, (Examples(positions, found.action_weights, values), ended)

    positions, (examples, ended) = jax.lax.scan(act, positions, jax.random.split(key, settings.rollout_steps))
    examples = examples._replace(values=_value_targets(settings, examples.values, ended))
    return positions, jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), examples)


def _loss(weights, settings, batch):
    logits, values = network(settings, weights, batch.positions)
    policy_loss = optax.softmax_cross_entropy(logits, batch.action_weights).mean()
    return policy_loss + settings.value_weight * optax.squared_error(values, batch.values).mean()


def _optimizer(settings):
    half = settings.epochs * settings.falling_steps // settings.batch_size // 2
    rate = optax.linear_schedule(settings.learning_rate, settings.final_learning_rate, half, half)
    return optax.contrib.muon(rate, beta=0.9, weight_decay=settings.weight_decay, consistent_rms=0.2)


@functools.partial(jax.jit, static_argnums=0)
def _new_learner(settings, key):
    weights, widths = [], (hounds.OBSERVATION_SIZE, *settings.layers, HOUND_LOGITS + FOX_LOGITS + 1)
    for number, shape in enumerate(itertools.pairwise(widths)):
        bound = shape[0] ** -0.5
        matrix = jax.random.uniform(jax.random.fold_in(key, number), shape, minval=-bound, maxval=bound)
        weights.append((matrix, jnp.zeros(shape[1], jnp.float32)))
    starts = jax.tree.map(lambda field: jnp.full(settings.games, field), hounds.Position())
    return Learner(weights, _optimizer(settings).init(weights), starts)


@functools.partial(jax.jit, static_argnums=0)
def _iterate(settings, learner, key):
    for_rollout, for_order = jax.random.split(key)
    positions, examples = _rollout(settings, learner.weights, learner.positions, for_rollout)

    def descend(learner, rows):
        gradients = jax.grad(_loss)(learner.weights, settings, _take(examples, rows))
        updates, state = _optimizer(settings).update(gradients, learner.optimizer_state, learner.weights)
        return Learner(optax.apply_updates(learner.weights, updates), state, positions), None

    rows = jnp.tile(jnp.arange(len(examples.values)), (settings.epochs, 1))
    batches = jax.random.permutation(for_order, rows, axis=1, independent=True)
    return jax.lax.scan(descend, learner, batches.reshape(-1, settings.batch_size))[0]


@functools.partial(jax.jit, static_argnums=0)
def _best_actions(settings, weights, positions):
    logits, _ = network(settings, weights, positions)
    return jax.vmap(hounds.marblegym_action)(positions, logits.argmax(axis=1))


class Policy(Agent):
    """The network alone, without a search, as an agent that `exploit` takes."""

    def __init__(self, settings, weights):
        self.best_actions = functools.partial(_best_actions, settings, weights)

    def act(self, states):
        return hounds.in_batches(self.best_actions, states.observe())


def learn(seed, after_update, settings=TUNED):
    """Calls `after_update(policy, steps)` after each rollout's updates, until that raises."""
    key = jax.random.key(seed)
    learner, rollout_size = _new_learner(settings, key), settings.games * settings.rollout_steps
    for steps in itertools.count(rollout_size, rollout_size):
        learner = jax.block_until_ready(_iterate(settings, learner, jax.random.fold_in(key, steps)))
        after_update(Policy(settings, learner.weights), steps)
