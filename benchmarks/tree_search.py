"""Gumbel search on `hounds8` beside mctx on Pgx's Connect Four, for each second of CPU time."""

import statistics
import time

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pgx
import torch
from timing import print_header, print_row, spread

from marblegym.agents import tree_search
from marblegym.envs import load_game

GAME = load_game("FoxAndHounds-v0", opening_turns=4)


def ours(games, simulations, network=None):
    """By default the network returns ready arrays. A proved tree stops early, so only its visits count."""
    generator, states = np.random.default_rng(0), GAME.start(games, seed=0)
    logits = generator.normal(size=(games, GAME.num_actions)).astype(np.float32)
    values = generator.uniform(-1, 1, games).astype(np.float32)
    network = network or (lambda seen: (logits[: len(seen)], values[: len(seen)]))
    return lambda: int(tree_search(states, network, simulations, seed=0, explore=True).visits.sum())


def theirs(games, simulations):
    env, key = pgx.make("connect_four"), jax.random.PRNGKey(0)
    logits, values = jax.random.normal(key, (games, 7)), jax.random.uniform(key, (games,), minval=-1)

    def step(_, key, actions, states):
        mover, states = states.current_player, jax.vmap(env.step)(states, actions)
        return mctx.RecurrentFnOutput(
            reward=states.rewards[jnp.arange(games), mover],
            discount=jnp.where(states.terminated, 0.0, -1.0),
            prior_logits=jnp.where(states.legal_action_mask, logits, -1e30),
            value=jnp.where(states.terminated, 0.0, values),
        ), states

    @jax.jit
    def search(states):
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        return mctx.gumbel_muzero_policy(
            None, key, root, step, simulations, ~states.legal_action_mask
        ).action_weights

    start = jax.vmap(env.init)(jax.random.split(key, games))
    return lambda: jax.block_until_ready(search(start)) is not None and games * simulations


def rate(search):
    began, done = time.process_time(), 0
    while time.process_time() - began < 0.3:
        done += search()
    return done / (time.process_time() - began)


class TimedNetwork(torch.nn.Module):
    seconds = 0.0

    def __init__(self):
        super().__init__()
        linear, relu = torch.nn.Linear, torch.nn.ReLU
        self.layers = torch.nn.Sequential(
            linear(65, 256), relu(True), linear(256, 256), relu(True), linear(256, GAME.num_actions + 1)
        )

    def forward(self, observations):
        began, outputs = time.process_time(), self.layers(observations)
        logits, values = outputs[:, :-1], outputs[:, -1].tanh()
        self.seconds += time.process_time() - began
        return logits, values


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_header("Games", "Simulations", "Ours, thousands a second", "mctx", "Ratio")
    for games, simulations in ((1024, 16), (1024, 64), (64, 800), (1, 800)):
        pair = ours(games, simulations), theirs(games, simulations)
        mine, other = zip(*[[rate(search) for search in pair] for _ in range(6)][1:], strict=True)
        ratios = [own / peer for own, peer in zip(mine, other, strict=True)]
        print_row(
            f"{games:,}",
            simulations,
            f"{statistics.median(mine) / 1e3:,.0f}",
            f"{statistics.median(other) / 1e3:,.0f}",
            spread(ratios),
        )
    search = ours(1024, 64, network := TimedNetwork())
    search()
    network.seconds, began = 0.0, time.process_time()
    done = sum(search() for _ in range(10))
    spent = time.process_time() - began
    print(
        f"\nWith two layers of 256: {done / spent:,.0f} a second, "
        f"and {network.seconds / spent:.0%} of the time is the network's"
    )
