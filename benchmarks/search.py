"""The speed of the searches, and of the oracle."""

import time

import numpy as np
from scaling import resident_megabytes
from timing import print_header, print_row

from marblegym.agents import Oracle
from marblegym.agents.fox_and_geese import search
from marblegym.agents.names import load_agent
from marblegym.agents.solitaire import oracle
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.training.evaluation.arena import seeds_for
from marblegym.training.evaluation.duels import play_side
from marblegym.training.evaluation.task import choose_task


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def report_oracle():
    next(layer for layer in oracle.fill_table(np.zeros(1 << 26, np.uint8)) if layer > 1)  # compiles
    seconds, layers = timed(list, oracle.fill_table(np.zeros(1 << 26, np.uint8)))
    print(
        f"Oracle: {sum(layers):,} positions in {seconds:.1f} s, with a peak of {resident_megabytes():.0f} MB"
    )
    positions = np.random.default_rng(0).integers(0, 1 << 33, 1_000_000)
    Oracle().winnable(positions)
    print(f"It answers {1 / timed(Oracle().winnable, positions)[0]:.0f} million positions a second")


def report_searches(count=100):
    """On positions from games between two depth-4 searches, with either side to act."""
    rules, player = FoxAndGeese(), load_agent("alphabeta:4")
    played = play_side(choose_task(player, rules.env_id, {}), player, "fox", 20, seed=0, turns=4)
    states = np.concatenate([state for row in range(20) for state in played.game(row).states[:-1]])
    games, seeds = np.random.default_rng(0).choice(states, count, replace=False), seeds_for(0, count)
    print_header("Agent", "ms for an action", "M nodes/s")
    for depth in (2, 4, 6, 8):
        seconds, results = timed(search.search, games, seeds, depth)
        print_row(
            f"`alphabeta:{depth}`",
            f"{1000 * seconds / count:.2g}",
            f"{results[:, 2].sum() / seconds / 1e6:.0f}",
        )
    for name in ("mcts:1000",):
        agent = load_agent(name)
        agent.choose(rules, games[:1], seeds[:1])
        print_row(f"`{name}`", f"{1000 * timed(agent.choose, rules, games, seeds)[0] / count:.2g}", "")


if __name__ == "__main__":
    report_oracle()
    report_searches()
