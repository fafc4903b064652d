"""MaskablePPO beside AlphaZero on the env's own observations, for the same time on one core."""

import argparse
import tempfile

import numpy as np
from timing import print_header, print_row

from marblegym.training import evaluate, train
from marblegym.training.runs.recipe_files import load_recipe

PPO_FROM_ANYWHERE = {
    "evaluation.stop_when_perfect": False,
    "curriculum.scattered_share": 0.5,
    "curriculum.standard_share": 0.02,
}
# By game: PPO's recipe and its changes, AlphaZero's, and how both are judged. No learner meets that opponent.
GAMES = {
    "solitaire": (("solitaire", PPO_FROM_ANYWHERE), ("solitaire-zero", {}), {"suite": "unreachable"}),
    "geese": (
        ("geese", {"env_options.opponent": "alphabeta:3"}),
        ("geese-zero", {}),
        {"env": "Geese-v0", "opponent": "alphabeta:4", "games": 400},
    ),
    "hounds8": (
        ("hounds", {}),
        ("hounds-zero", {"evaluation.stop_when_proved": None}),
        {"env": "FoxAndHounds-v0", "options": {"side": "geese"}, "opponent": "solver", "games": 400},
    ),
}


def run(recipe, changes, steps, seed, judging=None):
    """The seconds that it took, and the share of games that it wins."""
    with tempfile.TemporaryDirectory() as out:
        settings = changes | {"steps": steps, "threads": 1, "evaluation.every": 10**9}
        seconds = train(recipe, out, seed=seed, overrides=settings, progress=False)["seconds"]
        report = evaluate(out, **judging) if judging else None
    return seconds, report and (report.get("perfect") or report["sides"]["geese"]["wins"])["rate"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="+", choices=GAMES)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=["MaskablePPO", "AlphaZero"], help="to give each its own core")
    arguments = parser.parse_args()
    print_header("Game", "Learner", "Steps", "Seconds, by seed", "Won, by seed", "Mean")
    for game in arguments.games:
        *recipes, judging = GAMES[game]
        for learner, (recipe, changes) in zip(("MaskablePPO", "AlphaZero"), recipes, strict=True):
            if arguments.only not in (None, learner):
                continue
            # A schedule needs the number of steps beforehand, so two short runs measure the rate.
            loaded = load_recipe(recipe, changes)
            rollout = loaded.n_envs * loaded.learner["n_steps"]
            run(recipe, changes, rollout, 0)
            trial = rollout * max(1, 65_536 // rollout)
            steps = max(rollout, int(arguments.seconds * trial / run(recipe, changes, trial, 0)[0]))
            seconds, won = zip(
                *(run(recipe, changes, steps, seed, judging) for seed in range(arguments.seeds)), strict=True
            )
            by_seed = ", ".join(f"{own:.0f}" for own in seconds), ", ".join(f"{own:.1%}" for own in won)
            print_row(game, learner, f"{steps:,}", *by_seed, f"{np.mean(won):.1%}")
