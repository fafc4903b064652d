"""The suite `proven`: positions of the standard game with a proved winner."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marblegym.agents.fox_and_geese.features import piece_keys
from marblegym.envs.adapters.states import read_games
from marblegym.envs.core.arrays import Array, Games, join_games
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.training.evaluation.common.suite import Suite

SUITE_FILE = Path(__file__).with_name("proven.txt")
SUITE_VERSION = 1


class Won(NamedTuple):
    """Positions in which the side to act has a proved win."""

    games: Games
    rounds: Array


def read_suite(rules: FoxAndGeese, side: str) -> Won:
    lines = (line.split(";") for line in SUITE_FILE.read_text().splitlines() if not line.startswith("#"))
    own = [(position, int(rounds)) for position, winner, rounds in lines if winner == side]
    return Won(read_games(rules, [position for position, _ in own]), np.array([rounds for _, rounds in own]))


@functools.cache
def proven() -> Suite:
    """The geese's positions come first."""
    rules = FoxAndGeese()
    games = join_games([read_suite(rules, side).games for side in rules.players])
    return Suite("proven", SUITE_VERSION, rules, games, piece_keys)
