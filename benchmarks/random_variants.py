"""The share of random small fox games in which KLENT, with its defaults, learns a proved win."""

import argparse
import functools
import itertools

import numpy as np
import torch
from time_to_result import Stopwatch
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


def train_and_prove(variant, side, steps, stop_early):
    """Returns the model, whether it is proved, and the seconds of learning."""

    def always_wins(model, **budget):
        return bool(exploit(model, side, progress=False, **budget)["always_wins"])

    quick_proof = functools.partial(always_wins, budget=QUICK_BUDGET) if stop_early else None
    stopwatch = Stopwatch(quick_proof, STEPS_BETWEEN_PROOFS)
    model = KLENT("MlpPolicy", ENV, env_kwargs={"variant": variant}, seed=0).learn(steps, stopwatch)
    return model, stopwatch.proved or always_wins(model), stopwatch.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=20)
    parser.add_argument("--steps", type=int, default=10_000_000, help="the most for each")
    parser.add_argument("--seed", type=int, default=0, help="draws the variants")
    parser.add_argument("--last", action="store_true", help="learn all the steps, and judge only that policy")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print_machine("torch", "numba")
    print_header("Start", "Captures", "Winner", "Actions to win", "Proved", "M steps", "CPU seconds")
    proved = 0
    for variant, winner, actions in itertools.islice(won_variants(arguments.seed), arguments.variants):
        model, is_proved, seconds = train_and_prove(variant, winner, arguments.steps, not arguments.last)
        proved += is_proved
        start = load_game(ENV, variant=variant).start().positions[0]
        cost = f"{model.num_timesteps / 1e6:.1f}", f"{seconds:.0f}"
        print_row(start, model.games.rules.variant.captures, winner, actions, is_proved, *cost)
    print(f"\nProved {proved} of {arguments.variants}.")


if __name__ == "__main__":
    main()
