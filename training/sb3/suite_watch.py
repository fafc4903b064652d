"""Keeping a learner away from the positions that will grade it, and counting those that it meets anyway.

The candidates for `exact` are only counted. They begin near the start, and in a small game they are a tenth
of all positions, so a learner that left them out could never prove a win.
"""

import numpy as np

from marblegym.envs.core.arrays import Flags, Games, Keys
from marblegym.envs.core.rules import Rules
from marblegym.training.evaluation.by_game import counted_in, suites_of
from marblegym.training.evaluation.common.suite import KeySet

Met = dict[str, list[int]]  # by suite, the indices of its positions
_NOTED_AT_ONCE = 1 << 17  # positions


class SuiteWatch:
    def __init__(self, rules: Rules) -> None:
        self._suites = counted_in(rules)
        self._canonical_key = self._suites[0].canonical_key
        self._met = {suite.name: np.zeros(len(suite.keys), bool) for suite in self._suites}
        self._counted = list(self._met)  # the suites that all of the training counted
        self._noted, self._noted_count = list[Keys](), 0
        reserved = [suite.keys_with_children for suite in suites_of(rules)]
        self._reserved_keys = np.concatenate([np.empty(0, np.int64), *reserved])
        self._reserved = KeySet(self._reserved_keys)

    def reserved(self, games: Games) -> Flags:
        """The games that a learner must not fit."""
        if not len(self._reserved_keys):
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
        """These positions stand in the learner's games. They are looked up later, many at once."""
        self._noted.append(self._canonical_key(games))
        self._noted_count += len(games)
        if self._noted_count >= _NOTED_AT_ONCE:
            self._count_noted()

    def _count_noted(self) -> None:
        if not self._noted:
            return
        keys = np.concatenate(self._noted)
        self._noted, self._noted_count = [], 0
        for suite in self._suites:
            found = keys[suite.members.holds(keys)]
            self._met[suite.name] |= np.isin(suite.keys, found)

    @property
    def met(self) -> Met | None:
        """A suite is missing if some of the training did not count it, and this is None if all are."""
        self._count_noted()
        return {name: np.flatnonzero(self._met[name]).tolist() for name in self._counted} or None

    def replace(self, met: Met | None) -> None:
        """Go back to the count of a checkpoint."""
        self._count_noted()
        for flags in self._met.values():
            flags[:] = False
        self.inherit(met)

    def inherit(self, met: Met | None) -> None:
        """What a trained network met before, as in the run that it comes from."""
        earlier = met or {}
        self._counted = [name for name in self._counted if name in earlier]
        for name in self._counted:
            self._met[name][earlier[name]] = True

    def add(self, met: Met | None) -> None:
        """`inherit`, where {} stands for a network that has learnt nothing yet."""
        if met != {}:
            self.inherit(met)
