"""Random solitaire positions that can be won, made by un-jumping from the goal."""

import functools
from typing import Any

import numpy as np

from marblegym.envs.core.arrays import Array, Games, Seeds
from marblegym.envs.core.bits import below, nth_bit, scramble
from marblegym.envs.core.instructions import popcount
from marblegym.envs.core.jit import kernel
from marblegym.envs.core.starts import pick
from marblegym.envs.solitaire.beam import beam_layers
from marblegym.envs.solitaire.heldout import ONE_HELD_OUT_IN, held_out, is_held_out
from marblegym.envs.solitaire.kernels import random_action, set_marbles
from marblegym.envs.solitaire.rules import Solitaire, SolitaireProblem
from marblegym.envs.solitaire.state import GAME, jump_table
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import quote, whole_number

_WALKS = 50
_RESERVE_WIDTH = 2000
_ANY, _FOR_TRAINING, _HELD_OUT = range(3)


@kernel
def _unjump_all(tables: Array, kind: int, counts: Array, seeds: Seeds, scratch: Array, found: Array) -> None:
    """Walk back from the goal. An un-jump is a jump on the board with marbles and empty holes swapped."""
    board, table, swapped = jump_table(tables), tables[0], scratch[0]
    walks = _WALKS * ONE_HELD_OUT_IN if kind == _HELD_OUT else _WALKS
    for row in range(len(counts)):
        seed, best = seeds[row], 0
        for _ in range(walks):
            seed = scramble(seed)
            goal = nth_bit(table.goals, below(seed, popcount(table.goals)))
            set_marbles(board, swapped, table.all_holes ^ 1 << goal)
            for marbles in range(2, counts[row] + 1):
                if swapped.choices == 0:
                    break
                seed = scramble(seed)
                jump = random_action(board, swapped, seed)
                set_marbles(board, swapped, swapped.marbles ^ table.flips[jump])
                position = table.all_holes ^ swapped.marbles
                if marbles <= popcount(best):
                    continue
                if kind == _ANY or is_held_out(board, position) == (kind == _HELD_OUT):
                    best = position
            if popcount(best) == counts[row]:
                break
        found[row] = best


def unjump(rules: Solitaire, counts: Array, seeds: Seeds, only_held_out: bool = False) -> Array:
    """Solvable bitboards with `counts` marbles, or fewer where random walks get stuck.

    None is held out, unless all are to be.
    """
    kind = _HELD_OUT if only_held_out else _FOR_TRAINING if rules.is_centre_game else _ANY
    found = np.empty(len(seeds), np.int64)
    _unjump_all(rules.tables, kind, counts, seeds, np.zeros(1, GAME), found)
    return found


@functools.lru_cache(maxsize=16)  # it is nearly all the work of making an env
def _find_reserve(settings: tuple[tuple[str, Any], ...], most: int, only_held_out: bool) -> dict[int, Array]:
    """Random walks seldom fill a board, so a beam search keeps positions of every size in reserve."""
    rules = SolitaireProblem(**dict(settings))
    all_holes = rules.tables[0]["all_holes"]
    goals = np.arange(len(rules.board)) if rules.goal is None else np.array([rules.goal])
    width = _RESERVE_WIDTH * ONE_HELD_OUT_IN if only_held_out else _RESERVE_WIDTH
    layers = beam_layers(rules, all_holes ^ 1 << goals, width)
    positions = (layer.marbles ^ all_holes for layer in layers)
    sizes = zip(range(2, most + 1), positions, strict=False)
    return {count: found[held_out(rules, found) == only_held_out] for count, found in sizes}


class RandomSolvable:
    """Positions from which the goal can be reached, with a uniform number of marbles in a range."""

    def __init__(self, rules: Solitaire, marbles: object, only_held_out: bool = False) -> None:
        bounds = marbles if isinstance(marbles, tuple | list) else (marbles, marbles)
        if len(bounds) != 2 or isinstance(marbles, str):
            raise UsageError(f"marbles must be a number or a range such as [8, 12], not {quote(marbles)}")
        if only_held_out and not rules.is_centre_game:
            raise UsageError("only the centre game on cross33 has held_out starts; the others hold none out")
        self.rules, self.only_held_out = rules, only_held_out
        self.low = whole_number("the fewest marbles", bounds[0], 2, len(rules.board) - 1)
        self.high = whole_number("the most marbles", bounds[1], self.low, len(rules.board) - 1)
        self._reserve = _find_reserve(tuple(rules.settings.items()), self.high, only_held_out)
        for count in range(self.low, self.high + 1):
            if not len(self._reserve.get(count, ())):
                kind = "held-out solvable" if only_held_out else "solvable"
                raise UsageError(f"found no {kind} position with {count} marbles for this board and goal")

    def __call__(self, seeds: Seeds) -> Games:
        counts = pick(seeds, self.low, self.high)
        marbles = unjump(self.rules, counts, seeds, self.only_held_out)
        for row in np.flatnonzero(np.bitwise_count(marbles.view(np.uint64)) < counts):
            reserve = self._reserve[counts[row]]
            marbles[row] = reserve[(seeds[row] >> 16) % len(reserve)]
        return self.rules.load(marbles)
