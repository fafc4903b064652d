"""The reverse curriculum for solitaire: easy starts first, which are played backwards from the goal."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from marblegym.agents.core.afterstates import uncertainty
from marblegym.agents.solitaire.oracle import CentreOracle, winning_layers
from marblegym.envs.core.arrays import Array, GameArray, Seeds
from marblegym.envs.core.bits import random_words, scramble_all
from marblegym.envs.core.simulator import among, pick, split
from marblegym.envs.solitaire.kernels import count_marbles
from marblegym.envs.solitaire.rules import Solitaire
from marblegym.envs.solitaire.starts import PositionClass, held_out, unjump
from marblegym.envs.support.errors import UsageError
from marblegym.training.sb3.arguments import Share, checked
from marblegym.training.sb3.starts import StartsCallback, weighted_sample
from marblegym.training.sb3.vec_env import endings_in

_GAMES_PER_PROMOTION = 100  # the fewest on which the curriculum's win rate is measured
_TRIES = 64  # random positions at once, in the search for one that can be won
_LEAST_UNCERTAINTY = 0.07  # the network may be sure and wrong, so such starts keep some weight


def _generator(seeds: Seeds) -> np.random.Generator:
    return np.random.default_rng(int(np.bitwise_xor.reduce(seeds.view(np.uint64))))


def _from_table(rules: Solitaire, seeds: Seeds) -> Array:
    """Uniform among the winnable positions that are not held out: one random position in 50 is such."""
    oracle = CentreOracle()
    marbles = np.zeros(len(seeds), np.int64)
    words = seeds.copy()
    while not marbles.all():
        rows = np.flatnonzero(marbles == 0)
        scramble_all(words)
        tries = (words[rows, None] + np.arange(_TRIES)).ravel()
        scramble_all(tries)
        tries &= rules.tables[0]["all_holes"]
        good = np.flatnonzero(oracle.winnable(tries))
        good = good[~held_out(rules, tries[good]) & (count_marbles(tries[good]) > 1)]
        marbles[rows[good // _TRIES]] = tries[good]
    return marbles


class Curriculum(StartsCallback):
    """An SB3 callback for solitaire, whose full board random play never wins.

    It makes easy starts by un-jumping from the goal, and adds marbles as the agent improves. Unless it is
    told to ask the oracle, it uses no solver.
    """

    rules: Solitaire

    @checked
    def __init__(
        self,
        *,
        first_marbles: Annotated[int, Field(ge=2)] = 4,
        promote_at: Share = 0.5,
        window: Annotated[int, Field(ge=1, le=64)] = 4,
        standard_from: Annotated[int, Field(ge=2)] = 16,
        standard_share: Share = 0.3,
        opening_jumps: Annotated[int, Field(ge=0, le=64)] = 0,
        scattered_share: Share = 0.0,
        candidates: Annotated[int, Field(ge=1, le=64)] = 1,
        from_oracle: bool = False,
        table_share: Share = 0.0,
    ) -> None:
        """Give it to `learn`, on an env from `make_vec_env`.

        Args:
            first_marbles: the first depth, which is the most marbles of a start.
            promote_at: the win rate that adds a marble to the depth.
            window: starts have this many sizes, up to the depth.
            standard_from: the depth from which the standard start is mixed in.
            standard_share: the share of games that then begin there.
            opening_jumps: the most random jumps that are played from the standard start.
            scattered_share: the share of starts with marbles placed at random; many cannot be won.
            candidates: how many are drawn for each start, to prefer those that the network is unsure of.
            from_oracle: take positions of perfect games in place of un-jumps.
            table_share: the share of starts that are any position that the oracle can win.
        """
        super().__init__()
        self.first_marbles = first_marbles
        self.promote_at = promote_at
        self.window = window
        self.standard_from = standard_from
        self.standard_share = standard_share
        self.opening_jumps = opening_jumps
        self.scattered_share = scattered_share
        self.candidates = candidates
        self.from_oracle = from_oracle
        self.table_share = table_share

    def _prepare(self) -> None:
        rules = self.env.rules
        if not isinstance(rules, Solitaire):
            raise UsageError(
                f"the curriculum is for {Solitaire.title}; for a game for two, use ExploringStarts"
            )
        if (self.from_oracle or self.table_share) and not rules.is_centre_game:
            raise UsageError("the curriculum's oracle knows only cross33 with the goal d4")
        if self.candidates > 1 and not hasattr(self.model.policy, "position_values"):
            raise UsageError("curriculum.candidates needs a SharedPolicy or an AfterstatePolicy")
        self.rules = rules
        self.position_class = PositionClass(rules)
        self.full_board = int(count_marbles(rules.start["marbles"])[0])
        self.marbles = min(self.first_marbles, self.full_board)  # the depth
        self.games = self.wins = 0  # since it was last decided whether to go deeper
        if self.from_oracle:
            by_marbles = [layer[~held_out(rules, layer)] for layer in reversed(winning_layers())]
            self._perfect = np.concatenate(by_marbles)
            self._layer_ends = np.cumsum([0, *map(len, by_marbles)])
        if not unjump(rules, np.array([self.marbles]), np.zeros(1, np.int64))[0]:
            raise UsageError("the curriculum needs a goal that a jump can land on")

    def __call__(self, seeds: Seeds) -> GameArray:
        marbles = self._most_uncertain(seeds) if self.candidates > 1 else self._drawn(seeds)
        share = self.standard_share if self.marbles >= self.standard_from else 0.0
        standard = among(split(seeds, 20), share) | (marbles == 0)
        marbles[standard] = self._opened(seeds[standard])
        return self.rules.load(marbles)

    def _drawn(self, seeds: Seeds) -> Array:
        """A start for each seed, or 0 where none was found."""
        rules = self.rules
        marbles = np.zeros(len(seeds), np.int64)
        if self.scattered_share:
            rows = np.flatnonzero(among(split(seeds, 48), self.scattered_share))
            drawn = self.position_class.draw(len(rows), _generator(seeds))
            is_usable = (rules.load(drawn)["ending"] == 0) & ~held_out(rules, drawn)
            marbles[rows[is_usable]] = drawn[is_usable]
        fewest = max(2, self.marbles - self.window + 1)
        counts = pick(seeds, fewest, self.marbles)
        missing = marbles == 0
        marbles[missing] = self._solvable(counts[missing], seeds[missing])
        if self.table_share:
            rows = np.flatnonzero(among(split(seeds, 34), self.table_share))
            marbles[rows] = _from_table(rules, seeds[rows])
        return marbles

    def _most_uncertain(self, seeds: Seeds) -> Array:
        """A sample of the candidates, weighted by how unsure the learner is that they can be won."""
        random = _generator(seeds)
        candidates = self._drawn(random_words(random, len(seeds) * self.candidates))
        policy: Any = self.model.policy
        chances = policy.position_values(self.rules, self.rules.load(candidates)).clip(1e-6, 1 - 1e-6)
        logits = np.log(chances / (1 - chances))
        weights = _LEAST_UNCERTAINTY + uncertainty(logits)
        chosen: Array = candidates[weighted_sample(weights, len(seeds), random)]
        return chosen

    def _solvable(self, counts: Array, seeds: Seeds) -> Array:
        """Positions with these numbers of marbles."""
        if not self.from_oracle:
            return unjump(self.rules, counts, seeds)
        first = self._layer_ends[counts - 1]
        last = self._layer_ends[counts] - 1
        positions: Array = self._perfect[pick(split(seeds, 8), first, last)]
        return positions

    def _opened(self, seeds: Seeds) -> Array:
        """The standard start after up to `opening_jumps` random jumps, unless that is held out or over."""
        rules = self.rules
        games = rules.start.repeat(len(seeds))
        jumps = pick(split(seeds, 40), 0, self.opening_jumps)
        marbles = games["marbles"].copy()
        streams = seeds.copy()
        actions = np.empty(len(seeds), np.int64)
        for jump in range(self.opening_jumps):
            rules.fill_samples(games, streams, actions)
            rules.play(games, actions)
            usable = (jump < jumps) & (games["ending"] == 0) & ~held_out(rules, games["marbles"])
            marbles[usable] = games["marbles"][usable]
        return marbles

    def _on_step(self) -> bool:
        for ending in endings_in(self.locals["infos"], self.locals["dones"]):
            began_with = ending["marbles_left"] + ending["episode"]["l"]
            if self.marbles - self.window < began_with <= self.marbles:
                self.games += 1
                self.wins += ending["is_success"]
        return True

    def _on_rollout_end(self) -> None:
        """Add a marble once the agent wins often enough at the present depth."""
        if self.env.simulator.starts is not self:  # another callback has replaced it
            return
        if self.games >= _GAMES_PER_PROMOTION:
            if self.wins >= self.promote_at * self.games:
                self.marbles = min(self.marbles + 1, self.full_board - 1)
            self.games = self.wins = 0
        self.logger.record("curriculum/marbles", self.marbles)

    def state_dict(self) -> dict[str, Any]:
        return {"marbles": self.marbles, "games": self.games, "wins": self.wins}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.marbles = state["marbles"]
        self.games = state["games"]
        self.wins = state["wins"]
