"""Seconds until `solitaire-general` wins 90% of the suite `unreachable`, less the time of that test."""

import argparse
import contextlib
import tempfile
import time
from unittest import mock

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from marblegym.training import load_suite, make_vec_env, train

TARGET = 0.9
TEST_SPACING = 1.1  # a test each time that the seconds have grown by this factor


class Stop(Exception):
    pass


def share_won(model, positions):
    envs, won = make_vec_env("marblegym/Solitaire-v0", len(positions)), {}
    envs.set_options([{"position": position} for position in positions])
    observations = envs.reset()
    while len(won) < len(positions):
        actions = model.policy.predict(observations, deterministic=True, action_masks=envs.action_masks())[0]
        observations, _, dones, infos = envs.step(actions)
        for row in np.flatnonzero(dones):
            won.setdefault(row, infos[row]["is_success"])
    return np.mean(list(won.values()))


def general(seed, precision, limit):
    positions, update_rate = load_suite("unreachable").states.positions, BaseAlgorithm._update_learning_rate
    seconds, tested_at, share, steps, resumed = 0.0, 0.0, 0.0, 0, None

    def before_each_update(model, optimizer):
        nonlocal seconds, tested_at, share, steps, resumed
        seconds += time.perf_counter() - (resumed or time.perf_counter())
        if seconds > max(3, tested_at * TEST_SPACING) or seconds > limit:
            with torch.random.fork_rng():
                tested_at, share, steps = seconds, share_won(model, positions), model.num_timesteps
            if share >= TARGET or seconds > limit:
                raise Stop
        resumed = time.perf_counter()
        update_rate(model, optimizer)

    watching = mock.patch.object(BaseAlgorithm, "_update_learning_rate", before_each_update)
    with tempfile.TemporaryDirectory() as out, watching, contextlib.suppress(Stop):
        overrides = {"network.precision": precision, "threads": 1}
        train("solitaire-general", out, seed=seed, overrides=overrides, progress=False)
    print(
        f"general, {precision}, seed {seed}: {share:.1%} after {steps:,} steps, {seconds:.1f} s", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--limit", type=float, default=3600, help="seconds after which it gives up")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as warm_up:  # compiles the kernels
        train("solitaire-general", warm_up, overrides={"steps": 70_000}, progress=False)
    for number in arguments.seeds:
        general(number, arguments.precision, arguments.limit)
