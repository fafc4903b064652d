"""Time from a new process to the first step, with a warm cache, beside importing the libraries alone."""

import subprocess
import sys
import time

from timing import print_header, print_row, ratios, spread

LIBRARIES = "import gymnasium, pettingzoo, numba"
GYMNASIUM = (
    "import gymnasium, marblegym; env = gymnasium.make('marblegym/{}-v0');"
    "env.step(env.reset()[1]['action_mask'].argmax())"
)
PROGRAMS = {
    "Solitaire-v0": GYMNASIUM.format("Solitaire"),
    "Fox-v0": GYMNASIUM.format("Fox"),
    "FoxAndGeese-v0": "import pettingzoo, marblegym;"
    "env = pettingzoo.make('aec', 'marblegym/FoxAndGeese-v0');"
    "env.reset(); env.step(env.action_masks().argmax())",
}


def seconds(code):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    print_header("Import, make, first step", "Seconds", "Libraries alone", "Ratio")
    for name, code in PROGRAMS.items():
        seconds(code)
        ours, alone = zip(*((seconds(code), seconds(LIBRARIES)) for _ in range(7)), strict=True)
        print_row(f"`{name}`", *(spread(values, digits=2) for values in (ours, alone, ratios(ours, alone))))
