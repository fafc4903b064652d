"""Plots the exact blunder rate of two shipped policies against the simulations of their search."""

import tempfile
from pathlib import Path

import numpy as np

from marblegym.agents import load
from marblegym.envs import load_game
from marblegym.training import dataset
from marblegym.training.evaluation.plots import panels, picture
from marblegym.training.evaluation.statistics import rate

POLICIES = {"pretrained:hounds-zero": "FoxAndHounds-v0", "pretrained:solitaire-zero": "Solitaire-v0"}
SIMULATIONS = (0, 4, 16, 64, 256)
POSITIONS = 200_000


def blunder_rates(policy, env):
    """On the positions of a data set's test part in which some action is a blunder."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.npz")
        dataset(env, POSITIONS, path)
        data = dict(np.load(path))
    rows = np.flatnonzero((data["split"] == "test") & (data["difficulty"] != "trivial"))
    states = load_game(env).parse(data["position"][rows].tolist())
    for simulations in SIMULATIONS:
        agent = load(f"mcts:{simulations}:{policy}" if simulations else policy)
        actions = agent.act(states)
        is_blunder = data["action_values"][rows, actions] < data["value"][rows]
        yield rate(is_blunder)


if __name__ == "__main__":
    axes = panels("Blunder rate, with 95% intervals", len(POLICIES))
    for axis, (policy, env) in zip(axes, POLICIES.items(), strict=True):
        rates = list(blunder_rates(policy, env))
        print(policy, *(f"{own['rate']:.1%}" for own in rates))
        places = [str(count or "none") for count in SIMULATIONS]
        axis.plot(places, [own["rate"] for own in rates], marker="o")
        lows, highs = np.array([own["interval"] for own in rates]).T
        axis.fill_between(places, lows, highs, alpha=0.2)
        axis.set(title=policy, xlabel="simulations", ylabel="share of positions", ylim=(0, None))
    Path(__file__).with_name("images").joinpath("blunders.png").write_bytes(picture(axes))
