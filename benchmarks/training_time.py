"""Wall time to the first perfect game: the `solitaire` recipe beside stock MaskablePPO."""

import argparse
import tempfile
import time

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO
from timing import print_header, print_row

from marblegym.training import train


def recipe(seed):
    with tempfile.TemporaryDirectory() as out:
        summary = train("solitaire", out, seed=seed, progress=False)
    figures = f"{summary['steps']:,}", f"{summary['seconds']:.0f}", summary["eval/marbles_left"]
    print_row(f"`solitaire`, seed {seed}", *figures)


def stock(seed, seconds):
    torch.set_num_threads(1)
    model, env = (
        MaskablePPO("MlpPolicy", "marblegym/Solitaire-v0", seed=seed),
        gym.make("marblegym/Solitaire-v0"),
    )
    began, best, perfect = time.perf_counter(), 32, False
    while time.perf_counter() - began < seconds and not perfect:
        model.learn(4096, reset_num_timesteps=False)
        (observation, info), over = env.reset(), False
        while not over:
            action = model.predict(observation, deterministic=True, action_masks=info["action_mask"])[0]
            observation, _, over, _, info = env.step(action)
        best, perfect = min(best, info["marbles_left"]), info["is_success"]
    outcome = f"{best}, {'perfect' if perfect else 'never perfect'}"
    print_row(
        f"stock MaskablePPO, seed {seed}",
        f"{model.num_timesteps:,}",
        f"{time.perf_counter() - began:.0f}",
        outcome,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--stock-seeds", type=int, default=1)
    parser.add_argument("--stock-seconds", type=float, default=120)
    arguments = parser.parse_args()
    print_header("Run", "Steps", "Seconds", "Marbles left, greedy")
    for number in range(arguments.seeds):
        recipe(number)
    for number in range(arguments.stock_seeds):
        stock(number, arguments.stock_seconds)
