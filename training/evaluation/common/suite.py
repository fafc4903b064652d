"""Fixed sets of positions, and the test for membership."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from marblegym.envs.adapters.states import States, read_games, snapshot
from marblegym.envs.core.arrays import Flags, Games, Keys, Rows, join_games
from marblegym.envs.core.bits import GOLDEN
from marblegym.envs.core.rules import Rules

_FILTER_BITS = 19


def _hashed(keys: Keys) -> Rows:
    return keys * GOLDEN >> 64 - _FILTER_BITS


class KeySet:
    """Learners ask about every position that they see, so a filter settles nearly all without a search."""

    def __init__(self, keys: Keys) -> None:
        self._keys, self._filter = np.unique(keys), np.zeros(1 << _FILTER_BITS, bool)
        self._filter[_hashed(keys)] = True

    def holds(self, keys: Keys) -> Flags:
        found = self._filter[_hashed(keys)]
        rows = np.flatnonzero(found)
        found[rows] = self._keys.take(self._keys.searchsorted(keys[rows]), mode="clip") == keys[rows]
        return found


class Suite:
    """A fixed set of positions on which agents are judged.

    Attributes:
        name: as for `evaluate`.
        version: its positions never change within a version.
        states: the positions.
    """

    def __init__(
        self, name: str, version: int, rules: Rules, games: Games, canonical_key: Callable[[Games], Keys]
    ) -> None:
        self.name, self.version, self.states = name, version, snapshot(rules, games)
        self.rules, self.games, self.canonical_key = rules, games, canonical_key
        self.keys = canonical_key(games)
        self.members = KeySet(self.keys)

    @functools.cached_property
    def keys_with_children(self) -> Keys:
        """A network may choose its action by the next positions, so to fit those is to meet the suite too."""
        return self.canonical_key(join_games([self.games, self.rules.children(self.games)[2]]))

    def contains(self, positions: States | str | Sequence[str]) -> Flags:
        """Test for membership, so that your own learner can avoid these positions or count them.

        Symmetric images count. In Fox and Geese only the pieces and the side to act matter, with the egg
        as one more goose.

        Args:
            positions: `States`, or texts.

        Returns:
            bool (N,).
        """
        return self.members.holds(self.canonical_key(read_games(self.rules, positions)))
