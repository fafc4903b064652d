"""Writing prompts and scoring replies, 10,000 at a time, once the oracle's table is open."""

import statistics

import numpy as np
from timing import cpu_seconds, print_header, print_machine, print_row

from marblegym.agents import load, score_replies
from marblegym.envs import load_game

COUNT, ROUNDS = 10_000, 5
GAMES = {
    "solitaire": load_game("SolitaireRandom-v0"),
    "`hounds8`": load_game("FoxGame-v0", variant="hounds8", opening_turns=10),
    "`hare`": load_game("FoxGame-v0", variant="hare", opening_turns=6),
}
THOUGHTS = "Let me look at each of the moves in turn, and at what may follow it.\n" * 30
ENDINGS = ("<answer>{}</answer>", "So: \\boxed{{{}}}", "I play **{}**.", "{}")


def median_seconds(job):
    job()  # compiles, and opens the table
    return statistics.median(cpu_seconds(job) for _ in range(ROUNDS))


def measure(game):
    """Every reply has 2,000 characters and a legal move, so that the oracle is asked about all."""
    states = game.start(COUNT, seed=0)
    moves = [game.format_move(action) for action in load("random", seed=0).act(states)]
    endings = np.random.default_rng(0).choice(ENDINGS, COUNT)
    replies = [THOUGHTS + ending.format(move) for ending, move in zip(endings, moves, strict=True)]
    assert (score_replies(states, replies) > -1).all()
    return median_seconds(states.prompts), median_seconds(lambda: score_replies(states, replies))


if __name__ == "__main__":
    print_machine("numpy", "numba")
    print_header("Game", "10,000 prompts, CPU seconds", "10,000 replies scored, CPU seconds")
    for name, game in GAMES.items():
        print_row(name, *(f"{seconds:.2f}" for seconds in measure(game)))
