"""CPU seconds on one core to a strong agent, from the raw board and with nothing taught.

Each row is a recipe that is trained to its end, or until it is proved, and is then evaluated. The seconds are
those of `learn`, without compiling and without the evaluation.
"""

import argparse
import statistics
import tempfile
import time
from typing import NamedTuple

import torch
from stable_baselines3.common.callbacks import BaseCallback
from timing import print_header, print_machine, print_row

from marblegym.training import evaluate, exploit, train
from marblegym.training.runs.recipe_files import load_recipe


def geese_against_depth_6(agent):
    return evaluate(agent, "Geese-v0", opponent="alphabeta:6", games=400)["sides"]["geese"]["wins"]["rate"]


def unreachable(agent):
    return evaluate(agent, suite="unreachable")["perfect"]["rate"]


def hounds_proved(agent):
    return float(bool(exploit(agent, "geese", progress=False)["always_wins"]))


class Row(NamedTuple):
    result: str
    recipe: str
    score: object
    wanted: float
    seconds: int


ROWS = [
    Row("`hounds8`, proved", "hounds-klent", hounds_proved, 1.0, 10),
    Row("The geese, 95% against `alphabeta:6`", "geese-quick", geese_against_depth_6, 0.95, 400),
    Row("Solitaire, 94% on `unreachable`", "solitaire-klent", unreachable, 0.94, 400),
    Row(
        "The geese, 90% against `alphabeta:6`, by `SelfPlayPPO`", "geese-ppo", geese_against_depth_6, 0.9, 600
    ),
    Row("Solitaire, 80% on `unreachable`, by stock MaskablePPO", "solitaire-ppo", unreachable, 0.8, 300),
]


class Stopwatch(BaseCallback):
    """With a `proof`, it tries that now and then, off the clock, and stops at the first that holds."""

    def __init__(self, proof=None, steps_between_proofs=50_000):
        super().__init__()
        self.proof = proof
        self.steps_between_proofs = steps_between_proofs
        self.proved = False
        self.tried_at = 0
        self.seconds = 0.0

    def _on_training_start(self):
        self.resumed = time.process_time()

    def _on_rollout_end(self):
        if self.proved:
            return
        self.seconds += time.process_time() - self.resumed
        if self.proof and self.num_timesteps >= self.tried_at + self.steps_between_proofs:
            self.tried_at = self.num_timesteps
            self.proved = bool(self.proof(self.model))
        self.resumed = time.process_time()

    def _on_step(self):
        return not self.proved


def timed_run(recipe, out, seed, stopwatch, **changes):
    settings = {"threads": 1, "evaluation.every": 10**12, "evaluation.blunders": False, **changes}
    train(recipe, out, seed=seed, overrides=settings, callback=stopwatch, progress=False)


def compile_kernels(name):
    recipe = load_recipe(name)
    with tempfile.TemporaryDirectory() as out:
        timed_run(name, out, 0, Stopwatch(), steps=2 * recipe.n_envs * recipe.learner["n_steps"])


def measure(row, seed):
    """The seconds, and the score."""
    is_proof = row.score is hounds_proved
    stopwatch = Stopwatch(row.score if is_proof else None)
    with tempfile.TemporaryDirectory() as out:
        timed_run(row.recipe, out, seed, stopwatch)
        return stopwatch.seconds, float(stopwatch.proved) if is_proof else row.score(out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", help="only the rows of these")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    print_machine("torch", "numba")
    print("The processor", "has" if torch.cpu._is_avx512_bf16_supported() else "lacks", "bfloat16.")
    print_header("Result", "Recipe", "Seconds, by seed", "Reached, by seed", "Medians", "Target, s", "Met")
    for row in ROWS:
        if arguments.recipes and row.recipe not in arguments.recipes:
            continue
        compile_kernels(row.recipe)
        seconds, reached = zip(*(measure(row, seed) for seed in arguments.seeds), strict=True)
        median_seconds, median_reached = statistics.median(seconds), statistics.median(reached)
        print_row(
            row.result,
            f"`{row.recipe}`",
            ", ".join(f"{own:.3g}" for own in seconds),
            ", ".join(f"{own:.1%}" for own in reached),
            f"{median_reached:.1%} after {median_seconds:.3g}",
            row.seconds,
            "yes" if median_reached >= row.wanted and median_seconds <= row.seconds else "no",
        )


if __name__ == "__main__":
    main()
