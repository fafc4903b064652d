"""Beam search for a best response: an agent acts for one side, and every reply is tried for the other.

`Beam` is the search's frontier, and its caller decides which positions are worth keeping. `exploit` keeps
those that look worst for the agent, and `misjudged_positions` those that a network finds most even.
"""

from collections import deque

import numpy as np

from marblegym.agents.search.simulations import Evaluate
from marblegym.envs.core.arrays import Actions, Array, Flags, GameArray, Keys, Rows, join_games
from marblegym.envs.core.rules import Rules, ended_by, outcomes

_NO_ACTION = -1  # in a game that waited, or that was forfeited
_REMEMBERED_LAYERS = 8

_MISJUDGED_DEPTH = 120  # actions
_VALUE_NOISE = 0.05  # a standard deviation, which keeps the beam varied
_RECENT_PENALTY = 2  # in those deviations
_BLAME = 0.8  # the share of a position's error that falls on the position before it
_LEAST_ERROR = 1e-6  # so that errors can serve as weights


class Beam:
    """One layer of games, and the way back from each of them to its start.

    Attributes:
        games: the layer.
        parents: for each `advance` so far, the row from which each game of the new layer came.
    """

    def __init__(self, rules: Rules, seat: int, starts: GameArray) -> None:
        """`seat` is the agent's index in `rules.players`."""
        self.rules = rules
        self.seat = seat
        self.games = starts
        self.parents: list[Array] = []
        self._actions: list[Array] = []  # beside `parents`
        self._recent: deque[Keys] = deque([np.empty(0, np.int64)], _REMEMBERED_LAYERS)

    def agent_acts(self) -> Flags:
        flags: Flags = self.rules.to_act(self.games) == self.seat
        return flags

    def advance(self, actions: Actions, waiting: Flags | None = None) -> None:
        """Play one action in each game: the agent's where it acts, and elsewhere each legal one.

        `actions` has a row for each game, and is read only where the agent acts. The games that are
        `waiting` pass into the next layer as they are.
        """
        if waiting is None:
            waiting = np.zeros(len(self.games), bool)
        agent_acts = self.agent_acts()
        own_rows = np.flatnonzero(agent_acts & ~waiting)
        other_rows = np.flatnonzero(~agent_acts & ~waiting)
        waiting_rows = np.flatnonzero(waiting)

        own_actions = actions[own_rows]
        moved = self.games.take(own_rows)
        self.rules.play(moved, own_actions)
        own_actions[ended_by(self.rules, moved, "illegal_action")] = _NO_ACTION
        replied_to, replies, replied = self.rules.children(self.games.take(other_rows))

        self.games = join_games([moved, replied, self.games.take(waiting_rows)])
        parents = np.concatenate([own_rows, other_rows[replied_to], waiting_rows])
        played = np.concatenate([own_actions, replies, np.full(len(waiting_rows), _NO_ACTION)])
        # A wide beam holds millions of these.
        self.parents.append(parents.astype(np.int32))
        self._actions.append(played.astype(np.int16))

    def keep(self, rows: Rows) -> None:
        """Drop all other games."""
        self.games = self.games.take(rows)
        if self.parents:
            self.parents[-1] = self.parents[-1][rows]
            self._actions[-1] = self._actions[-1][rows]

    def merge_twins(self, symmetric: bool = False) -> tuple[Keys, Rows]:
        """Keep one game for each position. Returns their keys, and the new row of each game that was here."""
        all_keys = self.rules.keys(self.games, symmetric)
        keys, first_rows, new_rows = np.unique(all_keys, return_index=True, return_inverse=True)
        self.keep(first_rows)
        return keys, new_rows

    def remember(self, keys: Keys) -> None:
        self._recent.append(keys)

    def is_recent(self, keys: Keys) -> Flags:
        """Rank these last, or the beam fills with pieces that shuffle to and fro."""
        return np.isin(keys, np.concatenate(self._recent))

    def line_to(self, row: int) -> list[int]:
        """The actions from the start to one game of the layer."""
        line = []
        for parents, actions in zip(reversed(self.parents), reversed(self._actions), strict=True):
            if actions[row] != _NO_ACTION:
                line.append(int(actions[row]))
            row = parents[row]
        return line[::-1]


def _values_and_actions(beam: Beam, evaluate: Evaluate) -> tuple[Array, Actions]:
    """Each game's value for the agent's side, and the network's action in it."""
    values = outcomes(beam.rules, beam.games)[:, beam.seat]
    actions = np.zeros(len(beam.games), np.int64)
    unfinished = np.flatnonzero(beam.games["ending"] == 0)
    if len(unfinished):
        logits, movers_values = evaluate(beam.games.take(unfinished))
        values[unfinished] = np.where(beam.agent_acts()[unfinished], movers_values, -movers_values)
        actions[unfinished] = logits.argmax(axis=1)
    return values, actions


def misjudged_positions(
    rules: Rules, evaluate: Evaluate, side: int, width: int, random: np.random.Generator
) -> tuple[GameArray, Array]:
    """The positions of a beam from the start, and how far each one's value is from that of what follows.

    The network acts for `side`, and every reply is tried. The beam keeps the most even positions, so it
    follows the replies that trouble a network which is winning, and those that give a losing one a chance.
    """
    beam = Beam(rules, side, rules.start)
    layers: list[GameArray] = []
    errors: list[Array] = []
    values, actions = _values_and_actions(beam, evaluate)
    while len(beam.games) and len(layers) < _MISJUDGED_DEPTH:
        layers.append(beam.games)
        beam.advance(actions)
        parents = beam.parents[-1]
        keys, merged_rows = beam.merge_twins()
        next_values, next_actions = _values_and_actions(beam, evaluate)

        worst_next_values = np.ones_like(values)
        np.minimum.at(worst_next_values, parents, next_values[merged_rows])
        errors.append(np.abs(values - worst_next_values) + _LEAST_ERROR)

        noise = random.normal(size=len(keys)) + _RECENT_PENALTY * beam.is_recent(keys)
        most_even = np.argsort(np.abs(next_values) + _VALUE_NOISE * noise)
        is_unfinished = beam.games["ending"][most_even] == 0
        kept = most_even[is_unfinished][:width]
        beam.remember(keys)
        beam.keep(kept)
        values = next_values[kept]
        actions = next_actions[kept]

    for depth in reversed(range(len(layers) - 1)):
        np.maximum.at(errors[depth], beam.parents[depth], _BLAME * errors[depth + 1])
    return join_games(layers), np.concatenate(errors)
