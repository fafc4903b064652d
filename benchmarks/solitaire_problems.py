"""How many of a board's single-vacancy problems `solve` settles: one empty hole, and one goal."""

import argparse
import itertools
from collections import Counter

from timing import print_header, print_row

from marblegym.agents import solve
from marblegym.agents.solving import DEFAULT_BUDGET
from marblegym.envs.core.boards import BOARDS, find_board

DRAWINGS = {"diamond41": "####o/###ooo/##ooooo/#ooooooo/oooo.oooo/#ooooooo/##ooooo/###ooo/####o"}


def problems(board):
    """Each empty hole with each goal, up to symmetry."""
    pairs = itertools.product(range(len(board)), repeat=2)
    distinct = {min((holes[empty], holes[goal]) for holes in board.symmetries) for empty, goal in pairs}
    return [(board.names[empty], board.names[goal]) for empty, goal in sorted(distinct)]


def report_problems(name, budget):
    board, counts, unknown = DRAWINGS.get(name, name), Counter(), []
    for empty, goal in problems(find_board(board)):
        answer = solve(board=board, empty=empty, goal=goal, budget=budget)
        counts["class" if answer["method"] == "position class" else answer["solvable"]] += 1
        if answer["solvable"] is None:
            unknown.append(f"{empty} to {goal}")
    remaining = f"{len(unknown)}: {', '.join(unknown)}" if unknown else 0
    print_row(f"`{name}`", counts.total(), counts["class"], counts[False], counts[True], remaining)


def report_moves(name, budget):
    ordinary, fewest = (
        solve(board=DRAWINGS.get(name, name), budget=budget, fewest_moves=f) for f in (False, True)
    )
    cells = len(ordinary["jumps"]), len(ordinary["moves"]), len(fewest["moves"])
    print_row(f"`{name}`", *cells, "yes" if fewest["proved_shortest"] else "no")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boards", nargs="+", choices=[*BOARDS, *DRAWINGS])
    parser.add_argument("--budget", type=int, default=DEFAULT_BUDGET)
    parser.add_argument("--moves", action="store_true", help="count the moves of each board's own game")
    arguments = parser.parse_args()
    if arguments.moves:
        print_header("Board", "Jumps", "Moves", "With `--fewest-moves`", "Proved shortest")
    else:
        print_header("Board", "Problems", "Wrong class", "Impossible otherwise", "Solved", "Unknown")
    for name in arguments.boards:
        (report_moves if arguments.moves else report_problems)(name, arguments.budget)
