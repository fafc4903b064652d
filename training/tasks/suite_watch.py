"""Keeping a run away from the positions that will judge it, and counting those that it meets anyway."""

from collections.abc import Sequence

import numpy as np

from marblegym.envs.core.arrays import Flags, Games, Keys, join_games
from marblegym.training.evaluation.common.suite import KeySet, Suite

Met = dict[str, list[int]]  # by suite, the indices of its positions


class SuiteWatch:
    def __init__(self, counted: Sequence[Suite] = (), kept_out: Sequence[Suite] = ()) -> None:
        self._suites = counted
        self._flags = {suite.name: np.zeros(len(suite.keys), bool) for suite in self._suites}
        self._complete = True
        self._kept_out = kept_out
        if kept_out:
            self._canonical_key = kept_out[0].canonical_key
            self._reserve(np.zeros(0, np.int64))

    def _reserve(self, but: Keys) -> None:
        """A policy chooses by the next positions, so those are kept out too."""
        games = [
            part for suite in self._kept_out for part in (suite.games, suite.rules.children(suite.games)[2])
        ]
        self._reserved = KeySet(np.setdiff1d(self._canonical_key(join_games(games)), but))

    def release(self, games: Games) -> None:
        """Let a learner fit these. A suite's position counts as met if it or a next one is among them."""
        keys = self._canonical_key(games)
        self._reserve(keys)
        self.note(games)
        for suite in self._kept_out:
            rows, _, after = suite.rules.children(suite.games)
            self.note(suite.games.take(rows[np.isin(self._canonical_key(after), keys)]))

    def reserved(self, games: Games) -> Flags:
        return (
            self._reserved.holds(self._canonical_key(games)) if self._suites else np.zeros(len(games), bool)
        )

    def note(self, games: Games) -> None:
        """These positions stand in games of the run."""
        if self._suites:
            keys = self._canonical_key(games)
            for suite in self._suites:
                if len(found := keys[suite.members.holds(keys)]):
                    self._flags[suite.name] |= (suite.keys[:, None] == found).any(axis=1)

    @property
    def met(self) -> Met | None:
        """None if some of the run was not counted."""
        return (
            {name: np.flatnonzero(flags).tolist() for name, flags in self._flags.items()}
            if self._complete
            else None
        )

    def add(self, met: Met | None) -> None:
        """What the network met before: up to a checkpoint, or in the run that it comes from."""
        self._complete &= met is not None
        for name, flags in self._flags.items():
            flags[(met or {}).get(name, [])] = True
