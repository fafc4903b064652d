"""marblegym beside Pgx and mctx on the same game, `hounds8`: the env, the search and the time to a proof.

All figures are by CPU time, on one core. Each part runs in a new process with no compiled code at hand, so
that it can state its compiling apart.
"""

import argparse
import contextlib
import functools
import math
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from timing import (
    cpu_rates,
    cpu_seconds,
    pin_to_one_core,
    print_header,
    print_machine,
    print_row,
    ratios,
    spread,
)

pin_to_one_core()

import mctx_alphazero
import pgx_hounds
import tree_search
import workloads
from stable_baselines3.common.callbacks import BaseCallback

from marblegym.envs.support.errors import UsageError
from marblegym.training import exploit, train
from marblegym.training.runs.recipe_files import load_recipe

PEER = "Gumbel AlphaZero on mctx"
FIRST_PROOF_SECONDS, PROOF_SPACING = 1.0, 1.05  # a proof is tried each time the seconds grow by this factor
WARM_UP_STEPS = 40_000
SIMULATIONS = 16, 64
ENV_STEPS = 20  # in one call, so that JAX need not wait for each

# One thread, and as little of the recipe's own evaluation as it allows: `Run` tries the proofs.
OVERRIDES = {
    "threads": 1,
    "evaluation.every": 10**12,
    "evaluation.games": 2,
    "evaluation.opponent": "random",
    "evaluation.stop_when_proved": None,
}


def in_new_process(function, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {
            "NUMBA_CACHE_DIR": cache,
            "JAX_ENABLE_COMPILATION_CACHE": "false",
            "OMP_NUM_THREADS": "1",
        }
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()


# The env and the search


def env_job(make_workload, *arguments):
    return functools.partial(make_workload(*arguments), ENV_STEPS)


def compiled(make_job):
    """The job, and what its first call costs beyond a later one, which is compiling."""
    began = time.process_time()
    job = make_job()
    job()
    first = time.process_time() - began
    return job, first - cpu_seconds(job)


def print_rates(title, make_ours, make_theirs):
    our_job, our_compiling = compiled(make_ours)
    their_job, their_compiling = compiled(make_theirs)
    ours, theirs = cpu_rates(our_job, their_job)
    rates = spread(ours, 1e6), spread(theirs, 1e6), spread(ratios(ours, theirs))
    print_row(title, *rates, f"{our_compiling:.1f}", f"{their_compiling:.1f}")


def print_env():
    ours = functools.partial(env_job, workloads.fox_game, "hounds8")
    theirs = functools.partial(env_job, workloads.pgx_hounds)
    print_rates("Steps of 4,096 games", ours, theirs)


def print_search(simulations):
    ours = functools.partial(tree_search.ours, 1024, simulations)
    theirs = functools.partial(tree_search.theirs, 1024, simulations)
    print_rates(f"Simulations, {simulations} in each of 1,024 games", ours, theirs)


# The time to a proof


class Stop(Exception):
    pass


class Run:
    """One run of a learner. Its clock stands still while `exploit` tries a proof."""

    def __init__(self, limit):
        self.limit, self.next_try = limit, FIRST_PROOF_SECONDS
        self.seconds, self.steps, self.proved = 0.0, 0, False
        self.resumed = time.process_time()

    def after_update(self, agent, steps, is_last=False):
        self.seconds += time.process_time() - self.resumed
        self.steps = steps
        is_last |= self.seconds >= self.limit
        if is_last or self.seconds >= self.next_try:
            self.next_try = self.seconds * PROOF_SPACING
            report = exploit(agent, "geese", env=pgx_hounds.ENV_ID, progress=False)
            self.proved = bool(report["always_wins"])
        if is_last or self.proved:
            raise Stop
        self.resumed = time.process_time()


class AfterUpdates(BaseCallback):
    def __init__(self, after_update):
        super().__init__()
        self.after_update = after_update

    def _on_step(self):
        return True

    def _on_rollout_start(self):
        self.after_update(self.model, self.model.num_timesteps)

    def _on_training_end(self):
        self.after_update(self.model, self.model.num_timesteps, is_last=True)


def learn_by_recipe(recipe, seed, after_update):
    with tempfile.TemporaryDirectory() as out:
        callback = AfterUpdates(after_update)
        train(recipe, out, seed=seed, overrides=OVERRIDES, callback=callback, progress=False)


def warm_up(learn):
    def stop_soon(agent, steps, is_last=False):
        if is_last or steps >= WARM_UP_STEPS:
            raise Stop

    with contextlib.suppress(Stop):
        learn(0, stop_soon)


def timed_run(learn, seed, limit):
    run = Run(limit)
    with contextlib.suppress(Stop):
        learn(seed, run.after_update)
    return run


def timed_runs(learn, seeds, limit):
    """The seconds of compiling, and a `Run` for each seed."""
    _, compiling = compiled(lambda: functools.partial(warm_up, learn))
    return compiling, [timed_run(learn, seed, limit) for seed in range(seeds)]


def median_seconds(runs):
    """Infinite unless most runs were proved."""
    return statistics.median(run.seconds if run.proved else math.inf for run in runs)


def print_runs(title, compiling, runs, peer_runs):
    median, peer_median = median_seconds(runs), median_seconds(peer_runs)
    print_row(
        title,
        ", ".join(f"{run.seconds:.1f}" if run.proved else f"none in {run.seconds:.0f}" for run in runs),
        ", ".join(f"{run.steps / 1e6:.2f}" for run in runs),
        f"{median:.1f}" if math.isfinite(median) else "",
        f"{peer_median / median:.2f}" if math.isfinite(median + peer_median) else "",
        f"{compiling:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", action="append", default=["hounds-zero"], help="a recipe to time as well")
    parser.add_argument("--seeds", type=int, default=3, help="how many; with 0, no learner runs")
    parser.add_argument("--limit", type=float, default=60, help="the CPU seconds after which a run gives up")
    arguments = parser.parse_args()
    for recipe in arguments.recipe:
        try:
            load_recipe(recipe, OVERRIDES)
        except UsageError as error:
            parser.error(str(error))

    print_machine("numba", "torch", "pgx", "mctx", "optax", "jax")
    print("The processor", "has" if mctx_alphazero.HAS_BFLOAT16 else "lacks", "bfloat16.")
    pgx_hounds.check()

    print_header("M a CPU second", "Ours", "Pgx and mctx", "Ratio", "Our compiling, s", "The peer's, s")
    in_new_process(print_env)
    for simulations in SIMULATIONS:
        in_new_process(print_search, simulations)

    if arguments.seeds > 0:
        print_header("Learner", "CPU seconds to a proof", "M steps", "Median", "Ratio", "Compiling, s")
        compiling, peer_runs = in_new_process(
            timed_runs, mctx_alphazero.learn, arguments.seeds, arguments.limit
        )
        print_runs(PEER, compiling, peer_runs, peer_runs)
        for recipe in dict.fromkeys(arguments.recipe):
            learn = functools.partial(learn_by_recipe, recipe)
            compiling, runs = in_new_process(timed_runs, learn, arguments.seeds, arguments.limit)
            print_runs(f"`{recipe}`", compiling, runs, peer_runs)


if __name__ == "__main__":
    main()
