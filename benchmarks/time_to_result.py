"""CPU seconds on one core to a strong agent, from the raw board and with nothing taught.

Each row is a recipe that is trained to its end, or until it is proved, and is then judged. The seconds are
those of `learn`, without compiling and without the judging.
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

STEPS_BETWEEN_PROOFS = 50_000


def geese_against_depth_6(agent):
    return evaluate(agent, "Geese-v0", opponent="alphabeta:6", games=400)["sides"]["geese"]["wins"]["rate"]


def unreachable(agent):
    return evaluate(agent, suite="unreachable")["perfect"]["rate"]


def hounds_proved(agent):
    return float(bool(exploit(agent, "geese", progress=False)["always_wins"]))


class Row(NamedTuple):
    result: str
    recipe: str
    judge: object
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

    def __init__(self, proof=None):
        super().__init__()
        self.proof, self.proved, self.tried_at, self.seconds = proof, False, 0, 0.0

    def _on_training_start(self):
        self.resumed = time.process_time()

    def _on_rollout_end(self):
        if self.proved:
            return
        self.seconds += time.process_time() - self.resumed
        if self.proof and self.num_timesteps >= self.tried_at + STEPS_BETWEEN_PROOFS:
            self.tried_at, self.proved = self.num_timesteps, bool(self.proof(self.model))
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
    """The seconds, and the judge's figure."""
    is_proof = row.judge is hounds_proved
    stopwatch = Stopwatch(row.judge if is_proof else None)
    with tempfile.TemporaryDirectory() as out:
        timed_run(row.recipe, out, seed, stopwatch)
        return stopwatch.seconds, float(stopwatch.proved) if is_proof else row.judge(out)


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
