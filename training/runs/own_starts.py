"""The starts that a recipe names: a file of positions, or a function."""

import hashlib
import os
from pathlib import Path

import numpy as np

from marblegym.agents.names import CODE_NAME, import_callable
from marblegym.envs.adapters.states import read_games
from marblegym.envs.core.arrays import GameArray, Seeds
from marblegym.envs.core.rules import Rules, refuse_finished
from marblegym.envs.core.simulator import ListedStarts
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.text.positions import read_positions


def is_code(name: object) -> bool:
    return isinstance(name, str) and bool(CODE_NAME.fullmatch(name)) and not os.path.exists(name)  # noqa: PTH110


class FunctionStarts:
    """Calls `function(count, generator)`. The games' own streams seed the generator, so a resume is exact."""

    def __init__(self, rules: Rules, name: str) -> None:
        self.rules, self.name, self.function = rules, name, import_callable(name, "starts")

    def __call__(self, seeds: Seeds) -> GameArray:
        positions = self.function(len(seeds), np.random.default_rng(seeds.view(np.uint64)))
        try:
            games = read_games(self.rules, positions)
            refuse_finished(self.rules, games)
        except (UsageError, WrongTypeError) as error:
            raise UsageError(f"the starts of {self.name}: {error}") from None
        if len(games) != len(seeds):
            raise UsageError(f"{self.name} was asked for {len(seeds)} starts, and gave {len(games)}")
        return games.copy()


def own_starts(rules: Rules, name: str) -> FunctionStarts | ListedStarts:
    if is_code(name):
        return FunctionStarts(rules, name)
    if not Path(name).is_file():
        raise UsageError(f"starts is a file of positions or module:callable, and there is no file {name}")
    return ListedStarts(rules, read_positions(name, rules))


def digest_of(starts: object) -> str:
    """Tells whether a file of starts has changed since a checkpoint."""
    return hashlib.sha256(starts.keys.tobytes()).hexdigest() if isinstance(starts, ListedStarts) else ""
