"""The share of random small fox games in which KLENT, with its defaults, learns a proved win."""

import argparse
import time

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from timing import print_header, print_machine, print_row

from marblegym.agents import Oracle
from marblegym.envs import UsageError, load_game
from marblegym.training import KLENT, exploit

ENV = "marblegym/FoxGame-v0"
SHORTEST_WIN = 7  # actions; a quicker win needs no learning
STEPS_BETWEEN_PROOFS = 250_000
QUICK_BUDGET = 20_000  # positions, for the proofs that are tried on the way


def draw_variant(random):
    """The text of a variant's file: a rectangle with the geese at the top, and the fox in the last row."""
    rows, columns = int(random.integers(4, 6)), int(random.integers(3, 5))
    points = np.full(rows * columns, ".")
    geese = int(random.integers(3, 7))
    points[random.choice(2 * columns, geese, replace=False)] = "G"
    points[-1 - random.integers(columns)] = "F"
    captures = random.choice(["none", "optional", "compulsory"])
    lines = ["rows", "columns"] + (["diagonals"] if random.random() < 0.25 else [])
    settings = {
        "lines": lines,
        "captures": str(captures),
        "first": str(random.choice(["geese", "fox"])),
        "geese_steps": ["down", "sideways"] + (["up"] if random.random() < 0.25 else []),
    }
    if captures != "none":
        settings["too_few_geese"] = int(random.integers(1, geese - 1))
    if captures == "none" or random.random() < 0.5:
        settings["fox_goal"] = [f"{letter}1" for letter in "abcd"[:columns]]
    start = "\n".join(" ".join(row) for row in points.reshape(rows, columns))
    return f'version = 1\nstart = """\n{start}\n"""\n' + "".join(
        f"{k} = {v!r}\n" for k, v in settings.items()
    )


def won_variants(seed):
    """Each with its winner, and the actions that the quickest win takes."""
    random = np.random.default_rng(seed)
    while True:
        variant = draw_variant(random)
        try:
            game = load_game(ENV, variant=variant)
        except UsageError:  # its start is a finished game
            continue
        start, oracle = game.start(), Oracle(game)
        value, actions = oracle.values(start)[0], oracle.distances(start)[0]
        if value != 0 and actions >= SHORTEST_WIN:
            mover = start.to_act[0]
            yield variant, game.players[mover if value > 0 else 1 - mover], int(actions)


class StopWhenProved(BaseCallback):
    def __init__(self, side):
        super().__init__()
        self.side, self.proved, self.tried_at = side, False, 0

    def _on_rollout_start(self):
        if self.model.num_timesteps >= self.tried_at + STEPS_BETWEEN_PROOFS:
            self._try_proof(budget=QUICK_BUDGET)

    def _on_step(self):
        return not self.proved

    def _on_training_end(self):
        if not self.proved:
            self._try_proof()

    def _try_proof(self, **budget):
        self.tried_at = self.model.num_timesteps
        self.proved = bool(exploit(self.model, self.side, progress=False, **budget)["always_wins"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=20)
    parser.add_argument("--steps", type=int, default=4_000_000, help="the most for each")
    parser.add_argument("--seed", type=int, default=0, help="draws the variants")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print_machine("torch", "numba")
    print_header("Start", "Captures", "Winner", "Actions to win", "Proved", "M steps", "CPU seconds")
    variants, proved = won_variants(arguments.seed), 0
    for _ in range(arguments.variants):
        variant, winner, actions = next(variants)
        began, proof = time.process_time(), StopWhenProved(winner)
        model = KLENT("MlpPolicy", ENV, env_kwargs={"variant": variant}, seed=0)
        model.learn(arguments.steps, proof)
        proved += proof.proved
        start = load_game(ENV, variant=variant).start().positions[0]
        cost = f"{model.num_timesteps / 1e6:.1f}", f"{time.process_time() - began:.0f}"
        print_row(start, model.games.rules.variant.captures, winner, actions, proof.proved, *cost)
    print(f"\nProved {proved} of {arguments.variants}.")


if __name__ == "__main__":
    main()
