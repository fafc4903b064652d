"""The fixed positions of the centre game. docs/benchmark.md says how they were drawn."""

import functools
from pathlib import Path

from marblegym.envs.core.arrays import join_games
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.training.evaluation.common.suite import Suite


@functools.cache
def _read(name: str) -> Suite:
    """A comment, and then one position on each line."""
    rules, lines = Solitaire(), Path(__file__).with_name(f"{name}.txt").read_text().splitlines()[1:]
    games = join_games([rules.notation.parse_position(line) for line in lines])
    return Suite(name, 1, rules, games, functools.partial(rules.keys, symmetric=True))


unreachable, heldout = functools.partial(_read, "unreachable"), functools.partial(_read, "heldout")
# Runs are watched and recipes chosen on these, never on a suite.
validation = functools.partial(_read, "unreachable-validation")
