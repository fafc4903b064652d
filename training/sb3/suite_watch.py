"""Keeping a learner away from the positions that will grade it, and counting those that it meets anyway."""

import functools
from collections.abc import Sequence

import numpy as np

from marblegym.envs.core.arrays import Flags, Games, Keys, join_games
from marblegym.envs.core.rules import Rules
from marblegym.training.evaluation.by_game import suites_of
from marblegym.training.evaluation.common.suite import KeySet, Suite

Met = dict[str, list[int]]  # by suite, the indices of its positions


@functools.cache
def _keys_with_children(suite: Suite) -> Keys:
    """A policy chooses by the next positions, so those are reserved too."""
    children = suite.rules.children(suite.games)[2]
    return suite.canonical_key(join_games([suite.games, children]))


class SuiteWatch:
    def __init__(self, rules: Rules) -> None:
        self._suites: Sequence[Suite] = suites_of(rules)
        self._met = {suite.name: np.zeros(len(suite.keys), bool) for suite in self._suites}
        self._is_complete = True
        if self._suites:
            self._canonical_key = self._suites[0].canonical_key
            self._reserved_keys = np.concatenate([_keys_with_children(suite) for suite in self._suites])
            self._reserved = KeySet(self._reserved_keys)

    def reserved(self, games: Games) -> Flags:
        """The games that a learner must not fit."""
        if not self._suites:
            return np.zeros(len(games), bool)
        return self._reserved.holds(self._canonical_key(games))

    def release(self, games: Games) -> None:
        """Let a learner fit these. A suite's position counts as met if it or a next one is among them."""
        keys = self._canonical_key(games)
        self._reserved = KeySet(np.setdiff1d(self._reserved_keys, keys))
        self.note(games)
        for suite in self._suites:
            rows, _, children = suite.rules.children(suite.games)
            self._met[suite.name][rows[np.isin(self._canonical_key(children), keys)]] = True

    def note(self, games: Games) -> None:
        """These positions stand in the learner's games."""
        if not self._suites:
            return
        keys = self._canonical_key(games)
        for suite in self._suites:
            found = keys[suite.members.holds(keys)]
            if len(found):
                self._met[suite.name] |= np.isin(suite.keys, found)

    @property
    def met(self) -> Met | None:
        """None if some of the training was not counted."""
        if not self._is_complete:
            return None
        return {name: np.flatnonzero(flags).tolist() for name, flags in self._met.items()}

    def replace(self, met: Met | None) -> None:
        """Go back to the count of a checkpoint."""
        for flags in self._met.values():
            flags[:] = False
        self.add(met)

    def add(self, met: Met | None) -> None:
        """What the network met before, as in the run that it comes from."""
        self._is_complete &= met is not None
        for name, flags in self._met.items():
            flags[(met or {}).get(name, [])] = True
