"""A start is a function from one seed for each game to those games."""

from collections.abc import Callable
from typing import TypeAlias

from marblegym.envs.core.actions import refuse_finished
from marblegym.envs.core.arrays import Array, Flags, Games, Seeds
from marblegym.envs.core.bits import scramble_all
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import whole_number

Starts: TypeAlias = Callable[[Seeds], Games]


MAX_OPENING_TURNS = 100


def split(seeds: Seeds, purpose: int) -> Seeds:
    """Other seeds for each `purpose`, so that several choices about one start do not depend on each other."""
    words = seeds + purpose
    scramble_all(words)
    return words


def pick(seeds: Seeds, low: int | Array, high: int | Array) -> Array:
    """A whole number from `low` to `high` for each seed."""
    numbers: Array = low + seeds % (high - low + 1)
    return numbers


def among(seeds: Seeds, share: float) -> Flags:
    """True for about that share of the seeds."""
    return seeds % 10_000 < share * 10_000


class ListedStarts:
    def __init__(self, rules: Rules, games: Games) -> None:
        if not len(games):
            raise UsageError("give at least one position to start from")
        refuse_finished(rules, games)
        self.games, self.keys = games, rules.keys(games, False)

    def __call__(self, seeds: Seeds) -> Games:
        return self.games.take(seeds % len(self.games))


class RandomOpenings:
    """The start, after some uniformly random turns."""

    def __init__(self, rules: Rules, turns: object) -> None:
        self.rules = rules
        longest = min(MAX_OPENING_TURNS, 2 * rules.settings.get("max_cycles", MAX_OPENING_TURNS) - 1)
        self.turns = whole_number("opening_turns", turns, 0, longest)

    def __call__(self, seeds: Seeds) -> Games:
        games = self.rules.openings(self.turns, seeds)
        if games["ending"].any():
            raise UsageError(f"{self.turns} random opening turns keep finishing the game; use fewer")
        return games
