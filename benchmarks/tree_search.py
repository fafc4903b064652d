"""Gumbel search on `hounds8` beside mctx on the same game and one core, for each second of CPU time."""

import statistics
import time

from timing import cpu_rates, pin_to_one_core, print_header, print_row, ratios, spread

pin_to_one_core()

import jax
import jax.numpy as jnp
import mctx_alphazero
import numpy as np
import pgx_hounds
import torch

from marblegym.agents import tree_search
from marblegym.envs import load_game

GAME = load_game("FoxAndHounds-v0", opening_turns=4)
GROUP = 128  # mctx is quicker on groups of this many games than on one large batch


def ours(games, simulations, network=None):
    """By default the network returns ready arrays. A proved tree stops early, so only its visits count."""
    generator, states = np.random.default_rng(0), GAME.start(games, seed=0)
    logits = generator.normal(size=(games, GAME.num_actions)).astype(np.float32)
    values = generator.uniform(-1, 1, games).astype(np.float32)
    network = network or (lambda seen: (logits[: len(seen)], values[: len(seen)]))
    return lambda: int(tree_search(states, network, simulations, seed=0, explore=True).visits.sum())


def theirs(games, simulations):
    """From the same positions as `ours`, and with ready outputs too."""
    key, size = jax.random.key(0), min(games, GROUP)
    positions = pgx_hounds.positions_of(GAME.start(games, seed=0).observe())
    logits = jax.random.normal(key, (games, pgx_hounds.ACTIONS))
    values = jax.random.uniform(key, (games,), minval=-1)
    groups = jax.tree.map(lambda rows: rows.reshape(-1, size, *rows.shape[1:]), (positions, logits, values))

    def search_group(group):
        roots, logits, values = group

        def ready_outputs(leaves):
            legal = jax.vmap(pgx_hounds.legal_actions)(leaves)
            return jnp.where(legal, logits, mctx_alphazero.ILLEGAL), values

        found = mctx_alphazero.search(ready_outputs, key, roots, simulations)
        return found.action, found.action_weights

    search_all = jax.jit(lambda groups: jax.lax.map(search_group, groups))

    def search():
        jax.block_until_ready(search_all(groups))
        return games * simulations

    return search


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
        mine, other = cpu_rates(ours(games, simulations), theirs(games, simulations), rounds=5)
        print_row(
            f"{games:,}",
            simulations,
            f"{statistics.median(mine) / 1e3:,.0f}",
            f"{statistics.median(other) / 1e3:,.0f}",
            spread(ratios(mine, other)),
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
