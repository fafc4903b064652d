"""The reverse curriculum: start near the goal, and move back as the agent learns to finish."""

from collections.abc import Callable
from typing import Any

import numpy as np

from marblegym.agents.core.afterstates import uncertainty
from marblegym.agents.solitaire.oracle import CentreOracle, winning_layers
from marblegym.envs.core.arrays import Array, Games, Seeds
from marblegym.envs.core.bits import random_words, scramble_all
from marblegym.envs.core.starts import among, pick, split
from marblegym.envs.solitaire.heldout import held_out
from marblegym.envs.solitaire.position_class import PositionClass
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import unjump
from marblegym.envs.solitaire.state import count_marbles
from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.solitaire.settings import Curriculum

_GAMES_PER_VERDICT, _TRIES = 100, 64
_LEAST_UNCERTAINTY = 0.07  # the network may be sure and wrong, so such starts keep some weight


def _generator(seeds: Seeds) -> np.random.Generator:
    return np.random.default_rng(int(np.bitwise_xor.reduce(seeds.view(np.uint64))))


def _from_table(rules: Solitaire, seeds: Seeds) -> Array:
    """Uniform among the winnable positions that are not held out: one random position in 50 is such."""
    oracle, marbles, words = CentreOracle(), np.zeros(len(seeds), np.int64), seeds.copy()
    while len(rows := np.flatnonzero(marbles == 0)):
        scramble_all(words)
        tries = (words[rows, None] + np.arange(_TRIES)).ravel()
        scramble_all(tries)
        tries &= rules.tables[0]["all_holes"]
        good = np.flatnonzero(oracle.winnable(tries))
        good = good[~held_out(rules, tries[good]) & (count_marbles(tries[good]) > 1)]
        marbles[rows[good // _TRIES]] = tries[good]
    return marbles


class ReverseCurriculum:
    """Unless the settings ask the oracle, starts come from random un-jumps and scattered marbles."""

    logits_of: Callable[[Games], Array] | None = None  # of a learner whose scores are targets

    def __init__(self, rules: Solitaire, settings: Curriculum) -> None:
        self.rules, self.settings = rules, settings
        self.full = int(count_marbles(rules.start["marbles"])[0])
        self.marbles = min(settings.first_marbles, self.full)
        self.games = self.wins = 0
        self.position_class = PositionClass(rules)
        if settings.from_oracle:
            layers = [layer[~held_out(rules, layer)] for layer in winning_layers()][::-1]
            self._perfect, self._ends = (
                np.concatenate(layers),
                np.cumsum([0, *map(len, layers)]),
            )  # by marbles
        if not unjump(rules, np.array([self.marbles]), np.zeros(1, np.int64))[0]:
            raise UsageError("the curriculum needs a goal that a jump can land on")

    def __call__(self, seeds: Seeds) -> Array:
        settings = self.settings
        marbles = self._most_uncertain(seeds, self.logits_of) if self.logits_of else self._drawn(seeds)
        share = settings.standard_share if self.marbles >= settings.standard_from else 0.0
        standard = among(split(seeds, 20), share) | (marbles == 0)
        marbles[standard] = self._opened(seeds[standard])
        return self.rules.load(marbles)

    def _drawn(self, seeds: Seeds) -> Array:
        """A start for each seed, or 0 where none was found."""
        rules, settings, marbles = self.rules, self.settings, np.zeros(len(seeds), np.int64)
        if settings.scattered_share:
            rows = np.flatnonzero(among(split(seeds, 48), settings.scattered_share))
            drawn = self.position_class.draw(len(rows), _generator(seeds))
            marbles[rows] = drawn * ((rules.load(drawn)["ending"] == 0) & ~held_out(rules, drawn))
        counts = pick(seeds, max(2, self.marbles - settings.window + 1), self.marbles)
        marbles[marbles == 0] = self._solvable(counts[marbles == 0], seeds[marbles == 0])
        if settings.table_share:
            rows = np.flatnonzero(among(split(seeds, 34), settings.table_share))
            marbles[rows] = _from_table(rules, seeds[rows])
        return marbles

    def _most_uncertain(self, seeds: Seeds, logits_of: Callable[[Games], Array]) -> Array:
        """A sample of the candidates, weighted by how unsure the learner is that they can be won."""
        random = _generator(seeds)
        marbles = self._drawn(random_words(random, len(seeds) * self.settings.candidates))
        weights = _LEAST_UNCERTAINTY + uncertainty(logits_of(self.rules.load(marbles)))
        chosen: Array = marbles[np.argsort(random.exponential(1 / weights))[: len(seeds)]]
        return chosen

    def _solvable(self, counts: Array, seeds: Seeds) -> Array:
        if not self.settings.from_oracle:
            return unjump(self.rules, counts, seeds)
        positions: Array = self._perfect[
            pick(split(seeds, 8), self._ends[counts - 1], self._ends[counts] - 1)
        ]
        return positions

    def _opened(self, seeds: Seeds) -> Array:
        """The standard start after up to `opening_jumps` random jumps, unless that is held out or over."""
        rules, most = self.rules, self.settings.opening_jumps
        games, jumps = rules.start.repeat(len(seeds)), pick(split(seeds, 40), 0, most)
        marbles, streams, actions = games["marbles"].copy(), seeds.copy(), np.empty(len(seeds), np.int64)
        for jump in range(most):
            rules.fill_samples(games, streams, actions)
            rules.play(games, actions)
            usable = (jump < jumps) & (games["ending"] == 0) & ~held_out(rules, games["marbles"])
            marbles[usable] = games["marbles"][usable]
        return marbles

    def review(self, endings: list[dict[str, Any]]) -> None:
        """Add a marble once the agent wins often enough at the present depth."""
        for ending in endings:
            began_with = ending["marbles_left"] + ending["episode"]["l"]
            at_this_depth = self.marbles - self.settings.window < began_with <= self.marbles
            if at_this_depth:
                self.games += 1
                self.wins += ending["is_success"]
        if self.games >= _GAMES_PER_VERDICT:
            if self.wins >= self.settings.promote_at * self.games:
                self.marbles = min(self.marbles + 1, self.full - 1)
            self.games = self.wins = 0

    def state(self) -> dict[str, Any]:
        return {"marbles": self.marbles, "games": self.games, "wins": self.wins}

    def restore(self, state: dict[str, Any]) -> None:
        self.marbles, self.games, self.wins = state["marbles"], state["games"], state["wins"]
