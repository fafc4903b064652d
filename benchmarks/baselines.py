"""Our three algorithms with their defaults, for the same CPU time on one core."""

import argparse
import time

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from timing import print_header, print_machine, print_row

from marblegym.training import KLENT, AlphaZero, SelfPlayPPO, evaluate


def solitaire(model):
    return evaluate(model, suite="unreachable")["perfect"]["rate"]


def geese(model):
    return evaluate(model, "Geese-v0", opponent="alphabeta:4", games=400)["sides"]["geese"]["wins"]["rate"]


def hounds(model):
    return evaluate(model, opponent="solver", games=400)["sides"]["geese"]["wins"]["rate"]


# By game: the id, its options, and its score. No learner meets that opponent.
GAMES = {
    "solitaire": ("Solitaire-v0", {}, solitaire),
    "geese": ("FoxAndGeese-v0", {"opening_turns": 4}, geese),
    "hounds8": ("FoxAndHounds-v0", {}, hounds),
}


class Budget(BaseCallback):
    """Ends the learning after some CPU seconds. The algorithms' own schedule is drawn over those."""

    def __init__(self, seconds, first_rate):
        super().__init__()
        self.seconds, self.first_rate, self.began = seconds, first_rate, time.process_time()

    def share_left(self):
        return 1 - (time.process_time() - self.began) / self.seconds

    def learning_rate(self, _):
        return float(np.interp(self.share_left(), (0, 0.5), (0, self.first_rate)))

    def _on_step(self):
        return self.share_left() > 0


def trained(algorithm, env, options, seconds, seed):
    first_rate = algorithm("MlpPolicy", env, env_kwargs=options).learning_rate
    budget = Budget(seconds, first_rate)
    model = algorithm("MlpPolicy", env, budget.learning_rate, env_kwargs=options, seed=seed)
    return model.learn(10**12, budget)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="+", choices=GAMES)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print_machine("torch", "numba")
    print_header("Game", "Algorithm", "M steps", "Won, by seed", "Mean")
    for game in arguments.games:
        env, options, score = GAMES[game]
        for algorithm in (SelfPlayPPO, KLENT, AlphaZero):
            algorithm("MlpPolicy", env, env_kwargs=options).learn(1)  # compiles the kernels
            models = [
                trained(algorithm, env, options, arguments.seconds, seed) for seed in range(arguments.seeds)
            ]
            won = [score(model) for model in models]
            steps = np.mean([model.num_timesteps for model in models])
            by_seed = ", ".join(f"{share:.1%}" for share in won)
            print_row(game, algorithm.__name__, f"{steps / 1e6:.1f}", by_seed, f"{np.mean(won):.1%}")


if __name__ == "__main__":
    main()
