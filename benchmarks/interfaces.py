"""The interfaces that users meet, in this checkout and in another version, by CPU time.

Each version runs in a process of its own. They take turns, so that a busy moment hits both alike.
"""

import argparse
import functools
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from timing import print_header, print_row, ratios, spread

CHECKOUT = Path(__file__).resolve().parent.parent
ROUNDS, SECONDS_A_ROUND = 7, 0.15

# A workload returns a function that does some work, and says how many steps or positions that was.
# It imports marblegym only when it is called, because by then the worker has chosen the version.


def played_states(env_id, count):
    """Unfinished positions from all stages of random games. Every version draws the same ones."""
    from marblegym.envs import States, load_game

    generator = np.random.default_rng(0)
    states, seen = load_game(env_id).start(max(256, count // 4), seed=0), []
    while len(states):
        seen.append(states)
        masks = states.masks()
        states = states.step((masks * generator.random(masks.shape)).argmax(axis=1))
        states = states[~states.finished]
    played = States.concatenate(seen)
    return played[generator.choice(len(played), count, replace=False)]


def vec_env(env_id, count=2048):
    from sb3_contrib.common.maskable.utils import get_action_masks

    from marblegym.training import make_vec_env

    env = make_vec_env(env_id, count, 0)
    env.reset()

    def run():
        get_action_masks(env)
        env.step(env.sample_actions())
        return count

    return run


def policy(name, env_id, count):
    from marblegym.agents import load

    agent, states = load(name), played_states(env_id, count)
    return lambda: len(agent.act(states))


def one_env(env_id, steps=500):
    """It plays a recording of random legal actions, so that choosing them takes no time."""
    import gymnasium as gym

    env = gym.make(f"marblegym/{env_id}").unwrapped
    generator, actions = np.random.default_rng(0), []
    env.reset(seed=0)
    for _ in range(steps):
        actions.append(int(generator.choice(np.flatnonzero(env.action_masks()))))
        if any(env.step(actions[-1])[2:4]):
            env.reset()

    def run():
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def parse(env_id, count):
    states = played_states(env_id, count)
    game, texts = states.game, states.positions
    return lambda: len(game.parse(texts))


def positions(env_id, count):
    states = played_states(env_id, count)
    return lambda: len(states.positions)


def transformed(env_id, count):
    states = played_states(env_id, count)
    return lambda: len(states.transformed(1))


def step(env_id, count):
    states = played_states(env_id, count)
    actions = states.masks().argmax(axis=1)
    return lambda: len(states.step(actions))


def new_game(env_id):
    from marblegym.envs import load_game

    return lambda: len(load_game(env_id).start())


GEESE = "FoxAndGeese-v0"
GEESE13 = "FoxAndGeese13-v0"
SOLITAIRE = "SolitaireRandom-v0"
WORKLOADS = {
    "`VecEnv` with masks, `Solitaire-v0`": (vec_env, "Solitaire-v0"),
    "`VecEnv` with masks, `Geese-v0`": (vec_env, "Geese-v0"),
    "`VecEnv` with masks, `FoxAndHounds-v0`": (vec_env, "FoxAndHounds-v0"),
    "`geese13-zero-v0`, 2,048 positions": (policy, "pretrained:geese13-zero-v0", GEESE13, 2048),
    "`solitaire-v1`, 2,048 positions": (policy, "pretrained:solitaire-v1", SOLITAIRE, 2048),
    "`geese-v1`, 2,048 positions": (policy, "pretrained:geese-v1", GEESE, 2048),
    "`geese13-zero-v0`, one position": (policy, "pretrained:geese13-zero-v0", GEESE13, 1),
    "`geese13-zero-v0`, 64 simulations, 256 positions": (
        policy,
        "mcts:64:pretrained:geese13-zero-v0",
        GEESE13,
        256,
    ),
    "One `Solitaire-v0` env": (one_env, "Solitaire-v0"),
    "One `Geese-v0` env": (one_env, "Geese-v0"),
    "One `Asalto-v0` env": (one_env, "Asalto-v0"),
    "`parse` in Fox and Geese, 2,048 texts": (parse, GEESE, 2048),
    "`parse` in Fox and Geese, one text": (parse, GEESE, 1),
    "`positions` in Fox and Geese, 2,048 states": (positions, GEESE, 2048),
    "`positions` in Fox and Geese, one state": (positions, GEESE, 1),
    "`transformed` in Fox and Geese, one state": (transformed, GEESE, 1),
    "`States.step` in Asalto, 2,048 states": (step, "Asalto-v0", 2048),
    "`load_game` again, `Asalto-v0`": (new_game, "Asalto-v0"),
    "`load_game` again, `SolitaireRandom-v0`": (new_game, SOLITAIRE),
}


def import_checkout(folder):
    """As an installation lays it out: `app/` is the package, and the other folders are inside it."""
    spec = importlib.util.spec_from_file_location(
        "marblegym",
        folder / "app" / "__init__.py",
        submodule_search_locations=[str(folder / "app"), str(folder)],
    )
    sys.modules["marblegym"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["marblegym"])


@functools.cache
def warmed_up(name):
    workload, *arguments = WORKLOADS[name]
    run = workload(*arguments)
    run()
    return run


def serve(version):
    """Answer each workload's name on standard input with its rate in one round."""
    if version.is_dir():
        import_checkout(version)
    else:
        importlib.import_module("marblegym")
    for line in sys.stdin:
        run = warmed_up(line.strip())
        began, done = time.process_time(), run()
        while (spent := time.process_time() - began) < SECONDS_A_ROUND:
            done += run()
        print(done / spent, flush=True)


def start_worker(version):
    python = sys.executable if version.is_dir() else version
    return subprocess.Popen(
        [python, __file__, "--serve", version],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )


def rate(worker, name):
    print(name, file=worker.stdin, flush=True)
    answer = worker.stdout.readline()
    if not answer:
        sys.exit(f"{worker.args[-1]} could not run {name}")
    return float(answer)


def compare(other, names):
    print_header("Interface", "The other, thousands a second", "This checkout", "Ratio")
    with start_worker(other) as their_worker, start_worker(CHECKOUT) as our_worker:
        for name in names:
            rounds = [(rate(their_worker, name), rate(our_worker, name)) for _ in range(ROUNDS)]
            theirs, ours = zip(*rounds, strict=True)
            print_row(name, spread(theirs, 1e3, 5), spread(ours, 1e3, 5), spread(ratios(ours, theirs)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="another checkout, or the Python of another installation")
    parser.add_argument("--only", default="", help="only the rows whose names have this text")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not (arguments.other.is_file() or (arguments.other / "app").is_dir()):
        parser.error(f"{arguments.other} is neither a checkout of marblegym nor a Python")
    if arguments.serve:
        serve(arguments.other.absolute())
    else:
        compare(arguments.other.absolute(), [name for name in WORKLOADS if arguments.only in name])
